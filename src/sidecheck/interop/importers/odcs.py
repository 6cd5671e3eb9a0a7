"""Import the Open Data Contract Standard, 3.x, as one contract for each of its tables."""

import re
from math import ceil, floor
from typing import Any

from sidecheck.errors import SidecheckError
from sidecheck.interop.documents import Document
from sidecheck.interop.dtypes import ASSUMED_TYPE, kind_of
from sidecheck.interop.importers import odcs_sql
from sidecheck.interop.importers.rules import ImportedRules, NoEquivalent, contract_name
from sidecheck.interop.regexes import full_match

Node = dict[str, Any]
_OPERATORS = {
    "mustBe": ("min", "max"),
    "mustBeGreaterThan": ("above",),
    "mustBeGreaterOrEqualTo": ("min",),
    "mustBeLessThan": ("below",),
    "mustBeLessOrEqualTo": ("max",),
}
_ENDS = {
    "minimum": "min",
    "exclusiveMinimum": "above",
    "maximum": "max",
    "exclusiveMaximum": "below",
}
_FROM_3_0 = {
    "nullCheck": "nullValues",
    "duplicateCount": "duplicateValues",
    "validValues": "invalidValues",
}
_SENSITIVE = ("restricted", "confidential", "sensitive", "secret", "pii")
_WARNINGS = ("info", "warning", "warn", "low", "minor", "trivial")  # as in datacontract-cli
_HALF_A_ROW = 0.5
_HAIR = 1e-12  # turns "less than" into "at most"


def _limits(rule: Node) -> Node:
    limits: dict[str, Any] = {}
    for operator, ends in _OPERATORS.items():
        if operator in rule:
            limits |= dict.fromkeys(ends, rule[operator])
    if "mustBeBetween" in rule:  # datacontract-cli includes both ends
        limits["min"], limits["max"] = rule["mustBeBetween"]
    if not limits or {"mustNotBe", "mustNotBeBetween"} & rule.keys():
        raise NoEquivalent("it has no lower or upper limit")
    return limits


def _inclusive(limits: Node, step: float, scale: float = 1) -> Node:
    shifts = {"min": 0, "above": step, "max": 0, "below": -step}
    sides = {"min": "min", "above": "min", "max": "max", "below": "max"}
    return {sides[name]: round(end / scale + shifts[name], 12) for name, end in limits.items()}


def _shares(rule: Node) -> Node:
    if rule.get("unit") == "percent":
        return _inclusive(_limits(rule), _HAIR, 100)
    if not odcs_sql.allows_none(_limits(rule)):
        raise NoEquivalent("its limit is a number of rows, and Sidecheck's is a share")
    return {"max": 0}


def _tolerance(rule: Node) -> Any:
    shares = _shares(rule)
    if shares.get("min"):
        raise NoEquivalent("it asks for a least share of faults")
    return shares["max"]


def _quality(to: ImportedRules, table: Node, column: str | None, rule: Node) -> None:
    warns = str(rule.get("severity")).strip().lower() in _WARNINGS
    options = {"severity": "notice" if warns else "fail"}
    metric = rule.get("metric") or _FROM_3_0.get(rule.get("rule", ""), rule.get("rule"))
    given = rule.get("arguments") or {}
    if "validValues" in rule:  # the ODCS 3.0 form
        given = {"validValues": rule["validValues"]}
        if not any(key.startswith("must") for key in rule):
            rule = rule | {"mustBe": 0}
    match rule.get("type", "library"), metric, column:
        case "sql", _, _:
            names = {table["name"], _stored(table)}
            odcs_sql.read_rules(to, names, column, rule["query"], _limits(rule), **options)
        case "custom", _, _:
            raise NoEquivalent(f"it is for the engine {rule.get('engine')}")
        case "library", "rowCount", _:
            ends = _inclusive(_limits(rule), _HALF_A_ROW).items()
            counts = {end: ceil(n) if end == "min" else floor(n) for end, n in ends}
            to.add("rows", None, **counts, **options)
        case "library", "nullValues", str():
            to.add("null_share", column, **_shares(rule), **options)
        case "library", "missingValues", str(name):
            values = [value for value in given.get("missingValues") or () if value is not None]
            if values and _tolerance(rule):
                raise NoEquivalent("nulls and other values share its tolerance")
            to.add("null_share", name, **_shares(rule), **options)
            if values:
                to.add_values("forbidden_values", name, values, **options)
        case "library", "invalidValues", str(name) if given.keys() & {"validValues", "pattern"}:
            options["tolerate"] = _tolerance(rule)
            if options["tolerate"] and given.keys() >= {"validValues", "pattern"}:
                raise NoEquivalent("a list and a pattern share its tolerance")
            if "validValues" in given:
                to.add_values("allowed_values", name, given["validValues"], **options)
            if "pattern" in given:
                to.add_pattern(name, full_match(given["pattern"]), **options)
        case "library", "duplicateValues", _ if not odcs_sql.allows_none(_limits(rule)):
            raise NoEquivalent("datacontract-cli holds its limit against a number of values")
        case "library", "duplicateValues", str():
            to.add("unique", column, **options)
        case "library", "duplicateValues", None:
            stored = {part["name"]: _stored(part) for part in table["properties"]}
            columns = [stored.get(name, name) for name in given["properties"]]
            to.add("key", None, columns=columns, **options)
        case _:
            raise NoEquivalent("it is a description" if metric is None else "it is no known metric")


def _stored(part: Node) -> str:
    return str(part.get("physicalName") or part["name"])


def _options(to: ImportedRules, name: str, given: Node) -> None:
    given = dict(given)
    for flag, end in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if given.get(flag) is True:  # the ODCS 3.0 form
            given[flag] = given.pop(end, None)
        elif given.get(flag) is False:
            del given[flag]
    with to.trying("minimum and maximum", name):
        ends = [str(given[key]) for key in _ENDS if given.get(key)]
        in_utc = given.get("defaultTimezone", "UTC") in ("UTC", "Etc/UTC")
        if not in_utc and not all(re.search(r"(Z|[+-]\d\d:\d\d)$", end) for end in ends):
            raise NoEquivalent("its times have a zone, but no offset")
        to.add_bounds(name, {end: given.get(key) for key, end in _ENDS.items()})
    if given.keys() & {"minLength", "maxLength"}:
        with to.trying("minLength and maxLength", name):
            to.add("length", name, min=given.get("minLength"), max=given.get("maxLength"))
    if "pattern" in given:
        with to.trying("pattern", name):
            to.add_pattern(name, full_match(given["pattern"]))
    known = (*_ENDS, "minLength", "maxLength", "pattern", "defaultTimezone")
    if others := [key for key in given if key not in known]:
        to.skipped.append(f"{name}: {', '.join(others)}: Sidecheck has no such rule.")


def _property(to: ImportedRules, part: Node) -> None:
    name = _stored(part)
    if part.get("description"):
        to.column(name)["description"] = str(part["description"]).strip()
    if str(part.get("classification")).lower() in _SENSITIVE:
        to.column(name)["sensitive"] = True
    type_ = part.get("logicalType") or part.get("physicalType")
    if type_ and ASSUMED_TYPE not in (part.get("tags") or ()):
        with to.trying(f"type {type_}", name):
            if (kind := kind_of(type_)) is None:
                raise NoEquivalent("Sidecheck has no such type, and does not look inside it")
            to.add("type", name, **{"is": kind})
    to.allow_empty(name)
    if part.get("required") or part.get("primaryKey"):
        to.add("null_share", name, max=0)
    if part.get("unique"):
        to.add("unique", name)
    if part.get("enum"):
        with to.trying("enum", name):
            values = [item["value"] if isinstance(item, dict) else item for item in part["enum"]]
            to.add_values("allowed_values", name, values)
    _options(to, name, part.get("logicalTypeOptions") or {})


def _reference(to: ImportedRules, tables: list[Node], column: str | None, link: Node) -> None:
    with to.trying(f"relationship to {link.get('to')}", column):
        if column is None or not isinstance(link["to"], str):
            raise NoEquivalent("only a foreign key on one property is carried")
        table, _, key = link["to"].rpartition(".")
        parts = (p for t in tables if t["name"] == table for p in t.get("properties") or ())
        if not (target := next((part for part in parts if part["name"] == key), None)):
            raise NoEquivalent("its target is not in this file")
        to.add("references", column, contract=contract_name(table), column=_stored(target))


def _table(table: Node, tables: list[Node]) -> ImportedRules:
    to, parts = ImportedRules(str(table["name"])), table.get("properties") or []
    if table.get("description"):
        to.header["description"] = str(table["description"]).strip()
    to.require(map(_stored, parts))
    for part in parts:
        _property(to, part)
    if keys := [part for part in parts if part.get("primaryKey")]:
        keys.sort(key=lambda part: part.get("primaryKeyPosition", 0))
        to.add("key", None, columns=list(map(_stored, keys)))
    for column, node in [*((_stored(part), part) for part in parts), (None, table)]:
        for rule in node.get("quality") or ():
            title = rule.get("name") or rule.get("metric") or rule.get("rule") or rule.get("type")
            with to.trying(f"quality rule {title or 'text'}", column):
                _quality(to, table, column, rule)
        for link in node.get("relationships") or ():
            _reference(to, tables, column, link)
    return to


def read_rules(document: Document) -> list[ImportedRules]:
    values = document.content
    if not str(values["apiVersion"]).startswith("v3."):
        raise SidecheckError(
            f"its apiVersion is {values['apiVersion']}, and only ODCS 3.x is read."
        )
    if not (tables := values.get("schema")):
        how = "is empty" if "schema" in values else "is missing"
        levels = " It sets only service levels." if values.get("slaProperties") else ""
        raise SidecheckError(f'it holds no table: its "schema" {how}.{levels}')
    imported = [_table(table, tables) for table in tables]
    if promises := dict.fromkeys(item["property"] for item in values.get("slaProperties") or ()):
        imported[-1].skipped.append(
            f"service levels: {', '.join(promises)}: they are no rules on a batch."
        )
    return imported
