"""Writing a store's raw tables and its matrices as files."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from immucast.errors import import_extra
from immucast.io.output import guard_formula, write_table
from immucast.store.layout import DECLARATIONS, declarations
from immucast.store.store import Store

TEXT_TO_CHECK = r"^['\s=+\-@]|[\"\t\r\n,]"


def text_chunks(rows: pa.RecordBatchReader, delimiter: str = "\t") -> Iterator[bytes]:
    """Stream a table as text with a header. Cells that a spreadsheet would run are guarded."""
    names = [pa.array([name]) for name in rows.schema.names]
    yield as_text(pa.record_batch(names, names=rows.schema.names), delimiter)
    for batch in rows:
        yield as_text(batch, delimiter)


def as_text(batch: pa.RecordBatch, delimiter: str) -> bytes:
    quoting = "none"  # Arrow's "needed" quotes all text, so it is kept for batches that need it.
    for place, column in enumerate(batch.columns):
        if not pa.types.is_string(column.type):
            continue
        words = column.unique()
        if odd := words.filter(pc.match_substring_regex(words, TEXT_TO_CHECK)).to_pylist():
            guarded = pa.array([guard_formula(word) for word in words.to_pylist()], pa.string())
            column = guarded.take(pc.index_in(column, words))
            batch = batch.set_column(place, batch.schema.names[place], column)
            if set("".join(odd)) & {'"', "\r", "\n", delimiter}:
                quoting = "needed"
    sink = pa.BufferOutputStream()
    options = arrow_csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style=quoting
    )
    arrow_csv.write_csv(batch, sink, options)
    return bytes(sink.getvalue())


def write_rows(rows: pa.RecordBatchReader, path: Path) -> None:
    """Stream a table into a Parquet, TSV or CSV file; the last two may end in .gz."""
    if path.suffix == ".parquet":
        with pq.ParquetWriter(path, rows.schema) as writer:
            for batch in rows:
                writer.write_batch(batch)
        return
    with pa.output_stream(path) as file:
        for chunk in text_chunks(rows, "," if ".csv" in path.suffixes else "\t"):
            file.write(chunk)


def write_raw(
    store: Store, folder: Path, suffix: str, tables: Iterable[str], cohorts: Iterable[str]
) -> None:
    """Write bulk files, `<cohort>_<table>` and the lookup tables, that load into the same store."""
    cohorts = list(cohorts)
    for table in tables:
        if table not in store.assays and table not in ("subject", "specimen"):
            write_rows(store.stream(table), folder / f"{table}{suffix}")
        for cohort in (name for name in cohorts if store.parts(table, [name])):
            write_rows(store.stream(table, [cohort]), folder / f"{cohort}_{table}{suffix}")
    if text := declarations(store.assays):
        (folder / DECLARATIONS).write_text(text, encoding="utf-8")


def write_matrix(matrix: pd.DataFrame, path: Path) -> None:
    write_table(matrix.rename_axis(index="subject_id", columns=None).reset_index(), path)


def write_mudata(
    store: Store,
    matrices: Mapping[str, tuple[str, pd.DataFrame]],
    subjects: pd.DataFrame,
    path: Path,
) -> None:
    """Write a modality for each name's assay and matrix, annotated by `subjects`."""
    anndata, mudata = import_extra("anndata", "scverse"), import_extra("mudata", "scverse")

    def plain(frame: pd.DataFrame) -> pd.DataFrame:
        texts = frame.select_dtypes(exclude="number").columns
        frame = frame.assign(
            **{name: frame[name].astype(object).astype("category") for name in texts}
        )
        return frame.set_axis(frame.index.astype(object))

    # anndata writes only the text type that pandas had before 3.0, and mudata warns of its own
    # coming defaults.
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        modalities = {
            name: anndata.AnnData(
                matrix.to_numpy(copy=True),
                obs=plain(matrix[[]]),
                var=plain(store.features(assay).loc[matrix.columns, ["label"]]),
            )
            for name, (assay, matrix) in matrices.items()
        }
        study = mudata.MuData(modalities)
        study.obs = plain(subjects.reindex(study.obs_names))
        study.write(path)
