"""The tables of a dbt project, with their lineage, owners, exposures and tests, from its manifest.

dbt 1.7 to 2.0 write the same things with small differences: a key may be absent or null, and some
have moved into `config`. This file evens that out.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidecheck.errors import SidecheckError, first_line
from sidecheck.reports import words

Node = dict[str, Any]
FRESHNESS = "source freshness"  # the kind of test that a source's `freshness` becomes
_WITH_A_TABLE = ("model", "seed", "snapshot", "source")
_BETWEEN = (
    "metrics",
    "semantic_models",
    "saved_queries",
)  # an exposure may read a model through these
_OF_ONE_RUN = re.compile(r"run_started_at|invocation_id|modules\.datetime|run_query|statement\(")


@dataclass(frozen=True)
class Test:
    name: str
    kind: str | None  # such as dbt_utils.recency; None for a singular test or a project's own macro
    arguments: Mapping[str, Any] = field(default_factory=dict)
    reads: tuple[str, ...] = ()  # ids of the tables it reads, through any ephemeral models
    uses: tuple[str, ...] = ()  # ids of its direct dependencies
    where: str | None = None
    only_warns: bool = False
    warn_if: str = "!= 0"
    error_if: str = "!= 0"
    fail_calc: str = "count(*)"
    limit: int | None = None
    raw: str = ""  # a singular test's SQL before compiling
    compiled: str | None = None
    is_of_one_run: bool = False  # its compiled SQL embeds that run's time or a query's result


@dataclass(frozen=True)
class DbtModel:
    """A dbt model, seed, snapshot or source."""

    id: str
    name: str
    database: str | None
    schema: str
    table: str
    reference: tuple[str, ...]  # the arguments of ref() or source() that name it
    description: str | None
    owners: list[str]
    tags: list[str]
    parents: list[str]  # ids
    exposures: list[Node] = field(default_factory=list)  # in the form that a contract uses
    tests: list[Test] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # notes on what no contract can express


@dataclass(frozen=True)
class Manifest:
    models: dict[str, DbtModel]  # by id
    packages: set[str]  # the project's name, and those of its packages
    left_out: list[str]  # notes on what belongs to no table


def _at(node: Any, *path: str) -> Any:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _setting(node: Node, key: str) -> Any:
    found = _at(node, "config", key)
    return node.get(key) if found is None else found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * (value is not None)


def _names(value: Any) -> list[str]:
    """The names in a setting for tags or owners. An owner may be a record, and its email a list."""
    names = []
    for one in _listed(value):
        if isinstance(one, dict):
            names += _names(one.get("name") or one.get("email"))
        elif one is not None and str(one).strip():
            names.append(str(one).strip())
    return list(dict.fromkeys(names))


def _has_a_table(node: Node) -> bool:
    is_inlined = _at(node, "config", "materialized") == "ephemeral"
    return node.get("resource_type") in _WITH_A_TABLE and not is_inlined


def _uses(node: Node) -> list[str]:
    return list(dict.fromkeys(_at(node, "depends_on", "nodes") or ()))


def _tables_above(node: Node, nodes: Mapping[str, Node]) -> list[str]:
    """The ids of a node's nearest ancestors that have a table."""
    found, waiting = [], _uses(node)
    for id_ in waiting:
        if id_ in nodes and _has_a_table(nodes[id_]):
            found.append(id_)
        elif id_ in nodes:
            waiting += [above for above in _uses(nodes[id_]) if above not in waiting]
    return found


def _owners(node: Node, groups: Mapping[str, Any]) -> list[str]:
    for meta in (_at(node, "config", "meta"), node.get("meta"), node.get("source_meta")):
        if names := _names(_at(meta, "owner") or _at(meta, "owners")):
            return names
    return _names(groups.get(_setting(node, "group")))


def _unquoted(name: str) -> str:
    """The name without quotes. Where dbt does not quote a name, the user may have."""
    if len(name) > 2 and name[0] + name[-1] in ('""', "``", "[]"):
        return name[1:-1].replace(name[-1] * 2, name[-1])
    return name


def _freshness(node: Node) -> Iterator[Test]:
    limits = _setting(node, "freshness") if node["resource_type"] == "source" else None
    for level in ("error", "warn"):
        limit = _at(limits, f"{level}_after")
        if _at(limit, "count") is not None and _at(limit, "period"):
            arguments = {"count": int(limit["count"]), "period": limit["period"]}
            arguments |= {
                key: _setting(node, key) for key in ("loaded_at_field", "loaded_at_query")
            }
            name, where = f"freshness_{level}_after", _at(limits, "filter")
            yield Test(name, FRESHNESS, arguments, where=where, only_warns=level == "warn")


def _constraints(node: Node) -> list[str]:
    declared = list(node.get("constraints") or ())
    for column in (node.get("columns") or {}).values():
        declared += _at(column, "constraints") or ()
    why = "the database holds them, where it can"
    return [f"{words.count(len(declared), 'constraint')}: {why}."] if declared else []


def _model(id_: str, nodes: Mapping[str, Node], groups: Mapping[str, Any]) -> DbtModel:
    node = nodes[id_]
    version = node.get("version")
    return DbtModel(
        id_,
        node["name"] if version is None else f"{node['name']}_v{version}",
        _unquoted(node.get("database") or "") or None,
        _unquoted(node["schema"]),
        _unquoted(node.get("identifier") or node.get("alias") or node["name"]),
        tuple(filter(None, (node.get("source_name"), node["name"]))),
        (node.get("description") or "").strip().partition("\n")[0] or None,
        _owners(node, groups),
        _names([*_listed(node.get("tags")), *_listed(_at(node, "config", "tags"))]),
        _tables_above(node, nodes),
        tests=list(_freshness(node)),
        left_out=_constraints(node),
    )


def _kind(test: Node, own_macros: set[str]) -> str | None:
    """A generic test's full name.

    None if the project redefines the macro, which may then mean anything.
    """
    name, package = (_at(test, "test_metadata", key) for key in ("name", "namespace"))
    for macro in _at(test, "depends_on", "macros") or ():
        if macro.endswith(f".test_{name}"):
            package = macro.split(".")[1]
    if name is None or f"test_{name}" in own_macros:
        return None
    return f"{package or 'dbt'}.{name}"


def _test(node: Node, nodes: Mapping[str, Node], macros: Node, own_macros: set[str]) -> Test:
    config = {key: value for key, value in (node.get("config") or {}).items() if value is not None}
    arguments = dict(_at(node, "test_metadata", "kwargs") or {})
    arguments.pop("model", None)
    if column := arguments.get("column_name") or node.get("column_name"):
        arguments["column_name"] = column
    raw = node.get("raw_code") or ""
    code = [raw, json.dumps(arguments)]
    for id_ in _at(node, "depends_on", "macros") or ():
        if id_.rpartition(".")[2] in raw:  # other macros only ran the test
            code.append(_at(macros, id_, "macro_sql") or "")
    return Test(
        node["name"],
        _kind(node, own_macros),
        arguments,
        reads=tuple(_tables_above(node, nodes)),
        uses=tuple(_uses(node)),
        where=config.get("where") or None,
        only_warns=str(config.get("severity")).lower() == "warn",
        warn_if=str(config.get("warn_if", Test.warn_if)).strip(),
        error_if=str(config.get("error_if", Test.error_if)).strip(),
        fail_calc=str(config.get("fail_calc", Test.fail_calc)),
        limit=config.get("limit"),
        raw="" if node.get("test_metadata") else raw,
        compiled=node.get("compiled_code"),
        is_of_one_run=any(map(_OF_ONE_RUN.search, code)),
    )


def _tested(test: Node, nodes: Mapping[str, Node]) -> str | None:
    """The id of the node that a test is about. dbt does not give it for sources or singular tests."""
    if test.get("attached_node"):
        return str(test["attached_node"])
    if not test.get("test_metadata"):
        tables = _tables_above(test, nodes)
        return min(tables, key=lambda id_: id_.startswith("source."), default=None)
    named = re.findall(r"""['"]([^'"]+)['"]""", _at(test, "test_metadata", "kwargs", "model") or "")
    sources = [id_ for id_ in _uses(test) if id_.startswith("source.")]
    for id_ in sources:
        if [_at(nodes, id_, "source_name"), _at(nodes, id_, "name")] == named:
            return id_
    return next(reversed(sources or _uses(test)), None)


def _exposure(node: Node) -> Node:
    values = {"name": node["name"], "type": node.get("type")}
    values |= {"owner": _names(node.get("owner")), "url": node.get("url")}
    return {key: value for key, value in values.items() if value}


def _enabled(manifest: Node, *sections: str) -> dict[str, Node]:
    found = {}
    for section in sections:
        for id_, node in sorted((manifest.get(section) or {}).items()):
            if _at(node, "config", "enabled") is not False:
                found[id_] = node
    return found


def _read(manifest: Node) -> Manifest:
    if "nodes" not in manifest:
        raise ValueError('it has no "nodes"')
    nodes, macros = _enabled(manifest, "nodes", "sources", *_BETWEEN), manifest.get("macros") or {}
    groups = {group["name"]: group.get("owner") for group in _enabled(manifest, "groups").values()}
    project = _at(manifest, "metadata", "project_name")
    own_macros = {
        id_.split(".")[-1].rpartition("__")[2]
        for id_ in macros
        if id_.startswith(f"macro.{project}.")
    }
    models = {id_: _model(id_, nodes, groups) for id_, node in nodes.items() if _has_a_table(node)}

    left_out = []
    for node in nodes.values():
        if node.get("resource_type") != "test":
            continue
        if (id_ := _tested(node, nodes)) in models:
            models[id_].tests.append(_test(node, nodes, macros, own_macros))
        elif id_ in nodes:
            left_out.append(f"{node['name']}: {nodes[id_]['name']} is ephemeral, and has no table.")
        else:
            left_out.append(f"{node['name']}: it reads no model or source.")
    for node in _enabled(manifest, "exposures").values():
        for id_ in _tables_above(node, nodes):
            models[id_].exposures.append(_exposure(node))
        if not _tables_above(node, nodes):
            left_out.append(f"the exposure {node['name']}: it reads no model or source.")
    for node in _enabled(manifest, "unit_tests").values():
        left_out.append(f"{node['name']}: a unit test runs on made-up rows.")
    return Manifest(models, {project, *map(package_of, nodes)}, left_out)


def package_of(id_: str) -> str:
    return id_.partition(".")[2].partition(".")[0]


def load(folder: Path) -> Manifest:
    """Read a manifest. `folder` is the project, its target folder, or the manifest itself."""
    places = (folder / "target" / "manifest.json", folder / "manifest.json", folder)
    if (path := next(filter(Path.is_file, places), None)) is None:
        raise SidecheckError(f"There is no {places[0]}. Write it with: dbt build")
    try:
        return _read(json.loads(path.read_bytes()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise SidecheckError(f"{path} is not a manifest of dbt ({cause}).") from None
