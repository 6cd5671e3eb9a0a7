"""Find the fields of a server's JSON columns, by scanning their keys."""

from collections.abc import Iterator
from dataclasses import replace

from sidecheck.engines.dialects.dialect import VALUE, Dialect, in_dialect, translate
from sidecheck.engines.session import ServerColumn, Session
from sidecheck.sources import Guide, limits
from sidecheck.sources.formats.raw_table import RawColumn

# What a key holds, by how its value starts in JSON.
_FORMS = {"{": "object", "n": "null", "t": "boolean", "f": "boolean", '"': "text", "[": "text"}
_ENTRIES = "sidecheck_entries"


def objects_of(column: ServerColumn, dialect: Dialect, guide: Guide) -> str | None:
    """SQL for the column as JSON, or None if it is not to be split into fields."""
    json = dialect.type_of(column.type).json
    return json.format(column.sql) if json and guide.splits(column.name) else None


def _forms_by_key(session: Session, rows: str, json: str) -> dict[str, set[str]]:
    dialect = session.dialect
    assert dialect.json is not None
    named = " ".join(f"WHEN '{start}' THEN '{form}'" for start, form in _FORMS.items())
    number = "CASE WHEN regexp_full_match(v, '-?[0-9]{1,18}') THEN 'integer' ELSE 'decimal' END"
    query = (
        f"SELECT DISTINCT k, CASE left(coalesce(v, 'null'), 1) {named} ELSE {number} END AS form "
        f"FROM {_ENTRIES} AS e LIMIT {limits.KEYS}"
    )
    entries = dialect.json.entries.format(f"SELECT {json} AS j {rows}")
    forms: dict[str, set[str]] = {}
    for key, form in sorted(
        session.fetch(translate(query, dialect).replace(_ENTRIES, f"({entries})"))
    ):
        forms.setdefault(key, set()).update({form} - {"null"})
    return forms


def fields_of(
    session: Session, rows: str, name: str, json: str, guide: Guide, depth: int = 1
) -> Iterator[RawColumn]:
    """A column for each key of the objects in `json`, which is SQL over `rows`."""
    if not guide.splits(name) or depth > limits.SPLIT_DEPTH:
        return
    dialect, keys = session.dialect, _forms_by_key(session, rows, json)
    assert dialect.json is not None
    if not guide.splits(name, len(keys)):
        return
    limits.check_width(len(keys))
    for key, forms in keys.items():
        child = dialect.json.child.format(json, dialect.literal(key))
        text = RawColumn(f"{name}.{key}", dialect.json.text.format(child), "text")
        if forms == {"object"}:
            inner = fields_of(session, rows, text.name, child, guide, depth + 1)
            yield replace(text, fields=tuple(inner))
        elif forms == {"integer"}:
            value = in_dialect(f"CAST({VALUE} AS BIGINT)", text.value, dialect)
            yield RawColumn(text.name, value, "integer")
        elif forms - {"integer"} == {"decimal"}:
            value = in_dialect(f"CAST({VALUE} AS DOUBLE)", text.value, dialect)
            yield RawColumn(text.name, value, "decimal")
        elif forms == {"boolean"}:
            yield RawColumn(text.name, f"({text.value} = 'true')", "boolean")
        else:
            yield text
