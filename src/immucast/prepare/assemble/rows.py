"""Find what identifies a table's rows where ids repeat: a visit, a tissue, or nothing at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import DataError, a_few, counted
from immucast.io.identifiers import FIRST_COLUMNS, fractions, names_subjects, names_visits
from immucast.io.matrix import Matrix
from immucast.io.metadata import names_design
from immucast.io.tables import find_column, plain_name
from immucast.notes import setting
from immucast.prepare.assemble.labels import label_key, values_of
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import selected_rows

ID = ""  # The ids' name among the keys. No column has it.
_NUMBERED_VISIT = re.compile(r"([a-z]*)[ _.+]*(-?\d+(?:\.\d+)?)[ _]*([a-z]*)")


@dataclass(frozen=True, slots=True, eq=False)
class Grouped:
    """A table whose rows are grouped by id and keys.

    `keys` has a row for each group, and `selected` says which pass the table's own conditions.
    """

    table: Matrix
    group_of: Ints
    keys: pd.DataFrame
    selected: Bools

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.group_of)

    def spelling(self, key: str) -> dict[str, str]:
        """Return a key's values as the table spells them, by the form that is compared."""
        column = find_column(self.table.columns, key)
        spelt = _spelt(self.table, column).dropna().unique() if column else ()
        return {label_key(label): label for label in spelt}

    def conflicts(self, column: str) -> Bools:
        """Say which groups have several values in a column."""
        return (_cells(self.table, column).groupby(self.group_of).nunique() > 1).to_numpy()

    def merged(self, named: Sequence[str]) -> Matrix:
        """Return a row for each group: the mean of numbers, and the text on which its rows agree.

        A `named` column keeps its first value: the rows all pass a condition on it or all fail,
        and any other disagreement in it is refused later.
        """
        merged = self.table.take(np.unique(self.group_of, return_index=True)[1])
        if len(merged.samples) == len(self.group_of):
            return merged
        for group in np.flatnonzero(self.sizes > 1):
            merged.values[group] = _mean(self.table.values[self.group_of == group])
        groups = self.table.labels.groupby(self.group_of)
        agree = groups.nunique() <= 1
        agree[list(filter(None, (find_column(agree, name) for name in named)))] = True
        labels = groups.first().where(agree)
        labels.attrs = self.table.labels.attrs
        return replace(merged, labels=labels)


def find_keys(tables: Sequence[Matrix], schema: Schema, listed: set[str]) -> list[str]:
    """Return the fewest columns that tell apart the rows of an id that is `listed`."""
    keys: list[str] = []
    for table in tables:
        rows = pd.DataFrame({ID: table.samples})[pd.Index(table.samples).isin(listed)]
        repeats = rows.duplicated().sum()
        for column, must_suffice in _candidates(table, keys, schema) if repeats else ():
            longer = rows.assign(**{column: _cells(table, column)})
            left = longer.duplicated().sum()
            if left < repeats and not (must_suffice and (left or not _are_visits(longer, column))):
                rows, repeats = longer, left
                keys += [] if find_column(keys, column) else [column]
            if not repeats:
                break
    return keys


def group_rows(table: Matrix, keys: Sequence[str], schema: Schema, numbered: bool) -> Grouped:
    """Group rows by id and `keys`. Of a group's rows, those that are selected replace the others.

    Rows that nothing else tells apart are `numbered` on request.
    """
    own = {key: column for key in keys if (column := find_column(table.columns, key))}
    cells = pd.DataFrame({ID: table.samples} | {k: _cells(table, c) for k, c in own.items()})
    cells, passes = cells.fillna(""), np.ones(len(cells), dtype=bool)
    if cells.duplicated().any():
        found = {find_column(table.columns, name) for name in schema.conditions} - {*own.values()}
        sheet = pd.DataFrame({name: table.text(name).array for name in found if name}, cells.index)
        if table.key and find_column(schema.conditions, table.key):
            sheet[table.key] = table.samples
        passes, groups = selected_rows(sheet, schema.only, schema.exclude), _groups(cells)
        kept = np.flatnonzero(passes | ~np.isin(groups, groups[passes]))
        table, cells, passes = table.take(kept), cells.iloc[kept], passes[kept]
        if numbered and not own and cells.duplicated().any():
            cells[f"row of {table.source}"] = (cells.groupby(ID).cumcount() + 1).astype(str)
    first = ~cells.duplicated().to_numpy()
    return Grouped(table, _groups(cells), cells[first].reset_index(drop=True), passes[first])


def is_subject(table: Matrix, schema: Schema) -> bool:
    """Say whether the user has named the table's column of ids as that of subjects."""
    return bool(table.key and schema.subject and find_column([table.key], schema.subject))


def refuse_unfilled_subjects(table: Matrix, subject: str | None) -> None:
    """Refuse a column that names each subject on its first row only, as merged cells are saved."""
    for column in table.labels.columns:
        if not (find_column([column], subject) if subject else names_subjects(column)):
            continue
        cells = table.labels[column]
        given = cells.dropna()
        starts = cells.notna().to_numpy()
        if starts[0] and given.is_unique and 2 < len(given) <= 0.75 * len(cells):
            raise DataError(
                f"{table.source}: column {column!r} names {counted(len(given), 'subject')} once "
                f"each, and is empty for {counted(int((~starts).sum()), 'row')} below them "
                f"({a_few(table.samples[~starts], 3)}). Fill it in on every row, so that folds can "
                "keep a subject's samples together. If all are different subjects, give "
                f"{setting('independent_samples')} in place of a subject column."
            )


def refuse_respelt_visits(blocks: Sequence[Grouped]) -> None:
    """Refuse a visit that two blocks spell differently, which would make two samples of one."""
    for one, other in combinations(blocks, 2):
        if not one.keys[ID].isin(other.keys[ID]).any():
            continue
        for key in one.keys.columns.intersection(other.keys.columns).drop(ID):
            ours, theirs = one.spelling(key), other.spelling(key)
            for a, b in product(sorted(ours.keys() - theirs), sorted(theirs.keys() - ours)):
                if _may_be_one_visit(a, b):
                    raise DataError(
                        f"Column {key!r} has {ours[a]!r} in {one.table.source} and {theirs[b]!r} "
                        f"in {other.table.source}. If that is one visit, spell it alike in both "
                        "files. If not, give each its own unit, as in 'day 1' and 'week 1'."
                    )


def _may_be_one_visit(one: str, other: str) -> bool:
    """Take 7, d07 and day 7 for the same, but not day 7 and week 7."""
    found = [_NUMBERED_VISIT.fullmatch(visit) for visit in (one, other)]
    if not found[0] or not found[1]:
        return False
    short, long = sorted((match[1] + match[3] for match in found if match), key=len)
    return float(found[0][2]) == float(found[1][2]) and long.startswith(short)


def _candidates(table: Matrix, chosen: list[str], schema: Schema) -> list[tuple[str, bool]]:
    """List columns by merit, each with whether it counts only if it tells all rows apart."""
    columns = table.columns
    asked = [find_column(columns, name) for name in (*schema.required_keys, *chosen)]
    visits = sorted(
        filter(names_visits, columns),
        key=lambda c: (not find_column(schema.conditions, c), "date" in plain_name(c), c),
    )
    others = []
    if names_subjects(table.key or "") or is_subject(table, schema):
        whole = ~fractions(table.values[:, :FIRST_COLUMNS]).any(axis=0)
        others = [*sorted(table.labels.columns), *table.features[:FIRST_COLUMNS][whole].tolist()]
    return [
        *((column, False) for column in (*asked, *visits) if column),
        *((column, True) for column in others if not names_design(column)),
        *([(table.finer_key, False)] if table.finer_key else []),
    ]


def _are_visits(rows: pd.DataFrame, column: str) -> bool:
    """Subjects share a few visits, and many subjects have several."""
    visits = rows[ID].value_counts()
    return rows[column].nunique() <= 2 * visits.max() and (visits > 1).mean() > 0.25


def _spelt(table: Matrix, column: str) -> pd.Series:
    return values_of(table.text(column).reset_index(drop=True).to_frame(column), column)


def _cells(table: Matrix, column: str) -> pd.Series:
    return _spelt(table, column).map(label_key, na_action="ignore").astype("str")


def _groups(cells: pd.DataFrame) -> Ints:
    return cells.groupby(list(cells.columns), sort=False).ngroup().to_numpy()


def _mean(rows: Floats) -> Floats:
    """Average the measured values. Where all are beyond a limit, the mean is beyond it too."""
    measured = np.isfinite(rows)
    count = measured.sum(axis=0)
    mean = rows.sum(axis=0, where=measured) / np.maximum(count, 1)
    return np.where(count > 0, mean, np.fmin.reduce(rows))
