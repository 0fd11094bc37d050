import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr
from sklearn import metrics as oracle

from immucast.evaluate.intervals import Resamples
from immucast.evaluate.metrics import METRICS, metrics_of
from immucast.families import FAMILIES, Outcome

seeds = st.integers(0, 2**32 - 1)


def score(outcome, predicted):
    return {metric.name: metric(outcome, predicted) for metric in metrics_of(outcome.family)}


def two_classes(rng, n=30):
    y = rng.permutation(np.arange(n) % 3 == 0).astype(float)
    return Outcome("y", FAMILIES["binomial"], y, ("no", "yes")), rng.integers(1, 10, n) / 10


@given(seeds)
def test_numeric_scores_match_scikit_learn_and_scipy(seed):
    y, predicted = np.random.default_rng(seed).normal(1e4, 1, (2, 25))
    assert score(Outcome("y", FAMILIES["gaussian"], y), predicted) == pytest.approx(
        {
            "rmse": oracle.root_mean_squared_error(y, predicted),
            "mae": oracle.mean_absolute_error(y, predicted),
            "r2": oracle.r2_score(y, predicted),
            "pearson": pearsonr(y, predicted)[0],
            "spearman": spearmanr(y, predicted)[0],
        }
    )


@given(seeds)
def test_class_scores_match_scikit_learn_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    outcome, predicted = two_classes(rng)
    y, weights = outcome.values, rng.exponential(size=(1, 30))
    found = score(outcome, predicted)
    assert found["log_loss"] == pytest.approx(oracle.log_loss(y, predicted))
    assert found["brier"] == pytest.approx(oracle.brier_score_loss(y, predicted))
    for ours, theirs in (
        (METRICS["auroc"], oracle.roc_auc_score),
        (METRICS["auprc"], oracle.average_precision_score),
    ):
        expected = theirs(y, predicted, sample_weight=weights[0])
        assert ours.weighted(outcome, predicted, weights)[0] == pytest.approx(expected)


def test_scores_of_several_classes_and_counts_match_scikit_learn():
    rng = np.random.default_rng(0)
    y, chances = np.arange(40) % 5 % 3.0, rng.dirichlet(np.ones(3), 40)
    found = score(Outcome("y", FAMILIES["multinomial"], y, tuple("abc")), chances)
    assert found["auroc"] == pytest.approx(oracle.roc_auc_score(y, chances, multi_class="ovr"))
    balanced = oracle.balanced_accuracy_score(y, chances.argmax(axis=1))
    assert found["balanced_accuracy"] == pytest.approx(balanced)
    deviance = score(Outcome("y", FAMILIES["poisson"], y), chances[:, 0])["deviance"]
    assert deviance == pytest.approx(oracle.mean_poisson_deviance(y, chances[:, 0]))


@given(seeds)
def test_weighting_a_subject_twice_equals_listing_it_twice_in_concordance(seed):
    rng = np.random.default_rng(seed)
    time, risk, copies = rng.integers(1, 6, (3, 20))
    event = np.arange(20) % 2.0
    outcome = Outcome("y", FAMILIES["cox"], time.astype(float), event=event)
    rows = np.repeat(np.arange(20), copies)
    expected = METRICS["concordance"](outcome.take(rows), risk[rows])
    assert METRICS["concordance"].weighted(outcome, risk, copies[None] * 1.0)[0] == pytest.approx(
        expected
    )


def test_neither_repeats_nor_copied_visits_narrow_an_interval():
    y, predicted = np.random.default_rng(0).normal(size=(2, 20))
    subjects = np.arange(20).astype(str)
    once = Resamples.draw(Outcome("y", FAMILIES["gaussian"], y), subjects).estimate(
        METRICS["rmse"], predicted[None]
    )
    copied = Resamples.draw(Outcome("y", FAMILIES["gaussian"], np.tile(y, 3)), np.tile(subjects, 3))
    thrice = copied.estimate(METRICS["rmse"], np.tile(predicted, (5, 3)))
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_a_perfect_auroc_still_has_an_interval():
    outcome, _ = two_classes(np.random.default_rng(0))
    resamples = Resamples.draw(outcome, np.arange(30).astype(str))
    estimate = resamples.estimate(METRICS["auroc"], outcome.values[None])
    assert estimate.value == 1
    assert 0.6 < estimate.low < 0.95


def test_metrics_can_be_pickled_with_the_fit_that_holds_them():
    assert pickle.loads(pickle.dumps(METRICS)) == METRICS
