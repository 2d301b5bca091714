"""Questions about a run, answered between its steps. None of them changes the run."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from replayscope_agent.errors import describe_failure

from ...protocol import Answer, Command
from ..subject import Subject, UnavailableError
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


def answer_to(subject: Subject, command: Command) -> Answer:
    """Whatever goes wrong in a look-up, training goes on."""
    started = time.perf_counter()
    try:
        status, value = 200, look_up(subject, **command["arguments"])
    except UnavailableError as error:
        status, value = error.status, str(error)
    except Exception as error:
        logging.getLogger("replayscope").exception("A look-up failed.")
        status, value = 409, f"The look-up failed. {describe_failure(error)}"
    return {
        "type": "answer",
        "id": command["id"],
        "status": status,
        "value": value,
        "seconds": time.perf_counter() - started,
    }
