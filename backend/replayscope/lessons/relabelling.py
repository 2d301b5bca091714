"""A failed bit-flipping episode, as each hindsight strategy retells it."""

from typing import Any

import numpy as np

from replayscope_agent.envs.bit_flip import BitFlip
from replayscope_agent.replay import Hindsight, Online, ReplayBuffer
from replayscope_agent.replay.hindsight import STRATEGIES
from replayscope_agent.replay.inspection import Inspection

from .calls import Answer, Seed, checked

BITS = 8
RETELLINGS = 300


@checked
def relabelling(episode_seed: Seed, seed: Seed) -> Answer:
    env = BitFlip(BITS)
    episode = _failed_episode(env, np.random.default_rng(episode_seed))
    return {
        "goal": episode[0][0]["desired_goal"],
        "steps": [
            {"action": action, "achieved": next_obs["achieved_goal"], "reward": reward}
            for _, action, reward, next_obs, *_ in episode
        ],
        "strategies": {name: _retell(env, episode, name, seed) for name in STRATEGIES},
    }


def _failed_episode(env: BitFlip, rng: np.random.Generator) -> list[Any]:
    """The first episode of random flips that runs out of time."""
    while True:
        obs, _ = env.reset(seed=int(rng.integers(2**32)))
        episode, terminated, truncated = [], False, False
        while not (terminated or truncated):
            action = int(rng.integers(BITS))
            next_obs, reward, terminated, truncated, _ = env.step(action)
            episode.append((obs, action, reward, next_obs, terminated, truncated))
            obs = next_obs
        if truncated:
            return episode


def _retell(env: BitFlip, episode: list[Any], strategy: str, seed: int) -> Answer:
    """One relabelling of every step, and the shares over many."""
    hindsight = Hindsight(env.compute_reward, env.compute_terminated, strategy=strategy, ratio=1)
    length = len(episode)
    # Online makes each batch the whole episode, in order.
    buffer = ReplayBuffer(length, sampler=Online(), hindsight=hindsight, seed=seed)
    for step in episode:
        buffer.add(*step)
    sources, successes = np.zeros((length, length)), 0
    for _ in range(RETELLINGS):
        batch = buffer.sample(length)
        originals = Inspection(buffer).originals(batch)
        assert originals is not None
        goal_source = originals.goal_source
        sources[batch.ids, goal_source] += 1
        successes += batch.terminated.sum()
    rows = zip(batch.obs["desired_goal"], goal_source, batch.reward, strict=True)
    return {
        "rows": [{"goal": goal, "source": source, "reward": pay} for goal, source, pay in rows],
        "source_shares": sources / RETELLINGS,
        "success_share": successes / sources.sum(),
    }
