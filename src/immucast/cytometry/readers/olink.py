"""Olink NPX files, in the long layout and in the wide one with its rows of assay details."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.cytometry.readers.columns import plain, require_filled
from immucast.cytometry.readers.statistics import Statistics
from immucast.errors import DataError, a_few, counted
from immucast.io.tables import find_column, read_cells, to_numbers
from immucast.notes import Note

# "Control 3" may be a healthy participant, so only the vendor's own wordings count.
CONTROL_SAMPLE = re.compile(
    r"control[_ ]?sample|(?:sample|plate|neg|negative|pos|positive)[_ ]?(?:control|ctrl)"
    r"|^ipc(?![a-z])",
    re.IGNORECASE,
)
CONTROL_ASSAY = re.compile(r"\b(?:control|ctrl)\b", re.IGNORECASE)
DETAIL_ROWS = 12
FOOTER = re.compile(r"(?:plate|max|lower|upper)?lod|missing(?:data)?freq\w*|normali[sz]ation")


def is_long_olink(table: pd.DataFrame) -> bool:
    return all(find_column(table, name) for name in ("SampleID", "Assay", "NPX"))


def is_wide_olink(table: pd.DataFrame) -> bool:
    return "olinkid" in map(plain, table.iloc[:DETAIL_ROWS, 0].dropna())


def read_long_olink(table: pd.DataFrame, path: Path) -> Statistics:
    def column(*names: str) -> pd.Series:
        found = find_column(table, *names)
        return table[found] if found else pd.Series(np.nan, index=table.index, dtype="str")

    for name in ("SampleID", "Assay"):
        require_filled(table, column(name).name, path)
    lod = find_column(table, "LOD")
    rows = pd.DataFrame(
        {
            "tube": column("SampleID"),
            "assay": column("Assay"),
            "id": column("OlinkID", "Assay"),
            "value": to_numbers(table, column("NPX").name, path),
            "lod": to_numbers(table, lod, path) if lod else np.nan,
            "warned": column("QC_Warning", "SampleQC").fillna("pass").str.casefold() != "pass",
            "control": column("SampleType").fillna("sample").str.casefold() != "sample",
            "line": table.index,
        }
    )
    return npx_statistics(rows[column("AssayType").fillna("assay").str.casefold() == "assay"])


def read_wide_olink(path: Path) -> Statistics:
    grid = read_cells(path)
    first = grid.columns[grid.notna().any()][0]
    labels = grid[first].fillna("").map(plain)
    line_of = {label: line for line, label in labels[::-1].items()}
    if "assay" not in line_of:
        raise DataError(f"{path}: this Olink file has no row `Assay`. Export it again.")
    assays, ids = grid.loc[line_of["assay"]], grid.loc[line_of["olinkid"]]
    details = labels.isin(["", "assay", "panel", "uniprotid", "unit"]) | labels.str.match(FOOTER)
    body = grid[(grid.index > line_of["olinkid"]) & ~details]
    measured = ids.index[ids.fillna("").str.upper().str.startswith("OID") & assays.notna()]
    if body.empty or measured.empty:
        raise DataError(f"{path}: this Olink file holds no NPX values. Export it again.")
    flags = body[assays.index[assays.fillna("").map(plain) == "qcwarning"]].fillna("pass")
    warned = (flags.map(str.casefold) != "pass").any(axis=1)
    limits = [line_of["lod"]] if "lod" in line_of else []
    numbers = grid.loc[[*body.index, *limits], measured].replace("No Data", np.nan)
    numbers.columns = [f"{assays[at]} (column {at + 1})" for at in measured]
    npx = np.array([to_numbers(numbers, column, path) for column in numbers])
    rows = pd.DataFrame(
        {
            "tube": np.tile(body[first], len(measured)),
            "assay": np.repeat(assays[measured].to_numpy(), len(body)),
            "id": np.repeat(ids[measured].to_numpy(), len(body)),
            "value": npx[:, : len(body)].ravel(),
            "lod": np.repeat(npx[:, -1], len(body)) if limits else np.nan,
            "warned": np.tile(warned, len(measured)),
            "control": False,
            "line": np.tile(body.index, len(measured)),
        }
    )
    return npx_statistics(rows)


def npx_statistics(rows: pd.DataFrame) -> Statistics:
    notes = []
    control = rows["control"] | rows["tube"].str.contains(CONTROL_SAMPLE)
    if len(controls := rows.loc[control, "tube"].unique()):
        text = f"Set aside {counted(len(controls), 'control sample')}: {a_few(controls)}."
        notes.append(Note("controls", text))
    rows = rows[~control & ~rows["assay"].str.contains(CONTROL_ASSAY)]
    if below := int((rows["value"] < rows["lod"]).sum()):
        text = f"Kept {counted(below, 'value')} below the limit of detection as measured."
        notes.append(Note("detection-limit", text))
    if len(warned := rows.loc[rows["warned"], "tube"].unique()):
        text = f"Kept {counted(len(warned), 'sample')} with a QC warning: {a_few(warned)}."
        notes.append(Note("quality", text))
    on_several_panels = rows.groupby("assay")["id"].transform("nunique") > 1
    marker = rows["assay"].mask(on_several_panels, rows["assay"] + "_" + rows["id"])
    values = rows[["tube", "value", "line"]].assign(population="", marker=marker, statistic="value")
    samples = rows["tube"].unique()
    return Statistics(values, pd.DataFrame({"SampleID": samples}, samples), {}, 0.0, tuple(notes))
