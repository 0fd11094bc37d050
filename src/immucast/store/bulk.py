"""Finding a folder's bulk files, and reading an assay's file in batches."""

import csv
import json
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from isal import igzip
from isal.igzip_lib import IsalError

from immucast.errors import DataError, a_few, counted
from immucast.io.atomic import file_hash
from immucast.io.tables import read_table, to_numbers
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
BLOCK_BYTES, LONGEST_LINE = 4 << 20, 1 << 16
BATCH_ROWS = 1 << 17


@dataclass(frozen=True, slots=True)
class BulkFile:
    """A table's file. One whose name gives no `cohort` may hold several."""

    path: Path
    table: str
    cohort: str | None
    source: Origin


class NotPlainError(Exception):
    """A file needs more care than the streaming reader takes."""


def find_files(folder: Path, assays: Mapping[str, Assay]) -> tuple[list[BulkFile], list[str]]:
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
    return found, [note] if others else []


def split_name(stem: str, tables: Collection[str]) -> tuple[str, str | None] | None:
    """Return the longest table name that a file's name ends with, and the cohort before it."""
    words = stem.split("_")
    for start in range(len(words)):
        if (table := table_name("_".join(words[start:]))) in tables:
            return table, cohort_name("_".join(words[:start])) or None
    return None


def read_text(path: Path, known: tuple[str, ...], required: tuple[str, ...]) -> pd.DataFrame:
    """Read a whole file as text, by line number, with its columns under their present names."""
    if ".json" in map(str.lower, path.suffixes):
        try:
            with pa.input_stream(path) as stream:
                rows = json.loads(stream.read(), parse_int=str, parse_float=str)
            table = pd.DataFrame(list(map(dict, rows)), range(1, len(rows) + 1)).astype("str")
        except (ValueError, TypeError, OSError, RecursionError) as error:
            raise DataError(f"{path}: this is not a JSON array of rows: {error}.") from error
    else:
        table = read_table(path)
    table.columns = column_names([str(name) for name in table.columns], known)
    if table.columns.str.lower().has_duplicates:
        repeated = table.columns[table.columns.str.lower().duplicated()]
        raise DataError(f"{path}: column {repeated[0]!r} occurs twice. Remove or rename one.")
    if absent := [name for name in required if name not in table]:
        raise DataError(
            f"{path} has no column {a_few(absent)}. Its columns are {a_few(table.columns, 10)}."
        )
    for name in required:
        if table[name].isna().any():
            line = table.index[table[name].isna()][0]
            raise DataError(f"{path}, line {line}: {name} is empty. Fill it or remove the row.")
        if name in ("subject_id", "specimen_id"):
            table[name] = whole_ids(table[name])
    return table


def careful_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    """Read an assay's file whole, in any form that the reader of users' tables takes."""
    table = read_text(path, (*assay.key, *assay.numbers), ("specimen_id", *assay.feature))
    if not set(assay.values) & set(table):
        raise DataError(
            f"{path} has no column {' or '.join(map(repr, assay.values))}. "
            f"Its columns are {a_few(table.columns, 10)}."
        )
    columns = {
        name: pa.array(to_numbers(table, name, path), from_pandas=True)
        if name in assay.numbers
        else pa.array(table[name].fillna("").tolist(), pa.string()).dictionary_encode()
        for name in table
    }
    yield from pa.table(columns).to_batches(BATCH_ROWS)


def plain_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    """Stream a file as a program writes it: Parquet, or a header line and tabs or commas."""
    read = parquet_batches if path.suffix.lower() == ".parquet" else text_batches
    try:
        yield from read(path, assay)
    except (  # type: ignore[misc]
        pa.ArrowException,
        OSError,
        EOFError,
        IsalError,
        UnicodeDecodeError,
        csv.Error,
    ) as error:
        raise NotPlainError(str(error)) from error


def parquet_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        schema = plain_schema(file.schema_arrow.names, assay)
        for batch in file.iter_batches(BATCH_ROWS):
            columns = [
                column.cast(pa.string()).fill_null("").dictionary_encode()
                if field.type == TEXT
                else column.cast(field.type)
                for column, field in zip(batch.columns, schema, strict=True)
            ]
            yield pa.record_batch(columns, schema=schema)


def text_batches(path: Path, assay: Assay) -> Iterator[pa.RecordBatch]:
    """Parse the next blocks in a thread while the caller writes. Arrow's own stream holds 32."""
    with (
        igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file,
        ThreadPoolExecutor(1) as parser,
    ):
        header = file.readline(LONGEST_LINE).decode("utf-8-sig")
        delimiter = "\t" if "\t" in header else ","
        schema = plain_schema(next(csv.reader([header], delimiter=delimiter), []), assay)
        parsing: deque[Future[pa.Table]] = deque()
        while block := file.read(BLOCK_BYTES) + file.readline(LONGEST_LINE):
            parsing.append(parser.submit(parse_block, block, schema, delimiter))
            if len(parsing) > 2:
                yield from parsing.popleft().result().to_batches()
        for table in parsing:
            yield from table.result().to_batches()


def parse_block(block: bytes, schema: pa.Schema, delimiter: str) -> pa.Table:
    """One look at the whole block spares Arrow from checking each cell for quotes and UTF-8."""
    return arrow_csv.read_csv(
        pa.BufferReader(block),
        arrow_csv.ReadOptions(column_names=schema.names, use_threads=False, block_size=len(block)),
        arrow_csv.ParseOptions(delimiter=delimiter, quote_char='"' if b'"' in block else False),
        arrow_csv.ConvertOptions(
            column_types=schema, null_values=MISSING, check_utf8=not block.isascii()
        ),
    )


def plain_schema(header: list[str], assay: Assay) -> pa.Schema:
    names = column_names(header, (*assay.key, *assay.numbers))
    distinct = all(names) and len({name.lower() for name in names}) == len(names)
    if not (
        distinct and {"specimen_id", *assay.feature} <= {*names} and {*assay.values} & {*names}
    ):
        wanted = ("specimen_id", *assay.feature, assay.values[0])
        raise NotPlainError(f"the first line must name the columns {a_few(wanted)} once each")
    return pa.schema({name: pa.float64() if name in assay.numbers else TEXT for name in names})
