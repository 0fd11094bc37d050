"""Reading the small tables: subjects, specimens and lookups."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.errors import DataError, a_few, counted
from immucast.io.codes import Codes
from immucast.io.tables import to_numbers
from immucast.store.bulk import BulkFile, read_whole
from immucast.store.layout import (
    ACTUAL_DAY,
    DATES,
    GENE_ID,
    LOOKUPS,
    PLANNED_DAY,
    ROSTER_COLUMNS,
    cohort_name,
    unversioned,
)

DATE_FORMATS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y")
GENE_FACTS = ("ensembl_gene_id", "gene_symbol", "chromosome", "in_authors_gene_list")


def read_subjects(file: BulkFile, codes: Codes) -> pd.DataFrame:
    table = read_whole(file.path, (*ROSTER_COLUMNS["subject"], "cohort"), ("subject_id",))
    if not file.cohort and "dataset" not in table:
        table = table.rename(columns={"cohort": "dataset"})
    check_key(table, "subject_id", file.path)
    table = table.reindex(columns=table.columns.union(["dataset"], sort=False))
    table["dataset"] = table["dataset"].astype("str")
    if file.cohort:
        table["dataset"] = table["dataset"].fillna(file.cohort)
    for line, name in table["dataset"].drop_duplicates().items():
        if pd.isna(name) or not re.fullmatch(r"\w[\w .+-]*", cohort_name(name)):
            raise DataError(
                f"{file.path}, line {line}: the subject needs a cohort whose name has only "
                "letters, digits and _ . + -. Give it in a column `cohort`, or name the file "
                "<cohort>_subject.tsv."
            )
    for name in set(DATES) & set(table):
        table[name] = to_dates(table[name], file.path)
    if "age" in table:
        ages = to_numbers(table, "age", file.path)[:, None]
        codes.refuse_others(ages, ["age"], file.path)
        table["age"] = np.where(codes.gaps(ages, ["age"]), np.nan, ages)[:, 0]
    return table


def read_specimens(file: BulkFile) -> pd.DataFrame:
    table = read_whole(
        file.path, ROSTER_COLUMNS["specimen"], ("specimen_id", "subject_id", PLANNED_DAY)
    )
    check_key(table, "specimen_id", file.path)
    for name in (PLANNED_DAY, ACTUAL_DAY):
        if name not in table:
            table[name] = pd.Series(dtype="Int64")
            continue
        days = pd.Series(to_numbers(table, name, file.path), table.index)
        if len(odd := days[(days % 1 > 0) | (days.abs() > 1e6)]):
            raise DataError(
                f"{file.path}, line {odd.index[0]}: {name} is {odd.iloc[0]:g}. Give whole days."
            )
        table[name] = days.astype("Int64")
    return table


def read_lookup(file: BulkFile) -> pd.DataFrame:
    key = LOOKUPS[file.table]
    table = read_whole(file.path, (key, *GENE_FACTS), (key,)).drop_duplicates()
    if file.table == "gene":
        check_key(table, key, file.path)
    elif table[key].duplicated().any():  # CMI-PB describes a cell type once for each cohort.
        table = table.groupby(key, as_index=False, sort=False).agg(merged).astype("str")
    return table


def merged(cells: pd.Series) -> str | None:
    """Return the text that some rows agree on, or else each row's in their order."""
    if cells.nunique() > 1:
        return "; ".join(cells.fillna(""))
    return next(iter(cells.dropna()), None)


def with_gene_list(genes: pd.DataFrame, bed: Path) -> pd.DataFrame:
    """Add to a gene table the list that the authors filter on, and its genes' chromosomes."""
    try:
        listed = pd.read_csv(bed, sep="\t", header=None, usecols=[0, 4], dtype=str).dropna()
    except ValueError as error:
        raise DataError(f"{bed}: expected chromosomes in column 1 and gene ids in 5.") from error
    chromosomes = dict(zip(listed[4].map(unversioned), listed[0], strict=True))
    found = genes[GENE_ID].map(unversioned).map(chromosomes)
    return genes.assign(chromosome=found, in_authors_gene_list=found.notna().astype(str))


def check_key(table: pd.DataFrame, key: str, path: Path) -> None:
    repeated = table[key][table[key].duplicated(keep=False)]
    if len(repeated):
        lines = repeated.index[repeated == repeated.iloc[0]]
        raise DataError(
            f"{path}, lines {lines[0]} and {lines[1]}: {key} {repeated.iloc[0]!r} occurs twice "
            f"({counted(repeated.nunique(), 'repeated id')} in all). Keep one row for each."
        )


def to_dates(texts: pd.Series, path: Path) -> pd.Series:
    """Parse a column of dates, if only one reading fits all of them. A year is its 1 January."""
    given = texts.notna()
    readings = [pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)]
    if (unread := given & readings[0].isna()).any():
        tried = (pd.to_datetime(texts, format=f, errors="coerce", utc=True) for f in DATE_FORMATS)
        readings = [dates for dates in tried if dates[given].notna().all()]
        if not readings or not all(dates.equals(readings[0]) for dates in readings):
            cause = "could have the day or the month first" if readings else "is not a date"
            raise DataError(
                f"{path}, line {texts.index[unread][0]}: {texts.name} {a_few(texts[unread], 1)} "
                f"{cause}. Write dates as 2021-11-29."
            )
    return readings[0].dt.tz_localize(None)


def typed_ids(ids: pd.Series) -> pd.Series:
    """Make ids integers, as the API has them, where that loses nothing: `007` stays text."""
    texts = pa.array(ids)
    whole = pc.all(pc.match_substring_regex(texts, "^(0|[1-9][0-9]{0,14})$")).as_py()
    return ids.astype("int64[pyarrow]") if whole else ids


def timetable(subjects: pd.DataFrame, specimens: pd.DataFrame) -> pd.DataFrame:
    """Say of each specimen whose it is, and whether it was taken after vaccination."""
    cohorts = subjects.set_index("subject_id")["dataset"].map(cohort_name)
    table = specimens.set_index("specimen_id")
    return pd.DataFrame(
        {
            "subject_id": table["subject_id"],
            "visit": table.get("visit", table[PLANNED_DAY]).astype("str").fillna(""),
            "planned_day": table[PLANNED_DAY].astype(int),
            "cohort": table["subject_id"].map(cohorts),
            # A baseline sample that was in fact drawn after the boost shows the response too.
            "post": ((table[PLANNED_DAY] > 0) | (table[ACTUAL_DAY].fillna(0) > 0)).astype(bool),
        }
    )


def with_groups(visits: pd.DataFrame) -> pd.DataFrame:
    """Number a timetable's cohorts before and after vaccination, and the specimens within each."""
    groups = visits.groupby(["cohort", "post"])
    ids = typed_ids(visits.index.to_series())
    return visits.assign(group=groups.ngroup(), place=groups.cumcount(), stored_id=ids)
