"""The one reader of users' tables: text, workbooks and all of `io.formats`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Floats, Ints
from immucast.errors import DataError, a_few
from immucast.io.body import Body
from immucast.io.formats import open_table
from immucast.io.formats.request import Request, Table
from immucast.io.header import distinct_names
from immucast.io.limits import FeatureParser
from immucast.io.numbers import MISSING, Notation, blank_out, parse_numbers, why_not_a_number
from immucast.io.rows import read_rows
from immucast.io.sheets import cell_text, sheet_names
from immucast.io.sources import Source, check_lengths

__all__ = ["find_column", "read_cells", "read_table", "require_column", "sheet_names", "to_numbers"]

ROWS_AT_ONCE = 128
FEW_COLUMNS = 1_000


def read_table(
    path: Path | str | Source,
    missing: Sequence[str] = MISSING,
    is_label: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """Return a table's cells as text, with NA for gaps and the file's line numbers as index.

    `book.xlsx#Sheet` names a sheet and `data.rda#X` an R object. A column without a name is
    called "column 3", or dropped if it is empty. `attrs["notes"]` has what the user should know.
    With `is_label` the features are read elsewhere, and most of them are left out here.
    """
    source = Source.of(path)
    request = Request(source)
    body = open_table(request)
    if is_label:
        body = _without_most_features(body, is_label)
    if isinstance(body, Body):
        header, notation = body.header, body.notation
        batches = ((lines, blank_out(cells, missing)) for lines, cells in body.batches)
        lines, columns = _columns(batches, len(header))
    else:
        header, notation = [str(name).strip() for name in body.columns], Notation()
        lines = np.arange(1, len(body) + 1)
        columns = [blank_out(as_text(column), missing) for _, column in body.items()]
    if not len(lines):
        raise DataError(f"{source} has a header but no rows of data. Export or save it again.")
    check_lengths(pa.array(header), len(header), source)
    pieces = [piece for column in columns for piece in getattr(column, "chunks", [column])]
    check_lengths(pa.chunked_array(pieces), len(lines), source)
    kept = [at for at, name in enumerate(header) if name or columns[at].null_count < len(lines)]
    names, notes = distinct_names([header[at] or f"column {at + 1}" for at in kept], source)
    table = _frame(
        {name: columns[at] for name, at in zip(names, kept, strict=True)}, lines, notation
    )
    table.attrs["notes"] = [*request.notes, *notes]
    return table


def read_cells(path: Path | str) -> pd.DataFrame:
    """Return a text file or sheet as it lies, header and empty rows included.

    Cells are text, and NA where empty. Rows are numbered from 1 and columns from 0.
    """
    source = Source.of(path)
    if source.frame is not None or source.format not in ("text", "workbook"):
        table = read_table(path)
        rows = [list(table.columns), *table.to_numpy().tolist()]
        return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str")
    batches = list(read_rows(source, []))
    if not any(rows.filled().any() for rows in batches):
        raise DataError(f"{source} is empty. Export or save it again.")
    width = max(int(rows.lengths.max()) for rows in batches)
    cut = ((rows.lines, blank_out(rows.rectangle(width), ("",))) for rows in batches)
    lines, columns = _columns(cut, width)
    return _frame(dict(enumerate(columns)), lines, Notation.of(batches[0].cells))


def to_numbers(
    table: pd.DataFrame, column: str | int, path: object, limits: bool = False
) -> Floats:
    """Return a column's numbers, with NaN for gaps; refuse any other text.

    With `limits`, marks such as `<LOD` are read as in a table of features: see `parse_limits`.
    """
    values, bad = try_numbers(table, column, limits)
    if bad.any():
        row = int(np.argmax(bad))
        text = str(table[column].iloc[row])
        place = table.index[row]
        more = f" ({bad.sum():,} of its cells are not numbers.)" if bad.sum() > 1 else ""
        raise DataError(
            f"{path}, {f'sample {place!r}' if isinstance(place, str) else f'line {place}'}: "
            f"column {column!r} holds {text[:60]!r}, {why_not_a_number(text)}{more}"
        )
    return values


def try_numbers(
    table: pd.DataFrame, column: str | int, limits: bool = False
) -> tuple[Floats, np.ndarray]:
    """Return a column's numbers, and which cells are neither a number nor a gap."""
    cells = _untrimmed(table[column])  # The parser trims only the cells that need it.
    notation = Notation(*table.attrs.get("notation") or Notation.of(cells))
    return FeatureParser(notation).parse(cells)[:2] if limits else parse_numbers(cells, notation)


def as_text(column: pd.Series) -> pa.Array:
    """Return a column of any type as text, with null for gaps."""
    return pc.utf8_trim_whitespace(_untrimmed(column))


def _untrimmed(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype) or column.dtype.kind in "iuf":
        cells = pa.chunked_array(pa.array(column, from_pandas=True)).combine_chunks()
    else:
        cells = pa.array(column.astype(object).map(cell_text, na_action="ignore"), from_pandas=True)
    return cells.cast(pa.large_string())


def plain_name(name: str) -> str:
    """Reduce a column's name to what survives retyping: "Sample ID" and "sample_id" agree."""
    return "".join(name.casefold().replace("_", "").replace(".", "").split())


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """Return the column with the first of `names` that occurs, in any letter case or spacing."""
    columns = list(columns)
    for name in names:
        if name in columns:
            return name
        wanted = plain_name(name)
        alike = [column for column in columns if plain_name(column) == wanted]
        if len(alike) == 1:
            return alike[0]
    return None


def require_column(columns: Iterable[str], name: str, path: object, purpose: str = "") -> str:
    """Like `find_column`, but refuse if there is none. `purpose` names the setting."""
    columns = list(columns)
    found = find_column(columns, name)
    if found is None:
        close = get_close_matches(name, columns[:2000], n=1)
        advice = f"Did you mean {close[0]!r}? " if close else ""
        raise DataError(
            f"{path} has no column {name!r}{f' for {purpose}' if purpose else ''}. "
            f"{advice}Its columns are {a_few(columns, 12)}."
        )
    return found


def _without_most_features(table: Table, is_label: Callable[[str], bool]) -> Table:
    """Past the first columns, keep only labels and those that do not start with a number."""
    header = table.header if isinstance(table, Body) else list(map(str, table.columns))
    if len(header) <= FEW_COLUMNS:
        return table
    if isinstance(table, Body):
        first = list(islice(table.batches, 1))
        table = replace(table, batches=chain(first, table.batches))
        row = first[0][1][: len(header)] if first else pa.array([""] * len(header))
        numeric = np.isfinite(parse_numbers(row, table.notation)[0]).tolist()
    else:
        numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
    kept = [
        at
        for at, name in enumerate(header)
        if at < FEW_COLUMNS or not numeric[at] or is_label(name)
    ]
    return table.select(kept) if isinstance(table, Body) else table.iloc[:, kept]


def _columns(
    batches: Iterable[tuple[Ints, pa.Array]], width: int
) -> tuple[Ints, list[pa.ChunkedArray]]:
    """Return the line numbers and the columns of batches whose cells lie row by row."""
    lines, pieces = [np.arange(0)], []
    for numbers, cells in _joined(batches):
        turned = cells.take(np.arange(len(cells), dtype=np.int32).reshape(-1, width).T.ravel())
        lines.append(numbers)
        pieces.append([turned.slice(at * len(numbers), len(numbers)) for at in range(width)])
    return np.concatenate(lines), [pa.chunked_array(column) for column in zip(*pieces, strict=True)]


def _joined(batches: Iterable[tuple[Ints, pa.Array]]) -> Iterator[tuple[Ints, pa.Array]]:
    """Join a wide table's batches of a few rows, since each costs an object for every column."""
    lines, cells = [], []
    for numbers, more in batches:
        lines.append(numbers)
        cells.append(more)
        if sum(map(len, lines)) >= ROWS_AT_ONCE:
            yield np.concatenate(lines), pa.concat_arrays(cells)
            lines, cells = [], []
    if lines:
        yield np.concatenate(lines), pa.concat_arrays(cells)


def _frame(columns: dict, lines: Ints, notation: Notation) -> pd.DataFrame:
    text = pd.StringDtype("pyarrow", na_value=np.nan)
    arrays = {name: pd.arrays.ArrowStringArray(c, dtype=text) for name, c in columns.items()}
    table = pd.DataFrame(arrays, index=pd.Index(lines, name="line"), copy=False)
    table.attrs["notation"] = notation
    return table
