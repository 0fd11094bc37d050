"""Read the formats whose cells have types: Parquet, R data, AnnData and MuData."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.errors import DataError, import_extra
from immucast.io import sources
from immucast.io.sources import Source, check_size, readable

ROW_NAMES = "sample"


def read_frame(source: Source, measurements: bool = False) -> pd.DataFrame:
    """Return a file's table, with row names as its first column.

    Where a file holds both a matrix and annotations, `measurements` asks for the matrix. The
    annotations of AnnData and MuData are `obs`. Of several R objects they are the vectors along
    the one matrix, so that a workspace with X, Y and fold ids serves as an outcome file.
    """
    if source.format == "parquet":
        return _parquet(source)
    if source.format == "r":
        return _r_frame(source, measurements)
    data, layer = _scverse(source), None
    if not measurements:
        return _with_row_names(data.obs)
    if source.format == "mudata":
        data = data.mod[source.choose(list(data.mod), "modality")]
    elif source.part or data.X is None:
        layer = source.choose(list(data.layers), "layer")
    check_size(data.n_obs * data.n_vars, sources.MAX_CELLS, "cells", source)
    return _with_row_names(data.to_df(layer))


def block_sources(paths: Sequence[Path | str]) -> list[Source]:
    """Return a source for each block that these feature files hold."""
    return [part for path in paths for part in modalities(Source.of(path))]


def modalities(source: Source) -> list[Source]:
    """Return a source for each block in a file: several only for a whole MuData file."""
    if source.format != "mudata" or source.part:
        return [source]
    return [Source(source.file, name) for name in _scverse(source).mod]


def _parquet(source: Source) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with readable(source, "Parquet"), pq.ParquetFile(source.file) as file:
        size = file.metadata.num_rows * file.metadata.num_columns
        check_size(size, sources.MAX_CELLS, "cells", source)
        frame = file.read().to_pandas()
    unnamed_numbers = frame.index.names == [None] and frame.index.dtype.kind == "i"
    return frame if unnamed_numbers else _with_row_names(frame)


def _scverse(source: Source) -> Any:
    library = import_extra(source.format, "scverse")
    reader = library.read_h5mu if source.format == "mudata" else library.read_h5ad
    with readable(source, "AnnData or MuData"), warnings.catch_warnings(action="ignore"):
        return reader(source.file)


def _with_row_names(frame: pd.DataFrame, name: str = ROW_NAMES) -> pd.DataFrame:
    name = str(frame.index.name or name)
    ids = pd.DataFrame({"" if name in frame.columns else name: frame.index.astype(str)})
    return pd.concat([ids, frame.reset_index(drop=True)], axis=1)


def _r_frame(source: Source, measurements: bool) -> pd.DataFrame:
    objects = _r_objects(source)
    tables = [name for name, value in objects.items() if np.ndim(value) == 2]
    if source.part or len(tables) != 1:
        name = source.choose(list(objects), "object")
        return _r_table(name, objects[name], source)
    table = _r_table(tables[0], objects[tables[0]], source)
    vectors = {name: v for name, v in objects.items() if np.shape(v) == (len(table),)}
    if measurements or not vectors or isinstance(objects[tables[0]], pd.DataFrame):
        return table
    ids = table.iloc[:, 0]
    columns = {
        name: vector.to_pandas().reindex(ids).to_numpy() if hasattr(vector, "coords") else vector
        for name, vector in vectors.items()
    }
    return pd.DataFrame({ROW_NAMES: ids, **columns})


def _r_objects(source: Source) -> dict[str, Any]:
    """Return the file's vectors, matrices and data frames, also those inside named lists."""
    import rdata

    with readable(source, "R data"), warnings.catch_warnings(action="ignore"):
        if source.file.suffix.lower() == ".rds":
            found = {source.stem: rdata.read_rds(source.file)}
        else:
            found = rdata.read_rda(source.file)
    objects: dict[str, Any] = {}
    for name, value in found.items():
        members = value if isinstance(value, dict) else {name: value}
        objects |= {str(key): item for key, item in members.items() if hasattr(item, "shape")}
    return objects


def _r_table(name: str, value: Any, source: Source) -> pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        numbered = value.index.dtype.kind in "iu"
        return value.reset_index(drop=True) if numbered else _with_row_names(value, "row name")
    if value.ndim > 2 or len(getattr(value, "coords", ())) < value.ndim:
        raise DataError(
            f"{source.file}: object {name!r} lacks names, so it cannot be joined to anything. "
            "Save a data frame, a named vector, or a matrix with row and column names."
        )
    frame = value.to_pandas().rename_axis(index=None)
    return (
        _with_row_names(frame.to_frame(name), "name") if value.ndim == 1 else _with_row_names(frame)
    )
