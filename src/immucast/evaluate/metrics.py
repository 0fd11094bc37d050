"""Scores of predictions, each under many weightings of the samples at once.

Weights are resamples × samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.evaluate.stats import comparable_pairs, ranks
from immucast.families import Family, Outcome
from immucast.study import Study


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
    return mean(outcome.family.deviances(outcome, predicted), weights)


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
    """With several classes, the mean over those present of each against the rest."""
    areas = []
    for label, scores in outcome.family.class_probabilities(predicted).items():
        if not outcome.family.binary and label not in outcome.values:
            continue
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


def ordinal_concordance(outcome: Outcome, predicted: Floats, weights: Floats) -> Floats:
    """Among pairs of samples at different levels, the share whose expected levels are in order."""
    scores = outcome.family.as_number(predicted)
    agreeing, pairs = np.zeros((2, len(weights)))
    for level in np.unique(outcome.values)[1:]:
        hits, misses = levels(outcome.values == level, scores, weights * (outcome.values <= level))
        agreeing += ((hits.cumsum(axis=1) - hits / 2) * misses).sum(axis=1)
        pairs += hits.sum(axis=1) * misses.sum(axis=1)
    return agreeing / pairs


def subjects_as_trials(counts: Ints, n: int) -> float:
    return n


def positives_as_trials(counts: Ints, n: int) -> float:
    return counts[-1]


def classes_as_trials(counts: Ints, n: int) -> float:
    return len(counts) ** 2 / np.sum(1 / counts)


def levels_as_trials(counts: Ints, n: int) -> float:
    """Count as for two classes: the commonest level against all the others."""
    return pairs_as_trials(np.array([counts.max(), counts.sum() - counts.max()]), n)


def pairs_as_trials(counts: Ints, n: int) -> float:
    """Return how many trials a near-perfect ranking is worth (Newcombe 2006, method 5)."""
    rare, rest = counts.min(), max(n - counts.min(), counts.min())
    return 4 * rare * rest / (rare + rest + 2)


@dataclass(frozen=True, slots=True)
class Metric:
    """A named score. `kind` gives its range and its direction: only a loss is better when low.

    A metric that `ranks` depends on the predictions' order, which the least change can upset.
    For a share, `trials` turns the subjects of each class, and of all, into independent trials.
    """

    label: str
    kind: Literal["loss", "share", "correlation", "explained"]
    compute: Callable[[Outcome, Floats, Floats], Floats]
    ranks: bool = False
    trials: Callable[[Ints, int], float] = subjects_as_trials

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


METRICS = {
    metric.name: metric
    for metric in (
        Metric("RMSE", "loss", rmse),
        Metric("Mean absolute error", "loss", mae),
        Metric("R²", "explained", r2),
        Metric("Pearson r", "correlation", pearson, ranks=True),
        Metric("Spearman ρ", "correlation", spearman, ranks=True),
        Metric("Deviance", "loss", deviance),
        Metric("Log loss", "loss", log_loss),
        Metric("Brier score", "loss", brier),
        Metric("AUROC", "share", auroc, True, pairs_as_trials),
        Metric("AUPRC", "share", auprc, True, positives_as_trials),
        Metric("Accuracy", "share", accuracy, ranks=True),
        Metric("Balanced accuracy", "share", balanced_accuracy, True, classes_as_trials),
        Metric("Concordance", "share", concordance, True, pairs_as_trials),
        Metric("Concordance", "share", ordinal_concordance, True, levels_as_trials),
    )
}
LABELS = {name: metric.label for name, metric in METRICS.items()} | {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "auc_at_horizon": "AUC at the horizon",
    "brier_at_horizon": "Brier score at the horizon",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "net_benefit_gain": "Gain in net benefit",
}


def metrics_of(family: Family) -> list[Metric]:
    """Return a family's metrics. Those of a transformed outcome say so in their labels."""
    return [
        one if one.compute is spearman else replace(one, label=one.label + family.on_scale)
        for one in map(METRICS.__getitem__, family.metrics)
    ]


def headline(family: Family, within_groups: bool = False) -> Metric:
    """Return the metric by which models of a family are judged.

    Within cohorts or subgroups it is one that the group's own level cannot move.
    """
    level_free = ("auroc", "concordance", "ordinal_concordance", "pearson", "spearman")
    return next(one for one in metrics_of(family) if not within_groups or one.name in level_free)


def study_metric(study: Study) -> Metric:
    return headline(study.outcome.family, study.profiles.cohorts is not None)
