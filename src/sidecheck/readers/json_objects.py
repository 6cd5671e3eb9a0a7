"""The keys of JSON objects as columns."""

from duckdb import DuckDBPyConnection as Connection

from sidecheck.readers.literals import literal
from sidecheck.readers.raw_table import RawColumn
from sidecheck.sources import Guide, limits

Keys = dict[str, set[str]]  # the types of each one's values, in the order of first appearance


def keys_of(db: Connection, relation: str, objects: str) -> Keys:
    found = db.execute(
        "SELECT key, list(DISTINCT type) FILTER (type <> 'NULL') "
        f"FROM (SELECT pos, {objects} AS j FROM {relation}), json_each(j) "
        f"GROUP BY key ORDER BY min((pos, id)) LIMIT {limits.KEYS}"
    )
    return {key: set(types or ()) for key, types in found.fetchall()}


def values_of(objects: str, keys: Keys) -> str:
    """SQL for a list of each key's value as text."""
    pointers = [literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys]
    return f"json_extract_string({objects}, [{', '.join(pointers)}])" if keys else "NULL"


def column_of(
    db: Connection, name: str, value: str, types: set[str], guide: Guide, depth: int = 0
) -> RawColumn:
    """A key that only ever holds strings is text, and one that only holds objects has fields."""
    if types == {"VARCHAR"} and guide.types.get(name) != "timestamp":
        return RawColumn(name, value, "text")
    fields = fields_of(db, name, value, guide, depth + 1) if types == {"OBJECT"} else ()
    return RawColumn(name, value, None, fields=fields)


def fields_of(
    db: Connection, name: str, objects: str, guide: Guide, depth: int = 1
) -> tuple[RawColumn, ...]:
    """`objects` is SQL over the relation `raw`."""
    if not guide.splits(name) or depth > limits.SPLIT_DEPTH:
        return ()
    keys = keys_of(db, "raw", objects)
    if not guide.splits(name, len(keys)):
        return ()
    limits.check_width(len(keys))
    values = values_of(objects, keys)
    return tuple(
        column_of(db, f"{name}.{key}", f"{values}[{number}]", types, guide, depth)
        for number, (key, types) in enumerate(keys.items(), 1)
    )
