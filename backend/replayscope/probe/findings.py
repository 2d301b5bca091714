"""What is wrong with a run. It has at most one finding of each code."""

from collections.abc import Iterable

import numpy as np

from replayscope_agent.observer import Update

from ..protocol import Finding, Severity

_MOST_IDS = 100


class Findings:
    def __init__(self, known: Iterable[Finding] = ()) -> None:
        self.by_code = {finding["code"]: finding for finding in known}

    def add(
        self, code: str, severity: Severity, message: str, step: int, ids: Iterable[int] = ()
    ) -> None:
        self.by_code[code] = Finding(
            code=code, severity=severity, message=message, ids=[*ids][:_MOST_IDS], step=step
        )

    def note_bad_reward(self, step_id: int, reward: float) -> None:
        if "non-finite" not in self.by_code:
            message = (
                f"The environment gave a reward of {reward} in transition {step_id:,}. The first "
                "update that draws it will ruin the weights. Mend the environment's reward."
            )
            self.add("non-finite", "error", message, step_id + 1, [step_id])

    def note_bad_loss(self, update: Update) -> None:
        with np.errstate(all="ignore"):
            is_bad = ~np.isfinite(np.square(update.target - update.q))
        message = (
            f"The loss became {update.loss} at update {update.number:,}, so training cannot go on. "
            "Look for NaN or huge rewards and observations, or lower agent.learning_rate."
        )
        ids = np.unique(update.batch.ids[is_bad]).tolist()
        self.add("non-finite", "error", message, update.step, ids)
