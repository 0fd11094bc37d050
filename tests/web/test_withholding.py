"""Nothing that the site says depends on the withheld rows."""

import html
import io
import re
import shutil
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from immucast.errors import DataError
from immucast.simulate.longitudinal import write_longitudinal_study
from immucast.store.layout import ASSAYS, GENE_ID, GENES, PLANNED_DAY
from immucast.store.load import load
from immucast.store.store import Store
from immucast.web.app import ROUTERS, create_app
from immucast.web.postgrest import COMPARISONS
from immucast.web.state import contests
from immucast.web.state.database import open_database
from immucast.web.state.teams import issue_token
from tests.longitudinal import loaded, read_tsv, rewrite
from tests.web.site import API, PAGE, bearer, filled, form_key, frame, sign_in, submit, tomorrow

MARK, SECRET = "987654", "PLANTED"
# The clock, and each site's own random keys.
VARYING = re.compile(
    rb'"received":"[^"]*"|\d+ \w+ \d{4}, \d\d:\d\d UTC|"deadline":"[^"]*"|name="csrf" value="\w+"'
)


@pytest.fixture(scope="module")
def planted(booster_files, tmp_path_factory):
    """The same study, but for the test cohort's values, features and visits after vaccination.

    Its subject table has a column of outcomes, too.
    """
    folder = shutil.copytree(booster_files, tmp_path_factory.mktemp("planted") / "files")
    specimens = read_tsv(folder / "2022LD_specimen.tsv")
    later = specimens.loc[specimens[PLANNED_DAY] > 0, "specimen_id"].astype(str).tolist()
    gone, moved = later[::7], later[1]

    def plant_visits(table):
        table.loc[table["specimen_id"].isin(later), "specimen_type"] = SECRET
        table.loc[table["specimen_id"] == moved, PLANNED_DAY] = MARK
        return table[~table["specimen_id"].isin(gone)]

    rewrite(folder / "2022LD_specimen.tsv", plant_visits)
    rewrite(folder / "2022LD_subject.tsv", lambda table: table.assign(titre=f"{MARK}.5"))
    for name, assay in ASSAYS.items():

        def plant(table, assay=assay):
            table = table[~table["specimen_id"].isin(gone)].copy()
            hidden = table["specimen_id"].isin(later)
            for column in assay.values:
                table.loc[hidden, column] = [f"{MARK}.{n}" for n in range(hidden.sum())]
            if "unit" in table:
                table.loc[hidden, "unit"] = f"NPX {SECRET}"
            return pd.concat([table, table[hidden][-1:].assign(**{assay.feature[0]: SECRET})])

        rewrite(folder / f"2022LD_{name}.tsv", plant)
    return loaded(folder, folder.with_name("store"), force=True)


@contextmanager
def site_on(store, database, challenge=None):
    with open_database(str(database), create=True) as engine:
        if challenge:
            contests.open_contest(engine, challenge, tomorrow())
        with TestClient(create_app(store.root, engine), follow_redirects=False) as client:
            yield client, engine


def readings(client, store):
    """Yield addresses for every reading route. The planted `store` names the secrets."""
    yield from ("/", "/docs", "/api", "/openapi.json", "/learn", "/downloads/index.json", "/none")
    yield from ("/challenges", "/api/challenges", "/challenges/none", "/learn/none", "/api/none")
    for page in ("/downloads", "/learn"):
        yield page
        yield from sorted(set(re.findall(rf'href="({page}/[^"]+)"', client.get(page).text)))
    yield from (f"/downloads/{name}" for name in ("store.json", "..%2Fstore.json", "answers.tsv"))
    for end in ("", "/template.tsv", "/submissions", "/submissions/1", "/leaderboard"):
        yield API + end
    for end in (
        "",
        "/sign-up",
        "/sign-in",
        "/entries",
        "/entries/1",
        "/leaderboard",
        "/leaderboard.csv",
        "/scores.csv",
        "/heatmap.svg",
    ):
        yield PAGE + end
    for end in ("", ".csv"):
        yield from (f"/explore{end}?q={text}" for text in ("", "i", SECRET))
        yield f"/explore/cohorts{end}"
        yield from (f"/explore/assays{end}?cohort={name}" for name in ("", "2022", "1999"))
        for assay in store.assays:
            features = store.features(assay).index
            secret, known = (features[features.str.contains(SECRET) == b][0] for b in (True, False))
            yield f"/explore{end}?assay={assay}"
            yield f"/explore/time-course{end}?assay={assay}&feature={secret}"
            for split, values in (("cohort", "measured"), ("sex", "fold_change")):
                chosen = f"assay={assay}&feature={known}&split={split}&values={values}"
                yield f"/explore/time-course{end}?{chosen}"
            for y, day in ((known, 14), (known, 30), (known, MARK), (secret, 0)):
                yield f"/explore/compare{end}?x={assay}:{known}&y={assay}:{y}&y_day={day}"
    hidden = store.parts("specimen", ["2022"])[-1].specimens
    for table in store.tables:
        yield from (f"/api/{table}", f"/api/v5/{table}?offset=20", f"/api/{table}?select=none")
        yield f"/api/{table}?titre=gt.0"
        yield f"/api/{table}?specimen_id=in.({','.join(hidden)})"
        for column, kind in store.withhold(["2022"]).columns(table).items():
            yield from (f"/api/{table}?order={column}.{way}&limit=3" for way in ("asc", "desc"))
            tests = [f"{op}.{SECRET if kind == 'VARCHAR' else MARK}" for op in COMPARISONS]
            tests += ["like.*PLANT*", "ilike.*plant*"] if kind == "VARCHAR" else ["not.is.null"]
            for test in tests:
                yield f"/api/{table}?{column}={test}&limit=3"


def writings(client, token):
    good = filled(client)
    for content in (good, good.replace(b"\n3", b"\n9", 1), good.splitlines()[0], b"x"):
        yield submit(client, token, content)
    yield client.post(f"{API}/submissions/1/final", headers=bearer(token))
    yield sign_in(client, token)
    key = {"csrf": form_key(client)}
    for content in (good, b"x"):
        yield client.post(f"{PAGE}/entries", data=key, files={"file": ("a.tsv", content)})
    for form in ("entries/2/final", "sign-up", "demo-deadline"):
        yield client.post(f"{PAGE}/{form}", data=key)


def walk(client, engine, store):
    token = issue_token(engine, "Team")[1]
    replies = list(writings(client, token))
    for number, address in enumerate(readings(client, store)):
        accept = ("text/csv", "text/html", "application/json")[number % 3]
        headers = {"Accept": accept, "Prefer": "count=exact", **bearer(token)}
        replies.append(client.get(address, headers=headers))
    return [*replies, client.post(f"{PAGE}/sign-out", data={"csrf": form_key(client)})]


def said(reply):
    clocked = ("last-modified", "set-cookie", "content-length")
    headers = {name: value for name, value in reply.headers.items() if name not in clocked}
    return reply.status_code, headers, VARYING.sub(b"", reply.content)


def test_no_reply_depends_on_the_withheld_rows(booster_store, planted, booster_challenge, tmp_path):
    with ExitStack() as stack:
        sites = [
            stack.enter_context(site_on(store, tmp_path / f"{n}.db", booster_challenge))
            for n, store in enumerate((booster_store, planted))
        ]
        plain, marked = (walk(*site, planted) for site in sites)
        for one, other in zip(plain, marked, strict=True):
            assert said(one) == said(other), one.url
            assert other.status_code < 500
            if not re.search(f"{MARK}|{SECRET}", str(other.url)):
                assert not re.search(f"{MARK}\\.|{SECRET}".encode(), other.content), other.url

        answered = {(reply.request.method, reply.url.path) for reply in marked}
        for route in (route for router in ROUTERS for route in router.routes):
            assert any(m in route.methods and route.path_regex.match(p) for m, p in answered), route
        listed = sites[0][0].app.openapi()["paths"]
        assert {*listed} <= {route.path for router in ROUTERS for route in router.routes}

        # After the deadline the scores differ, and still no value is public.
        address = f"/api/{GENES}?order=tpm.desc&limit=5"
        for _, engine in sites:
            contests.close_contest(engine, "simulated")
        boards = [client.get(f"{API}/leaderboard") for client, _ in sites]
        assert boards[0].json() != boards[1].json()
        assert MARK + "." not in boards[1].text
        assert sites[0][0].get(address).text == sites[1][0].get(address).text

        # The comparison can fail: a release shows what was planted.
        client, engine = sites[1]
        contests.release(engine, "simulated")
        assert MARK in client.get(address).text
        assert MARK in client.get(f"/downloads/2022_{GENES}.tsv").text
        assert SECRET in client.get(f"/api/gene?select={GENE_ID}").text
        assert SECRET in client.get("/explore.csv").text


def unpacked(reply):
    """Return what a reply holds, as text."""
    content = io.BytesIO(reply.content)
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            return b"".join(map(archive.read, archive.namelist())).decode()
    return pd.read_parquet(content).to_csv() if reply.content[:4] == b"PAR1" else reply.text


def crawl(client):
    """Follow every link from the home page. Return their number, and those that leak."""
    seen, waiting, showing = set(), {"/"}, set()
    while waiting:
        seen.add(address := waiting.pop())
        reply = client.get(address.replace("?limit=10", ""))
        assert reply.status_code == 200, address
        if re.search(f"{MARK}|{SECRET}", unpacked(reply)):
            showing.add(address)
        if "text/html" in reply.headers["Content-Type"]:
            links = re.findall(r'(?:href|src)="([^"#]+)', reply.text)
            waiting |= set(map(html.unescape, links)) - seen
    assert all(address.startswith("/") for address in seen)
    return len(seen), showing


def test_a_crawl_of_the_whole_site_finds_no_planted_value(planted, booster_challenge, tmp_path):
    with site_on(planted, tmp_path / "db", booster_challenge) as (client, engine):
        count, showing = crawl(client)
        assert count > 300 and showing == set()
        # The crawl can fail: after a release, the same reading finds them.
        contests.close_contest(engine, "simulated")
        contests.release(engine, "simulated")
        for address in ("/api/subject", f"/downloads/2022_{GENES}.parquet", "/explore/assays"):
            assert MARK in unpacked(client.get(address)), address
        assert SECRET in unpacked(client.get("/downloads/simulated_day0.zip"))


def test_a_subject_column_is_public_once_a_challenge_declares_it(
    planted, booster_challenge, tmp_path
):
    with site_on(planted, tmp_path / "db", booster_challenge) as (client, engine):
        assert "titre" not in client.get("/api/subject").text
        contests.open_contest(engine, replace(booster_challenge, columns={"titre": "Titre"}))
        assert MARK in client.get("/api/subject").text
        assert MARK in client.get(f"{API}/template.tsv").text


def last_days(client):
    table = frame(client.get("/explore/time-course.csv?assay=antibodies&feature=IgG_PT"))
    return table.groupby("cohort")["planned_day"].max().to_dict()


def test_a_restart_without_the_challenge_or_the_database_gives_nothing_away(
    booster_store, booster_challenge, tmp_path
):
    for challenge in (booster_challenge, None):
        with site_on(booster_store, tmp_path / "db", challenge) as (client, _):
            assert last_days(client) == {2020: 30, 2021: 30, 2022: 0}
    with site_on(booster_store, tmp_path / "other") as (client, _):
        assert last_days(client) == {2020: 0, 2021: 0, 2022: 0}


def test_a_cohort_loaded_while_the_server_runs_shows_its_baseline_only(
    booster_files, booster_challenge, tmp_path
):
    skipped = shutil.ignore_patterns("2022*")
    store = loaded(shutil.copytree(booster_files, tmp_path / "a", ignore=skipped), tmp_path / "s")
    with site_on(store, tmp_path / "db", booster_challenge.with_cohorts(test="2021")) as (
        client,
        _,
    ):
        assert last_days(client) == {2020: 30, 2021: 0}
        load(booster_files, store.root)
        assert last_days(client) == {2020: 30, 2021: 0, 2022: 0}
        (store.root / "store.json").write_text("damaged")
        assert last_days(client) == {2020: 30, 2021: 0, 2022: 0}


def test_a_store_that_is_gone_gets_503_without_its_path(booster_store, tmp_path):
    store = Store.open(shutil.copytree(booster_store.root, tmp_path / "store"))
    with site_on(store, tmp_path / "db") as (client, _):
        shutil.rmtree(store.root)
        for address in (f"/api/{GENES}", f"/downloads/2020_{GENES}.tsv"):
            reply = client.get(address)
            assert reply.status_code == 503 and tmp_path.name not in reply.text


@pytest.fixture(scope="module")
def other_store(tmp_path_factory):
    """Another study, with the same cohorts' names."""
    folder = tmp_path_factory.mktemp("other")
    write_longitudinal_study(folder / "files", seed=2, subjects=12, genes=12)
    return loaded(folder / "files", folder / "store")


def test_another_study_does_not_inherit_what_was_published(
    cli, database, booster_files, booster_store, other_store, tmp_path, monkeypatch
):
    monkeypatch.setenv("IMMUCAST_DATABASE", database)
    opening = ("host", "open", "--challenge", booster_files / "challenge.toml", "--store")
    cli(*opening, booster_store.root)
    for command in (opening, ("serve", "--port", 0, "--store")):
        assert "new --database" in cli(*command, other_store.root, fails=True).err
    cli(*opening, loaded(booster_files, tmp_path / "loaded-afresh").root)
    said = cli("host", "adopt", "--store", other_store.root).out
    assert "'2020', '2021' are public" in " ".join(said.split())
    cli(*opening, other_store.root)
    cli(*opening, booster_store.root, fails=True)


def test_a_running_server_takes_up_another_study_only_when_told(
    cli, booster_store, booster_challenge, other_store, tmp_path
):
    store = Store.open(shutil.copytree(booster_store.root, tmp_path / "store"))
    with site_on(store, tmp_path / "db", booster_challenge) as (client, engine):
        contests.close_contest(engine, "simulated")

        def shown():
            return [client.get(a).text for a in (f"/api/{GENES}?limit=9", f"{API}/leaderboard")]

        before = shown()
        shutil.copytree(other_store.root, store.root, dirs_exist_ok=True)
        assert shown() == before
        cli("host", "adopt", "--store", store.root, "--database", tmp_path / "db")
        assert not {*shown()} & {*before}


def test_real_responses_are_not_public_because_a_rehearsals_were(
    cli, booster_store, booster_challenge, booster_files, tmp_path
):
    files = shutil.copytree(booster_files, tmp_path / "files")
    for path in files.glob("2022LD_*"):
        if path.stem.removeprefix("2022LD_") in booster_store.assays:
            header, *rows = path.read_text().splitlines()
            path.write_text("\n".join([header, *reversed(rows), ""]))
    rehearsal = loaded(files, tmp_path / "store")
    with site_on(rehearsal, tmp_path / "db", booster_challenge) as (client, engine):
        contests.close_contest(engine, "simulated")
        contests.release(engine, "simulated")
        assert last_days(client)[2022] > 0
    options = ("--store", booster_store.root, "--database", tmp_path / "db")
    assert "has seen none" in " ".join(cli("serve", "--port", 0, *options, fails=True).err.split())
    cli("host", "adopt", *options)
    with site_on(booster_store, tmp_path / "db") as (client, _):
        assert last_days(client)[2022] > 0


def test_a_database_that_has_published_nothing_serves_any_study(
    booster_store, other_store, tmp_path
):
    for store in (booster_store, other_store):
        with site_on(store, tmp_path / "db") as (client, _):
            assert last_days(client) == {2020: 0, 2021: 0, 2022: 0}


def test_one_challenge_cannot_give_away_another(site, booster_challenge):
    engine, client = site.engine, site.client
    for train, test, cause in [(["2022"], "2023", "withholds"), (["2020"], "2021", "are public")]:
        with pytest.raises(DataError, match=cause):
            contests.open_contest(
                engine, replace(booster_challenge, name="b", train=train, test=test)
            )
    contests.open_contest(engine, replace(booster_challenge, name="twin"), tomorrow())
    contests.close_contest(engine, "simulated")
    assert "twin" in client.get(f"{API}/leaderboard").json()["message"]
    for give_away in (
        lambda: contests.release(engine, "simulated"),
        lambda: contests.publish(engine, ["2022"]),
    ):
        with pytest.raises(DataError, match="still open"):
            give_away()
    contests.close_contest(engine, "twin")
    assert client.get(f"{API}/leaderboard").status_code == 200
    assert last_days(client)[2022] == 0
    contests.release(engine, "twin")
    assert last_days(client)[2022] == 30


def test_before_the_deadline_no_request_opens_a_withheld_file(
    booster_store, booster_challenge, tmp_path
):
    """So not even the time that a reply takes can depend on one."""
    root = shutil.copytree(booster_store.root, tmp_path / "store")
    store = type(booster_store).open(root)
    with site_on(store, tmp_path / "db", booster_challenge) as (client, engine):
        for part in store.manifest.parts:
            if part.cohort == "2022" and part.post_vaccination:
                for path in (root / "parts").glob(f"{part.id}.*"):
                    path.write_bytes(b"unreadable")
        statuses = [reply.status_code for reply in writings(client, issue_token(engine, "A")[1])]
        assert statuses == [201, 422, 422, 422, 200, 303, 303, 422, 303, 400, 403]
        for start, end in product((API, PAGE), ("", "/leaderboard")):
            assert client.get(start + end).status_code in (200, 403)
