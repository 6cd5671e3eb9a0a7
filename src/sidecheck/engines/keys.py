"""Count the rows whose key repeats. Grouping a large batch is slow, so most are ruled out first."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any

from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines import repeats
from sidecheck.engines.queries import Answers, Query, Rows, count_of
from sidecheck.engines.repeats import counts_first, key_of
from sidecheck.engines.table import SAMPLE_ABOVE, Field, Table
from sidecheck.measures import Measure

_BITS = 2**30
_HASHES = 20_000_000  # how many hashes are sorted at a time


def worth_screening(measures: Sequence[Measure]) -> list[Measure]:
    """The keys to screen first.

    Rows with distinct keys cannot be duplicates, so whole rows come last.
    """
    return [measure for measure in measures if measure.columns] or list(measures)


def screen(table: Table, measure: Measure) -> tuple[str, str]:
    """A cheap test for repeats: SQL that counts the rows, and their distinct keys or hashes."""
    key, filled = key_of(table, measure)
    if _is_one_value(table, measure) and table[measure.columns[0]].is_unique:
        return f"count({key})", f"count({key})"
    if _is_one_value(table, measure):
        return f"count({key})", f"count(DISTINCT {key})"
    return count_of(filled), f"count(DISTINCT CASE WHEN {filled} THEN row_hash({key}) END)"


def _is_one_value(table: Table, measure: Measure) -> bool:
    return len(measure.columns) == 1 and not measure.args and not table[measure.columns[0]].nanos


def screened(
    table: Table, tried: Sequence[Measure], wanted: Sequence[Measure], totals: Mapping[str, Any]
) -> dict[Measure, int]:
    """The repeat counts that the screens prove.

    Equal hashes may be collisions, so they prove nothing.
    """
    known, screens = {}, {measure: screen(table, measure) for measure in tried}
    # Screens that the first scan left out get a scan of their own, unless the table is so small
    # that the second scan reads every row.
    missing = [output for pair in screens.values() for output in pair if output not in totals]
    if table.rows > SAMPLE_ABOVE:
        totals = {**totals, **table.aggregate(missing)}
    for measure, outputs in screens.items():
        if not all(output in totals for output in outputs):
            continue
        rows, distinct = (totals[output] for output in outputs)
        if rows == distinct or _is_one_value(table, measure):
            known[measure] = rows - distinct
        if distinct == table.rows:
            known |= {other: 0 for other in wanted if other.name == "duplicates"}
    return known


def _read(measure: Measure, found: Rows) -> Answers:
    yield measure, int(found[0][0] or 0)


def queries(table: Table, measures: Sequence[Measure]) -> Iterator[Query]:
    unique: list[Measure] = []
    for measure in sorted(measures, key=lambda measure: not measure.columns):
        found = None
        if measure.columns or not any(repeats.covers_all(table, key) for key in unique):
            found = repeats.suspects(table, measure)
        if found is None:
            unique.append(measure)
            yield Query([], ["0"], "(SELECT 1) AS nothing", partial(_read, measure))
            continue
        groups = f"SELECT count(*) AS n FROM {found.rows} WHERE {found.filled} GROUP BY {found.key}"
        if found.positions or found.rows != table.whole:  # narrowed, and so worth keeping
            groups = f"FROM {repeats.groups_of(table, found)}"
        at_fault = "n" if counts_first(measure) else "n - 1"
        yield Query(
            [], [f"sum({at_fault})"], f"({groups}) AS g WHERE n > 1", partial(_read, measure)
        )


def _are_distinct(table: Table, alias: str) -> bool:
    """Whether a bitmap proves the integers distinct.

    If they lie too far apart for one, it is False.
    """
    ((low, high, count),) = table.run(
        f"SELECT min({alias}), max({alias}), count({alias}) FROM {table.relation}"
    )
    if (
        not count
        or not isinstance(low, int)
        or not count - 1 <= high - low < min(_BITS, 64 * count)
    ):
        return False
    whole = "BIGINT" if -(2**63) < low <= high < 2**63 else "HUGEINT"
    bits = f"bitstring_agg(CAST(CAST({alias} AS {whole}) - ({low}) AS BIGINT), 0, {high - low})"
    return bool(table.run(f"SELECT bit_count({bits}) FROM {table.relation}")[0][0] == count)


def suspects(db: Connection, table: Table, key: Sequence[Field], filled: str) -> str | None:
    """The rows whose key's hash repeats, or None if none does.

    Equal keys have equal hashes, so no repeat is missed.
    """
    is_number = len(key) == 1 < len(table.fields) and key[0].kind == "integer"
    if is_number and _are_distinct(table, key[0].alias):
        return None
    import numpy as np

    hashed = f"hash({', '.join(field.alias for field in key)})"
    hashes = f"(SELECT {hashed} AS h FROM {table.relation} WHERE {filled})"
    parts, repeated = ceil(table.rows / _HASHES), []
    if parts > 1:
        hashes = table.engine.keep(hashes)
    for part in range(parts):
        chosen = f"WHERE h % {parts} = {part}" if parts > 1 else ""
        found = np.asarray(db.execute(f"FROM {hashes} {chosen}").fetchnumpy()["h"])
        found.sort()
        repeated.append(found[1:][found[1:] == found[:-1]])
    if not sum(map(len, repeated)):
        return None
    db.register("repeated", {"h": np.concatenate(repeated)})
    kept = table.engine.keep("FROM repeated")
    db.unregister("repeated")
    return f"(SELECT * FROM {table.relation} WHERE {hashed} IN (FROM {kept})) AS suspects"
