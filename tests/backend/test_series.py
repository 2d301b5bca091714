import csv
import itertools
import math

import numpy as np
import pytest

from replayscope import protocol
from replayscope.server.curves import STREAM_BINS, Curves, shift_at
from replayscope.server.exports import csv_pages
from replayscope.storage.bins import Bins
from stored import StoredSeries


def naive_curve(steps, values, points, start, end):
    inside = [
        (step, value, n) for n, (step, value) in enumerate(zip(steps, values, strict=True), 1)
    ]
    inside = [point for point in inside if start <= point[0] <= end]
    width = 1
    while len(inside) > points and inside[-1][0] // width - inside[0][0] // width >= points:
        width *= 2
    bins = [[*group] for _, group in itertools.groupby(inside, lambda point: point[0] // width)]
    return {
        "step": [each[-1][0] for each in bins],
        "mean": pytest.approx([np.mean([point[1] for point in each]) for each in bins]),
        "min": [min(point[1] for point in each) for each in bins],
        "max": [max(point[1] for point in each) for each in bins],
        "worst_update": [max(each, key=lambda point: point[1])[2] for each in bins],
    }


@pytest.mark.parametrize("seed", range(4))
def test_thinning_matches_a_naive_pass_over_every_point(tmp_path, seed):
    rng, series = np.random.default_rng(seed), StoredSeries(tmp_path)
    # Some steps have hundreds of points, and some stretches none.
    gaps = rng.choice([0, 1, 3, 5_000], 6_000, p=[0.5, 0.3, 0.199, 0.001])
    gaps[1_000:2_200] = 0
    steps, values = gaps.cumsum().tolist(), rng.integers(-500, 500, 6_000).tolist()
    for first, last in itertools.pairwise([0, *sorted(rng.integers(6_000, size=9)), 6_000]):
        series.extend(steps[first:last], values[first:last])
    ranges = [
        (0, 10**12),
        (steps[1_500],) * 2,
        *np.sort(rng.integers(steps[-1], size=(5, 2))).tolist(),
    ]
    for (start, end), points in itertools.product(ranges, [1, 7, 100, 10_000]):
        curve = series.thinned(points, start, end)
        assert curve == naive_curve(steps, values, points, start, end)
        assert len(curve["step"]) <= points


def test_a_range_includes_both_ends_and_merges_equal_steps(tmp_path):
    series = StoredSeries(tmp_path).extend([1, 2, 2, 3, 4], [10, 20, 40, 50, 60])
    assert series.thinned(9, 2, 3) == {
        "step": [2, 3],
        "mean": [30, 50],
        "min": [20, 50],
        "max": [40, 50],
        "worst_update": [3, 4],
    }
    for start, end in [(5, 99), (3, 1), (0, 0)]:
        assert series.thinned(9, start, end)["step"] == []


@pytest.mark.parametrize("kept", [0, 511, 512, 700, 1_500])
def test_going_back_drops_exactly_the_later_points(tmp_path, kept):
    series = StoredSeries(tmp_path).extend(range(1_500), [0] * 1_500)
    series.rewind(kept)
    curve = series.extend(range(kept, kept + 9), [1] * 9).thinned(9_999)
    assert (curve["step"], curve["mean"]) == ([*range(kept + 9)], [0] * kept + [1] * 9)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_number_that_is_not_finite_is_its_bins_worst_and_travels_as_null(tmp_path, bad):
    values = [1.0] * 2_048
    values[600] = bad
    series = StoredSeries(tmp_path).extend(range(2_048), values)
    for points, wanted in [(2, [None, 1]), (8, [1, 1, None, 1, 1, 1, 1, 1])]:
        curve = protocol.decode(protocol.encode(series.thinned(points)))
        assert curve["mean"] == curve["min"] == curve["max"] == wanted
        assert 601 in curve["worst_update"]


def test_a_csv_holds_every_point_exactly_and_names_stay_text(tmp_path):
    name, values = '=HYPERLINK("a,b")', [*np.random.default_rng(0).normal(size=9_000), math.inf]
    series = StoredSeries(tmp_path, name).extend(range(9_001), values)
    header, *rows = csv.reader("".join(csv_pages(series.folder, [name])).splitlines())
    assert (header, {row[0] for row in rows}) == (["metric", "step", "value"], {f"'{name}"})
    assert [(int(step), float(value)) for _, step, value in rows] == [*enumerate(values)]


def test_a_viewer_who_misses_frames_ends_with_what_a_new_one_gets():
    curves, rng = Curves({}, 0), np.random.default_rng(0)
    step, seen_step, held, every_step, every_value = 0, None, [], [], []
    for _ in range(300):
        count = rng.choice([1, 20, 80])
        steps = np.sort(rng.integers(step, step + 60, count)).tolist()
        values = [None if value == 0 else value for value in rng.integers(300, size=count).tolist()]
        step = steps[-1]
        curves.extend({"loss": {"step": steps, "value": values}}, step)
        every_step += steps
        every_value += values
        if rng.random() < 0.5:
            continue
        start, changes = curves.changes(seen_step)
        held = [row for row in held if row[0] < start] + bins_of(changes["loss"])
        seen_step = step
        assert held == bins_of(curves.changes(None)[1]["loss"])
        assert len(held) <= STREAM_BINS
        stored = Bins.of_points(every_step, every_value, np.arange(len(every_step)))
        assert held == bins_of(stored.widened(shift_at(step)).as_curve("loss"))


def bins_of(curve):
    return list(zip(*protocol.decode(protocol.encode(curve)).values(), strict=True))
