"""How much each term adds, pooled over an assay's readouts and days and over cohorts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from immucast.arrays import Floats
from immucast.models.vaccine.baseline import Baseline
from immucast.models.vaccine.course import Ratio, slopes
from immucast.models.vaccine.cubes import divide, normal_scores, standardise
from immucast.models.vaccine.terms import TermValues
from immucast.store.task import Kind

COHORT_SD = 0.04  # How far a term's effect differs between cohorts; more subjects do not help.
WEAKEST, STRONGEST = 0.15, 0.97  # Bounds on the baseline's correlation with the outcome.


@dataclass(frozen=True, slots=True, eq=False)
class TermLikelihood:
    """One assay's likelihood for its terms' weights, as a precision and precision × estimate."""

    strength: Ratio
    precision: Floats
    weighted_estimate: Floats

    @classmethod
    def gather(cls, baseline: Baseline, design: TermValues, kind: Kind) -> Self:
        cube, k = baseline.cube, len(design.terms)
        days = cube.days[cube.days > 0]
        anchors, outcomes = np.empty((2, len(days), *baseline.profile.shape))
        for d, day in enumerate(days):
            outcome = cube.on(day) - (cube.on(0) if kind == "fold_change" else 0)
            outcome[np.isnan(baseline.profile)] = np.nan
            anchors[d] = baseline.anchor(day, kind)
            outcomes[d] = cube.by_cohort(lambda y: standardise(normal_scores(y)), outcome)
        strength = slopes(days, anchors, outcomes, 0.5)
        own_slopes = divide(strength.top, strength.bottom)

        gram = np.zeros((k, k))
        products, squares = np.zeros((2, len(baseline.profile), k))  # By subject.
        for d, day in enumerate(days):
            residuals = (outcomes[d] - own_slopes[d] * anchors[d]) / unexplained(strength, day)
            usable = ~np.isnan(residuals) & (anchors[d] != 0)
            X = design.gated(baseline.course.responding(day)) * usable[..., None]
            gram += np.tensordot(X, X, axes=([0, 1], [0, 1]))
            products += np.einsum("ipk,ip->ik", X, np.nan_to_num(residuals))
            squares += np.einsum("ipk,ipk->ik", X, X)

        # A subject's many outcomes are not independent. Their spread between subjects says how
        # many observations they are worth, term by term.
        total, size = products.sum(axis=0), np.diag(gram)
        scatter = ((products - squares * divide(total, size)) ** 2).sum(axis=0)
        inflation = np.sqrt(np.maximum(divide(scatter, size), 1))
        by_cohort = np.array([squares[rows].sum() for rows in cube.cohorts.values()])
        shares = divide(by_cohort, by_cohort.sum())
        between = COHORT_SD**2 * (shares @ shares)
        noise = gram * np.outer(inflation, inflation) + between * gram @ gram
        weighted = np.linalg.solve(noise + np.eye(k), gram).T
        return cls(strength, weighted @ gram, weighted @ total)


def anchor_weight(strength: Ratio, day: int) -> Floats:
    """Return the baseline's weight, which is never less than is usual in the assay.

    A readout that one cohort measured badly may be sound in the next, and then to have distrusted
    its baseline costs more than trusting it would have.
    """
    return np.maximum(strength.on(day), strength.usual(day)).clip(WEAKEST, STRONGEST)


def unexplained(strength: Ratio, day: int) -> Floats:
    return np.sqrt(1 - anchor_weight(strength, day) ** 2)


def posterior_weights(
    designs: Mapping[str, TermValues], likelihoods: Mapping[str, TermLikelihood]
) -> dict[str, Floats]:
    """Return each assay's weights. Without outcomes they are 0, which leaves the baseline."""
    terms = [term for design in designs.values() for term in design.terms]
    sds = np.array([term.prior_sd for term in terms])
    shared = np.array([a == b and a.general for a in terms for b in terms])
    prior = np.outer(sds, sds) * (np.eye(len(terms)) + shared.reshape(len(terms), len(terms)))
    precision = block_diag(*(likelihoods[assay].precision for assay in designs))
    weighted = np.concatenate([likelihoods[assay].weighted_estimate for assay in designs])
    weights = np.linalg.solve(np.eye(len(terms)) + prior @ precision, prior @ weighted)
    ends = np.cumsum([len(design.terms) for design in designs.values()])
    return dict(zip(designs, np.split(weights, ends[:-1]), strict=True))
