"""The priority histogram at moments all through a run, in constant memory."""

import math
from typing import Any

import numpy as np

from ..protocol import BUCKETS_PER_DECADE, Histogram

MOST_COLUMNS = 160


class PriorityHistory:
    """Keeps the last histogram of each stretch of steps. Stretches merge in pairs as it fills."""

    def __init__(self) -> None:
        self._columns: dict[int, tuple[int, Histogram]] = {}
        self._shift = 0

    def add(self, step: int, histogram: Histogram) -> None:
        if sum(histogram["counts"]) == histogram["unseen"]:
            return
        self._columns[step >> self._shift] = step, histogram
        while len(self._columns) > MOST_COLUMNS:
            self._shift += 1
            self._columns = {kept[0] >> self._shift: kept for kept in self._columns.values()}

    def as_heatmap(self) -> dict[str, Any] | None:
        """Each bucket's share of the steps with a known priority, in a row for each bucket."""
        if not self._columns:
            return None
        steps, histograms = zip(*self._columns.values(), strict=True)
        firsts = [round(math.log10(each["edges"][0]) * BUCKETS_PER_DECADE) for each in histograms]
        lowest = min(firsts)
        spans = [
            slice(first - lowest, first - lowest + len(each["counts"]))
            for first, each in zip(firsts, histograms, strict=True)
        ]
        counts = np.zeros((max(span.stop for span in spans), len(steps)))
        for column, (span, histogram) in enumerate(zip(spans, histograms, strict=True)):
            counts[span, column] = histogram["counts"]
            counts[span.start, column] -= histogram["unseen"]
        return {
            "steps": steps,
            "edges": 10.0 ** ((lowest + np.arange(len(counts) + 1)) / BUCKETS_PER_DECADE),
            "shares": (counts / counts.sum(axis=0)).astype(np.float32),
        }
