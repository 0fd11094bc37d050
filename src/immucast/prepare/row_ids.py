"""Give each table in memory a column of sample ids, and refuse a pairing that is in doubt."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.errors import DataError, counted
from immucast.io.formats.request import ROW_NAMES, with_row_names
from immucast.io.identifiers import id_rank, names_subjects
from immucast.io.memory import InMemory
from immucast.prepare.from_arrays import column_names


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
    held = _subjects_as_column(held)
    index = next((one.index for one in held.values() if is_pandas(one)), None)
    frames, bare = {}, []
    for name, default in zip(given, defaults, strict=True):
        if name in held:
            one = held[name]
            frame = as_frame(one, name, default)
            if is_array(one):
                index = frame.index if index is None else index
                if len(frame) != len(index):
                    raise DataError(
                        f"<{name}> has {counted(len(frame), 'row')} where the other tables have "
                        f"{len(index):,}. An array pairs by position, so give one row per sample."
                    )
                frame.index = index
            own_ids = np.ndim(one) != 1 and default not in columns and id_columns(frame, id_column)
            if not is_numbered(frame.index):
                frame = _with_index(frame)
            elif not own_ids:
                bare.append(name)
            frames[name] = frame
    if bare:
        indexes = {name: one.index if is_pandas(one) else index for name, one in held.items()}
        _check_numbers(bare[0], indexes, [one for name, one in given.items() if name not in held])
        frames = _with_shared_ids(frames, bare, id_column, numbered)
    return [
        InMemory.of(name, frames[name].reset_index(drop=True)) if name in held else one
        for name, one in given.items()
    ]


def as_frame(given: Any, name: str, default: str | None) -> pd.DataFrame:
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


def _subjects_as_column(held: dict[str, Any]) -> dict[str, Any]:
    """An index of repeated subjects cannot join a single column, so equal ones pair by position."""
    indexes = [one.index for one in held.values() if is_pandas(one)]
    if not indexes or indexes[0].is_unique or not names_subjects(str(name := indexes[0].name)):
        return held
    if all(np.ndim(one) != 1 for one in held.values()) or not all(map(indexes[0].equals, indexes)):
        return held
    return {
        key: one.reset_index(drop=one.ndim == 1 or name in one) if is_pandas(one) else one
        for key, one in held.items()
    }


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


def id_columns(frame: pd.DataFrame, id_column: str | None) -> list[Any]:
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
        for column in id_columns(frame, id_column)
    )
    ids = next((one for one in owned if one.ndim == 1 and one.nunique() == len(one)), None)
    if ids is None:
        index = frames[bare[0]].index
        numbers = index if index.is_unique else range(len(index))
        ids = pd.Series([f"{numbered}{number}" for number in numbers], name=ROW_NAMES)
    return {name: _with_index(frame.set_axis(pd.Index(ids))) for name, frame in frames.items()}


def is_numbered(index: pd.Index) -> bool:
    return index.names == [None] and index.dtype.kind in "iu"


def is_pandas(given: Any) -> bool:
    return isinstance(given, pd.DataFrame | pd.Series)


def is_array(given: Any) -> bool:
    kinds = np.ndarray | list | tuple | pd.Index | pd.api.extensions.ExtensionArray
    return isinstance(given, kinds) or (not is_pandas(given) and hasattr(given, "toarray"))
