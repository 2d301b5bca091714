import itertools
from collections import Counter
from statistics import median

import numpy as np

from replayscope_agent.cliffwalk import Cliffwalk
from replayscope_agent.replay import Prioritized, Uniform


def solved(states, sampler, seed):
    walk = Cliffwalk(states, sampler, seed)
    walk.learn(10**6)
    assert walk.is_solved
    return walk


def test_the_memory_is_every_action_sequence_played_to_its_end():
    played = Counter()
    for actions in itertools.product((0, 1), repeat=5):
        for state, action in enumerate(actions):
            goes_on = action == state % 2
            played[state, action, goes_on and state == 4, not goes_on or state == 4] += 1
            if not goes_on:
                break

    buffer = Cliffwalk(5, Uniform(), seed=0).buffer
    steps = buffer.get(np.arange(len(buffer)))
    assert len(buffer) == 2**6 - 2
    stored = zip(steps.obs, steps.action, steps.reward, steps.terminated, strict=True)
    assert Counter(stored) == played
    assert (steps.next_obs == steps.obs + 1)[~steps.terminated].all()


def test_the_true_values_discount_the_one_reward():
    values = Cliffwalk(4, Uniform(), seed=0).true_values
    np.testing.assert_allclose(values, [[0.75**3, 0], [0, 0.75**2], [0.75, 0], [0, 1]])


def test_learning_in_slices_changes_nothing():
    whole, sliced = solved(5, Prioritized(), seed=1), Cliffwalk(5, Prioritized(), seed=1)
    sliced.learn(7)
    assert sliced.updates == 7
    while not sliced.is_solved:
        sliced.learn(7)
    assert (sliced.updates, sliced.error) == (whole.updates, whole.error)


def test_priorities_save_most_of_the_updates():
    uniform, prioritized = (
        median(solved(8, sampler(), seed).updates for seed in range(7))
        for sampler in (Uniform, Prioritized)
    )
    assert prioritized < uniform / 2
