"""What a check concludes, and which conclusions explain others."""

from collections.abc import Collection
from typing import NamedTuple

from ...protocol import Severity
from ..observations import Array

_EXPLAINED_BY = {
    "broken-chain": {"aliased-obs"},
    "autoreset-step": {"aliased-obs"},
    "reset-as-next-obs": {"aliased-obs", "autoreset-step"},
    "goal-reward-mismatch": {"aliased-obs", "autoreset-step", "broken-chain", "reset-as-next-obs"},
    "priority-collapse": {"non-finite", "q-divergence"},
    "q-divergence": {"non-finite"},
}


class Verdict(NamedTuple):
    code: str
    severity: Severity
    message: str
    ids: Array


def is_symptom(code: str, found: Collection[str]) -> bool:
    return not _EXPLAINED_BY.get(code, set()).isdisjoint(found)
