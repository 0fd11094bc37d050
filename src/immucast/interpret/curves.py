"""Predictions against outcomes, as curves. Predictions are repeats × samples (× classes)."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.evaluate.intervals import Estimate, Resamples, clopper_pearson
from immucast.evaluate.metrics import levels
from immucast.families import Outcome

SAMPLES_PER_BIN = 18
RISK_GROUPS = ("Low risk", "High risk")


@dataclass(frozen=True, slots=True, eq=False)
class Roc:
    """The corners of a curve, and the area under them."""

    false_positive: Floats
    true_positive: Floats
    area: float


@dataclass(frozen=True, slots=True, eq=False)
class Survival:
    """A Kaplan-Meier curve with its 95% band: each value holds from its time to the next.

    `followed` holds the samples' own times, and `censored` the places in `times` where one left.
    """

    times: Floats
    surviving: Floats
    low: Floats
    high: Floats
    followed: Floats
    censored: Ints


def roc(positive: Bools, scores: Floats) -> Roc:
    """Average the repeats' curves upright, so that the area is their mean AUROC."""
    steps = np.arange((~positive).sum() + 1)
    sides = []
    for one in scores:
        hits, misses = (
            np.append(0, counts.cumsum())
            for counts in levels(positive, one, np.ones((1, len(one))))
        )
        # Between whole numbers of misses a curve is straight, so two points fix each piece.
        first, second = (np.interp(steps[:-1] + at, misses, hits) for at in (0.25, 0.75))
        sides.append(np.column_stack([3 * first - second, 3 * second - first]).ravel() / 2)
    x = np.repeat(steps / steps[-1], 2)
    y = np.concatenate([[0], np.mean(sides, axis=0) / positive.sum(), [1]])
    return Roc(x, y, float(np.trapezoid(y, x)))


def calibration(
    positive: Bools, probabilities: Floats, resamples: Resamples
) -> list[tuple[float, Estimate]]:
    """Return the mean probability and the observed share in each of some equally full bins."""
    n_bins = int(np.clip(len(positive) // SAMPLES_PER_BIN, 2, 8))
    bins = np.digitize(probabilities, np.quantile(probabilities, np.arange(1, n_bins) / n_bins))
    points = []
    for inside in (bins == one for one in np.unique(bins)):
        observed = resamples.share(positive, inside)
        mean = np.average(probabilities, weights=inside * resamples.weights[0])
        points.append((float(mean), observed))
    return points


def confusion(outcome: Outcome | None, probabilities: Floats) -> Floats:
    """Count samples by true class, or all in one row, and by predicted class; a mean of repeats."""
    classes = np.arange(probabilities.shape[-1])
    called = (probabilities.argmax(axis=-1)[..., None] == classes).mean(axis=0)
    if outcome is None:
        return called.sum(axis=0, keepdims=True)
    return (classes[:, None] == outcome.values) @ called


def risk_groups(resamples: Resamples, risks: Floats, reference: Floats) -> dict[str, Survival]:
    """Split samples at the median of the `reference` risks, and give each half's survival."""
    high = risks.mean(axis=0) > np.median(reference.mean(axis=0))
    return {
        name: kaplan_meier(resamples.outcome.take(np.flatnonzero(rows)), resamples.weights[:, rows])
        for name, rows in zip(RISK_GROUPS, (~high, high), strict=True)
        if rows.any()
    }


def kaplan_meier(outcome: Outcome, weights: Floats) -> Survival:
    """Estimate under the first weighting, and take the band from the others."""
    events, others = levels(np.asarray(outcome.event) == 1, outcome.values, weights)
    hazard = (events / (events + others).cumsum(axis=1))[:, ::-1]
    surviving = np.column_stack([np.ones(len(weights)), np.cumprod(1 - hazard, axis=1)])
    low, high = np.quantile(surviving, [0.025, 0.975], axis=0)
    # No resample varies before the first event, or after the last sample has had one.
    at_risk = np.append(len(outcome.values), (events + others)[0].cumsum()[::-1])
    least, most = clopper_pearson(surviving[0], np.where(surviving[0] > 0, at_risk, at_risk[0]))
    low, high = np.where(surviving[0] == 1, least, low), np.where(surviving[0] == 0, most, high)
    times = np.append(0, np.unique(outcome.values))
    censored = 1 + np.flatnonzero(others[0, ::-1])
    return Survival(times, surviving[0], low, high, outcome.values, censored)
