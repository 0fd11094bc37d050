"""Opening the server's database, SQLite or PostgreSQL, at the present format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from immucast.errors import DataError, import_extra
from immucast.notes import setting

FORMAT = "2"
VERSION_TABLE = "immucast_format"
WRITE_LOCK = 0x696D6D75  # Any number that the writers agree on.
WAIT_SECONDS = 30


@contextmanager
def open_database(address: str, create: bool = False, upgrade: bool = True) -> Iterator[sa.Engine]:
    """Open a SQLite file or a `postgresql://` address. Only `create` starts a new database."""
    engine = new_engine(address, create)
    try:
        with engine.connect() as connection:
            found = stored_format(connection)
        if found is None and not create:
            raise absent(shown(engine))
        if upgrade and found != FORMAT:
            migrate(engine)
        yield engine
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        raise DataError(f"The database {shown(engine)} cannot be used: {cause}") from None
    finally:
        engine.dispose()


def absent(place: object) -> DataError:
    return DataError(
        f"There is no server database at {place}. Give the server's {setting('database')}, or "
        "start one with `immucast host open`."
    )


def shown(engine: sa.Engine) -> str:
    """Name a database without its password."""
    url = engine.url
    return str(url.database if engine.name == "sqlite" else url.set(engine.name, query={}))


def new_engine(address: str, create: bool) -> sa.Engine:
    if address.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        import_extra("psycopg", "postgres")
        try:
            url = sa.make_url(address).set(drivername="postgresql+psycopg")
        except (ValueError, sa.exc.ArgumentError):  # The message could repeat the password.
            raise DataError(
                f"{setting('database')} is malformed. Percent-encode its password."
            ) from None
        return sa.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10})
    address = address.removeprefix("sqlite:///")
    if "://" in address:
        raise DataError(f"{setting('database')} takes a file or postgresql://user@host/database.")
    path = Path(address).absolute()
    if not path.exists():
        if not create:
            raise absent(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(url, connect_args={"timeout": WAIT_SECONDS})
    sa.event.listen(engine, "connect", make_durable)
    return engine


def make_durable(connection: Any, record: object) -> None:
    connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")


def prepare_for_serving(engine: sa.Engine) -> None:
    """Let SQLite's readers go on while one request writes."""
    if engine.name == "sqlite":
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


@contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Give a transaction that no other writer overlaps, so what it checks stays true."""
    with engine.begin() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(WRITE_LOCK)))
        yield connection


def stored_format(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))


def migrate(engine: sa.Engine, revision: str = FORMAT) -> None:
    from alembic import command, config, util

    settings = config.Config()
    settings.set_main_option("script_location", "immucast.web.state:migrations")
    with writing(engine) as connection:
        settings.attributes["connection"] = connection
        try:
            command.upgrade(settings, revision)
        except util.CommandError:
            raise DataError(
                f"{shown(engine)} has server format {stored_format(connection)}, and this "
                f"immucast reads formats up to {FORMAT}. Upgrade immucast."
            ) from None
