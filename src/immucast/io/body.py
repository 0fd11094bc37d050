"""A table's rows, lined up under its header and streamed in batches."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Ints
from immucast.errors import DataError, counted
from immucast.io.numbers import Notation
from immucast.io.rows import Rows
from immucast.io.sources import Source

Batches = Iterator[tuple[Ints, pa.Array]]


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """A table's header, with "" for a column without a name, and its rows, to be read once.

    A batch is the rows' line numbers and their cells, row by row, `len(header)` to a row.
    """

    header: list[str]
    notation: Notation
    batches: Batches

    @classmethod
    def under(
        cls, header: list[str], stream: Iterator[Rows], notation: Notation, source: Source
    ) -> "Body":
        """Pass over empty rows, and refuse those that do not fit the header."""
        return cls(header, notation, _read_ahead(_batches(stream, header, source)))

    @classmethod
    def of(cls, table: Rows, source: Source) -> "Body":
        """Take the first row for the header."""
        rest = table.take(table.lines > table.lines[0])
        return cls.under(table.row(0), iter([rest]), Notation.of(rest.cells), source)

    def rows(self) -> Iterator[Rows]:
        for lines, cells in self.batches:
            yield Rows(lines, np.full(len(lines), len(self.header)), cells)

    def select(self, columns: Sequence[int]) -> "Body":
        def batches() -> Batches:
            for lines, cells in self.batches:
                starts = np.arange(0, len(cells), len(self.header))
                yield lines, cells.take((starts[:, None] + columns).ravel())

        return Body([self.header[at] for at in columns], self.notation, batches())

    def without_rows(
        self, column: int, names: Collection[str], report: Callable[[list[str]], None]
    ) -> "Body":
        """Leave out the rows with one of `names` in a column, and report those at the end."""

        def batches() -> Batches:
            found = []
            for rows in self.rows():
                labels = rows.cells.take(np.arange(column, len(rows.cells), len(self.header)))
                unwanted = pc.is_in(labels, pa.array(list(names), labels.type))
                found += labels.filter(unwanted).to_pylist()
                rows = rows.take(~unwanted.to_numpy(zero_copy_only=False))
                if len(rows.lines):
                    yield rows.lines, rows.cells
            report(found)

        return replace(self, batches=batches())


def _batches(stream: Iterator[Rows], header: list[str], source: Source) -> Batches:
    width = len(header)
    named = max((position + 1 for position, name in enumerate(header) if name), default=1)
    for rows in stream:
        rows = rows.take(rows.filled())
        if (wrong := (rows.lengths < named) | rows.filled(width)).any():
            raise _ragged(rows, int(np.argmax(wrong)), width, source)
        if len(rows.lines):
            yield rows.lines, rows.rectangle(width)


def _read_ahead(batches: Batches) -> Batches:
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
