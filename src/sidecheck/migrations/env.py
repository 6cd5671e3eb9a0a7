"""Alembic's entry point. The store hands it a connection that holds the write lock."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="sidecheck_version")
context.run_migrations()
