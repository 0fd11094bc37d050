"""Read a study's feature files as named blocks, and its outcome files as one sheet of samples."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io import identifiers, joins
from immucast.io.frames import modalities
from immucast.io.matrix import Matrix, read_matrix
from immucast.io.sources import Source
from immucast.io.tables import find_column, read_table, require_column, try_numbers
from immucast.notes import Note, setting

Paths = Sequence[Path | str]


@dataclass(frozen=True, slots=True, eq=False)
class Files:
    """Blocks by name, and the `sheet`: the outcome files' cells as text, indexed by sample.

    `origins` gives the file of each of the sheet's columns.
    """

    blocks: dict[str, Matrix]
    sheet: pd.DataFrame
    origins: dict[str, str]
    place: str
    notes: list[Note] = field(default_factory=list)

    def note(self, kind: str, text: str) -> None:
        self.notes.append(Note(kind, text))

    def find(self, name: str) -> str | None:
        """Return a column's name in the sheet, fetching it from a feature file if need be."""
        if found := find_column(self.sheet.columns, name):
            return found
        for matrix in self.blocks.values():
            if found := find_column(matrix.columns, name):
                self.sheet[found] = matrix.text(found).reindex(self.sheet.index)
                self.origins[found] = str(matrix.source)
                return found
        return None

    def require(self, name: str, purpose: str) -> str:
        return self.find(name) or require_column(self.sheet.columns, name, self.place, purpose)


def read_files(
    feature_files: Paths,
    outcome_files: Paths,
    *,
    labels: Collection[str] = (),
    features: Collection[str] = (),
    id_column: str | None = None,
    id_map: Path | str | None = None,
    average: bool = False,
    every_sample: bool = False,
) -> Files:
    """Read and join the files by id. With `every_sample`, the sheet also has the blocks' own.

    `labels` names the columns that have another role, and `features` those that are expected.
    """
    sources = name_blocks(feature_files)
    tables = {str(path): read_table(path) for path in outcome_files}
    candidates = {path: _id_candidates(table, id_column) for path, table in tables.items()}
    known = {cell for columns in candidates.values() for ids in columns.values() for cell in ids}
    maps = joins.read_id_map(id_map, sources) if id_map else {}
    blocks, seen = {}, set[str]()
    notes: list[Note] = []
    for name, source in sources.items():
        matrix = read_matrix(
            str(source),
            samples=maps.get(name, known),
            features=features,
            id_column=id_column,
            labels=labels,
            average=average,
        )
        if name in maps:
            matrix = joins.renamed(matrix, maps[name], id_map or "")
        notes += matrix.notes
        blocks[name] = replace(matrix, samples=joins.respelt(matrix.samples, seen, source, notes))
        seen.update(blocks[name].samples.tolist())
    measured = sorted(seen)

    sheets = {}
    for path, table in tables.items():
        sheets[path] = _indexed(table, candidates[path], measured, blocks.values(), path, notes)
    if id_column and not any(find_column(c, id_column) for c in candidates.values()) and tables:
        require_column(
            next(iter(tables.values())).columns, id_column, next(iter(tables)), setting("id_column")
        )
    sheet, origins = _joined(sheets) if sheets else (pd.DataFrame(index=measured), {})
    place = " and ".join(tables or [str(source) for source in sources.values()])

    for matrix in blocks.values():
        joins.check_shared(matrix.samples.tolist(), matrix.source, sheet.index.tolist(), place)
    unmapped = {str(m.source): m.samples.tolist() for name, m in blocks.items() if name not in maps}
    joins.check_visits({path: part.index.tolist() for path, part in sheets.items()} | unmapped)
    if every_sample:
        sheet = sheet.reindex(sheet.index.union(measured))
    return Files(blocks, sheet.sort_index(), origins, place, list(dict.fromkeys(notes)))


def name_blocks(paths: Paths) -> dict[str, Source]:
    """Name each block after its sheet or file, with the file or folder where names would clash."""
    if not paths:
        raise DataError("No feature file is given. Give at least one table of samples × features.")
    sources = [part for path in paths for part in modalities(Source.of(path))]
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


def _id_candidates(table: pd.DataFrame, id_column: str | None) -> dict[str, list[str]]:
    if id_column and (given := find_column(table.columns, id_column)):
        return {given: table[given].fillna("").tolist()}
    starts_with_text = try_numbers(table.iloc[0].to_frame("first"), "first")[1]
    return {
        name: table[name].fillna("").tolist()
        for at, name in enumerate(table.columns)
        if at == 0 or starts_with_text[at] or identifiers.may_be_ids(name)
    }


def _indexed(
    table: pd.DataFrame,
    candidates: dict[str, list[str]],
    measured: list[str],
    blocks: Iterable[Matrix],
    path: str,
    notes: list[Note],
) -> pd.DataFrame:
    column = identifiers.choose_ids(candidates, measured)
    end, said = identifiers.without_summary(candidates[column], path)
    notes += [*table.attrs["notes"], *said]
    ids, lines = np.array(candidates[column][:end]), table.index.to_numpy()[:end]
    identifiers.check_given(ids, lines, column, path)
    if table.shape[1] == 1:
        raise DataError(
            f"{path} has only the column {column!r}. Add a column of sample ids; "
            "rows never join by position."
        )
    remedy = f"Give each sample one row, and its own id in column {column!r}."
    identifiers.check_unique(ids, lines, "line", path, remedy)
    sheet = table.iloc[:end].set_axis(ids)
    # Subjects and samples may both be numbered 1, 2, 3, and must not join for that.
    disjoint = set(measured).isdisjoint(ids)
    is_owner = identifiers.id_rank if disjoint else identifiers.names_subjects
    by_subject = disjoint or identifiers.names_subjects(column)
    if by_subject and (owners := _owners(set(ids), blocks, is_owner)) is not None:
        notes.append(
            Note(
                "row-per-subject",
                f"{path} has a row for each {column!r}, which goes to all the samples that have "
                f"it in the feature files ({counted(len(owners), 'sample')}).",
            )
        )
        return sheet.loc[owners.to_numpy()].set_axis(owners.index)
    return sheet.set_axis(joins.respelt(ids, measured, path, notes))


def _owners(
    ids: set[str], blocks: Iterable[Matrix], is_owner: Callable[[str], int]
) -> pd.Series | None:
    """Return each sample's subject, if the sheet lists subjects and the blocks name them."""
    found = [
        matrix.text(column)
        for matrix in blocks
        for column in matrix.labels.columns
        if is_owner(column) and matrix.labels[column].isin(ids).any()
    ]
    if not found:
        return None
    owners = pd.concat(found).groupby(level=0).first()
    return owners[owners.isin(ids)]


def _joined(sheets: dict[str, pd.DataFrame]) -> tuple[pd.DataFrame, dict[str, str]]:
    (first, sheet), *others = sheets.items()
    origins = dict.fromkeys(sheet.columns, first)
    for path, other in others:
        shared = other.columns.intersection(sheet.columns)
        for column in shared:
            both = pd.concat([sheet[column], other[column]], axis=1, join="inner").dropna()
            if len(differ := both.index[both.iloc[:, 0] != both.iloc[:, 1]]):
                raise DataError(
                    f"Column {column!r} differs between {origins[column]} and {path} for "
                    f"{a_few(differ)}. Make them agree, or rename one."
                )
        if len(shared) < other.shape[1]:  # The same columns for other samples need no match.
            joins.check_shared(other.index.tolist(), path, sheet.index.tolist(), first)
        origins = dict.fromkeys(other.columns, path) | origins
        sheet = sheet.combine_first(other)
        sheet.attrs = {}
    return sheet, origins
