"""A DQN with a hand-written buffer. Only `attach` and `scope.step` are Replayscope's."""

import copy
import sys

import gymnasium
import numpy as np
import torch

from replayscope import attach


class Memory:
    def __init__(self, capacity: int, width: int) -> None:
        self.capacity, self.pointer, self.size, self.gamma = capacity, 0, 0, 0.99
        self.obs, self.next_obs = torch.zeros(capacity, width), torch.zeros(capacity, width)
        self.action = torch.zeros(capacity, dtype=torch.int64)
        self.reward, self.terminated, self.truncated = torch.zeros(3, capacity)

    def add(self, **step: object) -> None:
        for name, value in step.items():
            getattr(self, name)[self.pointer] = torch.as_tensor(value)
        self.pointer = (self.pointer + 1) % self.capacity
        self.size = min(self.size + 1, self.capacity)


steps = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
env, memory, rng = gymnasium.make("CartPole-v1"), Memory(20_000, 4), np.random.default_rng(0)
torch.manual_seed(0)
torch.set_num_threads(1)
network = torch.nn.Sequential(torch.nn.Linear(4, 128), torch.nn.ReLU(), torch.nn.Linear(128, 2))
target_network, optimizer = copy.deepcopy(network), torch.optim.Adam(network.parameters())
obs, episode_return = env.reset(seed=0)[0], 0.0

with attach(memory, name="my own loop") as scope:
    for step in range(steps):
        epsilon = max(0.05, 1 - step / 10_000)
        greedy = int(network(torch.as_tensor(obs)).argmax())
        action = int(rng.integers(2)) if rng.random() < epsilon else greedy
        next_obs, reward, terminated, truncated, _ = env.step(action)
        memory.add(
            obs=obs, action=action, reward=reward, next_obs=next_obs,
            terminated=terminated, truncated=truncated,
        )  # fmt: skip
        obs, episode_return, ended_with = next_obs, episode_return + float(reward), None
        if terminated or truncated:
            obs, episode_return, ended_with = env.reset()[0], 0.0, episode_return

        ids = rng.integers(memory.size, size=64)
        with torch.no_grad():
            next_value = target_network(memory.next_obs[ids]).max(dim=1).values
        target = memory.reward[ids] + memory.gamma * (1 - memory.terminated[ids]) * next_value
        td_errors = target - network(memory.obs[ids])[range(64), memory.action[ids]]
        loss = td_errors.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 250 == 0:
            target_network.load_state_dict(network.state_dict())

        scope.step(
            loss=loss, ids=ids, td_errors=td_errors, episode_return=ended_with, epsilon=epsilon
        )
