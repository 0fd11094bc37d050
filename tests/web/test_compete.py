"""Entries, tokens and forms. The `site` fixture runs each test on SQLite and on PostgreSQL."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pandas as pd
import pytest

from immucast.errors import DataError
from immucast.web.state import contests, entries, schema, teams
from immucast.workflows.score import score_submissions
from tests.web.site import (
    API,
    PAGE,
    QUOTA,
    bearer,
    filled,
    form_key,
    frame,
    sign_in,
    submit,
    tomorrow,
)


def finals(site, token):
    listed = site.client.get(f"{API}/submissions", headers=bearer(token)).json()
    return [entry["final"] for entry in listed]


def test_a_team_enters_within_its_quota_and_chooses_its_final_entry(site):
    token, good = site.token(), filled(site.client)
    refused = submit(site.client, token, good.replace(b"\n27\t", b"\n270\t"))
    assert refused.status_code == 422
    (problem,) = refused.json()["problems"]
    assert (problem["line"], problem["column"]) == (4, "subject_id")
    assert "'270' is not a subject" in problem["cause"]
    empty = submit(site.client, token, site.client.get(f"{API}/template.tsv").content)
    assert "no rank" in empty.json()["problems"][0]["cause"]

    first = submit(site.client, token, good).json()
    assert (first["number"], first["sha256"]) == (1, hashlib.sha256(good).hexdigest())
    site.enter(token, 1)
    assert finals(site, token) == [False, True]
    assert site.client.post(f"{API}/submissions/1/final", headers=bearer(token)).json()["final"]
    assert site.enter(token, 2).json()["number"] == QUOTA
    assert site.enter(token, 3).status_code == 409
    assert finals(site, token) == [True, False, False]
    assert site.client.get(f"{API}/submissions/1", headers=bearer(token)).content == good


def test_the_deadline_ends_entries_and_shows_the_scores_of_immucast_score(
    site, booster_store, booster_files, tmp_path
):
    for seed, team in enumerate(("A", "B")):
        token = site.token(team)
        gappy = frame(site.client.get(f"{API}/template.tsv"), sep="\t").assign(
            CCL3_day3=lambda t: t["age"][2:].rank()
        )
        content = filled(site.client) if seed else gappy[2:].to_csv(index=False).encode()
        (tmp_path / f"{team}.txt").write_bytes(content)
        assert submit(site.client, token, content).status_code == 201
    site.enter(token, 5)
    site.client.post(f"{API}/submissions/1/final", headers=bearer(token))
    for address in (f"{API}/leaderboard", f"{PAGE}/scores.csv", f"{PAGE}/heatmap.svg"):
        assert site.client.get(address).status_code == 403

    with site.engine.begin() as connection:
        contests.update(connection, "simulated", deadline=schema.now())
    assert site.enter(token).status_code == 409
    assert site.client.post(f"{API}/submissions/2/final", headers=bearer(token)).status_code == 409
    files, rules = sorted(tmp_path.glob("*.txt")), str(booster_files / "challenge.toml")
    expected = score_submissions(files, store=booster_store.root, challenge=rules).scores
    for name, table in (("scores", expected.table), ("leaderboard", expected.leaderboard)):
        served = frame(site.client.get(f"{PAGE}/{name}.csv"))
        assert served["submission"].tolist() == table["submission"].tolist()
        numbers = table.select_dtypes("number").astype(float)
        pd.testing.assert_frame_equal(served[numbers.columns].astype(float), numbers)
    assert "control: day 0" in site.client.get(f"{PAGE}/leaderboard").text


def test_no_team_reads_or_changes_anothers_entries(site):
    ours, theirs = site.token("Us"), site.token("Them")
    submit(site.client, theirs, filled(site.client), "their-file.tsv")
    site.enter(theirs, 1)
    client, headers = site.client, bearer(ours)
    sign_in(client, ours)
    assert client.get(f"{API}/submissions?team=Them", headers=headers).json() == []
    assert "their-file" not in client.get(PAGE).text
    for reply in (
        client.get(f"{API}/submissions/1", headers=headers),
        client.post(f"{API}/submissions/1/final", headers=headers),
        client.get(f"{PAGE}/entries/1"),
        client.post(f"{PAGE}/entries/1/final", data={"csrf": form_key(client)}),
    ):
        assert reply.status_code == 404
    site.enter(ours)
    client.post(f"{API}/submissions/1/final", headers=headers)
    assert finals(site, theirs) == [False, True]


def test_tokens_are_stored_hashed_and_revoking_ends_sessions_too(site):
    token = site.token("Team A")
    sign_in(site.client, token)
    session = site.client.cookies["immucast"]
    with site.engine.connect() as connection:
        stored = repr([connection.execute(t.select()).all() for t in schema.metadata.sorted_tables])
    assert token[4:] not in stored and session[4:] not in stored
    assert hashlib.sha256(token.encode()).hexdigest() in stored
    for wrong in (session, teams.digest(token), "x"):
        assert site.enter(wrong).status_code == 401
    assert site.client.get(f"{API}/submissions").status_code == 401  # The cookie is not enough.
    assert site.enter(token).status_code == 201

    teams.revoke_tokens(site.engine, " team  a")
    assert site.enter(token).status_code == 401
    assert site.client.get(f"{PAGE}/entries/1").status_code == 403
    assert sign_in(site.client, token).status_code == 403
    assert finals(site, site.token("TEAM A")) == [True]


def test_a_form_from_another_site_changes_nothing(site):
    client, token = site.client, site.token()
    earlier = form_key(client)
    assert "HttpOnly" in sign_in(client, token).headers["set-cookie"]
    key, file = form_key(client), {"file": ("a.tsv", filled(client))}
    for action in ("entries", "entries/1/final", "sign-out", "sign-in", "sign-up"):
        for csrf, headers in [
            ("", {}),
            (earlier, {}),
            (key, {"Origin": "https://example.org"}),
            (key, {"Sec-Fetch-Site": "same-site"}),
        ]:
            data = {"csrf": csrf, "token": token}
            reply = client.post(f"{PAGE}/{action}", data=data, files=file, headers=headers)
            assert reply.status_code == 403 and "set-cookie" not in reply.headers
    assert finals(site, token) == []
    own = {"Origin": "http://testserver"}
    assert client.post(f"{PAGE}/entries", data={"csrf": key}, files=file, headers=own).is_redirect
    client.post(f"{PAGE}/sign-out", data={"csrf": key})
    assert client.get(f"{PAGE}/entries/1").status_code == 403


def test_names_of_teams_and_files_stay_text(site):
    name = """=1+1<b>$x$'); DROP TABLE team;--"{{7*7}}"""
    token = site.token(name)
    assert submit(site.client, token, filled(site.client), "..\\<b>é\u202e.tsv").status_code == 201
    sign_in(site.client, token)
    given_back = site.client.get(f"{PAGE}/entries/1").headers["Content-Disposition"]
    assert given_back == 'attachment; filename="_b_.tsv"'
    contests.close_contest(site.engine, "simulated")
    for end in ("", "/leaderboard", "/heatmap.svg"):
        assert "=1+1&lt;b&gt;$x$" in site.client.get(PAGE + end).text
    assert f"'{name}" in frame(site.client.get(f"{PAGE}/leaderboard.csv"))["submission"].tolist()


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 61, "Control: day 0"])
def test_a_teams_name_is_short_printable_and_not_a_controls(client, name):
    with pytest.raises(DataError, match="ame"):
        teams.issue_token(client.app.state.engine, name)


def test_terms_change_only_while_that_is_fair(site, booster_challenge):
    engine, later = site.engine, tomorrow() + timedelta(days=1)
    contest = contests.open_contest(engine, booster_challenge, later)
    assert (contest.deadline, contest.quota) == (later, QUOTA)
    site.enter(site.token())
    with pytest.raises(DataError, match="has entries"):
        contests.open_contest(engine, booster_challenge.with_cohorts(train=["2020"]))
    with pytest.raises(DataError, match="has passed"):
        contests.open_contest(engine, booster_challenge, schema.now())
    arrived = entries.Upload("a.tsv", b"", schema.now())
    closed = contests.close_contest(engine, "simulated")
    assert contests.open_contest(engine, booster_challenge) == closed  # As on a restart.
    with pytest.raises(DataError, match="may have been seen"):
        contests.open_contest(engine, booster_challenge, later)
    # A file that arrived in time counts, though its turn came late.
    assert entries.add_entry(engine, "simulated", "Team A", arrived, pd.DataFrame(), []).number == 2


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2030-06-30", (6, 30, 23, 59, 59)),
        ("2030-06-30 UTC", (6, 30, 23, 59, 59)),
        ("2030-06-30 17:00 utc", (6, 30, 17, 0)),
        ("2030-06-30T17:00-07:00", (7, 1, 0, 0)),
    ],
)
def test_a_deadline_is_in_utc_unless_it_says_otherwise(text, meant):
    assert contests.read_deadline(text) == datetime(2030, *meant, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2030-06-30+02:00", "2030-06-30-07:00"])
def test_a_date_with_an_offset_is_not_taken_for_an_early_hour(text):
    with pytest.raises(DataError, match="not a time"):
        contests.read_deadline(text)


def test_an_upload_without_its_file_is_told_how_to_send_one(site):
    headers = bearer(site.token())
    for sent in ({"content": b"1"}, {"data": {"file": "a.tsv"}}, {"files": {"data": b"1"}}):
        reply = site.client.post(f"{API}/submissions", headers=headers, **sent)
        assert reply.status_code == 422 and "-F file=@entry.tsv" in reply.json()["message"]


def test_the_address_of_a_refused_form_leads_back_to_the_challenge(client):
    for form in ("entries", "sign-in"):
        assert client.get(f"{PAGE}/{form}").url.path == PAGE


def upload(client, content, name="a.tsv"):
    form = {"data": {"csrf": form_key(client)}, "files": {"file": (name, content)}}
    return client.post(f"{PAGE}/entries", follow_redirects=True, **form)


def words(reply):
    return " ".join(re.sub("<[^>]*>", " ", reply.text).split())


def test_the_same_file_twice_is_one_entry_even_at_the_end_of_the_quota(site):
    token = site.token()
    for seed in range(QUOTA):
        content = filled(site.client, seed)
        with ThreadPoolExecutor(2) as clicks:
            replies = clicks.map(partial(submit, site.client, token), [content] * 2)
        assert [reply.json()["number"] for reply in replies] == [seed + 1] * 2


def test_values_and_unknown_columns_are_refused_together_with_other_problems(site):
    table = frame(site.client.get(f"{API}/template.tsv"), sep="\t").drop(columns="CCL3_day3")
    table = table.assign(IgG_PT_day14=[3 + 4 * n for n in range(12)], mine=range(1, 13))
    table.loc[0, "subject_id"] = "nobody"
    reply = submit(site.client, site.token(), table.to_csv(index=False).encode())
    columns = {problem["column"] for problem in reply.json()["problems"]}
    assert columns == {"IgG_PT_day14", "mine", "subject_id"}


def test_the_list_of_entries_shows_what_each_lacks(site):
    sign_in(site.client, site.token())
    table = frame(site.client.get(f"{API}/template.tsv"), sep="\t")
    gappy = table[1:].assign(CCL3_day3=range(1, 12)).to_csv(index=False).encode()
    assert "valid and saved, but check these notes" in upload(site.client, gappy).text
    upload(site.client, filled(site.client))
    whole, lacking = words(site.client.get(PAGE)).split("a.tsv")[1:]
    assert "All tasks and subjects" in whole and "Skips" not in whole
    assert "Skips 5 tasks IgG_PT_day14," in lacking and "CCL3_day3," not in lacking
    assert f"Lacks ranks for 1 subject: {table['subject_id'][0]}" in lacking


def test_an_oversized_late_or_signed_out_upload_leads_back_to_the_challenge(site):
    client, good = site.client, filled(site.client)

    def refused(content):
        reply = upload(client, content)
        assert "Download the template" in reply.text and "a.tsv" not in reply.text
        return reply.status_code, re.search(r'role="alert">\s*<strong>(.{14})', reply.text)[1]

    assert refused(good) == (403, "You are signed")
    sign_in(client, site.token())
    assert refused(bytes(6 << 20)) == (413, "The upload is ")
    contests.close_contest(site.engine, "simulated")
    assert refused(good) == (409, "The challenge ")


def test_a_team_sees_its_own_row_and_scores(site):
    site.enter(site.token("Them"), 1)
    site.enter(token := site.token("Us"))
    contests.close_contest(site.engine, "simulated")
    assert "Your team" not in site.client.get(f"{PAGE}/leaderboard").text
    sign_in(site.client, token)
    text = words(site.client.get(f"{PAGE}/leaderboard"))
    assert "Us Your team" in text and text.count("Your team") == 1
    own = text.partition("Your scores")[2].partition("Task by task")[0].replace("−", "-")
    scores = frame(site.client.get(f"{PAGE}/scores.csv")).query("submission == 'Us'")
    assert len(scores) == 6
    assert all(f"{row.task} {row.spearman:z.2f}" in own for row in scores.itertuples())


def test_only_the_demonstrations_deadline_can_be_moved(client):
    fields = {"csrf": form_key(client), "close": "now"}
    assert client.post(f"{PAGE}/demo-deadline", data=fields).status_code == 403
    assert client.get(API).json()["open"]


def test_the_tasks_are_shown_with_their_columns_in_the_template(site, booster_challenge):
    tasks = (replace(booster_challenge.tasks[0], column="B1.1.a) Toxin"),)
    contests.open_contest(site.engine, replace(booster_challenge, tasks=tasks))
    assert "B1.1.a) Toxin" in site.client.get(PAGE).text
