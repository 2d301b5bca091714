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
