import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from immucast.evaluate import stats
from immucast.evaluate.metrics import METRICS
from immucast.families import FAMILIES, Outcome


@pytest.fixture(scope="module", params=["committed", "with the real data"])
def oracle(request):
    if request.param == "committed":
        return json.loads((Path(__file__).parent / "oracles/stats.json").read_text())
    return json.loads((request.getfixturevalue("data") / "oracles/stats/cases.json").read_text())


def assert_tails(result, expected):
    found = [result.p_value, result.p_less, result.p_greater]
    wanted = [expected[side] for side in ("two_sided", "less", "greater")]
    assert_allclose(found, wanted, rtol=1e-9, atol=1e-14)


def test_correlations_match_r(oracle):
    for case in oracle["correlation"]:
        x, y = case["x"], case["y"]
        linear = stats.pearson(x, y)
        assert_allclose(linear.statistic, case["pearson"]["r"])
        assert_tails(linear, case["pearson"]["p"])
        assert_allclose(stats.spearman(x, y).statistic, case["spearman"]["rho"])
        assert_tails(stats.spearman(x, y), case["spearman"]["p_default"])
        assert_tails(stats.spearman(x, y, "t"), case["spearman"]["p_t"])


def test_rank_sums_match_r(oracle):
    for case in oracle["rank_sum"]:
        result = stats.rank_sum(case["x"], case["y"])
        assert result.statistic == case["U"]
        assert_tails(result, case["p_default"])


def test_aurocs_intervals_and_paired_tests_match_proc(oracle):
    for case in oracle["auroc"]:
        for name in "ab":
            scores, wanted = case[f"score_{name}"], case[name]
            assert_allclose(stats.auroc(case["y"], scores), wanted["auc"])
            assert_allclose(stats.auroc_interval(case["y"], scores), wanted["ci95"])
        paired = stats.compare_aurocs(case["y"], case["score_a"], case["score_b"])
        assert_allclose([paired.statistic, paired.p_value], [case["z"], case["p"]])


def test_concordance_matches_the_survival_package(oracle):
    for case in oracle["concordance"]:
        time, event, risk = (np.array(case[name], float) for name in ("time", "event", "risk"))
        found = METRICS["concordance"](Outcome("time", FAMILIES["cox"], time, event=event), risk)
        assert_allclose(found, case["c_index"])


def test_adjusted_p_values_match_r(oracle):
    for case in oracle["p_adjust"]:
        p, wanted = (np.array(case[key], dtype=float, ndmin=1) for key in ("p", "bh"))
        assert_allclose(stats.p_adjust(p), wanted)


@given(seed=st.integers(0, 2**32 - 1), n=st.integers(8, 30), digits=st.sampled_from([0, 8]))
def test_columns_with_gaps_are_tested_as_their_complete_rows_alone(seed, n, digits):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, 4)).round(digits), rng.normal(size=n)
    X[rng.integers(n, size=4), [0, 0, 1, 2]] = np.nan
    assert_allclose(stats.ranks(X), scipy.stats.rankdata(X, axis=0, nan_policy="omit"))
    first = np.arange(n) % 2 == 0
    for test in (
        lambda x, rows: stats.pearson(x, y[rows]),
        lambda x, rows: stats.spearman(x, y[rows]),
        lambda x, rows: stats.rank_sum(x[first[rows]], x[~first[rows]]),
    ):
        together = test(X, slice(None))
        for column, seen in enumerate(~np.isnan(X.T)):
            alone = test(X[seen, column], seen)
            assert_allclose(together.statistic[column], alone.statistic, atol=1e-12)
            assert_allclose(together.p_value[column], alone.p_value, atol=1e-7)


@pytest.mark.filterwarnings("error")
def test_a_constant_or_empty_column_has_no_result():
    X = np.column_stack([np.full(7, 0.1), np.full(7, np.nan)])
    y = np.arange(7.0)
    for result in (stats.pearson(X, y), stats.spearman(X, y), stats.rank_sum(X[:3], X[3:])):
        assert np.isnan(result.p_value).all()
    assert np.isnan(stats.auroc(np.ones(7), y))


def test_what_predict_and_score_use_does_not_load_the_slow_libraries():
    program = (
        "import sys, immucast.interpret.maps, immucast.evaluate.stats as stats;"
        "stats.spearman([1, 2, 4], [1, 3, 2], 't');"
        "assert not {'scipy.stats', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_permutation_p_value_counts_the_real_arrangement_and_its_ties():
    assert stats.permutation_p_value(2, np.array([0, 1, 2, 3])) == 3 / 5
    assert stats.permutation_p_value(9, np.zeros(19)) == 1 / 20
    assert stats.permutation_p_value(np.nan, np.zeros(19)) == 1


def test_repeated_visits_do_not_make_noise_significant():
    rng, subject = np.random.default_rng(0), np.arange(20).repeat(4)
    pairs = rng.normal(size=(1000, 2, 20))[..., subject] + 0.3 * rng.normal(size=(1000, 2, 80))
    assert np.mean(stats.pearson(pairs[:, 0].T, pairs[:, 1].T).p_greater < 0.05) > 0.15
    found = [stats.clustered_association(x, y, subject).p_greater for x, y in pairs]
    assert 0.03 < np.mean(np.less(found, 0.05)) < 0.07
    assert stats.clustered_association(pairs[0, 0], pairs[0].sum(axis=0), subject).p_greater < 0.01
