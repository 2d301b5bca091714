"""What viewers are shown of a run: its last frame, and its metrics in a fixed number of bins."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from ..protocol import BatchColumns, BufferSummary, Curve, Points, Report
from ..storage import database
from ..storage.bins import Bins
from ..storage.folders import RunFolder
from ..storage.records import read_frame
from ..storage.series import Stretch, metric_names
from .rows import batch_as_rows

STREAM_BINS = 1_000


class Curves:
    """Bins keep their places until the run outgrows them, and then they double in width."""

    def __init__(self, bins: dict[str, Bins]) -> None:
        self._bins = bins

    def extend(self, points: Mapping[str, Points], step: int) -> None:
        for name, new in points.items():
            held = self._bins.get(name) or Bins.joined([])
            if new["step"]:
                places = held.points.sum() + np.arange(len(new["step"]))
                arrived = Bins.of_points(new["step"], new["value"], places)
                held = Bins.joined([held, arrived]).widened(shift_at(step))
            self._bins[name] = held

    def changes(self, seen_step: int | None, step: int) -> tuple[int, dict[str, Curve]]:
        """The bins that a viewer last served at `seen_step` lacks, and the step they start from."""
        shift, start = shift_at(step), 0
        if seen_step is not None and shift_at(seen_step) == shift:
            start = seen_step >> shift << shift
        tails = (
            (name, bins.chosen(slice(bins.last_step.searchsorted(start), None)))
            for name, bins in self._bins.items()
        )
        return start, {name: tail.widened(shift).as_curve(name) for name, tail in tails}


def shift_at(step: int) -> int:
    return (step // STREAM_BINS).bit_length()


class View:
    def __init__(
        self, step: int, buffer: BufferSummary, batch: BatchColumns | None, curves: Curves
    ) -> None:
        self.step, self.buffer, self.curves = step, buffer, curves
        self.batch = batch and batch_as_rows(batch)

    @classmethod
    def read(cls, folder: RunFolder, step: int) -> Self:
        with database.reading(folder.history) as history:
            bins = {
                name: Stretch(history, name, end=step).widened(shift_at(step))
                for name in metric_names(history)
            }
            return cls(step, *read_frame(history), Curves(bins))

    def take(self, report: Report) -> None:
        self.step, self.buffer = report["status"]["step"], report["buffer"]
        if report["batch"]:
            self.batch = batch_as_rows(report["batch"])
        self.curves.extend(report["points"], self.step)
