"""From the files and options of fit, compare and robustness to a study."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.identifiers import names_subjects
from immucast.notes import Note, setting
from immucast.prepare.assemble import assembly, encoding
from immucast.prepare.assemble.assembly import Assembly, complete_labels, measured_samples
from immucast.prepare.assemble.censoring import refuse_unnamed_event
from immucast.prepare.assemble.choice import choose_samples
from immucast.prepare.assemble.covariates import learn_covariate
from immucast.prepare.assemble.depth import refuse_doubtful_counts
from immucast.prepare.assemble.gaps import refuse_coded_cells, refuse_coded_features
from immucast.prepare.assemble.inputs import StudyInputs
from immucast.prepare.assemble.leaks import feature_columns
from immucast.prepare.assemble.owners import subjects_of
from immucast.prepare.assemble.roles import Roles, find_roles, named_columns
from immucast.prepare.assemble.samples import read_samples
from immucast.prepare.assemble.schema import Schema, split_condition
from immucast.prepare.assemble.sheet import sample_sheet
from immucast.prepare.assemble.visits import ending, visits_as_blocks
from immucast.prepare.modules import with_module_columns, with_modules
from immucast.prepare.pipeline import Recipe
from immucast.prepare.reading import Reading
from immucast.prepare.steps.combat import check_batches
from immucast.prepare.steps.transforms import check_domain
from immucast.study import Profiles, Study


@dataclass(frozen=True, slots=True, eq=False)
class LoadedStudy:
    """`left_out` has the samples that `only` and `exclude` set aside, if they can be predicted."""

    study: Study
    schema: Schema
    left_out: Profiles | None

    def keeping(self, study: Study) -> "LoadedStudy":
        """Follow `study`, which is this one without the features that restate the outcome."""
        features = self.study.profiles.features
        if len(study.profiles.features) == len(features):
            return replace(self, study=study)
        kept = np.isin(features, study.profiles.features)
        schema = replace(self.schema, leaks=tuple(features[~kept].tolist()))
        left_out = self.left_out and self.left_out.select(np.flatnonzero(kept))
        return LoadedStudy(study, schema, left_out)

    def scoring_modules(self, blocks: Collection[str]) -> "LoadedStudy":
        """Let gene sets stand in for the genes of these blocks."""
        if not blocks:
            return self
        study, modules = with_modules(self.study, blocks)
        left_out = self.left_out and with_module_columns(self.left_out, modules)
        return LoadedStudy(study, replace(self.schema, modules=modules), left_out)


def read_study(inputs: StudyInputs, files: Files | None = None) -> LoadedStudy:
    """Read, join and check everything, so that any fault in the input shows before fitting.

    `files` stands in for the tables where the samples come from a store.
    """
    schema, check_codes = inputs.schema, files is None
    if files is None:
        if not inputs.outcome:
            raise DataError(
                f"Name the file that holds {inputs.target!r} with {setting('outcome')}. It may be "
                "one of the feature files."
            )
        labels = [name for _, name in named_columns(inputs)]
        files = read_samples(
            inputs.features,
            inputs.outcome,
            schema,
            inputs.id_map,
            labels,
            inputs.independent_samples,
        )
    roles = find_roles(inputs, files)
    files, schema, baseline_blocks = _arrange(files, schema, inputs, roles)
    columns = feature_columns(files, roles.target, [*roles.columns, *files.keys], schema.codes)
    baselines = {block: columns.pop(block) for block in baseline_blocks}
    if not columns:
        raise DataError(
            f"{setting('baseline')} names every block. Give the later visit's file too."
        )
    schema = replace(schema, blocks=columns, baseline_blocks=baselines or None)
    parts, schema, measured = _assemble(files, schema, inputs, roles)
    samples, aside = choose_samples(parts, schema, roles, measured)

    sheet, notes = files.sheet.loc[samples], files.notes
    for column in (roles.target, roles.event, *roles.covariates):
        if column and check_codes:
            refuse_coded_cells(sheet, column, schema.codes, files.origins[column])
    schema = _with_codings(schema, files, sheet, inputs, roles)
    parts = replace(parts, covariates=schema.covariates)
    if schema.subject:
        complete_labels(files, schema.subject, samples)
    profiles = parts.profiles(samples)
    if check_codes:
        refuse_coded_features(profiles, schema, {b: str(files.blocks[b].source) for b in columns})
    outcome = encoding.encode_outcome(sheet, schema.target, files.origins[roles.target])

    if check_codes:
        refuse_doubtful_counts(profiles, outcome, inputs.recipe)
        if inputs.family == "auto":
            refuse_unnamed_event(sheet, outcome, files.origins[roles.target])
    notes += assembly.lacking_notes(measured, samples)
    notes += _check_profiles(profiles, schema, inputs.recipe)
    if any(present != set(samples) for present in measured.values()):
        files.note("samples", f"The model uses {counted(len(samples), 'sample')}.")
    study = Study(
        profiles,
        outcome,
        folds=complete_labels(files, roles.folds, samples) if roles.folds else None,
        notes=tuple(dict.fromkeys(notes)),
        subjects_known=_subjects_known(inputs, files.ids[samples]),
        reading=Reading(schema, inputs.recipe),
        sheet=sample_sheet(files, columns | baselines, samples),
        origins={
            b: of.reindex(samples, fill_value="").to_numpy(str) for b, of in files.parts.items()
        },
    )
    if inputs.annotations or inputs.gene_sets:
        study = _with_annotations(study, inputs)
        schema = replace(schema, names=study.annotations.names or None)
    if inputs.priors:
        study = _with_priors(study, inputs.priors)
    return LoadedStudy(study, schema, _left_out(parts, aside, schema))


def _subjects_known(inputs: StudyInputs, ids: pd.Series) -> bool:
    # Centring has already used the subjects, so the audit may not find others.
    told = bool(inputs.subject) or inputs.independent_samples or inputs.within_subject
    return told or not ids.is_unique


def _arrange(
    files: Files, schema: Schema, inputs: StudyInputs, roles: Roles
) -> tuple[Files, Schema, list[str]]:
    """Settle which blocks there are, and return those of them that are the baseline."""
    schema = replace(schema, batch=roles.batch, cohort=roles.cohort, row_keys=files.keys)
    baselines = inputs.baseline_blocks
    if schema.visits_as_blocks:
        column = files.require(schema.visits_as_blocks, setting("visits_as_blocks"))
        files, endings = visits_as_blocks(files, schema, column)
        if schema.baseline_visit:
            first = ending(column, split_condition(schema.baseline_visit)[1])
            baselines = [block for block in endings if endings[block] == first]
    if unknown := {*baselines, *dict(inputs.recipe.block_transforms)} - files.blocks.keys():
        raise DataError(
            f"{a_few(sorted(unknown))} is joined with another file or split by visit, so it is no "
            f"block of its own. The blocks are {a_few(files.blocks, 12)}."
        )
    return files, schema, baselines


def _with_codings(
    schema: Schema, files: Files, sheet: pd.DataFrame, inputs: StudyInputs, roles: Roles
) -> Schema:
    place, notes = files.origins[roles.target], files.notes
    target, said = encoding.learn_target(
        sheet,
        roles.target,
        place,
        inputs.family,
        inputs.positive,
        roles.event,
        inputs.target_transform,
        inputs.levels,
    )
    learned = [
        learn_covariate(sheet, column, files.origins[column], column in roles.categorical)
        for column in roles.covariates
    ]
    notes += said + [note for _, own in learned for note in own]
    return replace(schema, target=target, covariates=tuple(covariate for covariate, _ in learned))


def _with_annotations(study: Study, inputs: StudyInputs) -> Study:
    from immucast.priors.annotations import annotate

    annotations, notes = annotate(study.profiles, inputs.annotations, inputs.gene_sets)
    return replace(study, annotations=annotations, notes=(*study.notes, *notes))


def _with_priors(study: Study, specs: tuple[str, ...]) -> Study:
    from immucast.priors.load import load_priors

    priors, notes = load_priors(specs, study.profiles, study.annotations.symbols)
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
    subject, subjects = None, files.sheet.index.to_series()
    if not inputs.independent_samples:
        taken = [roles.target, *filterfalse(names_subjects, roles.columns)]
        subject, subjects = subjects_of(files, roles.subject, taken)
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
        cohort=schema.cohort,
    )
    return parts.with_baseline(schema), replace(schema, subject=subject), measured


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
