"""Teams' entries: accepting them within the terms, and which of a team's is final."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
import sqlalchemy as sa

from immucast.challenge.submission import Submission
from immucast.errors import ImmucastError, counted
from immucast.web.state.contests import Contest, find_contest
from immucast.web.state.database import writing
from immucast.web.state.schema import entry, in_words, now
from immucast.web.state.teams import find_team, read_teams

BARRED = {
    "waiting": "Your team can make entries once the organiser has approved it.",
    "excluded": "The organiser has excluded your team from this site's challenges.",
}


class NoEntryError(ImmucastError):
    """The team has no entry of that number."""


class TermsError(ImmucastError):
    """The deadline, the quota or the team's standing is in the way."""


@dataclass(frozen=True, slots=True)
class Upload:
    file_name: str
    content: bytes
    received: datetime

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True, slots=True)
class Entry:
    """An accepted file. `number` counts a team's own entries; the `final` one is scored."""

    number: int
    received: datetime
    file_name: str
    sha256: str
    notes: list[str]
    chosen: bool
    final: bool


def of_team(name: str, team: str) -> sa.ColumnElement[bool]:
    return (entry.c.challenge == name) & (entry.c.team == team)


def list_entries(connection: sa.Connection, name: str, team: str) -> list[Entry]:
    columns = entry.c["number", "received", "file_name", "sha256", "notes", "chosen"]
    query = sa.select(*columns).where(of_team(name, team)).order_by(entry.c.number)
    rows = connection.execute(query).all()
    final = final_numbers(connection, name).get(team)
    return [Entry(**row._mapping, final=row.number == final) for row in rows]


def final_numbers(connection: sa.Connection, name: str) -> dict[str, int]:
    """Return each team's final entry: the one it chose, or else its latest."""
    query = sa.select(entry.c.team, entry.c.number).where(entry.c.challenge == name)
    rows = connection.execute(query.order_by(entry.c.chosen, entry.c.number))
    return {row.team: row.number for row in rows}


def scored_numbers(connection: sa.Connection, name: str) -> dict[str, int]:
    """Return the final entries of the approved teams."""
    approved = {team.name for team in read_teams(connection) if team.standing == "approved"}
    return {team: n for team, n in final_numbers(connection, name).items() if team in approved}


def repeated_entry(connection: sa.Connection, name: str, team: str, upload: Upload) -> Entry | None:
    """Return the team's latest entry if this is the same file again, as after a double click."""
    for latest in list_entries(connection, name, team)[-1:]:
        if (latest.file_name, latest.sha256) == (upload.file_name, upload.sha256):
            return latest
    return None


def check_deadline(contest: Contest, moment: datetime) -> None:
    if contest.deadline and not contest.open_at(moment):
        raise TermsError(f"The challenge closed on {in_words(contest.deadline)}.")


def check_terms(connection: sa.Connection, name: str, team: str, moment: datetime) -> int:
    """Return the number that a team's next entry gets, if it may make one."""
    contest = find_contest(connection, name)
    check_deadline(contest, moment)
    if cause := BARRED.get(find_team(connection, team).standing):
        raise TermsError(cause)
    made = connection.execute(sa.select(sa.func.count()).where(of_team(name, team))).scalar_one()
    if made >= contest.quota:
        raise TermsError(
            f"Your team has used its quota of {counted(contest.quota, 'file')}. You can still "
            "choose which of them is final."
        )
    return made + 1


def add_entry(
    engine: sa.Engine,
    name: str,
    team: str,
    upload: Upload,
    ranks: pd.DataFrame,
    notes: Sequence[str],
) -> Entry:
    """Keep a valid file. It is on disk when this returns."""
    row = {
        "challenge": name,
        "team": team,
        "received": upload.received,
        "file_name": upload.file_name,
        "sha256": upload.sha256,
        "content": upload.content,
        "ranks": {task: column.dropna().to_dict() for task, column in ranks.items()},
        "notes": list(notes),
        "chosen": False,
    }
    with writing(engine) as connection:
        if repeated := repeated_entry(connection, name, team, upload):
            return repeated
        number = check_terms(connection, name, team, upload.received)
        connection.execute(entry.insert().values(number=number, **row))
        return list_entries(connection, name, team)[-1]


def choose_final(engine: sa.Engine, name: str, team: str, number: int) -> Entry:
    with writing(engine) as connection:
        read_upload(connection, name, team, number)  # Refuses a number that the team lacks.
        check_deadline(find_contest(connection, name), now())
        chosen = entry.c.number == number
        connection.execute(entry.update().where(of_team(name, team)).values(chosen=chosen))
        return list_entries(connection, name, team)[number - 1]


def read_upload(connection: sa.Connection, name: str, team: str, number: int) -> Upload:
    query = sa.select(*entry.c["file_name", "content", "received"])
    row = connection.execute(query.where(of_team(name, team), entry.c.number == number)).first()
    if row is None:
        raise NoEntryError(f"Your team has no entry {number}.")
    return Upload(*row)


@dataclass(frozen=True, slots=True)
class Gaps:
    """The tasks that an entry skips, and the subjects whom it leaves out of any other task."""

    tasks: list[str]
    subjects: list[str]


def read_gaps(
    connection: sa.Connection, contest: Contest, team: str, subjects: Sequence[str]
) -> dict[int, Gaps]:
    """Return the gaps of a team's entries by their number."""
    query = sa.select(entry.c.number, entry.c.ranks).where(of_team(contest.name, team))
    return {
        number: Gaps(
            [task.name for task in contest.challenge.tasks if task.name not in ranks],
            [name for name in subjects if any(name not in ranked for ranked in ranks.values())],
        )
        for number, ranks in connection.execute(query)
    }


def read_submission(connection: sa.Connection, name: str, team: str, number: int) -> Submission:
    query = sa.select(entry.c.ranks).where(of_team(name, team), entry.c.number == number)
    return Submission(team, pd.DataFrame(connection.scalar(query), dtype=float))
