"""Find a table's header among titles and empty rows, and line its rows up under it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from immucast.arrays import Bools, Ints, Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.numbers import MISSING, Notation
from immucast.io.rows import HEAD, Rows, read_rows
from immucast.io.sources import Source
from immucast.notes import Note

_JUDGED_COLUMNS = 200
_NUMBER = re.compile(r"[+\-−]?[\d.,]*\d([eE][+-]?\d+)?%?")
_ID = re.compile(r"(?i)(sample|subject|patient)?.?id|sample")
_PREAMBLE = re.compile(r"#( |#|$)|sep=|```")


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """A table's header, with "" for a column without a name, and its rows in batches.

    A batch is the rows' line numbers and their cells, row by row, `len(header)` to a row.
    """

    header: list[str]
    notation: Notation
    batches: Iterator[tuple[Ints, pa.Array]]


def read_body(source: Source) -> Body:
    stream = read_rows(source)
    first = next((rows for rows in stream if rows.filled().any()), None)
    if first is None:
        raise DataError(f"{source} is empty. Export or save it again.")
    head = first.take(first.filled() & (np.cumsum(first.filled()) <= HEAD))
    width = min(int(head.lengths.max()), _JUDGED_COLUMNS)
    grid = head.rectangle(width).to_numpy(zero_copy_only=False).reshape(-1, width)
    at = _header_row(grid, head)
    header = head.cells.slice(head.lengths[:at].sum(), head.lengths[at]).to_pylist()
    below = head.take(head.lines > head.lines[at])
    one_short = (below.lengths == len(header) + 1).all() and below.filled(len(header)).any()
    if one_short and not (_ID.fullmatch(header[0]) and _suits_ids_better(*grid[at + 1 :, :2].T)):
        header.insert(0, "")  # R gives its row names no header field.
    rest = first.take(first.lines > head.lines[at])
    batches = _read_ahead(_batches(chain([rest], stream), header, source))
    return Body(header, Notation.of(rest.cells), batches)


def distinct_names(names: Sequence[str], source: object) -> tuple[list[str], list[Note]]:
    """Number the second and later uses of a name; return the names and a note if there are any."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), []
    uses: Counter[str] = Counter()
    numbered = []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name} ({uses[name]})" in taken:
            uses[name] += 1
        numbered.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    repeated = [name for name, count in uses.items() if count > 1]
    note = (
        f"{source} repeats {counted(len(repeated), 'name')} ({a_few(repeated)}). All are kept, "
        f"numbered in the file's order, as in '{repeated[0]} (2)'."
    )
    return numbered, [Note("repeated-names", note)]


def _suits_ids_better(first: Texts, second: Texts) -> bool:
    """Tell rows with a field too many from R's, where a header "id" belongs to the second field."""
    if not all(_NUMBER.fullmatch(cell) for cell in second if cell not in MISSING):
        return False
    return not all(map(str.isdecimal, first)) or any("." in cell for cell in second)


def _header_row(grid: Texts, head: Rows) -> int:
    """Take the first row that names the columns in use; titles and group labels are sparser."""
    filled, starts = grid != "", grid[:, 0].tolist()
    plausible = np.array([not _PREAMBLE.match(start) for start in starts])
    counts = filled.sum(axis=1) * plausible
    if counts.max() < 2:
        return int(np.argmax(plausible))
    body = filled[counts >= 2]
    used = np.flatnonzero(2 * body[len(body) // 2 :].sum(axis=0) > len(body) - len(body) // 2)
    # The ids' column may lack a name: its field is then empty or, from R, left out.
    names_all = filled[:, used[1:]].all(axis=1)
    one_short = (
        (head.lengths == head.lengths[-1] - 1)
        & (counts == head.lengths.clip(0, grid.shape[1]))
        & (counts > 1)
    )
    candidates = np.flatnonzero(plausible & (names_all | one_short) & (filled[:, 1:].any(axis=1)))
    if len(used) < 2 or not len(candidates):
        return int(np.argmax(counts >= 2))

    sample = grid[:, used[:50]]
    numeric = np.vectorize(_NUMBER.fullmatch, otypes=[bool])(sample)
    words = ~(numeric | np.isin(sample, MISSING))[:, 1:].any(axis=1)
    first = int(candidates[0])
    # A header with a nameless column is passed over above, for a row of data.
    if not words[first]:
        earlier = np.flatnonzero(~numeric[:first].any(axis=1) & (2 * counts[:first] > len(used)))
        if len(earlier) and counts[earlier[-1]] > 1 and numeric[first, 1:].any():
            return int(earlier[-1])
    # "Exported:,2024" above a narrow table is as wide as the header, but a gap sets it apart.
    for row in candidates[1:8]:
        apart = head.lines[row] > head.lines[row - 1] + 1
        if apart and words[row] and row > first and _is_details(starts[first:row], numeric, row):
            return int(row)
    return first


def _is_details(labels: list[str], numeric: Bools, row: int) -> bool:
    """Say whether the rows above `row` describe the export, and are not the table's start."""
    if all(label.endswith(":") for label in labels):
        return True
    below = numeric[row + 1 :, 1:]
    return len(below) > 0 and bool((below.all(axis=0) & ~numeric[row - 1, 1:]).any())


def _batches(
    stream: Iterator[Rows], header: list[str], source: Source
) -> Iterator[tuple[Ints, pa.Array]]:
    width = len(header)
    named = max((position + 1 for position, name in enumerate(header) if name), default=1)
    for rows in stream:
        rows = rows.take(rows.filled())
        if (wrong := (rows.lengths < named) | rows.filled(width)).any():
            raise _ragged(rows, int(np.argmax(wrong)), width, source)
        if len(rows.lines):
            yield rows.lines, rows.rectangle(width)


def _read_ahead(batches: Iterator[tuple[Ints, pa.Array]]) -> Iterator[tuple[Ints, pa.Array]]:
    """Split the next batch into cells on another core, while this one is in use.

    Without this, a large table takes half as long again.
    """
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(lambda: next(batches, None))
        while batch := coming.result():
            coming = reader.submit(lambda: next(batches, None))
            yield batch


def _ragged(rows: Rows, row: int, width: int, source: Source) -> DataError:
    start = rows.cells[int(rows.lengths[:row].sum())].as_py()[:40]
    remedy = (
        "Put quotes around cells that hold the separator, such as decimal commas."
        if rows.lengths[row] > width
        else "Complete or remove the line, or copy the file again if it was cut short."
    )
    return DataError(
        f"{source}, line {rows.lines[row]} (starting {start!r}) has "
        f"{counted(int(rows.lengths[row]), 'field')} but the header has {width:,}. {remedy}"
    )
