"""Luminex xPONENT's CSV: details of the run, then a table of wells for each `DataType:`."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from immucast.arrays import Bools, Floats, Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.body import Body
from immucast.io.formats.request import Request
from immucast.io.limits import FeatureParser
from immucast.io.numbers import parse_numbers
from immucast.io.rows import Rows, read_rows
from immucast.io.sources import Source
from immucast.io.text import read_start
from immucast.notes import warning

FEW_BEADS = 20
NOT_ANALYTES = ("Location", "Total Events", "Notes", "")

_PROGRAM = re.compile(r'(?im)^[ "]*Program[ "]*([,;\t|])[ "]*(xPONENT|Luminex)')
# "Control12" may be a healthy subject, so it stays.
_CONTROL = re.compile(
    r"(?i)(.*[\W_])?(background|blank|standard|std|qc)([\W_]*\d[\d\W_]*)?|"
    r".*((pos|neg)(itive|ative)?[\W_]*(control|ctrl)|(control|ctrl)[\W_]*(pos|neg)).*"
)


def recognises(start: str, source: Source) -> bool:
    return bool(_PROGRAM.search(start[:500]))


def read(request: Request) -> Body:
    """Read the concentrations if the run has any, and otherwise the median fluorescence."""
    source = request.source
    tables = _well_tables(request)
    if source.part or "Median" not in tables:
        name = source.choose(list(tables), "table of wells")
    elif "Result" in tables and not np.isnan(_numbers(tables["Result"], source)[1]).all():
        name = "Result"
    else:
        name = "Median"
    advice = f" For another, give {source.file}#NAME with one of {a_few(tables, 12)}."
    request.note("layout", f"xPONENT's table {name!r} is read.{'' if source.part else advice}")
    body = _samples(tables[name], request)
    if "Count" in tables:
        _check_beads(*_numbers(tables["Count"], source), request)
    return _averaged(body, request)


def _well_tables(request: Request) -> dict[str, Rows]:
    source = request.source
    start = _PROGRAM.search(read_start(source))
    rows = [
        row
        for batch in read_rows(source, request.notes, start[1] if start else None)
        for row in batch.numbered()
        if any(row[1])
    ]
    tables = {}
    for at, (_, cells) in enumerate(rows):
        if cells[0] == "DataType:" and len(cells) > 1:
            table = list(takewhile(lambda row: not _ends_table(row[1][0]), rows[at + 1 :]))
            if len(table) > 1 and table[0][1][:2] == ["Location", "Sample"]:
                tables[cells[1]] = Rows.of(*zip(*table, strict=True))
    tables.pop("Dilution Factor", None)
    if len({len(table.lines) for table in tables.values()}) > 1:
        raise DataError(f"{source} has tables with different numbers of wells. Export it again.")
    return tables


def _ends_table(cell: str) -> bool:
    return cell == "DataType:" or "CRC" in cell


def _samples(table: Rows, request: Request) -> Body:
    body = Body.of(table, request.source)
    names = {cells[1] for _, cells in table.numbered() if len(cells) > 1}
    body = body.without_rows(
        1,
        list(filter(_CONTROL.fullmatch, names)),
        lambda wells: request.leave_out("controls-left-out", "control wells", wells),
    )
    return body.select([at for at, name in enumerate(body.header) if name not in NOT_ANALYTES])


def _numbers(table: Rows, source: Source) -> tuple[list[str], Floats]:
    """Return the samples' names, and their plain numbers."""
    body = _samples(table, Request(source))
    cells = pa.chunked_array([cells for _, cells in body.batches], pa.large_string())
    values = parse_numbers(cells.combine_chunks(), body.notation)[0]
    return cells[:: len(body.header)].to_pylist(), values.reshape(-1, len(body.header))[:, 1:]


def _averaged(body: Body, request: Request) -> Body:
    """xPONENT takes wells of one name for replicates. A mark counts only where no number does."""
    lines, table, repeated = [0], [body.header], []
    for rows in body.rows():
        cells = rows.cells.to_numpy(zero_copy_only=False).reshape(len(rows.lines), -1)
        values, bad, _ = FeatureParser(body.notation).parse(rows.cells)
        values, bad = values.reshape(cells.shape), bad.reshape(cells.shape)
        for name in dict.fromkeys(cells[:, 0]):
            wells = np.flatnonzero(cells[:, 0] == name)
            row = [
                _mean(cells[wells, at], values[wells, at], bad[wells, at])
                for at in range(cells.shape[1])
            ]
            lines.append(rows.lines[wells[0]])
            table.append(row)
            repeated += [name] * (len(wells) > 1)
    if repeated:
        request.note("repeats-averaged", f"replicate wells are averaged ({a_few(repeated)}).")
    return replace(Body.of(Rows.of(lines, table), request.source), notation=body.notation)


def _mean(cells: Texts, values: Floats, bad: Bools) -> str:
    """Text that is no value is passed on, to be refused in its place."""
    if bad.any() or len(set(cells)) == 1 or not np.isfinite(values).any():
        return cells[np.argmax(bad if bad.any() else np.isinf(values))]
    return f"{values[np.isfinite(values)].mean():.12e}"  # No notation reads this in two ways.


def _check_beads(names: list[str], beads: Floats, request: Request) -> None:
    if (few := beads < FEW_BEADS).any():
        text = (
            f"fewer than {FEW_BEADS} beads were counted for {counted(int(few.sum()), 'value')} "
            f"({a_few(np.array(names)[few.any(axis=1)])}). They are kept."
        )
        request.notes.append(warning("quality-flags", f"{request.source}: {text}"))
