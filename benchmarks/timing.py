"""Times several contenders in turns, so that a busy moment on the machine hits them all."""

import gc
import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

TURN_SECONDS = 0.04
Work = tuple[Callable[[Any], Any], Sequence[Any]]  # a call, and the arguments to cycle through


def microseconds(contenders: Mapping[str, Work], rounds: int) -> dict[str, float]:
    """Each contender's median time for one call."""
    counts = {name: _calls_per_turn(work) for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    # Otherwise one contender's million tuples would slow every other's garbage collections.
    gc.freeze()
    for _ in range(rounds):
        for name, work in contenders.items():
            times[name].append(_seconds_per_call(work, counts[name]))
    gc.unfreeze()
    return {name: 1e6 * statistics.median(turns) for name, turns in times.items()}


def _calls_per_turn(work: Work) -> int:
    _seconds_per_call(work, 2)
    return max(1, round(TURN_SECONDS / _seconds_per_call(work, 10)))


def _seconds_per_call(work: Work, count: int) -> float:
    call, arguments = work[0], list(itertools.islice(itertools.cycle(work[1]), count))
    started = time.perf_counter()
    for argument in arguments:
        call(argument)
    return (time.perf_counter() - started) / count
