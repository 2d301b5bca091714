"""The points of a run's metrics that have come since the last report."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from replayscope_agent.observer import Update

from ..protocol import BufferSummary, Points, Status

_SPEED_WINDOW_REPORTS = 20
_GAUGES = (
    *("size", "pointer", "added"),
    *("steps_per_second", "epsilon", "alpha", "beta", "learning_rate", "largest_q"),
)


class Meters:
    def __init__(self, metrics: Iterable[str], step: int) -> None:
        self._names = ("loss", *metrics, *_GAUGES)
        self.points = self._no_points()
        self._recent: deque[tuple[float, int]] = deque(maxlen=_SPEED_WINDOW_REPORTS)
        # A resumed run's history already has the gauges at its first step.
        self._gauged_step = step or -1

    def _no_points(self) -> dict[str, Points]:
        return {name: {"step": [], "value": []} for name in self._names}

    def measured(self, name: str, step: int, value: float) -> None:
        points = self.points[name]
        points["step"].append(step)
        points["value"].append(float(value))

    def collect(
        self, status: Status, buffer: BufferSummary, newest: Update | None
    ) -> dict[str, Points]:
        """Read the gauges if the run has moved, and hand over every point."""
        if status["step"] != self._gauged_step:
            self._gauged_step = status["step"]
            readings: dict[str, Any] = {
                **buffer,
                **status,
                "steps_per_second": status["steps_per_second"] or None,
                "largest_q": float(np.abs(newest.values).max()) if newest else None,
            }
            for name in _GAUGES:
                if readings[name] is not None:
                    self.measured(name, status["step"], readings[name])
        points, self.points = self.points, self._no_points()
        return points

    def speed(self, now: float, step: int, at_rest: bool) -> float:
        if at_rest:
            self._recent.clear()
            return 0.0
        self._recent.append((now, step))
        then, step_then = self._recent[0]
        return round((step - step_then) / (now - then), 1) if now > then else 0.0
