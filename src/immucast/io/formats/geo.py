"""GEO series matrices: probes between two markers, and above them what is known of each sample."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.errors import DataError
from immucast.io.body import Body
from immucast.io.formats.request import Request, Table
from immucast.io.header import find_body
from immucast.io.rows import Rows, read_rows
from immucast.io.sources import Source
from immucast.io.text import read_start

BEGIN, END = "!series_matrix_table_begin", "!series_matrix_table_end"
FIELDS = ("geo_accession", "title", "source_name_ch1", "platform_id")
KEYED = "characteristics_ch"

_FIRST_FIELD = re.compile(r'"?!(Series|Sample)_\w+[" ]*([\t,;])')


def recognises(start: str, source: Source) -> bool:
    return bool(_FIRST_FIELD.match(start))


def read(request: Request) -> Table:
    if not request.measurements:
        return _samples(request)
    body = find_body(_probes(request), request.source, request.notes)
    return replace(body, header=["probe_id", *body.header[1:]])


def tidy_characteristics(body: Body, request: Request) -> Body:
    """Give each key of GEOquery's `key: value` columns a column of its own.

    GEO shifts a sample's cells left where it lacks a key. So each old column keeps only the
    values of its commonest key.
    """
    places = [at for at, name in enumerate(body.header) if name.startswith(KEYED)]
    if not places:
        return body
    rows = [row for batch in body.rows() for row in batch.numbered()]
    columns = [[cells[at] for _, cells in rows] for at in range(len(body.header))]
    keyed = _by_key([(body.header[at], columns[at]) for at in places])
    for at in places:
        keys = Counter(_split(cell, body.header[at])[0].casefold() for cell in columns[at] if cell)
        for commonest, _ in keys.most_common(1):
            columns[at] = next(v for key, v in keyed.items() if key.casefold() == commonest)
    new = {key: values for key, values in keyed.items() if key not in body.header}
    table = [[*body.header, *new], *zip(*columns, *new.values(), strict=True)]
    return Body.of(Rows.of([0, *(line for line, _ in rows)], table), request.source)


def _rows(request: Request) -> Iterator[Rows]:
    start = _FIRST_FIELD.match(read_start(request.source))
    return read_rows(request.source, request.notes, start[2] if start else None)


def _probes(request: Request) -> Iterator[Rows]:
    begun, count = False, 0
    for rows in _rows(request):
        starts = rows.first_cells()
        after_end = np.maximum.accumulate(starts == END)
        after_begin = begun | np.maximum.accumulate(starts == BEGIN)
        table = rows.take(after_begin & ~after_end & (starts != BEGIN) & rows.filled())
        begun, count = bool(after_begin[-1]), count + len(table.lines)
        if after_end[-1] and count < 2:
            raise DataError(
                f"{request.source} is a GEO series matrix without measurements, as is usual for "
                "sequencing. Take the features from the series' supplementary files; this file "
                "still serves as the outcome file."
            )
        if len(table.lines):
            yield table
        if after_end[-1]:
            return
    raise DataError(f"{request.source} lacks its last line, {END}. Download it again.")


def _samples(request: Request) -> pd.DataFrame:
    lines: list[tuple[str, list[str]]] = []
    for rows in _rows(request):
        starts = rows.first_cells()
        about = rows.take(np.array([start.startswith("!Sample_") for start in starts]))
        lines += [(row[0].removeprefix("!Sample_"), row[1:]) for _, row in about.numbered()]
        if BEGIN in starts:
            break
    accessions = list(filter(None, dict(lines).get(FIELDS[0], ())))
    if not accessions:
        raise DataError(f"{request.source} has no line !Sample_{FIELDS[0]}. Download it again.")
    count = len(accessions)
    lines = [(name, (cells + [""] * count)[:count]) for name, cells in lines]
    fields = dict(lines)
    keyed = _by_key([(name, cells) for name, cells in lines if name.startswith(KEYED)])
    plain = {name: fields[name] for name in FIELDS if name in fields}
    return pd.DataFrame(plain | {key: cells for key, cells in keyed.items() if key not in plain})


def _by_key(columns: Sequence[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """Sort cells by their keys, in any letter case. A cell without one goes by its column."""
    found: dict[str, tuple[str, list[str]]] = {}
    for column, cells in columns:
        for row, cell in enumerate(cells):
            if cell:
                key, value = _split(cell, column)
                values = found.setdefault(key.casefold(), (key, [""] * len(cells)))[1]
                values[row] = f"{values[row]}; {value}" if values[row] else value
    return dict(found.values())


def _split(cell: str, column: str) -> tuple[str, str]:
    key, colon, value = cell.partition(":")
    channel = " ch2" if "_ch2" in column else ""
    return (key.strip() + channel, value.strip()) if colon else (column, cell)
