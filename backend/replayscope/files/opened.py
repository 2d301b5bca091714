"""What every reader returns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..stores.store import Store


class Opened(NamedTuple):
    store: Store
    format: str
    sources: Mapping[str, str] = {}  # for each part of a step, where in the file it came from
    notes: Sequence[str] = ()  # whatever was left out or assumed
    steps_go_by: str = "rows"
