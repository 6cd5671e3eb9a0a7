"""Narrow the search for repeated keys in DuckDB, where grouping a large batch is slow."""

from collections.abc import Sequence
from math import ceil

from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines.table import SAMPLE_ABOVE, Field, Table

_BITS = 2**30
_HASHES = 20_000_000  # sorted at a time


def _are_distinct(table: Table, alias: str) -> bool:
    """Integers that lie close together are counted with one bit each. Others are left open."""
    ((low, high, count),) = table.run(
        f"SELECT min({alias}), max({alias}), count({alias}) FROM {table.relation}"
    )
    if not count or high - low >= min(_BITS, 64 * count):
        return False
    whole = "BIGINT" if -(2**63) < low <= high < 2**63 else "HUGEINT"
    bits = f"bitstring_agg(CAST(CAST({alias} AS {whole}) - ({low}) AS BIGINT), 0, {high - low})"
    return bool(table.run(f"SELECT bit_count({bits}) FROM {table.relation}")[0][0] == count)


def suspects(db: Connection, table: Table, key: Sequence[Field], filled: str) -> str | None:
    """The rows whose hash is not alone. Equal keys have equal hashes, so no repeat is missed."""
    if table.rows <= SAMPLE_ABOVE:
        return table.whole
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
    kept = table.engine.keep("SELECT DISTINCT h FROM repeated")
    db.unregister("repeated")
    return f"(SELECT * FROM {table.relation} WHERE {hashed} IN (FROM {kept})) AS suspects"
