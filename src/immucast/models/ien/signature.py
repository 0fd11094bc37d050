"""Choose the short signature: the smallest model that is as good as the full one within noise."""

from dataclasses import dataclass

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.assessment import Assessment, resamples_of, scored_predictions
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import LOG_LOSS
from immucast.evaluate.search import Search
from immucast.models.ien.linear import Linear
from immucast.models.ien.reduction import SIZES, reduce_model
from immucast.models.ien.space import BASELINE, IEN
from immucast.models.ien.training import Split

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
    `as_good` is False where no size on offer came within noise of the full model.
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


def signature_sizes(n_features: int, most: int | None) -> tuple[int, ...]:
    largest = min(n_features, SIZES[-1] if most is None else most)
    return (*(size for size in SIZES if size < largest), largest)


def choose_signature(
    search: Search, assessment: Assessment, split: Split, models: dict[str, Linear]
) -> Signature:
    """Keep no feature unless they beat the baseline; else as few as match them all."""
    resamples, metric = resamples_of(search), assessment.metric
    empty = scored_predictions(search, BASELINE, metric)
    curves = {
        name: [resamples.estimate(metric, one) for one in (empty, *reduced)]
        for name, reduced in search.reduced.items()
    }
    model, predicted, step, as_good = models[BASELINE], search.predicted[BASELINE], 0, True
    frequency = np.zeros(split.X.shape[1])
    if assessment.gain.value > LEAST_GAIN * assessment.gain.error:
        # Accuracy moves in jumps, so several classes are compared by their probabilities.
        judge = LOG_LOSS if search.job.study.outcome.family == "multinomial" else metric
        full = resamples.estimate(judge, search.predicted[IEN])
        none = resamples.estimate(judge, scored_predictions(search, BASELINE, judge))
        allowed = min(full.error, MOST_GAIN_LOST * judge.sign * (full.value - none.value))
        short = [resamples.estimate(judge, one).value for one in search.reduced[IEN]]
        lost = judge.sign * (full.value - np.array(short))
        as_good = bool(lost.min() <= max(allowed, 1e-9))
        at = int(np.argmax(lost <= max(allowed, 1e-9, lost.min())))
        model = reduce_model(models[IEN], split.X, split.covariates, search.sizes)[at]
        predicted, frequency, step = search.reduced[IEN][at], search.selected[at], at + 1
    return Signature(
        model=model,
        predicted=predicted,
        score=curves[IEN][step],
        as_good=as_good,
        frequency=frequency,
        stand_ins=stand_ins(split.X, np.flatnonzero(model.importance)),
        sizes=(0, *search.sizes),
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
