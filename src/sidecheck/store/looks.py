"""What `run` last saw of each contract's source, and the lock that keeps two runs apart."""

import sqlite3
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from sidecheck.store.database import Store, now
from sidecheck.store.tables import looks

_LONGEST_WAIT = 24 * 3600  # seconds


@dataclass(frozen=True)
class Look:
    at: datetime = datetime.min
    through: datetime | None = None  # every period that starts before this has been dealt with
    marker: str | None = None  # the source's change marker
    context: str | None = None  # a digest of the rules, and of the markers of tables that they name
    digests: dict[str, str] = field(default_factory=dict)  # a digest of each period's rows
    fit: str | None = None  # the id of the baseline
    columns: str | None = None  # a digest of a log's columns
    census: str | None = None  # a digest of the log's earlier periods
    files: str | None = None  # a digest of the contract's files
    related: Sequence[str] = ()  # the other contracts that its rules name


_COLUMNS = [looks.c[part.name] for part in fields(Look)]


def last(store: Store, contract: str) -> Look:
    with store.transaction() as db:
        return Look(*db.execute(sa.select(*_COLUMNS).filter_by(contract=contract)).first() or ())


def of_all(store: Store) -> dict[str, Look]:
    if not store.exists:
        return {}
    with store.transaction() as db:
        rows = db.execute(sa.select(looks.c.contract, *_COLUMNS))
        return {contract: Look(*own) for contract, *own in rows}


def renew(store: Store, contracts: Collection[str]) -> None:
    """Note that a run has looked at these contracts, and found them as they were."""
    with store.transaction(write=True) as db:
        db.execute(looks.update().where(looks.c.contract.in_(contracts)).values(at=now()))


def save(store: Store, contract: str, look: Look) -> None:
    with store.transaction(write=True) as db:
        db.execute(looks.delete().filter_by(contract=contract))
        db.execute(looks.insert(), vars(look) | {"contract": contract})


@contextmanager
def turn(store: Store, contract: str) -> Iterator[None]:
    """Lock a contract against other runs. The lock is released even if the process is killed."""
    store.prepare()
    number = zlib.crc32(contract.encode()) >> 1
    if store.engine.dialect.name == "postgresql":
        with store.engine.connect() as db:
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            db.execute(sa.select(sa.func.pg_advisory_xact_lock(0, number)))
            yield
        return
    folder = Path(f"{store.engine.url.database}.locks")
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / str(number), timeout=_LONGEST_WAIT)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        yield
