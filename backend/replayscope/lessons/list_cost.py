"""What a Python list of tuples costs as a replay buffer, measured against the ring."""

import random
import timeit
import tracemalloc
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from replayscope_agent.replay import ReplayBuffer

from .calls import Answer, checked

RING_CAPACITY = 20_000
BATCH_SIZE = 64
_OBS = np.zeros(4, np.float32)  # as CartPole's
_STEP = (_OBS, 0, 1.0, _OBS, False)


@checked
def list_cost(steps: Annotated[int, Field(ge=BATCH_SIZE, le=100_000)]) -> Answer:
    """Bytes after adding this many steps, and seconds a call while keeping this many."""
    full_ring = _filled_ring(steps, steps)  # first, so that loading kernels is not weighed
    rows, list_bytes = _weighed(lambda: _filled_list(steps))
    _, ring_bytes = _weighed(lambda: _filled_ring(RING_CAPACITY, steps))

    def draw_from_list() -> list[Any]:
        drawn = random.choices(rows, k=BATCH_SIZE)
        return [np.array(column) for column in zip(*drawn, strict=True)]

    return {
        "steps": steps,
        "ring_capacity": RING_CAPACITY,
        "list": {
            "bytes": list_bytes,
            "add": _timed(lambda: rows.append(rows.pop(0))),
            "draw": _timed(draw_from_list),
        },
        "ring": {
            "bytes": ring_bytes,
            "add": _timed(lambda: full_ring.add(*_STEP)),
            "draw": _timed(lambda: full_ring.sample(BATCH_SIZE)),
        },
    }


def _filled_list(steps: int) -> list[Any]:
    # As in a training loop, one array is both a step's next_obs and the next step's obs.
    frames = [_OBS.copy() for _ in range(steps + 1)]
    return [(frames[step], 0, 1.0, frames[step + 1], False) for step in range(steps)]


def _filled_ring(capacity: int, steps: int) -> ReplayBuffer:
    ring, frames = ReplayBuffer(capacity), np.tile(_OBS, (steps, 1))
    ring.extend(frames, np.zeros(steps, np.int64), np.ones(steps), frames, False)
    return ring


def _weighed(build: Callable[[], Any]) -> tuple[Any, int]:
    tracemalloc.start()
    built = build()
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return built, size


def _timed(call: Callable[[], Any], times: int = 30) -> float:
    """The quickest of several rounds, which is the one that other processes disturbed least."""
    return min(timeit.repeat(call, number=times, repeat=40)) / times
