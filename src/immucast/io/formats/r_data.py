"""R's .rds and .rda files, through rdata: data frames, matrices and named vectors."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from immucast.errors import DataError
from immucast.io import sources
from immucast.io.formats.request import ROW_NAMES, Request, with_row_names
from immucast.io.formats.unread import not_read
from immucast.io.packing import check_unpacked
from immucast.io.sources import Source, check_size, readable

_EXPORTS = {
    "Seurat": "write.csv(as.matrix(AggregateExpression({0}, group.by = 'orig.ident')[[1]]), {1})",
    "ExpressionSet": "write.csv(exprs({0}), {1})",
    **dict.fromkeys(
        ("SummarizedExperiment", "RangedSummarizedExperiment", "DESeqDataSet", "DESeqTransform"),
        "write.csv(assay({0}), {1})",
    ),
    "SingleCellExperiment": "write.csv(assay(aggregateAcrossCells({0}, {0}$sample)), {1})",
    "phyloseq": "write.csv(otu_table({0}), {1})",
}


def read(request: Request) -> pd.DataFrame:
    """Return the object that the path names, or the one table.

    As an outcome file, a workspace with X, Y and fold ids gives the vectors along its matrix.
    """
    source = request.source
    objects, classes = _objects(source)
    tables = [name for name, value in objects.items() if np.ndim(value) == 2]
    tables = [name for name in tables if classes[name] != "table"] or tables
    unread = [name for name, kind in classes.items() if name not in objects and kind in _EXPORTS]
    for name in unread:
        if source.part == name or not (source.part or tables):
            command = _EXPORTS[classes[name]].format(name, "'features.csv'")
            raise not_read(source, f"an R object of class {classes[name]}", f"In R, run: {command}")
    if not objects and (kinds := " and ".join(sorted(set(classes.values()) - {""}))):
        raise not_read(source, f"R data of class {kinds}", "Save a data frame or matrix from it.")
    if source.part or len(tables) != 1:
        name = source.choose(list(objects), "object")
        return _table(name, objects[name], source)
    table = _table(tables[0], objects[tables[0]], source)
    vectors = {name: v for name, v in objects.items() if np.shape(v) == (len(table),)}
    if request.measurements or not vectors or isinstance(objects[tables[0]], pd.DataFrame):
        return table
    ids = table.iloc[:, 0]
    columns = {
        name: vector.to_pandas().reindex(ids).to_numpy() if hasattr(vector, "coords") else vector
        for name, vector in vectors.items()
    }
    return pd.DataFrame({ROW_NAMES: ids, **columns})


def _objects(source: Source) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the vectors, matrices and data frames, and the class of every object.

    Each is converted alone, so that a function or a model beside them does no harm.
    """
    from rdata import conversion, parser

    check_unpacked(source)
    constructors = {
        **conversion.DEFAULT_CLASS_MAP,
        "data.frame": _data_frame,
        "Date": lambda days, _: _times(days, "D"),
        "POSIXct": lambda seconds, _: _times(seconds, "s"),
        "dgCMatrix": lambda matrix, _: _dense(matrix, source),
    }
    objects, classes = {}, {}
    with readable(source, "R data"), warnings.catch_warnings(action="ignore"):
        parsed = parser.parse_file(source.file)

        def convert(node: Any) -> Any:
            return conversion.convert(
                node, constructors, default_encoding=parsed.extra.encoding or "utf-8"
            )

        saved = _pairs(parsed.object) or {source.stem: parsed.object}
        for name, node in _members(saved, convert):
            attributes = _pairs(node.attributes)
            classes[name] = str(convert(attributes["class"])[0]) if "class" in attributes else ""
            if "dimnames" in attributes:  # A table's two dimensions may both be called "".
                attributes["dimnames"].attributes = None
            if node.info.type.name in ("LGL", "INT", "REAL", "STR") or _is_table(node, convert):
                objects[name] = convert(node)
    return objects, classes


def _pairs(node: Any) -> dict[str, Any]:
    """Return the items of a pair list, which is how R stores a workspace and attributes."""
    items = {}
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        items[symbol.value.value.decode(errors="replace")], node = node.value
    return items


def _members(saved: dict[str, Any], convert: Any) -> Iterator[tuple[str, Any]]:
    """Put the members of a named list in its place, unless it is a table or a fitted model."""
    for name, node in saved.items():
        names = _pairs(node.attributes).get("names")
        is_list = node.info.type.name == "VEC" and names and not _is_table(node, convert)
        if is_list and "call" not in (members := convert(names).tolist()):
            yield from zip(members, node.value, strict=True)
        else:
            yield name, node


def _is_table(node: Any, convert: Any) -> bool:
    kinds = _pairs(node.attributes).get("class")
    return kinds is not None and not {"data.frame", "dgCMatrix"}.isdisjoint(convert(kinds))


def _data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    """Spread a column that is a matrix, as `scale()` and `Surv()` make, and drop one of lists."""
    from rdata.conversion import dataframe_constructor

    flat = {}
    for name, column in columns.items():
        if isinstance(column, list | dict):
            continue
        if np.ndim(column) == 1:
            flat[name] = column.to_numpy() if hasattr(column, "coords") else column
            continue
        for label, values in _labelled(column).items():
            flat[name if column.shape[1] == 1 else f"{name}.{label}"] = values.to_numpy()
    return dataframe_constructor(flat, attributes)


def _labelled(matrix: Any) -> pd.DataFrame:
    return matrix.to_pandas() if hasattr(matrix, "to_pandas") else pd.DataFrame(matrix)


def _times(numbers: Any, unit: Any) -> Any:
    return pd.to_datetime(np.ma.filled(np.ma.asarray(numbers, float), np.nan), unit=unit).array


def _dense(matrix: Any, source: Source) -> Any:
    from scipy.sparse import csc_array
    from xarray import DataArray

    shape = tuple(map(int, matrix.Dim))
    check_size(shape[0] * shape[1], sources.MAX_CELLS, "cells", source)
    sparse = csc_array((matrix.x, matrix.i, matrix.p), shape)
    sparse.check_format()
    names = matrix.Dimnames
    names = list(names.values()) if isinstance(names, dict) else names
    named = len(names) == 2 and all(side is not None for side in names)
    return DataArray(sparse.toarray(), names) if named else sparse.toarray()


def _table(name: str, value: Any, source: Source) -> pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        if value.index.equals(pd.RangeIndex(1, len(value) + 1)):
            return value.reset_index(drop=True)
        # Numbers may be ids, or the rows left by a subset. Unnamed, they yield to a column of ids.
        return with_row_names(value, "" if value.index.dtype.kind in "iu" else "row name")
    if value.ndim > 2 or len(getattr(value, "coords", ())) < value.ndim:
        raise DataError(
            f"{source.file}: object {name!r} lacks names, so it cannot be joined to anything. "
            "Save a data frame, a named vector, or a matrix with row and column names."
        )
    frame = value.to_pandas().rename_axis(index=None)
    return (
        with_row_names(frame.to_frame(name), "name") if value.ndim == 1 else with_row_names(frame)
    )
