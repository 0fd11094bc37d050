"""How large a submission may be. These checks come before any parsing of a stranger's file."""

import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path

from immucast.io.sheets import column_number

LARGEST_FILE = 5 << 20
LARGEST_UNPACKED = 50 << 20
MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 20_000, 5_000, 2_000_000
PLACE = re.compile(rb"""<(?:\w+:)?(row|c)\b(?:[^<>]*?\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12}))?""")
REMEDY = "Copy the filled template alone into a new file."


def excess(path: Path) -> str | None:
    """Say why a file is too large to be a submission, if it is."""
    if path.stat().st_size > LARGEST_FILE:
        return f"The file is over 5 MB. {REMEDY}"
    if path.suffix.lower() == ".xlsx":
        try:
            return workbook_excess(path)
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, OSError, RuntimeError):
            return "The file is not an xlsx workbook, or is damaged. Save it again, or as CSV."
    lines = path.read_bytes().splitlines()
    widths = (sum(map(line.count, b"\t,;| ")) + 1 for line in lines[: MOST_ROWS + 1])
    return shape_excess(len(lines), max(widths, default=0))


def workbook_excess(path: Path) -> str | None:
    with zipfile.ZipFile(path) as book:
        book.getinfo("xl/workbook.xml")
        if sum(member.file_size for member in book.infolist()) > LARGEST_UNPACKED:
            return f"The workbook is over 50 MB when unpacked. {REMEDY}"
        markup = b"".join(map(book.read, book.infolist()))
    # A sheet is read as a full rectangle, so one stray cell far away would fill the memory.
    places = Counter(PLACE.findall(markup))
    columns = map(column_number, {letters for _, letters, _ in places})
    # A row or a cell that gives no place follows the one before it.
    return shape_excess(
        max((int(row or 0) for *_, row in places), default=0) + places[b"row", b"", b""],
        max(columns, default=0) + places[b"c", b"", b""],
    )


def shape_excess(rows: int, columns: int) -> str | None:
    if rows <= MOST_ROWS and columns <= MOST_COLUMNS and rows * columns <= MOST_CELLS:
        return None
    return (
        f"The file reaches past {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns or {MOST_CELLS:,} "
        f"cells. {REMEDY}"
    )
