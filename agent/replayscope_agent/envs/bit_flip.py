"""The bit-flipping task of Andrychowicz et al. (2017), where reward is too rare to find by luck."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..config import as_count

Goals = dict[str, NDArray[np.int8]]

_CELL, _BITS_ACROSS = 32, 25
_SHADES, _DIFFERENCE = ((222, 227, 235), (23, 32, 44)), (179, 38, 30)


class BitFlip(gymnasium.Env[Any, Any]):
    """Flip one bit a step to match a random goal, within as many steps as there are bits.

    The reward is -1 until the bits match, then 0.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, bits: int = 15, render_mode: str | None = None) -> None:
        bits = as_count(bits)
        if type(bits) is not int or not 1 <= bits <= 1000:
            raise ValueError(f"bits must be a whole number from 1 to 1000, not {bits!r}")
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict([(key, spaces.MultiBinary(bits)) for key in keys])
        self.action_space = spaces.Discrete(bits)
        self._state, self._goal = np.zeros((2, bits), np.int8)
        self._steps = 0
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "action_names": [f"flip bit {n}" for n in range(bits)]}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Goals, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        while True:
            self._state, self._goal = self.np_random.integers(0, 2, (2, len(self._goal)), np.int8)
            if (self._state != self._goal).any():
                return self._observe(), {}

    def step(self, action: int) -> tuple[Goals, float, bool, bool, dict[str, Any]]:
        self._state[action] ^= 1
        self._steps += 1
        success = self._state.tobytes() == self._goal.tobytes()
        truncated = not success and self._steps >= len(self._goal)
        return self._observe(), success - 1.0, success, truncated, {"is_success": success}

    def compute_terminated(self, achieved: NDArray[Any], desired: NDArray[Any], info: Any) -> Any:
        return (achieved == desired).all(axis=-1)

    def compute_reward(self, achieved: NDArray[Any], desired: NDArray[Any], info: Any) -> Any:
        return self.compute_terminated(achieved, desired, info) - 1.0

    def render(self) -> Any:
        """The bits above the goal, dark for 1, with a dot between each pair that differs."""
        bits, across = len(self._goal), min(len(self._goal), _BITS_ACROSS)
        lines = -(-bits // across)
        picture = np.full((lines * 4 * _CELL, (across + 1) * _CELL, 3), 255, np.uint8)
        for bit, (state, goal) in enumerate(zip(self._state, self._goal, strict=True)):
            top, left = (bit // across * 4 * _CELL + _CELL // 2), bit % across * _CELL + _CELL // 2
            cells = picture[top : top + 3 * _CELL, left : left + _CELL].reshape(3, _CELL, _CELL, 3)
            cells[0, 2:-2, 2:-2], cells[2, 2:-2, 2:-2] = _SHADES[state], _SHADES[goal]
            if state != goal:
                cells[1, 12:-12, 12:-12] = _DIFFERENCE
        return picture

    def _observe(self) -> Goals:
        return {
            "observation": self._state.copy(),
            "achieved_goal": self._state.copy(),
            "desired_goal": self._goal.copy(),
        }
