"""Alembic's entry point. It runs in the transaction that `db.migrations` passes to it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
