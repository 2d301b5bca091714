import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from replayscope_agent.envs.bit_flip import BitFlip
from replayscope_agent.envs.observations import ObservationCodec


def test_bit_flipping_passes_gymnasiums_own_checks():
    check_env(gymnasium.make("replayscope/BitFlip-v0", bits=6).unwrapped)


@pytest.mark.parametrize("bits", [1, 2, 8])
def test_flipping_the_wrong_bits_once_each_reaches_the_goal(bits):
    env = BitFlip(bits)
    for seed in range(20):
        obs, _ = env.reset(seed=seed)
        wrong = np.flatnonzero(obs["observation"] != obs["desired_goal"])
        results = [env.step(bit)[1:] for bit in wrong]
        assert results.pop() == (0, True, False, {"is_success": True})
        assert results == [(-1, False, False, {"is_success": False})] * (len(wrong) - 1)


def test_a_miss_is_truncated_after_as_many_steps_as_bits():
    env = BitFlip(30)
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(30)] == [(False, False)] * 29 + [(False, True)]


@pytest.mark.parametrize(
    ("space", "obs", "features"),
    [
        (spaces.Box(-9, 9, (2, 1)), [[1.5], [-2]], [1.5, -2]),
        (spaces.Box(0, 255, (2,), np.uint8), [0, 255], [0, 1]),
        (spaces.Discrete(3, start=-1), -1, [1, 0, 0]),
        (spaces.MultiDiscrete([2, 3], start=[1, 0]), [2, 1], [0, 1, 0, 1, 0]),
        (spaces.MultiBinary(2), [0, 1], [-1, 1]),
        (
            spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 9, ())])),
            {"a": (1, 7.0)},
            [0, 1, 7],
        ),
    ],
)
def test_observations_become_network_inputs(space, obs, features):
    codec = ObservationCodec(space)
    encoded = codec.encode(codec.store(obs), 1)
    assert (encoded.dtype, codec.width) == (np.float32, len(features))
    assert encoded[0] == pytest.approx(features)


def test_scaling_stretches_only_the_features_that_have_bounds():
    low, high = np.array([[-1.2, 0, -np.inf, -3e38, 2], [0.6, 10, 5, 3e38, 2]], np.float32)
    codec = ObservationCodec(spaces.Box(low, high), scales_boxes=True)
    stored = codec.store([-1.2, 7.5, 4, 9, 2])
    stack = codec.encode(np.array([stored, stored]), 1)
    assert stack[0] == pytest.approx([-1, 0.5, 4, 9, 2] * 2)
    assert stored[1] == 7.5


@pytest.mark.parametrize(
    ("shape", "dtype", "screen"),
    [
        ((84, 84), np.uint8, (84, 84, 1, False)),
        ((210, 160, 3), np.uint8, (210, 160, 3, True)),
        ((4, 36, 40), np.uint8, (36, 40, 4, False)),
        ((7, 7, 3), np.uint8, None),
        ((128,), np.uint8, None),
        ((84, 84), np.float32, None),
    ],
)
def test_only_a_large_uint8_image_is_a_screen(shape, dtype, screen):
    assert ObservationCodec(spaces.Box(0, 255, shape, dtype)).screen == screen


def test_an_observation_in_any_memory_order_reaches_the_kernels_in_theirs():
    codec = ObservationCodec(spaces.Box(-9, 9, (2, 3)))
    features = codec.encode(codec.store(np.arange(6, dtype=np.float32).reshape(3, 2).T), 1)
    assert (features.tolist(), features.flags.c_contiguous) == ([[0, 2, 4, 1, 3, 5]], True)
