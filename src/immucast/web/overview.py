"""Who is in a study, and who had which assay."""

from functools import cached_property

import pandas as pd

from immucast.notes import Note
from immucast.store.store import Store

SPLITS = {"priming": "Priming vaccine", "sex": "Sex", "cohort": "Cohort"}
TRAITS = {
    "infancy_vac": SPLITS["priming"],
    "biological_sex": SPLITS["sex"],
    "age_group": "Age at vaccination",
    "ethnicity": "Ethnicity",
    "race": "Race",
}
AGES = {"under 20": 20, "20 to 29": 30, "30 to 39": 40, "40 to 59": 60, "60 and over": 999}
UNKNOWN = "not recorded"
FEWEST_SUBJECTS = 3  # For a median, a correlation, or a day to be drawn.


class Overview:
    def __init__(self, view: Store) -> None:
        self._view, subjects = view, view.subjects()
        groups = subjects.reindex(columns=["infancy_vac", "biological_sex", "cohort"])
        self.groups = groups.set_axis(list(SPLITS), axis=1).astype("str").fillna(UNKNOWN)
        self.group_of = self.groups.to_dict("index")
        self.levels = {split: sorted(self.groups[split].unique()) for split in SPLITS}
        self.sizes = subjects["cohort"].value_counts().sort_index().to_dict()
        self.specimens = len(view.specimens())
        timed = view.specimens()[["subject_id", "planned_day"]].dropna()
        self.visit_of = {name: (subject, int(day)) for name, subject, day in timed.itertuples()}
        self.make_up = make_up(subjects)
        visits = view.coverage().dropna(subset="planned_day").sort_values("planned_day")
        visits = visits.drop_duplicates(["subject_id", "assay", "planned_day"])
        self.visits = visits[["subject_id", "cohort", "assay", "planned_day"]]
        self.by_day = {
            assay: pd.crosstab(rows["planned_day"], rows["cohort"]).to_dict("index")
            for assay in view.assays
            if len(rows := visits[visits["assay"] == assay])
        }
        self.by_cohort = visits.groupby(["assay", "cohort"])["subject_id"].nunique().to_dict()
        subjects_a_day = visits.groupby("planned_day")["subject_id"].nunique()
        self.days = subjects_a_day.index[subjects_a_day >= FEWEST_SUBJECTS].tolist()
        days = visits["planned_day"].astype(str).groupby([visits["subject_id"], visits["assay"]])
        listed = days.agg(" ".join).unstack().reindex(index=subjects.index, columns=[*view.assays])
        self.by_subject = subjects[["cohort"]].join(listed.fillna(""))

    @cached_property
    def units(self) -> dict[tuple[str, str], str]:
        return {key: self._view.unit(*key) for key in self.by_cohort}

    @cached_property
    def doubts(self) -> dict[tuple[str, str], Note]:
        return {key: titled(self._view, key[0], note) for key, note in self._view.doubts.items()}


def titled(view: Store, assay: str, note: Note) -> Note:
    """Call an assay as the site does, not by its table."""
    return Note(note.kind, note.replace(assay, view.assays[assay].title), note.level)


def make_up(subjects: pd.DataFrame) -> pd.DataFrame:
    """Count each cohort's subjects by characteristic and group."""
    ages = pd.cut(subjects["age"], [0, *AGES.values()], right=False, labels=list(AGES))
    subjects = subjects.assign(age_group=ages.cat.add_categories(UNKNOWN), everyone="all")
    counts = {
        title: pd.crosstab(subjects[column].fillna(UNKNOWN), subjects["cohort"])
        for column, title in ({"everyone": "Subjects"} | TRAITS).items()
        if column in subjects and subjects[column].notna().any()
    }
    return pd.concat(counts, names=["characteristic", "group"]).rename_axis(columns=None)
