"""What a cohort's values are measured in, which their column's name does not always say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from immucast.store.layout import ACTIVATION, CELLS, GENES

NPX, RELATIVE, UNSTATED = "NPX (log2)", "multiple of a baseline median", "unit not stated"
USUAL_UNITS = {CELLS: "% of live cells", GENES: "TPM", ACTIVATION: "% of cells"}
SPELLINGS = {unit.upper(): unit for unit in ("pg/mL", "ng/mL", "IU/mL")} | {"UG/ML": "µg/mL"}
FEWEST_FEATURES = 3


def is_npx(stated: Sequence[str]) -> bool:
    text = " ".join(stated).lower()
    return "npx" in text or "normalized protein" in text


def medians(table: pd.DataFrame) -> pd.Series:
    values = table.to_numpy()
    if not values.size or np.isnan(values).any():
        return table.median()
    return pd.Series(np.median(values, axis=0), table.columns)  # Far quicker on many features.


def looks_relative(centres: pd.Series) -> bool:
    """Say whether nearly all features have a day-0 median near 1, as if divided by it."""
    return bool(((centres - 1).abs() < 0.3).mean() >= 0.75)


def comparable(one: str, other: str) -> bool:
    """Take values without a stated unit for any others, unless those are logs or multiples."""
    return one == other or (UNSTATED in (one, other) and not {NPX, RELATIVE} & {one, other})


def stated_unit(stated: Sequence[str]) -> str:
    spelled = dict.fromkeys(SPELLINGS.get(unit.upper(), unit) for unit in stated)
    return NPX if is_npx(stated) else " or ".join(spelled)


def inferred_unit(assay: str, day_0: pd.DataFrame) -> str:
    if day_0.shape[1] >= FEWEST_FEATURES and looks_relative(medians(day_0)):
        return RELATIVE
    return USUAL_UNITS.get(assay, UNSTATED)
