"""Read a new cohort in the terms of a fitted model."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.errors import DataError, counted, some
from immucast.io.blocks import Files, read_files
from immucast.io.joins import likely_slip
from immucast.io.matrix import Matrix
from immucast.prepare import assembly, encoding
from immucast.prepare.assembly import Assembly, Placement, measured_samples
from immucast.prepare.schema import Schema
from immucast.prepare.subjects import find_subjects
from immucast.study import Outcome, Profiles

Paths = Sequence[Path | str] | Path | str


@dataclass(frozen=True, slots=True, eq=False)
class Cohort:
    """`profiles` has all the schema's features in their order, with NaN for those not given.

    `outcome` belongs to the rows `scored`: the samples with a target that the model's own
    selection of rows admits. Blocks of which no file has anything are `absent_blocks`.
    """

    profiles: Profiles
    outcome: Outcome | None
    scored: Ints
    absent_blocks: tuple[str, ...]
    notes: tuple[str, ...]


def load_cohort(
    schema: Schema,
    feature_files: Paths,
    outcome_file: Paths | None = None,
    needed: Collection[str] | None = None,
    id_map: Path | str | None = None,
) -> Cohort:
    """Match columns by name, and refuse a block that lacks one of the `needed` features (all)."""
    features, blocks, columns = assembly.feature_arrays(schema)
    target = schema.target
    roles = [target.column, target.event, schema.subject, schema.batch]
    files = read_files(
        _listed(feature_files),
        _listed(outcome_file or ()),
        labels=[*filter(None, roles), *(covariate.column for covariate in schema.covariates)],
        features={*features.tolist(), *columns},
        id_column=schema.id_column,
        id_map=id_map,
        average=schema.average_repeats,
        every_sample=True,
    )
    wanted = np.ones(len(features), bool) if needed is None else np.isin(features, list(needed))
    homes = _homes(schema, files)
    placements, absent = {}, []
    for block in schema.blocks:
        own = np.where(blocks == block, columns, "").tolist()
        found = _find(block, own, homes, files, wanted)
        if found:
            placements[block] = found
        else:
            absent.append(block)
    if not any(wanted[placed.features].any() for found in placements.values() for placed in found):
        given = [name for matrix in files.blocks.values() for name in matrix.features[:3]]
        raise DataError(
            f"{_names(files)}: no column is one of the model's features ({some(features[wanted])}); "
            f"found {some(given)}. Give the same kind of table as for fitting."
        )
    baselines = []
    for block, names in (schema.baseline_blocks or {}).items():
        own = np.where(np.isin(columns, names) & ~np.isin(blocks, absent), columns, "").tolist()
        baselines += (found := _find(block, own, homes, files, wanted))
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
    if schema.baseline_visit:
        _required(files, schema.baseline_visit.partition("=")[0].strip(), "the visit")
    parts = parts.with_baseline(schema)
    ids = files.sheet.index
    rules = {
        "without features": ids.isin(set().union(*measured.values())),
        **parts.baseline_rules(),
    }
    samples = assembly.apply_rules(ids, rules, files.notes)
    if not len(samples):
        raise DataError(f"{_names(files)}: no sample can be predicted. {files.notes[-1]}")
    names = tuple(name for covariate in schema.covariates for name in covariate.names)
    profiles = replace(parts.profiles(samples), covariate_names=names)
    outcome, scored = _outcome(files, schema, samples) if outcome_file else (None, np.arange(0))
    notes = files.notes + assembly.lacking_notes(measured, samples)
    notes += _unused_notes(files, [*parts.placements, *baselines])
    given = np.flatnonzero(wanted & ~np.isin(blocks, absent))
    notes += assembly.profile_notes(profiles.select(given), schema)
    return Cohort(profiles, outcome, scored, tuple(absent), tuple(dict.fromkeys(notes)))


def _listed(paths: Paths) -> Sequence[Path | str]:
    return [paths] if isinstance(paths, Path | str) else paths


def _names(files: Files) -> str:
    return ", ".join(str(matrix.source) for matrix in files.blocks.values())


def _required(files: Files, column: str, role: str) -> str:
    found = files.find(column)
    if found is None:
        raise DataError(
            f"The model needs column {column!r} as {role}, and no file has it. "
            "Add it to a feature file, or give a file that has it with --outcome."
        )
    return found


def _subjects(files: Files, schema: Schema) -> pd.Series:
    essential = schema.within_subject or schema.baseline_visit
    column = schema.subject and files.find(schema.subject)
    if column:
        return encoding.labels_of(files.sheet, column).fillna(files.sheet.index.to_series())
    if schema.subject and essential:
        _required(files, schema.subject, "the subject")
    return find_subjects(replace(files, notes=[]), [schema.target.column])[1]


@dataclass(frozen=True, slots=True)
class Homes:
    """The files that evidently hold each block, and the column names that blocks share."""

    files: dict[str, list[Matrix]]
    shared: set[str]


def _homes(schema: Schema, files: Files) -> Homes:
    """Tell blocks apart by the files' names, or else by the columns that only one block has."""
    blocks = schema.blocks | (schema.baseline_blocks or {})
    uses = Counter(column for columns in blocks.values() for column in columns)
    words = {
        name: set(re.findall(r"[^\W_]+", name.casefold())) for name in (*blocks, *files.blocks)
    }
    homes: dict[str, list[Matrix]] = {block: [] for block in blocks}
    for name, matrix in files.blocks.items():
        has = set(matrix.features.tolist())
        possible = [block for block, columns in blocks.items() if not has.isdisjoint(columns)]
        common = set.intersection(*(words[block] for block in possible)) if possible else set()
        by_name = [b for b in possible if words[b] > common and words[b] - common <= words[name]]
        by_columns = [
            block
            for block in possible
            if (own := {c for c in blocks[block] if uses[c] == 1}) and 2 * len(own & has) > len(own)
        ]
        if len(found := [name] if name in blocks else by_name or by_columns) == 1:
            homes[found[0]].append(matrix)
    return Homes(homes, {column for column, count in uses.items() if count > 1})


def _find(
    block: str, columns: list[str], homes: Homes, files: Files, wanted: np.ndarray
) -> list[Placement]:
    """Place a block's `columns` ("" for other features); nothing if the whole block is absent."""
    placements, unclear = [], []
    housed = [matrix for found in homes.files.values() for matrix in found]
    for matrix in files.blocks.values():
        spelling = _spellings(matrix)
        at_home = matrix in homes.files[block]
        names = [
            c
            and (
                spelling(f"{block}:{c}")
                or (spelling(c) if at_home or c not in homes.shared else "")
            )
            for c in columns
        ]
        if len((placed := assembly.place(matrix, names)).features):
            placements.append(placed)
        elif matrix not in housed and any(c and spelling(c) for c in columns):
            unclear.append(str(matrix.source))
    if unclear and not placements:
        raise DataError(
            f"{unclear[0]} could be block {block!r} or another with the same column names. Name "
            f"the files after the model's blocks ({some(homes.files, 12)}), as in '{block}.csv'."
        )
    _check_once(placements, columns)
    missing = wanted & (np.array(columns) != "")
    for placed in placements:
        missing[placed.features] = False
    if placements and missing.any():
        absent = np.array(columns)[missing]
        source = placements[0].matrix
        spare = np.delete(source.features, placements[0].columns)
        raise DataError(
            f"{source.source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{some(absent, 10)}.{likely_slip(spare, absent).partition(':')[0]} Add or rename "
            "them; an empty column is filled with the training median."
        )
    return placements


def _spellings(matrix: Matrix) -> Callable[[str], str]:
    """Return a look-up of the file's own spelling of a name, which may differ in letter case."""
    exact = set(matrix.features.tolist())
    uses = Counter(name.casefold() for name in exact)
    folded = {name.casefold(): name for name in exact if uses[name.casefold()] == 1}
    return lambda name: name if name in exact else folded.get(name.casefold(), "")


def _check_once(placements: list[Placement], columns: list[str]) -> None:
    """Files may split a block by samples or by columns, but not give a value twice."""
    for at, one in enumerate(placements):
        for other in placements[:at]:
            features = np.intersect1d(one.features, other.features)
            samples = np.intersect1d(one.matrix.samples, other.matrix.samples)
            if len(features) and len(samples):
                raise DataError(
                    f"{other.matrix.source} and {one.matrix.source} both give "
                    f"{columns[features[0]]!r} for sample {some(samples[:1])}. Give it once."
                )


def _outcome(files: Files, schema: Schema, samples: pd.Index) -> tuple[Outcome | None, Ints]:
    target = schema.target
    column = files.find(target.column)
    if column is None:
        files.notes.append(f"{files.place} has no column {target.column!r}, so nothing is scored.")
        return None, np.arange(0)
    event = target.event and files.require(target.event, "the event")
    only, exclude = (
        [condition for condition in given if files.find(condition.partition("=")[0].strip())]
        for given in (schema.only, schema.exclude)
    )
    selected = files.sheet.index[assembly.selected_rows(files, only, exclude, must_occur=False)]
    reason = "by the model's --only or --exclude"
    kept = assembly.apply_rules(
        samples, {reason: samples.isin(selected)}, files.notes, "Not scored"
    )
    for name in filter(None, (column, event)):
        labelled = bool(target.classes) or name == event
        given = encoding.has_value(files.sheet.loc[kept, [name]], name, files.place, labelled)
        kept = assembly.apply_rules(kept, {f"without {name!r}": given}, files.notes, "Not scored")
    if not len(kept):
        return None, np.arange(0)
    coding = replace(target, column=column, event=event)
    outcome = encoding.encode_outcome(files.sheet.loc[kept], coding, files.origins[column])
    return replace(outcome, name=target.column), samples.get_indexer(kept)


def _unused_notes(files: Files, placements: list[Placement]) -> list[str]:
    notes = []
    for matrix in files.blocks.values():
        used = np.isin(matrix.features, files.sheet.columns.tolist())
        for placed in placements:
            used[placed.columns if placed.matrix is matrix else []] = True
        if len(spare := matrix.features[~used]):
            notes.append(
                f"{matrix.source}: the model does not use {counted(len(spare), 'column')} "
                f"({some(spare)})."
            )
    return notes
