"""From the files and options of fit, compare and robustness to a study."""

from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files, read_files
from immucast.io.identifiers import names_subjects
from immucast.io.joins import likely_slip
from immucast.io.stacking import stack_parts
from immucast.notes import Note, setting
from immucast.prepare.assemble import assembly, encoding
from immucast.prepare.assemble.assembly import Assembly, complete_labels, measured_samples
from immucast.prepare.assemble.inputs import StudyInputs
from immucast.prepare.assemble.leaks import feature_columns
from immucast.prepare.assemble.roles import Roles, find_roles, named_columns
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import apply_rules, selected_rows
from immucast.prepare.assemble.sheet import sample_sheet
from immucast.prepare.assemble.subjects import find_subjects
from immucast.prepare.pipeline import Recipe
from immucast.prepare.steps.combat import check_batches
from immucast.prepare.steps.transforms import check_domain
from immucast.study import Profiles, Study


@dataclass(frozen=True, slots=True, eq=False)
class LoadedStudy:
    """`left_out` has the samples that `only` and `exclude` set aside, if they can be predicted."""

    study: Study
    schema: Schema
    left_out: Profiles | None


def read_study(inputs: StudyInputs) -> LoadedStudy:
    """Read, join and check everything, so that any fault in the input shows before fitting."""
    recipe, baseline_blocks = inputs.recipe, inputs.baseline_blocks
    if not inputs.outcome:
        raise DataError(f"No outcome file is given. Name it with {setting('outcome')}.")
    files = read_files(
        inputs.features,
        inputs.outcome,
        labels=[name for _, name in named_columns(inputs)],
        id_column=inputs.id_column,
        id_map=inputs.id_map,
        average=inputs.average_repeats,
    )
    blocks, origins = stack_parts(files.blocks, files.notes)
    files = replace(files, blocks=blocks)
    roles = find_roles(inputs, files)
    if parts_named := {*baseline_blocks, *dict(recipe.block_transforms)} - files.blocks.keys():
        raise DataError(
            f"{a_few(sorted(parts_named))} has another file's features for other samples, so it is "
            f"no block of its own. The blocks are {a_few(files.blocks, 12)}."
        )
    notes, target = files.notes, roles.target
    columns = feature_columns(files, target, roles.columns)
    baselines = {block: columns.pop(block) for block in baseline_blocks}
    if not columns:
        raise DataError(
            f"{setting('baseline')} names every block. Give the later visit's file too."
        )
    schema = Schema(
        blocks=columns,
        target=encoding.Target(target, "gaussian"),
        batch=roles.batch,
        within_subject=inputs.within_subject,
        baseline_visit=inputs.baseline_visit,
        baseline_blocks=baselines or None,
        only=inputs.only,
        exclude=inputs.exclude,
        id_column=inputs.id_column,
        average_repeats=inputs.average_repeats,
    )
    parts, schema, measured = _assemble(files, schema, inputs, roles)
    samples, aside = _choose_samples(parts, schema, roles, measured)

    sheet = files.sheet.loc[samples]
    place = files.origins[target]
    coding, said = encoding.learn_target(
        sheet, target, place, inputs.family, inputs.positive, roles.event
    )
    notes += said
    covariates = []
    for column in roles.covariates:
        covariate, said = encoding.learn_covariate(sheet, column, files.origins[column])
        covariates.append(covariate)
        notes += said
    schema = replace(schema, target=coding, covariates=tuple(covariates))
    parts = replace(parts, covariates=schema.covariates)
    if schema.subject:
        complete_labels(files, schema.subject, samples)
    profiles = parts.profiles(samples)
    outcome = encoding.encode_outcome(sheet, coding, place)

    notes += assembly.lacking_notes(measured, samples) + _check_profiles(profiles, schema, recipe)
    if any(present != set(samples) for present in measured.values()):
        files.note("samples", f"The model uses {counted(len(samples), 'sample')}.")
    fixed = complete_labels(files, roles.folds, samples) if roles.folds else None
    study = Study(
        profiles,
        outcome,
        folds=fixed,
        notes=tuple(dict.fromkeys(notes)),
        sheet=sample_sheet(files, columns | baselines, samples),
        origins={
            block: of.reindex(samples, fill_value="").to_numpy(str) for block, of in origins.items()
        },
    )
    if inputs.priors:
        study = _with_priors(study, inputs.priors)
    return LoadedStudy(study, schema, _left_out(parts, aside, schema))


def _with_priors(study: Study, specs: tuple[str, ...]) -> Study:
    from immucast.priors.load import load_priors

    priors, notes = load_priors(specs, study.profiles)
    return replace(study, priors=priors, notes=(*study.notes, *notes))


def _assemble(
    files: Files, schema: Schema, inputs: StudyInputs, roles: Roles
) -> tuple[Assembly, Schema, dict[str, set[str]]]:
    """Place the blocks' columns and find the subjects; also return each block's samples."""
    features, blocks, columns = assembly.feature_arrays(schema)
    placements = {
        block: assembly.place(files.blocks[block], np.where(blocks == block, columns, "").tolist())
        for block in schema.blocks
    }
    measured = {block: measured_samples([placed]) for block, placed in placements.items()}
    subject, subjects = roles.subject, files.sheet.index.to_series()
    if subject:
        subjects = encoding.labels_of(files.sheet, subject).fillna(subjects)
    elif not inputs.independent_samples:
        taken = [roles.target, *filterfalse(names_subjects, roles.columns)]
        subject, subjects = find_subjects(files, taken)
    parts = Assembly(
        files=files,
        features=features,
        blocks=blocks,
        placements=list(placements.values()),
        baseline_placements=[
            assembly.place(files.blocks[block], columns) for block in schema.baseline_blocks or ()
        ],
        subjects=subjects,
        batch=schema.batch,
    )
    return parts.with_baseline(schema), replace(schema, subject=subject), measured


def _choose_samples(
    parts: Assembly, schema: Schema, roles: Roles, measured: dict[str, set[str]]
) -> tuple[pd.Index, pd.Index]:
    """Return the samples to fit and those set aside on request, and note all that are left out."""
    files, ids = parts.files, parts.files.sheet.index
    profiled = set().union(*measured.values())
    if unknown := sorted(profiled.difference(ids)):
        files.note(
            "left-out",
            f"Left out without a row in {files.place}: "
            f"{counted(len(unknown), 'sample')} ({a_few(unknown, 10)})."
            f"{likely_slip(unknown, set(ids) - profiled)}",
        )
    selected = selected_rows(files, schema.only, schema.exclude, must_occur=True)
    rules = {
        f"by {setting('only')} or {setting('exclude')}": selected,
        "without features": ids.isin(profiled),
    }
    rules |= parts.baseline_rules()
    predictable = np.all(list(rules.values())[1:], axis=0)
    kept = apply_rules(ids, rules, files.notes)
    for column in filter(None, (roles.target, roles.event)):
        place = files.origins[column]
        given = encoding.has_value(files.sheet.loc[kept, [column]], column, place, as_labels=False)
        kept = apply_rules(kept, {f"without {column!r}": given}, files.notes)
    if len(kept) < 2:
        reasons = " ".join(note for note in files.notes if note.startswith("Left out"))
        raise DataError(f"{files.place}: {counted(len(kept), 'sample')} left to fit. {reasons}")
    return kept, ids[predictable & ~selected]


def _check_profiles(profiles: Profiles, schema: Schema, recipe: Recipe) -> list[Note]:
    check_domain(profiles, recipe.transform_of)
    notes = assembly.profile_notes(profiles, schema, count_empty=False)
    if profiles.batches is not None:
        check_batches(profiles.batches, recipe.reference_batch)
    if not (np.fmax.reduce(profiles.values) > np.fmin.reduce(profiles.values)).any():
        raise DataError("Every feature is constant or empty in the samples used. Check the files.")
    return notes


def _left_out(parts: Assembly, samples: pd.Index, schema: Schema) -> Profiles | None:
    """Subjects' means would differ without the fitted visits, so centred samples are not given."""
    if not len(samples) or schema.within_subject:
        return None
    try:
        return parts.profiles(samples)
    except DataError:  # They were set aside, so they need not have usable covariates or batches.
        return None
