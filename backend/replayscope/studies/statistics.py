"""What a few seeds' scores can tell, and how surely."""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Scores = Sequence[float] | NDArray[np.float64]
CONFIDENCE = 0.95
_RESAMPLES = 5_000
_MOST_EXACT = 80  # scores in two arms together; counting every split costs this to the power 4


def iqms(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of each row, without its lowest and its highest quarter, rounded down."""
    count = table.shape[-1]
    middle = np.sort(table, axis=-1)[..., count // 4 : count - count // 4]
    # Rounding must not move the mean of equal scores off them.
    means: NDArray[np.float64] = np.clip(middle.mean(axis=-1), middle[..., 0], middle[..., -1])
    return means


def iqm(scores: Scores) -> float:
    """The interquartile mean. NaN if there are no scores."""
    return float(iqms(np.asarray(scores, np.float64))) if len(scores) else math.nan


def iqm_interval(scores: Scores) -> tuple[float, float]:
    """A 95% bootstrap interval, which is the same for the same scores in any order."""
    if len(scores) < 2:
        return iqm(scores), iqm(scores)
    low, high = intervals(np.asarray(scores, np.float64))
    return float(low), float(high)


def intervals(table: NDArray[np.float64], resamples: int = _RESAMPLES) -> NDArray[np.float64]:
    """The low and the high end for the IQM of each row, which has at least two scores.

    Resamples of a few scores vary less than fresh seeds would. So the percentiles are moved outward
    by as much as makes the interval of a normal mean Student's: the expanded percentile interval.
    """
    count = table.shape[-1]
    picks = np.random.default_rng(0).integers(count, size=(resamples, count))
    resampled = iqms(np.sort(table, axis=-1)[..., picks])
    tail = expanded_tail(count)
    ends: NDArray[np.float64] = np.quantile(resampled, [tail, 1 - tail], axis=-1)
    return ends


@functools.cache
def expanded_tail(count: int) -> float:
    """The share of resamples to leave out on each side."""
    return NormalDist().cdf(-math.sqrt(count / (count - 1)) * _student_bound(count - 1))


def _student_bound(freedom: int) -> float:
    # With t = √freedom · tan(angle), Student's density is a power of cos(angle).
    angles = np.linspace(0, math.pi / 2, 20_001)
    density = np.cos(angles) ** (freedom - 1)
    within = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE, within / within[-1], angles))


def chance_to_beat(ours: Scores, theirs: Scores) -> float:
    """That one of our runs, taken at random, outscores one of theirs. A tie counts as half."""
    wins = np.greater.outer(ours, theirs).mean()
    return float(wins + np.equal.outer(ours, theirs).mean() / 2)


def rank_test(ours: Scores, theirs: Scores) -> float:
    """The two-sided p-value of Mann and Whitney's test, which is exact even with ties."""
    pooled = np.concatenate([ours, theirs])
    _, places, ties = np.unique(pooled, return_inverse=True, return_counts=True)
    # Doubled, so that the mean rank of tied scores is a whole number.
    ranks = (2 * np.cumsum(ties) - ties + 1)[places]
    expected = len(ours) * (len(pooled) + 1)
    distance = abs(int(ranks[: len(ours)].sum()) - expected)
    if not distance:
        return 1.0
    if len(pooled) > _MOST_EXACT:
        spread = math.sqrt(ranks.var() * len(ours) * len(theirs) / (len(pooled) - 1))
        return 2 * NormalDist().cdf((1 - distance) / spread)
    ways = _ways_to_sum(tuple(sorted(ranks.tolist())), len(ours))
    return float(ways[abs(np.arange(len(ways)) - expected) >= distance].sum() / ways.sum())


@functools.lru_cache(256)
def _ways_to_sum(ranks: tuple[int, ...], count: int) -> NDArray[np.float64]:
    """For each total, how many choices of `count` of the ascending ranks add up to it."""
    ways = np.zeros((count + 1, sum(ranks[-count:]) + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]
    totals: NDArray[np.float64] = ways[count].copy()
    return totals


def least_p_value(ours: int, theirs: int) -> float:
    """The best that arms with so many scores could do in the rank test."""
    return (2 if ours == theirs else 1) / math.comb(ours + theirs, ours)


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that, of all these tests together, any false alarm is as rare as one test's."""
    order = np.argsort(p_values)
    raised = np.empty(len(order))
    raised[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, each) for each in raised.tolist()]
