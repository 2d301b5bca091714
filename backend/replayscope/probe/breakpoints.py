"""The conditions on which a run pauses itself."""

import math
from collections.abc import Collection

from replayscope_agent.config import PauseSettings
from replayscope_agent.observer import Update

from ..protocol import PauseCause


class Breakpoints:
    """A condition on rewards holds once each time it is set, or it would hold at every step."""

    def __init__(self, wanted: PauseSettings) -> None:
        self._wanted = wanted
        self._awaits_positive, self._awaits_non_finite = wanted.positive_reward, wanted.non_finite

    def change(self, wanted: PauseSettings, keys: Collection[str]) -> None:
        self._wanted = wanted
        if "positive_reward" in keys:
            self._awaits_positive = wanted.positive_reward
        if "non_finite" in keys:
            self._awaits_non_finite = wanted.non_finite

    def at_step(self, step_id: int, reward: float) -> PauseCause | None:
        if self._awaits_non_finite and not math.isfinite(reward):
            self._awaits_non_finite, condition = False, "non_finite"
            message = f"The environment gave a reward of {reward}."
        elif self._awaits_positive and reward > 0:
            self._awaits_positive, condition = False, "positive_reward"
            message = f"The environment gave a positive reward, of {reward:g}."
        else:
            return None
        return {"condition": condition, "message": message, "update": None, "transition": step_id}

    def at_update(self, update: Update) -> PauseCause | None:
        loss, limit = update.loss, self._wanted.loss_above
        if self._wanted.non_finite and not math.isfinite(loss):
            condition = "non_finite"
            message = f"The loss became {loss}. Training cannot go on, but you can look for why."
        elif limit and loss > limit:
            condition, message = "loss_above", f"The loss was {loss:.4g}, above {limit:g}."
        else:
            return None
        return {
            "condition": condition,
            "message": message,
            "update": update.number,
            "transition": None,
        }
