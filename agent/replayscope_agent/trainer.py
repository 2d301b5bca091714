"""The training loop, one environment step at a time."""

import math
import time

import numpy as np
import torch

from .config import RunSettings
from .dqn.device import choose_device
from .dqn.learner import AutogradLearner, Inputs, Learner
from .dqn.network import QNetwork, weights_sha256
from .envs.player import Player, Step
from .envs.task import Task
from .errors import TrainingError
from .evaluation import Evaluator, Score
from .observer import Observer, Update
from .replay import ReplayBuffer
from .seeds import Purpose, derive_seed

INTERIM_EPISODES = 10
FINAL_EPISODES = 50


class Trainer:
    """Everything that varies over a run is a function of `steps`, so pausing changes nothing."""

    def __init__(self, settings: RunSettings, task: Task, buffer: ReplayBuffer) -> None:
        self.settings, self.buffer, self._task = settings, buffer, task
        self.device = choose_device(settings.device)
        self.observer = Observer()
        self.steps = self.updates = self.episodes = 0
        self.score: Score | None = None
        self.evaluation_seconds = 0.0
        self.is_evaluating = False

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
        for number, player in enumerate(self._players):
            player.begin(derive_seed(settings.seed, Purpose.EPISODE, number))
        self._actions: list[int] = []
        draws_distinct = settings.buffer.kind == "online" or not settings.buffer.replace
        self._least_size = settings.agent.batch_size if draws_distinct else 1

    @property
    def finished(self) -> bool:
        return self.steps >= self.settings.total_steps

    @property
    def epsilon(self) -> float:
        agent = self.settings.agent
        share = self.steps / agent.exploration_steps if agent.exploration_steps else 1
        return _between(agent.exploration_start, agent.exploration_final, share)

    @property
    def beta(self) -> float | None:
        wanted = self.settings.buffer
        if not wanted.is_prioritized:
            return None
        return _between(wanted.beta, wanted.beta_final, self.steps / self.settings.total_steps)

    @property
    def learning_rate(self) -> float:
        agent = self.settings.agent
        lost = agent.learning_rate_decay * self.steps / self.settings.total_steps
        return agent.learning_rate * (1 - lost)

    def step(self) -> None:
        """Store one transition, from the environment whose turn it is, and do what is then due."""
        settings, agent = self.settings, self.settings.agent
        stream = self.steps % settings.num_envs
        if stream == 0:
            self._actions = self._choose_actions()
        player = self._players[stream]
        step = player.play(self._actions[stream])
        self.buffer.add(*step[:-1], stream=stream, info=step.info)
        self.steps += 1
        if step.terminated or step.truncated:
            self._next_episode(player, step)

        is_learning = self.steps > agent.learning_starts and len(self.buffer) >= self._least_size
        if is_learning and self.steps % agent.train_every == 0:
            for _ in range(agent.gradient_steps):
                self._update()
                self.observer.busy()

        if self.finished:
            self.evaluate(FINAL_EPISODES)
        elif settings.eval_every and self.steps % settings.eval_every == 0:
            self.evaluate(INTERIM_EPISODES)

    def _choose_actions(self) -> list[int]:
        epsilon, count = self.epsilon, self._task.action_count
        chances = self._rng.random((len(self._players), 2)).tolist()
        if all(chance < epsilon for chance, _ in chances):
            return [int(pick * count) for _, pick in chances]
        greedy = self.learner.greedy(np.concatenate([each.features for each in self._players]))
        return [
            int(pick * count) if chance < epsilon else best
            for (chance, pick), best in zip(chances, greedy, strict=True)
        ]

    def _next_episode(self, player: Player, last: Step) -> None:
        self.observer.measured("episode_return", self.steps, player.episode_return)
        self.observer.measured("episode_length", self.steps, player.episode_length)
        if "is_success" in last.info:
            self.observer.measured("episode_success", self.steps, bool(last.info["is_success"]))
        number = len(self._players) + self.episodes
        player.begin(derive_seed(self.settings.seed, Purpose.EPISODE, number))
        self.episodes += 1

    def _update(self) -> None:
        agent, codec = self.settings.agent, self._task.codec
        if (beta := self.beta) is not None:
            self.buffer.sampler.beta = beta
        batch = self.buffer.sample(agent.batch_size)
        inputs = Inputs(
            codec.encode(batch.obs, agent.batch_size),
            batch.action - self._task.first_action,
            batch.reward,
            codec.encode(batch.next_obs, agent.batch_size),
            batch.discount,
            batch.weight,
        )
        fit = self.learner.update(inputs, self.learning_rate)
        self.updates += 1
        self.observer.updated(Update(self.updates, self.steps, fit.loss, batch, fit.q, fit.target))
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
        if self.score.success_rate is not None:
            self.observer.measured("success_rate", self.steps, self.score.success_rate)

    def weights_sha256(self) -> str:
        return weights_sha256(self.learner.network)

    def close(self) -> None:
        for player in self._players:
            player.close()
        self._evaluator.close()
        self._task.close()


def _between(start: float, end: float, share: float) -> float:
    return end if share >= 1 else start + (end - start) * share
