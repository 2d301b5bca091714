from typing import Any

import numpy as np
from tianshou.data import Batch, HERReplayBuffer, PrioritizedReplayBuffer, ReplayBuffer

from ..workloads import ALPHA, ARRIVALS, BETA, BITS, STACK, TD_ERRORS, Frames, Steps, goal_reward
from . import Subject


def _step(obs: Any, action: int, reward: float, next_obs: Any, done: bool) -> Any:
    return Batch(
        obs=obs, act=action, rew=reward, obs_next=next_obs, terminated=done, truncated=False
    )


def _fill(buffer: Any, steps: Steps) -> None:
    def column(values: Any) -> Any:
        return Batch(values) if isinstance(values, dict) else values

    source = ReplayBuffer.from_data(
        *(column(steps.obs), steps.action, steps.reward),
        *(steps.done, np.zeros_like(steps.done), steps.done, column(steps.next_obs)),
    )
    buffer.update(source)


def uniform(steps: Steps) -> Subject:
    buffer = ReplayBuffer(steps.size)
    _fill(buffer, steps)
    return Subject(buffer.sample, buffer.add, [_step(*row) for row in steps.rows(ARRIVALS)])


def prioritized(steps: Steps) -> Subject:
    buffer = PrioritizedReplayBuffer(steps.size, ALPHA, BETA)
    _fill(buffer, steps)
    buffer.update_weight(np.arange(steps.size), steps.priorities())

    def draw(size: int) -> Any:
        batch, indices = buffer.sample(size)
        buffer.update_weight(indices, TD_ERRORS[size])
        return batch

    return Subject(draw, buffer.add, [_step(*row) for row in steps.rows(ARRIVALS)])


def hindsight(steps: Steps) -> Subject:
    buffer = HERReplayBuffer(steps.size, goal_reward, horizon=BITS, future_k=5)
    _fill(buffer, steps)
    return Subject(buffer.sample)


def atari(frames: Frames) -> Subject:
    buffer = ReplayBuffer(
        frames.size, stack_num=STACK, ignore_obs_next=True, save_only_last_obs=True
    )
    for stack, next_stack, done in frames.stacks():
        buffer.add(_step(stack, 0, 0.0, next_stack, done))
    return Subject(buffer.sample)
