"""Part an estimator's X into blocks of features and covariates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Ints, Texts
from immucast.errors import DataError, a_few
from immucast.notes import setting
from immucast.prepare.from_arrays import BLOCK
from immucast.prepare.from_memory import split_blocks
from immucast.prepare.pairing import in_row_order


def side_by_side(X: Any) -> tuple[Any, dict[str, list[str]]]:
    """Join a dictionary of blocks, AnnData or MuData into one table; also return its blocks.

    Columns of several blocks are named `block:column`. Any other X is returned as it is.
    """
    if hasattr(X, "toarray") or not (isinstance(X, Mapping) or hasattr(X, "obs_names")):
        return X, {}
    tables = split_blocks(X)
    if not tables or not all(isinstance(one, pd.DataFrame) for one in tables.values()):
        raise DataError("X must be a table, or a dictionary with a DataFrame for each block.")
    first = next(iter(tables.values()))
    if not isinstance(X, Mapping) and not hasattr(X, "mod"):
        return first, {}
    named = {name: one.add_prefix(f"{name}:") for name, one in tables.items()}
    rows = [in_row_order(one, first, f"Block {name!r}") for name, one in named.items()]
    joined = pd.concat([one.set_axis(first.index) for one in rows], axis=1)
    return joined, {name: one.columns.tolist() for name, one in named.items()}


def covariate_places(X: Any, covariates: Any, blocks: Mapping[str, Any]) -> Ints:
    """Return the places of the columns, or of the whole blocks, that `covariates` names."""
    if covariates is None:
        return np.arange(0)
    if isinstance(covariates, pd.DataFrame | pd.Series) or np.ndim(covariates) > 1:
        raise DataError(
            f"An estimator's {setting('covariates')} name columns of X. Join them to it, as in "
            "X.join(clinic), and give covariates=['age', 'sex']."
        )
    names = [covariates] if np.ndim(covariates) == 0 else covariates
    columns = [column for name in names for column in blocks.get(name, [name])]
    return np.unique(_places(X, columns, "covariates"))


def block_names(X: Any, blocks: Any) -> Texts:
    """Return each column's block. `blocks` lists each one's columns, or names one per column."""
    names = np.full(np.shape(X)[1], BLOCK, dtype=object)
    if isinstance(blocks, Mapping):
        for block, columns in blocks.items():
            names[_places(X, columns, "blocks")] = block
        return names.astype(str)
    if isinstance(blocks, pd.Series) and isinstance(X, pd.DataFrame):
        return block_names(X, blocks.groupby(blocks).groups)
    if np.shape(blocks) != names.shape:
        raise DataError(
            f"{setting('blocks')} must name a block for each of the {len(names):,} columns of X, "
            "or be a dictionary of each block's columns."
        )
    return np.asarray(blocks, dtype=str)


def _places(X: Any, columns: Any, keyword: str) -> Ints:
    labels = X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(np.shape(X)[1])
    wanted = pd.Index(columns)
    if len(absent := wanted.difference(labels)):
        raise DataError(
            f"{setting(keyword)} names {a_few(absent)}, but the columns of X are {a_few(labels)}."
        )
    return labels.get_indexer_for(wanted)
