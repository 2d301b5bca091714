"""Small real environments, each with one trait that trainers get wrong."""

import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from replayscope_agent.envs.bit_flip import BitFlip


class Counter(gymnasium.Env):
    """Counts up in one reused array. Episodes last 2 or 3 steps, and actions are -1, 0 and 1."""

    observation_space = spaces.Box(0, 10, (1,))
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, reward=1.0, fail_at=None, hang_while=None, chatty=False):
        self.state, self.steps = np.zeros(1, np.float32), 0
        self.reward, self.fail_at, self.hang_while = float(reward), fail_at, hang_while
        if chatty:
            print("A word from the environment")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state[:], self.length = 0, self.np_random.integers(2, 4)
        return self.state, {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        if self.steps == self.fail_at:
            raise OSError("the simulator went away")
        if self.hang_while and Path(self.hang_while).exists():
            Path(self.hang_while).write_text("stuck")
            while Path(self.hang_while).exists():
                time.sleep(0.02)
        self.state += 1
        return self.state, self.reward, self.state[0] == self.length, False, {}


class OneState(gymnasium.Env):
    """Pays 1 for ever."""

    observation_space = spaces.Discrete(1, start=5)
    action_space = spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 5, {}

    def step(self, action):
        return 5, 1.0, False, False, {}


class OldGym(OneState):
    """Speaks the interface that Gym had before Gymnasium."""

    def __init__(self, old_reset=False):
        self.old_reset = old_reset

    def reset(self, *, seed=None, options=None):
        return 5 if self.old_reset else (5, {})

    def step(self, action):
        return 5, 1.0, False, {}


class Noise(gymnasium.Env):
    """Shows random samples of a nested space."""

    action_space = spaces.Discrete(2)

    def __init__(self, with_text=False):
        arm = spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3])])
        camera = spaces.Text(4) if with_text else spaces.Box(0, 255, (20, 20), np.uint8)
        self.observation_space = spaces.Dict(arm=arm, camera=camera, lamps=spaces.MultiBinary(2))

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


class Windfall(gymnasium.Env):
    """Walks ten steps from a random start, and pays nothing but once. Draws where it is."""

    observation_space = spaces.Box(-100, 100, (2,))
    action_space = spaces.Discrete(2)
    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "feature_names": ["<b>place</b>", "clock"],
        "action_names": ["back", "<i>on</i>"],
    }

    def __init__(self, pays_at=None, pays=1000, ignores_seed=False, render_mode=None):
        self.pays_at, self.pays, self.ignores_seed = pays_at, float(pays), ignores_seed
        self.steps, self.render_mode = 0, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.ignores_seed else seed)
        self.state = np.array([self.np_random.uniform(-1, 1), 0], np.float32)
        return self.state, {}

    def step(self, action):
        self.steps += 1
        self.state += (2 * action - 1, 1)
        return self.state, self.pays if self.steps == self.pays_at else 0.0, False, False, {}

    def render(self):
        picture = np.zeros((40, 60, 3), np.uint8)
        picture[:, 30 + round(self.state[0])] = 255
        return picture


class Deadlock(OneState):
    """Hangs in native code at its third step, where no signal handler or other thread can run."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 3:
            sum(range(10**15))
        return super().step(action)


class Unsaveable(BitFlip):
    """Its infos hold an object that only pickle could store."""

    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, {**info, "where": Path()}


gymnasium.register("Deadlock-v0", Deadlock)
gymnasium.register("Unsaveable-v0", Unsaveable)
gymnasium.register("Windfall-v0", Windfall, max_episode_steps=10)
gymnasium.register("Counter-v0", Counter)
gymnasium.register("OneState-v0", OneState, max_episode_steps=1)
gymnasium.register("Endless-v0", OneState)
gymnasium.register("Noise-v0", Noise, max_episode_steps=3)
gymnasium.register("OldGym-v0", OldGym)
