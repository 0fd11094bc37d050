"""Checking that a subject's pre-vaccination visits resemble each other, as true repeats do."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from immucast.notes import Note, warning
from immucast.prepare.steps.ranks import ranks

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
        values = np.array([first.to_numpy(), second.to_numpy()])
        paired = ~np.isnan(values).any(axis=0)
        paired &= paired.sum(axis=0) >= FEWEST_SUBJECTS
        middle = (paired.sum(axis=0) + 1) / 2
        x, y = (np.nan_to_num(ranks(one) - middle) for one in np.where(paired, values, np.nan))
        sizes = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
        found += ((x * y).sum(axis=0)[sizes > 0] / sizes[sizes > 0]).tolist()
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
