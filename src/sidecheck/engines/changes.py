"""Tell cheaply whether a source's rows have changed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from sidecheck.engines import databases
from sidecheck.engines.queries import chunks
from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period, Schedule
from sidecheck.reports.words import EPOCH
from sidecheck.sources import Files, LakeTable, Sql, describe, resolve, stamps

_ARGUMENTS = 90  # PostgreSQL allows at most 100 arguments to a function


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def markers(sources: Sequence[object]) -> list[str | None]:
    """For each source, a checksum that changes whenever its rows may have, found without reading one.

    It is None if the source offers no such sign, or cannot be reached.
    """
    facts: dict[int, object] = {}
    by_database: dict[object, dict[int, Sql]] = defaultdict(dict)
    for place, source in enumerate(sources):
        with suppress(SidecheckError, OSError):  # reading the source will report the error
            found = resolve(source)
            if isinstance(found, Files):
                facts[place] = stamps.of_files(found.members)
            elif isinstance(found, LakeTable):
                facts[place] = stamps.of_lake(found)
            elif isinstance(found, Sql):
                by_database[id(found.connection) if found.has_engine else found.url][place] = found
    for tables in by_database.values():
        # After one error the rest go without, since each might wait as long.
        with suppress(SidecheckError):
            facts.update(zip(tables, databases.writes(list(tables.values())), strict=True))
    return [digest(facts[place]) if facts.get(place) else None for place in range(len(sources))]


def marker(source: object) -> str | None:
    return markers([source])[0]


def of_delivery(source: object) -> str:
    """A checksum of one period's files.

    They are read only if their store gives no marker for them.
    """
    found = resolve(source)
    known = marker(found)
    if known or not isinstance(found, Files):
        return known or digest(describe(found))
    contents = []
    for file in found.members:
        with found.naming(file), file.open() as stream:
            contents.append(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]
    return digest(contents)


def digests(table: Table, column: str, schedule: Schedule) -> dict[Period, str]:
    """A checksum of each period's rows, which does not depend on their order."""
    if not table.engine.server and not table.rows:  # an empty table's columns may have no types
        return {}
    cells = [
        f"coalesce({field.raw or 'NULL'}, {field.text}, '\\N')" for field in table.fields.values()
    ]
    parts = [f"concat_ws('|', {', '.join(chunk)})" for chunk in chunks(cells, _ARGUMENTS)]
    # Every time zone's offset is a multiple of 15 minutes, so no step straddles two periods.
    seconds, time = 60 if schedule.every == "minute" else 900, table[column]
    hashed = (
        f"SELECT floor({time.number} / {seconds}) AS step, hash({' || '.join(parts)}, 0) AS h "
        f"FROM {table.relation}"
    )
    found = table.run(f"SELECT step, count(*), sum(h) FROM ({hashed}) AS r GROUP BY step")
    rows, sums = Counter[Period](), Counter[Period]()
    for step, count, total in found:
        period = schedule.of_time(EPOCH + timedelta(seconds=step * seconds), bool(time.zone))
        rows[period] += count
        sums[period] += total
    return {period: digest(rows[period], sums[period]) for period in rows}
