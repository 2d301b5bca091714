"""Keeps a trainer's run in its folder: the history as it goes, and checkpoints."""

import contextlib
import math
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from safetensors.numpy import save

from .probe.keeping import SavingError
from .probe.kept_rows import as_row
from .probe.subject import Subject
from .protocol import ENDED, Report
from .storage.folders import RunFolder
from .storage.recorder import Recorder

if TYPE_CHECKING:
    from replayscope_agent.trainer import Trainer

WEIGHTS_FORMAT_VERSION = 1
# The timer waits longer than it was told to if checkpoints would take more of the run's time.
TIME_SHARE = 0.1
_LEAST_SECONDS = 0.1


def batch_form(trainer: "Trainer") -> list[Any]:
    """Batches can be kept together only while this stays the same."""
    return [trainer.settings.agent.batch_size, trainer.settings.buffer.has_hindsight]


@contextlib.contextmanager
def saving(what: str, folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, ValueError) as error:
        may_pass = isinstance(error, OSError | sqlite3.OperationalError)
        cause = getattr(error, "strerror", None) or error
        remedy = "Make room there" if folder.path.exists() else "Put that folder back"
        message = f"{what} could not be saved in {folder.path} ({cause})."
        raise SavingError(
            f"{message} {remedy}, and try again." if may_pass else message, may_pass=may_pass
        ) from error


class RunKeeper:
    """Takes over the folder's lock, and frees it when the run ends."""

    def __init__(
        self, folder: RunFolder, trainer: "Trainer", subject: Subject, recorder: Recorder
    ) -> None:
        self._folder, self._trainer, self._recorder = folder, trainer, recorder
        self._kept, self._audit = subject.kept, subject.audit
        self.checkpoint_step = trainer.steps if folder.checkpoints() else None
        self._saved_updates = trainer.updates
        self.saving_seconds, self.earlier_seconds = 0.0, recorder.last_reading("seconds")
        self._saved_moment: tuple[int, ...] | None = None
        self._last_tried, self._least_interval = time.monotonic(), 0.0

    @property
    def _moment(self) -> tuple[int, ...]:
        trainer = self._trainer
        counts = trainer.steps, trainer.updates, trainer.evaluated_step, len(trainer.changes)
        return *counts, trainer.unsettled is None

    @property
    def is_saved(self) -> bool:
        return self._moment == self._saved_moment

    @property
    def checkpoint_due(self) -> float:
        seconds = self._trainer.settings.checkpoint_seconds
        if not seconds or self.is_saved:
            return math.inf
        return self._last_tried + max(seconds, self._least_interval)

    def record(self, report: Report) -> bool:
        if not self._recorder.take(report):
            return False
        state = report["status"]["state"]
        try:
            with saving("The history", self._folder):
                self._recorder.write()
        finally:
            if state in ENDED:
                if state == "finished" and self.is_saved:
                    self._folder.keep_checkpoints(1)
                self._recorder.close()
                self._folder.lock.release(force=True)
        return True

    def checkpoint(self) -> None:
        from replayscope_agent import checkpoint

        started, folder, trainer = time.monotonic(), self._folder, self._trainer
        notes = {
            "point_counts": self._recorder.point_counts,
            "stretch_shift": self._kept.shift,
            "audit": self._audit.state(),
            "batch_form": batch_form(trainer),
        }
        try:
            with saving("A checkpoint", folder), folder.new_checkpoint() as partial:
                # First and apart, so that they are there even if the rest cannot be saved.
                self.save_weights()
                self._recorder.keep_batches(map(as_row, self._kept.everything))
                checkpoint.save(trainer, partial, notes)
            if (self.checkpoint_step, self._saved_updates) == (trainer.steps, trainer.updates):
                # It must not push out an earlier state, which after a NaN is the last good one.
                for repeated in folder.checkpoints()[1:2]:
                    shutil.rmtree(repeated, ignore_errors=True)
            self.checkpoint_step, self._saved_updates = trainer.steps, trainer.updates
            self._saved_moment = self._moment
            folder.keep_checkpoints(2)
        finally:
            self._last_tried = time.monotonic()
            self._least_interval = max((self._last_tried - started) / TIME_SHARE, _LEAST_SECONDS)
            self.saving_seconds += self._last_tried - started

    def save_weights(self) -> None:
        draft = self._folder.weights.with_suffix(".partial")
        network = self._trainer.learner.weights.network
        weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        try:
            with draft.open("wb") as file:
                file.write(save(weights, {"format_version": str(WEIGHTS_FORMAT_VERSION)}))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._folder.weights)
        finally:
            draft.unlink(missing_ok=True)
