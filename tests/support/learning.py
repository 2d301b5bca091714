"""Networks and batches for the learners' tests."""

import numpy as np
import torch

from replayscope_agent.dqn.learner import Inputs
from replayscope_agent.dqn.network import Convolutions, QNetwork
from replayscope_agent.envs.observations import Screen

SCREEN, STACK = Screen(36, 40, 1, False), 2


def seeded_network(hidden=(8, 8), *, dueling=False, inputs=3, actions=4, pixels=False):
    torch.manual_seed(0)
    return QNetwork(
        Convolutions(SCREEN, STACK) if pixels else inputs, hidden, actions, dueling=dueling
    )


def random_inputs(rng, rows=16, *, inputs=3, actions=4, pixels=False):
    if pixels:
        shape = (2, rows, STACK * SCREEN.height * SCREEN.width)
        features, next_features = rng.integers(256, size=shape, dtype=np.uint8)
    else:
        features, next_features = rng.normal(size=(2, rows, inputs)).astype(np.float32)
    reward, discount, weight = rng.random((3, rows), np.float32)
    # Errors fall on both sides of Huber's bend.
    reward = 4 * reward - 2
    return Inputs(
        features, rng.integers(actions, size=rows), reward, next_features, discount, weight
    )
