"""A store as the tables that `fit` and `predict` would otherwise read from files.

A subject is a sample, an assay on a day is a block such as `cells@0`, and the subject table with
any readouts is the sheet. Values are as stored: nothing is filtered or rescaled by their size.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few
from immucast.io.blocks import Files
from immucast.io.tables import find_column
from immucast.notes import Note, setting
from immucast.prepare.assemble.schema import Schema
from immucast.store.layout import table_name
from immucast.store.reader import StoreReader, block_name, subject_facts
from immucast.store.readouts import Readout, find_readouts, short_name, symbols
from immucast.store.store import Store
from immucast.store.units import NPX

FEWEST_FOR_CURVE = 10


@dataclass(frozen=True, slots=True, eq=False)
class StoreStudy:
    """`baselines` gives each target's own day-0 columns, and `units` each assay's."""

    files: Files
    targets: tuple[str, ...]
    baselines: dict[str, tuple[str, ...]]
    units: dict[str, str]


def read_store(
    store: Store,
    target: str,
    columns: Iterable[str] = (),
    assays: Sequence[str] = (),
    days: Sequence[int] = (),
    keep_doubtful: bool = False,
    chosen: Collection[str] = (),
    more: Sequence[str] = (),
) -> StoreStudy:
    """Return the cohorts that have `target`: a readout, a pattern of them, or a subjects' column.

    Any readouts among `columns` join the sheet. Without `assays`, the blocks are those that all of
    these cohorts have. The cohorts `chosen` for fitting decide between units. `more`
    names further targets.
    """
    reader = StoreReader(store, list(store.cohorts), keep_doubtful, chosen=chosen)
    found = {text: find_readouts(store, text) for text in (target, *more)}
    targets, days = [one for own in found.values() for one in own], sorted(set(days)) or [0]
    sheet = {readout.name: reader.values(readout) for readout in targets}
    having = (
        cohorts_with(reader, text, [sheet[r.name] for r in own]) for text, own in found.items()
    )
    reader.cohorts = sorted(set().union(*having))
    baselines = {}
    for readout in targets:
        own = day_0_columns(reader, readout, sheet[readout.name].index)
        baselines[readout.name] = tuple(own)
        sheet |= own
    named = {text: one for text in columns if text != target for one in find_readouts(store, text)}
    sheet |= {text: reader.values(readout) for text, readout in named.items()}
    blocks = read_blocks(reader, assays, days)
    used = [(store.assay(b.partition("@")[0]).name, int(b.partition("@")[2])) for b in blocks]
    for task in (readout.task for readout in targets):
        if late := [day for assay, day in used if assay == task.assay and day >= task.day]:
            raise DataError(
                f"{block_name(task.assay, late[0])} would give {task.name!r} away. Choose an "
                f"earlier {setting('days')}, or other assays with {setting('assays')}."
            )
    names = tuple(name for text, own in found.items() for name in [r.name for r in own] or [text])
    return StoreStudy(reader.files(blocks, sheet), names, baselines, reader.units)


def day_0_columns(reader: StoreReader, target: Readout, rows: pd.Index) -> dict[str, pd.Series]:
    """Return a target's day-0 value and, if it has one, its logarithm.

    With both, the baseline is fair to a level, to a fold change and to the logarithm of either.
    """
    (start,) = find_readouts(reader.store, f"{target.label}@0")
    values = reader.values(start)
    if target.task.day <= 0 or (distinct := values.reindex(rows).nunique()) < 2:
        return {}
    if reader.units[start.task.assay] == NPX or (values <= 0).any() or distinct < FEWEST_FOR_CURVE:
        return {start.name: values}
    return {start.name: values, f"log2 {start.name}": np.log2(values)}


def cohorts_with(reader: StoreReader, target: str, readouts: Collection[pd.Series]) -> list[str]:
    subjects = subject_facts(reader.store)
    if readouts:
        measured = subjects.index.isin([name for values in readouts for name in values.index])
    elif column := find_column(subjects, target):
        measured = subjects[column].notna()
    else:
        raise DataError(
            f"{reader.store.root}: {target!r} is no column of the subjects "
            f"({a_few(subjects, 12)}). Write a readout with its day, as IgG_PT@14, or IgG_PT@14:fc "
            "for its fold change."
        )
    if not measured.any():
        raise DataError(
            " ".join([f"No subject has {target!r}.", *dict.fromkeys(reader.notes)])
            + f" See: immucast data list --store {reader.store.root}"
        )
    return sorted(set(subjects["cohort"][measured]))


def read_blocks(
    reader: StoreReader, assays: Sequence[str], days: Sequence[int]
) -> dict[str, pd.DataFrame]:
    store = reader.store
    names = list(dict.fromkeys(store.assay(name).name for name in assays or store.assays))
    blocks = {}
    for day in days:
        # A trial run, so that an assay that is not chosen leaves no notes.
        trial = replace(reader, units=dict(reader.units), notes=[])
        having = {assay: trial.usable(assay, day) for assay in names}
        widest = max(map(len, having.values()))
        if not widest:
            raise DataError(
                " ".join(
                    [f"Cohort {a_few(reader.cohorts)} has no values on day {day}.", *trial.notes]
                )
                + f" See: immucast data list --store {store.root}"
            )
        partial = [assay for assay in names if len(having[assay]) < widest and not assays]
        if left_out := [short_name(assay) for assay in partial if having[assay]]:
            text = (
                f"On day {day}, not every cohort has usable values of {a_few(left_out, 10)} in one "
                f"unit. They are left out unless named with {setting('assays')}."
            )
            reader.notes.append(Note("left-out", text))
        for assay in (name for name in names if name not in partial):
            if features := reader.shared_features(assay, day):
                table = reader.matrix(assay, day, features)
                blocks[block_name(assay, day)] = table.rename(columns=symbols(store, assay))
            else:
                text = f"{block_name(assay, day)} has no feature that every cohort measured."
                reader.notes.append(Note("left-out", text))
    if not blocks:
        raise DataError(" ".join(dict.fromkeys(reader.notes)))
    return blocks


def read_new_cohorts(reader: StoreReader, schema: Schema, with_target: bool) -> Files:
    """Return the blocks and columns that a model was fitted on, for the reader's cohorts."""
    store, blocks = reader.store, {}
    for block, names in (schema.blocks | (schema.baseline_blocks or {})).items():
        assay, _, day = block.partition("@")
        if (assay := table_name(assay)) not in store.assays:
            continue
        # Another store may lack a symbol, or a feature, that the model's had.
        known = symbols(store, assay)
        ids = dict(zip(known, known.index, strict=True))
        wanted = [ids.get(name, name) for name in names]
        table = reader.matrix(assay, int(day), wanted)[wanted].set_axis(names, axis=1)
        if table.notna().any(axis=None):
            blocks[block] = table
    if not blocks:
        raise DataError(
            " ".join(
                [
                    f"{store.root} has none of the model's blocks ({a_few(schema.blocks, 12)}).",
                    *reader.notes,
                ]
            )
        )
    columns = [covariate.column for covariate in schema.covariates]
    columns += [schema.target.column] * with_target
    sheet = {text: reader.values(one) for text in columns for one in find_readouts(store, text)}
    return reader.files(blocks, sheet)
