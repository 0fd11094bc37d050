"""Alembic's entry point. `state.database.migrate` supplies the connection."""

from alembic import context

from immucast.web.state.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
