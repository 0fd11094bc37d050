"""The site's contact and terms of sign-up, and each team's standing and origin."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "signup",
        sa.Column("mode", sa.Text, primary_key=True),
        sa.Column("contact", sa.Text, nullable=False),
        sa.Column("code_sha256", sa.Text, nullable=False),
        sa.Column("most_teams", sa.Integer, nullable=False),
        sa.Column("teams_per_address", sa.Integer, nullable=False),
    )
    op.add_column("team", sa.Column("standing", sa.Text, nullable=False, server_default="approved"))
    op.add_column("team", sa.Column("email", sa.Text))
    op.add_column("team", sa.Column("network", sa.Text))
    op.add_column("team", sa.Column("signed_up", sa.DateTime))
