"""Turn a suite, a schema or an ODCS contract into pinned rules."""

import io
from typing import Any

from ruamel.yaml.comments import CommentedMap

from sidecheck.checks import CHECKS, Setup
from sidecheck.contracts import Contract, reading
from sidecheck.errors import SidecheckError, first_line
from sidecheck.interop import documents
from sidecheck.interop.importing import great_expectations, odcs, pandera
from sidecheck.interop.importing.rules import ImportedRules, contract_name

__all__ = ["ImportedRules", "read_rules", "write_into"]

_READERS = {
    "gx": great_expectations.read_rules,
    "pandera": pandera.read_rules,
    "odcs": odcs.read_rules,
}
_HOLD_VALUES = ("allowed_values", "forbidden_values")


def read_rules(file: str) -> list[ImportedRules]:
    document = documents.read(file)
    if document.kind not in _READERS:
        raise SidecheckError(f"{file} is a function. Name it as a validator in a contract instead.")
    try:
        tables = _READERS[document.kind](document)
    except SidecheckError as error:
        raise SidecheckError(f"{file}: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        problem = f"{type(error).__name__}: {first_line(error)}"
        raise SidecheckError(f"{file} is not well formed ({problem}).") from None
    for table in tables:
        table.name = contract_name(table.name)
        for severity, names in table.required.items():
            table.add("required_columns", None, names=list(names), severity=severity)
    return tables


def _section(parent: Any, key: Any) -> Any:
    if parent.get(key) is None:
        parent[key] = CommentedMap()
    return parent[key]


def _pinned(settings: dict[str, Any]) -> CommentedMap:
    line = CommentedMap(settings | {"pinned": True})
    line.fa.set_flow_style()
    return line


def _obstacle(setup: Setup, imported: ImportedRules, check: str, column: str | None) -> str | None:
    if column is None:
        return None
    if column in setup.excluded:
        return "the contract excludes the column"
    private = column in setup.sensitive or imported.traits[column].get("sensitive")
    if check in _HOLD_VALUES and (private or setup.roles.get(column) in ("identifier", "text")):
        return "a contract holds no values of such a column"
    return None


def write_into(contract: Contract, imported: ImportedRules) -> tuple[str, int, list[str]]:
    """The contract's new text, how many rules it took, and what was left. A person's rules stay."""
    document, setup = reading.load(contract.text, "the contract"), contract.setup
    for key, value in imported.header.items():
        if key not in document:
            document.insert([*document].index("name") + 1, key, value)
    sections: dict[str | None, Any] = {None: _section(document, "table")}
    columns = _section(document, "columns")
    keys = {str(reading.plain(key)): key for key in columns}  # a name may be typed as a number
    for name, traits in imported.traits.items():
        if name not in setup.excluded:
            section = sections[name] = _section(columns, keys.get(name, name))
            section.update({key: value for key, value in traits.items() if key not in section})
    by_hand: dict[object, list[Any]] = {}
    for rule in filter(lambda rule: rule.pinned, contract.rules):
        by_hand.setdefault(rule.key, []).append(rule.settings.model_copy(update={"pinned": False}))
    skipped, count = list(imported.skipped), 0
    for (check, column), rules in imported.rules.items():
        kind, theirs = CHECKS[check], by_hand.get((check, column), [])
        new = [rule for rule in rules if kind.settings.model_validate(rule) not in theirs]
        why = _obstacle(setup, imported, check, column)
        if why or (new and theirs and not kind.many):
            skipped.append(f"{column or 'table'}: {check}: {why or 'the contract pins its own'}.")
            continue
        count += len(rules)
        if new:
            section = sections[column]
            held = reading.spelled_out(kind, reading.plain(section[check])) if theirs else []
            lines = list(map(_pinned, [*held, *new]))
            section[check] = lines if len(lines) > 1 else lines[0]
    text = io.StringIO()
    reading.yaml().dump(document, text)
    return text.getvalue(), count, skipped
