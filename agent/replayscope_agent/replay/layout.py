"""How observations and actions are packed into rows of bytes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from . import checks
from .native import Array

ALIGNMENT = 8


@dataclass(frozen=True, slots=True)
class Field:
    """One array within a packed row."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int
    nbytes: int

    def view(self, rows: Array) -> Array:
        """This field of every row, typed, sharing the rows' memory."""
        columns = rows[:, self.offset : self.offset + self.nbytes]
        return columns.view(self.dtype).reshape(len(rows), *self.shape)


class Layout:
    """The types and shapes that a buffer's first step fixed.

    A row is the observation's fields (its frame), then the action. An observation that is not a
    dict has one field, under the key None.
    """

    def __init__(
        self,
        obs: Mapping[str | None, tuple[str, tuple[int, ...]]],
        action: tuple[str, tuple[int, ...]],
    ) -> None:
        self.row_bytes = 0
        self.obs = {key: self._place(*spec) for key, spec in obs.items()}
        self.frame_bytes = self.row_bytes
        self.action = self._place(*action)
        self.is_dict = None not in self.obs

    @classmethod
    def of(cls, obs: Any, action: Any, *, batched: bool = False) -> Self:
        def spec(value: Any, name: str) -> tuple[str, tuple[int, ...]]:
            array = checks.numeric(value, name)
            return array.dtype.name, array.shape[batched:]

        if not isinstance(obs, Mapping):
            return cls({None: spec(obs, "obs")}, spec(action, "action"))
        if not obs or not all(isinstance(key, str) for key in obs):
            raise ValueError(f"a dict observation needs string keys, not {list(obs)}")
        return cls(
            {key: spec(value, f"obs[{key!r}]") for key, value in obs.items()},
            spec(action, "action"),
        )

    def describe(self) -> dict[str, Any]:
        return {
            "obs": [[key, field.dtype.name, field.shape] for key, field in self.obs.items()],
            "action": [self.action.dtype.name, self.action.shape],
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> Self:
        obs = {key: (dtype, shape) for key, dtype, shape in description["obs"]}
        return cls(obs, description["action"])

    def _place(self, dtype_name: str, shape: tuple[int, ...]) -> Field:
        dtype = np.dtype(dtype_name)
        if dtype.kind not in "biuf":
            raise ValueError(f"only numbers can be stored, not {dtype}")
        field = Field(dtype, tuple(shape), self.row_bytes, dtype.itemsize * math.prod(shape))
        self.row_bytes += -(-field.nbytes // ALIGNMENT) * ALIGNMENT
        return field


class Packer:
    """Checks incoming steps and packs them for the ring, so that a bad one never reaches it."""

    def __init__(self, layout: Layout, count: int | None = None) -> None:
        """Room for `count` steps with a leading axis, or for one step without."""
        self.layout, self._count = layout, count
        self.rows = np.zeros((1 if count is None else count, layout.row_bytes), np.uint8)
        self.next_frames = np.zeros((len(self.rows), layout.frame_bytes), np.uint8)

        def target(field: Field, rows: Array) -> Array:
            return field.view(rows)[0, ...] if count is None else field.view(rows)

        def targets(rows: Array) -> Array | dict[Any, Array]:
            views = {key: target(field, rows) for key, field in layout.obs.items()}
            return views if layout.is_dict else views[None]

        self._obs, self._next_obs = targets(self.rows), targets(self.next_frames)
        self._action = target(layout.action, self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copied view would no longer write into the copied rows.
        return Packer, (self.layout, self._count)

    def pack(self, obs: Any, action: Any, next_obs: Any) -> None:
        _write(self._obs, obs, "obs")
        _write(self._action, action, "action")
        _write(self._next_obs, next_obs, "next_obs")


def _write(target: Array | dict[Any, Array], value: Any, name: str) -> None:
    if not isinstance(target, dict):
        target[...] = checks.conform(value, name, target.dtype, target.shape)
    elif isinstance(value, Mapping) and value.keys() == target.keys():
        for key, view in target.items():
            _write(view, value[key], f"{name}[{key!r}]")
    else:
        found = list(value) if isinstance(value, Mapping) else type(value).__name__
        raise ValueError(f"{name} must be a dict with the keys {list(target)}, not {found}")
