"""Choose the plainest model that is as good as the full one, and score that choice honestly.

Whatever is picked on some predictions looks too good on them. So a size is picked by how well a
short model imitates the full one, which needs no outcome. Blocks are picked as a setting is tuned:
by each training set's own inner folds.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from immucast.arrays import Floats
from immucast.evaluate.cohorts import centre_within
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.intervals import CROSS_VALIDATION_WIDENING, Estimate
from immucast.evaluate.metrics import METRICS, Metric
from immucast.models.ien.search import Search
from immucast.models.names import IEN

# In a small study one standard error can be most of what the features give.
MOST_GAIN_LOST = 0.2
CHOSEN = "chosen"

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


def choose(search: Search, offers: Mapping[str, str], burden: Burden) -> SignatureChoice:
    """Take the least burden among the `offers` whose blocks do as well as all.

    They name a model for the iEN, and for any of its models on fewer blocks.
    """
    held_out, judge = search.held_out, judge_of(search.held_out)

    def pick(scores: Floats, place: tuple[int, int] | None) -> str:
        names = [offers[dense] for dense in within_noise(search, scores, offers)]
        return min(names, key=lambda name: burden(name, place))

    predicted = np.empty_like(held_out.predicted[IEN])
    for at, repeat in enumerate(search.repeats):
        for fold, tuning in enumerate(repeat.tunings):
            rows = held_out.folds[at] == fold
            predicted[at, rows] = held_out.predicted[pick(tuning.scores, (at, fold))][at, rows]
    both = replace(held_out, predicted=held_out.predicted | {CHOSEN: predicted})
    full, lost = both.estimate(IEN, judge), both.gain(IEN, CHOSEN, judge).value
    allowed = np.fmin(full.error, both.gain(IEN, BASELINE, judge).value / 2)
    return SignatureChoice(
        name=pick(search.tuning.scores, None),
        predicted=predicted,
        score=both.estimate(CHOSEN),
        gain=both.gain(CHOSEN, BASELINE),
        as_good=bool(lost <= np.fmax(allowed, 1e-9 * abs(full.value))),
    )


def within_noise(search: Search, scores: Floats, models: Iterable[str]) -> list[str]:
    """Return the models that a grid's log-likelihoods put near the iEN, the best first."""

    def merit(model: str) -> float:
        weights = search.learner.weights(scores, model)
        return float(weights[weights > 0] @ scores[weights > 0])

    # The largest λ gives the baseline, and each subject adds about 1/2 to a score's variance.
    full, baseline = merit(IEN), scores[..., 0].max()
    error = CROSS_VALIDATION_WIDENING * np.sqrt(search.study.n_subjects / 2)
    least = full - np.clip(MOST_GAIN_LOST * (full - baseline), 0, error)
    merits = {model: merit(model) for model in models}
    return sorted((one for one in merits if merits[one] >= least), key=lambda one: -merits[one])
