"""Who is in a study, and who had which assay."""

import pandas as pd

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


class Overview:
    def __init__(self, view: Store) -> None:
        subjects = view.subjects()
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
        self.by_day = (
            visits.groupby(["assay", "cohort", "planned_day"]).size().unstack(fill_value=0)
        )
        days = visits["planned_day"].astype(str).groupby([visits["subject_id"], visits["assay"]])
        listed = days.agg(" ".join).unstack().reindex(index=subjects.index, columns=[*view.assays])
        self.by_subject = subjects[["cohort"]].join(listed.fillna(""))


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
