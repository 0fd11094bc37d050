"""Lay out data frames, arrays, AnnData and MuData as files are, for the readers of files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.errors import DataError, a_few, counted
from immucast.io.formats.request import ROW_NAMES, with_row_names
from immucast.io.identifiers import id_rank
from immucast.io.memory import InMemory
from immucast.io.sources import MAX_CELLS, check_size
from immucast.io.tables import as_text
from immucast.notes import setting
from immucast.prepare.from_arrays import BLOCK, column_names
from immucast.prepare.reading import as_tables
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
    if not inputs.target and len(sheets) == 1:
        only = next(iter(sheets.values()))
        if isinstance(only, pd.Series) or _is_array(only):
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
    labels = block.index if _is_pandas(block) else pd.RangeIndex(len(first.frame))
    for column in (first.frame.columns[0], *_id_columns(first.frame, None)):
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
        elif _is_array(one):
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


def lay_out(
    blocks: dict[str, Any],
    sheets: dict[str, Any],
    columns: dict[str, Any],
    target: str,
    id_column: str | None,
    numbered: str = "",
) -> list[Path | str]:
    """Give every table a column of ids. Paths pass as they are."""
    given = dict(blocks)
    for name, one in (sheets | columns).items():
        given[f"{name} table" if name in given else name] = one
    defaults = [None] * len(blocks) + [target] * len(sheets) + list(columns)
    held = {name: one for name, one in given.items() if not isinstance(one, str | Path)}
    index = next((one.index for one in held.values() if _is_pandas(one)), None)
    frames, bare = {}, []
    for (name, one), default in zip(given.items(), defaults, strict=True):
        if name in held:
            frame = _frame(one, name, default)
            if _is_array(one):
                index = frame.index if index is None else index
                if len(frame) != len(index):
                    raise DataError(
                        f"<{name}> has {counted(len(frame), 'row')} where the other tables have "
                        f"{len(index):,}. An array pairs by position, so give one row per sample."
                    )
                frame.index = index
            own_ids = np.ndim(one) != 1 and default not in columns and _id_columns(frame, id_column)
            if not _is_numbered(frame.index):
                frame = _with_index(frame)
            elif not own_ids:
                bare.append(name)
            frames[name] = frame
    if bare:
        indexes = {name: one.index if _is_pandas(one) else index for name, one in held.items()}
        _check_numbers(bare[0], indexes, [one for name, one in given.items() if name not in held])
        frames = _with_shared_ids(frames, bare, id_column, numbered)
    return [
        InMemory.of(name, frames[name].reset_index(drop=True)) if name in held else one
        for name, one in given.items()
    ]


def plain_table(given: Any, name: str) -> Any:
    """Return a table that is not one of samples, such as a map of ids."""
    if given is None or isinstance(given, str | Path):
        return given
    frame = pd.Series(given).to_frame(name) if _is_lookup(given) else _frame(given, name, name)
    return InMemory.of(name, frame if _is_numbered(frame.index) else with_row_names(frame))


def prior_tables(priors: Any, blocks: dict[str, Any]) -> Any:
    """Return scores by feature as a table. An array follows the columns of a single block."""
    if is_named(priors):
        return priors
    tables = _listed(priors, "priors")
    for name, one in tables.items():
        if _is_array(one):
            block = next(iter(blocks.values()))
            if len(blocks) > 1 or np.shape(block)[1:] != np.shape(one):
                raise DataError(
                    f"{setting('priors')} needs one score for each column of a single table. "
                    "Otherwise give a Series or dictionary of scores by feature name."
                )
            one = pd.Series(one, _frame(block, BLOCK, None).columns)
        if _is_lookup(one):
            one = pd.Series(one).rename_axis("feature").to_frame("prior")
        if isinstance(one, pd.DataFrame) and not _is_numbered(one.index):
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
        isinstance(one, str | Path | Mapping) or _is_pandas(one) or np.ndim(one) > 1
        for one in given
    )
    items = given if several else [given]
    return {name + f" {at + 1}" * (len(items) > 1): one for at, one in enumerate(items)}


def _frame(given: Any, name: str, default: str | None) -> pd.DataFrame:
    """`default` names a column that has no name. Without one, the table holds features."""
    try:
        frame = pd.DataFrame(given.to_pandas() if hasattr(given, "to_pandas") else given)
    except (TypeError, ValueError) as error:
        raise DataError(f"<{name}> is no table ({error}). Give a DataFrame or a path.") from error
    if isinstance(frame.columns, pd.MultiIndex):
        return frame.set_axis(["|".join(map(str, parts)) for parts in frame.columns], axis=1)
    if isinstance(frame.columns, pd.RangeIndex) and frame.columns.start == 0:
        names = column_names(np.empty((0, frame.shape[1]))).tolist()
        if default:
            names = [default + one[1:] * (len(names) > 1) for one in names]
        return frame.set_axis(names, axis=1)
    return frame


def _columns(given: Any, default: str) -> list[str]:
    return [str(name).strip() for name in _frame(given, default, default).columns]


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Put the index first, unless a column already holds it."""
    index = frame.index
    if isinstance(index, pd.MultiIndex):
        levels = index.to_frame(index=False).rename(columns={0: ROW_NAMES})
        levels = levels.drop(columns=frame.columns, errors="ignore")
        return pd.concat([levels, frame.reset_index(drop=True)], axis=1)
    name = index.name or ROW_NAMES
    if name in frame and frame[name].to_numpy().tolist() == index.tolist():
        return frame
    laid = with_row_names(frame)
    laid.isetitem(0, index)  # As text, 1.0 would not be the id 1, nor NaN a gap.
    return laid


def _id_columns(frame: pd.DataFrame, id_column: str | None) -> list[Any]:
    """Return the columns that may hold ids, the likeliest first."""
    named = [name for name in frame.columns if name == id_column or id_rank(str(name))]
    first = frame.iloc[:, :1].select_dtypes(exclude=["number", "bool"])
    if first.shape[1] and frame.shape[1] > 1 and first.iloc[:, 0].is_unique:
        named.append(frame.columns[0])
    return sorted(named, key=lambda name: (name != id_column, -id_rank(str(name))))


def _check_numbers(bare: str, indexes: dict[str, Any], paths: list[Any]) -> None:
    """Merging and filtering renumber rows, so numbers pair only where all tables agree on them."""
    others = [f"<{name}>" for name, index in indexes.items() if not index.equals(indexes[bare])]
    if others := others + paths:
        raise DataError(
            f"<{bare}> has row numbers but no sample ids, and its rows are not those of "
            f"{others[0]}. Put the ids in its index with .set_index('sample'). If the numbers are "
            "ids, say so with .rename_axis('sample'). To pair by position, give an array."
        )


def _with_shared_ids(
    frames: dict[str, pd.DataFrame], bare: list[str], id_column: str | None, numbered: str
) -> dict[str, pd.DataFrame]:
    """Lend the ids of one table to the others, or else name the rows by their numbers."""
    owned = (
        frame[column]
        for name, frame in frames.items()
        if name not in bare
        for column in _id_columns(frame, id_column)
    )
    ids = next((one for one in owned if one.ndim == 1 and one.nunique() == len(one)), None)
    if ids is None:
        index = frames[bare[0]].index
        numbers = index if index.is_unique else range(len(index))
        ids = pd.Series([f"{numbered}{number}" for number in numbers], name=ROW_NAMES)
    return {name: _with_index(frame.set_axis(pd.Index(ids))) for name, frame in frames.items()}


def _is_absent(given: Any) -> bool:
    return is_named(given) and not given


def _is_numbered(index: pd.Index) -> bool:
    return index.names == [None] and index.dtype.kind in "iu"


def _is_pandas(given: Any) -> bool:
    return isinstance(given, pd.DataFrame | pd.Series)


def _is_scverse(given: Any) -> bool:
    return not _is_pandas(given) and hasattr(given, "obs_names")


def _is_array(given: Any) -> bool:
    kinds = np.ndarray | list | tuple | pd.Index | pd.api.extensions.ExtensionArray
    return isinstance(given, kinds) or (not _is_pandas(given) and hasattr(given, "toarray"))


def _is_columns(given: Mapping) -> bool:
    return bool(given) and all(
        (_is_array(one) or _is_pandas(one)) and np.ndim(one) == 1 for one in given.values()
    )


def _is_lookup(given: Any) -> bool:
    return isinstance(given, pd.Series) or (isinstance(given, Mapping) and not _is_columns(given))
