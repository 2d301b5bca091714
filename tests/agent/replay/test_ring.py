import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import torch

from replayscope import Prioritized, ReplayBuffer


def test_the_worked_example():
    buffer = ReplayBuffer(4, gamma=0.9)
    for step in [
        (1, 0, 0, 2, False),
        (2, 1, 1, 3, False),
        (3, 0, 0, 4, False),
        (4, 1, 2, 5, True),
        (10, 0, 0.5, 11, False),
    ]:
        buffer.add(*step)
    assert (len(buffer), buffer.pointer) == (4, 1)
    assert buffer.get([4, 1, 2, 3]).obs.tolist() == [10, 2, 3, 4]

    batch = buffer.get([1, 4])
    targets = batch.reward + batch.discount * 0.5 * batch.next_obs
    errors = targets - 0.5 * batch.obs
    assert targets == pytest.approx([2.35, 5.45])
    assert errors == pytest.approx([1.35, 0.45], abs=1e-6)
    assert np.mean(errors**2) == pytest.approx(1.0125)


def test_a_window_stops_at_a_truncation():
    buffer = ReplayBuffer(8, n_step=3, gamma=0.5)
    buffer.add(0, 0, 1, 1, False)
    buffer.add(1, 0, 1, 2, False, True)
    buffer.add(7, 0, 100, 8, False)
    batch = buffer.get([0])
    assert (batch.reward[0], batch.discount[0], batch.next_obs[0]) == (1.5, 0.25, 2)
    assert (batch.terminated[0], batch.truncated[0]) == (False, True)


def test_a_window_stops_at_the_pointer():
    buffer = ReplayBuffer(4, n_step=3, gamma=1)
    for reward in range(1, 7):
        buffer.add(reward, 0, reward, reward + 1, False)
    assert buffer.get([4]).reward[0] == 11


def test_an_array_that_the_environment_reuses_is_copied():
    buffer, state = ReplayBuffer(8), np.zeros(1)
    for _ in range(3):
        before = state.copy()
        state += 1
        buffer.add(before, 0, 0, state, False)
    state[:] = 0
    assert buffer.get([0, 1, 2]).next_obs.ravel().tolist() == [1, 2, 3]


def test_frames_that_differ_only_in_their_bits_come_back_exactly():
    buffer = ReplayBuffer(4)
    buffer.add(1.0, 0, 0, 0.0, False)
    buffer.add(-0.0, 0, 0, np.nan, False)
    buffer.add(np.nan, 0, 0, 1.0, False)
    batch = buffer.get([0, 1, 2])
    assert batch.obs.tobytes() == np.array([1.0, -0.0, np.nan]).tobytes()
    assert batch.next_obs.tobytes() == np.array([0.0, np.nan, 1.0]).tobytes()


def test_a_batch_has_the_promised_types_and_is_the_callers_own():
    buffer = ReplayBuffer(4, frame_stack=3)
    frame = np.ones((2, 5), np.uint8)
    buffer.add(frame, np.zeros(2, np.float32), 1, frame, False)
    batch = buffer.sample(6)
    assert (batch.obs.shape, batch.obs.dtype) == ((6, 3, 2, 5), np.uint8)
    assert (batch.action.shape, batch.action.dtype) == ((6, 2), np.float32)
    for name in ("reward", "discount", "weight"):
        assert (getattr(batch, name).shape, getattr(batch, name).dtype) == ((6,), np.float32)

    batch.obs[:], batch.reward[:], batch.weight[:] = 0, 0, 0
    later = buffer.sample(6)
    assert batch.next_obs.all()
    assert not batch.obs.any()
    assert later.obs.all()
    assert (later.reward[0], later.weight[0]) == (1, 1)


def test_a_batch_moves_to_a_torch_device():
    buffer = ReplayBuffer(4)
    buffer.add({"a": [1.5, 2.5], "b": True}, 3, 1, {"a": [0.0, 0.0], "b": False}, True)
    tensors = buffer.sample(2).to("cpu")
    assert tensors.obs["a"].tolist() == [[1.5, 2.5]] * 2
    assert (tensors.action.dtype, tensors.terminated.dtype) == (torch.int64, torch.bool)
    assert buffer.sample(2).to("meta").next_obs["b"].device.type == "meta"


def test_clear_skips_ids_and_forgets_the_largest_priority():
    buffer = ReplayBuffer(4, sampler=Prioritized(alpha=1, epsilon=0))
    buffer.add(0, 0, 0, 1, False, td_error=50)
    buffer.clear()
    assert (len(buffer), buffer.pointer) == (0, 0)
    assert buffer.add(1, 0, 0, 2, False) == 4
    buffer.add(2, 0, 0, 3, False, td_error=3)
    assert buffer.probabilities([0, 4, 5]).tolist() == [0, 0.25, 0.75]
    with pytest.raises(KeyError, match="step 0"):
        buffer.get([0])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copied_buffer_goes_its_own_way(clone):
    original = ReplayBuffer(4, sampler=Prioritized())
    original.add([1, 2], 0, 0, [3, 4], False)
    copied = clone(original)
    copied.add([3, 4], 1, 0, [5, 6], False)
    assert copied.get([0, 1]).next_obs.tolist() == [[3, 4], [5, 6]]
    assert len(original) == 1


def test_a_frame_is_stored_once_and_memory_stays_flat():
    capacity, frames = 2_000, np.random.default_rng(0).integers(0, 256, (101, 84, 84), np.uint8)

    def play_a_lap(buffer):
        for step in range(capacity):
            index = step % 100
            buffer.add(frames[index], 0, 0.0, frames[index + 1], index == 99)

    play_a_lap(ReplayBuffer(1, sampler=Prioritized()))
    tracemalloc.start()
    try:
        buffer = ReplayBuffer(capacity, sampler=Prioritized(), frame_stack=4)
        play_a_lap(buffer)
        full = tracemalloc.get_traced_memory()[0]
        for _ in range(3):
            play_a_lap(buffer)
        later = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 84 * 84 <= full / capacity <= 7_500
    assert later - full < 84 * 84
