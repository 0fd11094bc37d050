"""The audit that every study passes before it is fitted."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from immucast.arrays import Ints
from immucast.audit.controls import found_controls
from immucast.audit.leaks import without_outcome_copies
from immucast.audit.priors import refuse_learned_priors
from immucast.audit.subjects import GROUPED, group_subjects
from immucast.errors import ImmucastWarning, counted
from immucast.notes import Note, setting, warning
from immucast.study import Study


def audit_study(
    study: Study,
    independent_priors: bool = False,
    *,
    any_outcome: bool = False,
    scored: bool = True,
) -> Study:
    """Keep out what would give the answer away, and group the samples that must share a fold.

    `any_outcome` says that the study's own is a stand-in. A study that is not to be `scored`
    gets a warning, and no refusal, for a feature that separates its classes.
    """
    study = without_outcome_copies(study, scored)
    refuse_learned_priors(study, independent_priors)
    return group_subjects(replace(study, controls=found_controls(study)), any_outcome)


def fold_warnings(study: Study, folds: Ints) -> list[Note]:
    """Say where ComBat meets a batch that its training rows lack."""
    batches = study.profiles.batches
    if batches is None:
        return []
    held = (folds[0] == fold for fold in np.unique(folds[0]))
    unseen = sum(np.isin(batches[rows], batches[~rows], invert=True).sum() for rows in held)
    text = (
        f"{setting('batch')} does not adjust {counted(int(unseen), 'held-out sample')} of "
        f"{len(batches):,}, because the folds hold out their batch whole and ComBat learns only "
        f"the batches that it is trained on. To score new cohorts, use {setting('cohort')}."
    )
    return [warning("unseen-batch", text)] if unseen else []


def warn_of(notes: Iterable[Note]) -> None:
    """Pass warnings, and any guess at the subjects, to a Python caller who may not read notes."""
    for note in notes:
        if note.level == "warning" or note.kind == GROUPED:
            warnings.warn(str(note), ImmucastWarning, stacklevel=3)
