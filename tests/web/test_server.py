"""`immucast serve` as a process on loopback."""

import html
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from queue import Queue
from threading import Barrier, Event

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error

from immucast.web.custodian import Custodian
from immucast.web.publication import Publication
from immucast.web.state.contests import open_contest
from immucast.web.state.database import open_database
from immucast.web.state.teams import issue_token
from tests.longitudinal import contents, loaded, rewrite
from tests.web.site import API, bearer, filled, serving, submit, tomorrow


@pytest.fixture(scope="module")
def running(tmp_path_factory, booster_store, booster_files):
    """A server, and a team's token."""
    folder = tmp_path_factory.mktemp("server")
    options = ("--store", booster_store.root, "--challenge", booster_files / "challenge.toml")
    with (
        serving(folder, *options, "--rate-limit", 100) as server,
        open_database(str(folder / "immucast-server.sqlite")) as engine,
    ):
        yield server, issue_token(engine, "Team")[1]


def kept(client, token):
    entries = client.get(f"{API}/submissions", headers=bearer(token)).json()
    assert [entry["number"] for entry in entries] == list(range(1, len(entries) + 1))
    return {entry["file_name"]: entry["number"] for entry in entries}


def test_simultaneous_uploads_keep_the_quota_and_survive_a_kill(
    engine, database, booster_store, booster_challenge, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # A killed server cannot tidy up.
    open_contest(engine, booster_challenge, tomorrow(), quota=20)
    eager, modest, late = (issue_token(engine, name)[1] for name in "ABC")
    options = ("--store", booster_store.root, "--database", database)
    senders, together, enough = [eager] * 35 + [modest] * 15, Barrier(50), Event()
    acknowledged = {eager: {}, modest: {}, late: {}}
    with serving(tmp_path, *options) as server, ThreadPoolExecutor(50) as pool:
        content = filled(server.client)

        def send(token, name):
            reply = submit(server.client, token, content, name)
            if reply.status_code == 201:
                acknowledged[token][name] = reply.json()["number"]
            return reply.status_code

        def send_together(number):
            together.wait()
            return send(senders[number], f"{number}.tsv")

        def send_until_killed(number):
            with suppress(httpx.TransportError):
                send(late, f"{number}.tsv")
            if len(acknowledged[late]) >= 3:
                enough.set()

        statuses = list(pool.map(send_together, range(50)))
        assert sorted(statuses[:35]) == [201] * 20 + [409] * 15
        assert statuses[35:] == [201] * 15
        ended = pool.map(send_until_killed, range(20))
        assert enough.wait(60)
        server.process.kill()
        list(ended)
    with serving(tmp_path, *options) as server:
        assert kept(server.client, eager) == acknowledged[eager]
        assert kept(server.client, modest) == acknowledged[modest]
        assert kept(server.client, late).items() >= acknowledged[late].items()
        for number in acknowledged[late].values():
            reply = server.client.get(f"{API}/submissions/{number}", headers=bearer(late))
            assert reply.content == content


@pytest.mark.parametrize("way", [[], ["--api"]], ids=["bulk", "api"])
def test_fetch_gets_back_what_was_published(
    running, cli, booster_store, booster_challenge, tmp_path, way
):
    cli("data", "fetch", "cmipb", "--url", running[0].url, "--out", tmp_path / "files", *way)
    fetched = loaded(tmp_path / "files", tmp_path / "store")
    assert contents(fetched) == contents(booster_challenge.view(booster_store))


def test_the_ten_lines_make_an_entry_even_where_ids_have_leading_zeros(
    cli, booster_files, tmp_path, monkeypatch, capsys
):
    files = shutil.copytree(booster_files, tmp_path / "files")
    for path in (*files.glob("*_subject.tsv"), *files.glob("*_specimen.tsv")):
        rewrite(path, lambda table: table.assign(subject_id=table["subject_id"].str.zfill(3)))
    store = loaded(files, tmp_path / "store")
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path, "--store", store.root, "--challenge", files / "challenge.toml") as site:
        page = site.client.get("/learn/first-submission").text
        code = html.unescape(re.search(r'language-python">(.*?)</code>', page, re.DOTALL)[1])
        assert len(code.splitlines()) == 10
        monkeypatch.setenv("TOKEN", cli("host", "token", "Team").out.strip())
        exec(code, {})
    assert "'final': True" in capsys.readouterr().out


def test_behind_a_proxy_the_rate_is_each_clients_own(running):
    def status(*chain):
        headers = {"X-Forwarded-For": ", ".join(chain)}
        return running[0].client.get("/static/mark.svg", headers=headers).status_code

    # Only the last address is the proxy's own word.
    assert [status(f"198.51.100.{n}", "192.0.2.1") for n in range(101)] == [200] * 100 + [429]
    assert status("192.0.2.2") == 200


def test_schemathesis_finds_no_server_error(running):
    server, token = running
    schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
    schema.validate()
    operations, statuses = [result.ok() for result in schema.get_all_operations()], set()
    assert len(operations) > 20
    for operation in operations:
        valid, invalid = (
            operation.as_strategy(generation_mode=m) for m in schemathesis.GenerationMode
        )

        @settings(max_examples=8, suppress_health_check=list(HealthCheck), database=None)
        @given(valid | invalid)
        def holds(case):
            if "challenge" in (case.path_parameters or {}):
                case.path_parameters["challenge"] = "simulated"
            reply = case.call_and_validate(headers=bearer(token), checks=[not_a_server_error])
            statuses.add(reply.status_code)

        holds()
    assert statuses >= {200, 400, 404, 422}


def test_a_wrong_start_gets_one_message(cli, booster_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "either --demo" in cli("serve", fails=True).err
    assert "not a store" in cli("serve", "--store", "none", "--port", 0, fails=True).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = cli("serve", "--demo", "--port", taken.getsockname()[1], fails=True).err
    assert "another --port" in said
    assert not list(tmp_path.iterdir())


def test_the_downloads_are_described_after_a_change_before_anyone_asks(
    tmp_path, booster_store, booster_challenge, monkeypatch
):
    prepared = Queue()
    monkeypatch.setattr("immucast.web.custodian.WATCH_SECONDS", 0.01)
    monkeypatch.setattr(Publication, "prepare", lambda public, sets: prepared.put((public, sets)))
    with (
        open_database(str(tmp_path / "db"), create=True) as engine,
        closing(Custodian(booster_store.root, engine)) as custodian,
    ):
        custodian.watcher.start()
        assert prepared.get(timeout=60)[1] == [None]
        open_contest(engine, booster_challenge, tomorrow())
        public, sets = prepared.get(timeout=60)
    assert (public.withheld, sets) == (("2022",), [booster_challenge])
    assert prepared.empty()
