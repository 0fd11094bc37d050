"""Apply a frozen model to new samples."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.audit.drift import measure_drift
from immucast.errors import a_few, counted
from immucast.evaluate.cohorts import CohortScores, new_scorer
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import metrics_of
from immucast.families import Outcome
from immucast.models.frozen import FrozenModel, Variant
from immucast.models.recalibration import Recalibration
from immucast.models.scores import assess_calls, cohort_risk_scores
from immucast.notes import Note, warning
from immucast.study import Profiles


@dataclass(frozen=True, slots=True, eq=False)
class Predicted:
    """A frozen model's predictions for samples that it was not fitted on.

    `table` has every sample. Where outcomes are known, `predicted`, `outcome` and `scores` cover
    the `rows` that have one and are of new subjects. If there are none of those, the scores are
    the `training_error`. In a fit, `baseline` is the baseline's score, and `gain` is over that.
    """

    name: str
    table: pd.DataFrame
    predicted: Floats
    outcome: Outcome | None
    scores: dict[str, Estimate]
    notes: tuple[Note, ...]
    rows: Ints | None = None
    training_error: bool = False
    baseline: float | None = None
    recalibration: Recalibration | None = None
    gain: Estimate | None = None


def apply_model(
    model: FrozenModel,
    variant: Variant,
    profiles: Profiles,
    outcome: Outcome | None = None,
    scored: Ints | None = None,
    name: str = "validation cohort",
    horizon: float | None = None,
) -> Predicted:
    """Predict every sample. Of the rows `scored`, which have this `outcome`, keep the valid."""
    family = model.family
    predicted = family.respond(variant.predictor(*model.preparation.apply(profiles)))
    columns = family.predicted_columns(predicted, model.classes, model.threshold_of(variant))
    if variant.margin is not None:
        columns |= family.interval_columns(predicted, variant.margin)
    horizon = horizon or variant.risks.horizon
    columns |= variant.risks.columns(family, model.classes, predicted, horizon)
    drift = measure_drift(model.preparation, profiles, variant.predictor.importance)
    notes = drift.notes
    table = pd.DataFrame(columns).mask(pd.Series(drift.blank), axis=0)
    table.insert(0, "sample", profiles.samples)
    table["outside_training_range"], table["flag"] = drift.outside, drift.flag
    if model.schema.subject:
        table["subject"] = profiles.subjects
    if outcome is None or scored is None:
        return Predicted(name, table, predicted, None, {}, notes)

    seen = model.trained(profiles)
    if seen.any():
        table["training_subject"] = seen
        notes += (training_note(profiles.samples[scored], seen[scored]),) * bool(seen[scored].any())
    training_error = bool(seen[scored].all())
    counting = np.flatnonzero(~seen[scored] | training_error)
    outcome, scored = outcome.take(counting), scored[counting]
    table = table.join(pd.DataFrame(family.observed_columns(outcome), scored).convert_dtypes())
    vouched = np.flatnonzero(~drift.blank[scored])
    if not len(vouched):
        return Predicted(name, table, predicted, None, {}, notes)
    outcome, scored = outcome.take(vouched), scored[vouched]
    return Predicted(name, table, predicted[scored], outcome, {}, notes, scored, training_error)


def with_scores(
    found: Predicted,
    model: FrozenModel,
    variant: Variant,
    profiles: Profiles,
    horizon: float | None = None,
) -> Predicted:
    """Score what `apply_model` found, where it has outcomes."""
    if found.outcome is None or found.rows is None:
        return found
    profiles, predicted, notes = profiles.take(found.rows), found.predicted, found.notes
    scorer, horizon = new_scorer(found.outcome, profiles), horizon or variant.risks.horizon
    scores = {one.name: scorer.estimate(one, predicted[None]) for one in metrics_of(model.family)}
    if isinstance(scorer, CohortScores):
        text = (
            f"The {found.name} is scored within each cohort that is large enough "
            f"({a_few(scorer.rows)}), and the scores are averaged."
        )
        notes += (Note("cohorts", text),)
    if model.family.binary or horizon:
        resamples = Resamples.draw(found.outcome, profiles.subjects, fitted=False)
        risks = found.table["risk"].to_numpy()[found.rows] if horizon else predicted
        if (threshold := model.threshold_of(variant)) is not None:
            scores |= assess_calls(resamples, predicted[None], threshold)
        scores |= cohort_risk_scores(resamples, risks, threshold, horizon)
    return replace(found, scores=scores, notes=notes)


def training_note(samples: Texts, seen: Bools) -> Note:
    found = f"The model was trained on the subjects of {counted(int(seen.sum()), 'sample')}"
    found += f" ({a_few(samples[seen])})"
    if not seen.all():
        rest = counted(int((~seen).sum()), "sample")
        return warning("training-samples", f"{found}, so only the other {rest} are scored.")
    return warning(
        "training-samples",
        f"{found}, which is all that have an outcome. A score on them is training error, and no "
        "validation. The model's held-out scores are in summary.json.",
    )
