import numpy as np
import pytest
from scipy import stats

from replayscope import Online, Prioritized, ReplayBuffer, Sampler, Uniform
from replayscope_agent.replay.sum_tree import SumTree, descend, refresh

SIGNIFICANCE = 1e-3


def filled(capacity, sampler, errors, seed=0):
    buffer, steps = ReplayBuffer(capacity, sampler=sampler, seed=seed), np.arange(len(errors))
    buffer.extend(steps, steps, steps, steps + 1, False, td_error=errors)
    return buffer


def p_value(buffer, first_id, chances, batch_size=100, batches=2_000):
    ids = np.concatenate([buffer.sample(batch_size).ids for _ in range(batches)])
    counts = np.bincount(ids - first_id, minlength=len(chances))
    return stats.chisquare(counts, chances / chances.sum() * len(ids)).pvalue


ERRORS = np.random.default_rng(1).uniform(0.1, 5, 400)


@pytest.mark.parametrize(
    ("capacity", "make_sampler", "alpha"),
    [
        (300, Uniform, 0),
        (500, Uniform, 0),
        (300, lambda: Prioritized(alpha=0), 0),
        (300, Prioritized, 0.6),
        (500, Prioritized, 0.6),
        (17, Prioritized, 0.6),
        (300, lambda: Prioritized(alpha=1, beta=1, epsilon=1e-4), 1),
    ],
)
def test_draws_come_as_often_as_they_should(capacity, make_sampler, alpha):
    buffer = filled(capacity, make_sampler(), ERRORS)
    stored = ERRORS[-capacity:]
    assert p_value(buffer, len(ERRORS) - len(stored), stored**alpha) > SIGNIFICANCE


class NeverTheLastSlot(Uniform):
    def draw(self, batch_size, size, pointer, rng):
        return super().draw(batch_size, size - 1, pointer, rng)


@pytest.mark.parametrize(
    ("sampler", "alpha"), [(Prioritized(alpha=0.56), 0.6), (NeverTheLastSlot(), 0)]
)
def test_the_same_check_rejects_a_slightly_wrong_sampler(sampler, alpha):
    assert p_value(filled(300, sampler, ERRORS), 100, ERRORS[100:] ** alpha) < SIGNIFICANCE


def test_draws_without_replacement_are_distinct_and_even():
    buffer = filled(300, Uniform(replace=False), ERRORS)
    assert sorted(buffer.sample(300).ids) == list(range(100, 400))
    assert p_value(buffer, 100, np.ones(300), batch_size=8, batches=4_000) > SIGNIFICANCE


def test_online_gives_the_newest_steps_across_the_seam():
    buffer = filled(5, Online(), np.ones(7))
    assert buffer.sample(4).ids.tolist() == [3, 4, 5, 6]
    assert buffer.probabilities(range(8)).tolist() == [0, 0, 0, 0.25, 0.25, 0.25, 0.25, 0]


@pytest.mark.parametrize("make_sampler", [Uniform, Prioritized])
def test_a_seed_fixes_the_draws_and_leaves_numpys_own_generator_alone(make_sampler):
    before = np.random.get_state()[1].copy()
    first, same, other = (filled(300, make_sampler(), ERRORS, s).sample().ids for s in (1, 1, 2))
    assert first.tolist() == same.tolist() != other.tolist()
    assert (np.random.get_state()[1] == before).all()


def exact(**settings):
    return Prioritized(**{"alpha": 1, "epsilon": 0, **settings})


@pytest.mark.parametrize("capacity", [2, 5_000])
def test_sums_do_not_drift(capacity):
    buffer = filled(capacity, exact(), [1e17, 1])
    buffer.update_priorities([0], [1])
    assert buffer.probabilities([0, 1]).tolist() == [0.5, 0.5]


def test_empty_slots_are_never_drawn_and_the_last_filled_one_is():
    counts = np.bincount(filled(5, exact(), [1, 1, 100]).sample(50_000).ids, minlength=5)
    assert counts[2] / 50_000 == pytest.approx(100 / 102, abs=0.003)
    assert counts[3:].tolist() == [0, 0]


def test_a_target_rounded_past_the_total_lands_on_the_last_slot_with_mass():
    tree, slots, found = SumTree(300), np.array([3, 17]), np.zeros(3, np.int64)
    tree.sums[tree.first_leaf + slots] = 0.1, 0.2
    refresh(tree.sums, tree.least, tree.first_leaf, slots)
    descend(tree.sums, tree.first_leaf, np.array([0, tree.total, 1.0]), found)
    assert found.tolist() == [3, 17, 17]


def test_the_last_error_of_a_repeated_id_wins():
    buffer = filled(3, exact(), [1, 0, 1])
    buffer.update_priorities([2, 2], [5, 3])
    assert buffer.probabilities([0, 1, 2]).tolist() == [0.25, 0, 0.75]


@pytest.mark.parametrize("make_sampler", [exact, Uniform])
def test_an_update_after_an_overwrite_is_dropped_and_counted(make_sampler):
    buffer = filled(2, make_sampler(), [1])
    drawn = buffer.sample(1).ids
    buffer.extend([1, 2], [0, 0], [0, 0], [2, 3], False)
    buffer.update_priorities(drawn, [99])
    assert (buffer.stale_updates, buffer.probabilities([1, 2]).tolist()) == (1, [0.5, 0.5])


@pytest.mark.parametrize("alpha_at_first", [0.5, 1, 0])
def test_alpha_is_applied_once_even_if_changed_live(alpha_at_first):
    buffer = filled(4, exact(alpha=alpha_at_first), [1, 16])
    buffer.sampler.alpha = 0.5
    buffer.add(2, 0, 0, 3, False)
    assert buffer.probabilities([0, 1, 2]) == pytest.approx(np.array([1, 4, 4]) / 9)


@pytest.mark.parametrize(("normalize", "weight"), [("batch", 1), ("buffer", 1e-6)])
def test_weights_are_divided_by_the_largest_in_the_batch_or_the_buffer(normalize, weight):
    buffer = filled(40, exact(beta=0.5, normalize=normalize), [1e-12] + [1] * 30)
    assert buffer.sample(8).weight == pytest.approx([weight] * 8)


def test_nothing_is_drawn_when_every_priority_is_zero():
    with pytest.raises(ValueError, match="every priority is 0"):
        filled(4, exact(), [0, 0]).sample()


@pytest.mark.parametrize("slots", [[0, 3], [0, -1], [0], [0, 1, 2]])
def test_a_sampler_that_strays_from_the_filled_slots_is_caught(slots):
    class Astray(Sampler):
        def draw(self, batch_size, size, pointer, rng):
            return slots, [0.5] * len(slots), [1] * len(slots)

        def probabilities(self, slots, size, pointer):
            return np.zeros(len(slots))

    with pytest.raises(ValueError, match=r"0 to 2|slots must have shape \(2,\)"):
        filled(8, Astray(), [1, 1, 1]).sample(2)
