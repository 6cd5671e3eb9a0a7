"""Open the database that a pipeline file names."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from sidecheck.errors import SidecheckError, first_line
from sidecheck.pipelines.job import Job
from sidecheck.sources import connections, names

CHUNK_CELLS = 500_000
# So that values are written the same way, and in full, whatever the server's settings.
_POSTGRES_SETTINGS = ("TimeZone = 'UTC'", "IntervalStyle = postgres", "extra_float_digits = 3")


@contextmanager
def opened(job: Job, connection: str | None) -> Iterator[sa.Connection]:
    engine = connections.find(connection or "", job.home)
    if isinstance(engine, sa.URL):
        engine = sa.create_engine(connections.with_driver(engine), poolclass=sa.NullPool)
    if not isinstance(engine, sa.Engine):
        raise SidecheckError(f"{connection}: a pipeline needs a connection of SQLAlchemy's.")
    try:
        with engine.connect() as db:
            if db.dialect.name == "postgresql":
                for setting in _POSTGRES_SETTINGS:
                    db.exec_driver_sql(f"SET LOCAL {setting}")
            yield db
    except sa.exc.StatementError as error:  # SQLAlchemy's own message quotes the rows
        raise SidecheckError(f"{connection}: {first_line(error.orig or error)}") from None
    finally:
        engine.dispose()


def split_name(table: str | None) -> tuple[str, str | None]:
    *places, name = names.parse(table or "")
    return str(name), ".".join(filter(None, places)) or None
