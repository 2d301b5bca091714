"""A run as the server knows it: its last report, its history and the commands in flight."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from replayscope_agent.config import RunSettings

from .. import protocol
from ..protocol import Action, BatchColumns, Command, Frame, Report, State, TrainedBatch
from .history import History


class ConflictError(Exception):
    """The run is in no state to do what was asked."""


class UnresponsiveError(ConflictError):
    pass


class _Pending(NamedTuple):
    taken: asyncio.Event
    done: asyncio.Event


class LiveRun:
    def __init__(
        self,
        run_id: str,
        settings: RunSettings,
        first: Report,
        send: Callable[[Command], Awaitable[None]],
    ) -> None:
        self.id, self.settings, self._send = run_id, settings, send
        self._created_at = datetime.now(UTC).isoformat(timespec="seconds")
        self.history = History()
        self.batch: TrainedBatch | None = None
        self.is_deleted = False
        self.changed = asyncio.Event()
        self._frames: dict[int | None, str] = {}
        self._pending: dict[int, _Pending] = {}
        self._command_ids = itertools.count()
        self.receive(first)

    @property
    def has_ended(self) -> bool:
        return self.status["state"] in protocol.ENDED

    def describe(self) -> protocol.Run:
        return {
            "id": self.id,
            "name": self.settings.label,
            "created_at": self._created_at,
            **self.status,
            "config": self.settings.model_dump(),
        }

    def receive(self, report: Report) -> None:
        self.status, self.buffer = report["status"], report["buffer"]
        if report["batch"]:
            self.batch = _as_rows(report["batch"])
        self.history.extend(report["points"])
        for command_id, pending in self._pending.items():
            if command_id in report["taken"]:
                pending.taken.set()
            if command_id in report["done"]:
                pending.done.set()
        self.announce()

    def abandon(self, state: State, error: str | None) -> None:
        """End a run whose trainer went away without a last report."""
        if not self.has_ended:
            self.status.update(
                {"state": state, "error": error, "steps_per_second": 0, "evaluating": False}
            )
            self.announce()

    def announce(self) -> None:
        if self.has_ended:
            for pending in self._pending.values():
                pending.taken.set()
                pending.done.set()
        self._frames.clear()
        self.changed.set()
        self.changed = asyncio.Event()

    def frame(self, seen_step: int | None) -> str:
        """The newest frame, encoded once for all the viewers who are equally far along."""
        if seen_step not in self._frames:
            start, metrics = self.history.changes(seen_step, self.status["step"])
            frame: Frame = {
                "type": "frame",
                "run": self.describe(),
                "buffer": self.buffer,
                "batch": self.batch,
                "metrics": metrics,
                "metrics_from": start,
            }
            self._frames[seen_step] = protocol.encode(frame).decode()
        return self._frames[seen_step]

    async def command(self, action: Action, amount: float = 0) -> None:
        """Return once the command has had its effect, or the run has ended."""
        if self.has_ended:
            cause = f" {self.status['error']}" if self.status["error"] else ""
            raise ConflictError(
                f"The run has ended ({self.status['state']}). Create a new one.{cause}"
            )
        command_id = next(self._command_ids)
        pending = self._pending[command_id] = _Pending(asyncio.Event(), asyncio.Event())
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(protocol.PATIENCE_SECONDS):
                    await self._send({"id": command_id, "action": action, "amount": amount})
                    await pending.taken.wait()
            if not pending.taken.is_set():
                outcome = "It will pause when it is free." if action == "pause" else "Try again."
                raise UnresponsiveError(
                    f"The trainer has been busy for {protocol.PATIENCE_SECONDS:g} s, "
                    f"perhaps inside its environment. {outcome}"
                )
            await pending.done.wait()
        finally:
            del self._pending[command_id]

    async def pace(self, steps_per_second: float) -> None:
        await self.command("pace", steps_per_second)
        self.settings = self.settings.model_copy(update={"max_steps_per_second": steps_per_second})
        self.announce()


def _as_rows(batch: BatchColumns) -> TrainedBatch:
    def rows(columns: dict[str, Any]) -> list[Any]:
        cells = (rows(part) if isinstance(part, dict) else part for part in columns.values())
        return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]

    return {
        "update": batch["update"],
        "step": batch["step"],
        "loss": batch["loss"],
        "rows": rows(batch["columns"]),
    }
