"""Read a study's tables as samples, for fitting and for prediction alike.

A sample is an id together with whatever tells that id's rows apart, such as a visit. A table
without the visit's column serves all of the id's visits.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files, Paths, read_tables
from immucast.io.stacking import stack_parts
from immucast.io.tables import find_column
from immucast.notes import setting
from immucast.prepare.assemble import repeats
from immucast.prepare.assemble.gaps import with_declared_gaps
from immucast.prepare.assemble.hindsight import refuse_visits_at_outcome
from immucast.prepare.assemble.join import join_keys, join_tables, sample_names
from immucast.prepare.assemble.rows import (
    ID,
    Grouped,
    refuse_respelt_visits,
    refuse_unfilled_subjects,
)
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import check_conditions, is_baseline, is_selected


def read_samples(
    feature_files: Paths,
    outcome_files: Paths,
    schema: Schema,
    id_map: Path | str | None = None,
    labels: Collection[str] = (),
    independent: bool = False,
) -> Files:
    """Read the files as `schema` says. `labels` names further columns that are no features.

    A schema that has blocks is a fitted model's, and samples then need no outcome.
    """
    fitting = not schema.blocks
    tables = read_tables(
        feature_files,
        outcome_files,
        labels=[*schema.named_columns, *labels],
        outcomes=schema.modelled,
        features={name for feature, _, column in schema.features() for name in (feature, column)},
        id_column=schema.id_column,
        id_map=id_map,
        codes=schema.codes,
    )
    tables = with_declared_gaps(tables, schema)
    every = [*tables.sheets, *tables.blocks.values()]
    if fitting:
        check_conditions(every, schema)
        for table in () if independent else every:
            refuse_unfilled_subjects(table, schema.subject)
    listed = {name for t in (tables.sheets if fitting else every) for name in t.samples.tolist()}
    keys, grouped = repeats.group_tables(tables, schema, listed)
    refuse_respelt_visits(grouped[len(tables.sheets) :])
    samples = join_keys(grouped)
    files = join_tables(tables, grouped, samples, keys, listed, schema)
    for name in (*schema.named_columns, *labels):
        files.find(name)
    if fitting:
        refuse_visits_at_outcome(files, schema)
    _spread(files, [*schema.named_columns, *labels])
    files, samples = _one_per_profile(files, samples, grouped[len(tables.sheets) :], schema)

    selected = is_selected(files, schema)
    needed = selected | is_baseline(files, schema)
    if not fitting:
        needed = np.ones_like(needed)
    elif (target := files.find(schema.target.column)) is not None:
        needed = (selected & files.sheet[target].notna()).to_numpy() | (needed & ~selected)
    used = samples.loc[files.sheet.index[needed]]
    _refuse_unrelated_keys(grouped, samples.loc[files.sheet.index[selected]])
    for at, one in enumerate(grouped):
        is_twin = at < len(tables.sheets) and one.table.source in files.combined
        files.notes.extend(repeats.check_repeats(one, used[at], schema, is_twin))
    if not schema.visits_as_blocks:
        files = _named_plainly(files, selected)
    if fitting:
        blocks, parts = stack_parts(files.blocks, files.sheet.index.to_numpy(str), files.notes)
        files = replace(files, blocks=blocks, parts=parts)
    return files


def _spread(files: Files, named: Collection[str]) -> None:
    """Give a value that each subject has on one row only, as REDCap keeps it, to all its rows."""
    if files.ids.is_unique:
        return
    sheet = files.sheet
    groups = sheet.groupby(files.ids.to_numpy())
    once = [c for c in sheet.columns[groups.count().max() == 1] if not find_column(files.keys, c)]
    sheet[once] = groups[once].transform("first")
    if shown := [column for column in once if find_column(named, column)]:
        text = (
            f"Each {files.ids.name!r} has {a_few(shown)} on one row at most, so its other rows get "
            "the same value."
        )
        files.note("row-per-subject", text)


def _one_per_profile(
    files: Files, samples: pd.DataFrame, blocks: Sequence[Grouped], schema: Schema
) -> tuple[Files, pd.DataFrame]:
    """Of rows that only the outcome files tell apart, keep one: they have the same features."""
    own = list(dict.fromkeys(key for one in blocks for key in one.keys))
    groups = samples.loc[files.sheet.index, own]
    if not groups.duplicated().any():
        return files, samples
    profile = groups.groupby(own).ngroup()
    modelled = files.sheet[list(dict.fromkeys(filter(None, map(files.find, schema.modelled))))]
    target = files.find(schema.target.column)
    counts = pd.Series(is_selected(files, schema), groups.index)
    counts &= groups.index.isin(np.concatenate([m.samples for m in files.blocks.values()]))
    counts &= files.sheet[target].notna() if target else True
    differs = modelled[counts].groupby(profile).nunique() > 1
    if differs.any(axis=None):
        column = differs.columns[differs.any()][0]
        rows = profile.index[counts & (profile == differs.index[differs[column]][0])]
        keys = [key for key in files.keys if files.sheet.loc[rows, files.find(key)].nunique() > 1]
        remedy = (
            "Give the features and the outcome a column of visits with the same name and values"
        )
        if keys:
            value = files.sheet.loc[rows[-1], files.find(keys[0])]
            remedy += f", or choose one row, as in {setting('only', f'{keys[0]}={value}')}"
        raise DataError(
            f"{files.origins[column]} has several values of {column!r} for one row of features "
            f"({a_few(rows)}). {remedy}."
        )
    merit = counts.astype(int) + is_selected(files, schema)
    kept = pd.Index(merit.groupby(profile).idxmax()).sort_values()
    dropped = files.sheet.index.difference(kept)
    blocks_kept = {
        name: matrix.take(np.flatnonzero(~np.isin(matrix.samples, dropped)))
        for name, matrix in files.blocks.items()
    }
    files = replace(
        files,
        blocks=blocks_kept,
        sheet=files.sheet.loc[kept],
        shared_ids=files.ids[kept],
        keys=tuple(key for key in files.keys if key in own),
    )
    names = dict(zip(kept, sample_names(groups.loc[kept], blocks), strict=True))
    return _renamed(files, names), samples.loc[kept].rename(index=names)


def _refuse_unrelated_keys(grouped: Sequence[Grouped], samples: pd.DataFrame) -> None:
    """Refuse to pair each of a subject's rows in one file with each in another."""
    keys = [key for key in samples.columns if isinstance(key, str) and key != ID]
    varying = {key for key in keys if samples.groupby(ID)[key].nunique().max() > 1}
    blocks = [one for one in grouped if len(one.table.features)]
    varying &= {key for one in blocks for key in one.keys}
    if not any(varying <= set(one.keys) for one in grouped):
        own = {str(one.table.source): sorted(varying & set(one.keys)) for one in grouped}
        told = " and ".join(f"{file} by {a_few(keys)}" for file, keys in own.items() if keys)
        raise DataError(
            f"A subject's rows cannot be paired, since the files tell them apart differently: "
            f"{told}. Give both a column of visits with the same name and values, or choose one "
            f"row of a file with {setting('only')}."
        )


def _named_plainly(files: Files, selected: np.ndarray) -> Files:
    """Call the selected samples by their ids alone, if that tells them apart."""
    ids = files.ids[selected]
    if not ids.is_unique:
        keys = a_few(files.keys) if files.keys else "row"
        text = (
            f"Each {keys} of a {files.ids.name!r} is a sample: {counted(len(ids), 'sample')} of "
            f"{counted(ids.nunique(), 'subject')}, named like {ids.index[0]!r}."
        )
        files.note("samples", text)
        return files
    others = {name for matrix in files.blocks.values() for name in matrix.samples.tolist()}
    if (
        files.ids.index.equals(pd.Index(files.ids))
        or ids.isin(others.union(files.ids.index).difference(ids.index)).any()
    ):
        return files
    return _renamed(files, ids.to_dict())


def _renamed(files: Files, names: dict[str, str]) -> Files:
    blocks = {
        block: replace(m, samples=np.array([names.get(name, name) for name in m.samples.tolist()]))
        for block, m in files.blocks.items()
    }
    sheet, ids = (part.rename(index=names).sort_index() for part in (files.sheet, files.ids))
    return replace(files, blocks=blocks, sheet=sheet, shared_ids=ids)
