"""Real Gymnasium rollouts, stored by loops that are right, or wrong the way real ones are.

A rollout is a dict of columns. Its `faulty` column marks the rows that the loop got wrong.
"""

from functools import lru_cache
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from replayscope_agent.envs.bit_flip import BitFlip

ROLES = ("obs", "action", "reward", "next_obs", "terminated", "truncated", "stream", "faulty")


def balance(obs, rng):
    """Keeps CartPole up until its limit in about half of its episodes."""
    return int(obs @ [0.1, 0.5, 10, 2] > 0) if rng.random() > 0.45 else int(rng.integers(2))


def swing(obs, _rng):
    return 2 * int(obs[1] >= 0)


def skirt_the_cliff(obs, _rng):
    return 0 if obs == 36 else 2 if obs == 35 else 1


def push_left(_obs, _rng):
    return 3


class Task(NamedTuple):
    id: str
    limit: int | None = None
    policy: object = None
    steps: int = 2_400


TASKS = {
    "cartpole": Task("CartPole-v1"),
    "cartpole-30": Task("CartPole-v1", 30),
    "cartpole-trained": Task("CartPole-v1", 200, balance, 4_000),
    "pendulum": Task("Pendulum-v1"),
    "mountaincar": Task("MountainCar-v0"),
    "mountaincar-trained": Task("MountainCar-v0", policy=swing),
    "acrobot": Task("Acrobot-v1", 100, steps=1_600),
    "lunarlander": Task("LunarLander-v3", 80, steps=1_600),
    "frozenlake": Task("FrozenLake-v1", 12),
    "frozenlake-8x8": Task("FrozenLake8x8-v1", 40),
    "cliffwalking": Task("CliffWalking-v1", 50),
    "cliffwalking-trained": Task("CliffWalking-v1", policy=skirt_the_cliff, steps=800),
    "cliffwalking-stuck": Task("CliffWalking-v1", 50, push_left, 800),
    "taxi": Task("Taxi-v4"),
    "taxi-stuck": Task("Taxi-v4", 20, push_left, 800),
    "blackjack": Task("Blackjack-v1", steps=800),
    "bitflip": Task("BitFlip", steps=1_200),
    "pixels": Task("Pixels", 40, steps=800),
}


class ReusedArray(gymnasium.ObservationWrapper):
    """Writes every observation into one array, or each part of a dict into its own."""

    def __init__(self, env, keys=None):
        super().__init__(env)
        self.arrays, self.keys = {}, keys

    def observation(self, obs, key=None):
        if isinstance(obs, dict):
            reused = self.keys or obs
            return obs | {key: self.observation(obs[key], key) for key in reused}
        array = self.arrays.setdefault(key, np.array(obs))
        array[...] = obs
        return array


def as_picture(obs):
    """MountainCar's position and speed, as two bars."""
    lengths = (obs - [-1.2, -0.07]) / [1.8, 0.14] * 32
    bars = np.clip(lengths[:, None] - np.arange(32), 0, 1) * 255
    return np.repeat(bars, 12, axis=0).astype(np.uint8)


def make(name):
    task, wrap = TASKS[name], gymnasium.wrappers.TransformObservation
    if task.id == "BitFlip":
        return BitFlip(10)
    if task.id == "Pixels":
        env = gymnasium.make("MountainCar-v0", max_episode_steps=task.limit)
        return wrap(env, as_picture, gymnasium.spaces.Box(0, 255, (24, 32), np.uint8))
    env = gymnasium.make(task.id, max_episode_steps=task.limit, disable_env_checker=True)
    if task.id == "Blackjack-v1":
        return wrap(env, np.array, gymnasium.spaces.MultiDiscrete([32, 11, 2]))
    return env


def chooser(name, space, rng):
    if policy := TASKS[name].policy:
        return lambda obs: policy(obs, rng)
    if isinstance(space, gymnasium.spaces.Discrete):
        return lambda _: int(rng.integers(space.n))
    return lambda _: rng.uniform(space.low, space.high).astype(np.float32)


def each(obs, change):
    return {key: change(obs[key]) for key in obs} if isinstance(obs, dict) else change(obs)


def taken(columns, rows):
    return {role: each(column, lambda part: part[rows]) for role, column in columns.items()}


def stacked(values, join=np.array):
    if isinstance(values[0], dict):
        return {key: stacked([value[key] for value in values], join) for key in values[0]}
    return join(values)


def as_columns(rows):
    return dict(zip(ROLES, map(stacked, zip(*rows, strict=True)), strict=True))


@lru_cache(64)
def by_hand(name, seed, slip=None):
    """One environment, which the loop resets itself. `slip` names the one thing it does oddly."""
    env, rng, rows = make(name), np.random.default_rng(seed), []
    if slip in ("reused array", "reused part", "keeps references"):
        env = ReusedArray(env, ["observation"] if slip == "reused part" else None)
    choose, steps = chooser(name, env.action_space, rng), TASKS[name].steps
    resets = {
        "resets by hand": set(rng.integers(steps, size=3)),
        "trains in rounds": range(129, steps, 130),
    }.get(slip, ())
    obs, was_done = env.reset(seed=seed)[0], False
    seen = obs
    for step in range(steps):
        action = choose(seen)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        done, seen, faulty = terminated or truncated, next_obs, False
        stored = [obs, next_obs]
        match slip:
            case "reused array" | "reused part" | "keeps references" | "stale obs":
                faulty = True
            case "swaps arguments":
                stored, faulty = [next_obs, obs], True
            case "scales obs alone":
                stored, faulty = [np.tanh(obs / 10), next_obs], True
            case "done as terminated":
                faulty, terminated = truncated and not terminated, done
            case "resets before storing" if done:
                stored[1] = next_obs = seen = env.reset()[0]
                faulty = truncated
            case "ignores reset's obs":
                faulty = was_done
            case "glitches" if rng.random() < 0.02 and not done:
                stored[1], faulty = rows[step // 2][0] if rows else obs, True
            case "divides by zero" if rng.random() < 0.003 or step == steps - 9:
                with np.errstate(all="ignore"):
                    reward, faulty = np.float64(reward) / 0, True
            case "sensor drops out" if rng.random() < 0.003 or step == steps - 9:
                stored[1] = next_obs = next_obs * np.nan
            case "shapes rewards":
                reward, faulty = reward - 0.1, True
            case "rewards the old goal":
                reward = env.compute_reward(obs["achieved_goal"], obs["desired_goal"], {})
                faulty = terminated
        if slip == "sensor drops out":
            faulty = np.isnan(stored).any()
        if slip != "keeps references":
            stored = [each(part, np.array) for part in stored]
        if slip == "drops steps" and rng.random() < 0.04 and rows:
            rows[-1][-1] = True
        else:
            rows.append([stored[0], action, reward, stored[1], terminated, truncated, 0, faulty])
        if slip != "stale obs":
            obs = next_obs
        if (done and slip != "resets before storing") or step in resets:
            seen = env.reset()[0]
            obs = obs if slip == "ignores reset's obs" else seen
        was_done = done
    return as_columns(rows)


@lru_cache(64)
def vectorised(name, seed, loop, count=3):
    """Gymnasium's own autoreset, in either mode, stored with or without the care that it needs."""
    is_same_step = loop in ("uses final_obs", "uses final_obs if truncated", "ignores final_obs")
    mode = AutoresetMode.SAME_STEP if is_same_step else AutoresetMode.NEXT_STEP
    envs = SyncVectorEnv([lambda: make(name)] * count, autoreset_mode=mode)
    choose, rows = chooser(name, envs.single_action_space, np.random.default_rng(seed)), []

    def split(batch):
        return [each(batch, lambda part, env=env: part[env]) for env in range(count)]

    obs, was_done = split(envs.reset(seed=seed * count)[0]), np.zeros(count, bool)
    for _ in range(TASKS[name].steps * 3 // 2 // count):
        actions = np.array([*map(choose, obs)])
        batch, rewards, terminated, truncated, info = envs.step(actions)
        next_obs, done = split(batch), terminated | truncated
        has_final = {"uses final_obs": done, "uses final_obs if truncated": truncated}.get(loop)
        faulty = {"stores every step": was_done, "ignores final_obs": truncated}.get(loop)
        for env in range(count):
            if loop == "skips resets" and was_done[env]:
                continue
            after = next_obs[env]
            if has_final is not None and has_final[env]:
                after = info["final_obs"][env]
            flags = terminated[env], truncated[env], env, faulty is not None and faulty[env]
            rows.append([obs[env], actions[env], rewards[env], after, *flags])
        obs, was_done = next_obs, done
    return as_columns(rows)
