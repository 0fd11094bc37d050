"""The workbook that experts fill in: cell types by markers, on a sheet per stimulation."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.formatting.rule import ColorScaleRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from immucast.errors import DataError
from immucast.io.atomic import atomic_file
from immucast.io.output import EXCEL_ROWS
from immucast.priors.matching import FeatureIndex
from immucast.priors.names import parse_feature
from immucast.priors.opinions import CELL_TYPE, MODEL_LABELLED, READ_ME, REASONS, is_reserved

NO_STIMULATION, OTHER_FEATURES = "No stimulation", "Other features"
INSTRUCTIONS = (
    "Score each feature from 0 to 1 by how well it agrees with established biology.",
    "1: this cell type is known to respond to this stimulation through this marker. 0: it is not.",
    "Judge from knowledge alone, never from this study's data or outcome.",
    "Leave a cell empty if you have no opinion. Grey cells were not measured.",
    "Save a copy under your own name. `immucast fit --priors` reads it as it is.",
)
SUGGESTED = (
    f"The scores filled in are {MODEL_LABELLED}, from a table of textbook signalling. "
    f"The sheet {REASONS} explains each. Correct those that you disagree with."
)
_BOLD, _GREY = Font(bold=True), PatternFill("solid", fgColor="D9D9D9")

Grids = dict[str, dict[tuple[str, str], str]]
"""For each sheet, the feature at each row and column."""


def write_workbook(
    index: FeatureIndex, path: Path, suggestions: pd.DataFrame | None = None
) -> dict[str, int]:
    """Write an empty or a suggested workbook, and return the number of features on each sheet."""
    _check_writable(index, path)
    scores: Mapping[str, float] = {}
    if suggestions is not None:
        known = suggestions[suggestions["recognised"]]
        scores = dict(zip(known["feature"], known["prior"], strict=True))
    grids, others = lay_out(index)
    with atomic_file(path) as temporary:
        book = Workbook(write_only=True)
        sheet = book.create_sheet(READ_ME)
        for line in (*INSTRUCTIONS, *([SUGGESTED] if suggestions is not None else [])):
            sheet.append([line])
        for title, grid in grids.items():
            _write_grid(book, title, grid, scores)
        if others:
            sheet = _scored_sheet(book, OTHER_FEATURES, ["feature", "prior"], others)
            for feature in others:
                sheet.append([_text(sheet, feature), scores.get(feature)])
        if suggestions is not None:
            sheet = _sheet(book, REASONS, ["feature", "reason"], index.features)
            for row in suggestions[["feature", "reason"]].to_numpy():
                sheet.append([_text(sheet, text) for text in row])
        book.save(content := BytesIO())  # openpyxl does not clean up after a full disk.
        temporary.write_bytes(content.getvalue())
    counts = {title: len(grid) for title, grid in grids.items()}
    return counts | ({OTHER_FEATURES: len(others)} if others else {})


def _check_writable(index: FeatureIndex, path: Path) -> None:
    if len(index.features) >= EXCEL_ROWS:
        raise DataError(f"{path}: a sheet holds fewer than {EXCEL_ROWS:,} features. Write .csv.")
    if bad := next(filter(ILLEGAL_CHARACTERS_RE.search, index.features), None):
        raise DataError(f"{path}: Excel forbids a control character in {bad!r}. Write .csv.")


def lay_out(index: FeatureIndex) -> tuple[Grids, list[str]]:
    """Put a feature in a grid only if its row, sheet and column lead back to it alone."""
    titles = {title.casefold(): title for title in (READ_ME, REASONS, OTHER_FEATURES, "History")}
    reserved = set(titles)
    unfit = cache(lambda label: not label or is_reserved(label))
    places: dict[str, tuple[str, str, str]] = {}
    for name in index.names:
        parsed = parse_feature(name) if not name.isalnum() else None
        if parsed and not any(map(unfit, (parsed.cell, parsed.marker))):
            title = re.sub(r"[\\/*?:\[\]']", " ", parsed.stimulation)[:31].strip()
            title = titles.setdefault(title.casefold(), title or NO_STIMULATION)
            if title.casefold() not in reserved:
                read_as = [parsed.cell, *([title] if parsed.stimulation else []), parsed.marker]
                places["|".join(read_as)] = (title, parsed.cell, parsed.marker)
    rows = index.match(list(places)).rows.tolist()
    meanings = defaultdict(set)
    for name, row in zip(index.names, rows, strict=True):
        meanings[row].add(name)
    spots = list(places.values())
    grids: Grids = defaultdict(dict)
    others = []
    for feature, row in zip(index.features, rows, strict=True):
        if row >= 0 and len(meanings[row]) == 1:
            title, cell, marker = spots[row]
            grids[title][cell, marker] = feature
        else:
            others.append(feature)
    return grids, others


def _write_grid(
    book: Workbook, title: str, grid: Mapping[tuple[str, str], str], scores: Mapping[str, float]
) -> None:
    cells, markers = (sorted(set(names), key=str.casefold) for names in zip(*grid, strict=True))
    sheet = _scored_sheet(book, title, [CELL_TYPE, *markers], cells)
    for cell in cells:
        row = [_text(sheet, cell)]
        for marker in markers:
            row.append(WriteOnlyCell(sheet, scores.get(grid.get((cell, marker), ""))))
            if (cell, marker) not in grid:
                row[-1].fill = _GREY
        sheet.append(row)


def _scored_sheet(book: Workbook, title: str, header: Sequence[str], labels: Sequence[str]) -> Any:
    """Start a sheet whose cells accept only 0 to 1, and take their colour from it."""
    sheet = _sheet(book, title, header, labels)
    area = f"B2:{get_column_letter(len(header))}{len(labels) + 1}"
    validation = DataValidation(
        type="decimal", operator="between", formula1="0", formula2="1", sqref=area,
        allow_blank=True, showErrorMessage=True, errorTitle="Not a prior",
        error="Give a number from 0 to 1, or leave the cell empty.",
    )  # fmt: skip
    sheet.data_validations.append(validation)
    sheet.conditional_formatting.add(area, ColorScaleRule(
        start_type="num", start_value=0, start_color="FFFFFF",
        end_type="num", end_value=1, end_color="7DB9E0",
    ))  # fmt: skip
    return sheet


def _sheet(book: Workbook, title: str, header: Sequence[str], labels: Iterable[str]) -> Any:
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "B2"
    widths = [max(map(len, labels)), *map(len, header[1:])]
    for column, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = min(max(width + 4, 10), 80)
    heads = [_text(sheet, name) for name in header]
    for head in heads:
        head.font = _BOLD
    sheet.append(heads)
    return sheet


def _text(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # Never a formula, whatever it starts with.
    return cell
