"""An update's arrays as one string of bytes.

An update is some sixty small allocations. Freeing those hundreds of updates later, when they have
left the cache, costs several times as much as copying them now.
"""

import dataclasses
from operator import attrgetter

import numpy as np

from replayscope_agent.observer import Update
from replayscope_agent.replay import Batch

_DRAWN = [field.name for field in dataclasses.fields(Batch)]
_arrays_of = attrgetter(*(f"batch.{name}" for name in _DRAWN), *Update._fields[4:])
_to_bytes = np.ndarray.tobytes

Packed = tuple[int, int, float, bytes]  # the number, the step, the loss and the joined arrays


def layout_of(update: Update) -> np.dtype[np.void] | None:
    """None for dict observations, which are not packed."""
    if isinstance(update.batch.obs, dict):
        return None
    return np.dtype([("", each.dtype, each.shape) for each in _arrays_of(update)])


def pack(update: Update) -> Packed:
    return update.number, update.step, update.loss, b"".join(map(_to_bytes, _arrays_of(update)))


def unpack(packed: Packed, layout: np.dtype[np.void]) -> Update:
    number, step, loss, joined = packed
    arrays = [part.copy() for part in np.frombuffer(joined, layout)[0]]
    return Update(number, step, loss, Batch(*arrays[: len(_DRAWN)]), *arrays[len(_DRAWN) :])
