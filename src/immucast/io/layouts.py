"""Make samples × features of a scanned table: a wide, a transposed or a long one."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints, Texts
from immucast.errors import DataError, a_few
from immucast.io import identifiers, sources
from immucast.io.footers import without_summary
from immucast.io.header import distinct_names
from immucast.io.numbers import MISSING, is_beyond_limit, why_not_a_number
from immucast.io.scan import Scan
from immucast.io.sheets import cell_text
from immucast.io.sources import Source, check_size
from immucast.io.tables import plain_name
from immucast.notes import Note, setting

ANNOTATIONS = ("chr", "chrom", "chromosome", "start", "end", "strand", "length", "entrezid")


@dataclass(frozen=True, slots=True, eq=False)
class Matrix:
    """A file's numbers, samples × features in the file's order, with NaN for gaps.

    `labels` holds its other columns as text: further ids, and columns without any number.
    `key` is the column of `samples`, or None where the rows are just numbered. `lines` has each
    row's line in the file or, from a long table, each value's. An outcome file is all labels.
    """

    source: Source
    samples: Texts
    features: Texts
    values: Floats
    labels: pd.DataFrame
    notes: tuple[Note, ...] = ()
    key: str | None = "sample"
    lines: Ints = field(default_factory=lambda: np.arange(0))
    line_noun: str = "line"
    finer_key: str | None = None  # Its own ids, where it joins others by subject.

    @property
    def columns(self) -> list[str]:
        return [*self.labels.columns, *self.features.tolist()]

    def text(self, column: str) -> pd.Series:
        """Return any column as text, indexed by sample."""
        if column in self.labels:
            return self.labels[column].set_axis(self.samples)
        numbers = pd.Series(self.values[:, np.argmax(self.features == column)], index=self.samples)
        return numbers.map(cell_text, na_action="ignore").astype("str")

    def take(self, rows: Ints) -> Self:
        if np.array_equal(rows, np.arange(len(self.samples))):
            return self
        return replace(
            self,
            samples=self.samples[rows],
            values=self.values[rows],
            labels=self.labels.iloc[rows],
            lines=self.lines[rows] if len(self.lines) else self.lines,
        )

    def repeat_text(self, rows: Ints) -> str:
        """Say where in the file these rows give one sample more than once."""
        lines, what = self.lines[rows], "occurs"
        if lines.ndim == 2:
            at = np.argmax((lines > 0).sum(axis=0) > 1)
            lines, what = lines[lines[:, at] > 0, at], f"has {a_few(self.features[[at]])}"
        return (
            f"{self.source}: sample {a_few(self.samples[rows[:1]])} {what} more than once, in "
            f"{self.line_noun}s {' and '.join(map(str, np.sort(lines)[:4]))}"
        )


def from_wide(scan: Scan, ids: int | None, source: Source, labels: set[str]) -> Matrix:
    samples, notes = _row_names(scan, ids, source)
    apart = {
        at
        for at, cells in scan.texts.items()
        if plain_name(name := scan.header[at]) in labels
        or (identifiers.id_rank(name) and not has_fractions(scan, at))
        or identifiers.counts_rows(name, cells)
        or (at in scan.strays and identifiers.names_visits(name))
        or at == ids
    }
    columns, said = _numeric_columns(scan, samples, apart, "sample", source)
    named = (scan.header[at] for at in sorted(apart) if at != ids)
    if other_ids := [n for n in named if identifiers.id_rank(n) and plain_name(n) not in labels]:
        text = f"{source}: columns of ids are not features ({a_few(other_ids)})."
        said.append(Note("columns-left-out", text))
    names, repeats = distinct_names([scan.header[at] for at in columns], source)
    texts = {
        scan.header[at]: [None if cell in MISSING else cell for cell in cells[: len(samples)]]
        for at, cells in scan.texts.items()
        if scan.header[at] and at != ids and (at in apart or at in scan.strays)
    }
    return Matrix(
        source,
        samples,
        np.array(names),
        _columns(scan.values[: len(samples)], columns),
        pd.DataFrame(texts, index=range(len(samples)), dtype="str"),
        (*notes, *said, *repeats),
        None if ids is None else scan.header[ids] or f"column {ids + 1}",
        scan.lines[: len(samples)],
    )


def from_transposed(scan: Scan, ids: int, source: Source) -> Matrix:
    features, notes = _row_names(scan, ids, source)
    apart = {
        at
        for at, cells in scan.texts.items()
        if identifiers.counts_rows(scan.header[at], cells) and not scan.header[at].isdecimal()
    }
    apart |= {at for at, name in enumerate(scan.header) if plain_name(name) in ANNOTATIONS}
    columns, said = _numeric_columns(scan, features, {ids, *apart}, "feature", source)
    names, repeats = distinct_names(features.tolist(), source)
    return Matrix(
        source,
        np.array([scan.header[at] for at in columns]),
        np.array(names),
        _columns(scan.values[: len(features)], columns).T,
        pd.DataFrame(index=range(len(columns))),
        (
            Note("layout", f"{source} is read with features in rows and samples in columns."),
            *notes,
            *said,
            *repeats,
        ),
        lines=columns + 1,
        line_noun="column",
    )


def from_long(
    scan: Scan,
    names: list[str],
    ids: int,
    feature: int,
    value: int,
    source: Source,
    roles: set[str],
) -> Matrix:
    """Make a row of each id and visit, and a further one of each value that repeats in it."""
    owners, notes = _row_names(scan, ids, source)
    measured = np.array(scan.texts[feature][: len(owners)])
    identifiers.check_given(measured, scan.lines, names[feature], source)
    if value in scan.strays and (row := scan.strays[value][0]) < len(owners):
        raise _not_a_number(
            scan, value, f"{a_few([owners[row]])}, {a_few([measured[row]])}", source
        )
    others = pd.DataFrame(
        {names[at]: cells for at, cells in scan.texts.items() if at not in (ids, feature, value)},
        range(len(scan.lines)),
        dtype="str",
    )[: len(owners)]
    column_of, features = pd.factorize(measured)
    keys = [pd.factorize(owners)[0]]
    differs = (others.groupby([*keys, column_of]).nunique() > 1).any()
    keys += [
        others[name].to_numpy()
        for name in others.columns[differs]
        if plain_name(name) in roles or identifiers.names_visits(name)
    ]
    folded = pd.factorize(np.char.lower(features.astype(str)))[0]
    if folded.max() + 1 < len(features):  # "IL6" and "il6" are one, unless some sample has both.
        apart, joined = (others.groupby([*keys, c]).ngroups for c in (column_of, folded[column_of]))
        if apart == joined:
            features = features[np.unique(folded, return_index=True)[1]]
            column_of = folded[column_of]
    keys.append(others.groupby([*keys, column_of]).cumcount().to_numpy())
    rows = others.groupby(keys, sort=False)
    row_of = rows.ngroup().to_numpy()
    shape = (rows.ngroups, len(features))
    check_size(shape[0] * shape[1], sources.MAX_CELLS, "cells when made wide", source)
    values, lines = np.full(shape, np.nan), np.zeros(shape, dtype=np.int64)
    values[row_of, column_of] = scan.values[: len(owners), value]
    lines[row_of, column_of] = scan.lines[: len(owners)]
    first = np.unique(row_of, return_index=True)[1]
    labels = others.loc[first, (rows.nunique() == 1).all()].reset_index(drop=True)
    layout = f"{names[value]!r} for each {names[ids]!r} and {names[feature]!r}"
    notes.append(Note("layout", f"{source} is read as a long table: {layout}."))
    labels = labels.mask(labels.isin(MISSING))
    return Matrix(
        source, owners[first], features.astype(str), values, labels, (*notes,), names[ids], lines
    )


def _row_names(scan: Scan, ids: int | None, source: Source) -> tuple[Texts, list[Note]]:
    if ids is None:
        end, notes = without_summary(scan.texts[0], source)
        names = np.char.zfill(np.arange(1, end + 1).astype(str), len(str(end)))
        text = (
            f"{source} has no column of sample ids, so its rows are numbered from {names[0]}. "
            f"If it has one, name it with {setting('id_column')}."
        )
        return names, [*scan.notes, *notes, Note("numbered-rows", text)]
    cells, column = scan.texts[ids], scan.header[ids] or f"column {ids + 1}"
    end, notes = without_summary(cells, source)
    names = np.array(cells[:end])
    identifiers.check_given(names, scan.lines, column, source)
    return names, [*scan.notes, *notes]


def _numeric_columns(
    scan: Scan, rows: Texts, apart: set[int], noun: str, source: Source
) -> tuple[Ints, list[Note]]:
    """Return the columns of numbers, and a note on those of text or without a name."""
    filled = ~np.isnan(np.fmin.reduce(scan.values[: len(rows)]))
    strays = {at: s for at, s in scan.strays.items() if at not in apart and s[0] < len(rows)}
    for at, (row, text) in sorted(strays.items(), key=lambda stray: (stray[1][0], stray[0])):
        if scan.header[at] and (filled[at] or _meant_as_number(text)):
            raise _not_a_number(scan, at, f"{noun} {a_few([rows[row]])}", source)
    used = np.array([bool(name) for name in scan.header])
    nameless = [at + 1 for at in np.flatnonzero(~used & filled).tolist() if at not in apart]
    used[[*apart, *strays]] = False
    if not (used & filled).any():
        raise DataError(
            f"{source} has no column of numbers; its columns are {a_few(scan.header)}. Give a "
            "table with a column of sample ids and a column for each feature."
        )
    notes = []
    if strays:
        names = (scan.header[at] or f"column {at + 1}" for at in sorted(strays))
        notes.append(f"{source}: columns of text are not features ({a_few(names)}).")
    if nameless:
        notes.append(f"{source}: columns without a name are left out (number {a_few(nameless)}).")
    return np.flatnonzero(used), [Note("columns-left-out", text) for text in notes]


def has_fractions(scan: Scan, at: int) -> bool:
    return bool(identifiers.fractions(scan.values[:, at]).any())


def _meant_as_number(text: str) -> bool:
    return is_beyond_limit(text) or not why_not_a_number(text).startswith("which is not a number")


def _not_a_number(scan: Scan, at: int, owner: str, source: Source) -> DataError:
    row, text = scan.strays[at]
    cause = why_not_a_number(text)
    worded = [column for column, (first, _) in scan.strays.items() if first == row]
    in_row = np.isfinite(scan.values[:, worded]).any(axis=0).sum()
    if row == 0 and in_row > 2 and np.isnan(scan.values[0]).all() and not _meant_as_number(text):
        cause = "and the line has no number at all. Keep one header row, without a row of units."
    return DataError(
        f"{source}, line {scan.lines[row]} ({owner}): column {scan.header[at]!r} holds "
        f"{text[:60]!r}, {cause}"
    )


def _columns(values: Floats, columns: Ints) -> Floats:
    adjacent = columns[-1] - columns[0] == len(columns) - 1
    return values[:, columns[0] : columns[-1] + 1] if adjacent else values.take(columns, axis=1)
