"""The probe: called by the training loop between steps, so it needs no locks."""

import math
import time
import traceback
from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from replayscope_agent.errors import describe_failure
from replayscope_agent.observer import Observer, Update

from ..protocol import FRAME_SECONDS, Command, PauseCause, Points, Report, State
from .breakpoints import Breakpoints
from .controls import Controls
from .kept import DEFERRED
from .link import Link
from .lookups import look_up
from .lookups.batches import columns_of
from .packing import Packed, pack
from .subject import Subject, UnavailableError
from .summary import MOST_SCANNED_WHOLE

# Reports come less often than every FRAME_SECONDS if they would take more of the loop's time.
TIME_SHARE = 0.05
_SPEED_WINDOW_REPORTS = 20
_GAUGES = (
    *("size", "pointer", "added"),
    *("steps_per_second", "epsilon", "alpha", "beta", "learning_rate", "largest_q"),
)


class Halt(BaseException):
    """Unwinds the training loop after a stop, or when the server has gone."""

    def __init__(self, state: State) -> None:
        self.state = state


class Probe(Observer):
    def __init__(self, link: Link, subject: Subject, metrics: Iterable[str]) -> None:
        self._link, self._subject, self._source = link, subject, subject.source
        self._controls = Controls()
        self._breakpoints = Breakpoints()
        self._start_points(("loss", *metrics, *_GAUGES))
        self._recent: deque[tuple[float, int]] = deque(maxlen=_SPEED_WINDOW_REPORTS)
        self._reported_step = -1
        self._report_due = 0.0
        self._deferred: list[Packed] = []
        self._may_defer = 0
        self._apply_settings()
        self._report()

    def _start_points(self, names: Iterable[str]) -> None:
        self._points: dict[str, Points] = {name: {"step": [], "value": []} for name in names}

    def _apply_settings(self) -> None:
        settings = self._source.settings
        self._controls.pace(settings.max_steps_per_second)
        self._breakpoints.change(settings.pause_when)
        self.harmless_reward = self._breakpoints.harmless_reward
        self._harmless_loss = self._breakpoints.harmless_loss

    def measured(self, name: str, step: int, value: float) -> None:
        points = self._points[name]
        points["step"].append(step)
        points["value"].append(float(value))

    def stored(self, step_id: int, reward: float) -> None:
        if cause := self._breakpoints.at_step(step_id, reward):
            if cause["condition"] == "positive_reward":
                self._steer({"pause_when": {"positive_reward": False}})
            self._pause_here(cause)

    def updated(self, update: Update) -> None:
        if self._may_defer and update.loss <= self._harmless_loss:
            self._may_defer -= 1
            self._deferred.append(pack(update))
            return
        self._catch_up()
        self.measured("loss", update.step, update.loss)
        self._subject.note(update)
        self._may_defer = DEFERRED if self._subject.can_wait else 0
        if cause := self._breakpoints.at_update(update):
            self._pause_here(cause)

    def _catch_up(self) -> None:
        """File the deferred updates, which is cheaper in one loop than one at a time."""
        if not self._deferred:
            return
        _, steps, losses, _ = zip(*self._deferred, strict=True)
        self._points["loss"]["step"] += steps
        self._points["loss"]["value"] += losses
        self._subject.kept.add_packed(self._deferred)
        self._deferred.clear()

    def _pause_here(self, cause: PauseCause) -> None:
        self._controls.enter("paused", cause)
        self._link.quiet_until = 0.0
        self.busy()

    def before_step(self) -> None:
        """Return once the loop may take its next step. Skip it while the link is quiet."""
        self._attend(0.0)
        while wait := self._controls.wait_seconds():
            self._attend(wait)
        if self._controls.is_unhindered:
            self._link.be_quiet(self._report_due)

    def busy(self) -> None:
        """Stay responsive in the middle of a long step."""
        if time.monotonic() < self._link.quiet_until:
            return
        self._attend(0.0)
        while self._controls.state != "running":
            self._attend(math.inf)

    def end(self, state: State, error: str | None = None) -> None:
        """Report the end, then answer look-ups for as long as the server wants them."""
        self._catch_up()
        self._controls.enter(state)
        self._report(error)
        while not self._link.is_lost:
            for command in self._link.receive(None):
                if command["action"] == "ask":
                    self._answer(command)

    def _attend(self, wait: float) -> None:
        """Wait this long at most for a command, and send whichever report is due."""
        link, controls = self._link, self._controls
        self._catch_up()
        # So that an audit of the draws can begin, however slow the run.
        self._may_defer = 0
        if (wait or link.has_mail) and not controls.has_news:
            is_running = controls.state == "running"
            timeout = max(0, min(wait, self._report_due - time.monotonic())) if is_running else None
            self._obey(link.receive(timeout))
            if link.is_lost:
                raise Halt("interrupted")
        if controls.has_news:
            if controls.state != "running" and self._subject.buffer.size > MOST_SCANNED_WHOLE:
                # The exact summary of a large buffer takes a while, so viewers hear first.
                self._report(is_early=True)
            self._report()
        elif controls.state == "running" and time.monotonic() >= self._report_due:
            if link.is_backed_up:
                self._report_due += FRAME_SECONDS / 10
            else:
                self._report()

    def _obey(self, commands: list[Command]) -> None:
        for command in commands:
            if command["action"] == "ask":
                self._answer(command)
            elif self._controls.state != "stopped":
                if command["action"] == "steer":
                    self._steer(command["arguments"])
                self._controls.obey(command)
        if self._controls.state == "stopped":
            raise Halt("stopped")

    def _steer(self, changes: dict[str, Any]) -> None:
        self._source.steer(changes)
        self._apply_settings()
        if "alpha" in changes.get("buffer", ()):
            self._subject.audit.start_over()

    def _answer(self, command: Command) -> None:
        """Whatever goes wrong in a look-up, training goes on."""
        started = time.perf_counter()
        self._subject.is_running = self._controls.state == "running"
        try:
            status, value = 200, look_up(self._subject, **command["arguments"])
        except UnavailableError as error:
            status, value = error.status, str(error)
        except Exception as error:
            traceback.print_exc()
            status, value = 409, f"The look-up failed. {describe_failure(error)}"
        self._link.send(
            {
                "type": "answer",
                "id": command["id"],
                "status": status,
                "value": value,
                "seconds": time.perf_counter() - started,
            }
        )

    def _report(self, error: str | None = None, *, is_early: bool = False) -> None:
        now, cpu_before, controls = time.monotonic(), time.thread_time(), self._controls
        at_rest = controls.state != "running"
        progress = self._source.progress(at_rest=at_rest)
        newest = self._subject.kept.show_newest()
        report: Report = {
            "type": "report",
            "status": {
                **progress,
                "state": controls.state,
                "error": error,
                "steps_per_second": self._speed(now, progress["step"], at_rest),
                "paused_by": controls.paused_by,
            },
            "buffer": self._subject.summariser.summarise(exact=at_rest and not is_early),
            "batch": columns_of(self._subject, newest) if newest else None,
            "points": self._points,
            "taken": controls.taken,
            "done": [] if is_early else controls.done,
        }
        if self._reported_step < 0:
            report["names"] = self._source.names
        if progress["step"] != self._reported_step:
            self._reported_step = progress["step"]
            self._record_gauges(report, newest.update if newest else None)
        self._link.send(report)
        self._start_points(self._points)
        if not is_early:
            controls.taken, controls.done, controls.has_news = [], [], False
        cost = 0.0 if at_rest else time.thread_time() - cpu_before
        self._report_due = now + max(FRAME_SECONDS, cost / TIME_SHARE)

    def _record_gauges(self, report: Report, newest: Update | None) -> None:
        readings: dict[str, Any] = {
            **report["buffer"],
            **report["status"],
            "steps_per_second": report["status"]["steps_per_second"] or None,
            "largest_q": float(np.abs(newest.values).max()) if newest else None,
        }
        for name in _GAUGES:
            if readings[name] is not None:
                self.measured(name, readings["step"], readings[name])

    def _speed(self, now: float, step: int, at_rest: bool) -> float:
        if at_rest:
            self._recent.clear()
            return 0.0
        self._recent.append((now, step))
        then, step_then = self._recent[0]
        return round((step - step_then) / (now - then), 1) if now > then else 0.0
