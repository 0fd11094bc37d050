"""Which column plays which part, by the user's word or by its usual names."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.cytometry.inputs import FeatureInputs
from immucast.errors import DataError, a_few, counted
from immucast.io.tables import find_column, require_column, to_numbers, try_numbers
from immucast.notes import Note, setting

PROBE_ROWS = 1_000
USUAL_NAMES = {
    "file": ("filename", "file", "fcsfilename", "fcsfile", "fcs"),
    "sample": ("sample", "sampleid", "samplename"),
    "subject": (
        *("subject", "subjectid", "patient", "patientid", "donor", "donorid", "individual"),
        *("individuals", "participant", "participantid", "mouse", "animal"),
    ),
    "visit": ("visit", "timepoint", "timepoints", "day", "week"),
    "stimulation": ("stimulation", "stim", "stimtype", "stimulus", "stimulant", "stimcondition"),
    "condition": ("condition", "conditions"),
    "population": (
        *("uniquepopulationname", "population", "celltype", "cellpopulation", "gate", "subset"),
    ),
    "marker": ("marker", "reagent", "antigen", "feature", "analyte", "assay", "channel"),
    "value": ("value",),
}
# A `condition` column is as often a diagnosis, so only these labels show it to be a stimulation.
UNSTIMULATED = re.compile(
    r"unstim\w*|nostim\w*|nonstim\w*|uns|us|ns|basal|ref|reference|pbs|medium|media|dmso"
)


def tidy(text: str) -> str:
    """Replace unusual spaces and wide letters by the ordinary ones."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def plain(text: str) -> str:
    """Drop letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", tidy(text).casefold())


def one_spelling(labels: pd.Series) -> pd.Series:
    """Give labels that differ only in letter case or spacing their commonest spelling."""
    codes, spellings = pd.factorize(labels.fillna(""))
    tidied = [tidy(text) for text in spellings]
    by_use = sorted(zip(np.bincount(codes), tidied, strict=True))
    commonest = {text.casefold(): text for _, text in by_use}
    chosen = pd.array([commonest[text.casefold()] for text in tidied], dtype="str")
    return pd.Series(chosen.take(codes), labels.index)


def role_column(
    table: pd.DataFrame, role: str, inputs: FeatureInputs, source: Path | None = None
) -> str | None:
    """Return the column that the user named for a role, or else one with a usual name."""
    if (named := getattr(inputs, role)) is not None:
        return require_column(table, named, source or inputs.source, setting(role))
    return usual_stimulation_column(table) if role == "stimulation" else usual_column(table, role)


def usual_column(table: pd.DataFrame, role: str) -> str | None:
    return find_column(table, *USUAL_NAMES[role])


def usual_stimulation_column(table: pd.DataFrame) -> str | None:
    if column := usual_column(table, "stimulation"):
        return column
    column = usual_column(table, "condition")
    labels = table[column].dropna().unique() if column else ()
    return column if any(UNSTIMULATED.fullmatch(plain(label)) for label in labels) else None


def require_filled(table: pd.DataFrame, column: str, path: Path) -> None:
    if len(blank := table.index[table[column].isna()]):
        raise DataError(
            f"{path}: column {column!r} is blank or a missing value on line {a_few(blank)}. "
            "Fill it in or delete the row."
        )


def measurements(
    table: pd.DataFrame, columns: Iterable[str], inputs: FeatureInputs, notes: list[Note]
) -> list[Floats]:
    """Return the columns' numbers. A mark like `<LOD` is -inf, and `>ULOQ` is +inf."""
    values, bounds = [], 0
    for column in columns:
        numbers, marked = try_numbers(table, column)
        if marked.any():
            numbers = to_numbers(table, column, inputs.source, limits=True)
            bounds += int(np.isfinite(numbers[marked]).sum())
        values.append(numbers)
    if bounds:
        text = f"Read {counted(bounds, 'marked value')}: <x as half of x, and >x or *x as x."
        notes.append(Note("detection-limits", text))
    return values


def group_into_tubes(
    table: pd.DataFrame, described_by: Iterable[str], inputs: FeatureInputs
) -> tuple[pd.Series, pd.DataFrame]:
    """Return each row's tube, and what the columns `described_by` say about whole tubes."""
    keys = [find_column(table, name) for name in inputs.sample]
    if not keys or None in keys:  # Otherwise they are in the sample sheet.
        roles = ("file", "sample", "subject", "visit")
        keys = [usual_column(table, role) for role in roles]
    if not any(keys):
        raise DataError(
            f"{inputs.source}: no column says which sample a row belongs to. Name it with "
            f"{setting('sample')}; the columns are {a_few(table.columns, 12)}."
        )
    stimulation = inputs.stimulation
    keys.append(find_column(table, stimulation) if stimulation else usual_stimulation_column(table))
    present = [key for key in dict.fromkeys(keys) if key]
    require_filled(table, present[0], inputs.source)
    groups = table.groupby(present, dropna=False, sort=False)
    constant = [column for column in described_by if column not in present]
    for rows in (table.head(PROBE_ROWS), table):  # The first rows rule out most columns cheaply.
        by_tube = rows.groupby(present, dropna=False)
        constant = [column for column in constant if by_tube[column].nunique().max() <= 1]
    tubes = groups[constant].first().reset_index() if constant else groups.head(1)[present]
    names = tubes[present[0]]
    if not names.is_unique:
        names = tubes[present].fillna("").agg(", ".join, axis=1)
    tubes.index = pd.Index(names.to_numpy())
    return pd.Series(tubes.index.take(groups.ngroup().to_numpy()), index=table.index), tubes
