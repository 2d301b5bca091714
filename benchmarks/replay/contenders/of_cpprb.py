"""cpprb's hindsight buffer relabels as it stores, so it has no HER draw to time."""

from typing import Any

import cpprb
import numpy as np

from ..workloads import ALPHA, ARRIVALS, BETA, STACK, TD_ERRORS, Frames, Steps
from . import Subject

NAMES = ("obs", "act", "rew", "next_obs", "done")
COLUMNS = {
    "obs": {"shape": 8},
    "act": {"dtype": np.int64},
    "rew": {},
    "next_obs": {"shape": 8},
    "done": {},
}


def _named(values: Any) -> dict[str, Any]:
    return dict(zip(NAMES, values, strict=True))


def uniform(steps: Steps) -> Subject:
    buffer = cpprb.ReplayBuffer(steps.size, COLUMNS)
    buffer.add(**_named(steps))
    arrivals = [_named(row) for row in steps.rows(ARRIVALS)]
    return Subject(buffer.sample, lambda step: buffer.add(**step), arrivals)


def prioritized(steps: Steps) -> Subject:
    buffer = cpprb.PrioritizedReplayBuffer(steps.size, COLUMNS, alpha=ALPHA)
    buffer.add(**_named(steps), priorities=steps.priorities())

    def draw(size: int) -> Any:
        batch = buffer.sample(size, BETA)
        buffer.update_priorities(batch["indexes"], TD_ERRORS[size])
        return batch

    arrivals = [_named(row) for row in steps.rows(ARRIVALS)]
    return Subject(draw, lambda step: buffer.add(**step), arrivals)


def atari(frames: Frames) -> Subject:
    columns = {
        "obs": {"shape": (84, 84, STACK), "dtype": np.uint8},
        "act": {"dtype": np.int64},
        "rew": {},
        "done": {},
    }
    buffer = cpprb.ReplayBuffer(frames.size, columns, next_of="obs", stack_compress="obs")
    for stack, next_stack, done in frames.stacks():
        obs, next_obs = np.moveaxis(stack, 0, -1), np.moveaxis(next_stack, 0, -1)
        buffer.add(obs=obs, act=0, rew=0.0, next_obs=next_obs, done=done)
        if done:
            buffer.on_episode_end()
    return Subject(buffer.sample)
