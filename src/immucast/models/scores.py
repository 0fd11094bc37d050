"""Scores of calls and of risks, for held-out predictions and for a new cohort's alike."""

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.benefit import Benefit, prevalence
from immucast.evaluate.calibration import calibration_line
from immucast.evaluate.hazard import by_horizon
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import METRICS
from immucast.families import Outcome
from immucast.models.risks import scarcity_at

COVERAGE = 0.95
GAIN = "net_benefit_gain"


def assess_calls(
    resamples: Resamples, predicted: Floats, thresholds: Floats | float
) -> dict[str, Estimate]:
    if not resamples.outcome.family.binary:
        return {}
    positive, called = resamples.outcome.values == 1, predicted > thresholds
    return {
        "sensitivity": resamples.share(called, positive),
        "specificity": resamples.share(~called, ~positive),
        "ppv": resamples.share(positive, called),
        "npv": resamples.share(~positive, ~called),
    }


def prediction_margin(outcome: Outcome, predicted: Floats) -> float | None:
    """Return the half-width of a 95% prediction interval, in units of the family's `error_scale`.

    It is the conformal quantile of the held-out errors, averaged over repeats. Under 19 samples
    that quantile does not exist, and the largest error stands in for it.
    """
    if not outcome.family.numeric:
        return None
    errors = np.abs(predicted - outcome.values) / outcome.family.error_scale(predicted)
    return float(np.quantile(errors, COVERAGE, axis=1, method="weibull").mean())


def risk_scores(resamples: Resamples, risks: Floats, horizon: float | None) -> dict[str, Estimate]:
    """Return the scores of probabilities that their family's own metrics leave out."""
    scores = {}
    if horizon is not None:
        scores["auc_at_horizon"] = resamples.estimate(METRICS["auroc"], risks)
        scores["brier_at_horizon"] = resamples.estimate(METRICS["brier"], risks)
    return scores | calibration_line(resamples, risks)


def cohort_risk_scores(
    resamples: Resamples, risks: Floats, threshold: float | None, horizon: float | None
) -> dict[str, Estimate]:
    """Score a new cohort's probabilities. With too few of either outcome, that is not done."""
    risks = risks[None]
    if horizon is not None:
        if scarcity_at(resamples.outcome, horizon):
            return {}
        resamples, rows = by_horizon(resamples, horizon)
        risks = risks[:, rows]
    if threshold is None:
        threshold = prevalence(resamples)
    benefit = Benefit.of(resamples, risks > threshold, threshold)
    return risk_scores(resamples, risks, horizon) | {GAIN: benefit.rival[1]}
