"""The training loop, one environment step at a time."""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .config import RunSettings
from .dqn.device import choose_device
from .dqn.learner import AutogradLearner, Inputs, Learner
from .dqn.network import QNetwork, weights_sha256
from .envs.player import Player, Step
from .envs.task import Task
from .errors import TrainingError
from .evaluation import Evaluator, Score
from .journal import Journal
from .observer import Observer, Update
from .replay import ReplayBuffer
from .schedules import Schedules
from .seeds import Purpose, derive_seed
from .steering import dotted, steered

INTERIM_EPISODES = 10
FINAL_EPISODES = 50


class Change(NamedTuple):
    step: int
    key: str
    value: float | bool


class Trainer:
    """Everything that varies over a run is a function of `steps`, so pausing changes nothing."""

    def __init__(self, settings: RunSettings, task: Task, buffer: ReplayBuffer) -> None:
        self.settings, self.buffer, self.task = settings, buffer, task
        self.device = choose_device(settings.device)
        self.observer = Observer()
        self.steps = self.updates = self.episodes = 0
        self.score: Score | None = None
        self.evaluation_seconds = 0.0
        self.is_evaluating = False
        self.journal = Journal(settings)
        self.changes: list[Change] = []
        self._schedules = Schedules.starting(settings)

        # Small networks gain nothing from threads, and runs share the machine.
        torch.set_num_threads(1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(settings.seed, Purpose.WEIGHTS))
            network = QNetwork(
                task.codec.width * settings.buffer.frame_stack,
                settings.agent.hidden,
                task.action_count,
                dueling=settings.agent.dueling,
            )
        self.learner: Learner = AutogradLearner(network, settings.agent, self.device)
        self._rng = np.random.default_rng(derive_seed(settings.seed, Purpose.EXPLORATION))
        self._evaluator = Evaluator(settings, task)
        self._players = [
            Player(task, settings.buffer.frame_stack) for _ in range(settings.num_envs)
        ]
        self._episode_numbers = list(range(settings.num_envs))
        for number, player in enumerate(self._players):
            player.begin(self.journal.seed_of(number))
        self._actions: list[int] = []
        draws_distinct = settings.buffer.kind == "online" or not settings.buffer.replace
        least_size = settings.agent.batch_size if draws_distinct else 1
        self._filling_steps = max(settings.agent.learning_starts, least_size - 1)

    @property
    def finished(self) -> bool:
        return self.steps >= self.settings.total_steps

    @property
    def epsilon(self) -> float:
        return self._schedules.epsilon.at(self.steps)

    @property
    def beta(self) -> float | None:
        return self._schedules.beta.at(self.steps) if self.settings.buffer.is_prioritized else None

    @property
    def learning_rate(self) -> float:
        return self._schedules.learning_rate.at(self.steps)

    def updates_before(self, ids: NDArray[Any]) -> Any:
        """How many updates had been made when each of these steps was stored."""
        agent = self.settings.agent
        rounds = ids // agent.train_every - self._filling_steps // agent.train_every
        return np.maximum(rounds, 0) * agent.gradient_steps

    def steer(self, changes: Mapping[str, Any]) -> None:
        """Change live settings, given nested, from this step on."""
        self.settings, keys = steered(self.settings, changes), dotted(changes)
        self._schedules = self._schedules.steered(self.settings, keys, self.steps)
        if self.settings.buffer.is_prioritized:
            self.buffer.sampler.alpha = self.settings.buffer.alpha
        values = dotted(self.settings.model_dump())
        self.changes += [Change(self.steps, key, values[key]) for key in keys]

    def step(self) -> None:
        """Store one transition, from the environment whose turn it is, and do what is then due."""
        settings, agent = self.settings, self.settings.agent
        stream = self.steps % settings.num_envs
        if stream == 0:
            self._actions = self._choose_actions()
        player = self._players[stream]
        index = player.episode_length
        step = player.play(self._actions[stream])
        step_id = self.buffer.add(*step[:-1], stream=stream, info=step.info)
        episode, endings = self._episode_numbers[stream], (step.terminated, step.truncated)
        self.journal.record((episode, index, step.action, step.reward, *endings))
        self.steps += 1
        if step.terminated or step.truncated:
            self._next_episode(stream, step)
        self.observer.stored(step_id, step.reward)

        if self.steps > self._filling_steps and self.steps % agent.train_every == 0:
            for _ in range(agent.gradient_steps):
                self._update()
                self.observer.busy()

        if self.finished:
            self.evaluate(FINAL_EPISODES)
        elif settings.eval_every and self.steps % settings.eval_every == 0:
            self.evaluate(INTERIM_EPISODES)

    def _choose_actions(self) -> list[int]:
        epsilon, count = self.epsilon, self.task.action_count
        chances = self._rng.random((len(self._players), 2)).tolist()
        if all(chance < epsilon for chance, _ in chances):
            return [int(pick * count) for _, pick in chances]
        greedy = self.learner.greedy(np.concatenate([each.features for each in self._players]))
        return [
            int(pick * count) if chance < epsilon else best
            for (chance, pick), best in zip(chances, greedy, strict=True)
        ]

    def _next_episode(self, stream: int, last: Step) -> None:
        player = self._players[stream]
        self.observer.measured("episode_return", self.steps, player.episode_return)
        self.observer.measured("episode_length", self.steps, player.episode_length)
        if "is_success" in last.info:
            self.observer.measured("episode_success", self.steps, bool(last.info["is_success"]))
        number = self._episode_numbers[stream] = len(self._players) + self.episodes
        player.begin(self.journal.seed_of(number))
        self.episodes += 1

    def _update(self) -> None:
        agent, codec = self.settings.agent, self.task.codec
        if (beta := self.beta) is not None:
            self.buffer.sampler.beta = beta
        batch = self.buffer.sample(agent.batch_size)
        inputs = Inputs(
            codec.encode(batch.obs, agent.batch_size),
            batch.action - self.task.first_action,
            batch.reward,
            codec.encode(batch.next_obs, agent.batch_size),
            batch.discount,
            batch.weight,
        )
        fit = self.learner.update(inputs, self.learning_rate)
        self.updates += 1
        self.observer.updated(Update(self.updates, self.steps, fit.loss, batch, *fit[1:]))
        if not math.isfinite(fit.loss):
            with np.errstate(all="ignore"):
                worst = batch.ids[np.abs(fit.target - fit.q).argmax()] % self.buffer.capacity
            raise TrainingError(
                f"The loss became {fit.loss} at update {self.updates:,} (step {self.steps:,}), "
                f"with the worst error in slot {worst:,}. "
                "Look for NaN or huge rewards and observations, or lower agent.learning_rate."
            )
        self.buffer.update_priorities(batch.ids, fit.target - fit.q)
        if self.updates % agent.target_every == 0:
            self.learner.sync_target()

    def evaluate(self, episodes: int) -> None:
        started, self.is_evaluating = time.perf_counter(), True
        try:
            self.score = self._evaluator.score(self.learner, episodes, self.observer.busy)
        finally:
            self.is_evaluating = False
        self.evaluation_seconds += time.perf_counter() - started
        self.observer.measured("eval_return", self.steps, self.score.mean_return)
        self.observer.measured("start_value", self.steps, self.score.start_value)
        self.observer.measured("discounted_return", self.steps, self.score.discounted_return)
        if self.score.success_rate is not None:
            self.observer.measured("success_rate", self.steps, self.score.success_rate)

    def weights_sha256(self) -> str:
        return weights_sha256(self.learner.network)

    def close(self) -> None:
        for player in self._players:
            player.close()
        self._evaluator.close()
        self.task.close()
