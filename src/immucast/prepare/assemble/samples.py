"""Join a study's tables into samples, for fitting and for prediction alike.

A sample is an id together with whatever tells that id's rows apart, such as a visit. A table
without the visit's column serves all of the id's visits.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files, Paths, Tables, read_tables
from immucast.io.header import distinct_names
from immucast.io.joins import check_shared
from immucast.io.matrix import Matrix
from immucast.io.metadata import find_metadata
from immucast.io.stacking import stack_parts
from immucast.io.tables import find_column
from immucast.notes import setting
from immucast.prepare.assemble import repeats
from immucast.prepare.assemble.gaps import with_declared_gaps
from immucast.prepare.assemble.rows import ID, Grouped, refuse_unfilled_subjects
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
    )
    tables = with_declared_gaps(tables, schema)
    every = [*tables.sheets, *tables.blocks.values()]
    if fitting:
        check_conditions(every, schema)
        for table in () if independent else every:
            refuse_unfilled_subjects(table, schema.subject)
    listed = {name for t in (tables.sheets if fitting else every) for name in t.samples.tolist()}
    keys, grouped = repeats.group_tables(tables, schema, listed)
    samples = _samples(grouped)
    files = _files(tables, grouped, samples, keys, listed, schema)
    for name in (*schema.named_columns, *labels):
        files.find(name)
    _spread(files, [*schema.named_columns, *labels])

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
    files = _named_plainly(files, selected)
    if fitting:
        blocks, parts = stack_parts(files.blocks, files.sheet.index.to_numpy(str), files.notes)
        files = replace(files, blocks=blocks, parts=parts)
    return files


def _samples(grouped: Sequence[Grouped]) -> pd.DataFrame:
    """Return each sample's id and keys and, under each table's number, its group there."""
    frames = [
        one.keys.assign(at=one.keys.index).rename(columns={"at": n})
        for n, one in enumerate(grouped)
    ]
    samples, *others = sorted(frames, key=lambda frame: -frame.shape[1])
    for other in others:
        samples = samples.merge(other, how="outer")
    keys = [key for key in samples.columns if isinstance(key, str)]
    samples = samples.fillna(dict.fromkeys(keys, "")).sort_values(keys)
    names = ["_".join(filter(None, cells)) for cells in samples[keys].to_numpy().tolist()]
    return samples.set_axis(distinct_names(names, "")[0]).sort_index()


def _files(
    tables: Tables,
    grouped: Sequence[Grouped],
    samples: pd.DataFrame,
    keys: list[str],
    listed: set[str],
    schema: Schema,
) -> Files:
    placed = []
    for at, one in enumerate(grouped):
        groups = samples[at].dropna().astype(int).sort_values(kind="stable")
        merged = one.merged(schema.named_columns).take(groups.to_numpy())
        placed.append(replace(merged, samples=groups.index.to_numpy(str)))
    sheets, blocks = placed[: len(tables.sheets)], placed[len(tables.sheets) :]
    ids = samples[ID][samples[ID].isin(listed)]
    sheet, origins = _joined(sheets, ids.index)
    for key in keys:  # An outcome file with a row per subject does not say which visit this is.
        holders = [t for t, one in zip(placed, grouped, strict=True) if key in one.keys]
        cells = pd.concat([t.text(find_column(t.columns, key) or key) for t in holders]).dropna()
        column = find_column(sheet.columns, key) or key
        sheet[column], origins[column] = cells[~cells.index.duplicated()], str(holders[0].source)
    for table in placed:
        if table.key and (find_column(schema.named_columns, table.key) or ids.duplicated().any()):
            column = find_column(sheet.columns, table.key) or table.key
            if column not in sheet or ids.duplicated().any():
                sheet[column] = sheet[column].fillna(ids) if column in sheet else ids
                origins.setdefault(column, str(table.source))
    return Files(
        dict(zip(tables.blocks, blocks, strict=True)),
        sheet,
        origins,
        tables.place,
        tables.notes,
        ids.rename(next((t.key for t in placed[::-1] if t.key), None)),
        tuple(keys),
        frozenset({one.source for one in sheets} & {one.source for one in blocks}),
        metadata={  # From the rows as they were saved, since a mean of plates is no plate.
            name: kind
            for m in tables.blocks.values()
            for name, kind in find_metadata(m.features, m.values).items()
        },
    )


def _joined(sheets: Sequence[Matrix], samples: pd.Index) -> tuple[pd.DataFrame, dict[str, str]]:
    sheet, origins = pd.DataFrame(index=samples), dict[str, str]()
    for table in sheets:
        other, path = table.labels.set_axis(table.samples), str(table.source)
        shared = other.columns.intersection(sheet.columns)
        for column in shared:
            both = pd.concat([sheet[column], other[column]], axis=1, join="inner").dropna()
            if len(differ := both.index[both.iloc[:, 0] != both.iloc[:, 1]]):
                raise DataError(
                    f"Column {column!r} differs between {origins[column]} and {path} for "
                    f"{a_few(differ)}. Make them agree, or rename one."
                )
        if origins and len(shared) < other.shape[1]:  # The same columns need no shared sample.
            earlier = sheet.dropna(how="all").index.tolist()
            check_shared(other.index.tolist(), path, earlier, sheets[0].source)
        sheet = sheet.combine_first(other) if origins else other.reindex(samples)
        if origins:
            sheet.attrs = {}
        origins = dict.fromkeys(other.columns, path) | origins
    return sheet, origins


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


def _refuse_unrelated_keys(grouped: Sequence[Grouped], samples: pd.DataFrame) -> None:
    """Refuse to pair each of a subject's rows in one file with each in another."""
    keys = [key for key in samples.columns if isinstance(key, str) and key != ID]
    varying = {key for key in keys if samples.groupby(ID)[key].nunique().max() > 1}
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
        keys = f"each {a_few(files.keys)} of" if files.keys else "each row of"
        text = (
            f"A sample is {keys} a {files.ids.name!r}: {counted(len(ids), 'sample')} of "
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
    names = ids.to_dict()
    blocks = {
        block: replace(m, samples=np.array([names.get(name, name) for name in m.samples.tolist()]))
        for block, m in files.blocks.items()
    }
    sheet, ids = (part.rename(index=names).sort_index() for part in (files.sheet, files.ids))
    return replace(files, blocks=blocks, sheet=sheet, shared_ids=ids)
