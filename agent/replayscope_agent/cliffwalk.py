"""Blind Cliffwalk (Schaul et al. 2015), where one stored step in 2^(n+1) − 2 holds a reward."""

import numpy as np

from .replay import ReplayBuffer, Sampler
from .replay.native import Array

STEP_SIZE = 0.25
SOLVED_BELOW = 1e-3


class Cliffwalk:
    """Q-learning from a fixed memory, one drawn step for each update.

    In each of n states in a row, one action goes on and the other ends the episode. Going on from
    the last state pays 1. Q is linear in a one-hot of state and action, plus a bias. Importance
    weights are not applied: the task is deterministic, so no way of drawing biases the answer.
    """

    def __init__(self, states: int, sampler: Sampler, seed: int) -> None:
        rng = np.random.default_rng(seed)
        gamma = 1 - 1 / states
        row = np.arange(states)
        self.true_values = np.zeros((states, 2))
        self.true_values[row, _way_on(row)] = gamma ** row[::-1]
        self._weights, self._bias = rng.normal(0, 0.1, (states, 2)), rng.normal(0, 0.1)
        self.updates = self.rewards_drawn = 0
        self.error = self._measure_error()

        state, action = rng.permutation(_every_walk(states)).T
        goes_on, is_last = action == _way_on(state), state == states - 1
        self.buffer = ReplayBuffer(
            len(state), sampler=sampler, gamma=gamma, seed=int(rng.integers(2**32))
        )
        self.buffer.extend(
            state, action, 1.0 * (goes_on & is_last), (state + 1) % states, is_last | ~goes_on
        )

    @property
    def is_solved(self) -> bool:
        return self.error < SOLVED_BELOW

    def learn(self, updates: int) -> None:
        """Take this many updates, or fewer if they solve it."""
        for _ in range(updates):
            if self.is_solved:
                return
            self._update()

    def _update(self) -> None:
        step = self.buffer.sample(1)
        taken, reward = (step.obs.item(), step.action.item()), step.reward.item()
        next_value = max(self._weights[step.next_obs.item()].tolist()) + self._bias
        td_error = reward + step.discount.item() * next_value - self._weights[taken] - self._bias
        self._weights[taken] += STEP_SIZE * td_error
        self._bias += STEP_SIZE * td_error
        self.buffer.update_priorities(step.ids, [td_error])
        self.updates += 1
        self.rewards_drawn += reward > 0
        self.error = self._measure_error()

    def _measure_error(self) -> float:
        gaps = self._weights + self._bias - self.true_values
        return float(np.vdot(gaps, gaps)) / gaps.size


def _way_on(states: Array) -> Array:
    """It alternates, so that nothing learnt in one state helps in the next."""
    return states % 2


def _every_walk(states: int) -> Array:
    """A (state, action) row for each step of all 2^n action sequences, each played to its end."""
    pairs = np.argwhere(np.ones((states, 2)))
    # Half of the sequences that reach a state take each action.
    return np.repeat(pairs, 2 ** (states - 1 - pairs[:, 0]), axis=0)
