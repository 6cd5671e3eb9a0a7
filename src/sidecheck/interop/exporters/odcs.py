"""Export a contract in the Open Data Contract Standard, 3.1."""

import io
import re
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml import YAML

from sidecheck.errors import SidecheckError
from sidecheck.interop.dtypes import ASSUMED_TYPE
from sidecheck.interop.exporters.rules import NO_SUCH_RULE, ExportedRules, FixedRule
from sidecheck.interop.regexes import anchored
from sidecheck.measures.measure import quoted

Node = dict[str, Any]
_TYPES = {"decimal": "number", "text": "string"}
_OPERATORS = {"min": "mustBeGreaterOrEqualTo", "max": "mustBeLessOrEqualTo"}
_ENDS = {"min": "minimum", "max": "maximum"}
_BEYOND = {"min": "<", "above": "<=", "max": ">", "below": ">="}
_FORMATS = {".parquet": "parquet", ".csv": "csv", ".json": "json", ".jsonl": "json"}
_PLACEHOLDER = re.compile(
    r"\$\{|\{(object|table|model|schema|dataset|project|catalog|database|property|field|column)\}"
)
_PATH = re.compile(r'[."]|\[\]')


def _limited(limits: Node, scale: float = 1, **quality: Any) -> list[Node]:
    """The quality rules for some limits.

    An ODCS rule takes one operator, and datacontract-cli allows each metric only once for a column.
    """
    if scale != 1:
        limits = {end: round(limit * scale, 10) for end, limit in limits.items()}
    if limits.get("min") == limits.get("max"):
        return [quality | {"mustBe": limits["max"]}]
    if len(limits) == 2 and "metric" in quality:
        return [quality | {"mustBeBetween": [limits["min"], limits["max"]]}]
    return [quality | {_OPERATORS[end]: limit} for end, limit in limits.items()]


def _metric(metric: str, rule: FixedRule, **arguments: Any) -> list[Node]:
    quality: Node = {"type": "library", "metric": metric}
    if arguments:
        quality["arguments"] = arguments
    if rule.tolerate:
        return _limited({"max": rule.tolerate}, 100, **quality, unit="percent")
    return [quality | {"mustBe": 0}]


def _query(fault: str, rule: FixedRule) -> list[Node]:
    if not rule.tolerate:
        query = f"SELECT count(*) FROM {{object}} WHERE {fault}"
        return [{"type": "sql", "query": query, "mustBe": 0}]
    share = f"avg(CASE WHEN {fault} THEN 1.0 ELSE 0.0 END)"
    if rule.of_values:
        share = f"coalesce(avg(CASE WHEN {fault} THEN 1.0 WHEN NOT ({fault}) THEN 0.0 END), 0)"
    return _limited({"max": rule.tolerate}, type="sql", query=f"SELECT {share} FROM {{object}}")


def _literal(value: Any) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def _quality(rule: FixedRule) -> list[Node]:
    given, name = rule.settings, quoted(rule.column or "")
    match rule.check:
        case "rows":
            if len(given) == 2:  # tools disagree on whether "between" includes its ends
                given = {"min": given["min"] - 0.5, "max": given["max"] + 0.5}
            return _limited(given, type="library", metric="rowCount")
        case "null_share":
            return _limited(given, 100, type="library", metric="nullValues", unit="percent")
        case "key" if not rule.tolerate and "skip_nulls" not in given:
            return _metric("duplicateValues", rule, properties=given["columns"])
        case "unique" if not rule.tolerate:
            return _metric("duplicateValues", rule)
        case "allowed_values" if rule.of_values:
            return _query(f"{name} NOT IN ({', '.join(map(_literal, given['values']))})", rule)
        case "allowed_values":
            return _metric("invalidValues", rule, validValues=given["values"])
        case "pattern" if not rule.of_values:
            return _metric("invalidValues", rule, pattern=anchored(given["regex"]))
        case "forbidden_values":
            return _query(f"{name} IN ({', '.join(map(_literal, given['values']))})", rule)
        case "range" | "bounds" | "length":
            value = f"length(CAST({name} AS VARCHAR))" if rule.check == "length" else name
            faults = []
            for end, limit in given.items():
                cast = "TIMESTAMP " if isinstance(limit, str) else ""
                faults.append(f"{value} {_BEYOND[end]} {cast}{_literal(limit)}")
            return _query(" OR ".join(faults), rule)
        case "mean":
            return _limited(given, type="sql", query=f"SELECT avg({name}) FROM {{object}}")
        case "sql":
            return _query(f"NOT ({given['expect']})", rule)
    return []


def _own_field(rule: FixedRule, node: Node, kind: str | None) -> bool:
    """Express a strict rule in the standard's own field for it. Returns whether there is one."""
    given, options = rule.settings, {}
    if rule.tolerate or rule.notice:
        return False
    if rule.check == "unique" or (rule.check, given) == ("null_share", {"max": 0}):
        node["unique" if rule.check == "unique" else "required"] = True
        return True
    # datacontract-cli cannot test an exclusive bound beside another, so those become queries.
    if kind in ("integer", "decimal") and rule.check == "range":
        options = {_ENDS[end]: limit for end, limit in given.items()}
    elif rule.check == "length" and kind == "text":
        options = {f"{end}Length": limit for end, limit in given.items()}
    elif rule.check == "pattern" and kind == "text":
        options = {"pattern": anchored(given["regex"])}
    if not options or options.keys() & node.get("logicalTypeOptions", {}).keys():
        return False
    node.setdefault("logicalTypeOptions", {}).update(options)
    return True


def _server(data: str) -> Node:
    form = _FORMATS.get(PurePosixPath(data).suffix.lower())
    if form is None or "://" in data:
        raise SidecheckError(f"--data takes a local path that ends in {', '.join(_FORMATS)}.")
    return {"server": "local", "type": "local", "format": form, "path": data}


def _assumed(source: ExportedRules, column: str) -> str:
    own = [rule for rule in source.rules if rule.column == column]
    limited = [rule for rule in own if rule.check in ("range", "bounds", "mean")]
    ends = [end for rule in limited for end in rule.settings.values()]
    listed = [value for rule in own for value in rule.settings.get("values", ())]
    if any(isinstance(end, str) for end in ends):
        return "timestamp"
    return "number" if any(type(v) in (int, float) for v in (*ends, *listed)) else "string"


def _described(text: str | None) -> Node:
    return {"description": text} if text and not _PLACEHOLDER.search(text) else {}


def write(source: ExportedRules, data: str | None) -> str:
    contract, kinds = source.contract, source.contract.types
    name = contract.header.name
    table: Node = {"name": name, "physicalType": "table", **_described(contract.header.description)}
    nodes: dict[str | None, Node] = {}
    absent = dict.fromkeys(contract.columns, "the standard has no optional columns")
    for column in source.required:
        if _PLACEHOLDER.search(column) or _PATH.search(column):
            absent[column] = "tools would read the name as a path, a placeholder or SQL"
            source.skip("the presence", column, absent[column])
            continue
        nodes[column] = {"name": column}
        if column not in kinds:  # datacontract-cli cannot read a file without every type
            nodes[column] |= {"logicalType": _assumed(source, column), "tags": [ASSUMED_TYPE]}
        if traits := contract.columns.get(column):
            nodes[column] |= _described(traits.description)
            if traits.sensitive:
                nodes[column]["classification"] = "restricted"
    table["properties"] = list(nodes.values())
    nodes[None] = table
    absent = {column: why for column, why in absent.items() if column not in nodes}

    def translate(rule: FixedRule) -> str | None:
        named = (rule.column, *rule.settings.get("columns", ()))
        text = rule.settings.get("expect", "")
        for column, why in absent.items():
            if column in named or re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", text):
                return why
        if _PLACEHOLDER.search(str(rule.settings)):
            return "tools would take some of its text for a placeholder"
        node = nodes[rule.column]
        if rule.check == "schema":
            return "the columns are required, but the standard cannot forbid new ones"
        if rule.check == "type":
            node["logicalType"] = _TYPES.get(rule.settings["is"], rule.settings["is"])
        elif not _own_field(rule, node, kinds.get(rule.column or "")):
            if not (entries := _quality(rule)):
                return NO_SUCH_RULE
            metric = entries[0].get("metric")
            taken = [entry.get("metric") for entry in node.get("quality", ())]
            if metric == "invalidValues" and metric in taken:
                return "datacontract-cli takes one invalidValues rule for each column"
            severity = {"severity": "warning"} if rule.notice else {}
            node.setdefault("quality", []).extend(entry | severity for entry in entries)
        if rule.settings.get("unicode"):
            return "it is exported, but datacontract-cli knows only ASCII letters and digits"
        return None

    source.each(translate)
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": name, "name": name}
    servers = {"servers": [_server(data)]} if data else {}
    # YAML 1.1 quotes every string that a 1.1 or a 1.2 reader could misread, such as NO.
    dialect, text = YAML(), io.StringIO()
    dialect.version, dialect.width = (1, 1), 4096
    dialect.representer.ignore_aliases = lambda value: True
    dialect.dump(
        head | {"version": "1.0.0", "status": "active", **servers, "schema": [table]}, text
    )
    return text.getvalue()
