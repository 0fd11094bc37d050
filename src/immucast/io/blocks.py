"""Read a study's feature files as named blocks, and find the ids in its outcome files."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError, counted
from immucast.io import identifiers, joins
from immucast.io.codes import NO_CODES, Codes
from immucast.io.footers import without_summary
from immucast.io.formats import block_sources
from immucast.io.matrix import Matrix, read_matrix
from immucast.io.sources import Source
from immucast.io.tables import find_column, read_table, require_column, try_numbers
from immucast.notes import Note, setting

Paths = Sequence[Path | str]


@dataclass(frozen=True, slots=True, eq=False)
class Tables:
    """The files as they were saved, with their ids spelt alike. An id may still repeat."""

    blocks: dict[str, Matrix]
    sheets: list[Matrix]
    notes: list[Note]

    @property
    def place(self) -> str:
        return " and ".join(str(one.source) for one in self.sheets or self.blocks.values())


@dataclass(frozen=True, slots=True, eq=False)
class Files:
    """Blocks by name, and the `sheet`: the outcome files' cells as text. A row is a sample.

    `origins` gives the file of each of the sheet's columns, and `shared_ids` each sample's id in
    the files, where the columns `keys` tell an id's samples apart. `combined` are the feature
    files that are also outcome files. For a block of several files, `parts` gives each sample's.
    `metadata` says what the blocks' columns hold that are no measurements.
    """

    blocks: dict[str, Matrix]
    sheet: pd.DataFrame
    origins: dict[str, str]
    place: str
    notes: list[Note]
    shared_ids: pd.Series | None = None
    keys: tuple[str, ...] = ()
    combined: frozenset[Source] = frozenset()
    parts: dict[str, pd.Series] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def ids(self) -> pd.Series:
        return self.sheet.index.to_series() if self.shared_ids is None else self.shared_ids

    def note(self, kind: str, text: str) -> None:
        self.notes.append(Note(kind, text))

    def find(self, name: str) -> str | None:
        """Return a column's name in the sheet, fetching it from the feature files if need be."""
        if found := find_column(self.sheet.columns, name):
            return found
        for matrix in self.blocks.values():
            if column := find_column(matrix.columns, name):
                cells = matrix.text(column).reindex(self.sheet.index)
                self.sheet[found or column] = self.sheet[found].fillna(cells) if found else cells
                found = found or column
                self.origins.setdefault(found, str(matrix.source))
        return found

    def require(self, name: str, purpose: str) -> str:
        if found := self.find(name):
            return found
        beside = [c for m in self.blocks.values() if m.source in self.combined for c in m.columns]
        return require_column(dict.fromkeys([*self.sheet, *beside]), name, self.place, purpose)


def read_tables(
    feature_files: Paths,
    outcome_files: Paths,
    *,
    labels: Collection[str] = (),
    outcomes: Collection[str] = (),
    features: Collection[str] = (),
    id_column: str | None = None,
    id_map: Path | str | None = None,
    codes: Codes = NO_CODES,
) -> Tables:
    """`labels` names the columns that have another role, and `features` those that are expected.

    `outcomes` are the labels that cannot be the ids.
    """
    sources = name_blocks(feature_files)
    own = {source.file.resolve(): source for source in sources.values() if not source.part}
    is_label = identifiers.label_test([*labels, id_column or ""])
    tables = {}
    for source in map(Source.of, outcome_files):
        source = source if source.part else own.get(source.file.resolve(), source)
        tables[source] = read_table(
            source, is_label=is_label if source in sources.values() else None
        )
    candidates = {source: _id_candidates(t, id_column, outcomes) for source, t in tables.items()}
    known = {cell for columns in candidates.values() for ids in columns.values() for cell in ids}
    maps = joins.read_id_map(id_map, sources) if id_map else {}
    blocks, seen = {}, set[str]()
    notes: list[Note] = []
    as_saved = {}
    for name, source in sources.items():
        matrix = read_matrix(
            source,
            samples=maps.get(name, known),
            features=features,
            id_column=id_column,
            labels=labels,
            outcomes=outcomes,
            codes=codes,
            alone=len({*sources.values(), *tables}) == 1,
        )
        if name in maps:
            matrix = joins.renamed(matrix, maps[name], id_map or "")
        else:
            as_saved[name] = (str(source), matrix.samples.tolist())
        notes += matrix.notes
        blocks[name] = replace(matrix, samples=joins.respelt(matrix.samples, seen, source, notes))
        seen.update(blocks[name].samples.tolist())

    if id_column and tables and not any(find_column(c, id_column) for c in candidates.values()):
        first, table = next(iter(tables.items()))
        require_column(table.columns, id_column, first, setting("id_column"))
    sheets = []
    for source, table in tables.items():
        twin = next((matrix for matrix in blocks.values() if matrix.source == source), None)
        sheet = _sheet(table, source, candidates[source], seen, twin)
        notes += sheet.notes
        sheets.append(_for_samples(sheet, blocks, notes))
    result = Tables(blocks, sheets, notes)
    listed = [name for sheet in sheets for name in sheet.samples.tolist()]
    for matrix in blocks.values() if sheets else ():
        joins.check_shared(matrix.samples.tolist(), matrix.source, listed, result.place)
    joins.check_visits({str(sheet.source): sheet.samples.tolist() for sheet in sheets}, as_saved)
    return result


def name_blocks(paths: Paths) -> dict[str, Source]:
    """Name each block after its sheet or file, with the file or folder where names would clash."""
    if not paths:
        raise DataError("No feature file is given. Give at least one table of samples × features.")
    sources = block_sources(paths)
    names = [source.part or source.stem for source in sources]
    for longer in (
        lambda s: f"{s.stem}/{s.part}" if s.part else f"{s.file.resolve().parent.name}/{s.stem}",
        lambda s: str(replace(s, file=s.file.resolve())),
    ):
        uses = Counter(names)
        names = [longer(s) if uses[n] > 1 else n for n, s in zip(names, sources, strict=True)]
    if len(set(names)) < len(names):
        raise DataError(f"{Counter(names).most_common(1)[0][0]} is given twice. Give it once.")
    return dict(sorted(zip(names, sources, strict=True), key=lambda block: block[0]))


def _id_candidates(
    table: pd.DataFrame, id_column: str | None, outcomes: Collection[str]
) -> dict[str, list[str]]:
    if id_column and (given := find_column(table.columns, id_column)):
        return {given: table[given].fillna("").tolist()}
    starts_with_text = try_numbers(table.iloc[0].to_frame("first"), "first")[1]
    return {
        name: table[name].fillna("").tolist()
        for at, name in enumerate(table.columns)
        if (at == 0 or starts_with_text[at] or identifiers.may_be_ids(name))
        and not find_column(outcomes, name)
    }


def _sheet(
    table: pd.DataFrame,
    source: Source,
    candidates: dict[str, list[str]],
    measured: set[str],
    twin: Matrix | None,
) -> Matrix:
    """Find an outcome file's ids. `twin` is the same file as a block, if it is one."""
    notes = list(table.attrs["notes"])
    if twin and twin.key is None:
        key, ids = None, twin.samples
    elif not candidates or table.shape[1] == 1:
        raise DataError(
            f"{source} has no sample ids beside {table.columns[0]!r}. Add a column of them; "
            "rows never join by position."
        )
    else:
        key = twin.key if twin and twin.key in candidates else None
        key = key or identifiers.choose_ids(candidates, measured)
        if measured.isdisjoint(candidates[key]):  # The blocks may go by subject and visit.
            subjects = filter(identifiers.names_subjects, candidates)
            key = next((c for c in subjects if not measured.isdisjoint(candidates[c])), key)
        end, said = without_summary(candidates[key], source)
        ids, notes = np.array(candidates[key][:end]), notes + said
        identifiers.check_given(ids, table.index.to_numpy(), key, source)
    dropped = table.columns.intersection(twin.features[identifiers.FIRST_COLUMNS :] if twin else [])
    cells = table.iloc[: len(ids)].drop(
        columns=list(filterfalse(identifiers.names_visits, dropped))
    )
    nothing = np.empty((len(ids), 0))
    lines = cells.index.to_numpy()
    return Matrix(source, ids, np.array([], str), nothing, cells, tuple(notes), key, lines)


def _for_samples(sheet: Matrix, blocks: dict[str, Matrix], notes: list[Note]) -> Matrix:
    """Give a sheet the blocks' ids. If it lists subjects, the blocks must name them."""
    measured = {name for matrix in blocks.values() for name in matrix.samples.tolist()}
    ids = pd.Index(sheet.samples)
    # Subjects and samples may both be numbered 1, 2, 3, and must not join for that.
    disjoint = measured.isdisjoint(ids)
    is_owner = identifiers.id_rank if disjoint else identifiers.names_subjects
    owners = {
        name: matrix.text(column)
        for name, matrix in blocks.items()
        for column in matrix.labels.columns[::-1]
        if is_owner(column) and matrix.labels[column].isin(ids).any()
    }
    if not owners or not (disjoint or identifiers.names_subjects(sheet.key or "")):
        return replace(sheet, samples=joins.respelt(sheet.samples, measured, sheet.source, notes))
    owner = pd.concat(owners.values()).groupby(level=0).first()
    if ids.has_duplicates:  # It has a row per visit, so the blocks too go by subject and visit.
        for name, matrix in blocks.items():
            own = pd.Series(matrix.samples)
            labels = matrix.labels.assign(**{matrix.key or "sample": matrix.samples})
            samples = own.map(owner).fillna(own).to_numpy(str)
            blocks[name] = replace(
                matrix, samples=samples, labels=labels, key=sheet.key, finer_key=matrix.key
            )
        return sheet
    owner = owner[owner.isin(ids)]
    text = (
        f"{sheet.source} has a row for each {sheet.key!r}, which goes to all the samples that have "
        f"it in the feature files ({counted(len(owner), 'sample')})."
    )
    notes.append(Note("row-per-subject", text))
    return replace(sheet.take(ids.get_indexer(owner)), samples=owner.index.to_numpy(str))
