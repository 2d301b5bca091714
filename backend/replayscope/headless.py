"""One run in this process, with a progress bar and no server."""

import signal
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from replayscope_agent.assembly import make_trainer
from replayscope_agent.config import RunSettings
from replayscope_agent.errors import describe_failure

from .folders import new_run_folder
from .pacing import Pacer
from .protocol import FRAME_SECONDS
from .results import progress_of, save_result

if TYPE_CHECKING:
    from replayscope_agent.trainer import Trainer


def train(
    settings: RunSettings, root: Path, imports: Iterable[str], console: Console
) -> dict[str, Any]:
    with console.status("Preparing the run"):
        trainer = make_trainer(settings, imports)
    folder = new_run_folder(root)
    _exit_cleanly_on_signals()
    try:
        seconds = _step_to_the_end(trainer, console)
    except (KeyboardInterrupt, SystemExit):
        save_result(folder, trainer, "stopped")
        console.print(f"Stopped at step {trainer.steps:,}. The weights so far are in {folder}")
        raise
    except Exception as error:
        save_result(folder, trainer, "failed", describe_failure(error))
        raise
    finally:
        trainer.close()
    save_result(folder, trainer, "finished")
    progress = progress_of(trainer, with_weights=True)
    return {
        "id": folder.name,
        "steps": trainer.steps,
        "updates": trainer.updates,
        "seconds": seconds,
        "eval_return": progress["eval_return"],
        "success_rate": progress["success_rate"],
        "weights_sha256": progress["weights_sha256"],
    }


def _exit_cleanly_on_signals() -> None:
    for number in (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP")):
        # Under nohup, SIGHUP is ignored and must stay so.
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def _step_to_the_end(trainer: "Trainer", console: Console) -> float:
    """Returns the seconds spent training, without evaluation."""
    settings = trainer.settings
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[score]}"),
        console=console,
        auto_refresh=False,
    )
    with bar:
        task = bar.add_task(settings.label, total=settings.total_steps, score="")
        pacer = Pacer(settings.max_steps_per_second)
        started = redraw_due = time.perf_counter()
        while not trainer.finished:
            while wait := pacer.wait_seconds():
                time.sleep(wait)
            trainer.step()
            if (now := time.perf_counter()) >= redraw_due or trainer.finished:
                redraw_due = now + 5 * FRAME_SECONDS
                score = f"greedy return {trainer.score.mean_return:.4g}" if trainer.score else ""
                bar.update(task, completed=trainer.steps, score=score, refresh=True)
    return now - started - trainer.evaluation_seconds
