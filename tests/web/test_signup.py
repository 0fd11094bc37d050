"""Making a team on the site, within the organiser's terms."""

import re

import pytest
from fastapi.testclient import TestClient

from immucast.web.state import contests, schema, signup, teams
from tests.web.site import API, PAGE, filled, form_key, submit

CONTACT = "help@example.org"


def join(site, name, email=None, address="192.0.2.1", code=""):
    """Sign up from a new browser."""
    browser = TestClient(site.client.app, client=(address, 1))
    fields = {"name": name, "email": email or f"{name}@example.org", "code": code}
    return browser.post(f"{PAGE}/sign-up", data=fields | {"csrf": form_key(browser)})


def token_in(reply):
    assert reply.status_code == 201, reply.text
    return re.search(r"imc_[\w-]+", reply.text)[0]


def refusal(reply):
    assert reply.status_code == 400
    return re.search(r'role="alert">\s*<strong>(.*?)</strong>', reply.text)[1]


def test_nobody_signs_up_until_the_organiser_allows_it_and_gives_a_contact(site, cli, database):
    assert "Make the team" not in site.client.get(PAGE).text
    assert "organiser makes the teams" in refusal(join(site, "Eager"))
    assert "--contact" in cli("host", "signup", "open", "--database", database, fails=True).err
    assert "Only you" in cli("host", "signup", "--contact", CONTACT, "--database", database).out
    for address in ("/", PAGE, "/learn", "/none"):
        page = site.client.get(address, headers={"Accept": "text/html"})
        assert f'href="mailto:{CONTACT}"' in page.text
    refusal(join(site, "Eager"))
    cli("host", "signup", "open", "--database", database)
    welcome = join(site, "Eager")
    assert welcome.headers["Cache-Control"] == "no-store" and "Filled template" in welcome.text
    assert site.enter(token_in(welcome)).status_code == 201
    assert "Eager@example.org" not in site.client.get(PAGE).text


def test_only_the_latest_invitation_code_opens_the_door(site, cli, database):
    command = ("host", "signup", "code", "--contact", CONTACT, "--database", database)
    old, new = (cli(*command).out.split()[-1] for _ in range(2))
    cli("host", "signup", "--most-teams", 9, "--database", database)
    for wrong in (old, ""):
        assert "code is not valid" in refusal(reply := join(site, "Guest", code=wrong))
    assert 'value="Guest@example.org"' in reply.text
    token_in(join(site, "Guest", code=f" {new.upper()} "))
    with site.engine.connect() as connection:
        assert new not in repr(connection.execute(schema.signup.select()).all())


def test_a_team_enters_and_is_scored_only_while_approved(site, cli, database):
    def scored():
        board = site.client.get(f"{API}/leaderboard").json()["leaderboard"]
        return [row["submission"] for row in board if not row["control"]]

    signup.change_signup(site.engine, mode="approval", contact=CONTACT)
    token = token_in(welcome := join(site, "Patient"))
    assert "Filled template" not in welcome.text
    assert "approved" in site.enter(token).json()["message"]
    status = cli("host", "status", "--database", database).out
    assert "Patient 1 0 waiting Patient@example.org 192.0.2.1" in " ".join(status.split())
    assert "made on the site" in cli("host", "token", "patient", "--database", database).err
    cli("host", "approve", "patient", "--database", database)
    assert site.enter(token).status_code == 201
    cli("host", "exclude", "patient", "--database", database)
    assert "excluded" in site.enter(token, 1).json()["message"]
    contests.close_contest(site.engine, "simulated")
    assert scored() == []
    cli("host", "approve", "patient", "--database", database)
    assert scored() == ["Patient"]


def test_more_teams_are_no_way_to_more_quota(site, monkeypatch):
    terms = {"most_teams": 4, "teams_per_address": 2}
    signup.change_signup(site.engine, mode="open", contact=CONTACT, **terms)
    theirs = site.token("Organiser's choice")
    assert "already" in refusal(join(site, " organiser's  CHOICE", "a@example.org"))
    assert "leaderboard" in refusal(join(site, "control: age", "a@example.org"))
    assert "e-mail" in refusal(join(site, "A", "nobody"))
    token_in(join(site, "A", "an.n@example.org", "2001:db8::1"))
    assert "has a team" in refusal(join(site, "B", "Ann+2@example.org"))
    token_in(join(site, "B", address="2001:db8::2"))
    assert "2 teams in 24 hours" in refusal(join(site, "C", address="2001:db8::3"))
    monkeypatch.setattr(signup, "now", lambda: schema.now() + signup.DAY)
    token_in(join(site, "C", address="2001:db8::3"))
    token_in(join(site, "D"))
    assert "places" in refusal(join(site, "E"))
    teams.set_standing(site.engine, "D", "excluded")
    token_in(join(site, "E"))
    assert submit(site.client, theirs, filled(site.client)).status_code == 201


@pytest.mark.parametrize(
    ("contact", "link"),
    [
        ("The data team <data@example.org>", "mailto:data@example.org"),
        ("https://example.org/forum", "https://example.org/forum"),
        ("javascript:alert(1)", ""),
    ],
)
def test_a_contact_is_a_link_only_to_mail_or_the_web(contact, link):
    assert signup.SignUp(contact=contact).contact_link == link
