import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import immucast
from immucast.evaluate.intervals import Resamples
from immucast.evaluate.metrics import METRICS
from immucast.families import BINOMIAL, COX, Outcome
from immucast.interpret.curves import kaplan_meier
from immucast.models.assessment import assess
from immucast.models.scores import assess_calls

QUICK = {"l1_ratios": [1], "repeats": 1, "jobs": 1}


def resamples(cases, controls):
    y = np.repeat([1.0, 0.0], [cases, controls])
    outcome = Outcome("y", BINOMIAL, y, ("no", "yes"))
    return Resamples.draw(outcome, np.arange(len(y)).astype(str), fitted=False)


@given(cases=st.integers(1, 12), share=st.floats(0, 1))
def test_a_rates_interval_is_never_narrower_than_the_exact_one(cases, share):
    found = round(share * cases)
    called = (np.arange(cases + 100) < found)[None]
    sensitivity = assess_calls(resamples(cases, 100), called * 1.0, 0.5)["sensitivity"]
    exact = binomtest(found, cases).proportion_ci()
    assert sensitivity.low <= exact.low + 1e-9 and sensitivity.high >= exact.high - 1e-9


def test_three_of_three_cases_give_a_sensitivity_from_0_29():
    drawn = resamples(3, 97)
    sensitivity = assess_calls(drawn, drawn.outcome.values[None], 0.5)["sensitivity"]
    assert (sensitivity.low, sensitivity.high) == pytest.approx((0.2924, 1), abs=1e-4)


@pytest.mark.parametrize("metric", ["auroc", "auprc"])
def test_a_perfect_ranking_of_few_cases_is_less_sure_than_one_of_many(metric):
    few, many = (
        one.estimate(METRICS[metric], one.outcome.values[None])
        for one in (resamples(3, 97), resamples(50, 50))
    )
    assert few.low < 0.75 and 0.9 < many.low < 1


def test_a_survival_band_is_open_before_the_first_event():
    outcome = Outcome("t", COX, np.arange(1.0, 6), event=np.array([0.0, 0, 1, 1, 1]))
    curve = kaplan_meier(outcome, Resamples.draw(outcome, np.arange(5).astype(str)).weights)
    assert curve.surviving[2] == 1 and curve.low[2] == pytest.approx(0.025 ** (1 / 4))
    assert curve.surviving[-1] == 0 and curve.high[-1] > 0.4


def test_the_commonest_class_scores_its_share_of_the_samples():
    y = np.repeat(list("abcd"), [11, 10, 10, 11])
    X = np.random.default_rng(0).normal(size=(42, 5))
    scores = immucast.cross_validate(X, y, n_lambdas=2, **QUICK).scores
    assert scores.loc["baseline", "accuracy"] == pytest.approx(11 / 42)
    assert scores.loc["baseline", "balanced_accuracy"] == pytest.approx(1 / 4)


@pytest.mark.parametrize("grid", [{"n_lambdas": 1}, {"n_lambdas": 2, "lambda_min_ratio": 0.999}])
def test_an_empty_model_under_leave_one_out_is_no_perfect_classifier(grid):
    X, y = np.random.default_rng(0).normal(size=(20, 8)), np.arange(20) % 2
    search = immucast.cross_validate(X, y, folds=20, **grid, **QUICK)
    table = search.predictions
    assert np.mean(table["predicted_class"].astype(int) == table["observed"]) < 0.8
    assert assess(search).calls == {}
    assert any("artefact" in note for note in search.notes)
