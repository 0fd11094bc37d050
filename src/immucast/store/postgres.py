"""Writing a store into PostgreSQL, with its keys and references, in one transaction."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from immucast.errors import DataError, a_few, import_extra
from immucast.notes import setting
from immucast.progress import Progress, silent
from immucast.store.layout import KEYS
from immucast.store.store import Store
from immucast.store.views import literal, quoted

MARK = "Written by immucast data export"
TYPES = {"BIGINT": "bigint", "DOUBLE": "double precision", "BOOLEAN": "boolean", "DATE": "date"}
PARENTS = {key: table for table, key in KEYS.items()}


def write_database(store: Store, url: str, progress: Progress = silent) -> dict[str, int]:
    """Replace the tables of an earlier export, and no others. Return each table's rows."""
    psycopg = import_extra("psycopg", "postgres")
    if not url.startswith(("postgresql://", "postgres://")):
        raise DataError(
            f"{setting('to')} takes an address such as postgresql://user@host/database."
        )
    try:
        settings = {"connect_timeout": 10} | psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.Error:  # Its message would repeat the password.
        raise DataError(
            f"The address given as {setting('to')} is malformed. Percent-encode its password."
        ) from None
    counts = {}
    try:
        with psycopg.connect(**settings) as connection, connection.cursor() as cursor:
            drop_earlier_export(cursor, store.tables)
            for done, table in enumerate(store.tables):
                progress("Writing tables", done, len(store.tables))
                counts[table] = write_table(cursor, store, table)
    except psycopg.Error as error:
        raise DataError(f"PostgreSQL refused the export, and nothing changed: {error}") from None
    return counts


def drop_earlier_export(cursor: Any, tables: Iterable[str]) -> None:
    marks = dict(
        cursor.execute(
            "SELECT relname, obj_description(oid, 'pg_class') FROM pg_class "
            "WHERE relnamespace = to_regnamespace(quote_ident(current_schema()))"
        ).fetchall()
    )
    if foreign := [table for table in tables if marks.get(table, MARK) != MARK]:
        raise DataError(
            f"The database has {a_few(foreign)}, which immucast did not write and will not "
            "replace. Export into an empty database."
        )
    if ours := [quoted(name) for name, mark in marks.items() if mark == MARK]:
        cursor.execute(f"DROP TABLE {', '.join(ours)}")


def write_table(cursor: Any, store: Store, table: str) -> int:
    name, key = quoted(table), store.key(table)
    columns = store.columns(table)
    references = {
        column: PARENTS[column]
        for column in (("subject_id",) if table == "specimen" else key)
        if PARENTS.get(column, table) != table
    }
    columns = columns | {column: store.columns(to)[column] for column, to in references.items()}
    fields = ", ".join(f"{quoted(c)} {TYPES.get(kind, 'text')}" for c, kind in columns.items())
    cursor.execute(f"CREATE TABLE {name} ({fields})")
    cursor.execute(f"COMMENT ON TABLE {name} IS {literal(MARK)}")
    with cursor.copy(f"COPY {name} FROM STDIN (FORMAT csv, FREEZE)") as copy:
        for batch in store.stream(table):
            sink = pa.BufferOutputStream()
            arrow_csv.write_csv(batch, sink, arrow_csv.WriteOptions(include_header=False))
            copy.write(memoryview(sink.getvalue()))
    rows = int(cursor.rowcount)
    # An antibody's unit is part of its key and may be missing, which a primary key forbids.
    nullable = table in store.assays and store.assays[table].has_units
    rules = [f"ADD {'UNIQUE' if nullable else 'PRIMARY KEY'} ({', '.join(map(quoted, key))})"]
    rules += [
        f"ADD FOREIGN KEY ({quoted(c)}) REFERENCES {quoted(t)}" for c, t in references.items()
    ]
    cursor.execute(f"ALTER TABLE {name} {', '.join(rules)}")
    return rows
