"""Questions about a run, answered between its steps. None of them changes the run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..subject import Subject
from . import batches, diagnostics, listing, state_map, transitions

_LOOKUPS: dict[str, Callable[..., Any]] = {
    "batch": batches.batch,
    "transition": transitions.transition,
    "inspection": transitions.inspection,
    "script": transitions.script,
    "image": transitions.image,
    "slots": listing.slots,
    "list": listing.ranked,
    "map": state_map.state_map,
    "diagnostics": diagnostics.diagnostics,
}


def look_up(subject: Subject, name: str, **arguments: Any) -> Any:
    # Numbers that are not finite are what people come looking for. They are sent as null.
    with np.errstate(all="ignore"):
        return _LOOKUPS[name](subject, **arguments)
