"""Opens a run from its folder, at its newest sound checkpoint, to train it or to look at it."""

import math
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import Timeout
from safetensors import SafetensorError

from replayscope_agent.assembly import make_trainer
from replayscope_agent.config import RunSettings
from replayscope_agent.errors import refuse

from .keeper import RunKeeper, batch_form, saving
from .probe.findings import Findings
from .probe.keeping import SavingError
from .probe.kept_rows import from_row
from .probe.subject import Subject
from .protocol import CHECKPOINT_FAILED, Origin
from .storage import database
from .storage.folders import RunFolder
from .storage.recorder import Recorder
from .storage.records import read_record
from .watched import subject_of

if TYPE_CHECKING:
    from replayscope_agent.checkpoint import Restored
    from replayscope_agent.trainer import Trainer

# A server takes the lock for a moment, to see whether it is free.
_LOCK_SECONDS = 2.0


class Opened(NamedTuple):
    trainer: "Trainer"
    subject: Subject
    keeper: RunKeeper


class _Loaded(NamedTuple):
    trainer: "Trainer"
    restored: "Restored | None"
    passed_over: dict[Path, str]


def open_to_look(folder: RunFolder, settings: RunSettings, imports: Iterable[str]) -> Subject:
    on_cpu = settings.model_copy(update={"device": "cpu"})
    trainer, restored, _ = _load(folder, on_cpu, imports, is_fork=False)
    subject = _subject(folder, trainer, restored)
    subject.audit.restore(restored and restored.notes["audit"])
    subject.summariser.summarise(exact=True)
    return subject


def open_to_train(
    folder: RunFolder, settings: RunSettings, imports: Iterable[str], parent: str | None = None
) -> Opened:
    """Raises SettingsError, with the folder as it was, if the run cannot go on."""
    try:
        folder.lock.acquire(_LOCK_SECONDS)
    except Timeout:
        raise refuse("", "Another process is training this run.") from None
    record = read_record(folder)
    if record and record.status["checkpoint_step"] and not folder.checkpoints():
        raise refuse("", f"The run's checkpoints are missing from {folder.path}.")
    trainer, restored, passed_over = _load(folder, settings, imports, is_fork=parent is not None)
    subject, step = _subject(folder, trainer, restored), trainer.steps
    findings = subject.findings = Findings(
        each
        for each in (record.status["findings"] if record else ())
        if each["step"] <= step and each["code"] != CHECKPOINT_FAILED
    )
    if advice := settings.buffer.capacity_advice:
        findings.add("capacity", "advice", advice, 0)
    if passed_over:
        message = f"{' '.join(passed_over.values())} The run went on from step {step:,}."
        findings.add("older-checkpoint", "warning", message, step)
    if restored:
        _reopen_episodes(trainer, restored, findings)

    origin: Origin | None = {"id": parent, "step": step} if parent else None
    try:
        with saving("The run", folder):
            # The history is about to lose what these would need of it.
            for path in (*passed_over, folder.partial_checkpoint):
                shutil.rmtree(path, ignore_errors=True)
            recorder = Recorder(folder, step, restored and restored.notes["point_counts"], origin)
    except SavingError as error:
        raise refuse("", str(error)) from error
    return Opened(trainer, subject, RunKeeper(folder, trainer, subject, recorder))


def _load(
    folder: RunFolder, settings: RunSettings, imports: Iterable[str], *, is_fork: bool
) -> _Loaded:
    passed_over: dict[Path, str] = {}
    for path in folder.checkpoints():
        trainer = make_trainer(settings, imports)
        outcome = _restore(trainer, path, is_fork=is_fork)
        if not isinstance(outcome, str):
            return _Loaded(trainer, outcome, passed_over)
        passed_over[path] = outcome
        trainer.close()
        # Two buffers may not fit in memory.
        del trainer
    if passed_over:
        raise refuse("", f"{' '.join(passed_over.values())} There is no earlier one.")
    return _Loaded(make_trainer(settings, imports), None, passed_over)


def _restore(trainer: "Trainer", path: Path, *, is_fork: bool) -> "Restored | str":
    """Or else, why this checkpoint is of no use."""
    from replayscope_agent import checkpoint

    try:
        restored = checkpoint.restore(trainer, path)
    except checkpoint.DamagedError as error:
        return f"The checkpoint {path} is damaged ({error})."
    except checkpoint.NewerFormatError as error:
        raise refuse("", str(error)) from error
    if is_fork and trainer.unsettled and not math.isfinite(trainer.unsettled[0]):
        return f"The checkpoint of step {trainer.steps:,} was taken after the loss became NaN."
    return restored


def _subject(folder: RunFolder, trainer: "Trainer", restored: "Restored | None") -> Subject:
    subject = subject_of(trainer, folder.id)
    if restored and restored.notes["batch_form"] == batch_form(trainer):
        with database.reading(folder.history) as history:
            rows: list[Any] = history.execute(
                "SELECT * FROM batches WHERE number <= ? ORDER BY number", [trainer.updates]
            ).fetchall()
        try:
            subject.kept.restore([from_row(*row) for row in rows], restored.notes["stretch_shift"])
        except SafetensorError as error:
            raise database.UnreadableError(f"{folder.history} is damaged: {error}.") from error
    return subject


def _reopen_episodes(trainer: "Trainer", restored: "Restored", findings: Findings) -> None:
    from replayscope_agent.reopening import reopen_episodes

    if closed := reopen_episodes(trainer, restored.features):
        message = (
            f"When the run went on from step {trainer.steps:,}, its open episode came out "
            "differently from the same seed and actions, so it was closed as truncated. "
            "For an exact resume, take all of the environment's chance from reset's seed."
        )
        findings.add("episode-closed", "advice", message, trainer.steps, closed)
