"""Challenges as the server runs them, and which cohorts' responses are public."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime, time

import sqlalchemy as sa

from immucast.challenge.definition import Challenge
from immucast.errors import DataError, a_few
from immucast.notes import setting
from immucast.store.task import Task
from immucast.web.state import schema
from immucast.web.state.database import writing
from immucast.web.state.schema import in_words, now

QUOTA = 10


@dataclass(frozen=True, slots=True)
class Contest:
    """A challenge with its terms. `quota` is the number of valid entries that a team may make."""

    challenge: Challenge
    deadline: datetime | None
    quota: int

    @property
    def name(self) -> str:
        return self.challenge.name

    def open_at(self, moment: datetime) -> bool:
        return self.deadline is None or moment < self.deadline

    @property
    def is_open(self) -> bool:
        return self.open_at(now())


def read_contests(connection: sa.Connection) -> dict[str, Contest]:
    """Return the contests by name, the latest first."""
    contests = {}
    for row in connection.execute(
        schema.challenge.select().order_by(schema.challenge.c.opened.desc())
    ):
        saved = row.definition
        tasks = tuple(Task(**task) for task in saved["tasks"])
        challenge = Challenge(**saved | {"tasks": tasks, "train": tuple(saved["train"])})
        contests[row.name] = Contest(challenge, row.deadline, row.quota)
    return contests


def read_published(connection: sa.Connection) -> frozenset[str]:
    return frozenset(connection.scalars(sa.select(schema.published_cohort.c.cohort)))


def still_testing(contests: Iterable[Contest], cohort: str) -> list[str]:
    """Name the open contests that a cohort's responses, or scores on them, would give away."""
    return [one.name for one in contests if one.challenge.test == cohort and one.is_open]


def address_name(name: str) -> str:
    """Return a challenge's name as it stands in addresses and file names."""
    return "-".join(re.findall(r"[A-Za-z0-9_]+", name)) or "challenge"


def read_deadline(text: str) -> datetime:
    """Read a time, in UTC unless it says otherwise. A date alone means the end of that day."""
    plain = text.strip().upper().removesuffix("UTC").strip()
    try:
        if re.match(r"\d{4}-\d\d-\d\d[+-]", plain):  # Python would read the offset as a time.
            raise ValueError(plain)
        moment = datetime.fromisoformat(plain)
        if len(plain) <= len(str(date.min)):
            moment = datetime.combine(moment, time(23, 59, 59))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise DataError(
            f"The deadline {text!r} is not a time. Write 2030-06-30, or 2030-06-30T17:00-07:00."
        ) from None


def open_contest(
    engine: sa.Engine,
    challenge: Challenge,
    deadline: datetime | None = None,
    quota: int | None = None,
) -> Contest:
    """Open a challenge and publish its training cohorts, or change the terms that are given."""
    challenge = replace(challenge, name=address_name(challenge.name))
    with writing(engine) as connection:
        contests = read_contests(connection)
        old = contests.get(challenge.name)
        terms = old or Contest(challenge, None, QUOTA)
        new = Contest(challenge, deadline or terms.deadline, quota or terms.quota)
        if new == old:
            return new
        if old:
            check_change(connection, old, new)
        if not new.is_open:
            raise DataError("The deadline has passed. To end a challenge now, use `host close`.")
        check_cohorts(challenge, contests.values(), read_published(connection))
        row = {"definition": asdict(challenge), "deadline": new.deadline, "quota": new.quota}
        if old:
            update(connection, new.name, **row)
        else:
            connection.execute(schema.challenge.insert().values(name=new.name, opened=now(), **row))
        add_published(connection, challenge.train)
    return new


def update(connection: sa.Connection, name: str, **values: object) -> None:
    table = schema.challenge
    connection.execute(table.update().where(table.c.name == name).values(values))


def check_change(connection: sa.Connection, old: Contest, new: Contest) -> None:
    if old.deadline and not old.is_open:
        raise DataError(
            f"{old.name} closed on {in_words(old.deadline)} and its scores may have been seen, so "
            "it cannot change. Open the next challenge under another name."
        )
    entered = sa.exists().where(schema.entry.c.challenge == old.name)
    retitled = replace(old.challenge, title=new.challenge.title)
    if retitled != new.challenge and connection.scalar(sa.select(entered)):
        raise DataError(
            f"{old.name} has entries, so its tasks, cohorts and rule cannot change. Undo the "
            "change to its file, or give the new challenge another name."
        )


def check_cohorts(new: Challenge, contests: Iterable[Contest], published: frozenset[str]) -> None:
    if new.test in published:
        raise DataError(
            f"Cohort {new.test}'s responses are public on this server, so {new.name} cannot test "
            f"on it. Choose another test cohort, or a new {setting('database')} for a second site."
        )
    for other in (one.challenge for one in contests if one.name != new.name):
        if other.test in new.train and other.test not in published:
            raise DataError(
                f"{new.name} trains on cohort {other.test}, which {other.name} withholds. After "
                f"its deadline run `immucast host release {other.name}`, or use another "
                f"{setting('database')}."
            )


def add_published(connection: sa.Connection, cohorts: Iterable[str]) -> None:
    for cohort in set(cohorts) - read_published(connection):
        connection.execute(schema.published_cohort.insert().values(cohort=cohort, since=now()))


def find_contest(connection: sa.Connection, name: str) -> Contest:
    contests = read_contests(connection)
    if (contest := contests.get(address_name(name))) is None:
        raise DataError(f"There is no challenge {name!r}. The server has: {a_few(contests, 20)}.")
    return contest


def close_contest(engine: sa.Engine, name: str) -> Contest:
    """Bring a challenge's deadline forward to now."""
    with writing(engine) as connection:
        if (contest := find_contest(connection, name)).is_open:
            update(connection, contest.name, deadline=now())
        return find_contest(connection, name)


def publish(engine: sa.Engine, cohorts: Iterable[str]) -> None:
    """Make cohorts' responses public, unless an open challenge tests on one."""
    with writing(engine) as connection:
        for cohort in cohorts:
            if testing := still_testing(read_contests(connection).values(), cohort):
                raise DataError(
                    f"Cohort {cohort} holds the answers to {a_few(testing)}, which is still open. "
                    "Wait for the deadline, or end it with `immucast host close`."
                )
            add_published(connection, [cohort])


def release(engine: sa.Engine, name: str) -> str:
    """Publish a closed challenge's test cohort, and return the cohort's name."""
    with engine.connect() as connection:
        cohort = find_contest(connection, name).challenge.test
    publish(engine, [cohort])
    return cohort
