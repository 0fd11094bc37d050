"""The database: its migrations, its stored format, backups and the organiser's commands."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fastapi.testclient import TestClient

from immucast.errors import DataError
from immucast.web.app import create_app
from immucast.web.state import backup, schema, signup, teams
from immucast.web.state.database import (
    FORMAT,
    VERSION_TABLE,
    migrate,
    new_engine,
    open_database,
    stored_format,
)
from tests.web.site import API, bearer

FIXTURES = Path(__file__).parents[1] / "fixtures"
ITS_TOKEN = "imc_of-the-simulated-fixture"


def everything(engine):
    with engine.connect() as connection:
        tables = schema.metadata.sorted_tables
        return [connection.execute(t.select().order_by(*t.primary_key)).all() for t in tables]


def test_the_migrations_build_the_present_schema(engine):
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert stored_format(connection) == FORMAT


def stored(folder, version):
    with closing(sqlite3.connect(path := folder / f"format-{version}")) as old:
        old.executescript((FIXTURES / f"server-{version}.sql").read_text())
    return path


def test_a_database_of_format_1_is_migrated_in_place_and_whole(database, tmp_path):
    old, live = new_engine(str(stored(tmp_path, 1)), False), new_engine(database, True)
    migrate(live, "1")
    (layout := sa.MetaData()).reflect(old)
    tables = [table for table in layout.sorted_tables if table.name != VERSION_TABLE]

    def rows(connection, table):
        return connection.execute(table.select().order_by(*table.primary_key)).mappings().all()

    with old.connect() as source, live.begin() as target:
        before = [rows(source, table) for table in tables]
        for table, some in zip(tables, before, strict=True):
            for row in some:
                target.execute(table.insert().values(dict(row)))
        assert stored_format(target) == "1"
    old.dispose(), live.dispose()
    with open_database(database) as engine, engine.connect() as connection:
        assert stored_format(connection) == FORMAT
        assert [rows(connection, table) for table in tables] == before
        assert teams.read_teams(connection) == [teams.Team("Fixture", "approved", None, None, None)]
        assert signup.read_signup(connection).mode == "closed"


def test_a_database_of_format_2_keeps_its_terms_of_sign_up(database, tmp_path):
    backup.restore(stored(tmp_path, 2), database)
    with open_database(database) as engine:
        signup.sign_up(engine, signup.Applicant("New", "new@example.org", "fixture", "192.0.2.2"))
        with engine.connect() as connection:
            assert signup.read_signup(connection).contact == "help@example.org"
            assert teams.find_team(connection, "Waiting").standing == "waiting"


@pytest.mark.parametrize("version", [1, 2])
def test_a_backup_of_any_format_serves_and_stays_as_it_was(
    database, booster_store, tmp_path, version
):
    before = (path := stored(tmp_path, version)).read_bytes()
    assert backup.restore(path, database) == 2
    assert path.read_bytes() == before
    with (
        open_database(database) as engine,
        TestClient(create_app(booster_store.root, engine)) as client,
    ):
        entries = client.get(f"{API}/submissions", headers=bearer(ITS_TOKEN)).json()
        assert [entry["final"] for entry in entries] == [True, False]
        board = client.get(f"{API}/leaderboard").json()["leaderboard"]
        assert [row["tasks"] for row in board if row["submission"] == "Fixture"] == [6]


def test_a_later_format_is_refused(engine, database):
    with engine.begin() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '99'")
    with pytest.raises(DataError, match=r"format 99.*Upgrade"), open_database(database):
        pass


def test_a_backup_of_a_running_site_restores_everything(site, database, cli, tmp_path):
    site.enter(site.token())
    signup.change_signup(site.engine, mode="code", contact="help@example.org")
    copy, new = tmp_path / "backup.sqlite", str(tmp_path / "new.sqlite")
    assert "1 submission" in cli("host", "backup", copy, "--database", database).out
    assert "replaces nothing" in cli("host", "backup", copy, "--database", database, fails=True).err
    assert "in use" in cli("host", "restore", copy, "--database", database, fails=True).err
    cli("host", "restore", copy, "--database", new)
    with open_database(new) as restored:
        assert everything(restored) == everything(site.engine)
    assert copy.stat().st_mode & 0o077 == 0


def test_an_organiser_runs_a_round(cli, database, booster_files, booster_store, monkeypatch):
    monkeypatch.setenv("IMMUCAST_DATABASE", database)
    assert "no server database" in cli("host", "token", "A", fails=True).err
    opening = ("host", "open", "--store", booster_store.root, "--challenge")
    assert "needs cohort '2023'" in cli(*opening, "cmipb-3", fails=True).err
    opening += (booster_files / "challenge.toml", "--deadline")
    assert "not a time" in cli(*opening, "01/02/2130", fails=True).err
    assert "until 30 June 2130, 23:59 UTC" in cli(*opening, "2130-06-30", "--quota", 2).out
    assert cli("host", "token", "Lab [b]").out.startswith("imc_")
    assert "'Lab [b]'" in cli("host", "revoke", "B", fails=True).err
    cli("host", "revoke", "lab [B]")
    assert "still open" in cli("host", "release", "simulated", fails=True).err
    cli("host", "close", "simulated")
    cli("host", "release", "simulated")
    status = " ".join(cli("host", "status").out.split())
    assert "public: 2020, 2021, 2022" in status and "Lab [b] 0 0" in status


def test_a_mistyped_task_is_pointed_out_on_opening(cli, booster_files, booster_store, tmp_path):
    text = (booster_files / "challenge.toml").read_text().replace('"Monocytes"', '"Monocyte"')
    (tmp_path / "typo.toml").write_text(text.replace("day = 14", "day = 41"))
    options = ("--store", booster_store.root, "--database", tmp_path / "db")
    said = cli("host", "open", "--challenge", tmp_path / "typo.toml", *options).out
    assert "no readout 'pbmc_cell_frequency:Monocyte'" in said
    assert "day 41, which IgG_PT_day14 asks for" in said and "CCL3" not in said
    assert str(tmp_path / "db") in said  # From the wrong folder, a deadline goes to a new database.


def test_an_unusable_database_gets_one_message_without_its_password(cli, tmp_path, postgres_url):
    (tmp_path / "notes.txt").write_text("These are not a database. " * 50)
    absent = postgres_url.replace("@", ":hush@") + "_absent"
    for address in (tmp_path / "notes.txt", absent, "mysql://a:hush@/b"):
        said = cli("host", "status", "--database", address, fails=True).err
        assert said.count("\n") == 1 and "hush" not in said


def test_a_mistaken_address_leaves_someone_elses_database_as_it_was(cli, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "theirs.sqlite")) as theirs:
        theirs.execute("CREATE TABLE theirs (x)")
    before = path.read_bytes()
    said = cli("host", "restore", path, "--database", tmp_path / "new", fails=True).err
    assert "no server database" in said
    assert path.read_bytes() == before
