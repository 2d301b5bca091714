"""A run as the server knows it: its last report, its history and the commands in flight."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from replayscope_agent.config import RunSettings
from replayscope_agent.steering import nested, steered

from .. import protocol
from ..protocol import (
    PATIENCE_SECONDS,
    Action,
    Answer,
    Change,
    Command,
    Frame,
    Report,
    State,
    TrainedBatch,
)
from .history import History
from .priority_history import PriorityHistory
from .refusals import ConflictError, RefusalError, UnresponsiveError
from .rows import batch_as_rows

# Look-ups that scan the buffer may take this share of a running trainer's time, among all viewers.
SURVEY_SHARE = 0.2
_BUSY = f"The trainer has been busy for {PATIENCE_SECONDS:g} s, perhaps inside its environment."
_RELEASED = "This run’s process has gone, and its buffer and kept batches with it."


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
        self.names = first["names"]
        self.history, self.priorities = History(), PriorityHistory()
        self.batch: TrainedBatch | None = None
        self._changes: list[Change] = []
        self.is_deleted = False
        self.changed = asyncio.Event()
        self._frames: dict[int | None, str] = {}
        self._pending: dict[int, _Pending] = {}
        self._questions: dict[int, asyncio.Future[Answer | None]] = {}
        self._is_released = False
        self._survey_turn, self._survey_due = asyncio.Lock(), 0.0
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
        if (changes := self.status["changes"]) != self._changes:
            latest = {change["key"]: change["value"] for change in changes}
            self.settings, self._changes = steered(self.settings, nested(latest)), changes
        if report["batch"]:
            self.batch = batch_as_rows(report["batch"])
        self.history.extend(report["points"])
        self.priorities.add(self.status["step"], self.buffer["priorities"])
        for command_id, pending in self._pending.items():
            if command_id in report["taken"]:
                pending.taken.set()
            if command_id in report["done"]:
                pending.done.set()
        self.announce()

    def answered(self, answer: Answer) -> None:
        if (question := self._questions.get(answer["id"])) and not question.done():
            question.set_result(answer)

    def abandon(self, state: State, error: str | None) -> None:
        """The run's process has gone. If it did not report an end, this is how the run ended."""
        self._is_released = True
        for question in self._questions.values():
            if not question.done():
                question.set_result(None)
        if not self.has_ended:
            self.status.update(
                {"state": state, "error": error, "steps_per_second": 0, "evaluating": False}
            )
            self.status["paused_by"] = None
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

    async def command(self, action: Action, /, **arguments: Any) -> None:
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
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self._send({"id": command_id, "action": action, "arguments": arguments})
                    await pending.taken.wait()
            if not pending.taken.is_set():
                outcome = "It will pause when it is free." if action == "pause" else "Try again."
                raise UnresponsiveError(f"{_BUSY} {outcome}")
            await pending.done.wait()
        finally:
            del self._pending[command_id]

    async def steer(self, changes: dict[str, Any]) -> None:
        """Raises SettingsError, and changes nothing, if any of the changes cannot be made."""
        steered(self.settings, changes)
        await self.command("steer", **changes)

    async def read_batch(self, update: int, or_near_step: int | None = None) -> TrainedBatch:
        try:
            return batch_as_rows(await self.ask("batch", update=update, or_near_step=or_near_step))
        except RefusalError:
            # The server has the last one, even if the trainer is stuck or gone.
            if self.batch and self.batch["update"] == update:
                return self.batch
            raise

    async def ask(self, name: str, **arguments: Any) -> Any:
        """Make one of the probe's look-ups."""
        return _value_of(await self._answer_to(name, arguments))

    async def survey(self, name: str, **arguments: Any) -> Any:
        """Make a look-up whose cost grows with the buffer, when the trainer can spare the time."""
        async with self._survey_turn:
            if self.status["state"] == "running":
                await asyncio.sleep(self._survey_due - time.monotonic())
            answer = await self._answer_to(name, arguments)
            self._survey_due = time.monotonic() + answer["seconds"] * (1 / SURVEY_SHARE - 1)
        return _value_of(answer)

    async def _answer_to(self, name: str, arguments: dict[str, Any]) -> Answer:
        if self._is_released:
            raise RefusalError(410, _RELEASED)
        number = next(self._command_ids)
        question = self._questions[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                asked = {"name": name, **arguments}
                await self._send({"id": number, "action": "ask", "arguments": asked})
                answer: Answer | None = await question
        except TimeoutError:
            raise UnresponsiveError(f"{_BUSY} Try again.") from None
        finally:
            del self._questions[number]
        if answer is None:
            raise RefusalError(410, _RELEASED)
        return answer


def _value_of(answer: Answer) -> Any:
    if answer["status"] != 200:
        raise RefusalError(answer["status"], answer["value"])
    return answer["value"]
