"""Small tables as labs keep them, saved in the current folder."""

import numpy as np
import pandas as pd

from immucast.prepare.from_files import StudyInputs
from immucast.workflows.inputs import load_inputs

_rng = np.random.default_rng(0)
PATIENTS = [f"P{i:02}" for i in range(1, 21)]
ANALYTES = ["CRP", "IL6", "TNF"]
BY_DAY = pd.DataFrame({"patient": np.repeat(PATIENTS, 3), "day": [0, 7, 28] * 20})
BY_DAY[ANALYTES] = _rng.normal(10, 1, (60, 3)).round(3)
DAY_0 = BY_DAY[BY_DAY["day"] == 0].drop(columns="day").reset_index(drop=True)
CLINIC = pd.DataFrame({"patient": PATIENTS, "y": _rng.normal(50, 5, 20).round(2)})
ONE_SHEET = BY_DAY.merge(CLINIC)


def save(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in tables]


def load(features, outcome=None, target="y", **options):
    blocks = features if isinstance(features, dict) else {"assay": features}
    sheets = [] if outcome is None else save(clinic=outcome)
    return load_inputs(StudyInputs(save(**blocks), sheets, target, **options))


def on_day(day):
    return BY_DAY.loc[BY_DAY["day"] == day, ANALYTES].to_numpy()


def said(result, *phrases):
    return any(all(phrase in note for phrase in phrases) for note in result.notes)
