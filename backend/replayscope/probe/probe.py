"""The probe: called by the training loop between steps, so it needs no locks."""

import math
import time
from collections import deque
from collections.abc import Iterable
from typing import Protocol

from ..protocol import FRAME_SECONDS, BatchColumns, Points, Progress, State
from .controls import Controls
from .link import Link
from .summary import BufferView, Summariser

# Reports come less often than every FRAME_SECONDS if they would take more of the loop's time.
TIME_SHARE = 0.05
_SPEED_WINDOW_REPORTS = 20
_OWN_METRICS = ("size", "pointer", "added", "steps_per_second", "epsilon", "beta")


class Source(Protocol):
    """The training that is being watched."""

    def progress(self, *, at_rest: bool) -> Progress: ...

    def new_batch(self) -> BatchColumns | None:
        """The latest batch trained on, if it has not been asked for before."""


class Halt(BaseException):
    """Unwinds the training loop after a stop, or when the server has gone."""

    def __init__(self, state: State) -> None:
        self.state = state


class Probe:
    def __init__(
        self,
        link: Link,
        source: Source,
        buffer: BufferView,
        metrics: Iterable[str],
        steps_per_second: float,
    ) -> None:
        self._link, self._source = link, source
        self._summariser = Summariser(buffer)
        self._controls = Controls(steps_per_second)
        self._points: dict[str, Points] = {
            name: {"step": [], "value": []} for name in (*metrics, *_OWN_METRICS)
        }
        self._recent: deque[tuple[float, int]] = deque(maxlen=_SPEED_WINDOW_REPORTS)
        self._reported_step = -1
        self._report_due = 0.0
        self._report()

    def record(self, name: str, step: int, value: float) -> None:
        points = self._points[name]
        points["step"].append(step)
        points["value"].append(value)

    def before_step(self) -> None:
        """Return once the loop may take its next step."""
        self._attend(0.0)
        while wait := self._controls.wait_seconds():
            self._attend(wait)

    def during_step(self) -> None:
        """Stay responsive in the middle of a long step."""
        self._attend(0.0)
        while self._controls.state != "running":
            self._attend(math.inf)

    def end(self, state: State, error: str | None = None) -> None:
        self._controls.enter(state)
        self._report(error)

    def _attend(self, wait: float) -> None:
        """Wait this long at most for a command, and send whichever report is due."""
        link, controls = self._link, self._controls
        if (wait or link.has_mail) and not controls.done:
            is_running = controls.state == "running"
            timeout = max(0, min(wait, self._report_due - time.monotonic())) if is_running else None
            for command in link.receive(timeout):
                controls.obey(command)
                if controls.state == "stopped":
                    raise Halt("stopped")
            if link.is_lost:
                raise Halt("interrupted")
        if controls.taken or controls.done:
            self._report()
        elif controls.state == "running" and time.monotonic() >= self._report_due:
            if link.is_backed_up:
                self._report_due += FRAME_SECONDS
            else:
                self._report()

    def _report(self, error: str | None = None) -> None:
        now, cpu_before, controls = time.monotonic(), time.thread_time(), self._controls
        at_rest = controls.state != "running"
        progress = self._source.progress(at_rest=at_rest)
        buffer = self._summariser.summarise(exact=at_rest)
        speed = self._speed(now, progress["step"], at_rest)
        if progress["step"] != self._reported_step:
            self._reported_step = progress["step"]
            gauges = (
                *(buffer["size"], buffer["pointer"], buffer["added"]),
                *(speed or None, progress["epsilon"], progress["beta"]),
            )
            for name, value in zip(_OWN_METRICS, gauges, strict=True):
                if value is not None:
                    self.record(name, progress["step"], value)
        self._link.send(
            {
                "type": "report",
                "status": {
                    **progress,
                    "state": controls.state,
                    "error": error,
                    "steps_per_second": speed,
                },
                "buffer": buffer,
                "batch": self._source.new_batch(),
                "points": self._points,
                "taken": controls.taken,
                "done": controls.done,
            }
        )
        self._points = {name: {"step": [], "value": []} for name in self._points}
        controls.taken, controls.done = [], []
        cost = 0.0 if at_rest else time.thread_time() - cpu_before
        self._report_due = now + max(FRAME_SECONDS, cost / TIME_SHARE)

    def _speed(self, now: float, step: int, at_rest: bool) -> float:
        if at_rest:
            self._recent.clear()
            return 0.0
        self._recent.append((now, step))
        then, step_then = self._recent[0]
        return round((step - step_then) / (now - then), 1) if now > then else 0.0
