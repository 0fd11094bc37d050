"""Priors that Python users hand to the estimators: an array, or scores keyed by feature name."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few, counted
from immucast.priors.matching import FeatureIndex

NEUTRAL = 0.5
"""The prior of a feature on which a source has no opinion."""


def align_priors(priors: Any, features: Sequence[str] | None, n_features: int) -> Floats:
    """Return one score per column. `features` is None where the columns have no names.

    A mapping, Series or one-column DataFrame is matched by name, and an array by position.
    Features without a score get `NEUTRAL`.
    """
    if isinstance(priors, pd.DataFrame):
        priors = _score_column(priors)
    if isinstance(priors, Mapping):
        priors = pd.Series(priors)
    try:
        scores = pd.Series(priors).astype(float)
    except (TypeError, ValueError) as error:
        raise DataError("priors must hold one number in [0, 1] per feature.") from error
    outside = scores[(scores < 0) | (scores > 1)]
    if not outside.empty:
        raise DataError(
            f"priors: {outside.iloc[0]:g} for feature {str(outside.index[0])!r} is outside "
            "[0, 1]. Rescale the scores to [0, 1]."
        )
    numbered = scores.index.equals(pd.RangeIndex(len(scores)))
    if isinstance(priors, pd.Series) and not (numbered and len(scores) == n_features):
        if features is None and not pd.api.types.is_integer_dtype(scores.index):
            raise DataError(
                "priors are keyed by name, but X has no column names. "
                "Pass X as a DataFrame, or the priors as an array in the order of its columns."
            )
        aligned = _by_name(scores, range(n_features) if features is None else features)
    elif len(scores) == n_features:
        aligned = scores.to_numpy()
    else:
        raise DataError(
            f"priors has {counted(len(scores), 'score')} for {counted(n_features, 'feature')}. "
            "Give one per column, or key them by feature name."
        )
    return np.where(np.isnan(aligned), NEUTRAL, aligned)


def _score_column(table: pd.DataFrame) -> pd.Series:
    if "feature" in table:
        table = table.set_index("feature")
    if "prior" not in table and table.shape[1] != 1:
        raise DataError("A DataFrame of priors needs the columns 'feature' and 'prior'.")
    return table["prior"] if "prior" in table else table.iloc[:, 0]


def _by_name(scores: pd.Series, features: Sequence[object]) -> Floats:
    names = [str(name) for name in scores.index]
    if scores.index.has_duplicates:
        repeated = scores.index[scores.index.duplicated()].unique()
        raise DataError(f"priors name {a_few(repeated)} more than once. Keep one score for each.")
    columns = [str(feature) for feature in features]
    match = FeatureIndex(columns).match(names)
    if not match.found.any():
        raise DataError(
            f"No prior names a column of X. The priors name {a_few(names, 3)}; "
            f"X has {a_few(columns, 3)}."
        )
    if match.unused:
        warnings.warn(
            f"{counted(len(match.unused), 'prior')} matched no column of X: {a_few(match.unused)}. "
            f"Columns without a prior get {NEUTRAL}.",
            stacklevel=2,
        )
    return match.spread(scores.to_numpy())
