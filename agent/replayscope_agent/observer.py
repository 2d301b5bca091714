"""What a trainer tells whoever is watching it."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from .replay import Batch

METRICS = ("episode_return", "episode_length", "episode_success", "eval_return", "success_rate")


class Update(NamedTuple):
    """One gradient step, with the batch that it was taken on."""

    number: int
    step: int
    loss: float
    batch: Batch[NDArray[Any]]
    q: NDArray[Any]
    target: NDArray[Any]


class Observer:
    """Called on the training thread. It must not touch what it is shown."""

    def updated(self, update: Update) -> None:
        pass

    def measured(self, name: str, step: int, value: float) -> None:
        """A new point of one of METRICS."""

    def busy(self) -> None:
        """Called often during a long step, such as one with an evaluation."""
