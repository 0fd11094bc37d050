"""Challenges, the study's files, published cohorts, teams, tokens and entries."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "challenge",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("definition", sa.JSON, nullable=False),
        sa.Column("opened", sa.DateTime, nullable=False),
        sa.Column("deadline", sa.DateTime),
        sa.Column("quota", sa.Integer, nullable=False),
    )
    op.create_table("study_file", sa.Column("sha256", sa.Text, primary_key=True))
    op.create_table(
        "published_cohort",
        sa.Column("cohort", sa.Text, primary_key=True),
        sa.Column("since", sa.DateTime, nullable=False),
    )
    op.create_table("team", sa.Column("name", sa.Text, primary_key=True))
    op.create_table(
        "token",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("team", sa.Text, sa.ForeignKey("team.name"), nullable=False),
        sa.Column("issued", sa.DateTime, nullable=False),
        sa.Column("expires", sa.DateTime),
    )
    op.create_table(
        "entry",
        sa.Column("challenge", sa.Text, sa.ForeignKey("challenge.name"), primary_key=True),
        sa.Column("team", sa.Text, sa.ForeignKey("team.name"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("received", sa.DateTime, nullable=False),
        sa.Column("file_name", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("ranks", sa.JSON, nullable=False),
        sa.Column("notes", sa.JSON, nullable=False),
        sa.Column("chosen", sa.Boolean, nullable=False),
    )
