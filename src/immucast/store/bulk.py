"""Finding a folder's bulk files, and reading an assay's file in batches."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from immucast.errors import DataError, a_few, counted
from immucast.io.atomic import file_hash
from immucast.io.tables import read_table, to_numbers
from immucast.notes import Note
from immucast.store.layout import (
    DECLARATIONS,
    EXPORT_NOTE,
    KEYS,
    Assay,
    cohort_name,
    column_names,
    table_name,
    whole_ids,
)
from immucast.store.manifest import MANIFEST, Origin

TABLE_FILE = re.compile(r"(?i)(.+?)\.(?:(?:tsv|csv|txt|json)(?:\.gz)?|parquet|xlsx)")
MISSING = ["", "NA", "N/A", "nan", "NaN", "NULL", "null"]
TEXT = pa.dictionary(pa.int32(), pa.string())
LARGE_FILE, BLOCK_BYTES, LONGEST_HEADER = 20 << 20, 2 << 20, 1 << 16
BATCH_ROWS = 1 << 17


@dataclass(frozen=True, slots=True)
class BulkFile:
    """A table's file. One whose name gives no `cohort` may hold several."""

    path: Path
    table: str
    cohort: str | None
    source: Origin


def find_files(folder: Path, assays: Mapping[str, Assay]) -> tuple[list[BulkFile], list[Note]]:
    """Return the files named `<cohort>_<table>` or `<table>`, and a note on the others."""
    found, others = [], []
    now = datetime.now(UTC).isoformat(timespec="seconds")
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        match = TABLE_FILE.fullmatch(path.name)
        if not match or any(word.startswith((".", "~$")) for word in relative.parts):
            continue
        marks = product(relative.parents[:-1], (MANIFEST, EXPORT_NOTE))
        if any((folder / inner / mark).exists() for inner, mark in marks):
            continue  # A store and its exports may lie in the folder that it is loaded from.
        if named := split_name(match[1], assays.keys() | KEYS.keys()):
            found.append(BulkFile(path, *named, Origin(relative.as_posix(), file_hash(path), now)))
        else:
            others.append(relative)
    if not found:
        raise DataError(
            f"{folder} holds no bulk files. They are named <cohort>_<table>.tsv, such as "
            "2020LD_subject.tsv, 2020LD_specimen.tsv and 2020LD_plasma_ab_titer.tsv."
        )
    note = (
        f"Left out {counted(len(others), 'file')} of no known table: {a_few(others)}. "
        f"Declare an assay of your own in {DECLARATIONS}."
    )
    return found, [Note("left-out", note)] if others else []


def split_name(stem: str, tables: Collection[str]) -> tuple[str, str | None] | None:
    """Return the longest table name that a file's name ends with, and the cohort before it."""
    words = stem.split("_")
    for start in range(len(words)):
        if (table := table_name("_".join(words[start:]))) in tables:
            return table, cohort_name("_".join(words[:start])) or None
    return None


def read_whole(
    path: Path, known: tuple[str, ...], required: tuple[str, ...], **options: Any
) -> pd.DataFrame:
    """Read a whole file as text, by line number, with its columns under their present names."""
    if ".json" in map(str.lower, path.suffixes):
        try:
            with unpacked(path) as stream:
                rows = json.loads(stream.read(), parse_int=str, parse_float=str)
            table = pd.DataFrame(list(map(dict, rows)), range(1, len(rows) + 1)).astype("str")
        except (ValueError, TypeError, OSError, RecursionError) as error:
            raise DataError(f"{path}: this is not a JSON array of rows: {error}.") from error
    else:
        table = read_table(path, **options)
    table.columns = present_names(list(map(str, table.columns)), known, required, path)
    for name in required:
        if table[name].isna().any():
            line = table.index[table[name].isna()][0]
            raise DataError(f"{path}, line {line}: {name} is empty. Fill it or remove the row.")
        if name in ("subject_id", "specimen_id"):
            table[name] = whole_ids(table[name])
    return table


def read_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    """Yield an assay's rows: Parquet and large text as a stream, the rest as any user's table."""
    suffixes = {suffix.lower() for suffix in path.suffixes}
    try:
        if ".parquet" in suffixes:
            yield from parquet_batches(path, assay)
        elif suffixes & {".xlsx", ".json"}:
            yield from table_batches(path, assay)
        elif len(start := first_bytes(path, LARGE_FILE + 1)) > LARGE_FILE:
            yield from text_batches(path, assay)
        elif len(start[:LONGEST_HEADER].strip().splitlines()) != 1:  # A header alone has no rows.
            yield from table_batches(path, assay)
    except (pa.ArrowException, OSError, UnicodeDecodeError, csv.Error) as error:
        raise DataError(
            f"{path}: {error}. The file must be complete, and text over 20 MB must have one header "
            "line, tabs or commas between its columns and numbers with a decimal point."
        ) from error


def unpacked(path: Path) -> pa.NativeFile:
    """isal is faster, but Arrow can crash at exit if it gives up a Python stream midway."""
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def first_bytes(path: Path, count: int) -> bytes:
    with unpacked(path) as stream:
        return bytes(stream.read(count))


def table_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    known, required = (*assay.key, *assay.numbers), ("specimen_id", *assay.feature)
    table = read_whole(path, known, required, missing=("",))  # An antigen may be called NA.
    schema = assay_schema(list(table), assay, path)
    columns = [
        pa.array(table[field.name].fillna("")).cast(pa.string()).dictionary_encode()
        if field.type == TEXT
        else pa.array(to_numbers(table, field.name, path), from_pandas=True)
        for field in schema
    ]
    yield from pa.table(columns, schema=schema).to_batches(BATCH_ROWS)


def parquet_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        schema = assay_schema(file.schema_arrow.names, assay, path)
        for batch in file.iter_batches(BATCH_ROWS):
            columns = [
                column.cast(pa.string()).fill_null("").dictionary_encode()
                if field.type == TEXT
                else column.cast(field.type)
                for column, field in zip(batch.columns, schema, strict=True)
            ]
            yield pa.record_batch(columns, schema=schema)


def text_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    header = first_bytes(path, LONGEST_HEADER).splitlines()[0].decode("utf-8-sig")
    delimiter = "\t" if "\t" in header else ","
    names = next(csv.reader([header], delimiter=delimiter), [])
    schema = assay_schema([name or f"column {n}" for n, name in enumerate(names, 1)], assay, path)
    yield from arrow_csv.open_csv(
        unpacked(path),
        arrow_csv.ReadOptions(column_names=schema.names, skip_rows=1, block_size=BLOCK_BYTES),
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(column_types=schema, null_values=MISSING),
    )


def assay_schema(header: list[str], assay: Assay, path: Path) -> pa.Schema:
    names = present_names(
        header, (*assay.key, *assay.numbers), ("specimen_id", *assay.feature), path
    )
    if not {*assay.values} & {*names}:
        raise no_column(" or ".join(map(repr, assay.values)), names, path)
    return pa.schema({name: pa.float64() if name in assay.numbers else TEXT for name in names})


def present_names(
    header: list[str], known: tuple[str, ...], required: tuple[str, ...], path: Path
) -> list[str]:
    """Return the columns' present names. Refuse a repeated column or an absent one."""
    names = pd.Index(column_names(header, known), dtype=str)
    if len(repeated := names[names.str.lower().duplicated()]):
        raise DataError(f"{path}: column {repeated[0]!r} occurs twice. Remove or rename one.")
    if absent := [name for name in required if name not in names]:
        raise no_column(a_few(absent), names, path)
    return list(names)


def no_column(wanted: str, names: Iterable[str], path: Path) -> DataError:
    return DataError(f"{path} has no column {wanted}. Its columns are {a_few(names, 10)}.")
