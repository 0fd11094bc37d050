"""A first look at the user's files, to guess what each is for and which column is the outcome.

These are only guesses for the form. The workflows read the files by the user's final choices.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.app.controls import COHORT_ROLES, UNUSED, Values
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
from immucast.io.identifiers import id_rank, may_be_ids, names_subjects, names_visits
from immucast.io.matrix import FEATURE_COLUMNS, VALUE_COLUMNS
from immucast.io.metadata import names_design
from immucast.io.numbers import MISSING
from immucast.io.sources import Source, WhichPartError
from immucast.io.tables import find_column, read_table, try_numbers
from immucast.priors.opinions import CELL_TYPE

Table = dict[str, Any]
"""A file or one of its sheets: `name`, `file`, `role`, and its size, preview and columns."""

PREVIEW_ROWS, PREVIEW_COLUMNS = 5, 8
MOST_COLUMNS, AT_EACH_END = 200, 20  # Of a wider table, only the columns at its ends are offered.
NARROW = 60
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
SHEET = re.compile(r"(?i)outcome|clinic|meta_?data|pheno|label|demograph")
HELD_BACK = re.compile(r"(?i)(^|[\W_])(new|test|validation)([\W_]|$)")
OUTCOME = re.compile(
    r"(?i)outcome|respon(se|der)|target|diagnos|severity|subtype|^(status|label|class|group|y)$"
)
EVENT = re.compile(r"(?i)^(os|pfs|dfs|(os|pfs|dfs|vital)?[\W_]?(event|status|death|dead|died))$")
TIME = re.compile(r"(?i)^(os|pfs|dfs|surv(ival)?|follow.?up)?[\W_]?(time|days|months|years)$")
COHORT = re.compile(r"(?i)cohort|study")
DEMOGRAPHIC = re.compile(r"(?i)(age|sex|gender|bmi|race|ethnicity|stage)([\W_].*)?$")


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
    role = "data" if _is_export(table, source) else _guess_role(name, found["columns"], len(header))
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
        "measured": bool(numeric) and len(distinct) > 4 and not _is_detail(name),
        "detail": _is_detail(name) or (len(distinct) > 1 and not numeric),
        "identifies": may_be_ids(name) or (not numeric and len(distinct) == len(cells)),
    }


def _is_design(column: str) -> bool:
    return may_be_ids(column) or names_visits(column) or names_design(column)


def _is_detail(column: str) -> bool:
    named = DEMOGRAPHIC.match(column) or any(p.search(column) for p in (OUTCOME, EVENT, TIME))
    return _is_design(column) or bool(named)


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


def _guess_role(name: str, columns: list[dict[str, Any]], width: int) -> str:
    names, part = [column["name"] for column in columns], name.rpartition("#")[2]
    measured = sum(column["measured"] for column in columns)
    if "prior" in part.lower() or find_column(names, "prior", "priors"):
        return "priors"
    if width == 1:
        return UNUSED
    if not measured and not any(map(id_rank, names)):  # It may describe features, not samples.
        if find_column(names, "marker", "antigen", "channel"):
            return "panel"
        if find_column(names, *FEATURE_COLUMNS):
            return UNUSED
    if find_column(names, *FEATURE_COLUMNS) and find_column(names, *VALUE_COLUMNS):
        return "features"
    if SHEET.search(part):
        return "outcome"
    is_wide = width > NARROW and sum(column["detail"] for column in columns) < width / 4
    return "features" if is_wide or measured >= max(5, 0.7 * width) else "outcome"


def guess_roles(tables: list[Table], is_cohort: bool) -> dict[str, str]:
    """Revise each table's own role in the light of the others."""
    roles = {table["name"]: table["role"] for table in tables}
    has_exports = "data" in roles.values()
    for table in tables:
        if has_exports and table["role"] == "outcome" and table["names_files"]:
            roles[table["name"]] = "samples"
    sheets = [table for table in tables if roles[table["name"]] == "outcome"]
    if sheets and not has_exports and "features" not in roles.values():
        roles[max(sheets, key=lambda table: table["width"])["name"]] = "features"
    if is_cohort:
        return {name: role if role in COHORT_ROLES else UNUSED for name, role in roles.items()}
    if any(role == "features" and not HELD_BACK.search(name) for name, role in roles.items()):
        held_back = {"features": "validation", "outcome": "validation_outcome"}
        apart = {name: held_back.get(roles[name]) for name in filter(HELD_BACK.search, roles)}
        if set(held_back.values()) <= set(apart.values()):
            roles |= {name: role for name, role in apart.items() if role}
    return roles


def guess_columns(tables: list[Table], roles: dict[str, str]) -> Values:
    """Covariates change the question that a fit answers, so none is guessed."""

    def columns_of(role: str) -> list[dict[str, Any]]:
        own = (table for table in tables if roles[table["name"]] == role)
        return [column for table in own for column in table["columns"] if column["distinct"] > 1]

    sheet = columns_of("outcome")
    known = [*sheet, *columns_of("features")]
    free = [one for one in sheet if not (one["identifies"] or _is_design(one["name"]))]
    targets = [one for one in sheet or known if OUTCOME.search(one["name"])]
    targets += [one for one in free if not DEMOGRAPHIC.fullmatch(one["name"])]
    events = [one for one in known if EVENT.search(one["name"]) and one["distinct"] == 2]
    times = [one for one in known if TIME.search(one["name"]) and one["distinct"] > 10]
    if not times and (events := [one for one in events if "event" in one["name"].lower()]):
        times = [one for one in targets[:1] if one["numeric"] and one["distinct"] > 4]
    guesses = {
        "target": times if events and times else [o for o in targets if not o["identifies"]],
        "event": events if times else [],
        "subject": [one for one in known if names_subjects(one["name"]) and one["repeats"]],
        "cohort": [o for o in known if COHORT.fullmatch(o["name"]) and 2 < o["distinct"] <= 20],
    }
    return {name: [found[0]["name"]] for name, found in guesses.items() if found}
