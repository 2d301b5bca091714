import itertools
from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from replayscope import Hindsight, ReplayBuffer


def reached(achieved, desired, info):
    return achieved == desired


def reward(achieved, desired, info):
    return (achieved == desired) - 1.0


def seen(achieved, goal):
    return {"observation": achieved, "achieved_goal": achieved, "desired_goal": goal}


def play(buffer, path, goal=99, terminated=False, truncated=True, stream=0):
    for here, there in itertools.pairwise(path):
        is_last = there == path[-1]
        buffer.add(
            *(seen(here, goal), 0, reward(there, goal, None), seen(there, goal)),
            *(terminated and is_last, truncated and is_last),
            stream=stream,
        )


def always_relabelling(capacity=16, strategy="future", ending=None, **settings):
    hindsight = Hindsight(reward, ending, strategy=strategy, ratio=1)
    return ReplayBuffer(capacity, hindsight=hindsight, seed=0, **settings)


def goals_by_start(buffer):
    batch, goals = buffer.sample(2_000), defaultdict(set)
    assert (batch.obs["desired_goal"] == batch.next_obs["desired_goal"]).all()
    for start, goal in zip(batch.obs["observation"], batch.obs["desired_goal"], strict=True):
        goals[start].add(goal)
    return goals


def outcomes(buffer, start, goal):
    batch = buffer.sample(500)
    rows = (batch.obs["observation"] == start) & (batch.obs["desired_goal"] == goal)
    columns = (batch.reward, batch.terminated, batch.discount, batch.next_obs["observation"])
    return set(zip(*(column[rows].tolist() for column in columns), strict=True))


@pytest.mark.parametrize("has_ended", [True, False])
@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("final", {0: {3}, 1: {3}, 2: {3}}),
        ("future", {0: {1, 2, 3}, 1: {2, 3}, 2: {3}}),
        ("episode", {0: {1, 2, 3}, 1: {1, 2, 3}, 2: {1, 2, 3}}),
    ],
)
def test_goals_are_those_achieved_after_a_step(strategy, expected, has_ended):
    buffer = always_relabelling(strategy=strategy)
    play(buffer, [0, 1, 2, 3], truncated=has_ended)
    assert goals_by_start(buffer) == expected


def test_goals_stay_in_their_episode_across_the_seam():
    buffer = always_relabelling(5, "episode")
    play(buffer, [0, 1, 2, 3])
    play(buffer, [10, 11, 12, 13])
    second = {11, 12, 13}
    assert goals_by_start(buffer) == {1: {2, 3}, 2: {2, 3}, 10: second, 11: second, 12: second}


def test_an_episode_longer_than_the_ring_gives_only_goals_still_stored():
    buffer = always_relabelling(5, "episode")
    play(buffer, range(8))
    assert goals_by_start(buffer) == {start: {3, 4, 5, 6, 7} for start in range(2, 7)}


def test_goals_are_even_over_a_long_episode_among_other_streams():
    buffer, rng = always_relabelling(400, "episode"), np.random.default_rng(0)
    for step in range(300):
        play(buffer, [step, step + 1], truncated=False)
        for _ in range(rng.integers(3)):
            play(buffer, [-2, -1], stream=1)
    batch = buffer.sample(200_000)
    ours = batch.obs["observation"] >= 0
    starts, goals = batch.obs["observation"][ours], batch.obs["desired_goal"][ours]
    assert set(goals) == set(starts + 1)
    assert stats.chisquare(np.unique(goals, return_counts=True)[1]).pvalue > 1e-3


def test_reaching_the_new_goal_terminates_and_cuts_the_window():
    buffer = always_relabelling(ending=reached, n_step=3, gamma=0.5)
    play(buffer, [0, 1, 2, 3], goal=3, terminated=True, truncated=False)
    assert outcomes(buffer, start=1, goal=2) == {(0, True, 0, 2)}
    assert outcomes(buffer, start=0, goal=2) == {(-1, True, 0, 2)}


@pytest.mark.parametrize(
    ("old_goal", "ending", "stays"), [(3, reached, False), (99, reached, True), (3, None, True)]
)
def test_a_stored_ending_goes_only_if_the_old_goal_explains_it(old_goal, ending, stays):
    buffer = always_relabelling(strategy="episode", ending=ending, n_step=2, gamma=0.5)
    play(buffer, [0, 1, 2, 3], goal=old_goal, terminated=True, truncated=False)
    play(buffer, [10, 11])
    assert outcomes(buffer, start=2, goal=1) == {(-1, stays, 0 if stays else 0.5, 3)}


@pytest.mark.parametrize("ratio", [0, 0.3])
def test_the_ratio_is_each_rows_chance_and_storage_is_untouched(ratio):
    buffer = ReplayBuffer(8, hindsight=Hindsight(reward, ratio=ratio), seed=0)
    play(buffer, [0, 1, 2, 3])
    batch = buffer.sample(20_000)
    assert batch.relabelled.mean() == pytest.approx(ratio, abs=0.012)
    assert ((batch.obs["desired_goal"] != 99) == batch.relabelled).all()
    assert buffer.get([0, 1, 2]).obs["desired_goal"].tolist() == [99] * 3


@pytest.mark.parametrize("batch_size", [1, 2, 5])
@pytest.mark.parametrize(
    "one_at_a_time",
    [
        lambda achieved, desired, info: np.array_equal(achieved, desired),
        lambda achieved, desired, info: np.linalg.norm(achieved - desired, axis=0) == 0,
        lambda achieved, desired, info: info["scale"] * (achieved == desired).all(axis=-1),
    ],
    ids=["one answer", "wrong axis", "raises"],
)
def test_a_function_that_cannot_batch_is_noticed_once(one_at_a_time, batch_size):
    buffer = ReplayBuffer(8, hindsight=Hindsight(one_at_a_time, ratio=1), seed=0)
    for step in range(3):
        here, there, goal = [step, 0], [step + 1, 0], [9, 9]
        buffer.add(seen(here, goal), 0, 0, seen(there, goal), False, info={"scale": 1})
    with pytest.warns(UserWarning, match="row by row") as warned:
        batches = [buffer.sample(batch_size) for _ in range(20)]
    assert len(warned) == 1
    for batch in batches:
        matches = (batch.next_obs["achieved_goal"] == batch.obs["desired_goal"]).all(axis=1)
        assert batch.reward.tolist() == matches.tolist()


def test_infos_are_copies():
    hindsight = Hindsight(lambda a, d, infos: [info["cost"][0] for info in infos], ratio=1)
    buffer, info = ReplayBuffer(4, hindsight=hindsight), {"cost": np.array([2.0])}
    buffer.add(seen(0, 9), 0, 0, seen(1, 9), False, info=info)
    info["cost"][0] = 0
    assert buffer.sample(3).reward.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("obs", "cause"),
    [
        (0, "achieved_goal and desired_goal"),
        (seen(0, [1, 2]), "shape"),
        (seen(0.5, 1), "cannot hold"),
    ],
)
def test_observations_need_goals_that_can_replace_each_other(obs, cause):
    with pytest.raises(ValueError, match=cause):
        always_relabelling().add(obs, 0, 0, obs, False)
