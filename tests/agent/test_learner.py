import copy

import numpy as np
import pytest
import torch
from torch import nn

from replayscope_agent.config import AgentSettings
from replayscope_agent.dqn.device import choose_device
from replayscope_agent.dqn.learner import AutogradLearner, Inputs
from replayscope_agent.dqn.network import QNetwork

CPU = torch.device("cpu")


def linear_learner(slopes, **settings):
    network = nn.Linear(1, 2, bias=False)
    network.weight.data = torch.tensor(slopes).reshape(2, 1)
    return AutogradLearner(network, AgentSettings(**settings), CPU)


def inputs(states, actions, rewards, next_states, discounts, weights):
    def column(values):
        return np.array(values, np.float32)

    return Inputs(
        column(states)[:, None], np.array(actions), column(rewards),
        column(next_states)[:, None], column(discounts), column(weights),
    )  # fmt: skip


@pytest.mark.parametrize(("loss", "expected"), [("mse", 1.0125), ("huber", (0.85 + 0.10125) / 2)])
def test_the_worked_example(loss, expected):
    batch = inputs([2, 10], [1, 0], [1, 0.5], [3, 11], [0.9, 0.9], [1, 1])
    fit = linear_learner([0.5, 0.5], loss=loss).update(batch, 1e-3)
    assert fit.target == pytest.approx([2.35, 5.45])
    assert fit.target - fit.q == pytest.approx([1.35, 0.45], abs=1e-6)
    assert fit.loss == pytest.approx(expected)


def test_each_weight_applies_to_its_own_row():
    fit = linear_learner([0.0, 0.0]).update(
        inputs([1, 1], [0, 0], [0, 2], [1, 1], [0, 0], [1, 0]), 1
    )
    assert (fit.loss, (fit.target - fit.q).tolist()) == (0, [0, 2])


@pytest.mark.parametrize(("double", "target"), [(False, 2), (True, 1)])
def test_double_dqn_lets_the_online_network_choose(double, target):
    learner, batch = linear_learner([1.0, 2.0], double=double), inputs([1], [0], [0], [1], [1], [1])
    learner.network.weight.data[0] = 5
    assert learner.update(batch, 0).target[0] == target
    learner.sync_target()
    assert learner.update(batch, 0).target[0] == 5


def random_inputs(rng):
    features, next_features = rng.normal(size=(2, 16, 3)).astype(np.float32)
    reward, discount, weight = rng.random((3, 16), np.float32)
    return Inputs(features, rng.integers(4, size=16), reward * 5, next_features, discount, weight)


def seeded_network(dueling):
    torch.manual_seed(0)
    return QNetwork(3, [8, 8], 4, dueling=dueling)


def test_a_dueling_network_averages_to_its_state_value():
    network, features = seeded_network(dueling=True), torch.randn(5, 3)
    network.head.weight.data[-1], network.head.bias.data[-1] = 0, 7
    values = network(features)
    assert values.shape == (5, 4)
    assert values.mean(dim=1).tolist() == pytest.approx([7] * 5)
    assert values.std(dim=1).min() > 0


@pytest.mark.parametrize("max_grad_norm", [0, 0.5, 1e3])
@pytest.mark.parametrize("dueling", [False, True])
def test_updates_match_torchs_own_adam_and_clipping(dueling, max_grad_norm):
    network, rng = seeded_network(dueling), np.random.default_rng(0)
    reference, frozen = copy.deepcopy(network), copy.deepcopy(network)
    learner = AutogradLearner(
        network, AgentSettings(double=False, max_grad_norm=max_grad_norm), CPU
    )
    optimizer = torch.optim.Adam(reference.parameters(), lr=0.01)
    for _ in range(10):
        batch = random_inputs(rng)
        features, action, reward, next_features, discount, weight = map(torch.as_tensor, batch)
        target = reward + discount * frozen(next_features).max(dim=1).values.detach()
        loss = (weight * (target - reference(features)[range(16), action]) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(reference.parameters(), max_grad_norm or np.inf)
        optimizer.step()
        assert learner.update(batch, 0.01).loss == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(network.state_dict(), reference.state_dict(), atol=1e-4, rtol=0)


def test_an_update_never_leaves_its_device():
    """The meta device raises on any read-back and on any tensor left on the CPU."""
    learner = AutogradLearner(seeded_network(True), AgentSettings(), torch.device("meta"))
    batch = random_inputs(np.random.default_rng(0))
    results = learner.descend(1e-3, *(torch.as_tensor(column, device="meta") for column in batch))
    learner.sync_target()
    assert (results.device.type, results.shape) == ("meta", (1 + 16 * (3 + 4),))


def test_auto_takes_cuda_only_if_there_is_one():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_cuda_learns_what_the_cpu_learns():
    cpu, cuda = (
        AutogradLearner(seeded_network(True), AgentSettings(), device)
        for device in (CPU, choose_device("cuda"))
    )
    rng = np.random.default_rng(0)
    for batch in (random_inputs(rng) for _ in range(10)):
        assert cuda.update(batch, 0.01).loss == pytest.approx(
            cpu.update(batch, 0.01).loss, rel=1e-3
        )
    assert cuda.greedy(batch.features) == cpu.greedy(batch.features)
