"""Observations of any supported space: as the buffer stores them, and as the network sees them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..errors import refuse

Stored = NDArray[Any] | dict[str, NDArray[Any]]
Features = NDArray[np.float32]


class ObservationCodec:
    """Tuple and Dict spaces become one flat dict, with keys such as "0" and "arm.angle"."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._leaves = {".".join(map(str, leaf.path)): leaf for leaf in _leaves(space, ())}
        self._only = None if isinstance(space, spaces.Dict | spaces.Tuple) else self._leaves[""]
        self.width = sum(leaf.width for leaf in self._leaves.values())

    def store(self, obs: Any) -> Stored:
        """A copy, since some environments go on writing to the array they returned."""
        if self._only:
            return self._only.copy(obs)
        return {key: leaf.copy(obs) for key, leaf in self._leaves.items()}

    def encode(self, obs: Any, rows: int) -> Features:
        """Stored observations, or stacks of them, as `rows` rows of network inputs."""
        if self._only:
            return self._only.encode(obs).reshape(rows, -1)
        parts = [leaf.encode(obs[key]) for key, leaf in self._leaves.items()]
        return np.concatenate(parts, axis=1).reshape(rows, -1)


class _Leaf:
    def __init__(self, space: Any, path: tuple[str | int, ...]) -> None:
        self.path, self._space = path, space
        self.width = self._size = math.prod(space.shape)
        self._scale, self._shift = 1.0, 0.0
        self._columns: NDArray[np.int64] | None = None
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
            self._columns = np.cumsum(counts, dtype=np.int64) - counts - np.ravel(space.start)
            self.width = int(counts.sum())
        elif isinstance(space, spaces.MultiBinary):
            self._scale, self._shift = 2.0, -1.0
        elif space.dtype == np.uint8:
            self._scale = 1 / max(int(space.high.max()), 1)

    def copy(self, obs: Any) -> NDArray[Any]:
        for key in self.path:
            obs = obs[key]
        return np.array(obs, self._space.dtype)

    def encode(self, values: NDArray[Any]) -> Features:
        frames = values.reshape(-1, self._size)
        if self._columns is not None:
            one_hot = np.zeros((len(frames), self.width), np.float32)
            one_hot[np.arange(len(frames))[:, None], frames + self._columns] = 1
            return one_hot
        features = frames.astype(np.float32, copy=False)
        return features if self._scale == 1 else features * self._scale + self._shift


def _leaves(space: spaces.Space[Any], path: tuple[str | int, ...]) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _leaves(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space):
            yield from _leaves(part, (*path, index))
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield _Leaf(space, path)
    else:
        raise refuse(
            "env",
            f"Its observations include a {type(space).__name__} space. Wrap it to give only Box, "
            "Discrete, MultiDiscrete or MultiBinary spaces, alone or in a Tuple or Dict.",
        )
