"""What every reader returns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..probe.checks import check_all
from ..protocol import Finding
from ..stores.store import Store

NO_NEXT_OBS = "No next observations are stored, so faults in them cannot be found."
NO_GOAL_REWARDS = "Its compute_reward is not in the file, so rewards are not checked against it."


class Opened(NamedTuple):
    store: Store
    format: str
    sources: Mapping[str, str] = {}  # for each part of a step, where in the file it came from
    notes: Sequence[str] = ()  # whatever was left out or assumed
    is_buffer: bool = False  # and so has a capacity, unlike a dataset

    def findings(self) -> list[Finding]:
        return check_all(self.store, has_capacity=self.is_buffer)
