"""One pass over a table of mostly numbers, keeping text only where it may be ids or labels."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import DataError
from immucast.io.frames import read_frame
from immucast.io.header import Body, read_body
from immucast.io.numbers import LARGEST, Notation, parse_numbers
from immucast.io.sources import Source
from immucast.io.tables import as_text
from immucast.notes import Note

MOST_TEXT_COLUMNS = 200


@dataclass(frozen=True, slots=True, eq=False)
class Scan:
    """`values` has every cell, with NaN for all but numbers. The mappings go by column.

    `texts` has the cells of the columns kept as text, and `strays` the row and content of
    each column's first cell that is neither a number nor a gap.
    """

    header: list[str]
    lines: Ints
    values: Floats
    texts: dict[int, list[str]]
    strays: dict[int, tuple[int, str]]
    notes: tuple[Note, ...] = ()


def scan_table(source: Source, is_label: Callable[[str], bool]) -> Scan:
    """Keep as text the first column, those that `is_label` names and those that hold any text."""
    if source.format not in ("text", "workbook"):
        return _scan_frame(read_frame(source, measurements=True), is_label, source)
    scan = _scan_body(read_body(source), is_label, source)
    late = {scan.header[at] for at in scan.strays if at not in scan.texts}
    if not 0 < len(late) <= MOST_TEXT_COLUMNS:
        return scan
    del scan  # Text that starts below the first row shows only after a pass.
    return _scan_body(read_body(source), lambda name: name in late or is_label(name), source)


def _scan_body(body: Body, is_label: Callable[[str], bool], source: Source) -> Scan:
    width = len(body.header)
    first = next(body.batches, None)
    if first is None:
        raise DataError(f"{source} has a header but no rows of data. Export or save it again.")
    as_texts = np.array([at == 0 or is_label(name) for at, name in enumerate(body.header)])
    starts_with_text = np.flatnonzero(parse_numbers(first[1][:width], body.notation)[1])
    as_texts[starts_with_text[:MOST_TEXT_COLUMNS]] = True
    kept = np.flatnonzero(as_texts)

    values = np.empty((0, width))
    lines, labels = [], []
    strays: dict[int, tuple[int, str]] = {}
    for numbers, cells in chain([first], body.batches):
        start, height = len(values), len(numbers)
        values.resize((start + height, width), refcheck=False)  # In place: no second copy.
        lines.append(numbers)
        labels.append(
            cells.take((np.arange(height)[:, None] * width + kept).ravel()).dictionary_encode()
        )
        parsed, bad = parse_numbers(cells, body.notation, skip=np.tile(as_texts, height))
        values[start:] = parsed.reshape(height, width)
        _record(strays, bad, cells, np.arange(width), start)
    coded = pa.chunked_array(
        labels
    ).combine_chunks()  # Each distinct label is read and stored once.
    codes = coded.indices.to_numpy().reshape(-1, len(kept))
    parsed, bad = parse_numbers(coded.dictionary, body.notation)
    values[:, kept] = parsed[codes]
    _record(strays, bad[codes], coded, kept, 0)
    distinct = coded.dictionary.to_numpy(zero_copy_only=False)
    texts = {int(at): distinct[column].tolist() for at, column in zip(kept, codes.T, strict=True)}
    return Scan(body.header, np.concatenate(lines), values, texts, strays)


def _scan_frame(frame: pd.DataFrame, is_label: Callable[[str], bool], source: Source) -> Scan:
    if frame.empty:
        raise DataError(f"{source} holds no data. Export or save it again.")
    header = [str(name).strip() for name in frame.columns]
    numeric = np.array([dtype.kind in "iufb" for dtype in frame.dtypes])
    values = np.empty(frame.shape)
    values[:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    texts: dict[int, list[str]] = {}
    strays: dict[int, tuple[int, str]] = {}
    for at, name in enumerate(header):
        if at == 0 or not numeric[at] or is_label(name):
            cells = as_text(frame.iloc[:, at]).fill_null("")
            texts[at] = cells.to_pylist()
            if not numeric[at]:
                values[:, at], bad = parse_numbers(cells, Notation.of(cells))
                _record(strays, bad, cells, np.array([at]), 0)
    for row, at in np.argwhere((values > LARGEST) | (values < -LARGEST)).tolist():
        strays.setdefault(at, (row, str(values[row, at])))
    return Scan(header, np.arange(1, len(frame) + 1), values, texts, strays)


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
