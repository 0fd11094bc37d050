"""Named feature blocks, the input of MICE, MCIA and JIVE."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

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
