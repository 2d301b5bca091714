"""Finds resets that left neither a flag nor a break, by their coming at a constant interval."""

import math

import numpy as np

from ..observations import MOST_VALUES, Array
from .chain import Chain
from .features import Features
from .trace import paired

_MOST_STEPS, _MOST_VALUES_READ = 32_768, 1_000_000
_SHORTEST_PERIOD, _LEAST_RESETS = 8, 4
_NEIGHBOURS = 16  # later leaps that each is paired with
_FALSE_ALARM_LOG = math.log(1e-9)


def unflagged_resets(chain: Chain, features: Features) -> tuple[Array, int]:
    """Their rows, and the interval."""
    nothing = np.zeros(0, np.int64), 0
    if np.sum(chain.lengths // _SHORTEST_PERIOD) < _LEAST_RESETS:
        return nothing
    leaps = _surprises(chain) if chain.repeats else _jumps(chain, features)
    leaps = leaps[chain.is_inner[leaps] & chain.is_linked[leaps]]
    if len(leaps) < _LEAST_RESETS:
        return nothing
    runs = chain.stops.searchsorted(leaps)
    firsts = chain.stops[runs] - chain.lengths[runs] + 1
    is_begun = chain.is_followed[firsts - 1]
    # Intervals from a known start to a leap, and between leaps of one unbroken run.
    intervals = [(leaps - firsts + 1)[is_begun]]
    intervals += [(leaps[k:] - leaps[:-k])[runs[k:] == runs[:-k]] for k in range(1, _NEIGHBOURS)]
    counts = np.bincount(np.concatenate(intervals), minlength=_SHORTEST_PERIOD + 1)
    counts = np.append(counts, [0, 0])
    candidates = np.flatnonzero(counts >= max(_LEAST_RESETS, 0.6 * counts[_SHORTEST_PERIOD:].max()))
    candidates = candidates[candidates >= _SHORTEST_PERIOD]
    if not len(candidates):
        return nothing
    period = int(candidates[0])
    found, span = int(counts[period]), leaps[-1] - leaps[0] + 1
    nearby = counts[[period - 2, period - 1, period + 1, period + 2]].mean()
    expected = max(nearby, len(leaps) ** 2 / span / period, 0.02)
    if found < 4 * expected or found * (1 + math.log(expected / found)) > _FALSE_ALARM_LOG / 1.5:
        return nothing

    # In each run, the resets are a whole number of periods from its start, or from each other.
    phases = (leaps - firsts + 1) % period
    _, groups, sizes = np.unique(runs * period + phases, return_inverse=True, return_counts=True)
    due = np.maximum(1, chain.lengths[runs] // period)
    most = np.zeros(runs[-1] + 1, np.int64)
    np.maximum.at(most, runs, sizes[groups])
    is_commonest = (sizes[groups] == most[runs]) & (sizes[groups] >= 3)
    rows = leaps[np.where(is_begun & (due < 6), phases == 0, is_commonest)]
    lengths = np.minimum(chain.stops, leaps[-1]) - np.maximum(chain.stops - chain.lengths, leaps[0])
    if len(rows) < max(_LEAST_RESETS, 0.25 * np.sum(np.maximum(lengths, 0) // period)):
        return nothing
    like_starts = features.look_like_starts(features.readable(rows) + 1)
    if like_starts is not None and 10 * np.count_nonzero(~like_starts) > len(like_starts):
        return nothing
    return rows, period


def _jumps(chain: Chain, features: Features) -> Array:
    """Steps in which most features change far more than they do just before or after."""
    width = len(features.keys)
    if width > MOST_VALUES:
        return np.zeros(0, np.int64)
    rows = features.stored(np.arange(len(chain.is_inner)))
    rows = rows[-min(_MOST_STEPS, _MOST_VALUES_READ // width) :]
    if len(rows) < _SHORTEST_PERIOD:
        return rows[:0]
    changes = np.nan_to_num(features.changes(rows)).T.copy()
    changes = changes[changes.any(axis=1)]
    around = np.maximum(np.roll(changes, 1, axis=1), np.roll(changes, -1, axis=1))
    usual = changes.mean(axis=1, keepdims=True)
    leaping = np.count_nonzero((changes > 2 * around) & (changes > usual), axis=0)
    # Sparse features, such as flags or bits, change one at a time in the task's own steps.
    jumps: Array = rows[leaping >= max(min(2, len(changes)), 0.3 * len(changes), 1)]
    return jumps


def _surprises(chain: Chain) -> Array:
    """Steps that end otherwise than the same action from the same state mostly does."""
    first = max(0, len(chain.is_inner) - _MOST_STEPS)
    steps = chain.steps.take(slice(first, None))
    choices = paired(steps.obs, steps.action)
    _, choice = np.unique(choices, return_inverse=True)
    _, outcome, counts = np.unique(
        paired(choices, steps.next_obs), return_inverse=True, return_counts=True
    )
    likeliest = np.zeros(len(choice), np.int64)
    np.maximum.at(likeliest, choice, counts[outcome])
    is_alone = (counts[outcome] == 1) & (likeliest[choice] > 1)
    return first + np.flatnonzero(is_alone | (4 * counts[outcome] <= likeliest[choice]))
