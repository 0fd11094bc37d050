"""Adjusted tests of single features and of groups, against limma and against chance.

The R values are those of limma 3.54.1, on the ranks of `example()`:

    design <- model.matrix(~ age + sex + y)
    fit <- lmFit(ranks, design)
    t <- fit$coef[, 4] / fit$stdev.unscaled[, 4] / fit$sigma
    2 * pt(-abs(t), fit$df.residual)
    roast(ranks, set, design, 4, set.statistic = "msq", nrot = 99999)$p.value["Mixed", 2]
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.evaluate.stats import ranks
from immucast.families import FAMILIES, Outcome
from immucast.interpret.group_test import group_tests
from immucast.interpret.univariate import TESTS, adjusted_tests

N = 40
ALONE = np.arange(N).astype(str)
SETS = [list(range(start, start + 10)) for start in range(0, 40, 10)]


def example():
    """Four sets of ten correlated features. All follow age, and the first two the outcome."""
    rng = np.random.RandomState(3)
    age, sex = rng.normal(size=N), np.arange(N) % 2
    y = age + rng.normal(size=N)
    values = np.repeat(rng.normal(size=(N, 4)), 10, axis=1) + rng.normal(size=(N, 40))
    values += age[:, None] + np.outer(y - age, np.repeat([0.6, 0.3, 0, 0], 10))
    return values, Outcome("y", FAMILIES["gaussian"], y), np.column_stack([ranks(age), sex])


def three_classes(outcome):
    return Outcome("y", FAMILIES["multinomial"], (ranks(outcome.values) - 1) // 14, ("a", "b", "c"))


def with_gaps(values):
    gappy = values.copy()
    gappy[:7, 0], gappy[10:30:2, 10] = np.nan, np.nan
    return gappy[:, ::10]


def test_adjusted_tests_equal_limma_s_ordinary_t_even_with_gaps():
    values, outcome, covariates = example()
    tests = adjusted_tests(with_gaps(values), outcome, ALONE, covariates)
    assert_allclose(
        tests.p_value, [0.00526154973, 0.19066068406, 0.42827809954, 0.06712108445], rtol=1e-6
    )
    # t / sqrt(t^2 + df)
    assert_allclose(tests.effect, [0.4888490, 0.2548190, -0.1323569, -0.3001420], rtol=1e-6)


def test_adjusted_tests_of_three_classes_equal_r_s_anova():
    values, outcome, covariates = example()
    tests = adjusted_tests(with_gaps(values), three_classes(outcome), ALONE, covariates)
    # anova(lm(feature ~ age + sex + factor(class)))
    assert_allclose(
        tests.p_value, [0.0364780675, 0.2606772671, 0.5228776255, 0.0140341282], rtol=1e-6
    )


def test_a_feature_that_is_a_covariate_has_no_adjusted_test():
    values, outcome, covariates = example()
    values[:, 0] = np.exp(covariates[:, 0])
    assert 0 not in adjusted_tests(values, outcome, ALONE, covariates).order


def test_group_tests_agree_with_roast():
    values, outcome, covariates = example()
    _, p_value = group_tests(values, ranks(outcome.values)[:, None], SETS, ALONE, covariates)
    # Both are simulated, and roast rotates where this shuffles.
    assert_allclose(p_value, [0.00291, 0.00032, 0.4957, 0.06557], rtol=0.1, atol=0.001)


def null_study(design, rng, n_groups=20, size=20):
    """Features correlate by 0.5 in a group and follow the subject, but never the outcome."""
    subjects, visits = (12, 4) if "visits" in design else (N, 1)
    n, p = subjects * visits, n_groups * size

    def features(rows):
        shared = np.repeat(rng.normal(size=(rows, n_groups)), size, axis=1)
        return shared + rng.normal(size=(rows, p))

    drift = features(n).reshape(subjects, visits, p).cumsum(axis=1).reshape(n, p)
    values = drift + np.repeat(features(subjects), visits, axis=0)
    family, y, covariates = "gaussian", rng.normal(size=n), np.empty((n, 0))
    if design == "rare class":
        family, y, values = "binomial", (np.arange(n) < 6) * 1.0, np.maximum(values, 1)
    elif design == "covariate":
        age = rng.normal(size=(n, 1))
        y, values, covariates = y + age[:, 0], values + age, ranks(age)
    elif design == "visits, one outcome":
        y = np.repeat(y[:subjects], visits)
    elif design == "visits over time":
        y = np.tile(np.arange(visits), subjects) + np.repeat(y[:subjects], visits)
    elif design == "visits of four classes":
        family, y = "multinomial", np.tile(np.arange(4.0), subjects)
    outcome = Outcome("y", FAMILIES[family], y)
    groups = np.arange(p).reshape(n_groups, size).tolist()
    scores = TESTS[outcome.family.test].scores(outcome)
    return values, scores, groups, np.repeat(np.arange(subjects), visits).astype(str), covariates


DESIGNS = (
    *("plain", "rare class", "covariate"),
    *("visits, one outcome", "visits over time", "visits of four classes"),
)


@pytest.mark.parametrize("design", DESIGNS)
def test_one_null_group_in_twenty_is_significant(design):
    rng = np.random.default_rng(0)
    found = [group_tests(*null_study(design, rng), seed=at, draws=199)[1] for at in range(30)]
    assert 0.02 < np.mean(np.array(found) <= 0.05) < 0.08


def test_a_change_within_subjects_is_found_beneath_their_differences():
    rng = np.random.default_rng(1)
    values, scores, groups, subjects, none = null_study("visits of four classes", rng)
    values += 20 * np.repeat(rng.normal(size=(12, 1)), 4, axis=0)
    values[:, groups[0]] += 6 * scores[:, :1]
    _, p_value = group_tests(values, scores, groups, subjects, none, draws=1999)
    assert p_value[0] == p_value.min() < 0.005


def test_a_difference_between_cohorts_is_no_association():
    values, outcome, _ = example()
    cohort = np.arange(N) % 2
    values, scores = values[::-1] + 5 * cohort[:, None], (outcome.values + 9 * cohort)[:, None]
    mixed = group_tests(values, scores, SETS, ALONE, np.empty((N, 0)), draws=199)[1]
    apart = group_tests(values, scores, SETS, ALONE, cohort[:, None], cohort, draws=199)[1]
    assert mixed.max() < 0.01 < apart.min()
