"""Every point of a run's metrics, and thinned views of them that keep the extremes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..protocol import Curve, Points

STREAM_BINS = 1_000


class Series:
    """Points in order of step."""

    def __init__(self, *, with_worst: bool = False) -> None:
        self._with_worst = with_worst
        self._steps, self._values = np.zeros(0, np.int64), np.zeros(0)
        self._count = 0

    def extend(self, points: Points) -> None:
        start, end = self._count, self._count + len(points["step"])
        if end > len(self._steps):
            self._steps = np.resize(self._steps, 2 * end)
            self._values = np.resize(self._values, 2 * end)
        self._steps[start:end], self._values[start:end] = points["step"], points["value"]
        self._count = end

    def thinned(self, points: int, start: int, end: int | None) -> Curve:
        """At most `points` bins over the steps from `start` to `end` inclusive.

        Bins are a power of two wide and start at its multiples, as the kept batches' stretches do.
        """
        steps = self._steps[: self._count]
        low = int(steps.searchsorted(start))
        high = self._count if end is None else max(low, int(steps.searchsorted(end, "right")))
        if high - low <= points:
            return self._curve(steps[low:high], high)
        first, last, shift = int(steps[low]), int(steps[high - 1]), 0
        while (last >> shift) - (first >> shift) >= points:
            shift += 1
        bounds = np.arange(first >> shift, (last >> shift) + 1) << shift
        return self._curve(np.maximum(bounds, first), high)

    def tail(self, start: int, width: int) -> Curve:
        """Bins of this width, from step `start` on."""
        newest = self._steps[self._count - 1] if self._count else -1
        return self._curve(np.arange(start, newest + 1, width), self._count)

    def _curve(self, bounds: NDArray[Any], high: int) -> Curve:
        starts = np.unique(self._steps[:high].searchsorted(bounds))
        ends, values = np.append(starts, high)[1:], self._values[:high]
        curve: Curve = {
            "step": self._steps[ends - 1].tolist(),
            "mean": (np.add.reduceat(values, starts) / (ends - starts)).tolist(),
            "min": np.minimum.reduceat(values, starts).tolist(),
            "max": np.maximum.reduceat(values, starts).tolist(),
        }
        if self._with_worst:
            # There is one loss for each update, and updates count from 1.
            curve["worst_update"] = [
                int(first + values[first:last].argmax()) + 1
                for first, last in zip(starts, ends, strict=True)
            ]
        return curve


class History:
    def __init__(self) -> None:
        self.series: dict[str, Series] = {}

    def extend(self, points: Mapping[str, Points]) -> None:
        for name, new in points.items():
            if name not in self.series:
                self.series[name] = Series(with_worst=name == "loss")
            self.series[name].extend(new)

    def changes(self, seen_step: int | None, step: int) -> tuple[int, dict[str, Curve]]:
        """The bins that a viewer last served at `seen_step` lacks, and the step they start from.

        Bins keep their places until the run outgrows them. Then they double and are all sent
        again, so a viewer never holds more than STREAM_BINS of each metric.
        """
        width = _bin_width(step)
        start = 0
        if seen_step is not None and _bin_width(seen_step) == width:
            start = seen_step // width * width
        return start, {name: series.tail(start, width) for name, series in self.series.items()}


def _bin_width(step: int) -> int:
    return 1 << (step // STREAM_BINS).bit_length()
