"""How many subjects a validation needs, and what more training subjects would gain.

A `width` is that of a 95% interval. For two classes the criteria are those of pmvalsampsize.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from immucast.evaluate.metrics import LABELS, METRICS, headline
from immucast.evaluate.stats import Z_95
from immucast.models.result import FitResult

CALIBRATION_WIDTHS = 2  # Calibration is on a wider scale than a share, and gets twice the width.


@dataclass(frozen=True, slots=True)
class Need:
    """The `subjects` that give a `measure` near its `expected` value an interval of this width."""

    measure: str
    expected: float
    width: float
    subjects: int


def need(measure: str, expected: float, width: float, variance: float, spent: int = 0) -> Need:
    """`variance` is the estimate's, times the number of subjects."""
    return Need(measure, expected, width, math.ceil(variance * (2 * Z_95 / width) ** 2) + spent)


def inside(share: float, width: float) -> float:
    """Keep an interval within 0 and 1. At the ends, the formulas would ask for nobody."""
    return min(max(share, width / 2), 1 - width / 2)


def needs_of_classes(
    auroc: float, prevalence: float, rates: dict[str, float], width: float
) -> list[Need]:
    """`rates` holds any expected sensitivity and specificity."""
    c, error = inside(auroc, width), width / (2 * Z_95)
    # Newcombe's variance is (a + b n) / n², which is solved for n.
    pairs, unit = (1 - c) / (2 - c) + c / (1 + c), c * (1 - c) / (prevalence * (1 - prevalence))
    a, b = unit * (1 - pairs), unit * pairs / 2
    subjects = math.ceil((b + math.sqrt(b**2 + 4 * a * error**2)) / (2 * error**2))
    needs = [Need(LABELS["auroc"], auroc, width, subjects)]
    for name, rate in rates.items():
        share, among = inside(rate, width), prevalence if name == "sensitivity" else 1 - prevalence
        needs.append(need(LABELS[name], rate, width, share * (1 - share) / among))
    wide = CALIBRATION_WIDTHS * width
    on_logs = (wide / (2 * math.asinh(wide / 2))) ** 2
    needs.append(need("Observed / expected", 1, wide, on_logs * (1 - prevalence) / prevalence))
    if auroc > 0.5:
        needs.append(need(LABELS["calibration_slope"], 1, wide, slope_variance(c, prevalence)))
    return needs


def slope_variance(auroc: float, prevalence: float) -> float:
    """Take the log odds as calibrated, and as normal with one variance in both classes."""
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    apart = math.sqrt(2) * ndtri(auroc)
    odds = logit(prevalence) + apart * z + np.array([[-0.5], [0.5]]) * apart**2
    mass = np.outer([1 - prevalence, prevalence], weights / weights.sum())
    mass *= expit(odds) * expit(-odds)
    return float(1 / np.sum(mass * (odds - np.average(odds, weights=mass)) ** 2))


def needs_of_measurement(r2: float, width: float) -> list[Need]:
    share = inside(r2, width)
    needs = [need(LABELS["r2"], r2, width, 4 * share * (1 - share) ** 2)]
    if r2 > 0:
        needs.append(need(LABELS["pearson"], math.sqrt(r2), width, (1 - share) ** 2, spent=3))
        wide = CALIBRATION_WIDTHS * width
        needs.append(need(LABELS["calibration_slope"], 1, wide, (1 - share) / r2, spent=1))
    return needs


def need_by_resampling(metric: str, score: float, width: float, variance: float) -> Need:
    """A near-perfect score hardly varies between resamples, so it is held to a share's variance."""
    edge = inside(1, width)
    return need(LABELS[metric], score, width, max(variance, edge * (1 - edge)))


def planning_facts(result: FitResult) -> dict[str, Any]:
    """Return what a plan needs of a fit: a score, its optimism and its variance per subject."""
    held_out, family = result.search.held_out, result.frozen.family
    metric, predicted = headline(family, within_groups=True), result.search.predicted
    fitted = family.respond(result.frozen.main.predictor(*result.training.prepared))
    score = held_out.estimate(result.search.model, metric).value
    spread = held_out.resamples.scores(metric, predicted[result.search.model][:1])[1:].var()
    return {
        "metric": metric.name,
        "score": score,
        "optimism": held_out.scorer.estimate(metric, fitted[None]).value - score,
        "variance": spread * result.study.n_subjects,
    }


def explained(metric: str, score: float) -> float:
    """Put a score on one scale: the share of variance that it stands for, 0 at chance."""
    if METRICS[metric].kind == "share":
        apart = 2 * ndtri(np.clip(score, 0.5, 1 - 1e-12)) ** 2
        return float(apart / (apart + 4))
    return float(np.clip(score, 0, 1) ** (2 if METRICS[metric].kind == "correlation" else 1))


def as_score(metric: str, share: float) -> float:
    if METRICS[metric].kind == "share":
        return float(ndtr(np.sqrt(2 * share / max(1 - share, 1e-12))))
    return float(share ** (0.5 if METRICS[metric].kind == "correlation" else 1))


def with_more_subjects(metric: str, score: float, factor: float, optimism: float | None) -> float:
    """Follow a learning curve to `factor` times the subjects.

    The explained share is ceiling × n / (n + h). Training and held-out scores close in on the
    ceiling from both sides, so it is put midway. Without an `optimism`, it is all of the variance.
    """
    now = explained(metric, score)
    ceiling = 1.0 if optimism is None else (now + explained(metric, score + max(optimism, 0))) / 2
    return as_score(metric, ceiling * factor * now / (ceiling + (factor - 1) * now))
