"""Alembic's entry point. `roost.db.migrate` supplies the connection and its transaction."""

from alembic import context

from roost.db.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
