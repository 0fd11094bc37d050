"""Stream the cells of a text file or a sheet, a few megabytes at a time.

Cells stay in flat Arrow arrays, so the cost of a table does not depend on its shape.
"""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Bools, Ints
from immucast.errors import DataError
from immucast.io import sources
from immucast.io.output import FORMULA_START
from immucast.io.sheets import read_sheet
from immucast.io.sources import Source, check_size, readable

CHUNK = 4 * 2**20
HEAD = 60  # The separator and the header are judged on this many lines.
SEPARATORS = ("\t", ";", ",", "|")


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Consecutive rows: row i has number `lines[i]` and the next `lengths[i]` of `cells`."""

    lines: Ints
    lengths: Ints
    cells: pa.Array

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], first_line: int) -> "Rows":
        lists = pa.array(rows, pa.list_(pa.large_string()))
        lengths = lists.value_lengths().to_numpy().astype(np.int64)
        return cls(first_line + np.arange(len(rows)), lengths, _trimmed(lists.flatten()))

    def filled(self) -> Bools:
        """Say of each cell whether it holds anything."""
        return pc.binary_length(self.cells).to_numpy() > 0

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


def read_rows(source: Source) -> Iterator[Rows]:
    """Yield a file's rows, empty ones included, with spaces around each cell removed."""
    cells = 0
    is_sheet = source.format == "workbook"
    for rows in [Rows.of(read_sheet(source), 1)] if is_sheet else _text_rows(source):
        cells += len(rows.lines) * int(rows.lengths.max(initial=0))
        check_size(cells, sources.MAX_CELLS, "cells", source)
        yield rows


def _text_rows(source: Source) -> Iterator[Rows]:
    opener: Any = gzip.open if source.file.suffix.lower() == ".gz" else open
    separator, line, size = None, 1, 0
    with readable(source, "a text table"), opener(source.file, "rt", encoding="utf-8-sig") as file:
        while text := _next_chunk(file, source, at_least=HEAD if separator is None else 1):
            size += len(text)
            check_size(size, sources.MAX_BYTES, "bytes when unpacked", source)
            separator = separator or _find_separator(text)
            rows = _split(text, separator, line, source)
            line += len(rows.lines)
            yield rows


def _next_chunk(file: IO[str], source: Source, at_least: int) -> str:
    """Read whole lines, and go on while a quoted cell is open."""
    try:
        parts = [file.read(CHUNK)]
        quotes, lines, size = _quotes(parts[0]), 0, 0
        while size < sources.MAX_LINE_BYTES and (part := file.readline(sources.MAX_LINE_BYTES + 1)):
            check_size(len(part), sources.MAX_LINE_BYTES, "characters in one line", source)
            parts.append(part)
            quotes, lines, size = quotes + part.count('"'), lines + 1, size + len(part)
            if quotes % 2 == 0 and (lines >= at_least or size > 2 * CHUNK):
                break
        text = normalize("NFC", "".join(parts))  # An é is one character, however it was typed.
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise DataError(
            f"{source} is not UTF-8 text. Save it as 'CSV UTF-8' or as an Excel workbook, "
            "or give it the extension of its format."
        )
    return text


def _quotes(text: str) -> int:
    return text.count('"') if '"' in text else 0  # Searching is far quicker than counting.


def _find_separator(text: str) -> str:
    """Choose the separator that cuts the most lines into equally many fields."""
    head = text[: CHUNK if text.count("\n", 0, CHUNK) > 3 else None]
    if stated := re.match(r'"?sep=(.)"?\n', head):
        return stated[1]
    unquoted = re.sub(r'"[^"]*"', "q", head)
    lines = list(islice(filter(str.strip, io.StringIO(unquoted)), HEAD))

    def regular_lines(separator: str) -> int:
        counts = [line.count(separator) for line in lines]
        usual = Counter(filter(None, counts)).most_common(1)
        if not usual:
            return 0
        # R's header is one field short, and a lone column's decimal commas leave it without any.
        short_header = counts[0] == usual[0][0] - 1 and counts[0] > 0
        return usual[0][1] + short_header

    best = max(SEPARATORS, key=regular_lines)
    if 2 * regular_lines(best) < len(lines) and re.match(r'"[^"]*" "', head):
        return " "  # R's write.table.
    return best if 4 * regular_lines(best) >= len(lines) > 0 else ","


def _split(text: str, separator: str, first_line: int, source: Source) -> Rows:
    lines = pc.split_pattern(pa.array([text.removesuffix("\n")], pa.large_string()), "\n")
    lists = pc.split_pattern(lines.flatten(), separator)
    cells = lists.flatten()
    if any(space in text for space in " \t".replace(separator, "")) or not text.isascii():
        cells = _trimmed(cells)
    if quotes := _quotes(text):
        quoted = pc.and_(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))
        inner = pc.utf8_slice_codeunits(cells.filter(quoted), 1, -1)
        lone = pc.any(pc.equal(cells.filter(quoted), '"')).as_py()
        if lone or quotes != 2 * len(inner):  # Quotes hide a separator, a line end or a quote.
            return _unguarded(_split_quoted(text, separator, first_line, source), text)
        cells = pc.replace_with_mask(cells, quoted, _trimmed(inner))
    lengths = lists.value_lengths().to_numpy().astype(np.int64)
    return _unguarded(Rows(first_line + np.arange(len(lengths)), lengths, cells), text)


def _split_quoted(text: str, separator: str, first_line: int, source: Source) -> Rows:
    end = "\0"  # It is a row of its own unless a quote was left open.
    lines = io.StringIO(text.removesuffix("\n") + "\n" + end)
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        rows.append([])
    if rows.pop() != [end]:
        raise DataError(
            f"{source}, line {first_line + len(rows)}: a quotation mark opens and never closes. "
            "Remove it, or copy the file again if it was cut short."
        )
    return Rows.of(rows, first_line)


def _unguarded(rows: Rows, text: str) -> Rows:
    """Take off the apostrophe that keeps a name from running as a formula."""
    if "'" not in text:
        return rows
    cells = pc.replace_substring_regex(
        rows.cells, f"^'({FORMULA_START})", r"\1", max_replacements=1
    )
    return Rows(rows.lines, rows.lengths, cells)


def _trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, " \t\n\r\u00a0\u200b\ufeff")
