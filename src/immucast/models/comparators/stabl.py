"""Stabl (Hédou et al. 2024): keep the features that the lasso picks more often than decoys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.folds import lacking
from immucast.evaluate.learner import Predict, Training
from immucast.families import Outcome
from immucast.parallel import Workers, serial
from immucast.solver import enet_path, lambda_sequence
from immucast.study import Profiles

SUBSAMPLES = 1000
SUBSAMPLES_PER_TASK = 50
THRESHOLDS = np.arange(100) / 100
COSTS = np.linspace(0.01, 1, 10)  # The authors' grid for two classes: λ = 1 / (C n).
SELECTED = 1e-5
REFIT_RIDGE = 1e-4  # Classes that a few features separate have no unpenalised fit.

Decoys = Callable[[Floats, Ints, np.random.Generator], Floats]


class Stability(NamedTuple):
    """Each feature's score and its block's threshold, and the columns that pass, best first.

    `fdp` estimates the share of false discoveries among them. It is NaN if there are none.
    """

    scores: Floats
    threshold: Floats
    fdp: float
    selected: Ints


@dataclass(frozen=True, slots=True, eq=False)
class Lasso:
    """A block's features, then their decoys, then any unpenalised covariates."""

    X: Floats
    outcome: Outcome
    penalty: Floats
    lambdas: Floats

    @classmethod
    def of(cls, X: Floats, covariates: Floats, outcome: Outcome, subsample: float) -> "Lasso":
        X, penalty = with_covariates(X, covariates)
        if outcome.family.binary:
            return cls(X, outcome, penalty, 1 / (COSTS * subsample))
        options: dict[str, Any] = {"n_lambdas": 30, "lambda_min_ratio": 1 / 30, **target(outcome)}
        lambdas = lambda_sequence(X, l1_ratio=1, penalty_weights=penalty, **options)
        return cls(X, outcome, penalty, lambdas)


def with_covariates(X: Floats, covariates: Floats) -> tuple[Floats, Floats]:
    """Return the joined columns and their penalty weights."""
    return np.hstack([X, covariates]), np.repeat([1.0, 0.0], [X.shape[1], covariates.shape[1]])


def target(outcome: Outcome) -> dict[str, Any]:
    """The outcome as the solver takes it. Every class weighs the same in all."""
    codes = outcome.values.astype(int) if outcome.family.categorical else None
    weights = None if codes is None else 1 / np.bincount(codes)[codes]
    return {
        "y": outcome.values,
        "family": outcome.family.name,
        "event": outcome.event,
        "sample_weight": weights,
    }


def permuted_columns(X: Floats, subject: Ints, rng: np.random.Generator) -> Floats:
    """Permute each column on its own, moving whole subjects and shuffling their visits.

    Shuffling rows would lose the likeness of a subject's visits. Useless features would then look
    steadier than the decoys, and false discoveries would be undercounted.
    """
    visits = np.bincount(subject)
    # A subject's place among those with as many visits; noise far under its gaps orders visits.
    places = rng.permuted(
        np.broadcast_to(np.arange(len(visits)), (X.shape[1], len(visits))), axis=1
    )
    keys = (places + visits * len(visits))[:, subject] + rng.random(X.T.shape)
    permuted = np.empty_like(X)
    permuted[np.lexsort((subject, visits[subject]))] = np.take_along_axis(X, keys.argsort().T, 0)
    return permuted


def half_of_the_subjects(outcome: Outcome, subject: Ints, rng: np.random.Generator) -> Ints:
    """Return their rows, with more subjects if that is what it takes to hold every class."""
    place = rng.permutation(subject.max() + 1)[subject]
    count = max((subject.max() + 1) // 2, 2)
    while lacking(outcome, np.flatnonzero(place < count)) and count <= subject.max():
        count += 1
    return np.flatnonzero(place < count)


def count_selections(lasso: Lasso, subsamples: list[Ints]) -> Floats:
    """Return λ × columns: in how many subsamples each has a coefficient."""
    counts = np.zeros((len(lasso.lambdas), lasso.X.shape[1]))
    unit = lasso.outcome.family.coefficient_unit(lasso.outcome)
    for rows in subsamples:
        _, path = enet_path(
            lasso.X[rows],
            l1_ratio=1,
            lambdas=lasso.lambdas,
            penalty_weights=lasso.penalty,
            **target(lasso.outcome.take(rows)),
        )
        chosen = np.abs(path) > SELECTED * unit
        counts += chosen.reshape(*counts.shape, -1).any(axis=2)
    return counts


def reliability_threshold(real: Floats, decoy: Floats) -> tuple[float, float]:
    """Return the least threshold that minimises FDP₊, and the false discoveries expected there."""
    false = 1 + np.sum(decoy > THRESHOLDS[:, None], axis=1)
    found = np.sum(real > THRESHOLDS[:, None], axis=1)
    best = np.argmin(false / np.maximum(found, 1))
    return (THRESHOLDS[best], false[best]) if false[best] <= found[best] else (1.0, 0.0)


def select_stable(
    X: Floats,
    outcome: Outcome,
    subjects: Texts,
    blocks: Texts,
    seed: int = 0,
    covariates: Floats | None = None,
    workers: Workers = serial,
    subsamples: int = SUBSAMPLES,
    decoys: Decoys = permuted_columns,
) -> Stability:
    """Select among standardised columns, block by block.

    A feature's score is the largest share of half-cohorts, over λ, in which the lasso keeps it.
    """
    rng = np.random.default_rng(seed)
    covariates = X[:, :0] if covariates is None else covariates
    subject = np.unique(subjects, return_inverse=True)[1]
    halves = [half_of_the_subjects(outcome, subject, rng) for _ in range(subsamples)]
    tasks = [
        halves[at : at + SUBSAMPLES_PER_TASK] for at in range(0, subsamples, SUBSAMPLES_PER_TASK)
    ]
    scores, threshold, false = np.zeros(X.shape[1]), np.ones(X.shape[1]), 0.0
    usable = np.ptp(X, axis=0) > 0
    for block in np.unique(blocks[usable]):
        columns = np.flatnonzero((blocks == block) & usable)
        both = np.hstack([X[:, columns], decoys(X[:, columns], subject, rng)])
        lasso = Lasso.of(both, covariates, outcome, len(X) / 2)
        shares = np.max(sum(workers(count_selections, lasso, tasks)), axis=0) / subsamples
        scores[columns], decoy = np.split(shares[: both.shape[1]], 2)
        threshold[blocks == block], expected = reliability_threshold(scores[columns], decoy)
        false += expected
    order = np.argsort(-scores, kind="stable")
    selected = order[(scores > threshold)[order]]
    return Stability(
        scores, threshold, false / len(selected) if len(selected) else np.nan, selected
    )


def fit_stabl(training: Training, **options: Any) -> Predict:
    """Refit all but unpenalised on what `select_stable`, with these `options`, selects."""
    outcome, known = training.outcome, training.study.profiles
    X, covariates = training.prepared
    seed = training.settings.seed
    found = select_stable(X, outcome, known.subjects, known.blocks, seed, covariates, **options)

    def columns(profiles: Profiles) -> Floats:
        X, covariates = training.preparation.apply(profiles)
        # The column of zeros leaves the solver something to fit when nothing is selected.
        return np.hstack([X[:, found.selected], covariates, np.zeros((len(X), 1))])

    path = np.geomspace(1, REFIT_RIDGE, 5)
    intercepts, weights = enet_path(columns(known), l1_ratio=0, lambdas=path, **target(outcome))

    def predict(profiles: Profiles) -> Floats:
        linear = columns(profiles) @ weights[-1]
        return outcome.family.respond(intercepts[-1] + linear.reshape(len(linear), -1))

    return predict
