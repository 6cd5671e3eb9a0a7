"""Measure inside PostgreSQL, in one read-only snapshot. Only aggregates and examples leave it."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from sidecheck.engines.casting import cast_columns
from sidecheck.engines.dialects import SPACES, translate
from sidecheck.engines.table import Engine, Table, Unavailable
from sidecheck.engines.text_formats import ISO
from sidecheck.errors import SidecheckError, first_line, suggest
from sidecheck.measures import Kind
from sidecheck.readers.raw_table import RawColumn, RawTable
from sidecheck.sources import Guide

_TEMPLATES = {
    "timetounix": "date_part('epoch', {0})",
    "regexplike": "{0} ~ {1}",
    # Flags such as (?i) must come first.
    "regexpfullmatch": r"{0} ~ (regexp_replace({1}, '^(\(\?[is]+\))?', '\1^(?:') || ')$')",
    "trim": f"btrim({{0}}, '{SPACES}')",
}
_INTEGERS, _FLOATS, _TIMES, _BOOLEAN, _NUMERIC = (
    (20, 21, 23),
    (700, 701),
    (1082, 1114, 1184),
    16,
    1700,
)
_CANCELLED = "57014"


def _fetch(db: sa.Connection, query: str) -> Any:
    return db.exec_driver_sql(query, execution_options={"no_parameters": True})


def explained(error: sa.exc.DBAPIError, guide: Guide) -> SidecheckError:
    """The driver's own words, without our SQL."""
    code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)
    if code == _CANCELLED:
        return Unavailable(
            f"The database stopped a query: {first_line(error.orig or error)}. "
            f"The limit is read: {{timeout: {guide.options.timeout:g}}}, in seconds."
        )
    kind = Unavailable if error.connection_invalidated else SidecheckError
    return kind(first_line(error.orig or error))


def begin(db: sa.Connection, guide: Guide) -> None:
    """Each setting ends with the transaction, so a pooled connection goes back as it came."""
    db.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
    settings = {
        "statement_timeout": max(1, round(guide.options.timeout * 1000)),
        "TimeZone": "UTC",
        "DateStyle": "ISO",
        "extra_float_digits": 3,
        "standard_conforming_strings": "on",
        "synchronize_seqscans": "off",
        "jit": "off",  # compiling a wide query takes longer than running it
        "work_mem": "64MB",
    }
    calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
    _fetch(db, f"SELECT {', '.join(calls)}")


def _native(alias: str, column: Any) -> tuple[Kind, str]:
    code, scale = column[1], column[5]  # as in any driver's cursor.description
    if code in _INTEGERS:
        return "integer", alias
    if code == _NUMERIC and scale == 0:
        return "integer", f"nullif({alias}, 'NaN')"
    if code in (*_FLOATS, _NUMERIC):
        return "decimal", f"nullif(CAST({alias} AS float8), 'NaN')"
    if code in _TIMES:
        return "timestamp", f"CASE WHEN isfinite({alias}) THEN CAST({alias} AS timestamp) END"
    if code == _BOOLEAN:
        return "boolean", alias
    return "text", f'CAST({alias} AS text) COLLATE "C"'


def _cut(columns: Sequence[Any], name: str | None, guide: Guide) -> str:
    """A time is compared as it is stored, so that an index or a partition can serve."""
    names = [column[0] for column in columns]
    if name is not None and name not in names:
        raise SidecheckError(f'there is no column "{name}". {suggest(name, names)}')
    if name is None or guide.period is None:
        return ""
    time = f"r{names.index(name)}"
    kind, _ = _native(time, columns[names.index(name)])
    if kind == "text":
        time = translate(f"SELECT {ISO.of(time)}", "postgres", _TEMPLATES).removeprefix("SELECT")
    elif kind != "timestamp":
        raise SidecheckError(f'the time column "{name}" holds {kind}, not times.')
    start, end = guide.period.start, guide.period.end
    return f"WHERE {time} >= TIMESTAMP '{start}' AND {time} < TIMESTAMP '{end}'"


def _is_heap(db: sa.Connection, name: str) -> bool:
    plain = "relkind IN ('r', 'm') AND NOT relhassubclass"
    query = f"SELECT {plain} FROM pg_class WHERE oid = to_regclass(:n)"
    return bool(db.scalar(sa.text(query), {"n": name}))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def open_table(db: sa.Connection, origin: Any, time_column: str | None, guide: Guide) -> Table:
    named = type(db.dialect)(paramstyle="named")  # type: ignore[call-arg]  # leaves % as it is
    source = str(sa.select(sa.text("*")).select_from(origin).compile(dialect=named))
    source = source.partition("FROM ")[2]
    with _fetch(db, f"SELECT * FROM {source} LIMIT 0") as result:
        columns = list(result.cursor.description)
    if isinstance(origin, sa.TableClause) and _is_heap(db, source):
        position, draw = "ctid", "hashtid({0})"
    else:  # rows are told apart by their order, which parallel scans would shuffle
        position, draw = "row_number() OVER ()", "hashint8({0})"
        _fetch(db, "SET LOCAL max_parallel_workers_per_gather = 0")
    natives = [_native(f"r{index}", column) for index, column in enumerate(columns)]
    values = "".join(f", {value} AS n{index}" for index, (_, value) in enumerate(natives))
    aliases = ", ".join(f"r{index}" for index in range(len(columns)))
    source = source if isinstance(origin, sa.TableClause) else source.removesuffix(" q")
    rows = f"FROM {source} AS s({aliases}) {_cut(columns, time_column, guide)}"
    views = {"raw": f"NOT MATERIALIZED (SELECT {position} AS pos{values} {rows})"}
    has_icu = _fetch(db, "SELECT to_regcollation('\"und-x-icu\"') IS NOT NULL").scalar()
    cased = '({0} COLLATE "und-x-icu")' if has_icu else '({0} COLLATE "default")'
    templates = _TEMPLATES | {"hash": draw}
    templates |= {name: f'{name}{cased} COLLATE "C"' for name in ("upper", "lower")}
    _fetch(db, "SAVEPOINT sound")

    def run(query: str) -> list[tuple[Any, ...]]:
        query = translate(query, "postgres", templates)
        used = ", ".join(f"{name} AS {view}" for name, view in views.items())
        try:
            return [tuple(map(_plain, row)) for row in _fetch(db, f"WITH {used} {query}")]
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                _fetch(db, "ROLLBACK TO sound")
            raise explained(error, guide) from None

    def keep(query: str) -> str:
        """A read-only transaction can make no table, so this is computed in each query."""
        name = f"kept{len(views)}"
        views[name] = f"NOT MATERIALIZED ({translate(query, 'postgres', templates)})"
        return name

    raws = [
        RawColumn(column[0], f"n{index}", natives[index][0], single=column[1] == _FLOATS[0])
        for index, column in enumerate(columns)
    ]
    return cast_columns(Engine(run, keep), RawTable("raw", raws), guide, keep)
