"""Stable-Baselines3 has no prioritized buffer. Its draws end as torch tensors."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv

from ..workloads import ARRIVALS, BITS, STACK, Frames, Steps, goal_reward
from . import Subject


def _vectorised(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    def leading(obs: Any) -> Any:
        return {key: part[None] for key, part in obs.items()} if type(obs) is dict else obs[None]

    for obs, action, reward, next_obs, done in rows:
        scalars = (np.array([value]) for value in (action, reward, done))
        yield leading(obs), leading(next_obs), *scalars, [{}]


def _fill(buffer: Any, rows: Iterable[tuple[Any, ...]]) -> None:
    for step in _vectorised(rows):
        buffer.add(*step)


def uniform(steps: Steps) -> Subject:
    buffer = ReplayBuffer(steps.size, spaces.Box(0, 1, (8,)), spaces.Discrete(4), "cpu")
    _fill(buffer, steps.rows())
    arrivals = list(_vectorised(steps.rows(ARRIVALS)))
    return Subject(buffer.sample, lambda step: buffer.add(*step), arrivals)


class _Goals(gymnasium.Env[Any, Any]):
    observation_space = spaces.Dict(
        {key: spaces.MultiBinary(BITS) for key in ("observation", "achieved_goal", "desired_goal")}
    )
    action_space = spaces.Discrete(BITS)
    compute_reward = staticmethod(goal_reward)


def hindsight(steps: Steps) -> Subject:
    buffer = HerReplayBuffer(
        *(steps.size, _Goals.observation_space, _Goals.action_space),
        env=DummyVecEnv([_Goals]),
        device="cpu",
        n_sampled_goal=4,
    )
    _fill(buffer, steps.rows())
    return Subject(buffer.sample)


def atari(frames: Frames) -> Subject:
    buffer = ReplayBuffer(
        *(frames.size, spaces.Box(0, 255, (STACK, 84, 84), np.uint8), spaces.Discrete(4)),
        device="cpu",
        optimize_memory_usage=True,
        handle_timeout_termination=False,
    )
    _fill(buffer, ((obs, 0, 0.0, next_obs, done) for obs, next_obs, done in frames.stacks()))
    return Subject(buffer.sample)
