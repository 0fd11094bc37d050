"""Antibody titres: over their cohort's baseline median, and in one unit."""

import numpy as np
import pandas as pd
import pyarrow as pa

from immucast.errors import a_few, counted
from immucast.notes import Note, warning
from immucast.store.store import Store

LIMIT = "lower_limit_of_detection"


def normalise(titres: pd.DataFrame, timetable: pd.DataFrame) -> pd.Series:
    """Raise `MFI` to the limit of detection and divide by the median of that on planned day 0.

    Medians are taken within a cohort, isotype, antigen and unit. `timetable` gives each
    specimen's `cohort` and `planned_day`, and may mark as `post` those drawn after the boost.
    Against a new antigen most titres start at 0: the mean then stands in, or 1 if all do.
    """
    visits = timetable.reindex(titres["specimen_id"].astype(str)).set_axis(titres.index)
    raised = pd.Series(np.fmax(titres["MFI"], titres.get(LIMIT, np.nan)), titres.index)
    baseline = (visits["planned_day"] == 0) & visits.get("post", visits["planned_day"] > 0).eq(
        False
    )
    units = titres["unit"].astype("str").str.upper()
    groups = [visits["cohort"], titres["isotype"], titres["antigen"], units]
    before = raised.where(baseline).groupby(groups, dropna=False)
    medians, means = before.transform("median"), before.transform("mean")
    return raised / medians.where(medians > 0, means.where(means > 0, 1))


def with_normalised(batches: list[pa.RecordBatch], timetable: pd.DataFrame) -> list[pa.RecordBatch]:
    """Compute `MFI_normalised` for the cohorts whose rows come without it."""
    if not batches:
        return batches
    table = pa.Table.from_batches(batches)
    if not table["MFI_normalised"].null_count:
        return batches
    titres = table.to_pandas()
    cohorts = titres["specimen_id"].astype(str).map(timetable["cohort"])
    given = titres["MFI_normalised"].notna().groupby(cohorts, dropna=False).transform("any")
    values = titres["MFI_normalised"].where(given, normalise(titres, timetable))
    place = table.schema.get_field_index("MFI_normalised")
    table = table.set_column(place, "MFI_normalised", pa.array(values, from_pandas=True))
    return table.to_batches()


def other_units(store: Store, assay: str, cohort: str) -> Note | None:
    """Warn of titres that matrices lack, since the cohort's other specimens have another unit."""
    if not store.assay(assay).has_units:
        return None
    rows = store.stream(assay, [cohort]).read_pandas().dropna(subset="MFI_normalised")
    given = rows.groupby(rows["isotype"] + "_" + rows["antigen"])["specimen_id"].nunique()
    lost = given - store.specimen_matrix(assay, [cohort], list(given.index)).count()
    if not lost.any():
        return None
    text = (
        f"Cohort {cohort} has {a_few(lost.index[lost > 0])} in several units. Matrices take the "
        f"commonest one before vaccination, which leaves {counted(lost.sum(), 'gap')}. Convert "
        "the others to it, and load the file again."
    )
    return warning("units", text)
