"""Scores of predictions, each under many weightings of the samples at once.

Predictions are on the outcome's scale: a value, a mean count, a log relative hazard, the positive
class's probability, or samples × classes probabilities. Weights are resamples × samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, softmax, xlogy

from immucast.arrays import Bools, Floats
from immucast.evaluate.stats import comparable_pairs, ranks
from immucast.study import Family, Outcome

LARGEST_LOG_COUNT = 50.0  # Far past any count, and its square is still finite.


def respond(family: Family, linear: Floats) -> Floats:
    """Turn linear predictors, whose last axis is the classes', into predictions."""
    if family == "multinomial":
        return softmax(linear, axis=-1)
    linear = linear[..., 0]
    if family == "poisson":
        return np.exp(np.minimum(linear, LARGEST_LOG_COUNT))
    return expit(linear) if family == "binomial" else linear


def deviances(outcome: Outcome, predicted: Floats) -> Floats:
    """Return each sample's deviance. Predictions may have leading axes."""
    y = outcome.values
    if outcome.family == "gaussian":
        return (predicted - y) ** 2
    if outcome.family == "poisson":
        return 2 * (xlogy(y, y) - y * np.log(np.maximum(predicted, 1e-300)) - y + predicted)
    if outcome.family == "binomial":
        likelihood = np.where(y == 1, predicted, 1 - predicted)
    else:
        likelihood = predicted[..., np.arange(len(y)), y.astype(int)]
    return -2 * np.log(np.maximum(likelihood, 1e-15))


def mean(values: Floats | Bools, weights: Floats) -> Floats:
    return weights @ values / weights.sum(axis=1)


def rmse(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return np.sqrt(mean((predicted - outcome.values) ** 2, weights))


def mae(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return mean(np.abs(predicted - outcome.values), weights)


def covariance(a: Floats, b: Floats, weights: Floats) -> Floats:
    a, b = a - np.median(a), b - np.median(b)
    return mean(a * b, weights) - mean(a, weights) * mean(b, weights)


def r2(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    variance = covariance(outcome.values, outcome.values, weights)
    return 1 - rmse(outcome, predicted, weights) ** 2 / variance


def correlation(a: Floats, b: Floats, weights: Floats) -> Floats:
    spread = np.sqrt(covariance(a, a, weights) * covariance(b, b, weights))
    return np.clip(covariance(a, b, weights) / spread, -1, 1)


def pearson(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return correlation(outcome.values, predicted, weights)


def spearman(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return correlation(ranks(outcome.values), ranks(predicted), weights)


def deviance(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return mean(deviances(outcome, predicted), weights)


def log_loss(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return deviance(outcome, predicted, weights) / 2


def brier(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return rmse(outcome, predicted, weights) ** 2


def levels(positive: Bools, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weight of positives and of negatives at each distinct score, highest first."""
    order = np.argsort(-scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=np.inf))
    weights, positive = weights[:, order], positive[order]
    return (
        np.add.reduceat(weights * positive, starts, axis=1),
        np.add.reduceat(weights * ~positive, starts, axis=1),
    )


def auroc(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    """With several classes, the mean over classes of each against the rest."""
    areas = []
    for label, scores in enumerate(predicted.T) if predicted.ndim == 2 else [(1, predicted)]:
        hits, misses = levels(outcome.values == label, scores, weights)
        above = hits.cumsum(axis=1) - hits / 2
        areas.append((above * misses).sum(axis=1) / (hits.sum(axis=1) * misses.sum(axis=1)))
    return np.mean(areas, axis=0)


def auprc(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    """Average precision."""
    hits, misses = levels(outcome.values == 1, predicted, weights)
    precision = hits.cumsum(axis=1) / (hits + misses).cumsum(axis=1)
    return np.nansum(precision * hits, axis=1) / hits.sum(axis=1)


def accuracy(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    return mean(predicted.argmax(axis=1) == outcome.values, weights)


def balanced_accuracy(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    members = (outcome.values == label for label in np.unique(outcome.values))
    return np.mean([accuracy(outcome, predicted, weights * rows) for rows in members], axis=0)


def concordance(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    """Harrell's C, where a higher prediction means an earlier event."""
    event = outcome.event == 1
    comparable = comparable_pairs(outcome.values, event)[event]
    agreeing = comparable * (np.sign(predicted[event, None] - predicted) + 1) / 2
    first = weights[:, event]
    return (first @ agreeing * weights).sum(axis=1) / (first @ comparable * weights).sum(axis=1)


def call_rates(outcome: Outcome, called: Bools, weights: Floats) -> dict[str, Floats]:
    """Score the calls of a two-class model."""
    positive = outcome.values == 1
    return {
        "sensitivity": mean(called, weights * positive),
        "specificity": mean(~called, weights * ~positive),
        "ppv": mean(positive, weights * called),
        "npv": mean(~positive, weights * ~called),
    }


@dataclass(frozen=True, slots=True)
class Metric:
    """A named score. `kind` gives its range and its direction: only a loss is better when low.

    A metric that `ranks` depends on how predictions vary, not on their level.
    """

    label: str
    kind: Literal["loss", "share", "correlation", "explained"]
    compute: Callable[[Outcome, Floats, Floats], Floats]
    ranks: bool = False

    @property
    def name(self) -> str:
        return self.compute.__name__

    @property
    def sign(self) -> int:
        """+1 where higher is better, else -1."""
        return -1 if self.kind == "loss" else 1

    def __call__(self, outcome: Outcome, predicted: Floats) -> float:
        """Return the plain score, or NaN where it is undefined."""
        return float(self.weighted(outcome, predicted, np.ones((1, len(predicted))))[0])

    def weighted(self, outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.compute(outcome, predicted, weights)


RMSE = Metric("RMSE", "loss", rmse)
MAE = Metric("Mean absolute error", "loss", mae)
R2 = Metric("R²", "explained", r2)
PEARSON = Metric("Pearson r", "correlation", pearson, ranks=True)
SPEARMAN = Metric("Spearman ρ", "correlation", spearman, ranks=True)
DEVIANCE = Metric("Deviance", "loss", deviance)
LOG_LOSS = Metric("Log loss", "loss", log_loss)
BRIER = Metric("Brier score", "loss", brier)
AUROC = Metric("AUROC", "share", auroc, ranks=True)
AUPRC = Metric("AUPRC", "share", auprc, ranks=True)
ACCURACY = Metric("Accuracy", "share", accuracy)
BALANCED_ACCURACY = Metric("Balanced accuracy", "share", balanced_accuracy)
CONCORDANCE = Metric("Concordance", "share", concordance, ranks=True)

METRICS: dict[Family, tuple[Metric, ...]] = {
    "gaussian": (RMSE, MAE, R2, PEARSON, SPEARMAN),
    "binomial": (AUROC, AUPRC, LOG_LOSS, BRIER),
    "multinomial": (ACCURACY, BALANCED_ACCURACY, AUROC, LOG_LOSS),
    "poisson": (DEVIANCE, RMSE, MAE, SPEARMAN),
    "cox": (CONCORDANCE,),
}
LABELS = {metric.name: metric.label for metrics in METRICS.values() for metric in metrics} | {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}


def headline(family: Family) -> Metric:
    """Return the metric by which models of a family are judged."""
    return METRICS[family][0]
