"""What `immucast data list` does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from immucast.store.store import Store


def list_store(
    store: Path | str,
    by: Literal["cohort", "subject", "source"] = "cohort",
    cohorts: Sequence[str] = (),
) -> pd.DataFrame:
    """Count subjects by assay and day, or give each subject's days or each table's file."""
    study = Store.open(store)
    wanted = study.named_cohorts(cohorts or None)
    if by == "source":
        sources = study.sources()
        return sources[sources["cohort"].isin([*wanted, ""])]
    visits = study.coverage()
    visits = visits[visits["cohort"].isin(wanted)].sort_values("planned_day")
    if by == "cohort":
        counts = visits.groupby(["cohort", "assay", "planned_day"])["subject_id"].nunique()
        return counts.unstack(fill_value=0).rename(columns="day {}".format).reset_index()
    visits = visits.drop_duplicates(["subject_id", "assay", "planned_day"])
    days = visits["planned_day"].astype(str).groupby([visits["subject_id"], visits["assay"]])
    subjects = study.subjects()[["cohort"]]
    table = subjects[subjects["cohort"].isin(wanted)].join(days.agg(" ".join).unstack())
    return table.fillna("").reset_index()
