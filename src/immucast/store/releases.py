"""Noticing tables of different releases, which join without error but number specimens anew."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd

from immucast.errors import a_few, counted
from immucast.store.manifest import Part

REMEDY = "Take all of a cohort's files from one release."
FEWEST_SHIFTED = 3


def shifted_visits(parts: Sequence[Part], timetable: pd.DataFrame) -> str | None:
    """Describe the signs that one cohort's assay numbers specimens unlike the specimen table.

    Where ids have moved by a place, a subject's values skip a visit at which a specimen was taken
    and most others have the assay, and appear instead at a visit where hardly anyone has it.
    """
    run = {name for part in parts for name in part.specimens}
    sampled, measured = defaultdict(set), defaultdict(set)
    columns = (timetable.index, timetable["subject_id"], timetable["planned_day"])
    for specimen, subject, day in zip(*(column.tolist() for column in columns), strict=True):
        sampled[subject].add(day)
        if specimen in run:
            measured[subject].add(day)
    subjects_by_day = Counter(day for days in measured.values() for day in days)
    usual = {day for day, count in subjects_by_day.items() if count > len(measured) / 2}
    rare = {day for day, count in subjects_by_day.items() if count < len(measured) / 3}
    skipped = {subject: (sampled[subject] - days) & usual for subject, days in measured.items()}
    shifted = [subject for subject, days in measured.items() if skipped[subject] and days & rare]
    if len(shifted) < FEWEST_SHIFTED:
        return None
    first = shifted[0]
    return (
        f"{parts[0].source.file} seems to number specimens differently from cohort "
        f"{parts[0].cohort}'s specimen table, which would give subjects the wrong visits. "
        f"{counted(len(shifted), 'subject')} ({a_few(shifted)}) lack a visit that most others have "
        f"and have one that few have: subject {first} has values on day "
        f"{min(measured[first] & rare)}, but none for the specimen of day {min(skipped[first])}. "
        f"{REMEDY}"
    )


def changed_specimens(part: Part, before: pd.DataFrame, after: pd.DataFrame) -> pd.Index:
    """Return a stored part's specimens that are gone, or are now another subject's or visit's."""
    meaning = ["subject_id", "visit", "cohort", "post"]
    old, new = (table[meaning].reindex(list(part.specimens)) for table in (before, after))
    return old.index[(old != new).any(axis=1)]


def renumbered(part: Part, changed: pd.Index) -> str:
    return (
        f"The new subject or specimen table of cohort {part.cohort} drops or reassigns specimen "
        f"{a_few(changed)}, while {part.source.file} is unchanged: its values would go to the "
        f"wrong visits. {REMEDY}"
    )
