"""Stream the cells of a text file or a sheet, a few megabytes at a time.

Arrow's CSV parser reads text with quotes, as one long column. Read as a table, each column has a
fixed cost: 500 × 60,000 takes 12 s, or 10 s with Python's `csv`, against 1 s this way. Arrow's
tables also cannot hold a title above the header, or the header that R writes one field short.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from immucast.arrays import Bools, Ints, Texts
from immucast.errors import DataError
from immucast.io import sources
from immucast.io.output import FORMULA_START
from immucast.io.sheets import read_sheet
from immucast.io.sources import Source, check_size
from immucast.io.text import BLOCK, read_blocks
from immucast.notes import Note

CHUNK = BLOCK
HEAD = 60  # The separator and the header are judged on this many lines.
SEPARATORS = ("\t", ";", ",", "|")

# A cell of its own in the long column. UTF-8 never has this byte, and Arrow 23 misparses a NUL.
_MARK = b"\xff"
_ROW_END = b"\n" + _MARK + b"\n"
_SPACES = " \t\n\r\u00a0\u200b\ufeff"


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Consecutive rows: row i has number `lines[i]` and the next `lengths[i]` of `cells`."""

    lines: Ints
    lengths: Ints
    cells: pa.LargeStringArray

    @classmethod
    def of(cls, lines: Sequence[int], rows: Sequence[Sequence[str]]) -> "Rows":
        lists = pa.array(rows, pa.large_list(pa.large_string()))
        cells = pc.utf8_trim(lists.flatten(), _SPACES)
        return cls(np.array(lines, dtype=np.int64), lists.value_lengths().to_numpy(), cells)

    def row(self, at: int, most: int | None = None) -> list[str]:
        return self.cells.slice(self.lengths[:at].sum(), self.lengths[at])[:most].to_pylist()

    def numbered(self) -> Iterator[tuple[int, list[str]]]:
        lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(self.lengths)), self.cells)
        return zip(self.lines.tolist(), lists.to_pylist(), strict=True)

    def first_cells(self) -> Texts:
        return self.rectangle(1).to_numpy(zero_copy_only=False)

    def filled(self, from_column: int = 0) -> Bools:
        """Say of each row whether it holds anything, from this column on."""
        bytes_before = np.frombuffer(self.cells.buffers()[1], np.int64)[self.cells.offset :]
        ends = np.cumsum(self.lengths)
        return bytes_before[ends] > bytes_before[ends - (self.lengths - from_column).clip(0)]

    def take(self, keep: Bools) -> "Rows":
        if keep.all():
            return self
        cells = self.cells.filter(np.repeat(keep, self.lengths))
        return Rows(self.lines[keep], self.lengths[keep], cells)

    def rectangle(self, width: int) -> pa.Array:
        """Return the cells row by row, with each row cut or padded to `width`."""
        if (self.lengths == width).all():
            return self.cells
        columns = np.arange(width)
        positions = (np.cumsum(self.lengths) - self.lengths)[:, None] + columns
        absent = columns >= self.lengths[:, None]
        return self.cells.take(pa.array(positions.ravel(), mask=absent.ravel())).fill_null("")


def read_rows(source: Source, notes: list[Note], separator: str | None = None) -> Iterator[Rows]:
    """Yield a file's rows, empty ones included, with spaces around each cell removed."""
    if source.format == "workbook":
        sheet = read_sheet(source)
        yield Rows.of(range(1, len(sheet) + 1), sheet)
        return
    dialect, line, cells = None, 1, 0
    for chunk in _chunks(source, notes):
        dialect = dialect or _find_dialect(chunk.decode(), separator)
        rows = _parse(chunk, *dialect, line, source)
        line += len(rows.lines)
        cells += len(rows.lines) * int(rows.lengths.max())
        check_size(cells, sources.MAX_CELLS, "cells", source)
        yield rows


def _chunks(source: Source, notes: list[Note]) -> Iterator[bytes]:
    """Cut the text at line ends outside quotes. The first chunk has the lines of the head."""
    text, wanted = b"", HEAD
    for block in read_blocks(source, CHUNK, notes):
        text += block
        end = text.rfind(b"\n") + 1
        check_size(len(text) - end, sources.MAX_LINE_BYTES, "bytes in one line", source)
        # Of a very wide table, a few lines show the header well enough.
        if wanted and text.count(b"\n") < (wanted if len(text) < 2 * CHUNK else 6):
            continue
        in_quotes = b'"' in text and text.count(b'"', 0, end) % 2  # Counting is the slower.
        if end and (not in_quotes or end > sources.MAX_LINE_BYTES):
            yield text[:end]
            text, wanted = text[end:], 0
    if text:
        yield text.removesuffix(b"\n") + b"\n"


def _find_dialect(text: str, known: str | None) -> tuple[str, bool]:
    """Choose the separator that cuts the most lines into equally many fields.

    Also say whether spaces stand between it and an opening quote.
    """
    head = text.split("\n", 20 * HEAD)[:-1]
    head = list(dropwhile(lambda line: line.startswith(("#", "!")), head)) or head
    unquoted = re.sub(r'"[^"]*"', '"', "\n".join(head[: 4 * HEAD]))
    lines = list(filter(str.strip, unquoted.split("\n")))[:HEAD]

    def regular_lines(separator: str) -> int:
        counts = [line.count(separator) for line in lines]
        usual, often = (Counter(filter(None, counts)).most_common(1) or [(0, 0)])[0]
        # R's header is one field short, and a lone column's decimal commas leave it without any.
        return often + (usual > 1 and counts[0] == usual - 1)

    best = max(SEPARATORS, key=regular_lines)
    if known:
        best = known
    elif stated := re.match(r'"?sep=([\t -~])"?\n', text):
        best = stated[1]
    elif 2 * regular_lines(best) < len(lines) and unquoted.startswith('" "'):
        best = " "  # R's write.table.
    elif 4 * regular_lines(best) < len(lines):
        best = ","
    return best, ' "' in unquoted and bool(re.search(f'{re.escape(best)} +"', unquoted))


def _parse(text: bytes, separator: str, padded: bool, first_line: int, source: Source) -> Rows:
    is_ascii, has_quotes = text.isascii(), b'"' in text
    if not is_ascii:  # An é is one character, however it was typed.
        text = normalize("NFC", text.decode()).encode()
    if padded:
        text = re.sub(f'(?m)(^|{re.escape(separator)}) +"'.encode(), rb'\1"', text)
    if has_quotes:
        lengths, cells = _parse_quoted(text, separator, first_line, source)
    else:  # Cutting at the separators is all there is to do, in two thirds of the parser's time.
        whole = pa.array([text], pa.large_binary()).view(pa.large_string())
        rows = pc.split_pattern(pc.split_pattern(whole, "\n").flatten()[:-1], separator)
        lengths, cells = rows.value_lengths().to_numpy().astype(np.int64), rows.flatten()
    if (
        has_quotes
        or not is_ascii
        or any(ord(space) in text for space in " \t".replace(separator, ""))
    ):
        cells = pc.utf8_trim(cells, _SPACES)
    if b"'" in text:  # It keeps a name from running as a formula.
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1", max_replacements=1)
    return Rows(first_line + np.arange(len(lengths)), lengths, cells)


def _parse_quoted(
    text: bytes, separator: str, first_line: int, source: Source
) -> tuple[Ints, pa.Array]:
    """Return each row's number of cells, and the cells."""
    column = np.frombuffer(text.replace(b"\n", _ROW_END), np.uint8)
    # Each separator becomes a line end. This takes a fifth of the time of `replace`.
    swaps = (column == ord(separator)).view(np.uint8)
    swaps *= ord(separator) ^ ord("\n")
    cells = csv.read_csv(
        pa.py_buffer(np.bitwise_xor(column, swaps, out=swaps)),
        csv.ReadOptions(column_names=["cell"], block_size=2**30, use_threads=False),
        csv.ParseOptions(delimiter="\x01", newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"cell": pa.large_binary()}),
    )["cell"].chunk(0)
    is_end = pc.equal(cells, pa.scalar(_MARK, cells.type))
    ends = pc.indices_nonzero(is_end).to_numpy().astype(np.int64)
    if not is_end[-1].as_py():
        raise DataError(
            f"{source}, line {first_line + len(ends)}: a quotation mark opens and never closes. "
            "Remove it, or copy the file again if it was cut short."
        )
    cells = cells.filter(pc.invert(is_end))
    if b"\n" in cells.buffers()[2].to_pybytes():  # Restore what quotes protected.
        cells = pc.replace_substring(cells, _ROW_END, _MARK)
        cells = pc.replace_substring(pc.replace_substring(cells, "\n", separator), _MARK, "\n")
    return np.diff(ends, prepend=-1) - 1, cells.view(pa.large_string())
