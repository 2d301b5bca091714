import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

from live_server import RemoteRun, wait_for
from replayscope.sb3 import ReplayscopeCallback


class Fragile(FlattenExtractor):
    """Any extra pass in training mode changes its statistics, and any at all uses up chance."""

    def __init__(self, space):
        super().__init__(space)
        self.norm = torch.nn.BatchNorm1d(self.features_dim)

    def forward(self, obs):
        return self.norm(obs) + 1e-6 * torch.randn_like(obs)


def make(algorithm, env, envs=1, policy="MlpPolicy", scaled=False, extractor=None, **options):
    torch.set_num_threads(1)
    env = make_vec_env(env, envs, seed=0)
    layers = {"net_arch": [8], **({"features_extractor_class": extractor} if extractor else {})}
    options = {"train_freq": 8, "buffer_size": 240, "learning_starts": 60, **options}
    return algorithm(
        policy, VecNormalize(env) if scaled else env, batch_size=10, policy_kwargs=layers, seed=0,
        device="cpu", **options,
    )  # fmt: skip


def bits(continuous=False):
    return lambda: BitFlippingEnv(4, continuous=continuous)


LEAN = {
    "optimize_memory_usage": True,
    "replay_buffer_kwargs": {"handle_timeout_termination": False},
}
HER = {"policy": "MultiInputPolicy", "replay_buffer_class": HerReplayBuffer}
MODELS = {
    "dqn": lambda: make(DQN, "CartPole-v1", extractor=Fragile),
    "envs": lambda: make(DQN, "CartPole-v1", 3, gradient_steps=2),
    "lean": lambda: make(DQN, "CartPole-v1", 2, **LEAN),
    "n-step": lambda: make(DQN, "CartPole-v1", n_steps=3, scaled=True),
    "cells": lambda: make(DQN, "FrozenLake-v1", 2),
    "dict": lambda: make(DQN, bits(), 2, "MultiInputPolicy"),
    "her": lambda: make(DQN, bits(), 2, **HER),
    "sac": lambda: make(SAC, "Pendulum-v1", 2),
    "sac-her": lambda: make(SAC, bits(continuous=True), **HER),
    "td3": lambda: make(TD3, "Pendulum-v1"),
}


def first(obs):
    return obs["desired_goal"] if isinstance(obs, dict) else obs


@pytest.mark.parametrize("kind", MODELS)
def test_the_real_batches_are_shown_and_training_is_unchanged(server, kind, monkeypatch):
    alone = MODELS[kind]().learn(480)
    model, drawn = MODELS[kind](), []
    buffer_class, sample = type(model.replay_buffer), type(model.replay_buffer).sample

    def recorded(*arguments, **options):
        drawn.append(sample(*arguments, **options))
        return drawn[-1]

    monkeypatch.setattr(buffer_class, "sample", recorded)
    model.learn(480, callback=ReplayscopeCallback(url=server.url))
    for name, weights in alone.policy.state_dict().items():
        assert torch.equal(weights, model.policy.state_dict()[name])

    [described] = server.call("GET", "runs")
    run, buffer = RemoteRun(server, described["id"]), model.replay_buffer
    assert (described["state"], described["step"]) == ("finished", model.num_timesteps)
    assert described["updates"] == model._n_updates == len(drawn)
    assert {each["severity"] for each in described["findings"]} <= {"advice"}
    assert run.get("buffer")["added"] == model.num_timesteps
    returns = run.get("metrics/episode_return?points=100000")
    assert described["episodes"] == model._episode_num
    assert max(returns["max"]) >= max(each["r"] for each in model.ep_info_buffer)

    if isinstance(model, DQN):
        epsilons = [value for _, _, value in run.points("epsilon")]
        assert epsilons == sorted(epsilons, reverse=True)

    batch, real = run.get("batches/latest"), drawn[-1]
    rows, logged = batch["rows"], model.logger.name_to_value
    assert batch["loss"] == pytest.approx(logged.get("train/loss") or logged["train/critic_loss"])
    assert np.allclose([first(row["obs"]) for row in rows], first(real.observations))
    assert np.allclose([row["reward"] for row in rows], real.rewards.ravel())
    stored_actions = buffer.actions.reshape(240, -1)[[row["slot"] for row in rows]]
    assert np.allclose(stored_actions, real.actions)
    assert sum(row["relabelled"] for row in rows) == (8 if "her" in kind else 0)
    assert batch["recomputed"] == isinstance(model, DQN)
    if batch["recomputed"]:
        model.policy.set_training_mode(False)
        discounts = model.gamma if real.discounts is None else real.discounts
        best = model.q_net_target(real.next_observations).max(dim=1, keepdim=True).values
        q = model.q_net(real.observations).gather(1, real.actions.long())
        errors = (real.rewards + (1 - real.dones) * discounts * best - q).detach().ravel()
        assert [row["td_error"] for row in rows] == pytest.approx(errors.tolist(), abs=1e-4)


def test_batches_that_were_noted_in_bulk_have_their_own_ids_losses_and_flags(server, monkeypatch):
    model = make(DQN, lambda: gymnasium.make("CartPole-v1", max_episode_steps=7), 2, train_freq=1)
    buffer, train, truth = model.replay_buffer, model.train, []

    def recorded(*arguments, **options):
        train(*arguments, **options)
        stored = (each.reshape(240, -1).copy() for each in (buffer.observations, buffer.timeouts))
        truth.append((model.num_timesteps, model.logger.name_to_value["train/loss"], *stored))

    monkeypatch.setattr(model, "train", recorded)
    model.learn(900, callback=ReplayscopeCallback(url=server.url))
    run = RemoteRun(server, server.call("GET", "runs")[0]["id"])
    assert run.points("loss") == [("loss", step, loss) for step, loss, *_ in truth]
    assert run.points("episode_length")[:4] == [("episode_length", n, 7) for n in (14, 14, 28, 28)]
    for update in range(len(truth) - 100, len(truth)):
        (step, loss, obs, timeouts), batch = truth[update - 1], run.get(f"batches/{update}")
        assert (batch["step"], batch["loss"]) == (step, loss)
        for row in batch["rows"]:
            assert step - 240 <= row["id"] < step
            assert row["obs"] == pytest.approx(obs[row["slot"]])
            assert row["truncated"] == timeouts[row["slot"], 0]


class Held(BaseCallback):
    """Pauses the run at a known step, as a click could."""

    def __init__(self, watcher):
        super().__init__()
        self.watcher = watcher

    def _on_step(self):
        if self.num_timesteps == 200:
            self.watcher._scope._link.deliver({"id": -1, "action": "pause", "arguments": {}})
        return True


def test_pausing_stepping_and_looking_around_change_no_weight(server):
    alone, model = MODELS["dqn"]().learn(480), MODELS["dqn"]()
    callback = ReplayscopeCallback(url=server.url)
    with ThreadPoolExecutor() as thread:
        learning = thread.submit(model.learn, 480, [Held(callback), callback])
        run = RemoteRun(server, wait_for(lambda: server.call("GET", "runs"))[0]["id"])
        try:
            assert run.reach("paused")["step"] == model.num_timesteps == 200
            assert run.step(21)["step"] == model.num_timesteps == 221
            assert run.get("transitions/150")["now"]["td_error"] is not None
            assert run.get("batches/3")["recomputed"]
            assert run.look_up("map", x="feature:0:", y="feature:1:", colour="value")["size"]
            assert run.look_up("diagnostics")["replay_ratio"] > 0
        finally:
            run.post("start")
        learning.result(120)
    for name, weights in alone.policy.state_dict().items():
        assert torch.equal(weights, model.policy.state_dict()[name])


class Saving(BaseCallback):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def _on_step(self):
        if self.num_timesteps == 100:
            self.model.save(self.folder / "model.zip")
            self.model.save_replay_buffer(self.folder / "buffer.pkl")
        return True


def test_learning_again_goes_on_with_the_run_and_what_is_saved_has_no_trace(server, tmp_path):
    model, callback = make(DQN, "CartPole-v1"), ReplayscopeCallback("twice", server.url)
    model.learn(160, callback=[callback, Saving(tmp_path)])
    model.learn(160, callback=callback, reset_num_timesteps=False)
    [run] = server.call("GET", "runs")
    assert (run["name"], run["step"], run["config"]["total_steps"]) == ("twice", 320, 320)
    losses = RemoteRun(server, run["id"]).get("metrics/loss")
    assert losses["worst_update"] == [*range(1, model._n_updates + 1)]
    saved = (tmp_path / "buffer.pkl").read_bytes()
    assert b"replayscope" not in saved
    assert pickle.loads(saved).pos == 99
    assert DQN.load(tmp_path / "model.zip").num_timesteps == 100


def test_an_on_policy_model_is_refused(server):
    with pytest.raises(ValueError, match="PPO is on-policy"):
        PPO("MlpPolicy", "CartPole-v1").learn(1, callback=ReplayscopeCallback(url=server.url))


def test_the_class_in_place_of_an_instance_is_refused():
    with pytest.raises(ValueError, match="Pass an instance"):
        make(DQN, "CartPole-v1").learn(1, callback=ReplayscopeCallback)
