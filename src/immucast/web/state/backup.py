"""Backups. Whichever database the server uses, a backup is one SQLite file."""

from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from immucast.errors import DataError
from immucast.io.atomic import atomic_file
from immucast.notes import setting
from immucast.web.state import schema
from immucast.web.state.database import open_database, shown, writing


def back_up(address: str, path: Path) -> int:
    """Copy a database, which may be in use, into a new file. Return its number of entries."""
    if path.exists():
        raise DataError(f"{path} exists, and a backup replaces nothing. Give a new name.")
    with (
        open_database(address) as source,
        atomic_file(path) as temporary,
        open_database(str(temporary), create=True) as target,
    ):
        return copy(source, target)


def restore(path: Path, address: str) -> int:
    """Copy a backup into a new or empty database. Return its number of entries."""
    if not path.is_file():
        raise DataError(f"{path} is not a file. Name one that `immucast host backup` wrote.")
    with open_database(str(path), upgrade=False) as backup, TemporaryDirectory() as folder:
        # A backup of an earlier format stays as it is, and a copy of it is migrated.
        with backup.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (scratch := f"{folder}/{path.name}",))
        with open_database(scratch) as source, open_database(address, create=True) as target:
            return copy(source, target)


def copy(source: sa.Engine, target: sa.Engine) -> int:
    with source.connect() as old, writing(target) as new:
        # All tables are read as they stood at one moment.
        if source.name == "sqlite":
            old.exec_driver_sql("BEGIN")
        else:
            old.execution_options(isolation_level="REPEATABLE READ")
        for table in schema.metadata.sorted_tables:
            if new.execute(table.select().limit(1)).first():
                raise DataError(f"{shown(target)} is in use. Give a new {setting('database')}.")
            rows = old.execute(table.select().execution_options(yield_per=20))
            for some_rows in rows.mappings().partitions():
                new.execute(table.insert(), [dict(row) for row in some_rows])
        return new.execute(sa.select(sa.func.count()).select_from(schema.entry)).scalar_one()
