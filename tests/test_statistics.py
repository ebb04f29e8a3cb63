import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from disbench.bench.leaderboard import statistics
from disbench.bench.leaderboard.selection import by_other_seeds

score = st.floats(0, 1).map(lambda value: round(value, 6))
samples = st.lists(score, min_size=2, max_size=12).map(np.array)


def seeds(scores, inflation=1.0):
    return statistics.Seeds(np.array(scores), np.zeros(len(scores), bool), inflation)


def ranked(methods):
    return statistics.rank([seeds(scores) for scores in methods])


def test_the_classical_parts_match_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 1, 7), rng.normal(0, 3, 12).round()
    assert statistics.t_interval(a) == pytest.approx(
        tuple(stats.ttest_1samp(a, 0).confidence_interval())
    )
    assert ranked([a, b]).p_values[0, 1] == pytest.approx(
        stats.ttest_ind(a, b, equal_var=False).pvalue
    )
    assert statistics.chance_of_beating(a.round(), b) == pytest.approx(
        stats.mannwhitneyu(a.round(), b).statistic / 84
    )
    assert statistics.holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


@given(samples)
def test_an_interval_holds_the_mean_and_ignores_order(scores):
    low, high = statistics.t_interval(scores)
    assert low - 1e-12 <= scores.mean() <= high + 1e-12
    assert statistics.t_interval(scores[::-1]) == (low, high)


@given(st.lists(samples, min_size=2, max_size=5))
def test_ranks_follow_the_means_and_the_leader_is_not_behind(methods):
    ranking, means = ranked(methods), np.array([statistics.mean(m) for m in methods])
    assert ranking.ranks.tolist() == [1 + (means > mean).sum() for mean in means]
    assert np.array_equal(ranking.p_values, ranking.p_values.T)
    assert not ranking.behind_leader[ranking.ranks == 1].any()


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_seeds_separate_nothing(count):
    assert not ranked([[0.9, 0.901][:count], [0.1, 0.101][:count]]).behind_leader.any()
    assert np.isnan(statistics.t_interval(np.array([0.5]))).all()


def test_five_seeds_separate_a_clear_leader_from_fifteen_rivals():
    good, bad = [0.99, 0.98, 0.985, 0.995, 0.975], [0.01, 0.02, 0.015, 0.012, 0.018]
    assert ranked([good] + [bad] * 15).behind_leader.tolist() == [False] + [True] * 15


def test_each_rival_that_is_ruled_out_eases_the_correction_for_the_rest():
    corrected = statistics.against_leader(np.array([0.04, 0.001, 0.01]))
    assert corrected == pytest.approx([0.04 * 1, 0.001 * 6, 0.01 * 3])


def test_methods_without_spread_are_separated_unless_they_are_equal():
    methods = [[0.3] * 3, [0.1 + 0.2] * 3, [0.2] * 3]
    assert ranked(methods).behind_leader.tolist() == [False, False, True]


@pytest.mark.parametrize("count", [5, 10])
@pytest.mark.parametrize("bad_share", [0, 0.1, 0.5])
def test_equal_methods_are_rarely_separated_from_their_leader(count, bad_share):
    rng, shape = np.random.default_rng(count), (400, 6, count)
    sweeps = np.where(rng.random(shape) < bad_share, 0.6, 0.98) + 0.005 * rng.normal(size=shape)
    assert np.mean([ranked(sweep).behind_leader.any() for sweep in sweeps]) < 0.07


@given(st.integers(0, 10**6))
def test_a_seeds_own_scores_do_not_choose_its_setting(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random((6, 4)).round(1)
    chosen = by_other_seeds(scores)[0]
    scores[:, 0] = rng.random(6)
    assert by_other_seeds(scores)[0] == chosen


@pytest.mark.parametrize("count", [5, 50])
def test_twenty_equal_settings_do_not_outrank_one(count):
    rng = np.random.default_rng(0)
    leads, wins = [], []
    for scores in rng.normal(0.5, 0.1, (1000, 21, count)):
        tuned, single = scores[by_other_seeds(scores[:20]), range(count)], scores[20]
        inflation = statistics.selection_inflation(scores[:20], tuned)
        leads.append(tuned.mean() - single.mean())
        wins.append(statistics.rank([seeds(tuned, inflation), seeds(single)]).behind_leader.any())
    assert abs(np.mean(leads)) < 0.007 and np.mean(wins) < 0.06
