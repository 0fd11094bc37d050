"""Counts and exact medians of a tube's populations."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from immucast.cytometry.readers.statistics import COLUMNS
from immucast.cytometry.readers.tubes import Cells


def median(values: np.ndarray) -> float:
    """Return the median of the numbers in `values`, which it reorders.

    `np.median` selects two or three ranks at once, which rules out NumPy's SIMD selection.
    """
    if len(values) and not np.isfinite(values.sum()):
        values = values[np.isfinite(values)]
    if not len(values):
        return np.nan
    middle = len(values) // 2
    values.partition(middle)
    upper = float(values[middle])
    return upper if len(values) % 2 else (float(values[:middle].max()) + upper) / 2


def summarise(tube: str, cells: Cells, readouts: Iterable[str]) -> pd.DataFrame:
    """Return the tube's rows of `Statistics.values`."""
    rows: list[tuple[str, str, str, str, float]] = [
        (tube, population, "", "count", cells.count if members is None else len(members))
        for population, members in cells.members.items()
    ]
    # Beside its parts, the whole serves only as a denominator.
    parts = {name: members for name, members in cells.members.items() if members is not None}
    with np.errstate(all="ignore"):
        for marker in readouts:
            values = cells.values[marker]
            for population, members in (parts or cells.members).items():
                chosen = values.copy() if members is None else values.take(members)
                rows.append((tube, population, marker, "median", median(chosen)))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"value": float})
