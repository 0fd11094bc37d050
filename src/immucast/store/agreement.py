"""Checking that a subject's pre-vaccination visits resemble each other, as true repeats do."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from immucast.notes import Note, warning

CHANCE_AGREEMENT = 0.15
FEWEST_SUBJECTS = FEWEST_FEATURES = 10
MOST_FEATURES = 200


def best_measured(visit: pd.DataFrame) -> list[str]:
    """Return the features to compare: of many, the highest, since faint ones are mostly noise."""
    return list(visit.mean().nlargest(MOST_FEATURES).index)


def agreement(visits: Sequence[pd.DataFrame]) -> float:
    """Return the median over features of Spearman's ρ between successive visits, or NaN."""
    found: list[float] = []
    for pair in pairwise(visits):
        first, second = pair[0].align(pair[1], join="inner")
        paired = first.notna() & second.notna()
        paired &= paired.sum() >= FEWEST_SUBJECTS
        x, y = (table.where(paired).rank() for table in (first, second))
        x, y = x - x.mean(), y - y.mean()  # `corrwith` loops over the features in Python.
        found += ((x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum())).dropna().tolist()
    return float(np.median(found)) if len(found) >= FEWEST_FEATURES else np.nan


def disagreement(visits: Sequence[pd.DataFrame], assay: str, cohort: str) -> Note | None:
    """Warn where the visits agree no better than those of strangers would."""
    if not (rho := agreement(visits)) < CHANCE_AGREEMENT:
        return None
    return warning(
        "mislabelled",
        f"In cohort {cohort}, a subject's pre-vaccination visits hardly agree in {assay} (median "
        f"ρ {rho:z.2f}). Its samples may be mislabelled, or its values mere noise.",
    )
