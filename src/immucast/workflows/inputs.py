"""The first step of `fit`, `compare` and `robustness`: read a study, and audit it."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from immucast.audit.checks import audit_study
from immucast.errors import DataError
from immucast.evaluate.cohort_folds import cohort_folds
from immucast.evaluate.settings import Settings
from immucast.notes import Note, setting
from immucast.prepare.from_files import LoadedStudy, StudyInputs, read_study
from immucast.prepare.pipeline import Recipe
from immucast.prepare.reading import Reading, reading_of
from immucast.study import Study
from immucast.workflows.provenance import files_read

Given = TypeVar("Given", bound=StudyInputs | Study)


def load_study(inputs: StudyInputs) -> Study:
    """Read, join and check a study's files.

    Parameters
    ----------
    inputs : StudyInputs

    Returns
    -------
    Study

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=30, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "outcome")
    >>> immucast.load_study(inputs).n_subjects
    30
    """
    return load_inputs(inputs).study


def audited(study: Study, independent_priors: bool = False) -> Study:
    """Audit a study in memory, unless that is done or its maker has settled its subjects."""
    if study.subjects_known if study.reading is None else study.reading.audited:
        return study
    study = audit_study(study, independent_priors)
    return replace(study, reading=replace(reading_of(study), audited=True))


def recipe_of(inputs: StudyInputs | Study) -> Recipe:
    return reading_of(inputs).recipe if isinstance(inputs, Study) else inputs.recipe


def as_preset(inputs: Given, settings: Settings | None) -> Given:
    """The published procedure keeps the target as it is, unless its logarithm is asked for."""
    if isinstance(inputs, Study):
        return inputs
    if settings and not settings.log_skewed_target and inputs.target_transform == "auto":
        return replace(inputs, target_transform="none")
    return inputs


def set_up(given: Given, settings: Settings | None) -> tuple[Given, Study, Settings]:
    """Return the inputs as they were read, their study, and the search with their preparation."""
    inputs = as_preset(given, settings)
    return inputs, load_inputs(inputs).study, (settings or Settings()).preparing(recipe_of(inputs))


def load_inputs(inputs: StudyInputs | Study) -> LoadedStudy:
    if isinstance(inputs, Study):
        study = audited(inputs)
        if not study.profiles.modules:  # A schema lists the features by name.
            study = study.select(np.argsort(study.profiles.features))
        return LoadedStudy(study, reading_of(study).schema, None)
    loaded = read_inputs(inputs)
    study = audit_study(loaded.study, inputs.independent_priors)
    blocks = sorted({inputs.block_named(one, "module_scores") for one in inputs.module_scores})
    loaded = loaded.keeping(replace(study, files=files_read(inputs))).scoring_modules(blocks)
    reading = Reading(loaded.schema, inputs.recipe, audited=True)
    return replace(loaded, study=replace(loaded.study, reading=reading))


def read_inputs(inputs: StudyInputs) -> LoadedStudy:
    if inputs.store:
        from immucast.workflows.store_inputs import load_store_study  # DuckDB is slow to import.

        return settle_cohorts(load_store_study(inputs), inputs)
    check_store_options(inputs)
    return settle_cohorts(read_study(inputs), inputs)


def check_store_options(inputs: StudyInputs) -> None:
    if (inputs.assays or inputs.days) and not inputs.store:
        raise DataError(
            f"{setting('assays')} and {setting('days')} choose from a store, whose folder must "
            f"then be the only input. To choose rows of files, use {setting('only', 'day=0')}."
        )


def settle_cohorts(loaded: LoadedStudy, inputs: StudyInputs) -> LoadedStudy:
    """Take random folds for a single cohort, or for a store's cohorts that cannot be left out."""
    study, notes = loaded.study, []
    if (cohorts := study.profiles.cohorts) is None:
        return loaded
    if len(set(cohorts)) > 1:
        try:
            cohort_folds(study)
        except DataError as error:
            if inputs.cohort:
                raise
            notes.append(Note("cohorts", f"The folds mix the cohorts. {error}"))
        else:
            return loaded
    elif inputs.cohort:
        text = f"All fitted samples are of cohort {str(cohorts[0])!r}, so the folds are random."
        notes.append(Note("cohorts", text))
    mixed = replace(
        study, profiles=replace(study.profiles, cohorts=None), notes=(*study.notes, *notes)
    )
    return replace(loaded, study=mixed, schema=replace(loaded.schema, cohort=None))
