"""Decide which rows are one sample measured again, and average or refuse them."""

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Tables
from immucast.io.tables import find_column
from immucast.notes import Note, setting, warning
from immucast.prepare.assemble.rows import ID, Grouped, find_keys, group_rows, is_subject
from immucast.prepare.assemble.schema import Schema


def group_tables(
    tables: Tables, schema: Schema, listed: set[str]
) -> tuple[list[str], list[Grouped]]:
    """Return the keys, and the outcome files' and then the blocks' rows grouped by them."""
    blocks = list(tables.blocks.values())
    twins = {block.source: block for block in blocks}
    keys = find_keys(
        [*blocks, *(s for s in tables.sheets if s.source not in twins)], schema, listed
    )

    def grouped_by(keys: list[str]) -> list[Grouped]:
        grouped = []
        for table in (*tables.sheets, *blocks):
            per_subject = not len(table.features) and pd.Index(table.samples).is_unique
            wide = twins.get(table.source, table).lines.ndim == 1
            numbered = wide and is_subject(table, schema) and not schema.average_repeats
            grouped.append(group_rows(table, [] if per_subject else keys, schema, numbered))
        return grouped

    def has_repeats(grouped: list[Grouped]) -> bool:
        own = grouped[len(tables.sheets) :]
        return any(((one.sizes > 1) & one.keys[ID].isin(listed)).any() for one in own)

    grouped = grouped_by(keys)
    required = [key for key in keys if find_column(schema.required_keys, key)]
    if not schema.average_repeats or required == keys or has_repeats(grouped):
        return keys, grouped
    # No row repeats a visit, so it is the visits that are to be averaged, if they have one outcome.
    merged = grouped_by(required)
    kept = [one for one in merged[len(tables.sheets) :] if (one.sizes > 1).any()]
    differ = [
        key
        for key in keys
        for one in kept
        if (column := find_column(one.table.columns, key))
        and (one.conflicts(column) & one.selected).any()
    ]
    if not differ or any(_conflict(one, schema, np.flatnonzero(one.selected)) for one in merged):
        return keys, grouped
    text = (
        f"{setting('average_repeats')} averages rows that differ in "
        f"{a_few(dict.fromkeys(differ))}. Without it each is a sample of its own, and "
        f"{setting('only')} chooses among them."
    )
    tables.notes.append(warning("visits-averaged", text))
    return required, merged


def check_repeats(one: Grouped, used: pd.Series, schema: Schema, is_twin: bool) -> list[Note]:
    """Refuse the repeats among the `used` groups, or note that they are averaged.

    `is_twin` marks the outcome columns of a feature file, which is checked as such.
    """
    groups = np.unique(used.dropna().astype(int))
    repeated, table = groups[one.sizes[groups] > 1], one.table
    if not len(repeated):
        return []
    first = table.repeat_text(np.flatnonzero(one.group_of == repeated[0]))
    fitting = not schema.blocks
    as_samples = ""
    wide = table.lines.ndim == 1 and table.line_noun == "line"
    if fitting and wide and len(one.keys.columns) == 1:
        as_samples = (
            f" If they are different samples of one subject, give "
            f"{setting('subject', table.key)} without {setting('average_repeats')}."
        )
    if not schema.average_repeats and not is_twin:
        more = f" ({counted(len(repeated), 'id')} repeat in all)" if len(repeated) > 1 else ""
        raise DataError(
            f"{first}{more}. Keep one, add a column 'visit' that tells them apart, or add "
            f"{setting('average_repeats')} if they are one sample measured again.{as_samples}"
        )
    if conflict := _conflict(one, schema, repeated):
        column, group = conflict
        rows = np.flatnonzero(one.group_of == group)
        raise DataError(
            f"{table.repeat_text(rows)}, with different values of {column!r} "
            f"({a_few(table.text(column).iloc[rows].dropna().unique())}). Correct them.{as_samples}"
        )
    if not len(table.features):
        return []
    schema.codes.refuse_others(table.values, table.features, table.source)  # A mean would hide one.
    text = (
        f"{table.source}: the repeats of {counted(len(repeated), 'sample')} are averaged "
        f"({a_few(np.sort(used.index[used.isin(repeated)]))})."
    )
    return [Note("repeats-averaged", text)]


def _conflict(one: Grouped, schema: Schema, groups: np.ndarray) -> tuple[str, int] | None:
    """Return a column with a role, and one of `groups` whose rows disagree in it."""
    for name in filter(None, (*schema.modelled, schema.subject, schema.batch)):
        column = find_column(one.table.labels.columns, name)
        if column and len(found := groups[one.conflicts(column)[groups]]):
            return column, int(found[0])
    return None
