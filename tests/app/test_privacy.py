"""Who is let in, and what users' text can do, over plain HTTP."""

import stat

import httpx
import pytest

from immucast.app.gate import Tokens


def test_nothing_is_served_without_the_token(app):
    run = app.new_run({"a.csv": "sample,x\nS1,1\n"})
    with httpx.Client(base_url=app.url, trust_env=False) as stranger:
        for path in ("/", "/?token=wrong", "/?token=é", "/static/app.js", run, f"{run}/zip"):
            assert stranger.get(path).status_code == 403
        assert stranger.post(f"{run}/delete").status_code == 403
    assert app.client.get(f"{run}/files/data/a.csv").text == "sample,x\nS1,1\n"


def test_the_cookie_goes_to_no_address_that_a_stranger_knows(app):
    (cookie,) = app.client.cookies.jar
    assert len(cookie.path) > 16 and app.url.endswith(cookie.path)
    refused = app.client.get(app.link.partition("?")[0], headers={"Accept": "text/html"})
    assert refused.status_code == 403 and cookie.path not in f"{refused.text}{refused.headers}"


def test_the_link_that_opens_the_browser_works_once():
    tokens = Tokens()
    once = tokens.once
    assert [tokens.admit(one) for one in (once, once, "", tokens.printed)] == [1, 0, 0, 1]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ],
)
def test_another_site_is_refused_even_with_the_cookie(app, headers):
    cookie = {"Cookie": app.client.build_request("GET", "/").headers["Cookie"]}
    for method, path in (("GET", "/"), ("POST", "/runs")):
        assert app.client.request(method, path, headers=cookie).status_code == 200
        assert app.client.request(method, path, headers=cookie | headers).status_code == 403


def test_the_folder_is_private_and_pages_are_not_cached(app):
    assert stat.S_IMODE(app.home.stat().st_mode) == 0o700
    assert app.client.get("/").headers["Cache-Control"] == "no-store"


def test_names_and_cells_stay_text_and_files_stay_in_their_folder(app):
    tag = "<img src=x onerror=alert(1)>"
    names = {
        "../../up.csv": "up.csv",
        "C:\\Users\\me\\win.csv": "win.csv",
        "/tmp/root.csv": "root.csv",
        ".hidden.csv": "hidden.csv",
        "nul.csv": "_nul.csv",
        "a\x00\r\nb#1.csv": "ab_1.csv",
        f"{tag}.csv": "_img src=x onerror=alert(1)_.csv",
        "é" * 300 + ".csv": "é" * 73 + ".csv",
    }
    run = app.new_run(dict.fromkeys(names, f"sample,{tag}\n{tag},1\nS2,{tag}\n"))
    assert {file.name for file in (app.folder(run) / "data").iterdir()} == set(names.values())
    assert app.add(run, "..", "x").status_code == 400
    listed = app.client.post(f"{run}/rename", data={"name": tag}).text
    for page in (listed, app.settled(run), app.submit(run, "check", target=tag, only=tag)):
        assert "&lt;img src=x" in page
        assert tag not in page


def test_only_a_runs_own_files_are_sent_and_no_upload_is_shown_as_a_page(app):
    run = app.new_run({"report.html": "<script>alert(1)</script>"})
    outside = app.home.parent / "outside.txt"
    outside.write_text("private")
    (app.folder(run) / "data" / "link.txt").symlink_to(outside)
    for name in ("%2e%2e/%2e%2e/outside.txt", outside, "data/link.txt", ".steps/survey.json"):
        assert app.client.get(f"{run}/files/{name}").status_code == 404
    assert app.client.post("/runs/%2e%2e/delete").status_code == 404
    sent = app.client.get(f"{run}/files/data/report.html?show=1")
    assert sent.headers["Content-Disposition"].startswith("attachment")
