"""What every reader returns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..stores.store import Store

NO_NEXT_OBS = "No next observations are stored, so faults in them cannot be found."
NO_GOAL_REWARDS = "Its compute_reward is not in the file, so rewards are not checked against it."


class Opened(NamedTuple):
    store: Store
    format: str
    sources: Mapping[str, str] = {}  # for each part of a step, where in the file it came from
    notes: Sequence[str] = ()  # whatever was left out or assumed
