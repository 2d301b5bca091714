"""Start, pause, step, stop and speed, as the training loop feels them."""

import math

from ..pacing import Pacer
from ..protocol import Command, State


class Controls:
    def __init__(self, steps_per_second: float) -> None:
        self.state: State = "created"
        self._pacer = Pacer(steps_per_second)
        self._steps_left = 0
        self._stepping: list[int] = []
        self.taken: list[int] = []
        self.done: list[int] = []

    def obey(self, command: Command) -> None:
        action = command["action"]
        self.taken.append(command["id"])
        if action == "step":
            self.state = "running"
            self._steps_left += int(command["amount"])
            self._stepping.append(command["id"])
            return
        if action == "pace":
            self._pacer = Pacer(command["amount"])
        elif action == "start":
            self.enter("running")
        elif action == "stop":
            self.enter("stopped")
        elif self.state == "running":
            self.enter("paused")
        self.done.append(command["id"])

    def enter(self, state: State) -> None:
        """Change state, which also settles any steps still owed."""
        self.state = state
        self.done += self._stepping
        self._steps_left, self._stepping = 0, []

    def wait_seconds(self) -> float:
        """How long until the next step may be taken. An answer of 0 books that step."""
        if self.state != "running":
            return math.inf
        if not self._stepping:
            return self._pacer.wait_seconds()
        if not self._steps_left:
            self.enter("paused")
            return math.inf
        self._steps_left -= 1
        return 0.0
