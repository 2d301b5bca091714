"""A collection loop with a bug that raises no error. Look for it, then see what the checks say."""

import sys
import time

import gymnasium

from replayscope import ReplayBuffer, attach

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000  # or until Ctrl-C
envs, buffer = gymnasium.make_vec("CartPole-v1", num_envs=4), ReplayBuffer(50_000)
envs.action_space.seed(0)
obs = envs.reset(seed=0)[0]

with attach(buffer, name="spot the bug") as scope:
    for _turn in range(steps // 4):
        actions = envs.action_space.sample()
        next_obs, rewards, terminated, truncated, _ = envs.step(actions)
        buffer.extend(obs, actions, rewards, next_obs, terminated, truncated, stream=range(4))
        obs = next_obs
        scope.step()
        time.sleep(0.004)  # where the learning would be
