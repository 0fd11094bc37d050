"""Named feature blocks, the input of MICE, MCIA and JIVE."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from immucast.arrays import Floats
from immucast.errors import DataError, a_few

Blocks: TypeAlias = Mapping[str, pd.DataFrame | ArrayLike] | pd.DataFrame
"""Samples × features tables by name, or one table whose columns are (block, feature) pairs."""


def align_blocks(blocks: Blocks) -> dict[str, pd.DataFrame]:
    """Give every block the same rows, joined by name; a sample that a block lacks is all NaN."""
    if isinstance(blocks, pd.DataFrame) and blocks.columns.nlevels == 2:
        blocks = {name: blocks[name] for name in blocks.columns.unique(0)}
    if not isinstance(blocks, Mapping) or not blocks:
        raise DataError(
            "Give the blocks as {name: table}, or as one table with (block, feature) columns."
        )
    frames = {name: _numeric_frame(name, block) for name, block in blocks.items()}
    named = all(isinstance(block, pd.DataFrame) for block in blocks.values())
    if not named:
        if len({len(frame) for frame in frames.values()}) > 1:
            raise DataError(
                "The blocks have different numbers of rows. Give data frames, to join by name."
            )
        rows = pd.RangeIndex(len(next(iter(frames.values()))))
        return {name: frame.set_axis(rows) for name, frame in frames.items()}
    first, *others = (frame.index for frame in frames.values())
    samples = first.append(others).unique()
    return {name: frame.reindex(samples) for name, frame in frames.items()}


def select_features(
    blocks: dict[str, pd.DataFrame], features: Mapping[str, pd.Index]
) -> dict[str, pd.DataFrame]:
    """Return the blocks and features that a fit saw, in its order."""
    for name, wanted in features.items():
        if name not in blocks:
            raise DataError(
                f"Block {name!r} is absent, but the fit used it. Give {a_few(features)}."
            )
        absent = wanted.difference(blocks[name].columns)
        if len(absent):
            raise DataError(f"Block {name!r} lacks features that the fit used: {a_few(absent)}.")
    return {name: blocks[name][wanted] for name, wanted in features.items()}


def complete_values(blocks: dict[str, pd.DataFrame]) -> dict[str, Floats]:
    """Return each block's numbers, refusing gaps."""
    arrays = {name: frame.to_numpy() for name, frame in blocks.items()}
    for name, values in arrays.items():
        gaps = np.isnan(values).any(axis=1)
        if gaps.any():
            raise DataError(
                f"Block {name!r} has missing values for {a_few(blocks[name].index[gaps])}. "
                "Fill them with immucast.MICE, or drop those samples."
            )
    return arrays


def varying_values(blocks: dict[str, pd.DataFrame]) -> dict[str, Floats]:
    """As `complete_values`, and refuse a block from which no factor can be found."""
    arrays = complete_values(blocks)
    for name, values in arrays.items():
        if not np.ptp(values, axis=0).any():
            raise DataError(f"Block {name!r} is the same in every sample. Leave it out.")
    return arrays


class FactorModel(TransformerMixin, BaseEstimator):
    """A model whose scores are the sum of each block, as scaled in training, times a rotation."""

    features_: dict[str, pd.Index]
    rotations_: dict[str, Floats]
    scores_: pd.DataFrame

    def _scaled(self, block: str, values: Floats) -> Floats:
        raise NotImplementedError

    def transform(self, X: Blocks) -> pd.DataFrame:
        """Return the samples' scores."""
        check_is_fitted(self)
        frames = select_features(align_blocks(X), self.features_)
        scores = sum(
            self._scaled(name, values) @ self.rotations_[name]
            for name, values in complete_values(frames).items()
        )
        return pd.DataFrame(scores, next(iter(frames.values())).index, self.scores_.columns)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return self.scores_.columns.to_numpy(dtype=object)


def _numeric_frame(name: str, block: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(block)
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"Block {name!r} must be a table of numbers: {error}.") from error
    if not values.size or np.isinf(values).any():
        raise DataError(f"Block {name!r} is empty or holds an infinite value.")
    for kind, labels in (("samples", frame.index), ("features", frame.columns)):
        if labels.has_duplicates:
            raise DataError(f"Block {name!r} repeats {kind}: {a_few(labels[labels.duplicated()])}.")
    return pd.DataFrame(values, frame.index, frame.columns, copy=False)
