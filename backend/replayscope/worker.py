"""A run's process: one trainer joined to one probe."""

import gc
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from replayscope_agent.assembly import make_trainer
from replayscope_agent.config import validate
from replayscope_agent.errors import SettingsError, describe_failure
from replayscope_agent.observer import METRICS

from . import protocol
from .probe.link import Link
from .probe.probe import Halt, Probe
from .protocol import Launch, State
from .results import save_result
from .side import leave_signals_to_the_server
from .watched import subject_of

if TYPE_CHECKING:
    from replayscope_agent.trainer import Trainer

_ORPHAN_SECONDS = 3.0


def _train(trainer: "Trainer", probe: Probe, link: Link) -> tuple[State, str | None]:
    trainer.observer = probe
    try:
        for _ in range(trainer.steps, trainer.settings.total_steps):
            if monotonic() >= link.quiet_until:
                probe.before_step()
            trainer.step()
    except Halt as halt:
        return halt.state, None
    except Exception as error:
        traceback.print_exc()
        return "failed", describe_failure(error)
    return "finished", None


def _exit_soon() -> None:
    """Leave no process behind, even if the trainer is stuck and cannot wind down."""
    timer = threading.Timer(_ORPHAN_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()


def main() -> None:
    leave_signals_to_the_server()
    # Walking all of torch's objects would slow the start, and later stall the probe.
    gc.disable()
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
        folder = Path(launch["folder"])
        probe = Probe(link, subject_of(trainer, folder.name), METRICS)
        gc.freeze()
        gc.enable()
        state, failure = _train(trainer, probe, link)
        try:
            save_result(folder, trainer, state, failure)
        except OSError as error:
            failure = f"{failure or ''} The weights could not be saved: {error}".strip()
        # The end is reported at once, even if an environment is slow to close or fails to.
        closing = threading.Thread(target=trainer.close, daemon=True)
        closing.start()
        probe.end(state, failure)
    closing.join()


if __name__ == "__main__":
    main()
