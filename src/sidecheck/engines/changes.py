"""Tell cheaply whether a source's rows have changed."""

import hashlib
from collections import Counter
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from sidecheck.engines import databases
from sidecheck.engines.table import Table
from sidecheck.engines.unpivot import chunks
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period, Schedule
from sidecheck.reports.words import EPOCH
from sidecheck.sources import Files, Sql, connections, describe, resolve

_ARGUMENTS = 90  # PostgreSQL allows a function 100
# Of all that a query has locked. A replica counts no writes, and no server those of another.
_WRITES = """
    SELECT string_agg(concat_ws(' ', oid, xmin, relfilenode, pg_relation_size(oid),
        pg_get_viewdef(oid), pg_stat_get_tuples_inserted(oid), pg_stat_get_tuples_updated(oid),
        pg_stat_get_tuples_deleted(oid),
        ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = oid ORDER BY attnum)), ',' ORDER BY oid)
    FROM pg_class WHERE relkind NOT IN ('i', 'I') AND oid IN (
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384
    )
    HAVING bool_or(relkind IN ('r', 'm')) AND NOT bool_or(relkind = 'f')
    AND NOT pg_is_in_recovery() AND current_setting('track_counts') = 'on'
"""


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _writes(source: Sql) -> object:
    if connections.is_a_file(source.url):
        files = (Path(f"{source.url.database}{ending}") for ending in ("", "-wal", ".wal"))
        found = (file.stat() for file in files if file.exists())
        return [(facts.st_size, facts.st_mtime_ns) for facts in found if facts.st_size]
    if not source.url.drivername.startswith("postgres"):
        return None
    with databases.connect(source) as db:
        db.exec_driver_sql("SET TRANSACTION READ ONLY; SET LOCAL lock_timeout = '2s'")
        db.execute(sa.select(1).select_from(databases.origin_of(db, source)).limit(0))
        return db.scalar(sa.text(_WRITES))


def marker(source: object) -> str | None:
    """Text that changes whenever the source is written to, found without reading a row.

    It is None where there is no such thing, or the source cannot be reached.
    """
    try:
        found = resolve(source)
        facts: object = describe(source) if isinstance(found, Files) else None
        facts = _writes(found) if isinstance(found, Sql) else facts
    except (SidecheckError, sa.exc.SQLAlchemyError, OSError):  # reading it will say why
        return None
    return digest(facts) if facts else None


def digests(table: Table, column: str, schedule: Schedule) -> dict[Period, str]:
    """For each period that has rows, a checksum of them in which their order plays no part."""
    if not table.rows:  # its columns may then have no types
        return {}
    cells = [
        f"coalesce({field.raw or 'NULL'}, {field.text}, '\\N')" for field in table.fields.values()
    ]
    parts = [f"concat_ws('|', {', '.join(chunk)})" for chunk in chunks(cells, _ARGUMENTS)]
    # Every zone's periods begin on a quarter of an hour.
    seconds, time = 60 if schedule.every == "minute" else 900, table[column]
    found = table.run(
        f"SELECT floor({time.number} / {seconds}), count(*), sum(hash({' || '.join(parts)}, 0)) "
        f"FROM {table.relation} GROUP BY 1"
    )
    rows, sums = Counter[Period](), Counter[Period]()
    for step, count, total in found:
        period = schedule.of_time(EPOCH + timedelta(seconds=step * seconds), bool(time.zone))
        rows[period] += count
        sums[period] += total
    return {period: digest(rows[period], sums[period]) for period in rows}
