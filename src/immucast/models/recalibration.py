"""Recalibrate a frozen model on a new cohort's outcomes, and judge that by cross-validation."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.audit.trained import Trained
from immucast.errors import DataError, counted
from immucast.evaluate.calibration import PRIOR_SD, calibration_line
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.hazard import BaselineHazard, by_horizon
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import METRICS, metrics_of
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.models.frozen import FrozenModel, Variant
from immucast.models.ien.tuning import partial_likelihood
from immucast.models.recalibrated import Recalibrated
from immucast.models.risks import Risks, check_request, own_threshold
from immucast.models.scores import prediction_margin
from immucast.notes import Note, setting, warning
from immucast.study import Study

FEWEST_SUBJECTS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Recalibration:
    """The new `model`, and the cohort's losses `before` and, cross-validated, `after`.

    `gain` is the fall in the first of them.
    """

    model: FrozenModel
    variant: Variant
    level: Floats
    slope: float
    before: dict[str, Estimate]
    after: dict[str, Estimate]
    gain: Estimate
    notes: tuple[Note, ...]

    @property
    def facts(self) -> dict[str, Any]:
        scores = {"before": self.before, "after": self.after}
        return {
            "level": self.level,
            "slope": self.slope,
            **{when: {k: asdict(v) for k, v in one.items()} for when, one in scores.items()},
            "gain": asdict(self.gain),
        }


def recalibrate_model(
    model: FrozenModel, variant: Variant, cohort: Study, linear: Floats, horizon: float | None
) -> Recalibration:
    """`linear` is what the variant gives for the cohort, whose outcomes are all known."""
    outcome, family = cohort.outcome, cohort.outcome.family
    _check(cohort, variant, horizon)
    folds, notes = outer_folds(cohort, Settings())
    predicted, risks = cross_predict(cohort, linear, folds, horizon)
    resamples = Resamples.draw(outcome, cohort.profiles.subjects)
    level, slope = fit_line(outcome, linear)
    changed = replace(
        variant,
        predictor=Recalibrated.of(variant.predictor, level, slope),
        margin=prediction_margin(outcome, predicted),
        threshold=own_threshold(outcome, predicted, model.aim) if family.binary else None,
        risks=Risks.learn(resamples, predicted, level + slope * linear, horizon),
    )
    variants = {name: changed if one is variant else one for name, one in model.variants.items()}
    seen = Trained.of(cohort.profiles, bool(model.schema.subject))
    model = replace(
        model,
        variants=variants,
        fingerprints=tuple(sorted({*model.fingerprints, *seen.fingerprints})),
        marks=tuple(sorted({*model.marks, *seen.marks})),
    )

    old, new = family.respond(linear)[None], predicted
    if horizon and variant.risks.hazard:
        resamples, rows = by_horizon(resamples, horizon)
        old, new = variant.risks.hazard.risk(old[:, rows], horizon), risks[:, rows]
    # Each fold refits two numbers on nearly the same rows, so no interval needs widening.
    resamples = replace(resamples, widening=1.0)
    before, after = (_losses(resamples, one, horizon) for one in (old, new))
    gain = resamples.gain(METRICS[next(iter(after)).removesuffix("_at_horizon")], new, old)
    if slope < 1e-6:
        text = (
            "In this cohort the predictions do not rise with the outcome, so the slope is 0 and "
            "the new model predicts the same for everyone. Recalibration cannot mend that."
        )
        notes.append(warning("recalibration", text))
    return Recalibration(model, changed, level, slope, before, after, gain, tuple(notes))


def fit_line(outcome: Outcome, linear: Floats) -> tuple[Floats, float]:
    """Return the likeliest level and slope. The slope is never negative: that is another model.

    As in a calibration band, a weak prior on the slope keeps it finite where classes lie apart.
    """
    from scipy.optimize import minimize

    family, centre = outcome.family, linear.mean(axis=0)
    # Steps are taken in the outcome's unit, so that one tolerance serves all.
    unit = family.coefficient_unit(outcome) or 1.0

    def loss(line: Floats) -> float:
        moved = centre + unit * line[1:] + line[0] * (linear - centre)
        if family.censored:
            likelihood = partial_likelihood(outcome, moved.T)[0]
        else:
            deviance = family.deviances(outcome, family.respond(moved)).sum(keepdims=True)
            # For counts, the family's own likelihood would divide by the deviance itself.
            own = -deviance / 2 if family.whole else family.log_likelihood(deviance, len(linear))
            likelihood = own[0]
        return float((((line[0] - 1) / PRIOR_SD) ** 2 / 2 - likelihood) / len(linear))

    start, bounds = np.append(1.0, 0 * centre), [(0, None)] + [(None, None)] * len(centre)
    found = minimize(loss, start, bounds=bounds, options={"ftol": 1e-13, "gtol": 1e-7}).x
    level = 0 * centre if family.censored else centre + unit * found[1:] - found[0] * centre
    return level, float(found[0])


def cross_predict(
    cohort: Study, linear: Floats, folds: Ints, horizon: float | None
) -> tuple[Floats, Floats]:
    """Return repeats × samples of predictions, and of any risks, each from the other folds."""
    family = cohort.outcome.family
    moved, risks = np.empty((len(folds), *linear.shape)), np.zeros(folds.shape)
    for repeat, dealt in enumerate(folds):
        for held in (dealt == fold for fold in np.unique(dealt)):
            training = cohort.outcome.take(np.flatnonzero(~held))
            level, slope = fit_line(training, linear[~held])
            moved[repeat, held] = level + slope * linear[held]
            if horizon:
                hazard = BaselineHazard.breslow(training, slope * linear[~held, 0])
                risks[repeat, held] = hazard.risk(slope * linear[held, 0], horizon)
    return family.respond(moved), risks


def _losses(resamples: Resamples, predicted: Floats, horizon: float | None) -> dict[str, Estimate]:
    """Return the scores that a level and a slope can change, which a ranking's are not."""
    family = resamples.outcome.family
    if horizon:
        scores = {"brier_at_horizon": resamples.estimate(METRICS["brier"], predicted)}
    else:
        metrics = [one for one in metrics_of(family) if not one.ranks]
        scores = {one.name: resamples.estimate(one, predicted) for one in metrics}
    return scores | (calibration_line(resamples, predicted) if family.binary else {})


def _check(cohort: Study, variant: Variant, horizon: float | None) -> None:
    if cohort.n_subjects < FEWEST_SUBJECTS:
        raise DataError(
            f"Only {counted(cohort.n_subjects, 'subject')} can be scored, and "
            f"{setting('recalibrate')} needs at least {FEWEST_SUBJECTS} with an outcome."
        )
    if cohort.outcome.family.censored and horizon is None:
        raise DataError(
            "Recalibration changes a survival model's absolute risks, not its ranking. Give the "
            f"time at which to judge them with {setting('horizon')}."
        )
    check_request(cohort.outcome, None, horizon)
