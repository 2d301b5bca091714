"""A run's process: one trainer joined to one probe."""

import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from replayscope_agent.assembly import make_trainer
from replayscope_agent.config import validate
from replayscope_agent.errors import SettingsError, describe_failure
from replayscope_agent.observer import METRICS, Observer, Update
from replayscope_agent.replay.inspection import Inspection

from . import protocol
from .probe.batches import batch_columns
from .probe.link import Link
from .probe.probe import Halt, Probe
from .protocol import BatchColumns, Launch, Progress, State
from .results import progress_of, save_result

if TYPE_CHECKING:
    from replayscope_agent.trainer import Trainer

_ORPHAN_SECONDS = 3.0


class WatchedTraining(Observer):
    def __init__(self, trainer: "Trainer", link: Link) -> None:
        self._trainer = trainer
        self._unsent: Update | None = None
        self.probe = Probe(
            link,
            self,
            Inspection(trainer.buffer),
            ("loss", *METRICS),
            trainer.settings.max_steps_per_second,
        )
        trainer.observer = self

    def run(self) -> tuple[State, str | None]:
        try:
            while not self._trainer.finished:
                self.probe.before_step()
                self._trainer.step()
        except Halt as halt:
            return halt.state, None
        except Exception as error:
            traceback.print_exc()
            return "failed", describe_failure(error)
        return "finished", None

    def updated(self, update: Update) -> None:
        self._unsent = update
        self.probe.record("loss", update.step, update.loss)

    def measured(self, name: str, step: int, value: float) -> None:
        self.probe.record(name, step, float(value))

    def busy(self) -> None:
        self.probe.during_step()

    def progress(self, *, at_rest: bool) -> Progress:
        return progress_of(self._trainer, with_weights=at_rest)

    def new_batch(self) -> BatchColumns | None:
        update, self._unsent = self._unsent, None
        if update is None:
            return None
        return batch_columns(
            update.batch,
            update=update.number,
            step=update.step,
            loss=update.loss,
            q=update.q,
            target=update.target,
            added=update.step,
            capacity=self._trainer.buffer.capacity,
        )


def _exit_soon() -> None:
    """Leave no process behind, even if the trainer is stuck and cannot wind down."""
    timer = threading.Timer(_ORPHAN_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()


def main() -> None:
    # Ctrl-C and a closing terminal reach the whole process group. The server decides what follows.
    for name in ("SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    launch: Launch = protocol.decode(sys.stdin.buffer.read())
    with Link(launch["url"], launch["key"], on_lost=_exit_soon) as link:
        signal.signal(signal.SIGTERM, lambda *_: link.give_up())
        try:
            trainer = make_trainer(validate(launch["settings"]), launch["imports"])
        except SettingsError as error:
            link.send(
                {
                    "type": "refusal",
                    "problems": [
                        {"field": field, "message": text} for field, text in error.problems
                    ],
                }
            )
            return
        training = WatchedTraining(trainer, link)
        state, failure = training.run()
        try:
            save_result(Path(launch["folder"]), trainer, state, failure)
        except OSError as error:
            failure = f"{failure or ''} The weights could not be saved: {error}".strip()
        training.probe.end(state, failure)
    trainer.close()


if __name__ == "__main__":
    main()
