"""A first look at the user's files: their tables, sizes and columns."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.app.controls import UNUSED
from immucast.app.guesses import Table, guess_role, is_detail
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.columns import usual_column
from immucast.cytometry.readers.exports import statistic_headers, value_columns
from immucast.cytometry.readers.fcs_tubes import is_fcs
from immucast.cytometry.readers.immunoassays import read_immunoassay
from immucast.errors import DataError, ImmucastError
from immucast.io.body import Body
from immucast.io.formats import block_sources, format_of, open_table
from immucast.io.formats.request import Request
from immucast.io.header import distinct_names
from immucast.io.identifiers import id_rank, may_be_ids
from immucast.io.matrix import FEATURE_COLUMNS, VALUE_COLUMNS
from immucast.io.numbers import MISSING
from immucast.io.sources import Source, WhichPartError
from immucast.io.tables import find_column, read_table, try_numbers
from immucast.priors.opinions import CELL_TYPE

PREVIEW_ROWS, PREVIEW_COLUMNS = 5, 8
MOST_COLUMNS, AT_EACH_END = 200, 20  # Of a wider table, only the columns at its ends are offered.
MOST_ROWS = 5_000  # Rows by which a column is described.
FEWEST_CELLS = 20  # With more rows for each sample, a row is taken for a cell.
PROPOSED_MAP = "proposed_id_map.csv"
BY_ENDING = {
    "gates": (".wsp", ".xml"),
    "priors": (".toml",),
    "gene_sets": (".gmt",),
    "clustering": (".clusters.json",),
    UNUSED: (PROPOSED_MAP,),
}


def survey_file(path: Path) -> list[Table]:
    """Describe each table in a file. One that cannot be read has an `error`."""
    whole = {"name": path.name, "file": path.name}
    for role, endings in BY_ENDING.items():
        if path.name.lower().endswith(endings):
            return [whole | {"role": role}]
    if is_fcs(path):
        return [whole | {"role": "data"}]
    try:
        try:
            tables = [_survey_table(source) for source in block_sources([path])]
        except WhichPartError as choice:
            tables = [_survey_part(Source(path, part)) for part in choice.parts]
    except ImmucastError as error:
        return [whole | {"role": UNUSED, "error": str(error)}]
    if len(tables) > 1 and ("prior" in path.name.lower() or any(map(_is_grid, tables))):
        return [whole | {"role": "priors"}]  # An expert's workbook is read whole.
    return [whole | table for table in tables]


def _is_grid(table: Table) -> bool:
    return table.get("header", [])[:1] == [CELL_TYPE] and not any(map(id_rank, table["header"]))


def _name(source: Source) -> str:
    return source.file.name + (f"#{source.part}" if source.part else "")


def _survey_part(source: Source) -> Table:
    try:
        return _survey_table(source)
    except ImmucastError as error:
        return {"name": _name(source), "role": UNUSED, "error": str(error)}


def _survey_table(source: Source) -> Table:
    name, known = _name(source), format_of(source)
    if known and known.key in ("text", "anndata", "mudata"):
        # Such a file holds measurements, and may have a sheet of its samples beside them.
        found = _look_at(*_ends(open_table(Request(source, measurements=True)), source))
        with suppress(DataError):
            sheet = _look_at(*_read(source))
            found |= {"columns": sheet["columns"], "header": sheet["header"]}
        return found | {"name": name, "role": "features"}
    table, header = _read(source)
    found = _look_at(table, header)
    role = "data" if _is_export(table, source) else guess_role(name, found["columns"], len(header))
    return found | {"name": name, "role": "priors" if _is_grid(found) else role}


def _look_at(table: pd.DataFrame, header: list[str]) -> Table:
    start, width = table.iloc[:MOST_ROWS], len(header)
    columns = [_describe(start, column) for column in start]
    corner = table.iloc[:PREVIEW_ROWS, :PREVIEW_COLUMNS].fillna("")
    return {
        "rows": len(table),
        "width": width,
        "columns": columns,
        "header": header,
        "names_files": bool(usual_column(start, "file")),
        "preview": {"header": list(corner), "rows": corner.to_numpy().tolist()},
    }


def _read(source: Source) -> tuple[pd.DataFrame, list[str]]:
    """Return a table as text, without the middle of a wide one, and its whole header."""
    if len(_header(whole := open_table(Request(source)))) > MOST_COLUMNS:
        return _ends(whole, source)
    table = read_table(source)
    return table, list(table)


def _header(whole: Body | pd.DataFrame) -> list[str]:
    return whole.header if isinstance(whole, Body) else list(map(str, whole.columns))


def _ends(whole: Body | pd.DataFrame, source: Source) -> tuple[pd.DataFrame, list[str]]:
    header = _header(whole)
    ends = [at for at in range(len(header)) if min(at, len(header) - 1 - at) < AT_EACH_END]
    names, _ = distinct_names([header[at] or f"column {at + 1}" for at in ends], source)
    if not isinstance(whole, Body):
        return whole.iloc[:, ends].astype("str").set_axis(names, axis=1), header
    cells = [cell for _, batch in whole.select(ends).batches for cell in batch.to_pylist()]
    table = pd.DataFrame(np.array(cells, object).reshape(-1, len(ends)), columns=names, dtype="str")
    return table.mask(table.isin(MISSING)), header


def _describe(table: pd.DataFrame, name: str) -> dict[str, Any]:
    cells = table[name].dropna()
    distinct, about = cells.unique().tolist(), ""
    numbers, is_text = try_numbers(table, name)
    numeric = len(distinct) > 0 and is_text.sum() < len(cells) / 2
    if len(distinct) <= 4:
        about = ", ".join(cell[:20] for cell in sorted(distinct)) or "empty"
    elif numeric:
        low, high = pd.Series(numbers.ravel()).agg(["min", "max"])
        about = f"{low:.4g} to {high:.4g}"
    return {
        "name": name,
        "about": about or f"{len(distinct):,} values",
        "distinct": len(distinct),
        "numeric": bool(numeric),
        "repeats": len(distinct) < len(cells),
        "measured": bool(numeric) and len(distinct) > 4 and not is_detail(name),
        "detail": is_detail(name) or (len(distinct) > 1 and not numeric),
        "identifies": may_be_ids(name) or (not numeric and len(distinct) == len(cells)),
    }


def _is_export(table: pd.DataFrame, source: Source) -> bool:
    inputs = FeatureInputs((Path(str(source)),))
    with suppress(DataError):  # A reader refuses only what it has taken for its own.
        return bool(
            (usual_column(table, "population") and value_columns(table, inputs))
            or _has_row_per_cell(table)
            or statistic_headers(table)
            or read_immunoassay(table, inputs)
        )
    return True


def _has_row_per_cell(table: pd.DataFrame) -> bool:
    tube = usual_column(table, "sample") or usual_column(table, "file")
    is_long = find_column(table.columns, *FEATURE_COLUMNS) and find_column(
        table.columns, *VALUE_COLUMNS
    )
    return bool(tube and not is_long and len(table) > FEWEST_CELLS * table[tube].nunique())
