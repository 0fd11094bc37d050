"""Lay out data frames, arrays, AnnData and MuData as files are, for the readers of files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.errors import DataError, a_few
from immucast.io.formats.request import with_row_names
from immucast.io.memory import InMemory
from immucast.io.sources import MAX_CELLS, check_size
from immucast.io.tables import as_text
from immucast.notes import setting
from immucast.prepare.from_arrays import BLOCK
from immucast.prepare.reading import as_tables
from immucast.prepare.row_ids import as_frame, id_columns, is_array, is_numbered, is_pandas, lay_out
from immucast.study import Study

OUTCOME = "outcome"
# The settings that name a column, and may hold its values instead.
COLUMNS = ("subject", "event", "covariates", "batch", "cohort", "fold_column")
OTHER_TABLES = ("id_map", "annotations")
Paths = tuple[Path | str, ...]


def is_named(given: Any) -> bool:
    """Say whether this is nothing, a path or name, or a list of them."""
    items = given if isinstance(given, list | tuple) else [given]
    return given is None or all(isinstance(item, str | Path) for item in items)


def holds_data(inputs: Any) -> bool:
    """Say whether a `StudyInputs` was given anything but paths and names."""
    given = (getattr(inputs, name) for name in ("features", "outcome", "priors", *OTHER_TABLES))
    return not all(map(is_named, given)) or bool(_given_columns(inputs))


def study_tables(inputs: Any) -> dict[str, Any]:
    """Return the fields of a `StudyInputs` that change once its data stand as files."""
    changes: dict[str, Any] = {}
    blocks, outcome = split_blocks(inputs.features), inputs.outcome
    if _is_absent(outcome):
        outcome = own_sheet(inputs.features)
    sheets = split_sheets(outcome)
    if not inputs.target:
        only = next(iter(sheets.values())) if len(sheets) == 1 else None
        if not (isinstance(only, pd.Series) or is_array(only)):
            meant = only if isinstance(only, str) and not Path(only).exists() else "titre"
            raise DataError(
                f"Name the column to predict, as in {setting('target', meant)}, or give its values "
                "after the features: fit(X, y)."
            )
        changes["target"] = _columns(only, "y")[0]
    columns = _given_columns(inputs)
    for keyword, given in columns.items():
        names = _columns(given, keyword)
        if keyword != "covariates" and len(names) != 1:
            raise DataError(f"{setting(keyword)} has {len(names)} columns. Give one.")
        changes[keyword] = names if keyword == "covariates" else names[0]
    laid = lay_out(blocks, sheets, columns, inputs.target or "y", inputs.id_column)
    features, outcomes = tuple(laid[: len(blocks)]), tuple(laid[len(blocks) :])
    if not sheets and len(features) == 1 and columns:  # The target is among the features.
        outcomes = (*features, *outcomes)
    return changes | {
        "features": features,
        "outcome": outcomes,
        **{name: plain_table(getattr(inputs, name), name) for name in OTHER_TABLES},
        "priors": prior_tables(inputs.priors, blocks),
    }


def cohort_tables(
    features: Any, outcome: Any, target: str, id_column: str | None = None
) -> tuple[Paths, Paths]:
    """Return a new cohort's features and outcomes. Its row numbers are not the training rows'."""
    if isinstance(features, Study):
        features, sheet = as_tables(features)
        outcome = sheet if _is_absent(outcome) else outcome
    blocks = split_blocks(features)
    if _is_absent(outcome):
        outcome = own_sheet(features)
    laid = lay_out(blocks, split_sheets(outcome), {}, target, id_column, "new ")
    return tuple(laid[: len(blocks)]), tuple(laid[len(blocks) :])


def given_rows(features: Any, laid: Paths, samples: pd.Series) -> tuple[Ints, pd.Index] | None:
    """Return the order that puts `samples` as the first block has them, and its labels there."""
    if isinstance(features, Study) or not isinstance(first := laid[0], InMemory):
        return None
    block = next(iter(split_blocks(features).values()))
    labels = block.index if is_pandas(block) else pd.RangeIndex(len(first.frame))
    for column in (first.frame.columns[0], *id_columns(first.frame, None)):
        ids = pd.Index(as_text(first.frame[[column]].iloc[:, 0]).to_pylist())
        if ids.is_unique and (places := ids.get_indexer(samples)).min() >= 0:
            return np.argsort(places), labels[np.sort(places)].set_names([None] * labels.nlevels)
    return None


def split_blocks(features: Any) -> dict[str, Any]:
    """Return each block's table or path, by name."""
    features = getattr(features, "mod", features) if _is_scverse(features) else features
    if isinstance(features, Mapping) and not _is_columns(features):
        if paths := [name for name, one in features.items() if isinstance(one, str | Path)]:
            raise DataError(
                f"Block {a_few(paths)} is a path. A dictionary holds tables in memory; give files "
                "in a list, where each block takes its file's name."
            )
        blocks = {str(name): one for name, one in features.items()}
    else:
        blocks = _listed(features, BLOCK)
    for name, one in blocks.items():
        if _is_scverse(one):
            check_size(one.n_obs * one.n_vars, MAX_CELLS, "cells", f"<{name}>")
            if one.X is None:
                raise DataError(f"<{name}> has no X. Give a layer, as in adata.to_df('counts').")
            blocks[name] = one.to_df()
        elif is_array(one):
            one = one.toarray() if hasattr(one, "toarray") else np.asarray(one)
            if one.ndim != 2:
                raise DataError(f"<{name}> is no table of samples × features. Give a DataFrame.")
            blocks[name] = one
    return blocks


def split_sheets(outcome: Any) -> dict[str, Any]:
    """Return each table or path of outcomes, by name."""
    if _is_absent(outcome):
        return {}
    # Many words, of which none is a file, are each sample's class.
    many = is_named(outcome) and isinstance(outcome, list | tuple) and len(outcome) > 8
    if many and not any(isinstance(one, InMemory) or Path(one).exists() for one in outcome):
        outcome = np.array(outcome)
    return _listed(outcome, OUTCOME)


def own_sheet(features: Any) -> Any:
    """Return what AnnData or MuData know of their samples."""
    parts = features.values() if isinstance(features, Mapping) else [features]
    return [one.obs for one in parts if _is_scverse(one) and len(one.obs.columns)]


def plain_table(given: Any, name: str) -> Any:
    """Return a table that is not one of samples, such as a map of ids."""
    if given is None or isinstance(given, str | Path):
        return given
    frame = pd.Series(given).to_frame(name) if _is_lookup(given) else as_frame(given, name, name)
    return InMemory.of(name, frame if is_numbered(frame.index) else with_row_names(frame))


def prior_tables(priors: Any, blocks: dict[str, Any]) -> Any:
    """Return scores by feature as a table. An array follows the columns of a single block."""
    if is_named(priors):
        return priors
    tables = _listed(priors, "priors")
    for name, one in tables.items():
        if is_array(one):
            block = next(iter(blocks.values()))
            if len(blocks) > 1 or np.shape(block)[1:] != np.shape(one):
                raise DataError(
                    f"{setting('priors')} needs one score for each column of a single table. "
                    "Otherwise give a Series or dictionary of scores by feature name."
                )
            one = pd.Series(one, as_frame(block, BLOCK, None).columns)
        if _is_lookup(one):
            one = pd.Series(one).rename_axis("feature").to_frame("prior")
        if isinstance(one, pd.DataFrame) and not is_numbered(one.index):
            one = with_row_names(one, "")
        tables[name] = plain_table(one, name)
    return tuple(tables.values())


def _given_columns(inputs: Any) -> dict[str, Any]:
    """Return the settings that hold a column's values. Only covariates may be a list of names."""
    return {
        keyword: given
        for keyword in COLUMNS
        if not is_named(given := getattr(inputs, keyword))
        or (keyword != "covariates" and isinstance(given, list | tuple))
    }


def _listed(given: Any, name: str) -> dict[str, Any]:
    """Name a table, or each of a list of tables and paths."""
    several = isinstance(given, list | tuple) and all(
        isinstance(one, str | Path | Mapping) or is_pandas(one) or np.ndim(one) > 1 for one in given
    )
    items = given if several else [given]
    return {name + f" {at + 1}" * (len(items) > 1): one for at, one in enumerate(items)}


def _columns(given: Any, default: str) -> list[str]:
    return [str(name).strip() for name in as_frame(given, default, default).columns]


def _is_absent(given: Any) -> bool:
    return is_named(given) and not given


def _is_scverse(given: Any) -> bool:
    return not is_pandas(given) and hasattr(given, "obs_names")


def _is_columns(given: Mapping) -> bool:
    return bool(given) and all(
        (is_array(one) or is_pandas(one)) and np.ndim(one) == 1 for one in given.values()
    )


def _is_lookup(given: Any) -> bool:
    return isinstance(given, pd.Series) or (isinstance(given, Mapping) and not _is_columns(given))
