"""Curves over any range of steps, read from a run's history."""

from collections.abc import Iterable

from ..protocol import Curve
from ..storage import database
from ..storage.folders import RunFolder
from ..storage.series import LAST_STEP, Stretch, metric_names

MOST_POINTS = 100_000


def read_curves(
    folder: RunFolder, metrics: Iterable[str], points: int, start: int, end: int | None
) -> tuple[dict[str, Curve], list[str]]:
    """Of those metrics that the run has, and the names of all that it has."""
    with database.reading(folder.history) as history:
        known = metric_names(history)
        return {
            name: Stretch(history, name, start, LAST_STEP if end is None else end)
            .thinned(points)
            .as_curve(name)
            for name in dict.fromkeys(metrics)
            if name in known
        }, known
