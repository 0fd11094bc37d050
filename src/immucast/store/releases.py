"""Noticing tables of different releases, which join without error but number specimens anew."""

from collections.abc import Sequence

import pandas as pd

from immucast.errors import counted, some
from immucast.store.manifest import Part

REMEDY = "Take all of a cohort's files from one release."
FEWEST_SHIFTED = 3


def shifted_visits(parts: Sequence[Part], timetable: pd.DataFrame) -> str | None:
    """Describe the signs that one cohort's assay numbers specimens unlike the specimen table.

    Where ids have moved by a place, a subject's values skip a visit at which a specimen was taken
    and most others have the assay, and appear instead at a visit where hardly anyone has it.
    """
    visits = timetable[timetable["cohort"] == parts[0].cohort]
    visits = visits.assign(run=visits.index.isin([name for p in parts for name in p.specimens]))
    visits = visits[visits["subject_id"].isin(visits["subject_id"][visits["run"]])]
    days = visits.groupby(["planned_day", "subject_id"])["run"].any()
    share = days.groupby("planned_day").transform("sum") / visits["subject_id"].nunique()
    skipped, stray = (
        days[mask].reset_index().groupby("subject_id", sort=False)["planned_day"].first()
        for mask in (~days & (share > 1 / 2), days & (share < 1 / 3))
    )
    shifted = skipped.index.intersection(stray.index)
    if len(shifted) < FEWEST_SHIFTED:
        return None
    first = shifted[0]
    return (
        f"{parts[0].source.file} seems to number specimens differently from cohort "
        f"{parts[0].cohort}'s specimen table, which would give subjects the wrong visits. "
        f"{counted(len(shifted), 'subject')} ({some(shifted)}) lack a visit that most others have "
        f"and have one that few have: subject {first} has values on day {stray[first]}, but none "
        f"for the specimen of day {skipped[first]}. {REMEDY}"
    )


def changed_specimens(part: Part, before: pd.DataFrame, after: pd.DataFrame) -> pd.Index:
    """Return a stored part's specimens that are gone, or are now another subject's or visit's."""
    meaning = ["subject_id", "visit", "cohort", "post"]
    old, new = (table[meaning].reindex(list(part.specimens)) for table in (before, after))
    return old.index[(old != new).any(axis=1)]


def renumbered(part: Part, changed: pd.Index) -> str:
    return (
        f"The new subject or specimen table of cohort {part.cohort} drops or reassigns specimen "
        f"{some(changed)}, while {part.source.file} is unchanged: its values would go to the "
        f"wrong visits. {REMEDY}"
    )
