"""Score the controls on the model's own folds, and ask what the features add to them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import qr

from immucast.arrays import Floats, Ints
from immucast.audit.controls import Control, find_controls, indicators
from immucast.evaluate.cohorts import centre_within
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import study_metric
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.notes import Note, setting, warning
from immucast.study import Study

# In standard errors. A model that has only learned a control scores about as the control does,
# and luck can lift it past the usual limit of 2 while the control stays under it.
LEAST_GAIN = 1.0


@dataclass(frozen=True, slots=True, eq=False)
class ScoredControl:
    """A control's held-out score when it is all that is known, and its gain over nothing."""

    control: Control
    score: Estimate
    gain: Estimate

    @property
    def predicts(self) -> bool:
        if self.control.clinical:
            return self.gain.above_zero
        return self.gain.above_zero or self.gain.value > LEAST_GAIN * self.gain.error

    @property
    def facts(self) -> dict[str, Any]:
        about = {"name": self.control.label, "clinical": self.control.clinical}
        return about | {"predicts": self.predicts, "score": asdict(self.score)}


def score_controls(study: Study, folds: Ints, settings: Settings) -> tuple[ScoredControl, ...]:
    """Return the study's controls and clinical variables, the most predictive first."""
    controls = find_controls(study, settings.recipe)
    if not controls:
        return ()
    nothing = np.empty((len(study.outcome.values), 0))
    columns = {str(at): one.columns for at, one in enumerate(controls)} | {BASELINE: nothing}
    if (cohorts := study.profiles.cohorts) is not None:
        columns = {name: centre_within(one, cohorts) for name, one in columns.items()}
    predicted = {name: predict_from(study.outcome, one, folds) for name, one in columns.items()}
    alone = replace(study, profiles=replace(study.profiles, covariate_names=(), covariates=nothing))
    held_out = HeldOut(alone, folds, predicted, settings.seed)
    scored = (
        ScoredControl(one, held_out.estimate(str(at)), held_out.gain(str(at), BASELINE))
        for at, one in enumerate(controls)
    )
    return tuple(sorted(scored, key=lambda one: -one.gain.value))


def control_notes(study: Study, controls: Sequence[ScoredControl]) -> list[Note]:
    """Warn of each control that predicts, and mention the clinical variables that do."""
    metric, notes, clinical = study_metric(study).label, [], []
    for one in (one for one in controls if one.predicts):
        control, score = one.control, f"{metric} {one.score.value:.3g}"
        if control.clinical:
            clinical.append(f"{control.column!r} ({score})")
            continue
        text = (
            f"{control.name[0].upper()}{control.name[1:]} alone "
            f"{'predicts' if one.gain.above_zero else 'seems to predict'} the outcome (held-out "
            f"{score}), so a model may learn that and not biology. {control.remedy}"
        )
        if control.column:
            text += f" {setting('covariates', control.column)} fits what the features add to it."
        notes.append(warning("control", text))
    if clinical:
        text = (
            f"Without any feature, the outcome is predicted by {', '.join(clinical[:5])}. "
            f"If that is known beforehand, {setting('covariates')} asks what features add to it."
        )
        notes.append(Note("clinical", text))
    return notes


def predict_from(outcome: Outcome, columns: Floats, folds: Ints) -> Floats:
    """Predict each fold by ridge regression on the others.

    For a grouping, that is about each group's mean with one made-up sample at the overall mean.
    """
    predicted = np.empty((len(folds), *outcome.targets.shape))
    for repeat, outer in enumerate(folds):
        for held in (outer == fold for fold in np.unique(outer)):
            y, X = (
                outcome.take(np.flatnonzero(~held)).targets,
                columns - columns[~held].mean(axis=0),
            )
            products = X[~held].T @ X[~held] + np.eye(X.shape[1])
            fitted = y.mean(axis=0) + X[held] @ np.linalg.solve(products, X[~held].T @ y)
            margin = 0.01 * np.ptp(y)
            predicted[repeat, held] = np.clip(fitted, y.min() + margin, y.max() - margin)
    return predicted


def given_controls(study: Study, controls: Sequence[Control]) -> Study:
    """Return the study with these controls as further covariates, which carry no penalty."""
    profiles = study.profiles
    added = [one.columns for one in controls]
    if profiles.batches is not None:  # ComBat cannot take its own batches as covariates.
        added.append(indicators(profiles.batches))
    columns = np.hstack(added)
    known = np.column_stack([np.ones(len(columns)), np.nan_to_num(profiles.covariates)])
    _, upper, order = qr(columns - known @ np.linalg.lstsq(known, columns)[0], pivoting=True)
    columns = columns[:, np.sort(order[: np.sum(np.abs(upper.diagonal()) > 1e-6)])]
    names = (*profiles.covariate_names, *(f"control {at}" for at in range(columns.shape[1])))
    covariates = np.hstack([profiles.covariates, columns])
    profiles = replace(profiles, covariate_names=names, covariates=covariates, batches=None)
    return replace(study, profiles=profiles)
