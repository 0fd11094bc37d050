"""Whether a group of features goes with the outcome, however correlated its features are.

A feature's score is the sum over samples of its rank times the outcome's score, each less what the
covariates explain. A group's statistic is the mean of its features' squared standardised scores.
Chance is simulated on the outcome's side alone, so the features keep their correlations: the part
of the outcome that lies between subjects is shuffled among them, and the part within each subject
has its sign flipped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array

from immucast.arrays import Floats, Ints, Texts, column_parts
from immucast.interpret.univariate import centred_ranks

DRAWS = 9999
DRAWS_AT_ONCE = 250
ROUNDING = 1e-6


@dataclass(frozen=True, slots=True, eq=False)
class Stratum:
    """The features' scores are `draws` @ `parts`, and the first draw is what was observed.

    `draws` is draws × subjects and `parts` subjects × features, after an axis for the outcome's
    columns.
    """

    draws: Floats
    parts: Floats


def group_tests(
    values: Floats,
    scores: Floats,
    groups: Sequence[Sequence[int]],
    subjects: Texts,
    adjusters: Floats,
    cohorts: Texts | None = None,
    seed: int = 0,
    draws: int = DRAWS,
) -> tuple[Floats, Floats]:
    """Return each group's statistic, which is about 1 by chance, and its p-value.

    `scores` codes the outcome, and `adjusters` are the covariates: both samples × columns. A gap
    in `values` takes the middle rank. Subjects are shuffled only within their cohort.
    """
    rng = np.random.default_rng(seed)
    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True)
    members = csr_array((np.ones(len(subject)), (subject, np.arange(len(subject)))))
    columns, at = np.unique(np.concatenate(groups), return_inverse=True)
    sizes = np.array([len(one) for one in groups])
    rows = np.repeat(np.arange(len(groups)), sizes)
    means = csr_array((1 / sizes[rows], (rows, at)), dtype=np.float32)

    ranks = values[:, columns].astype(float, copy=False)
    for part in column_parts(ranks):  # All at once, ranking takes eight times their memory.
        ranks[:, part] = centred_ranks(ranks[:, part])[0]
    tables = ranks, unit_columns(scores), unit_columns(adjusters)
    counts = np.bincount(subject)[:, None]
    averages = [members.multiply(1 / counts).tocsr() @ table for table in tables]
    cohort = np.zeros(len(first), int)
    if cohorts is not None:
        cohort = np.unique(cohorts[first], return_inverse=True)[1]
    strata = [between_subjects(averages, cohort, counts.mean(), rng, draws)]
    if len(first) < len(subject):
        deviations = [one - mean[subject] for one, mean in zip(tables, averages, strict=True)]
        strata.append(within_subjects(deviations, members, rng, draws))

    del ranks, tables, averages  # At 60,000 features, copies here set a fit's peak memory.
    factors = [standardised(strata, k) for k in range(scores.shape[1])]

    def statistics(some: slice) -> Floats:
        scored = (parts @ drawn[some].T for drawn, parts in factors)
        squares = reduce(iadd, (np.square(one, out=one) for one in scored))  # With no copy.
        return means @ squares / len(factors)

    observed = statistics(slice(1))
    # A draw that equals the observed one but for rounding counts against it.
    reached = sum(
        np.sum(statistics(slice(start, start + DRAWS_AT_ONCE)) >= observed * (1 - 1e-4), axis=1)
        for start in range(0, draws + 1, DRAWS_AT_ONCE)
    )
    return observed[:, 0], np.divide(reached, draws + 1)


def standardised(strata: Sequence[Stratum], k: int) -> tuple[Floats, Floats]:
    """Join the strata for one column of the outcome, and give each score a mean square of 1."""
    drawn = np.hstack([one.draws[k] for one in strata])
    parts = np.vstack([one.parts[k] for one in strata]).T
    variances = np.einsum("ij,ij->i", parts @ (drawn.T @ drawn / len(drawn)), parts)
    parts /= np.sqrt(np.maximum(variances, ROUNDING))[:, None]
    return drawn.astype(np.float32), parts.astype(np.float32)


def between_subjects(
    means: Sequence[Floats], cohort: Ints, weight: float, rng: np.random.Generator, draws: int
) -> Stratum:
    """Shuffle the residuals of subjects' mean outcomes, after Freedman and Lane."""
    ranks, scores, adjusters = means
    basis = basis_of(adjusters)
    scores = residuals(scores, basis)
    order = np.empty((draws + 1, len(ranks)), int)
    for rows in (np.flatnonzero(cohort == one) for one in np.unique(cohort)):
        order[:, rows] = np.vstack([rows, rng.permuted(np.tile(rows, (draws, 1)), axis=1)])
    drawn = scores.T[:, order]
    drawn -= drawn @ basis @ basis.T
    # The covariates take a chance share of each draw, and none of the observed residuals.
    lengths = np.linalg.norm(drawn, axis=2, keepdims=True)
    drawn *= lengths[:, :1] / np.maximum(lengths, ROUNDING)
    parts = residuals(ranks, basis)
    parts *= weight
    return Stratum(drawn, np.broadcast_to(parts, (len(drawn), *parts.shape)))


def within_subjects(
    deviations: Sequence[Floats], members: csr_array, rng: np.random.Generator, draws: int
) -> Stratum:
    """Flip the sign of each subject's own sum, which allows any correlation among its samples."""
    ranks, scores, adjusters = deviations
    basis = basis_of(adjusters)
    ranks, scores = residuals(ranks, basis), residuals(scores, basis)
    signs = rng.choice([-1.0, 1.0], (draws + 1, members.shape[0]))
    signs[0] = 1
    parts = np.array([members @ (ranks * one[:, None]) for one in scores.T])
    return Stratum(np.broadcast_to(signs, (len(parts), *signs.shape)), parts)


def basis_of(adjusters: Floats) -> Floats:
    return orth(np.column_stack([np.ones(len(adjusters)), adjusters]), 1e-10)


def residuals(table: Floats, basis: Floats) -> Floats:
    left = basis @ -(basis.T @ table)
    left += table
    left *= np.einsum("ij,ij->j", left, left) > ROUNDING**2
    return left


def unit_columns(table: Floats) -> Floats:
    centred = table - table.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
