"""The statistics against SciPy and against simulated truth. Run it to print the docs' tables."""

import math
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from replayscope.studies.statistics import (
    chance_to_beat,
    expanded_tail,
    holm,
    iqm,
    iqm_interval,
    iqms,
    least_p_value,
    rank_test,
)
from replayscope.studies.verdict import Tally, arm_label, pairs_of, verdict_of, verdict_on

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "bimodal": lambda rng, size: rng.normal(np.where(rng.random(size) < 0.6, 450, 120), 30),
    "ceiling": lambda rng, size: np.minimum(rng.normal(520, 120, size), 500),
}
SEED_COUNTS = (2, 3, 5, 6, 10, 30)
LOW, HIGH = [1, 2, 3, 4, 5, 6], [11, 12, 13, 14, 15, 16]
tied_scores = st.lists(st.integers(0, 4).map(float), min_size=2, max_size=6)


def coverage(shape, seeds, trials, interval=iqm_interval):
    rng = np.random.default_rng(0)
    truth = stats.trim_mean(SHAPES[shape](rng, 10**6), 0.25)
    ends = np.array([interval(scores) for scores in SHAPES[shape](rng, (trials, seeds))])
    return np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1]))


def share_of_wins(shape, seeds, trials, arms=2, lead=0.0):
    """How often some arm is said to beat another, when only the first has any lead."""
    studies = SHAPES[shape](np.random.default_rng(0), (trials, arms, seeds))
    studies[:, 0] += lead
    verdicts = (verdict_on([Tally("arm", list(scores)) for scores in each]) for each in studies)
    return np.mean([" beat" in verdict for verdict in verdicts])


def plain_interval(scores):
    picks = np.random.default_rng(0).integers(len(scores), size=(5_000, len(scores)))
    return np.quantile(iqms(scores[picks]), [0.025, 0.975])


def margin(share, trials):
    return 3 * math.sqrt(share * (1 - share) / trials)


@settings(deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40))
def test_the_iqm_is_scipys_trimmed_mean(scores):
    assert iqm(scores) == pytest.approx(stats.trim_mean(scores, 0.25), abs=1e-6)


@pytest.mark.parametrize("count", [2, 3, 5, 10, 30, 1000])
def test_the_percentiles_are_expanded_by_students_t(count):
    bound = math.sqrt(count / (count - 1)) * stats.t.ppf(0.975, count - 1)
    assert expanded_tail(count) == pytest.approx(stats.norm.cdf(-bound), rel=1e-3)


@pytest.mark.parametrize(("shape", "seeds"), [*product(SHAPES, (10, 30))])
def test_the_interval_is_scipys_at_the_expanded_level(shape, seeds):
    scores = SHAPES[shape](np.random.default_rng(0), seeds)
    resampled = stats.bootstrap(
        [scores],
        lambda sample, axis: stats.trim_mean(sample, 0.25, axis),
        n_resamples=50_000,
        method="percentile",
        rng=np.random.default_rng(1),
    ).bootstrap_distribution
    tail = expanded_tail(seeds)
    # The two draw different resamples, so a percentile is known only to within a margin.
    for end, share in zip(iqm_interval(scores), (tail, 1 - tail), strict=True):
        least, most = np.quantile(resampled, share + np.array([-1, 1]) * margin(tail, 5_000))
        assert least - 1e-9 <= end <= most + 1e-9


def test_the_interval_depends_on_the_scores_alone_and_stays_among_them():
    scores = [500, 500, 431.5, 500, 120, 500, 488]
    low, high = iqm_interval(scores)
    assert (low, high) == iqm_interval(scores[::-1])
    assert 120 <= low < iqm(scores) < high == 500
    assert iqm_interval([0.1] * 6) == (0.1, 0.1)
    assert iqm_interval([7]) == (7, 7)
    assert np.isnan([iqm([]), *iqm_interval([])]).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_covers_the_true_iqm_with_ten_seeds(shape):
    assert 0.95 - margin(0.95, 500) < coverage(shape, 10, 500) < 0.995


def test_with_five_seeds_it_covers_more_often_than_plain_percentiles():
    assert coverage("normal", 5, 500) > coverage("normal", 5, 500, plain_interval) + 0.02


@settings(deadline=None, max_examples=40)
@given(tied_scores, tied_scores)
def test_the_rank_test_is_scipys_count_of_every_split(ours, theirs):
    def distance(a, b, axis):
        wins = stats.mannwhitneyu(a, b, axis=axis, method="asymptotic").statistic
        return abs(wins - len(ours) * len(theirs) / 2)

    exact = stats.permutation_test([ours, theirs], distance, alternative="greater")
    assert rank_test(ours, theirs) == pytest.approx(exact.pvalue)
    wins = stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic
    assert chance_to_beat(ours, theirs) == pytest.approx(wins / len(ours) / len(theirs))
    assert exact.pvalue >= least_p_value(len(ours), len(theirs)) - 1e-12


@pytest.mark.parametrize(
    ("shape", "seeds", "method"), [("normal", 40, "exact"), ("ceiling", 100, "asymptotic")]
)
def test_the_rank_test_is_scipys_with_many_seeds(shape, seeds, method):
    ours, theirs = SHAPES[shape](np.random.default_rng(0), (2, seeds))
    expected = stats.mannwhitneyu(ours, theirs, method=method).pvalue
    assert rank_test(ours, theirs) == pytest.approx(expected)


def test_holms_allowance():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.8]) == [1, 1]


@pytest.mark.parametrize(("shape", "seeds", "arms"), [*product(SHAPES, (5, 10), (2, 4))])
def test_equal_arms_are_seldom_told_apart(shape, seeds, arms):
    assert share_of_wins(shape, seeds, 400, arms) < 0.05 + margin(0.05, 400)


def test_a_large_lead_is_nearly_always_found():
    assert share_of_wins("normal", 10, 200, lead=2) > 0.9


@pytest.mark.parametrize(
    ("arms", "words"),
    [
        (
            [Tally("ring", LOW), Tally("per", HIGH)],
            "Verdict: per beats ring, winning 100% of pairs of runs (IQM 13.5 against 3.5, "
            "6 seeds each, p = 0.0022).",
        ),
        (
            [Tally("ring", LOW), Tally("per", [2, 3, 4, 5, 6, 7])],
            "no clear difference between ring and per in final score, which does not show that "
            "they are equal (6 seeds each).",
        ),
        (
            [Tally("a", [1]), Tally("b", [500])],
            "no clear difference between a and b, and none could show with 1 seed each",
        ),
        ([Tally("a", LOW[:2]), Tally("b", HIGH[:2])], "2 seeds each: it takes 4 in every arm."),
        ([Tally("a", LOW[:3]), Tally("b", HIGH[:3])], "3 seeds each: it takes 4 in every arm."),
        ([Tally("a", LOW[:4]), Tally("b", HIGH[:4])], "b beats a"),
        ([Tally(name, LOW[:4]) for name in "abc"], "it takes 5 in every arm."),
        ([Tally("a", [500] * 10), Tally("b", [500] * 8 + [9, 9])], "no clear difference"),
        ([Tally("a", [*range(15)]), Tally("b", [*range(14, 29)])], "winning 99% of"),
        (
            [Tally(f"n={n}", [10 * n + seed for seed in range(10)]) for n in range(12)],
            "n=11 beats n=0, n=1, n=2 and 8 more; n=10 beats n=0, n=1, n=2 and 7 more; n=9 beats "
            "n=0, n=1, n=2 and 6 more; 66 pairs differ in all (10 seeds each",
        ),
        (
            [*(Tally(name, LOW, failed=1) for name in "abcde"), Tally("f", [], failed=7)],
            "no clear difference between the 5 scored arms in final score, which does not "
            "show that they are equal (6 seeds each, allowing for 10 comparisons); 12 of 42 runs "
            "failed (in 6 arms).",
        ),
        ([Tally("a", [], failed=1)], "no run has a final score; 1 of 1 run failed"),
        ([Tally("a", [500] * 9), Tally("b", [500] * 9)], "since every run scored 500."),
        (
            [Tally("online", LOW), Tally("ring", HIGH), Tally("per", HIGH)],
            "ring and per beat online; the other pair shows no clear difference (6 seeds each, "
            "allowing for 3 comparisons).",
        ),
        ([Tally("a", LOW, pending=3), Tally("b", HIGH)], "Provisional, with 12 of 15 runs ended"),
        ([Tally("a", LOW), Tally("b", [], failed=6)], "6 of 12 runs failed (6 in b)."),
        ([Tally("a", [1]), Tally("b", [], unscored=1)], "1 of 2 runs ended with no final score."),
        ([Tally("a", [], pending=2)], "no run has a final score."),
    ],
)
def test_the_verdicts_words(arms, words):
    assert words in verdict_on(arms)


def test_an_arm_cannot_win_by_failing_on_its_bad_seeds():
    [survivors] = pairs_of([Tally("a", LOW * 2), Tally("b", HIGH, failed=6)])
    [loser_failed] = pairs_of([Tally("a", LOW, failed=6), Tally("b", HIGH * 2)])
    assert (survivors.chance, survivors.is_clear, loser_failed.is_clear) == (1, False, True)


def test_a_studys_verdict_counts_every_run():
    def arm(capacity, *outcomes):
        runs = [{"state": state, "score": score} for state, score in outcomes]
        return {"settings": {"buffer.kind": "per", "buffer.capacity": capacity}, "runs": runs}

    small = arm(100, ("finished", 9.0), ("failed", None))
    verdict = verdict_of({"arms": [small, arm(1000, ("finished", 8.0), ("waiting", None))]})
    assert verdict.startswith("Provisional, with 3 of 4 runs ended: no clear difference")
    assert verdict.endswith("1 of 4 runs failed (1 in per · capacity=100).")
    assert arm_label({"env_kwargs.map": "", "agent.double": True}) == 'map="" · double=true'


def print_tables(trials=2_000):
    def show(title, measure):
        print(f"{title}:", *(f"{measure(seeds):.1%}" for seeds in SEED_COUNTS), flush=True)

    print("seeds:", *SEED_COUNTS)
    for shape in SHAPES:
        show(f"coverage, {shape}", partial(coverage, shape, trials=trials))
    plain = partial(coverage, "normal", trials=trials, interval=plain_interval)
    show("coverage of plain percentiles, normal", plain)
    wins = partial(share_of_wins, "normal", trials=trials)
    for arms in (2, 4):
        show(f"a winner among {arms} equal arms", partial(wins, arms=arms))
    for lead in (0.5, 1, 2):
        show(f"a winner with a lead of {lead} standard deviations", partial(wins, lead=lead))


if __name__ == "__main__":
    print_tables()
