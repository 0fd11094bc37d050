"""Read a table of samples × features, whether it is wide, long or has the features in rows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints, Texts
from immucast.errors import DataError, a_few
from immucast.io import identifiers, sources
from immucast.io.codes import NO_CODES, Codes
from immucast.io.header import distinct_names
from immucast.io.numbers import MISSING, MISSING_NUMBER, is_beyond_limit, why_not_a_number
from immucast.io.scan import Scan, scan_table
from immucast.io.sheets import cell_text
from immucast.io.sources import Source, check_size
from immucast.io.tables import find_column, plain_name
from immucast.notes import Note, setting

FEATURE_COLUMNS = (
    *("feature", "feature_name", "feature_id", "analyte", "gene", "gene_id", "gene_name"),
    *("gene_symbol", "symbol", "probe", "probe_id", "protein", "cytokine", "metabolite"),
    *("marker", "assay", "variable", "parameter", "population", "cell_type"),
)
VALUE_COLUMNS = (
    *("value", "npx", "concentration", "expression", "abundance", "intensity", "measurement"),
    *("result", "level", "mfi", "tpm", "count", "frequency"),
)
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


def read_matrix(
    path: Path | str | Source,
    *,
    samples: Collection[str] = (),
    features: Collection[str] = (),
    id_column: str | None = None,
    labels: Collection[str] = (),
    outcomes: Collection[str] = (),
    alone: bool = False,
    codes: Codes = NO_CODES,
) -> Matrix:
    """Read a feature table. Text among a feature's numbers is refused.

    The `samples` or `features` that the caller expects tell which column holds the ids and which
    way round the table lies. `labels` names columns that are no features, such as covariates.
    `outcomes` names those of them that cannot be the ids. An id may repeat. A table that is
    `alone` joins no other, so it needs no ids. Words that `codes` declares missing are gaps.
    """
    source = Source.of(path)
    wanted = {plain_name(name) for name in (*labels, id_column or "", *FEATURE_COLUMNS)}

    def is_label(name: str) -> bool:
        plain = plain_name(name)
        return plain in wanted or bool(identifiers.ID_OR_VISIT.fullmatch(plain.replace("-", "")))

    scan = scan_table(source, is_label)
    names = [name or f"column {at + 1}" for at, name in enumerate(scan.header)]
    _refuse_exports(scan, source)
    for at in scan.strays.keys() & scan.texts.keys():
        _pass_over(scan, at, codes.words(names[at]))
    roles = {plain_name(name) for name in labels}
    barred = {plain_name(name) for name in outcomes}
    candidates: dict[str, list[str]] = {}
    for at, cells in scan.texts.items():
        if at == 0 or at in scan.strays or identifiers.may_be_ids(scan.header[at]):
            candidates.setdefault(names[at], cells)
    if 2 * sum(name in samples for name in names) > len(names):  # Samples hold no row names.
        candidates = {n: cells for n, cells in candidates.items() if n not in samples} or candidates
    measured = 0 not in scan.strays and (names[0] in samples or _has_fractions(scan, 0))
    if measured and len(candidates) > 1 and not identifiers.id_rank(names[0]):
        del candidates[names[0]]
    given = find_column(names, id_column) if id_column else None

    candidates = {
        name: cells
        for name, cells in candidates.items()
        if name not in features and plain_name(name) not in barred
    }
    if not candidates and not given:
        return _without_ids(scan, source, roles, alone)

    long = _long_columns(scan, names, candidates)
    if long and (plain_name(names[long[0]]) not in roles or len(names) > 3):
        others = {name: cells for name, cells in candidates.items() if name != names[long[0]]}
        ids = names.index(given or identifiers.choose_ids(others, samples))
        # A wide table may happen to have columns called "population" and "count".
        if len(names) == 3 or len(set(scan.texts[ids])) < len(scan.lines):
            return _long(scan, names, ids, *long, source, roles)
    if alone:  # Each of its columns matches the file's own ids, so that tells nothing.
        candidates = {
            name: cells
            for name, cells in candidates.items()
            if identifiers.holds_ids(name, cells, scan.values[:, names.index(name)])
        } or candidates
    key = given or identifiers.choose_ids(candidates, {*samples, *features})
    ids = names.index(key)
    if key in samples and not set(scan.texts[ids]).isdisjoint(samples):
        raise DataError(
            f"{source} starts with sample {key!r}. Add a header that names the columns."
        )
    down, across = set(scan.texts[ids]), set(names) - {key}
    upright = len(down.intersection(samples)) + len(across.intersection(features))
    turned = len(across.intersection(samples)) + len(down.intersection(features))
    if len(samples) and not upright and not turned:
        keys = set(map(identifiers.id_key, samples))
        upright, turned = (len(keys & set(map(identifiers.id_key, s))) for s in (down, across))
    if turned > upright or (not upright and find_column([key], *FEATURE_COLUMNS)):
        return _transposed(scan, ids, source)
    measure = find_column([name for name in candidates if name != key], *FEATURE_COLUMNS)
    if measure and len(set(zip(scan.texts[ids], candidates[measure], strict=True))) > len(down):
        raise DataError(
            f"{source} has a row for each {key!r} and {measure!r}. Make it a feature table with "
            f"`immucast features`, naming its columns with {setting('marker')} and "
            f"{setting('value')}."
        )
    if given or identifiers.holds_ids(key, scan.texts[ids], scan.values[:, ids]):
        return _wide(scan, ids, source, roles)
    if alone or identifiers.fractions(scan.values[:, ids]).mean() > 0.5:
        return _without_ids(scan, source, roles, alone)
    return _wide(scan, ids, source, roles)


def _pass_over(scan: Scan, at: int, words: set[str]) -> None:
    """Forget a column's stray text where it is one of `words`."""
    if scan.strays[at][1].casefold() in words:
        gaps = words | {gap.casefold() for gap in MISSING_NUMBER}
        cells = ((row, scan.texts[at][row]) for row in np.flatnonzero(np.isnan(scan.values[:, at])))
        del scan.strays[at]
        if stray := next((cell for cell in cells if cell[1].casefold() not in gaps), None):
            scan.strays[at] = stray


def _refuse_exports(scan: Scan, source: Source) -> None:
    """These hold standards, controls and several columns of numbers beside the results."""
    results = ("Calc. Concentration", "Calc. Conc. Mean", "Quantified_value", "AssayType")
    header = scan.header[:100]
    if "OlinkID" in scan.texts[0][:12] or (
        find_column(header, "Assay") and find_column(header, *results)
    ):
        raise DataError(
            f"{source} is an MSD or Olink export. Make it a feature table first: "
            f"immucast features {source} {setting('out', 'features.csv')}"
        )


def _without_ids(scan: Scan, source: Source, roles: set[str], alone: bool) -> Matrix:
    if not alone:
        raise DataError(
            f"{source} has no column of sample ids: it starts with {scan.header[0]!r} "
            f"({a_few(scan.texts[0][:2])}). Add a column 'sample'; rows never join by position."
        )
    return _wide(scan, None, source, roles)


def _wide(scan: Scan, ids: int | None, source: Source, labels: set[str]) -> Matrix:
    samples, notes = _row_names(scan, ids, source)
    apart = {
        at
        for at, cells in scan.texts.items()
        if plain_name(name := scan.header[at]) in labels
        or (identifiers.id_rank(name) and not _has_fractions(scan, at))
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


def _transposed(scan: Scan, ids: int, source: Source) -> Matrix:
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


def _long_columns(
    scan: Scan, names: list[str], candidates: dict[str, list[str]]
) -> tuple[int, int] | None:
    """Return the places of the feature and value columns, if the table has a row per value."""
    if len(candidates) < 2 or len(names) > 50:
        return None
    feature = find_column(candidates, *FEATURE_COLUMNS)
    value = find_column(names, *VALUE_COLUMNS)
    if len(names) == 3 and not (feature and value):
        # Whatever the names, two columns that both repeat are the sample and the feature.
        keys = [name for name, cells in candidates.items() if 2 * len(set(cells)) <= len(cells)]
        if len(keys) == 2:
            feature = feature or min(reversed(keys), key=identifiers.id_rank)
            value = next((name for name in names if name not in keys), None)
    if feature is None or value is None or feature == value:
        return None
    return names.index(feature), names.index(value)


def _long(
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
        end, notes = identifiers.without_summary(scan.texts[0], source)
        names = np.char.zfill(np.arange(1, end + 1).astype(str), len(str(end)))
        text = (
            f"{source} has no column of sample ids, so its rows are numbered from {names[0]}. "
            f"If it has one, name it with {setting('id_column')}."
        )
        return names, [*scan.notes, *notes, Note("numbered-rows", text)]
    cells, column = scan.texts[ids], scan.header[ids] or f"column {ids + 1}"
    end, notes = identifiers.without_summary(cells, source)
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


def _has_fractions(scan: Scan, at: int) -> bool:
    return bool(identifiers.fractions(scan.values[:, at]).any())


def _meant_as_number(text: str) -> bool:
    return is_beyond_limit(text) or not why_not_a_number(text).startswith("which is not a number")


def _not_a_number(scan: Scan, at: int, owner: str, source: Source) -> DataError:
    row, text = scan.strays[at]
    cause = why_not_a_number(text)
    in_row = sum(first == row for first, _ in scan.strays.values())
    if row == 0 and in_row > 2 and np.isnan(scan.values[0]).all() and not _meant_as_number(text):
        cause = "and the line has no number at all. Keep one header row, without a row of units."
    return DataError(
        f"{source}, line {scan.lines[row]} ({owner}): column {scan.header[at]!r} holds "
        f"{text[:60]!r}, {cause}"
    )


def _columns(values: Floats, columns: Ints) -> Floats:
    adjacent = columns[-1] - columns[0] == len(columns) - 1
    return values[:, columns[0] : columns[-1] + 1] if adjacent else values.take(columns, axis=1)
