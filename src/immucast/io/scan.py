"""One pass over a table of mostly numbers, keeping text only where it may be ids or labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import DataError
from immucast.io.body import Body
from immucast.io.formats import open_table
from immucast.io.formats.counts import SUMMARY_ROWS
from immucast.io.formats.request import Request
from immucast.io.gene_dates import warn_of_dates
from immucast.io.limits import FeatureParser
from immucast.io.numbers import LARGEST, Notation
from immucast.io.sources import Source, check_lengths
from immucast.io.tables import as_text
from immucast.notes import Note

MOST_TEXT_COLUMNS = 200


@dataclass(frozen=True, slots=True, eq=False)
class Scan:
    """`values` has every cell, with NaN for all but numbers. The mappings go by column.

    A mark such as `<LOD` is -inf, and `OOR >` is inf. `texts` has the cells of the columns kept as
    text, and `strays` the row and content of each column's first cell that is neither a number
    nor a gap.
    """

    header: list[str]
    lines: Ints
    values: Floats
    texts: dict[int, list[str]]
    strays: dict[int, tuple[int, str]]
    notes: tuple[Note, ...] = ()


def scan_table(source: Source, is_label: Callable[[str], bool]) -> Scan:
    """Keep as text the first column, those that `is_label` names and those that hold any text."""
    request = Request(source, measurements=True, is_label=is_label)
    table = open_table(request)
    if not isinstance(table, Body):
        scan = _scan_frame(table, request)
    else:
        scan = _scan_body(table, request, is_label)
        late = {scan.header[at] for at in scan.strays if at not in scan.texts}
        if 0 < len(late) <= MOST_TEXT_COLUMNS and source.file.is_file():
            del scan  # Text that starts below the first row shows only after a pass.
            request = replace(request, notes=[])
            scan = _scan_body(open_table(request), request, lambda n: n in late or is_label(n))
    check_lengths(pa.array(scan.header), len(scan.header), source)
    notes = (*request.notes, *warn_of_dates([scan.header, scan.texts[0]], source))
    return replace(scan, notes=notes)


def _scan_body(body: Body, request: Request, is_label: Callable[[str], bool]) -> Scan:
    if not SUMMARY_ROWS.isdisjoint(body.header):
        _note_summaries([name for name in body.header if name in SUMMARY_ROWS], request)
        body = body.select([at for at, name in enumerate(body.header) if name not in SUMMARY_ROWS])
    body = body.without_rows(0, SUMMARY_ROWS, lambda names: _note_summaries(names, request))
    width, parser = len(body.header), FeatureParser(body.notation)
    first = next(body.batches, None)
    if first is None:
        raise DataError(
            f"{request.source} has a header but no rows of data. Export or save it again."
        )
    as_texts = np.array([at == 0 or is_label(name) for at, name in enumerate(body.header)])
    starts_with_text = np.flatnonzero(parser.parse(first[1][:width])[1])
    as_texts[starts_with_text[:MOST_TEXT_COLUMNS]] = True
    kept = np.flatnonzero(as_texts)

    values, marks = np.empty((0, width)), np.zeros(width, dtype=np.int64)
    columns, lines, labels = np.arange(width), [], []
    strays: dict[int, tuple[int, str]] = {}
    for numbers, cells in chain([first], body.batches):
        start, height = len(values), len(numbers)
        values.resize((start + height, width), refcheck=False)  # In place: no second copy.
        lines.append(numbers)
        places = (np.arange(height)[:, None] * width + kept).ravel()
        labels.append(cells.take(places).dictionary_encode())
        parsed, bad, marked = parser.parse(cells, skip=np.tile(as_texts, height))
        values[start:] = parsed.reshape(height, width)
        _record(strays, bad, cells, columns, start)
        if marked.any():
            marks += marked.reshape(height, width).sum(axis=0)
    coded = pa.chunked_array(labels).combine_chunks()  # Each distinct label is read once.
    check_lengths(coded.dictionary, len(values), request.source)
    codes = coded.indices.to_numpy().reshape(-1, len(kept))
    parsed, bad, marked = parser.parse(coded.dictionary)
    values[:, kept], marks[kept] = parsed[codes], marked[codes].sum(axis=0)
    _record(strays, bad[codes], coded, kept, 0)
    distinct = coded.dictionary.to_numpy(zero_copy_only=False)
    texts = {int(at): distinct[column].tolist() for at, column in zip(kept, codes.T, strict=True)}
    scan = Scan(body.header, np.concatenate(lines), values, texts, strays)
    _settle_marks(scan, marks, parser, request)
    return scan


def _scan_frame(frame: pd.DataFrame, request: Request) -> Scan:
    if frame.empty:
        raise DataError(f"{request.source} holds no data. Export or save it again.")
    lines = np.arange(1, len(frame) + 1)
    down, across = frame.iloc[:, 0].isin(SUMMARY_ROWS).to_numpy(), frame.columns.isin(SUMMARY_ROWS)
    if down.any() or across.any():
        _note_summaries([*frame.iloc[down, 0], *frame.columns[across]], request)
        frame, lines = frame.iloc[~down, ~across], lines[~down]
    header = [str(name).strip() for name in frame.columns]
    numeric = np.array([dtype.kind in "iufb" for dtype in frame.dtypes])
    values = np.zeros(frame.shape)
    values[:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    scan, marks = Scan(header, lines, values, {}, {}), np.zeros(len(header), dtype=np.int64)
    for row, at in np.argwhere((values > LARGEST) | (values < -LARGEST)).tolist():
        scan.strays.setdefault(at, (row, str(values[row, at])))
    parser = FeatureParser(Notation())
    for at, name in enumerate(header):
        if at == 0 or not numeric[at] or request.is_label(name) or at in scan.strays:
            cells = as_text(frame.iloc[:, at]).fill_null("")
            check_lengths(cells, len(cells), request.source)
            scan.texts[at] = cells.to_pylist()
            if not numeric[at]:
                parser.notation = Notation.of(cells)
                values[:, at], bad, marked = parser.parse(cells)
                marks[at] = marked.sum()
                _record(scan.strays, bad, cells, np.array([at]), 0)
    _settle_marks(scan, marks, parser, request)
    return scan


def _note_summaries(names: list[str], request: Request) -> None:
    request.leave_out("counter-summaries", "the read counter's totals of unassigned reads", names)


def _settle_marks(scan: Scan, marks: Ints, parser: FeatureParser, request: Request) -> None:
    """Count the marks of limits. Among other text and no numbers, `>65` is only a label."""
    for at in scan.strays:
        if marks[at] and marks[at] == (~np.isnan(scan.values[:, at])).sum():
            scan.values[:, at], marks[at] = np.nan, 0
    if marks.any():
        request.notes.append(parser.note(int(marks.sum()), request.source))


def _record(
    strays: dict[int, tuple[int, str]], bad: Bools, cells: pa.Array, columns: Ints, start: int
) -> None:
    if not bad.any():
        return
    bad = bad.reshape(-1, len(columns))
    for at in np.flatnonzero(bad.any(axis=0)).tolist():
        if columns[at] not in strays:
            row = int(bad[:, at].argmax())
            strays[int(columns[at])] = (start + row, cells[row * len(columns) + at].as_py())
