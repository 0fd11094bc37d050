"""Read the sheets of Excel and OpenDocument workbooks as text."""

import re
import zipfile
from datetime import datetime, time
from pathlib import Path
from typing import Any
from unicodedata import normalize

from immucast.errors import DataError
from immucast.io import sources
from immucast.io.packing import check_unpacked
from immucast.io.sources import Source, check_size, readable

_ABOUT = re.compile(
    r"(?i)read ?me|notes?|about|info|legend|instructions|codebook|(data )?dictionary"
)
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>""")


def sheet_names(path: Path | str) -> list[str]:
    """Return the names of a workbook's visible sheets that hold anything."""
    source = Source.of(path)
    with readable(source, "a workbook"), _workbook(source) as book:
        return _filled_sheets(book)


def cell_text(value: object) -> str:
    """Write a typed cell as its user would: 7, not 7.0, and a date without a time of day."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return normalize("NFC", str(value))


def column_number(letters: bytes) -> int:
    """Return 1 for A and 27 for AA, also past Excel's last column."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _workbook(source: Source) -> Any:
    from python_calamine import CalamineWorkbook

    check_unpacked(source)
    if zipfile.is_zipfile(source.file):
        with zipfile.ZipFile(source.file) as archive:
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                    _check_extent(archive.read(name), source)
    with source.file.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def _check_extent(markup: bytes, source: Source) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away would fill the memory."""
    last_row, columns = 0, set()
    for cell in _FILLED_CELL.finditer(markup):
        last_row = max(last_row, int(cell[2]))
        columns.add(cell[1])
    last = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    if column_number(last) * last_row > sources.MAX_WORKBOOK_CELLS:
        raise DataError(
            f"{source.file} has a sheet that reaches to {last.decode()}{last_row}, past the limit "
            f"of {sources.MAX_WORKBOOK_CELLS:,} cells. Clear any stray cells, or save it as CSV."
        )


def _filled_sheets(book: Any) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    return [
        sheet.name
        for sheet in book.sheets_metadata
        if (sheet.typ, sheet.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        and book.get_sheet_by_name(sheet.name, load_merged_cells=False).height
    ]


def _data_sheets(book: Any) -> list[str]:
    """Pass over a "Read me" beside the data: a sheet of that name, or of one column."""
    names = _filled_sheets(book)
    if len(names) == 1:
        return names
    tables = [
        name
        for name in names
        if not _ABOUT.fullmatch(name)
        and book.get_sheet_by_name(name, load_merged_cells=False).width > 1
    ]
    return tables or names


def read_sheet(source: Source) -> list[list[str]]:
    """Return a sheet's cells as text, from A1."""
    from python_calamine import CellError

    with readable(source, "a workbook"), _workbook(source) as book:
        name = source.choose(book.sheet_names if source.part else _data_sheets(book), "sheet")
        merges = source.file.suffix.lower() not in (".ods", ".xlsb")
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        last_row, last_column = sheet.end or (0, 0)
        check_size((last_row + 1) * (last_column + 1), sources.MAX_WORKBOOK_CELLS, "cells", source)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        # A cell merged down a column, such as a subject's beside its visits, holds for each row.
        for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
            if left == right <= last_column:
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
    return [[v.value if isinstance(v, CellError) else cell_text(v) for v in row] for row in rows]
