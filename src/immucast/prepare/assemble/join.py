"""Join tables on their ids and keys. A table without a key serves all of its values."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from immucast.errors import DataError, a_few
from immucast.io.blocks import Files, Tables
from immucast.io.header import distinct_names
from immucast.io.joins import check_shared
from immucast.io.matrix import Matrix
from immucast.io.metadata import find_metadata
from immucast.io.tables import find_column
from immucast.prepare.assemble.rows import ID, Grouped
from immucast.prepare.assemble.schema import Schema


def join_keys(grouped: Sequence[Grouped]) -> pd.DataFrame:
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
    return samples.set_axis(sample_names(samples[keys], grouped)).sort_index()


def sample_names(keys: pd.DataFrame, grouped: Sequence[Grouped]) -> list[str]:
    """Join each row's id and keys, as the files spell them: P01_V2."""
    spelling = {
        key: {k: v for one in grouped if key in one.keys for k, v in one.spelling(key).items()}
        for key in keys.columns.drop(ID)
    }
    spelt = keys.replace({key: own for key, own in spelling.items() if own})
    return distinct_names(["_".join(filter(None, row)) for row in spelt.to_numpy().tolist()], "")[0]


def join_tables(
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
