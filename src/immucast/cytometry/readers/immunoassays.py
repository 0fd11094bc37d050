"""Olink's exports, long and wide, in NPX or pg/mL, and the data table of MSD's Workbench."""

import re

import numpy as np
import pandas as pd

from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.columns import (
    group_into_tubes,
    measurements,
    plain,
    require_filled,
)
from immucast.cytometry.readers.statistics import Statistics, mean_of_replicates
from immucast.errors import DataError, a_few, counted
from immucast.io.tables import find_column, read_cells, try_numbers
from immucast.notes import Note

# "Control 3" may be a healthy participant, so only the vendors' own wordings count.
CONTROL_SAMPLE = re.compile(
    r"control[_ ]?sample|(?:sample|plate|neg|negative|pos|positive)[_ ]?(?:control|ctrl)"
    r"|^ipc(?![a-z])|^(?:blank|calibrator)[_ ]?\d*$",
    re.IGNORECASE,
)
CONTROL_ASSAY = re.compile(r"(?<![a-z])(?:control|ctrl)(?![a-z])", re.IGNORECASE)
CONTROL_TYPE = "control|ctrl|calibrator|standard|blank|empty"
NO_PASS = "^(?!pass)"
OLINK_VALUES = ("NPX", "Quantified_value")
OLINK_HEAD_ROWS = 12
OLINK_DETAILS = re.compile(
    r"|assay|panel|uniprotid|unit|(?:plate|max|lower|upper)?(?:lod|lql)|[lu]loq|assaywarning"
    r"|lowestquantifiablelevel|missing(?:data)?freq\w*|normali[sz]ation"
)
MSD_VALUES = ("Calc. Concentration", "Calc. Conc. Mean")


def read_immunoassay(table: pd.DataFrame, inputs: FeatureInputs) -> Statistics | None:
    """Return None unless the table is in one of these layouts."""
    if "olinkid" in map(plain, table.iloc[:OLINK_HEAD_ROWS, 0].dropna()):
        return read_wide_olink(inputs)
    for marks, usual, read in (
        (["SampleID"], OLINK_VALUES, read_long_olink),
        (["Sample"], MSD_VALUES, read_msd),
        (["Sample", "Well", "Spot"], ["Signal"], read_msd),  # A plate without a standard curve.
    ):
        if find_column(table, *usual) and all(find_column(table, c) for c in ("Assay", *marks)):
            value = find_column(table, *([inputs.value] if inputs.value else usual))
            if value and not inputs.population and plain(inputs.marker or "assay") == "assay":
                return read(table, value, inputs)
    return None


def texts(table: pd.DataFrame, *names: str) -> pd.Series:
    """Return the first of these columns that the table has, or else a column of gaps."""
    found = find_column(table, *names)
    return table[found] if found else pd.Series(np.nan, index=table.index, dtype="str")


def says(cells: pd.Series, words: str) -> pd.Series:
    """Return which cells hold one of the `words`, a pattern."""
    return cells.isin([text for text in cells.dropna().unique() if re.search(words, plain(text))])


def read_long_olink(table: pd.DataFrame, value: str, inputs: FeatureInputs) -> Statistics:
    notes: list[Note] = []
    table = table[~says(texts(table, "AssayType"), CONTROL_TYPE)]
    for name in ("SampleID", "Assay"):
        require_filled(table, texts(table, name).name, inputs.source)
    lod = find_column(table, "LOD", "Plate_LOD")
    rows = pd.DataFrame(
        {
            "tube": texts(table, "SampleID"),
            "assay": texts(table, "Assay"),
            "id": texts(table, "OlinkID", "Assay"),
            "value": measurements(
                table.replace({value: {"No Data": None}}), [value], inputs, notes
            )[0],
            "lod": try_numbers(table, lod)[0] if lod else np.nan,
            "warned": says(texts(table, "QC_Warning", "SampleQC"), NO_PASS),
            "control": says(texts(table, "SampleType"), CONTROL_TYPE),
            "line": table.index,
        }
    )
    if len(doubtful := rows["assay"][says(texts(table, "AssayQC", "Assay_Warning"), NO_PASS)]):
        notes.append(Note("quality", f"Kept assays with a QC warning: {a_few(doubtful.unique())}."))
    return assay_statistics(rows, table, inputs, notes)


def read_wide_olink(inputs: FeatureInputs) -> Statistics:
    """Read a row per sample, between rows that describe the assays above and below."""
    path, grid = inputs.source, read_cells(inputs.source)
    first = grid.columns[grid.notna().any()][0]
    labels = grid[first].fillna("").map(plain)
    line_of = {label: line for line, label in labels[::-1].items()}
    if "assay" not in line_of:
        raise DataError(f"{path}: this Olink file has no row `Assay`. Export it again.")
    assays, ids = grid.loc[line_of["assay"]], grid.loc[line_of["olinkid"]]
    body = grid[(grid.index > line_of["olinkid"]) & ~labels.str.fullmatch(OLINK_DETAILS)]
    measured = ids.index[ids.fillna("").str.upper().str.startswith("OID") & assays.notna()]
    if body.empty or measured.empty:
        raise DataError(f"{path}: this Olink file holds no values. Export it again.")
    flags = body[assays.index[assays.fillna("").map(plain) == "qcwarning"]].fillna("pass")
    warned = (flags.map(str.casefold) != "pass").any(axis=1)
    limits = [line_of[label] for label in ("lod", "platelod") if label in line_of][:1]
    numbers = grid.loc[[*body.index, *limits], measured].replace("No Data", np.nan)
    numbers.columns = [f"{assays[at]} (column {at + 1})" for at in measured]
    notes: list[Note] = []
    values = np.array(measurements(numbers, list(numbers), inputs, notes))
    rows = pd.DataFrame(
        {
            "tube": np.tile(body[first], len(measured)),
            "assay": np.repeat(assays[measured].to_numpy(), len(body)),
            "id": np.repeat(ids[measured].to_numpy(), len(body)),
            "value": values[:, : len(body)].ravel(),
            "lod": np.repeat(values[:, -1], len(body)) if limits else np.nan,
            "warned": np.tile(warned, len(measured)),
            "control": False,
            "line": np.tile(body.index, len(measured)),
        }
    )
    return assay_statistics(rows, pd.DataFrame(), inputs, notes)


def read_msd(table: pd.DataFrame, value: str, inputs: FeatureInputs) -> Statistics:
    """Read a row per well and assay. `Concentration` is given only for standards and controls."""
    notes = [Note("columns", f"MSD's values come from {value!r}, averaged over a sample's wells.")]
    excluded = texts(table, "Excluded").str.casefold().isin(["true", "yes", "x", "1"])
    if excluded.any():
        text = f"Left out {counted(int(excluded.sum()), 'value')} marked as excluded."
        notes.append(Note("left-out", text))
    table = table[~excluded & texts(table, "Sample").notna()]  # An empty well has no sample.
    require_filled(table, texts(table, "Assay").name, inputs.source)
    rows = pd.DataFrame({"tube": texts(table, "Sample"), "assay": texts(table, "Assay")})
    rows = rows.assign(value=measurements(table, [value], inputs, notes)[0], line=table.index)
    # Beyond either end of the standard curve, the concentration is NaN.
    side = texts(table, "Detection Range").str[:5].str.casefold().map({"below": -1, "above": 1})
    if signal := find_column(table, "Signal", "Mean"):
        light = pd.Series(try_numbers(table, signal)[0], table.index)
        on_curve = light.where(rows["value"].notna()).groupby(rows["assay"])
        under, over = light < on_curve.transform("min"), light > on_curve.transform("max")
        side = side.fillna((over.astype(int) - under).replace(0, np.nan))
    rows["value"] = rows["value"].fillna(side * np.inf)
    group = texts(table, "Sample Group")
    nominal = texts(table, "Concentration", "Standard Concentration")
    rows["control"] = says(group, f"^({CONTROL_TYPE})s?$") | (group.isna() & nominal.notna())
    named = (find_column(table, name) for name in (*inputs.sample, inputs.stimulation or ""))
    apart = [texts(table, name) for name in ("Plate Name", "Dilution", *filter(None, named))]
    wells = rows.groupby(["tube", "assay", "control", *apart], dropna=False).ngroup()
    rows["value"] = wells.map(mean_of_replicates(rows["value"], [wells]))
    rows = rows[~wells.duplicated()].assign(id="", lod=np.nan, warned=False)
    return assay_statistics(rows, table, inputs, notes)


def assay_statistics(
    rows: pd.DataFrame, table: pd.DataFrame, inputs: FeatureInputs, notes: list[Note]
) -> Statistics:
    """Set the controls aside. `table` is a long file, to which users may have added columns."""
    control = rows["control"] | rows["tube"].str.contains(CONTROL_SAMPLE)
    if len(controls := rows.loc[control, "tube"].unique()):
        text = f"Set aside {counted(len(controls), 'control sample')}: {a_few(controls)}."
        notes.append(Note("controls", text))
    rows = rows[~control & ~rows["assay"].str.contains(CONTROL_ASSAY)]
    if below := int(((rows["value"] < rows["lod"]) & np.isfinite(rows["value"])).sum()):
        text = f"Kept {counted(below, 'value')} below the limit of detection as measured."
        notes.append(Note("detection-limits", text))
    if len(warned := rows.loc[rows["warned"], "tube"].unique()):
        text = f"Kept {counted(len(warned), 'sample')} with a QC warning: {a_few(warned)}."
        notes.append(Note("quality", text))
    on_several_panels = rows.groupby("assay")["id"].transform("nunique") > 1
    marker = rows["assay"].mask(on_several_panels, rows["assay"] + "_" + rows["id"])
    values = rows[["tube", "value", "line"]].assign(population="", marker=marker, statistic="value")
    samples = rows["tube"].unique()
    described = pd.DataFrame({"SampleID": samples}, samples)
    # With `value`, the user speaks of the file's columns, and the usual ones count too.
    named = (*inputs.sample, inputs.stimulation, inputs.value)
    if len(rows) and any(find_column(table, name) for name in named if name):
        values["tube"], described = group_into_tubes(table.loc[rows.index], table.columns, inputs)
    return Statistics(values, described, {}, 0.0, tuple(notes))
