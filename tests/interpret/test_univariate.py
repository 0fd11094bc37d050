import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from immucast.families import FAMILIES, Outcome
from immucast.interpret.univariate import univariate_tests

N = 36
ALONE = np.arange(N).astype(str)
SUBJECT = np.repeat(np.arange(24), 3)


def values_with_gaps_and_ties():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(N, 8)).round(1)
    return np.where(rng.random(values.shape) < 0.1, np.nan, values)


def classes(labels):
    count = int(labels.max()) + 1
    return Outcome(
        "y", FAMILIES["binomial" if count == 2 else "multinomial"], labels * 1.0, (*"abc"[:count],)
    )


def test_a_measurement_gets_spearman_and_benjamini_hochberg():
    values, y = values_with_gaps_and_ties(), np.arange(N) // 2 * 1.0
    tests = univariate_tests(values, Outcome("y", FAMILIES["gaussian"], y), ALONE)
    oracle = np.array([stats.spearmanr(x, y, nan_policy="omit") for x in values.T])
    assert_allclose(np.column_stack([tests.effect, tests.p_value]), oracle)
    assert_allclose(tests.q_value, stats.false_discovery_control(oracle[:, 1]))


def test_two_classes_get_the_rank_sum_test_and_auroc():
    values, y = values_with_gaps_and_ties(), np.arange(N) % 2
    tests = univariate_tests(values, classes(y), ALONE)
    oracle = stats.mannwhitneyu(values[y == 1], values[y == 0], nan_policy="omit")
    pairs = np.isfinite(values[y == 1]).sum(0) * np.isfinite(values[y == 0]).sum(0)
    assert_allclose(tests.p_value, oracle.pvalue)
    assert_allclose(tests.effect, oracle.statistic / pairs)


def test_several_classes_get_kruskal_wallis():
    values, y = values_with_gaps_and_ties(), np.arange(N) % 3
    oracle = stats.kruskal(*(values[y == k] for k in range(3)), nan_policy="omit")
    assert_allclose(univariate_tests(values, classes(y), ALONE).p_value, oracle.pvalue)


def test_log_rank_scores_sum_to_the_log_rank_statistic():
    time, event = np.array([1.0, 2, 2, 3, 4]), np.array([1.0, 1, 0, 0, 1])
    hazard = np.array([1 / 5, 1 / 5 + 1 / 4, 1 / 5 + 1 / 4, 1 / 5 + 1 / 4, 1 / 5 + 1 / 4 + 1])
    assert_allclose(Outcome("t", FAMILIES["cox"], time, event=event).targets, event - hazard)


@pytest.mark.parametrize(
    "outcome",
    [
        Outcome("between", FAMILIES["gaussian"], SUBJECT * 1.0),
        Outcome("within", FAMILIES["gaussian"], np.arange(72) % 3 * 1.0),
        classes(SUBJECT % 2),
        classes(SUBJECT % 3),
        Outcome("time", FAMILIES["cox"], SUBJECT + 1.0, event=SUBJECT % 2 * 1.0),
    ],
    ids=["between", "within", "binomial", "multinomial", "cox"],
)
def test_noise_that_repeats_within_subjects_is_significant_one_time_in_twenty(outcome):
    rng = np.random.default_rng(1)
    values = 2 * rng.normal(size=(24, 4000))[SUBJECT] + rng.normal(size=(72, 4000))
    values[:, 0] = outcome.values + 0.1 * rng.normal(size=72)
    tests = univariate_tests(values, outcome, SUBJECT.astype(str))
    assert 0.035 < np.mean(tests.p_value < 0.05) < 0.07
    assert tests.p_value[0] < 0.01


@pytest.mark.parametrize("subjects", [ALONE, (np.arange(N) // 2).astype(str)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_constant_or_empty_feature_has_no_test(subjects, n_classes):
    values = np.column_stack([np.ones(N), np.full(N, np.nan), np.arange(N) ** 2 % 7])
    assert univariate_tests(values, classes(np.arange(N) % n_classes), subjects).order.tolist() == [
        2
    ]
