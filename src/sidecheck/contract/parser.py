"""Parses YAML into a contract. Each error gives the line and how to fix it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, get_origin

from sidecheck.checks import CHECKS, METRIC, Check, Rule, Settings
from sidecheck.checks.check import Unique
from sidecheck.contract.defaults import Defaults
from sidecheck.contract.model import (
    FORMAT,
    SECTIONS,
    Contract,
    Header,
    Section,
    Traits,
    checksum_of,
    dbt_checksum,
    terms_of,
)
from sidecheck.errors import SidecheckError, suggest
from sidecheck.yaml_files import (
    Mistake,
    Place,
    load,
    located,
    plain,
    read_model,
    section_of,
    validated,
)

_OFF = ("off", "exclude", "no")
_ON = ("on", "learned", "yes")


def is_off(value: Any) -> bool:
    return value is False or (isinstance(value, str) and value.lower() in _OFF)


def _check(name: Any, column: str | None, place: Place) -> Check[Any]:
    scope = "table" if column is None else "column"
    check = CHECKS.get(str(name))
    if check and check.scope != scope:
        where = {"table": 'under "table"', "metric": 'under "metrics"'}.get(
            check.scope, "under a column"
        )
        raise Mistake(place, f'the rule "{name}" belongs {where}.')
    if check is None:
        known = [c.name for c in CHECKS.values() if c.scope == scope] + ["learned"]
        known += [] if column is None else list(Traits.model_fields)
        raise Mistake(place, f'unknown rule "{name}". {suggest(str(name), known)}')
    return check


def spelled_out(check: Check[Any], value: Any) -> list[Any]:
    """Each rule that a YAML value stands for, as a mapping of settings."""
    fields = {f.alias or name: f for name, f in check.settings.model_fields.items()}
    takes_list = check.shorthand and get_origin(fields[check.shorthand].annotation) is list
    if isinstance(value, list):
        is_nested = all(isinstance(item, list | dict) for item in value)
        are_mappings = bool(value) and all(isinstance(item, dict) for item in value)
        if are_mappings or (check.many and (is_nested or not takes_list)):
            return [settings for item in value for settings in spelled_out(check, item)]
    if is_off(value):
        return []
    if value is True or (isinstance(value, str) and value.lower() in _ON):
        return [{}]
    if value == "notice":
        return [{"severity": "notice"}]
    if isinstance(value, dict) or not check.shorthand:
        return [value]
    return [{check.shorthand: [value] if takes_list and not isinstance(value, list) else value}]


def identified(check: Check[Any], column: str | None, listed: Sequence[Settings]) -> list[Rule]:
    """The rules of one line, each with its id. Those that differ only in limits are numbered."""
    rules, seen = [], Counter[str]()
    for settings in listed:
        where = vars(settings).get("where")
        terms = " ".join(f"{check.terms(settings)} {f'where {where}' if where else ''}".split())
        seen[terms] += 1
        if seen[terms] > 1:
            terms = f"{terms} #{seen[terms]}".strip()
        rules.append(Rule(check.name, column, settings, terms=terms))
    return rules


def _line(check: Check[Any], column: str | None, value: Any, place: Place) -> list[Rule]:
    listed = []
    for index, settings in enumerate(spelled_out(check, value)):
        if not isinstance(settings, dict):
            known = ", ".join(check.settings.model_fields)
            raise Mistake(
                place, f'"{check.name}" takes off, notice, or settings in braces: {known}.'
            )
        is_listed = isinstance(value, list) and (check.many or settings in value)
        listed.append(validated(check.settings, settings, (*place, index) if is_listed else place))
    return identified(check, column, listed)


def rules_of(section: Mapping[str, Any], column: str | None) -> Iterator[Rule]:
    place: Place = ("table",) if column is None else ("columns", column)
    learned = section.get("learned") or []
    if not isinstance(learned, list):
        raise Mistake((*place, "learned"), '"learned" is a list, such as [null_share, level].')
    lines = {}
    for name, value in section.items():
        if name != "learned" and (column is None or name not in Traits.model_fields):
            at = (*place, name)
            lines[name] = _line(_check(name, column, at), column, value, at)
    for index, name in enumerate(learned):
        check = _check(name, column, at := (*place, "learned", index))
        # The check's own line replaces the learned rule, unless all its rules have a `where`.
        is_replaced = name in lines and not (lines[name] and all(r.where for r in lines[name]))
        if not is_replaced and name not in learned[:index]:
            yield Rule(name, column, validated(check.settings, {}, at))
    for rules in lines.values():
        yield from rules


def _metrics(section: Section) -> Iterator[Rule]:
    for name, value in section.items():
        yield from _line(METRIC, name, value, ("metrics", name))


def _is_pinned(rule: Rule, fitted: Collection[str]) -> bool:
    """Whether a rule is marked as pinned, or has settings other than the fitted ones."""
    settings, check = rule.settings, CHECKS[rule.check]
    if settings.pinned:
        return True
    if check.scope == "metric":  # without limits, its band is learned
        return bool({"min", "max"} & terms_of(rule).keys())
    return (not check.learns or bool(terms_of(rule))) and checksum_of(rule) not in fitted


def _as_in_dbt(rule: Rule, header: Header) -> Rule:
    """Make a key that came from dbt unique over the whole table, as dbt tests it, and not per period."""
    is_open = isinstance(rule.settings, Unique) and rule.settings.within is None
    if is_open and header.dbt and dbt_checksum(rule) in header.dbt.checksums:
        return replace(rule, settings=rule.settings.model_copy(update={"within": "table"}))
    return rule


def _build(text: str, values: Section, defaults: Defaults | None) -> Contract:
    if isinstance(values.get("format"), int) and values["format"] > FORMAT:
        raise Mistake(("format",), "a newer Sidecheck wrote this contract. Upgrade Sidecheck.")
    for key in values:
        if key not in (known := [*Header.model_fields, *SECTIONS]):
            raise Mistake((key,), f'unknown setting "{key}". {suggest(key, known)}')
    table, metrics, listed = (section_of(values.get(name), (name,)) for name in SECTIONS)
    own = {key: values[key] for key in values if key not in SECTIONS}
    header = validated(Header, own, ())
    inherited = defaults.inherited(header.name, own) if defaults else {}
    if inherited:
        header = validated(Header, inherited | own, ())

    columns: dict[str, Traits | None] = {}
    rules = [_as_in_dbt(rule, header) for rule in rules_of(table, None)]
    rules += _metrics(metrics)
    for name, value in listed.items():
        columns[name] = None
        if is_off(value):
            continue
        section = section_of(value, ("columns", name))
        traits = {key: section[key] for key in Traits.model_fields if key in section}
        columns[name] = validated(Traits, traits, ("columns", name))
        for rule in rules_of(section, name):
            rule = _as_in_dbt(rule, header)
            if section.get("severity") == "notice":
                rule = replace(
                    rule, settings=rule.settings.model_copy(update={"severity": "notice"})
                )
            rules.append(rule)
    fitted = frozenset((header.fitted or "").split())
    for index, name in enumerate(header.segments):
        if name not in columns and not fitted:  # a fitted segment's column may have been deleted
            raise Mistake(("segments", index), f'no column "{name}". {suggest(name, columns)}')
    rules = [replace(rule, pinned=True) if _is_pinned(rule, fitted) else rule for rule in rules]
    return Contract(text, values, header, columns, rules, defaults, inherited)


@lru_cache(maxsize=8)
def parse(text: str, origin: str = "the contract", defaults: Defaults | None = None) -> Contract:
    document = load(text, origin, keeps_comments=False)
    try:
        return _build(text, section_of(plain(document), ()), defaults)
    except Mistake as mistake:
        raise located(document, origin, mistake) from None
    except RecursionError:
        raise SidecheckError(f"{origin}: an alias refers to itself.") from None


def reparse(contract: Contract, text: str, origin: str = "the contract") -> Contract:
    """Parse an edited text with the defaults of the original contract."""
    return parse(text, origin, contract.defaults)


def mentions_a_source(text: str) -> bool:
    """Whether a contract has a `source` line. This works on a text that cannot be parsed."""
    return re.search(r"""^["']?source["']? *:""", text, re.MULTILINE) is not None


def read_header(path: Path) -> Header:
    return read_model(path, Header, skip=SECTIONS)


def header_of(text: str, defaults: Defaults | None = None) -> Header:
    """A contract's header.

    The sections are skipped if possible, since parsing hundreds of whole contracts takes seconds.
    """
    lines = re.sub(rf"(?m)^(?:{'|'.join(SECTIONS)}):.*(?:\n(?:[ #].*)?$)*", "", text)
    try:
        return parse(lines, defaults=defaults).header
    except SidecheckError:
        return parse(text, defaults=defaults).header
