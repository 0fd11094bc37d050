"""Read a new cohort in the terms of a fitted model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Ints
from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.codes import Codes
from immucast.notes import Note, setting
from immucast.prepare.assemble import assembly, encoding
from immucast.prepare.assemble.assembly import Assembly, Placement, measured_samples
from immucast.prepare.assemble.columns import ColumnFinder
from immucast.prepare.assemble.gaps import refuse_coded_cells, refuse_coded_features
from immucast.prepare.assemble.labels import has_value, labels_of
from immucast.prepare.assemble.owners import subjects_of
from immucast.prepare.assemble.samples import read_samples
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import admitting_new, apply_rules, is_selected
from immucast.prepare.assemble.visits import visits_as_blocks
from immucast.prepare.modules import with_module_columns
from immucast.prepare.respelling import respell
from immucast.study import Outcome, Profiles

Paths = Sequence[Path | str] | Path | str


@dataclass(frozen=True, slots=True, eq=False)
class NewCohort:
    """`profiles` has all the schema's features in their order, with NaN for those not given.

    `outcome` belongs to the rows `scored`: the samples with a target that the model's own
    selection of rows admits. Blocks of which no file has anything are `absent_blocks`.
    """

    profiles: Profiles
    outcome: Outcome | None
    scored: Ints
    absent_blocks: tuple[str, ...]
    notes: tuple[Note, ...]
    sheet: pd.DataFrame


def load_cohort(
    schema: Schema,
    feature_files: Paths,
    outcome_file: Paths | None = None,
    needed: Collection[str] | None = None,
    id_map: Path | str | None = None,
    *,
    missing: Any = (),
    real: Any = (),
    average_repeats: bool = False,
    feature_map: Path | str | None = None,
    files: Files | None = None,
    trained: Callable[[Profiles], Bools] | None = None,
) -> NewCohort:
    """Match columns by name, and refuse a block that lacks one of the `needed` features (all).

    `missing`, `real` and `average_repeats` add to what the model remembers. `files` stands in
    for the tables where the samples come from a store. `trained` marks the model's own subjects:
    a selection of rows that admits no others is then set aside.
    """
    codes, check_codes = Codes.of(missing, real), files is None
    schema = replace(
        schema,
        missing=(*(one for one in schema.missing if one not in codes.real), *codes.missing),
        real=(*(one for one in schema.real if one not in codes.missing), *codes.real),
        average_repeats=schema.average_repeats or average_repeats,
    )
    if files is None:
        files = read_samples(listed(feature_files), listed(outcome_file or ()), schema, id_map)
        files = respell(files, schema, feature_map)
    endings: dict[str, str] = {}
    if visits := schema.visits_as_blocks and files.find(schema.visits_as_blocks):
        files, endings = visits_as_blocks(files, schema, visits)
    features, blocks, columns = assembly.feature_arrays(schema)
    wanted = np.ones(len(features), bool) if needed is None else np.isin(features, list(needed))
    finder = ColumnFinder(schema.blocks | (schema.baseline_blocks or {}), files.blocks, endings)
    placements, absent = {}, []
    for block in schema.blocks:
        own = np.where(blocks == block, columns, "").tolist()
        found = finder.find(block, own, wanted)
        if found:
            placements[block] = found
        else:
            absent.append(block)
    if not any(wanted[placed.features].any() for found in placements.values() for placed in found):
        given = [name for matrix in files.blocks.values() for name in matrix.features[:3]]
        raise DataError(
            f"{_names(files)}: none of the columns ({a_few(given)}) is a feature of the model "
            f"({a_few(features[wanted])}). Give the same kind of table as for fitting."
        )
    baselines = []
    for block, names in (schema.baseline_blocks or {}).items():
        own = np.where(np.isin(columns, names) & ~np.isin(blocks, absent), columns, "").tolist()
        baselines += (found := finder.find(block, own, wanted))
        if not found and any(own):
            raise DataError(f"The model needs the baseline block {block!r}. Give its file too.")

    measured = {block: measured_samples(found) for block, found in placements.items()}
    parts = Assembly(
        files=files,
        features=features,
        blocks=blocks,
        placements=[placed for found in placements.values() for placed in found],
        baseline_placements=baselines,
        subjects=_subjects(files, schema),
        covariates=tuple(
            replace(covariate, column=_required(files, covariate.column, "a covariate"))
            for covariate in schema.covariates
        ),
        batch=schema.batch and _required(files, schema.batch, "the batch"),
    )
    if schema.baseline_visit and not schema.visits_as_blocks:
        _required(files, schema.baseline_visit.partition("=")[0].strip(), "the visit")
    parts = parts.with_baseline(schema)
    ids = files.sheet.index
    rules = {
        "without features": ids.isin(set().union(*measured.values())),
        **parts.baseline_rules(),
    }
    samples = apply_rules(ids, rules, files.notes)
    if not len(samples):
        raise DataError(f"{_names(files)}: no sample can be predicted. {files.notes[-1]}")
    names = tuple(name for covariate in schema.covariates for name in covariate.names)
    profiles = replace(parts.profiles(samples), covariate_names=names)
    if cohort := schema.cohort and files.find(schema.cohort):
        labels = labels_of(files.sheet, cohort)[samples].fillna("")
        profiles = replace(profiles, cohorts=labels.to_numpy(str))
    profiles = with_module_columns(profiles, schema.modules)
    present = np.flatnonzero(wanted & ~np.isin(blocks, absent))
    used = profiles.select(present)
    if check_codes:
        places = {block: str(found[0].matrix.source) for block, found in placements.items()}
        refuse_coded_features(used, schema, places)
        for column in (covariate.column for covariate in parts.covariates):
            refuse_coded_cells(
                files.sheet.loc[samples], column, schema.codes, files.origins[column]
            )
    outcome, scored = None, np.arange(0)
    if outcome_file or files.find(schema.target.column):
        try:
            if trained:
                schema = admitting_new(files, schema, samples[~trained(profiles)])
            outcome, scored = _outcome(files, schema, samples)
        except DataError as error:
            if outcome_file:
                raise
            files.note("not-scored", f"Nothing is scored. {error}")  # Nobody asked for scores.
    _note_unused(files, [*parts.placements, *baselines])
    notes = files.notes + assembly.lacking_notes(measured, samples)
    notes += assembly.profile_notes(used, schema, count_empty=True)
    said = tuple(dict.fromkeys(notes))
    return NewCohort(profiles, outcome, scored, tuple(absent), said, files.sheet.loc[samples])


def listed(paths: Paths) -> Sequence[Path | str]:
    return [paths] if isinstance(paths, Path | str) else paths


def _names(files: Files) -> str:
    return ", ".join(str(matrix.source) for matrix in files.blocks.values())


def _required(files: Files, column: str, role: str) -> str:
    found = files.find(column)
    if found is None:
        raise DataError(
            f"The model needs column {column!r} as {role}, and no file has it. "
            "Add it to the new cohort's feature file, or give its outcome file too."
        )
    return found


def _subjects(files: Files, schema: Schema) -> pd.Series:
    essential = schema.within_subject or (schema.baseline_visit and not schema.visits_as_blocks)
    column = schema.subject and files.find(schema.subject)
    if schema.subject and essential and not column and files.ids.is_unique:
        _required(files, schema.subject, "the subject")
    return subjects_of(replace(files, notes=[]), column, [schema.target.column])[1]


def _outcome(files: Files, schema: Schema, samples: pd.Index) -> tuple[Outcome | None, Ints]:
    target = schema.target
    column = files.find(target.column)
    if column is None:
        text = f"{files.place} has no column {target.column!r}, so nothing is scored."
        files.note("not-scored", text)
        return None, np.arange(0)
    event = target.event and files.require(target.event, "the event")
    selected = files.sheet.index[is_selected(files, schema)]
    reason = f"by the model's {setting('only')} or {setting('exclude')}"
    kept = apply_rules(samples, {reason: samples.isin(selected)}, files.notes, "Not scored")
    for name in filter(None, (column, event)):
        labelled = bool(target.classes) or name == event
        given = has_value(files.sheet.loc[kept, [name]], name, files.place, labelled)
        kept = apply_rules(kept, {f"without {name!r}": given}, files.notes, "Not scored")
    if not len(kept):
        return None, np.arange(0)
    refuse_coded_cells(files.sheet.loc[kept], column, schema.codes, files.origins[column])
    coding = replace(target, column=column, event=event)
    outcome = encoding.encode_outcome(files.sheet.loc[kept], coding, files.origins[column])
    on_scale = ~np.isnan(outcome.values)
    reason = f"whose {column!r} is zero or negative, and has no logarithm"
    kept = apply_rules(kept, {reason: on_scale}, files.notes, "Not scored")
    outcome = replace(outcome.take(np.flatnonzero(on_scale)), name=target.column)
    return outcome if len(kept) else None, samples.get_indexer(kept)


def _note_unused(files: Files, placements: list[Placement]) -> None:
    for matrix in files.blocks.values():
        used = np.isin(matrix.features, files.sheet.columns.tolist())
        for placed in placements:
            used[placed.columns if placed.matrix is matrix else []] = True
        if len(spare := matrix.features[~used]):
            files.note(
                "unused-columns",
                f"{matrix.source}: the model does not use {counted(len(spare), 'column')} "
                f"({a_few(spare)}).",
            )
