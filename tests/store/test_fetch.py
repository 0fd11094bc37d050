"""Downloads, against a server on loopback that imitates CMI-PB's as its clients describe it."""

import csv
import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlsplit

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.errors import DataError
from immucast.store import download
from immucast.store.fetch import BULK, SECOND, THIRD, records
from immucast.store.layout import ANTIBODIES, CELLS
from immucast.workflows.fetch import fetch_cmipb, fetch_ltp
from tests.longitudinal import contents, loaded

ROW_CAP = 300


class Handler(BaseHTTPRequestHandler):
    """Serves `files` with ranges, and `tables` as PostgREST does. `faults` strike in turn."""

    def do_GET(self):
        site, url = self.server, urlsplit(self.path)
        path = unquote(url.path)
        site.requests.append((path, self.headers["Range"]))
        fault = site.faults[path].pop(0) if site.faults.get(path) else None
        if isinstance(fault, int):
            self.reply(fault, b"", {"Retry-After": "0"})
        elif path in site.files:
            body, status = site.files[path], 200
            tag = f'"{hashlib.sha256(body).hexdigest()}"'
            if self.headers["Range"] and self.headers["If-Range"] == tag:
                body, status = body[int(self.headers["Range"][6:-1]) :], 206
            self.reply(status, body, {"ETag": tag}, cut=fault == "cut")
        elif path in site.tables:
            self.reply(200, self.page(site.tables[path], dict(parse_qsl(url.query))), {})
        else:
            self.reply(404, b"", {})

    def page(self, table, query):
        start, limit = int(query.pop("offset", 0)), min(int(query.pop("limit")), ROW_CAP)
        order = query.pop("order", None)
        for column, wanted in query.items():
            table = table[table[column].isin(next(csv.reader([wanted[4:-1]])))]
        table = table.sort_values(order.split(",")) if order else table.sample(frac=1)
        rows = table[start : start + limit]
        return rows.to_csv(index=False).rstrip().encode() if len(rows) else b"\n"

    def reply(self, status, body, headers, cut=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(download, "FIRST_PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.tables, server.faults, server.requests = {}, {}, {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def publish(site, folder, under):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    site.files |= {f"/{under}/{name}": content for name, content in files.items()}
    return files


def fetched(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.suffix != ".md"}


@pytest.mark.parametrize(
    ("release", "folder"), [(None, f"{THIRD}/training_dataset"), ("2", f"{SECOND}/training_data")]
)
def test_official_files_are_found_under_any_of_their_names(
    site, one_cohort, tmp_path, release, folder
):
    (one_cohort / f"2020LD_{CELLS}.tsv").rename(one_cohort / "2020LD_cytof.tsv")
    files = publish(site, one_cohort, f"{BULK}/{folder}")
    fetch_cmipb(tmp_path / "out", site.url, release=release)
    assert fetched(tmp_path / "out") == files


@pytest.fixture
def listed(site, one_cohort):
    files = publish(site, one_cohort, "downloads")
    site.files["/downloads/index.json"] = json.dumps({"files": sorted(files)}).encode()
    return files


def test_a_broken_connection_and_a_busy_server_are_retried_from_where_they_stopped(
    site, listed, tmp_path
):
    name = f"2020LD_{ANTIBODIES}.tsv"
    site.faults[f"/downloads/{name}"] = [503, "cut", 429, "cut"]
    steps = []
    fetch_cmipb(tmp_path / "out", site.url, progress=lambda *step: steps.append(step))
    assert fetched(tmp_path / "out") == listed
    ranges = [wanted for path, wanted in site.requests if path.endswith(name)]
    assert ranges[:3] == [None, None, f"bytes={len(listed[name]) // 2 - 1}-"]
    assert (name, len(listed[name]), len(listed[name])) in steps


@pytest.mark.parametrize("changed", [False, True])
def test_a_second_run_resumes_unless_the_file_has_changed(site, listed, tmp_path, changed):
    name = "2020LD_specimen.tsv"
    site.faults[f"/downloads/{name}"] = ["cut", *[500] * download.ATTEMPTS]
    with pytest.raises(DataError, match="again to resume"):
        fetch_cmipb(tmp_path / "out", site.url)
    assert fetched(tmp_path / "out") == {}
    if changed:
        listed[name] = site.files[f"/downloads/{name}"] = listed[name].replace(b"Blood", b"Plasma")
    site.requests.clear()
    fetch_cmipb(tmp_path / "out", site.url)
    assert fetched(tmp_path / "out") == listed
    assert dict(site.requests)[f"/downloads/{name}"]
    assert not (tmp_path / "out/.partial").exists()


def test_the_api_is_paged_past_its_row_cap_and_resumed(site, one_cohort, tmp_path):
    names = {"subject": "subject", "specimen": "specimen", ANTIBODIES: "ab_titer", CELLS: CELLS}
    for table, name in names.items():
        rows = pd.read_csv(one_cohort / f"2020LD_{table}.tsv", sep="\t", dtype=str)
        site.tables[f"/api/v2/{name}"] = rows
    assert len(site.tables["/api/v2/ab_titer"]) > 3 * ROW_CAP
    site.faults[f"/api/v2/{CELLS}"] = [None, None, 403]
    with pytest.raises(DataError, match="403 Forbidden"):
        fetch_cmipb(tmp_path / "out", site.url, api=True, release="v2")
    site.requests.clear()
    fetch_cmipb(tmp_path / "out", site.url, api=True, release="v2")
    assert site.requests.count(("/api/v2/ab_titer", None)) == 1
    ours, theirs = loaded(tmp_path / "out", tmp_path / "a"), loaded(one_cohort, tmp_path / "b")
    assert contents(ours) == contents(theirs)


@given(st.lists(st.lists(st.text('a,"\n ', min_size=1), min_size=2, max_size=2), max_size=5))
def test_a_page_has_as_many_records_as_rows(rows):
    assert len(records(pd.DataFrame(rows).to_csv(index=False, header=False).encode())) == len(rows)


def test_a_listed_name_cannot_leave_the_folder(site, tmp_path):
    site.files["/downloads/index.json"] = b'{"files": ["../subject.tsv"]}'
    with pytest.raises(DataError, match="plain file names"):
        fetch_cmipb(tmp_path / "out", site.url)


@pytest.mark.parametrize("api", [False, True])
def test_a_site_without_the_data_leaves_no_folder(site, tmp_path, api):
    with pytest.raises(DataError, match="Found no"):
        fetch_cmipb(tmp_path / "out", site.url, api)
    assert not (tmp_path / "out").exists()


def test_ltp_comes_in_measured_units_ready_for_fit(site, data, tmp_path):
    site.files["/ltp.rda"] = (data / "ltp/test_data.rda").read_bytes()
    for name in fetch_ltp(tmp_path, f"{site.url}/ltp.rda").files:
        ours, theirs = pd.read_csv(tmp_path / name), pd.read_csv(data / "ltp" / name)
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, atol=1e-9)


def test_another_file_than_the_authors_is_refused(site, tmp_path):
    site.files["/ltp.rda"] = b"something else"
    with pytest.raises(DataError, match="checksum differs"):
        fetch_ltp(tmp_path / "out", f"{site.url}/ltp.rda")


def test_a_download_does_not_replace_a_simulated_study(site, booster_files, tmp_path):
    folder = shutil.copytree(booster_files, tmp_path / "study")
    site.files["/downloads/index.json"] = b'{"files": ["gene.tsv"]}'
    site.files["/downloads/gene.tsv"] = b"versioned_ensembl_gene_id\n"
    with pytest.raises(DataError, match="another command"):
        fetch_cmipb(str(folder), site.url)
    assert fetched(folder) == fetched(booster_files)


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [
        ("7", 7),
        ("Wed, 21 Oct 2015 07:28:30 GMT", 30),
        ("Wednesday, 21-Oct-15 07:28:05 GMT", 5),
        ("Wed, 21 Oct 2015 07:00:00 GMT", 0),
        ("soon", 0.5),
    ],
)
def test_retry_after_is_seconds_or_a_date(asked, seconds):
    headers = {"Retry-After": asked, "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}
    assert download.asked_pause(headers, 0.5) == seconds
