"""The built-in trainer, as a probe's source."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from replayscope_agent.config import RunSettings
from replayscope_agent.replay.inspection import Inspection

from .probe.observations import MOST_VALUES, Array, parts_of
from .probe.subject import Subject
from .protocol import Names, Progress
from .results import progress_of

if TYPE_CHECKING:
    from replayscope_agent.trainer import Trainer


def subject_of(trainer: "Trainer", run_id: str) -> Subject:
    return Subject(run_id, _TrainerSource(trainer), Inspection(trainer.buffer))


class _TrainerSource:
    def __init__(self, trainer: "Trainer") -> None:
        self._trainer, self.journal = trainer, trainer.journal

    @property
    def settings(self) -> RunSettings:
        return self._trainer.settings

    @cached_property
    def names(self) -> Names:
        task = self._trainer.task
        parts, known = parts_of(task.example_obs), task.names
        fits = len(known.features) == sum(part.size for part in parts.values())
        given = iter(known.features)
        features = {
            key: [next(given) for _ in range(part.size)] if fits else _numbered(key, part)
            for key, part in parts.items()
        }
        numbers = range(task.first_action, task.first_action + task.action_count)
        return {
            "features": {
                key: names if parts[key].size <= MOST_VALUES else None
                for key, names in features.items()
            },
            "actions": [
                *(known.actions if len(known.actions) == len(numbers) else map(str, numbers))
            ],
            "first_action": task.first_action,
            "grid_width": known.grid_width if fits else None,
            "mapped": known.mapped if fits else (0, 1),
            "can_draw": task.can_draw,
        }

    def progress(self, *, at_rest: bool) -> Progress:
        return progress_of(self._trainer, with_weights=at_rest)

    def steer(self, changes: Mapping[str, Any]) -> None:
        self._trainer.steer(changes)

    def values(self, obs: Any, rows: int) -> Array:
        return self._trainer.learner.values(self._trainer.task.codec.encode(obs, rows))

    def next_value(self, next_obs: Any, rows: int) -> Array:
        return self._trainer.learner.next_value(self._trainer.task.codec.encode(next_obs, rows))

    def updates_before(self, ids: Array) -> Any:
        return self._trainer.updates_before(ids)


def _numbered(key: str, part: Array) -> list[str]:
    if part.size > MOST_VALUES:
        return []
    name = key or "obs"
    return [f"{name}{list(place) if part.size > 1 else ''}" for place in np.ndindex(part.shape)]
