"""A bad argument raises ValueError, names its cause and changes nothing."""

import pickle

import numpy as np
import pytest
import torch

from replayscope import Hindsight, Online, Prioritized, ReplayBuffer, Uniform

FRAME = np.zeros(2, np.uint8)
STEP = {"obs": FRAME, "action": 0, "reward": 0, "next_obs": FRAME, "terminated": False}
ROWS = {name: np.stack([value] * 3) for name, value in STEP.items()}


@pytest.fixture
def buffer():
    buffer = ReplayBuffer(2, sampler=Prioritized(), seed=0)
    buffer.extend(**ROWS)
    return buffer


def stored_state(buffer):
    return pickle.dumps((buffer._ring, buffer.sampler, buffer._rng, buffer.stale_updates))


def assert_refused(buffer, call, cause):
    before = stored_state(buffer)
    with pytest.raises(ValueError, match=cause):
        call()
    assert stored_state(buffer) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"obs": [0.5, 0]}, "obs is stored as uint8, which cannot hold 0.5"),
        ({"obs": [256, 0]}, "cannot hold 256"),
        ({"next_obs": [-1, 0]}, "next_obs is stored as uint8"),
        ({"next_obs": [np.nan, 0]}, "cannot hold nan"),
        ({"obs": 0}, r"obs must have shape \(2,\), not \(\)"),
        ({"obs": np.zeros((1, 2), np.uint8)}, "shape"),
        ({"obs": {"a": FRAME}}, "obs must be a number or an array"),
        ({"obs": [[1], [1, 2]]}, "obs cannot be read"),
        ({"obs": torch.zeros(2, requires_grad=True)}, "detach"),
        ({"action": 1.5}, "action is stored as int64"),
        ({"action": 2**63}, "action is stored as int64"),
        ({"action": "left"}, "action must be a number"),
        ({"reward": [1, 2]}, "reward must have shape"),
        ({"reward": None}, "reward must be a number"),
        ({"reward": 1e39}, "cannot hold 1e\\+39"),
        ({"terminated": 0.5}, "terminated must be true or false"),
        ({"truncated": {}}, "truncated must be a number"),
        ({"stream": -1}, "stream"),
        ({"stream": 0.5}, "stream"),
        ({"td_error": np.nan, "stream": 5}, "td_error must be finite"),
        ({"td_error": -np.inf}, "td_error must be finite"),
    ],
)
def test_a_bad_step(buffer, change, cause):
    assert_refused(buffer, lambda: buffer.add(**{**STEP, **change}), cause)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"obs": ROWS["obs"][:2]}, r"obs must have shape \(3, 2\)"),
        ({"action": [0, 0, 0.5]}, "cannot hold 0.5"),
        ({"reward": 0}, "one value a row"),
        ({"terminated": [0, 1, 2]}, "true or false"),
        ({"stream": [0, 1]}, "stream must have shape"),
        ({"stream": [4, 5, -1]}, "stream must be at least 0"),
        ({"td_error": [1, 1, np.inf]}, "finite"),
    ],
)
def test_one_bad_row_refuses_them_all(buffer, change, cause):
    assert_refused(buffer, lambda: buffer.extend(**{**ROWS, **change}), cause)


@pytest.mark.parametrize(
    ("ids", "errors", "cause"),
    [
        ([1, 2], [3, np.nan], "must be finite"),
        ([0, 2], [np.inf, 3], "must be finite"),
        ([1, 2], [3, 1e300], "fit in a float32"),
        ([1, 2], [3], "shape"),
        ([1, 2], [[3], [4]], "shape"),
        ([1.5], [3], "integers"),
        ([1, 3], [3, 3], "no step has had the id 3"),
        ([-1], [3], "no step has had the id -1"),
    ],
)
def test_a_bad_update(buffer, ids, errors, cause):
    assert_refused(buffer, lambda: buffer.update_priorities(ids, errors), cause)


@pytest.mark.parametrize("size", [0, -1, 2.5, "4", True])
def test_a_bad_batch_size(buffer, size):
    assert_refused(buffer, lambda: buffer.sample(size), "batch_size")


@pytest.mark.parametrize(("name", "value"), [("alpha", -1), ("alpha", np.nan), ("beta", 1.5)])
def test_a_bad_live_setting(buffer, name, value):
    assert_refused(buffer, lambda: setattr(buffer.sampler, name, value), name)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ReplayBuffer(0), "capacity"),
        (lambda: ReplayBuffer(2.5), "capacity"),
        (lambda: ReplayBuffer(10**12), "capacity"),
        (lambda: ReplayBuffer(4, n_step=0), "n_step"),
        (lambda: ReplayBuffer(4, gamma=1.1), "gamma"),
        (lambda: ReplayBuffer(4, frame_stack=0), "frame_stack"),
        (lambda: ReplayBuffer(4, sampler="per"), "Sampler"),
        (lambda: ReplayBuffer(4, sampler=Prioritized), "Sampler"),
        (lambda: ReplayBuffer(4, hindsight=len), "Hindsight"),
        (lambda: ReplayBuffer(4).sample(), "empty"),
        (lambda: Prioritized(epsilon=-1), "epsilon"),
        (lambda: Prioritized(normalize="max"), "batch, buffer"),
        (lambda: Hindsight(None), "compute_reward"),
        (lambda: Hindsight(len, strategy="past"), "future, final, episode"),
        (lambda: Hindsight(len, ratio=4), "ratio"),
    ],
)
def test_a_bad_setting(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize("sampler", [Uniform(replace=False), Online()])
def test_more_different_steps_than_are_stored(sampler):
    buffer = ReplayBuffer(8, sampler=sampler)
    buffer.extend(**ROWS)
    assert_refused(buffer, lambda: buffer.sample(4), "cannot draw 4 different steps from 3")


def test_a_refused_first_step_fixes_no_types():
    buffer = ReplayBuffer(2)
    with pytest.raises(ValueError, match="reward"):
        buffer.add(**{**STEP, "reward": "one"})
    buffer.add(0.5, 0, 0, 1.5, False)
    assert buffer.get([0]).obs[0] == 0.5


def test_dict_keys_must_match_the_first_step():
    buffer = ReplayBuffer(2)
    buffer.add({"a": 1, "b": 2}, 0, 0, {"b": 3, "a": 4}, False)
    assert buffer.get([0]).next_obs["a"][0] == 4
    for obs in ({"a": 1}, {"a": 1, "b": 2, "c": 3}, 1):
        assert_refused(buffer, lambda obs=obs: buffer.add(obs, 0, 0, obs, False), "keys")


def test_casts_that_lose_nothing_but_float_rounding_are_fine():
    buffer = ReplayBuffer(1e2)
    buffer.add(np.float32(1), np.uint8(1), 1, np.float32(2), 0)
    buffer.add(0.1, 255.0, np.float16(2), 2**24, np.float32(1))
    batch = buffer.get([1])
    assert (batch.obs[0], batch.action[0], batch.terminated[0]) == (np.float32(0.1), 255, True)
    assert_refused(buffer, lambda: buffer.add(2**24 + 1, 0, 0, 0, False), "cannot hold")
    assert_refused(buffer, lambda: buffer.add(1e39, 0, 0, 0, False), "cannot hold")


def test_a_prioritized_sampler_serves_one_buffer(buffer):
    assert_refused(buffer, lambda: ReplayBuffer(2, sampler=buffer.sampler), "another buffer")
