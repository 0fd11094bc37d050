import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import confusion_matrix, roc_auc_score

from immucast.evaluate.intervals import Resamples
from immucast.families import FAMILIES, Outcome
from immucast.interpret.curves import calibration, confusion, kaplan_meier, risk_groups, roc


def resamples(outcome):
    return Resamples.draw(outcome, np.arange(len(outcome.values)).astype(str))


@given(seed=st.integers(0, 2**32 - 1), digits=st.integers(0, 3))
def test_the_mean_roc_curve_rises_and_has_the_mean_auroc(seed, digits):
    positive = np.arange(17) % 3 == 0
    scores = np.random.default_rng(seed).random((3, 17)).round(digits)
    curve = roc(positive, scores)
    assert curve.area == pytest.approx(np.mean([roc_auc_score(positive, one) for one in scores]))
    assert np.diff(curve.true_positive).min() > -1e-12


@given(seed=st.integers(0, 2**32 - 1))
def test_kaplan_meier_equals_scipy_with_tied_times(seed):
    rng = np.random.default_rng(seed)
    time, event = rng.integers(1, 12, 30) * 1.0, rng.random(30) < 0.6
    curve = kaplan_meier(Outcome("t", FAMILIES["cox"], time, event=event * 1.0), np.ones((1, 30)))
    oracle = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf
    assert_allclose(curve.surviving, oracle.evaluate(curve.times), atol=1e-12)
    assert set(curve.times[curve.censored]) == set(time[~event])


def test_another_cohort_is_split_at_the_reference_median():
    outcome = Outcome("t", FAMILIES["cox"], np.arange(1.0, 7), event=np.ones(6))
    groups = risk_groups(resamples(outcome), np.array([[9.0, 8, 7, 6, 5, 0]]), np.ones((1, 3)))
    assert groups["Low risk"].followed.tolist() == [6]
    assert groups["High risk"].followed.tolist() == [1, 2, 3, 4, 5]


def test_calibration_tells_true_probabilities_from_halved_ones():
    rng = np.random.default_rng(0)
    chance = rng.random(3000)
    positive = rng.random(3000) < chance
    draws = resamples(Outcome("y", FAMILIES["binomial"], positive * 1.0, ("no", "yes")))
    assert all(one.low < x < one.high for x, one in calibration(positive, chance[None], draws))
    assert all(x < one.low for x, one in calibration(positive, chance[None] / 2, draws)[1:])


def test_a_small_bin_without_a_case_keeps_a_wide_interval():
    positive = np.arange(36) >= 30
    draws = resamples(Outcome("y", FAMILIES["binomial"], positive * 1.0, ("no", "yes")))
    _, lowest = calibration(positive, np.linspace(0, 1, 36)[None], draws)[0]
    assert lowest.value == 0
    assert lowest.high > 3 / 18


def test_confusion_is_the_mean_of_the_repeats_matrices():
    y, probabilities = np.arange(20) % 3, np.random.default_rng(0).random((2, 20, 3))
    oracle = np.mean([confusion_matrix(y, one.argmax(axis=1)) for one in probabilities], axis=0)
    assert_allclose(
        confusion(Outcome("y", FAMILIES["multinomial"], y * 1.0, (*"abc",)), probabilities), oracle
    )
    assert_allclose(confusion(None, probabilities), [oracle.sum(axis=0)])
