"""A read-only window on a buffer's bookkeeping, for the debugger."""

from .buffer import ReplayBuffer
from .native import Array


class Inspection:
    """Each column has one entry a slot and shares the buffer's memory."""

    def __init__(self, buffer: ReplayBuffer) -> None:
        self._buffer, self._ring = buffer, buffer._ring

    @property
    def capacity(self) -> int:
        return self._ring.capacity

    @property
    def size(self) -> int:
        return self._ring.size

    @property
    def added(self) -> int:
        return self._ring.next_id

    @property
    def has_priorities(self) -> bool:
        return self._buffer.sampler.priorities() is not None

    @property
    def priorities(self) -> Array:
        """The sampler's priorities, or else the last absolute TD errors (NaN before any)."""
        priorities: Array | None = self._buffer.sampler.priorities()
        return self._ring.steps["error"] if priorities is None else priorities

    @property
    def rewards(self) -> Array:
        return self._ring.steps["reward"]

    @property
    def replays(self) -> Array:
        return self._ring.steps["draws"]
