"""What a probe asks of whoever stores its run."""

from typing import Protocol

from ..protocol import Report


class SavingError(Exception):
    """Nothing that was stored before has been harmed."""

    def __init__(self, message: str, *, may_pass: bool) -> None:
        super().__init__(message)
        self.may_pass = may_pass  # as a full disk may


class Keeper(Protocol):
    checkpoint_step: int | None
    earlier_seconds: float  # that the run had been running before it was opened

    @property
    def is_saved(self) -> bool:
        """Whether the last checkpoint holds the run as it is now."""

    @property
    def checkpoint_due(self) -> float:
        """When the timer next calls for one, on the monotonic clock."""

    def record(self, report: Report) -> bool:
        """Whether it was written now, and not held for later. A run's last one frees the run."""

    def checkpoint(self) -> None: ...
