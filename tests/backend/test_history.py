import numpy as np
import pytest

from replayscope import protocol
from replayscope.server.history import STREAM_BINS, History, Series


def series_of(steps, values):
    series = Series(with_worst=True)
    series.extend({"step": list(steps), "value": list(values)})
    return series


@pytest.mark.parametrize("points", [1, 7, 100, 5_000])
def test_thinning_keeps_the_extremes_and_knows_the_worst_update(points):
    values = np.random.default_rng(0).random(3_000)
    values[1_234], values[77] = 50, -50
    steps = np.r_[0:1_000, 90_000:92_000]
    curve = series_of(steps, values).thinned(points, 0, None)
    assert 0 < len(curve["step"]) <= points
    assert (min(curve["min"]), max(curve["max"]), curve["step"][-1]) == (-50, 50, 91_999)
    assert values[np.array(curve["worst_update"]) - 1].tolist() == curve["max"]
    assert np.isfinite(curve["mean"]).all()


def test_a_range_includes_both_ends_and_merges_equal_steps():
    series = series_of([1, 2, 2, 3, 4], [10, 20, 40, 50, 60])
    assert series.thinned(9, 2, 3) == {
        "step": [2, 3],
        "mean": [30, 50],
        "min": [20, 50],
        "max": [40, 50],
        "worst_update": [3, 4],
    }
    for start, end in [(5, None), (3, 1), (0, 0)]:
        assert series.thinned(9, start, end)["step"] == []


def test_numbers_that_are_not_finite_travel_as_null():
    report = protocol.decode(protocol.encode({"step": [1, 2, 3], "value": [1, np.nan, np.inf]}))
    curve = series_of(report["step"], report["value"]).thinned(9, 0, None)
    assert protocol.decode(protocol.encode(curve))["mean"] == [1, None, None]


def test_a_viewer_who_misses_frames_ends_with_what_a_new_one_gets():
    history, rng = History(), np.random.default_rng(0)
    step, seen_step, held = 0, None, []
    for _ in range(300):
        steps = np.sort(rng.integers(step, step + 60, 20))
        history.extend({"loss": {"step": steps.tolist(), "value": rng.random(20).tolist()}})
        step = int(steps[-1])
        if rng.random() < 0.5:
            continue
        start, changes = history.changes(seen_step, step)
        held = [row for row in held if row[0] < start] + bins_of(changes)
        seen_step = step
        assert held == bins_of(history.changes(None, step)[1])
        assert len(held) <= STREAM_BINS


def bins_of(changes):
    return list(zip(*changes["loss"].values(), strict=True))
