"""The server's tables. A change here needs a migration, whose number is the format version."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A time kept in UTC, since SQLite has no time zones."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def now() -> datetime:
    return datetime.now(UTC)


def in_words(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"


metadata = sa.MetaData()

challenge = sa.Table(
    "challenge",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("definition", sa.JSON, nullable=False),
    sa.Column("opened", Moment, nullable=False),
    sa.Column("deadline", Moment),
    sa.Column("quota", sa.Integer, nullable=False),
)

# The measurement files of the store that was last used.
study_file = sa.Table("study_file", metadata, sa.Column("sha256", sa.Text, primary_key=True))

# Only these cohorts' responses are public, so an empty database gives nothing away.
published_cohort = sa.Table(
    "published_cohort",
    metadata,
    sa.Column("cohort", sa.Text, primary_key=True),
    sa.Column("since", Moment, nullable=False),
)

# At most one row. Without it, sign-up is closed.
signup = sa.Table(
    "signup",
    metadata,
    sa.Column("mode", sa.Text, primary_key=True),
    sa.Column("contact", sa.Text, nullable=False),
    sa.Column("code_sha256", sa.Text, nullable=False),
    sa.Column("most_teams", sa.Integer, nullable=False),
    sa.Column("teams_per_address", sa.Integer, nullable=False),
)

# A team that the organiser made has no e-mail, network or time of sign-up.
team = sa.Table(
    "team",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("standing", sa.Text, nullable=False, server_default="approved"),
    sa.Column("email", sa.Text),
    sa.Column("network", sa.Text),
    sa.Column("signed_up", Moment),
)

# A token that expires is a browser's session.
token = sa.Table(
    "token",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("team", sa.ForeignKey("team.name"), nullable=False),
    sa.Column("issued", Moment, nullable=False),
    sa.Column("expires", Moment),
)

entry = sa.Table(
    "entry",
    metadata,
    sa.Column("challenge", sa.ForeignKey("challenge.name"), primary_key=True),
    sa.Column("team", sa.ForeignKey("team.name"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("received", Moment, nullable=False),
    sa.Column("file_name", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("ranks", sa.JSON, nullable=False),
    sa.Column("notes", sa.JSON, nullable=False),
    sa.Column("chosen", sa.Boolean, nullable=False),
)
