"""Teams and their tokens. Only a token's hash is kept."""

import hashlib
import secrets
import unicodedata
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from immucast.errors import DataError, a_few
from immucast.web.state.database import writing
from immucast.web.state.schema import now, team, token

LONGEST_NAME = 60
SESSION = timedelta(days=7)
Standing = Literal["approved", "waiting", "excluded"]


@dataclass(frozen=True, slots=True)
class Team:
    """Only an approved team makes entries and is scored. The rest is known from a sign-up."""

    name: str
    standing: Standing
    email: str | None
    network: str | None
    signed_up: datetime | None


def digest(secret: str) -> str:
    """Hash a token. With 256 random bits it needs neither salt nor a slow hash."""
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def known_as(connection: sa.Connection, name: str) -> str | None:
    """Return a team's name as it was first spelt."""
    names = connection.scalars(sa.select(team.c.name)).all()
    return next((known for known in names if known.casefold() == tidy(name).casefold()), None)


def read_teams(connection: sa.Connection) -> list[Team]:
    return [Team(**row._mapping) for row in connection.execute(team.select().order_by("name"))]


def find_team(connection: sa.Connection, name: str) -> Team:
    if (known := known_as(connection, name)) is None:
        names = [one.name for one in read_teams(connection)]
        raise DataError(f"There is no team {name!r}. The teams are: {a_few(names, 20)}.")
    return Team(**connection.execute(team.select().where(team.c.name == known)).one()._mapping)


def set_standing(engine: sa.Engine, name: str, standing: Standing) -> str:
    """Approve or exclude a team, and return its name. Its entries and tokens stay."""
    with writing(engine) as connection:
        name = find_team(connection, name).name
        connection.execute(team.update().where(team.c.name == name).values(standing=standing))
    return name


def checked_name(name: str) -> str:
    name = tidy(name)
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise DataError(f"A team's name has 1 to {LONGEST_NAME} printable characters.")
    if name.casefold().startswith("control:"):
        raise DataError("Names that begin with 'control:' are the leaderboard's. Choose another.")
    return name


def issue_token(engine: sa.Engine, name: str) -> tuple[Team, str]:
    """Return the team, which is made if need be, and a new token. Earlier tokens stay valid."""
    name = checked_name(name)
    with writing(engine) as connection:
        if known_as(connection, name) is None:
            connection.execute(team.insert().values(name=name))
        found = find_team(connection, name)
        return found, add_token(connection, found.name)


def add_token(connection: sa.Connection, name: str, expires: datetime | None = None) -> str:
    secret = f"imc_{secrets.token_urlsafe(32)}"
    row = {"sha256": digest(secret), "team": name, "issued": now(), "expires": expires}
    connection.execute(token.insert().values(row))
    return secret


def revoke_tokens(engine: sa.Engine, name: str) -> str:
    """End all of a team's tokens and sessions, and return its name. Its entries stay."""
    with writing(engine) as connection:
        name = find_team(connection, name).name
        connection.execute(token.delete().where(token.c.team == name))
    return name


def count_tokens(connection: sa.Connection) -> Counter[str]:
    """Return each team's number of valid tokens."""
    return Counter(connection.scalars(sa.select(token.c.team).where(token.c.expires.is_(None))))


def holder(connection: sa.Connection, secret: str, session: bool = False) -> str | None:
    """Return the team that a token, or else a session, belongs to."""
    valid = token.c.expires > now() if session else token.c.expires.is_(None)
    return connection.scalar(sa.select(token.c.team).where(token.c.sha256 == digest(secret), valid))


def start_session(engine: sa.Engine, secret: str) -> str | None:
    """Trade a team's token for a session, so that no browser has to keep the token."""
    with writing(engine) as connection:
        if (name := holder(connection, secret)) is None:
            return None
        connection.execute(token.delete().where(token.c.expires < now()))
        return add_token(connection, name, now() + SESSION)


def end_session(engine: sa.Engine, secret: str) -> None:
    with writing(engine) as connection:
        ended = (token.c.sha256 == digest(secret)) & token.c.expires.is_not(None)
        connection.execute(token.delete().where(ended))
