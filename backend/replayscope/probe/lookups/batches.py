"""A batch that was trained on, ready to send."""

import math
from typing import Any

import numpy as np

from ..protocol import BatchColumns

# A larger observation, such as an image, is described instead of sent.
MOST_VALUES = 256


def batch_columns(
    batch: Any,
    *,
    update: int,
    step: int,
    loss: float,
    q: Any,
    target: Any,
    added: int,
    capacity: int,
) -> BatchColumns:
    """`added` is how many steps had been stored when `batch` was drawn."""
    with np.errstate(all="ignore"):
        td_error = target - q
    as_drawn = ("action", "reward", "terminated", "truncated", "discount", "probability", "weight")
    columns = {
        "id": batch.ids,
        "slot": batch.ids % capacity,
        "obs": _observations(batch.obs),
        "next_obs": _observations(batch.next_obs),
        **{name: getattr(batch, name) for name in as_drawn},
        "q": q,
        "target": target,
        "td_error": td_error,
        "age": added - 1 - batch.ids,
        "relabelled": batch.relabelled,
    }
    return {"update": update, "step": step, "loss": loss, "columns": columns}


def _observations(column: Any) -> Any:
    if isinstance(column, dict):
        return {key: _observations(part) for key, part in column.items()}
    if math.prod(column.shape[1:]) <= MOST_VALUES:
        return column
    return [f"{'×'.join(map(str, column.shape[1:]))} {column.dtype}"] * len(column)
