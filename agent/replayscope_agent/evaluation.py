"""How good the greedy policy is, measured apart from training."""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from .config import RunSettings
from .dqn.learner import Learner
from .envs.player import Player
from .envs.task import Task
from .seeds import Purpose, derive_seed

# A greedy policy can walk in a circle for ever where the environment sets no limit.
DEFAULT_TIME_LIMIT = 2_000


class Score(NamedTuple):
    mean_return: float
    success_rate: float | None  # None unless the environment reports is_success


class Evaluator:
    """Plays the same seeded episodes each time, in an environment of its own."""

    def __init__(self, settings: RunSettings, task: Task) -> None:
        self._player = Player(task, settings.buffer.frame_stack)
        self._seed = settings.seed
        self._time_limit = task.time_limit or DEFAULT_TIME_LIMIT

    def score(self, learner: Learner, episodes: int, between_steps: Callable[[], None]) -> Score:
        player, returns, successes = self._player, [], []
        for episode in range(episodes):
            player.begin(derive_seed(self._seed, Purpose.EVALUATION, episode))
            for _ in range(self._time_limit):
                step = player.play(learner.greedy(player.features)[0])
                between_steps()
                if step.terminated or step.truncated:
                    break
            returns.append(player.episode_return)
            successes.append(step.info.get("is_success"))
        is_reported = any(success is not None for success in successes)
        return Score(fmean(returns), fmean(map(bool, successes)) if is_reported else None)

    def close(self) -> None:
        self._player.close()
