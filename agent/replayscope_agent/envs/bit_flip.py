"""The bit-flipping task of Andrychowicz et al. (2017), where reward is too rare to find by luck."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Goals = dict[str, NDArray[np.int8]]


class BitFlip(gymnasium.Env[Any, Any]):
    """Flip one bit a step to match a random goal, within as many steps as there are bits.

    The reward is -1 until the bits match, then 0.
    """

    def __init__(self, bits: int = 15) -> None:
        if type(bits) is not int or not 1 <= bits <= 1000:
            raise ValueError(f"bits must be a whole number from 1 to 1000, not {bits!r}")
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict([(key, spaces.MultiBinary(bits)) for key in keys])
        self.action_space = spaces.Discrete(bits)
        self._state, self._goal = np.zeros((2, bits), np.int8)
        self._steps = 0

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
        success = bool(self.compute_terminated(self._state, self._goal, None))
        truncated = not success and self._steps >= len(self._goal)
        return self._observe(), success - 1.0, success, truncated, {"is_success": success}

    def compute_terminated(self, achieved: NDArray[Any], desired: NDArray[Any], info: Any) -> Any:
        return (achieved == desired).all(axis=-1)

    def compute_reward(self, achieved: NDArray[Any], desired: NDArray[Any], info: Any) -> Any:
        return self.compute_terminated(achieved, desired, info) - 1.0

    def _observe(self) -> Goals:
        return {
            "observation": self._state.copy(),
            "achieved_goal": self._state.copy(),
            "desired_goal": self._goal.copy(),
        }
