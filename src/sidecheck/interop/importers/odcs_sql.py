"""Turn ODCS queries that count failing rows, or take a mean, into native rules."""

import re
from typing import Any

from sidecheck.engines.row_rules import bind
from sidecheck.engines.table import Engine, Field, Table
from sidecheck.errors import SidecheckError
from sidecheck.interop.importers.rules import ImportedRules, NoEquivalent
from sidecheck.measures.measure import quoted

_FLAGS = re.IGNORECASE | re.DOTALL
_NAME = r'(?P<column>"(?:[^"]|"")+"|\w+)'
_FROM = r'\s+from\s+(?P<table>"[^"]+"|[^\s;]+)'
_COUNT = re.compile(rf"select\s+count\((?:\*|1)\){_FROM}\s+where\s+(?P<fault>.+)", _FLAGS)
_SHARE = re.compile(
    rf"select avg\(case when (?P<fault>.+) then 1\.0 else 0\.0 end\){_FROM}", _FLAGS
)
_SHARE_OF_VALUES = re.compile(
    r"select coalesce\(avg\(case when (?P<fault>.+) then 1\.0 "
    rf"when not \((?P=fault)\) then 0\.0 end\), 0\){_FROM}",
    _FLAGS,
)
_MEAN = re.compile(rf"select\s+avg\({_NAME}\){_FROM}", _FLAGS)
_COMPARISON = re.compile(
    rf"{_NAME}\s*(?P<sign>[<>]=?)\s*"
    r"(?:(?P<whole>-?\d+)|(?P<number>-?[\d.]+(?:e[-+]?\d+)?)|timestamp '(?P<time>[^']+)')",
    _FLAGS,
)
_ALLOWED = {"<": "min", "<=": "above", ">": "max", ">=": "below"}


def allows_none(limits: dict[str, Any]) -> bool:
    return limits in ({"max": 0}, {"min": 0, "max": 0}, {"below": 1})


def _column(to: ImportedRules, written: str) -> str:
    """The table's spelling of a column that a query names, with or without quotes."""
    name = written.removeprefix('"').removesuffix('"').replace('""', '"')
    folded = {known.casefold(): known for known in to.traits}
    return name if name in to.traits else folded[name.casefold()]


def _end(part: re.Match[str]) -> float | str:
    if part["whole"]:
        return int(part["whole"])
    return part["time"] or float(part["number"])


def _fault(to: ImportedRules, fault: str, **options: Any) -> None:
    fields = {name: Field("c", "text", None) for name in to.traits}
    try:
        bind(fault, Table(Engine(lambda query: [], str), "", fields))
    except SidecheckError as error:
        raise NoEquivalent(str(error).rstrip(". ")) from None
    parts = [_COMPARISON.fullmatch(part) for part in re.split(r"(?i)\sor\s", fault)]
    ends = {_ALLOWED[part["sign"]]: _end(part) for part in parts if part}
    columns = {_column(to, part["column"]) for part in parts if part and len(ends) == len(parts)}
    if len(columns) == 1:
        to.add_bounds(columns.pop(), ends, **options)
    else:
        to.add("sql", None, expect=f"NOT ({fault})", exact=True, **options)


def read_rules(
    to: ImportedRules,
    tables: set[str],
    column: str | None,
    query: str,
    limits: dict[str, Any],
    **options: Any,
) -> None:
    """Add the native rule for one query. `limits` has any of min, above, max and below."""
    query = query.strip().rstrip(";").rstrip()
    if column is not None:
        query = re.sub(r'"?\$?\{(property|field|column)\}"?', lambda _: quoted(column), query)
    matches = (form.fullmatch(query) for form in (_COUNT, _SHARE, _SHARE_OF_VALUES, _MEAN))
    found = next(filter(None, matches), None)
    if not found:
        raise NoEquivalent("the query is no count of rows that meet a condition")
    own = {"{object}", "{table}", "{model}", *(name.casefold() for name in tables)}
    source = found["table"].casefold().strip('"')
    if source.lstrip("$") not in own and source.rpartition(".")[2].lstrip("$") not in own:
        raise NoEquivalent("the query reads another table")
    if found.re is _MEAN and set(limits) <= {"min", "max"}:
        to.add("mean", _column(to, found["column"]), **limits, **options)
    elif found.re is _SHARE and set(limits) == {"max"}:
        _fault(to, found["fault"], tolerate=limits["max"], **options)
    elif found.re is _SHARE_OF_VALUES and set(limits) == {"max"}:
        _fault(to, found["fault"], tolerate=limits["max"], share_of="values", **options)
    elif found.re is _COUNT and allows_none(limits):
        _fault(to, found["fault"], **options)
    else:
        raise NoEquivalent("its limit is neither zero nor a share of the rows")
