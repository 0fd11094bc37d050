"""Noticing tables of different releases, which join without error but number specimens anew."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd

from immucast.errors import a_few, counted
from immucast.store.agreement import FEWEST_FEATURES, FEWEST_SUBJECTS
from immucast.store.manifest import Part
from immucast.store.store import Store

REMEDY = "Take all of a cohort's files from one release."
FEWEST_SHIFTED = 3
MOST_FEATURES = 5_000  # Among more, most do not respond and hide those that do.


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


def swapped_visits(store: Store, assay: str, cohort: str) -> dict[str, int]:
    """Return the subjects whose change from day 0 mirrors the cohort's, each with the later day.

    A change in ranks is measured along the cohort's median change: about 1 for a responder, 0 for
    a non-responder and -1 for two visits that have changed places.
    """
    visits = store.visits(assay, [cohort])
    days = visits["planned_day"]
    rows = sum(part.rows for part in store.parts(assay, [cohort]))
    if not ((days == 0).any() and days.max() > 0):
        return {}
    if not FEWEST_FEATURES <= rows / len(visits) <= MOST_FEATURES:
        return {}
    table = store.specimen_matrix(assay, [cohort], list(store.features(assay).index))
    ranks = table.groupby([days, visits["subject_id"]]).mean().rank(pct=True)
    swapped: dict[str, int] = {}
    for day in sorted(set(days[days > 0])):
        changes = (ranks.loc[day] - ranks.loc[0]).dropna(how="all")
        if len(changes) < FEWEST_SUBJECTS:
            continue
        along = changes.fillna(0) @ changes.median().fillna(0)
        usual = along.median()
        spread = 1.48 * (along - usual).abs().median()  # The SD, if they are normal.
        mirrored = along < min(-usual / 2, usual - 4 * spread)
        if usual > 2 * spread:
            swapped |= dict.fromkeys(along.index[mirrored], day)
    return swapped


def against_the_response(file: object, swapped: dict[str, int]) -> str:
    first, day = next(iter(swapped.items()))
    return (
        f"{file} seems to have swapped visits for {counted(len(swapped), 'subject')} "
        f"({a_few(swapped)}): from day 0 to day {day}, the values of subject {first} change "
        f"against the response that the others share. Check the specimen ids. {REMEDY}"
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
