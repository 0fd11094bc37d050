"""Choose the plainest model that is as good as the full one, and score that choice honestly.

Whatever is picked on some predictions looks too good on them. So a size is picked by how well a
short model imitates the full one, which needs no outcome. Blocks are picked again for each fold
without that fold's samples, which are then predicted by the model that the others chose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.cohorts import centre_within, resampled
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import METRICS, Metric
from immucast.models.ien.space import IEN

# In a small study one standard error can be most of what the features give.
MOST_GAIN_LOST = 0.2

Burden = Callable[[str, tuple[int, int] | None], tuple[float, ...]]
"""What a model asks of a lab, as fitted for a repeat and fold, or on all rows. Less is better."""


@dataclass(frozen=True, slots=True, eq=False)
class SignatureChoice:
    """The model that all samples choose, and the held-out predictions and score of choosing so.

    `gain` is over the baseline. It is `as_good` as the full model if it is within one standard
    error of it, and nearer to it than to the baseline.
    """

    name: str
    predicted: Floats
    score: Estimate
    gain: Estimate
    as_good: bool


def judge_of(held_out: HeldOut) -> Metric:
    family = held_out.study.outcome.family
    return held_out.metric if held_out.cohorts else METRICS[family.smooth_metric]


def smallest_faithful(held_out: HeldOut, dense: str, names: Sequence[str]) -> str:
    """Return the first of the named models that predicts as the `dense` one does, or the nearest.

    The share of the dense model's departures from the baseline that a short one misses, in squares,
    is the share of the gain that it is expected to lose.
    """
    judge, cohorts = judge_of(held_out), held_out.study.profiles.cohorts
    if judge.kind == "loss":
        judge = METRICS["deviance"]  # It grows as squared differences do, and RMSE does not.
    gain = held_out.gain(IEN, BASELINE, judge).value
    allowed = np.fmin(MOST_GAIN_LOST, held_out.estimate(IEN, judge).error / max(gain, 1e-300))

    def distance(name: str) -> float:
        apart = np.moveaxis(held_out.predicted[name] - held_out.predicted[dense], 1, 0)
        return float(np.sum((apart if cohorts is None else centre_within(apart, cohorts)) ** 2))

    missed = np.array([*map(distance, names)])
    close = missed <= max(allowed * distance(BASELINE), missed.min() * (1 + 1e-9))
    return names[int(close.argmax())]


def choose(
    held_out: HeldOut, names: Sequence[str], burden: Burden, rival: str = IEN
) -> SignatureChoice:
    """Take the least burden among the models within noise of the `rival`, or else the best."""
    judge = judge_of(held_out)
    places = [None, *((r, k) for r, own in enumerate(held_out.folds) for k in range(own.max() + 1))]
    weights = np.array(
        [held_out.folds[0] >= 0, *(held_out.folds[r] != k for r, k in filter(None, places))], float
    )
    full, baseline, target, *scores = (
        merits(held_out, name, judge, weights) for name in (IEN, BASELINE, rival, *names)
    )
    noise = held_out.estimate(IEN, judge).error
    allowed = np.fmax(np.fmin(noise, MOST_GAIN_LOST * (full - baseline)), 1e-9)
    lost = np.nan_to_num(np.fmin(full, target) - scores, nan=np.inf)
    eligible = lost <= np.maximum(allowed, lost.min(axis=0))
    final, *by_fold = (
        min(
            np.flatnonzero(among).tolist(),
            key=lambda at: (burden(names[at], place), lost[at, column]),
        )
        for column, (place, among) in enumerate(zip(places, eligible.T, strict=True))
    )
    predicted = np.empty_like(held_out.predicted[IEN])
    for (repeat, fold), at in zip(filter(None, places), by_fold, strict=True):
        rows = held_out.folds[repeat] == fold
        predicted[repeat, rows] = held_out.predicted[names[at]][repeat, rows]
    both = replace(held_out, predicted={IEN: predicted, BASELINE: held_out.predicted[BASELINE]})
    honest = merits(both, IEN, judge, weights[:1])[0]
    as_good = full[0] - honest <= np.fmax(np.fmin(noise, (full[0] - baseline[0]) / 2), 1e-9)
    return SignatureChoice(
        names[final], predicted, both.estimate(IEN), both.gain(IEN, BASELINE), bool(as_good)
    )


def merits(held_out: HeldOut, model: str, metric: Metric, weights: Floats) -> Floats:
    """Return a model's score on each row's samples, signed so that higher is better."""
    predicted = held_out.as_scored(model, metric)
    if not (cohorts := held_out.cohorts):
        return metric.sign * replace(held_out.resamples, weights=weights).scores(metric, predicted)
    totals, sizes = np.zeros((2, len(weights)))
    for name, trials in zip(cohorts.rows, cohorts.trials(metric), strict=True):
        rows, own = cohorts.rows[name], cohorts.resamples[name]
        score = resampled(replace(own, weights=own.weights[:1]), metric, predicted[:, rows])
        counted = trials * weights[:, rows].mean(axis=1)
        totals, sizes = totals + counted * score, sizes + counted
    return metric.sign * totals / np.where(sizes > 0, sizes, np.nan)
