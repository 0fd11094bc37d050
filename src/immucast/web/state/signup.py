"""Whether and how visitors may make a team on the site, and whom they can ask."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Any, Literal

import sqlalchemy as sa

from immucast.errors import DataError, counted
from immucast.notes import setting
from immucast.web.state import schema, teams
from immucast.web.state.database import writing
from immucast.web.state.schema import now

Mode = Literal["closed", "approval", "code", "open"]
EMAIL = re.compile(r"[^\s@<>?&,]{1,64}@[^\s@<>?&,]{1,200}\.\w{2,30}")
LONGEST_CONTACT = 200
DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class SignUp:
    """The organiser's terms. Every team has a quota, so new teams are limited too."""

    mode: Mode = "closed"
    contact: str = ""
    code_sha256: str = ""
    most_teams: int = 200
    teams_per_address: int = 3

    @property
    def contact_link(self) -> str:
        if re.fullmatch(r"https?://\S+", self.contact):
            return self.contact
        return f"mailto:{found[0]}" if (found := EMAIL.search(self.contact)) else ""


@dataclass(frozen=True, slots=True)
class Applicant:
    team: str
    email: str
    code: str
    network: str


def read_signup(connection: sa.Connection) -> SignUp:
    row = connection.execute(schema.signup.select()).first()
    return SignUp(**row._mapping) if row else SignUp()


def change_signup(engine: sa.Engine, **changes: Any) -> tuple[SignUp, str | None]:
    """Change the terms that are not None. Naming the mode `code` gives a new invitation code."""
    changes = {name: value for name, value in changes.items() if value is not None}
    code = secrets.token_hex(8) if changes.get("mode") == "code" else None
    if code:
        changes["code_sha256"] = teams.digest(code)
    with writing(engine) as connection:
        terms = replace(read_signup(connection), **changes)
        if len(terms.contact) > LONGEST_CONTACT or not terms.contact.isprintable():
            raise DataError(f"A contact is one line of up to {LONGEST_CONTACT} characters.")
        if terms.mode != "closed" and not terms.contact.strip():
            raise DataError(
                f"Teams need someone to ask. Give {setting('contact')}, an e-mail or web address."
            )
        connection.execute(schema.signup.delete())
        connection.execute(schema.signup.insert().values(asdict(terms)))
    return terms, code


def sign_up(engine: sa.Engine, applicant: Applicant) -> str:
    """Make a visitor's team, and return its first token."""
    name, email = teams.checked_name(applicant.team), applicant.email.strip()
    if not (EMAIL.fullmatch(email) and email.isprintable()):
        raise DataError("Give an e-mail address at which the organiser can reach your team.")
    with writing(engine) as connection:
        terms = read_signup(connection)
        if terms.mode == "closed":
            raise DataError("The organiser makes the teams on this site. Ask for a token.")
        if terms.mode == "code" and teams.digest(applicant.code.lower()) != terms.code_sha256:
            raise DataError("That invitation code is not valid. Ask the organiser for it.")
        if teams.known_as(connection, name):
            raise DataError(f"There is a team {name!r} already. Choose another name, or sign in.")
        check_limits(terms, applicant, teams.read_teams(connection))
        standing = "waiting" if terms.mode == "approval" else "approved"
        origin = {"email": email, "network": applicant.network, "signed_up": now()}
        connection.execute(schema.team.insert().values(name=name, standing=standing, **origin))
        return teams.add_token(connection, name)


def check_limits(terms: SignUp, applicant: Applicant, known: Sequence[teams.Team]) -> None:
    recent = [team for team in known if team.signed_up and now() - team.signed_up < DAY]
    if sum(team.network == applicant.network for team in recent) >= terms.teams_per_address:
        raise DataError(
            f"One network address may make {counted(terms.teams_per_address, 'team')} in 24 "
            "hours. Try again tomorrow, or ask the organiser."
        )
    if mailbox(applicant.email) in {mailbox(team.email) for team in known if team.email}:
        raise DataError(
            "That e-mail address has a team already. Sign in with its token, or ask the "
            "organiser for a new one."
        )
    places = sum(bool(team.signed_up) and team.standing != "excluded" for team in known)
    if places >= terms.most_teams:
        raise DataError("All places for teams are taken. Ask the organiser for one.")


def mailbox(email: str) -> str:
    """Ignore what many providers ignore: case, a `+tag` and dots before the @."""
    user, _, domain = email.strip().casefold().partition("@")
    return f"{user.partition('+')[0].replace('.', '')}@{domain}"
