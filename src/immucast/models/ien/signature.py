"""Choose the short signature: the smallest model that is as good as the full one within noise."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.learner import Training
from immucast.evaluate.metrics import METRICS
from immucast.models.ien.learner import short_name
from immucast.models.ien.linear import Linear
from immucast.models.ien.reduction import SIZES, reduce_model
from immucast.models.ien.search import Search
from immucast.models.ien.space import ELASTIC_NET, IEN

LEAST_GAIN = 1.5  # In standard errors. At 1, noise gets a signature in one run of ten.
# In a small study one standard error can be most of what the features give.
MOST_GAIN_LOST = 0.2
STAND_IN_CORRELATION = 0.8
MOST_STAND_INS = 3


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    """The short model, its held-out predictions and score, and the scores at every size.

    `frequency` is the share of outer training sets whose short model held each feature.
    `stand_ins` gives for each column of the signature the columns most correlated with it.
    `as_good` is False where it is empty, or no size came within noise of the full model.
    """

    model: Linear
    predicted: Floats
    score: Estimate
    as_good: bool
    frequency: Floats
    stand_ins: dict[int, list[tuple[int, float]]]
    sizes: tuple[int, ...]
    curves: dict[str, list[Estimate]]

    @property
    def columns(self) -> Ints:
        """The features in use, the weightiest first."""
        return self.model.weightiest()


def suggests_a_signal(gain: Estimate) -> bool:
    return gain.above_zero or gain.value > LEAST_GAIN * gain.error


def signature_sizes(n_features: int, most: int | None) -> tuple[int, ...]:
    largest = min(n_features, SIZES[-1] if most is None else most)
    return (*(size for size in SIZES if size < largest), largest)


def choose_signature(
    search: Search, wanted: bool, training: Training, models: dict[str, Linear]
) -> Signature:
    """Keep as few features as match them all, or none if a signature is not `wanted`."""
    held_out, sizes = search.held_out, search.learner.sizes
    X, covariates = training.centred

    def by_size(model: str) -> list[str]:
        return [BASELINE, *(short_name(model, size) for size in sizes)]

    curves = {IEN: list(map(held_out.estimate, by_size(IEN)))}
    guided = search.learner.space.guided
    curves[ELASTIC_NET] = [*map(held_out.estimate, by_size(ELASTIC_NET))] if guided else curves[IEN]
    model, step, as_good, frequency = models[BASELINE], 0, False, np.zeros(X.shape[1])
    if wanted:
        judge = METRICS[search.study.outcome.family.smooth_metric]
        full = held_out.estimate(IEN, judge)
        scores = np.array([held_out.by_repeat(name, judge).mean() for name in by_size(IEN)])
        whole_gain, *lost = judge.sign * (full.value - scores)
        allowed = max(min(full.error, MOST_GAIN_LOST * whole_gain), 1e-9)
        as_good = bool(min(lost) <= allowed)
        at = int(np.argmax(np.array(lost) <= max(allowed, min(lost))))
        model = reduce_model(models[IEN], X, covariates, sizes)[at]
        frequency, step = search.selection_frequency(sizes[at]), at + 1
    return Signature(
        model=model,
        predicted=search.predicted[by_size(IEN)[step]],
        score=curves[IEN][step],
        as_good=as_good,
        frequency=frequency,
        stand_ins=stand_ins(X, model.columns),
        sizes=(0, *sizes),
        curves=curves,
    )


def stand_ins(X: Floats, columns: Ints) -> dict[int, list[tuple[int, float]]]:
    norms = np.sqrt(np.einsum("ij,ij->j", X, X))
    correlations = X[:, columns].T @ X / np.maximum(np.outer(norms[columns], norms), 1e-300)
    correlations[:, columns] = 0
    return {
        int(column): [
            (int(other), float(row[other]))
            for other in np.argsort(-np.abs(row), kind="stable")[:MOST_STAND_INS]
            if abs(row[other]) >= STAND_IN_CORRELATION
        ]
        for column, row in zip(columns, correlations, strict=True)
    }
