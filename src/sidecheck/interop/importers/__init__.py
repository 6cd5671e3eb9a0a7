"""Turn a suite, a schema or an ODCS contract into pinned rules."""

import io
from typing import Any

from ruamel.yaml.comments import CommentedMap

from sidecheck import yaml_files
from sidecheck.checks import CHECKS
from sidecheck.contract import Contract, editor, parser
from sidecheck.errors import SidecheckError, first_line
from sidecheck.interop import documents
from sidecheck.interop.importers import great_expectations, odcs, pandera
from sidecheck.interop.importers.rules import ImportedRules, contract_name

__all__ = ["ImportedRules", "read_rules", "write_into"]

_READERS = {"gx": great_expectations, "pandera": pandera, "odcs": odcs}
_VALUES_ONLY = "the values must be of its kind, but how they are stored is not checked"


def read_rules(file: str) -> list[ImportedRules]:
    document = documents.read(file)
    if document.kind not in _READERS:
        raise SidecheckError(f"{file} is a function. Name it as a validator in a contract instead.")
    try:
        tables: list[ImportedRules] = _READERS[document.kind].read_rules(document)
    except SidecheckError as error:
        raise SidecheckError(f"{file}: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        problem = f"{type(error).__name__}: {first_line(error)}"
        raise SidecheckError(f"{file} is not well formed ({problem}).") from None
    for table in tables:
        table.name = contract_name(table.name)
        for severity, names in table.required.items():
            table.add("required_columns", None, names=list(names), severity=severity)
        if table.with_dtype:
            table.skipped.append(f"{', '.join(table.with_dtype)}: dtype: {_VALUES_ONLY}.")
    return tables


def _section(parent: Any, key: Any) -> Any:
    if parent.get(key) is None:
        parent[key] = CommentedMap()
    return parent[key]


def _pinned(settings: dict[str, Any]) -> CommentedMap:
    line = CommentedMap(settings | {"pinned": True})
    line.fa.set_flow_style()
    return line


def write_into(contract: Contract, imported: ImportedRules) -> tuple[str, int, list[str]]:
    """The contract's new text, the number of rules imported, and notes on those skipped.

    Rules that a person wrote stay.
    """
    document, setup = yaml_files.load(contract.text, "the contract"), contract.setup
    for key, value in imported.header.items():
        if key not in document:
            document.insert([*document].index("name") + 1, key, value)
    sections: dict[str | None, Any] = {None: _section(document, "table")}
    columns = _section(document, "columns")
    # YAML may have read a column's name as a number
    keys = {str(yaml_files.plain(key)): key for key in columns}
    for name, traits in imported.traits.items():
        if name not in setup.excluded:
            section = sections[name] = _section(columns, keys.get(name, name))
            section.update({k: v for k, v in traits.items() if v and k not in section})
    by_hand: dict[object, list[Any]] = {}
    for rule in filter(lambda rule: rule.pinned, contract.rules):
        settings = rule.settings.model_copy(update={"pinned": False})
        by_hand.setdefault((rule.check, rule.column), []).append(settings)
    skipped, count = list(imported.skipped), 0
    for (check, column), rules in imported.rules.items():
        kind, theirs = CHECKS[check], by_hand.get((check, column), [])
        new = [rule for rule in rules if kind.settings.model_validate(rule) not in theirs]
        place = f"{column or 'table'}: {check}"
        if column in setup.excluded:
            skipped.append(f"{place}: the contract excludes the column.")
            continue
        taken = {vars(settings).get("where") for settings in theirs}
        if not kind.many and any(rule.get("where") in taken for rule in new):
            skipped.append(f"{place}: the contract pins its own.")
            continue
        count += len(rules)
        if new:
            section = sections[column]
            held = parser.spelled_out(kind, yaml_files.plain(section.get(check, "off")))
            # A fitted rule gives way to one that is imported for the same rows.
            is_beside = all("where" in rule for rule in new)
            kept = [
                own
                for own in held
                if is_beside or kind.settings(**own | {"pinned": False}) in theirs
            ]
            lines = [*map(editor.inline, kept), *map(_pinned, new)]
            section[check] = lines if len(lines) > 1 else lines[0]
    text = io.StringIO()
    yaml_files.yaml().dump(document, text)
    return text.getvalue(), count, skipped
