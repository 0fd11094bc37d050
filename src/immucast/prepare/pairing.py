"""Pair the rows and columns of what a Python user passes: by label where both sides have one."""

from typing import Any

import pandas as pd

from immucast.errors import DataError, a_few, counted


def in_row_order(given: Any, X: Any, name: str = "y") -> Any:
    """Return `given` in the order of X's rows: by index if both have one, else as it is."""
    if not (isinstance(X, pd.DataFrame) and isinstance(given, pd.Series | pd.DataFrame)):
        return given
    return given.iloc[paired(given.index, X.index, name, "X", "row")]


def in_column_order(X: Any, fitted: pd.Index | None) -> Any:
    """Return X with the columns that `fit` was given, if both had labels. Others are ignored."""
    if fitted is None or not isinstance(X, pd.DataFrame):
        return X
    return X.iloc[:, paired(X.columns, fitted, "X", "the X given to `fit`", "column")]


def paired(labels: pd.Index, wanted: pd.Index, name: str, other: str, noun: str) -> Any:
    """Return where in `labels` each of `wanted` is, and refuse a pairing that is in doubt."""
    if labels.equals(wanted):
        return slice(None)
    by_position = f"To pair by position, pass {name} as an array."
    if labels.has_duplicates:
        raise DataError(
            f"{name} repeats the {noun} labels {a_few(labels[labels.duplicated()].unique())}, so "
            f"its {noun}s cannot be paired with those of {other}. {by_position}"
        )
    found = labels.get_indexer(wanted)
    if (found < 0).any():
        raise DataError(
            f"{name} ({a_few(labels, 3)}) lacks {counted(int((found < 0).sum()), noun)} of {other} "
            f"({a_few(wanted[found < 0], 3)}). Use the same labels. {by_position}"
        )
    # Merging and building a Series number rows afresh, so such numbers may be no labels at all.
    default = pd.RangeIndex(len(labels))
    if (
        noun == "row"
        and len(wanted) == len(labels)
        and (default.equals(labels) or default.equals(wanted))
    ):
        raise DataError(
            f"{name} and {other} have the row labels 0 to {len(labels) - 1:,} in different orders, "
            f"and one of them may just have been renumbered. {by_position} To pair by label, pass "
            f"{name}.loc[X.index]."
        )
    return found
