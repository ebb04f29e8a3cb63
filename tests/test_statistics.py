import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from disbench.bench.leaderboard import statistics
from disbench.bench.leaderboard.selection import by_other_seeds

samples = st.lists(st.floats(0, 1).map(lambda v: round(v, 6)), min_size=2, max_size=12).map(
    np.array
)


def test_the_classical_parts_match_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 1, 7), rng.normal(0, 3, 12).round()
    assert statistics.t_interval(a) == pytest.approx(
        tuple(stats.ttest_1samp(a, 0).confidence_interval())
    )
    assert statistics.welch(a, b) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert statistics.chance_of_beating(a.round(), b) == pytest.approx(
        stats.mannwhitneyu(a.round(), b).statistic / 84
    )
    assert statistics.holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


def test_on_two_modes_the_interval_is_clopper_and_pearsons():
    exact = stats.binomtest(7, 10).proportion_ci()
    assert statistics.unseen_seed_interval(np.repeat([0.0, 1.0], [3, 7]), 0, 1) == pytest.approx(
        tuple(exact), abs=0.015
    )


@given(samples, samples)
def test_intervals_hold_the_mean_and_ignore_order(scores, field):
    low, high = statistics.interval(scores, field)
    assert low - 1e-12 <= scores.mean() <= high + 1e-12
    assert statistics.interval(scores[::-1], field) == pytest.approx((low, high))


@given(st.lists(samples, min_size=2, max_size=5))
def test_the_best_mean_has_rank_one_and_tests_are_symmetric(methods):
    p_values, means = (
        statistics.pairwise(methods, [1] * len(methods)),
        np.array([m.mean() for m in methods]),
    )
    assert (
        np.array_equal(p_values, p_values.T)
        and statistics.ranks(means, p_values)[means.argmax()] == 1
    )


def test_one_seed_gives_no_interval_and_no_winner():
    assert np.isnan(statistics.interval(np.array([0.5]), np.array([0.0, 1.0]))).all()
    assert statistics.pairwise([np.array([0.9]), np.array([0.1])], [1, 1])[0, 1] == 1


def test_clear_differences_separate_and_negligible_ones_do_not():
    methods = [mean + 1e-6 * np.arange(5) for mean in (0.999, 0.998, 0.9, 0.5)]
    p_values = statistics.pairwise(methods, [1] * 4)
    assert statistics.ranks(np.mean(methods, 1), p_values).tolist() == [1, 1, 3, 4]


def test_an_erratic_method_does_not_pass_a_better_steady_one():
    methods = [0.99 + 1e-4 * np.arange(5), 0.9 + 1e-4 * np.arange(5), np.array([1, 1, 1, 0.1, 0.2])]
    assert statistics.ranks(
        np.mean(methods, 1), statistics.pairwise(methods, [1] * 3)
    ).tolist() == [1, 2, 2]


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_equal_bimodal_methods_are_rarely_separated(seeds):
    rng = np.random.default_rng(seeds)
    sweeps = rng.choice([0.6, 0.98], (400, 6, seeds)) + 0.005 * rng.normal(size=(400, 6, seeds))
    assert np.mean([statistics.pairwise(list(s), [1] * 6).min() < 0.05 for s in sweeps]) < 0.07


def test_intervals_cover_a_rare_mode():
    rng = np.random.default_rng(0)
    sweeps = np.where(rng.random((400, 6, 5)) < 0.2, 0.6, 1.0) + 0.005 * rng.normal(
        size=(400, 6, 5)
    )
    ends = np.array([statistics.interval(sweep[0], sweep.ravel()) for sweep in sweeps])
    assert np.mean((ends[:, 0] <= 0.92) & (ends[:, 1] >= 0.92)) > 0.93


@given(st.integers(0, 10**6))
def test_a_seeds_own_scores_do_not_choose_its_setting(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random((6, 4)).round(1)
    chosen = by_other_seeds(scores)[0]
    scores[:, 0] = rng.random(6)
    assert by_other_seeds(scores)[0] == chosen


@pytest.mark.parametrize("seeds", [5, 50])
def test_twenty_equal_settings_do_not_outrank_one(seeds):
    rng = np.random.default_rng(0)
    leads, wins = [], []
    for scores in rng.normal(0.5, 0.1, (1000, 21, seeds)):
        tuned, single = scores[by_other_seeds(scores[:20]), range(seeds)], scores[20]
        p_value = statistics.pairwise(
            [tuned, single], [statistics.selection_inflation(scores[:20], tuned), 1]
        )[0, 1]
        leads.append(tuned.mean() - single.mean())
        wins.append(p_value < 0.05)
    assert abs(np.mean(leads)) < 0.007 and np.mean(wins) < 0.06
