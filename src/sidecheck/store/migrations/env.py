"""Alembic's entry point.

The store hands it a connection that holds the write lock. The whole upgrade is one transaction, so
a killed worker leaves the store as it was.
"""

from alembic import context

from sidecheck.incidents import timelines
from sidecheck.store import points
from sidecheck.store.migrations import store_1, store_2

connection = context.config.attributes["connection"]
context.configure(connection, version_table="sidecheck_version")
context.run_migrations()
store_2.convert(connection)  # first, since store_1 needs the tables in their current form
store_1.convert(connection)
points.fill(connection)
timelines.summarise(connection)
