"""Sets the draws that were really made against the chances that the sampler stated."""

import time
from collections import deque
from typing import Any

import numpy as np

from replayscope_agent.replay import Batch
from replayscope_agent.replay.inspection import Inspection

from .observations import Array
from .scans import HIGHEST_OCTAVE, LOWEST_OCTAVE, count_octaves, group_chances

TIME_SHARE = 0.002
AGE_GROUPS = 20
MOST_DRAWS, MOST_AUDITS = 50_000, 2_000
# One reading of the chances serves until this share of the effective buffer has been drawn.
_FRESH_SHARE = 0.02
_LEAST_SHOWN_SHARE = 1e-4
_OCTAVES = HIGHEST_OCTAVE - LOWEST_OCTAVE + 1


class DrawAudit:
    """Chances move with every update, so they are read at a draw, and only now and then.

    Steps are grouped twice: by their chance against a uniform draw's, and by age.
    """

    def __init__(self, buffer: Inspection, time_share: float = TIME_SHARE) -> None:
        self._buffer, self._time_share = buffer, time_share
        self._age_groups = min(AGE_GROUPS, buffer.capacity)
        self._due = 0.0
        self._intended = np.zeros(0)
        self._draws_left = 0
        self._open: list[tuple[Array, Array, int, int]] = []
        # For each audit: the intended and the actual count in every group.
        self._tallies: deque[Array] = deque()
        self._tallied_draws = 0
        # Loading the kernels in the first audit would be counted as its cost.
        group_chances(self._intended, 0, self._intended, self._intended)
        count_octaves(self._intended, self._intended)

    @property
    def is_counting(self) -> bool:
        """While this holds, it must be shown every draw."""
        return self._draws_left > 0

    def note(self, batch: Batch[Array]) -> None:
        """Call it before the batch's priorities are updated."""
        if self._draws_left <= 0:
            if time.perf_counter() < self._due:
                return
            self._begin()
        self._open.append((batch.ids, batch.probability, self._buffer.added, self._buffer.size))
        self._draws_left -= len(batch.ids)

    def start_over(self) -> None:
        self._tallies.clear()
        self._open, self._draws_left, self._tallied_draws, self._due = [], 0, 0, 0.0

    def _begin(self) -> None:
        started, cpu_before, buffer = time.perf_counter(), time.thread_time(), self._buffer
        self._close()
        chances = np.ascontiguousarray(buffer.probabilities(np.arange(buffer.size)))
        self._intended = intended = np.zeros(_OCTAVES + self._age_groups)
        pointer = buffer.added % buffer.capacity
        squares = group_chances(chances, pointer, intended[:_OCTAVES], intended[_OCTAVES:])
        self._draws_left = int(_FRESH_SHARE / max(1 / buffer.size, squares))
        self._due = started + (time.thread_time() - cpu_before) / self._time_share

    def _close(self) -> None:
        if not self._open:
            return
        ids, chances, added, size = map(np.array, zip(*self._open, strict=True))
        added, size, self._open = added[:, None], size[:, None], []
        by_age = _OCTAVES + (added - 1 - ids) * self._age_groups // size
        actual = np.bincount(by_age.ravel(), None, len(self._intended)).astype(np.float64)
        count_octaves((chances * size).ravel(), actual)
        self._tallies.append(np.array([self._intended * ids.size, actual]))
        self._tallied_draws += ids.size
        while len(self._tallies) > 1 and (
            self._tallied_draws > MOST_DRAWS or len(self._tallies) > MOST_AUDITS
        ):
            self._tallied_draws -= int(self._tallies.popleft()[1, :_OCTAVES].sum())

    def state(self) -> list[list[float]] | None:
        """The intended and the actual counts so far."""
        self._close()
        return np.sum(self._tallies, axis=0).tolist() if self._tallies else None

    def restore(self, state: list[list[float]] | None) -> None:
        if state:
            self._tallies.append(np.array(state))
            self._tallied_draws = int(sum(state[1][:_OCTAVES]))

    def tally(self) -> dict[str, Any] | None:
        if not (counts := self.state()):
            return None
        intended, actual = np.array(counts)
        # By share as well as by count, or the tails of a tally of one batch would be left out.
        least = min(0.5, _LEAST_SHOWN_SHARE * self._tallied_draws)
        used = np.flatnonzero((intended[:_OCTAVES] >= least) | (actual[:_OCTAVES] > 0))
        octaves = np.arange(used[0], used[-1] + 1)
        return {
            "draws": self._tallied_draws,
            "by_chance": {
                "groups": 2.0 ** (octaves + LOWEST_OCTAVE),
                "intended": intended[octaves],
                "actual": actual[octaves],
            },
            "by_age": {
                "groups": (np.arange(self._age_groups) + 0.5) / self._age_groups,
                "intended": intended[_OCTAVES:],
                "actual": actual[_OCTAVES:],
            },
        }
