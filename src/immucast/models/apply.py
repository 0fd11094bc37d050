"""Apply a frozen model to new samples."""

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.audit.drift import measure_drift
from immucast.errors import a_few, counted
from immucast.evaluate.assessment import assess_calls, error_scale
from immucast.evaluate.intervals import Estimate, Resamples
from immucast.evaluate.metrics import METRICS, respond
from immucast.evaluate.predictions import observed_columns, predicted_columns
from immucast.models.frozen import FrozenModel, Predictor
from immucast.models.result import Predicted
from immucast.priors.provenance import reused_samples
from immucast.study import Outcome, Profiles


def apply_model(
    model: FrozenModel,
    predictor: Predictor,
    profiles: Profiles,
    outcome: Outcome | None = None,
    scored: Ints | None = None,
    name: str = "validation cohort",
) -> Predicted:
    """Predict every sample, and score the rows `scored`, whose `outcome` is known."""
    predicted = respond(model.family, predictor.linear(*model.preparation.apply(profiles)))
    columns = predicted_columns(predicted, model.classes, model.threshold)
    if predictor.margin is not None:
        half = predictor.margin * error_scale(model.family, predicted)
        least = 0 if model.family == "poisson" else -np.inf
        columns |= {"lower": np.maximum(predicted - half, least), "upper": predicted + half}
    used = predictor.columns
    notes: tuple[str, ...] = ()
    if len(used):
        drift = measure_drift(model.preparation.select(used), profiles.select(used))
        columns["outside_training_range"], notes = drift.outside, drift.notes
    table = pd.DataFrame({"sample": profiles.samples, **columns})
    if model.schema.subject:
        table["subject"] = profiles.subjects
    if outcome is None or scored is None:
        return Predicted(name, table, predicted, None, {}, notes)

    known = pd.DataFrame(observed_columns(outcome), index=scored).convert_dtypes()
    if seen := reused_samples(model.fingerprints, profiles.take(scored)):
        notes += (
            f"The model was trained on {counted(len(seen), 'scored sample')} ({a_few(seen)}), so "
            "these scores flatter it. Its held-out scores are in summary.json.",
        )
    scores = score_cohort(model, predicted[scored], outcome, profiles.take(scored))
    return Predicted(name, table.join(known), predicted[scored], outcome, scores, notes)


def score_cohort(
    model: FrozenModel, predicted: np.ndarray, outcome: Outcome, profiles: Profiles
) -> dict[str, Estimate]:
    resamples = Resamples.draw(outcome, profiles.subjects, fitted=False)
    scores = {one.name: resamples.estimate(one, predicted[None]) for one in METRICS[model.family]}
    if model.threshold is not None:
        scores |= assess_calls(resamples, predicted[None], model.threshold)
    return scores
