"""The samples that a fit predicts but never trains on: a test cohort, or one from other files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from immucast.audit.trained import Trained
from immucast.errors import DataError
from immucast.evaluate.cohorts import chance_of, new_scorer
from immucast.evaluate.held_out import BASELINE
from immucast.io.tables import find_column
from immucast.models.apply import Predicted, apply_model, with_scores
from immucast.models.result import FitResult
from immucast.notes import Note, setting, warning
from immucast.prepare.assemble.schema import split_condition
from immucast.prepare.assemble.selection import selected_rows
from immucast.prepare.from_files import LoadedStudy, StudyInputs
from immucast.prepare.new_cohort import NewCohort
from immucast.report.numbers import number
from immucast.study import Profiles, Study
from immucast.workflows.inputs import load_inputs
from immucast.workflows.predict import load_new_cohort, predict_cohort

Files = Sequence[Path | str]


def load_with_cohort(
    inputs: StudyInputs | Study, test: str | None, validation: Files, outcome: Files
) -> tuple[LoadedStudy, NewCohort | None]:
    """Return the study to fit and the cohort to try it on. Faults in either show before fitting."""
    if outcome and not validation:
        raise DataError(
            f"{setting('validation_outcome')} needs {setting('validation')}, its features."
        )
    if test and validation:
        raise DataError(
            f"Give {setting('test')} or {setting('validation')}, not both. `immucast predict` "
            "scores any further cohort."
        )
    if test:
        if isinstance(inputs, Study):
            raise DataError(
                f"{setting('test')} holds rows out before they are read, and a Study is already "
                f"read. Give its tables, or the other rows' as {setting('validation')}."
            )
        return split_off(inputs, test)
    loaded = load_inputs(inputs)
    if not validation:
        return loaded, None
    return loaded, load_new_cohort(loaded.schema, validation, outcome, trained=trained_on(loaded))


def trained_on(loaded: LoadedStudy) -> Trained:
    return Trained.of(loaded.study.profiles, bool(loaded.schema.subject))


def split_off(inputs: StudyInputs, test: str) -> tuple[LoadedStudy, NewCohort]:
    """Read the test rows as a new cohort, so that nothing is learned or decided from them."""
    column = split_condition(test, "test")[0]
    try:
        loaded = load_inputs(replace(inputs, exclude=(*inputs.exclude, test)))
    except DataError as error:
        if inputs.exclude:
            raise
        raise DataError(str(error).replace(setting("exclude"), setting("test"))) from error
    others = [one for one in inputs.only if not find_column([column], split_condition(one)[0])]
    schema = replace(loaded.schema, only=(*others, test), exclude=inputs.exclude)
    outcome = inputs.outcome or inputs.features
    cohort = load_new_cohort(schema, inputs.features, outcome, id_map=inputs.id_map)
    rows = np.flatnonzero(selected_rows(cohort.sheet, schema.only, schema.exclude))
    cohort = replace(
        cohort,
        profiles=cohort.profiles.take(rows),
        scored=np.searchsorted(rows, cohort.scored),
        sheet=cohort.sheet.iloc[rows],
        notes=(),  # They were all said of the same files.
    )
    if not len(rows) or trained_on(loaded)(cohort.profiles).all():
        raise DataError(
            f"{setting('test', test)} leaves no subject to test on: "
            f"{'each also has samples in training' if len(rows) else 'none has features'}. "
            "Hold out whole subjects."
        )
    usual = f"by {setting('only')} or {setting('exclude')}"
    why = f"{usual} or {setting('test')}" if inputs.only or inputs.exclude else "for the test"
    notes = tuple(Note(one.kind, one.replace(usual, why), one.level) for one in loaded.study.notes)
    loaded = replace(loaded, study=replace(loaded.study, notes=notes))
    if (aside := loaded.left_out) is not None:
        rest = np.flatnonzero(~np.isin(aside.samples, cohort.profiles.samples))
        loaded = replace(loaded, left_out=aside.take(rest) if len(rest) else None)
    return loaded, cohort


def predict_others(
    result: FitResult, loaded: LoadedStudy, cohort: NewCohort | None, test: str | None
) -> tuple[FitResult, dict[str, Predicted]]:
    """Return the result with the other samples' predictions, and those by their file's name."""
    frozen, others, notes = result.frozen, {}, list[Note]()

    def predictable(name: str, profiles: Profiles) -> bool:
        try:
            frozen.preparation.check_new(profiles)
        except DataError as error:  # The fit itself is sound, and is kept.
            notes.append(warning("not-predicted", f"No prediction for the {name}. {error}"))
            return False
        return True

    name = "test cohort" if test else "validation cohort"
    if cohort is not None and predictable(name, cohort.profiles):
        predicted = replace(predict_cohort(frozen, cohort), name=name)
        variant = frozen.variant_without(cohort.absent_blocks)
        predicted = with_scores(predicted, frozen, variant, cohort.profiles)
        others["validation.csv"] = against_baseline(result, cohort, predicted)
    name = "samples left out of the fit"
    if loaded.left_out is not None and predictable(name, loaded.left_out):
        others["left_out.csv"] = apply_model(frozen, frozen.main, loaded.left_out, name=name)
    notes += [note.about(f"On the {one.name}") for one in others.values() for note in one.notes]
    shown = tuple(one for one in others.values() if not one.training_error)
    return replace(result, others=shown, notes=(*result.notes, *notes)), others


def against_baseline(result: FitResult, cohort: NewCohort, found: Predicted) -> Predicted:
    """Add the baseline's score on the same rows, and the gain over it."""
    metric = result.assessment.metric
    if found.outcome is None or found.rows is None:
        return found
    if found.training_error:
        text = (
            f"The training error is {metric.label} {number(found.scores[metric.name].value)}. "
            f"To hold a cohort out, use {setting('test', 'COLUMN=VALUE')}."
        )
        return replace(found, notes=(*found.notes, Note("training-samples", text)))
    if (chance := chance_of(metric)) is not None and not result.study.profiles.covariate_names:
        return replace(found, baseline=chance, gain=found.scores[metric.name].less(chance))
    prepared = result.frozen.preparation.apply(cohort.profiles)
    plain = result.frozen.family.respond(result.models[BASELINE](*prepared))[found.rows]
    scorer = new_scorer(found.outcome, cohort.profiles.take(found.rows))
    baseline = scorer.estimate(metric, plain[None]).value
    gain = scorer.gain(metric, found.predicted[None], plain[None])
    return replace(found, baseline=baseline, gain=gain)
