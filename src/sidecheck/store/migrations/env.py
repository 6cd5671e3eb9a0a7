"""Alembic's entry point. The store hands it a connection that holds the write lock.

All of it is one transaction, so a worker that is killed leaves the store as it was.
"""

from alembic import context

from sidecheck.incidents import timelines
from sidecheck.store import points
from sidecheck.store.migrations import store_1, store_2

connection = context.config.attributes["connection"]
context.configure(connection, version_table="sidecheck_version")
context.run_migrations()
store_2.convert(connection)  # first, since it leaves the tables as today's code writes them
store_1.convert(connection)
points.fill(connection)
timelines.summarise(connection)
