"""Tiny tasks whose true Q is known. Each fails for a different fault in a trainer."""

import gymnasium
import numpy as np
from gymnasium import spaces

GAMMA = 0.5


class Table(gymnasium.Env):
    """`moves[state][action]` is the reward and the next state, which is None at the end."""

    def __init__(self, moves, starts):
        self.moves, self.starts = moves, starts
        self.observation_space = spaces.Discrete(len(moves))
        self.action_space = spaces.Discrete(len(moves[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(self.starts)
        return self.state, {}

    def step(self, action):
        reward, onward = self.moves[self.state][action]
        self.state = self.state if onward is None else onward
        return self.state, reward, onward is None, False, {}


class Lamp(gymnasium.Env):
    """Lights one half of a screen, and pays 1 for naming that half."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(36, 36)):
        self.observation_space = spaces.Box(0, 255, tuple(shape), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        return self.screen(self.side), {}

    def step(self, action):
        return self.screen(self.side), float(action == self.side), True, False, {}

    def screen(self, side):
        screen = np.zeros(self.observation_space.shape, np.uint8)
        np.array_split(screen, 2, axis=1)[side][:] = 255
        return screen


def table(name, moves, true_q, starts=1, limit=None):
    arguments = {"moves": moves, "starts": starts}
    gymnasium.register(f"{name}-v0", Table, max_episode_steps=limit, kwargs=arguments)
    return f"{name}-v0", true_q


TRUE_Q = dict(
    [
        table("ConstantReward", [[(1, None)]], [[1]]),
        table("RewardByObservation", [[(-1, None)], [(1, None)]], [[-1], [1]], starts=2),
        table("DelayedReward", [[(0, 1)], [(0, 2)], [(1, None)]], [[0.25], [0.5], [1]]),
        table("RewardByAction", [[(-1, None), (0, 1)], [(2, None), (0, None)]], [[-1, 1], [2, 0]]),
        table("TimeLimit", [[(1, 0)]], [[2]], limit=1),
    ]
)
gymnasium.register("Lamp-v0", Lamp)
