"""Edit a contract's YAML as a person would, and leave its comments as they are."""

import io
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from sidecheck.checks import CHECKS, METRIC, Check, Rule, Settings
from sidecheck.checks.expressions import with_renamed
from sidecheck.contract.model import FORMAT, SECTIONS, Section
from sidecheck.contract.parser import identified, is_off, spelled_out
from sidecheck.errors import SidecheckError, suggest
from sidecheck.yaml_files import load, plain, yaml

_HEADING = """\
# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
# Do not edit "fitted". Its checksums mark the rules that a fit wrote.
"""


def blank(name: str) -> str:
    return _HEADING + dump(CommentedMap(format=FORMAT, name=name))


def brief(check: str, settings: Settings) -> Any:
    """The shortest YAML value for a rule."""
    values = settings.model_dump(by_alias=True, exclude_defaults=True)
    return (
        values[CHECKS[check].shorthand or ""]
        if [*values] == [CHECKS[check].shorthand]
        else values or True
    )


def dump(document: CommentedMap) -> str:
    stream = io.StringIO()
    yaml().dump(document, stream)
    return stream.getvalue()


def inline(value: Any) -> Any:
    if isinstance(value, dict):
        value = CommentedMap({key: inline(item) for key, item in value.items()})
    elif isinstance(value, list | tuple):
        value = CommentedSeq(map(inline, value))
    else:
        return value.item() if hasattr(value, "item") else value  # a NumPy number
    value.fa.set_flow_style()
    return value


def spelled(value: Any) -> str:
    """A value as one line of YAML."""
    if value is None:
        return "not set"
    return dump(CommentedMap(value=inline(value))).removeprefix("value:").strip()


def key_of(parent: CommentedMap, name: str) -> Any:
    """The YAML key for a name, which YAML may have parsed as a number or a date."""
    return name if name in parent else next((k for k in parent if str(plain(k)) == name), name)


def child(parent: CommentedMap, name: str) -> CommentedMap:
    key = key_of(parent, name)
    if not isinstance(parent.get(key), dict):
        parent[key] = CommentedMap()
    child: CommentedMap = parent[key]
    return child


def set_at_top(document: CommentedMap, key: str, value: Any) -> None:
    settings = [name for name in document if name not in (*SECTIONS, "fitted")]
    if key in document:
        document[key] = inline(value)
    else:
        document.insert(len(settings), key, inline(value))


def insert(parent: CommentedMap, name: str, value: Any, order: Sequence[str]) -> None:
    """Insert a key after the nearest existing key that comes before it in `order`."""
    for earlier in reversed(order[: order.index(name)]):
        if (key := key_of(parent, earlier)) in parent:
            place = list(parent).index(key) + 1
            break
    else:
        is_known = bool(parent) and any(key_of(parent, other) in parent for other in order)
        place = 0 if is_known else len(parent)
    if place == len(parent):
        parent[name] = value  # `insert` would move every other key
    else:
        parent.insert(place, name, value)


def _comment_token(section: CommentedMap, key: Any) -> Any:
    """ruamel keeps the comment beside a line, and those on the lines below, in one token."""
    return section.ca.items.get(key, [None] * 4)[2]


def comments(section: CommentedMap, key: Any) -> tuple[str, str]:
    """The comment beside a line, and the comments below it."""
    token = _comment_token(section, key)
    beside, _, below = (token.value if token else "").partition("\n")
    return beside.removeprefix("#").strip(), below.strip()


def set_items(node: CommentedSeq, items: list[Any], as_node: Callable[[Any], Any] = inline) -> None:
    """Update a list in place, so that the comments on its items are kept."""
    before, after = ([repr(item) for item in own] for own in (plain(node), items))
    for change, first, end, start, stop in reversed(
        SequenceMatcher(None, before, after).get_opcodes()
    ):
        if change == "replace" and end - first == stop - start:
            for place, item in enumerate(items[start:stop], first):
                node[place] = as_node(item)
        elif change != "equal":
            for place in reversed(range(first, end)):
                del node[place]
            for item in reversed(items[start:stop]):
                node.insert(first, as_node(item))


def set_value(section: CommentedMap, key: Any, value: Any) -> None:
    """Set a value, and move its comment to just after the new value."""
    node = section.get(key)
    if isinstance(node, CommentedSeq) and isinstance(value, list):
        set_items(node, value)
    else:
        section[key] = inline(value)
    if (token := _comment_token(section, key)) and comments(section, key)[0]:
        token.column = 0


def set_comment(section: CommentedMap, key: str, text: str) -> None:
    token = _comment_token(section, key)
    if token is None and text:
        section.yaml_add_eol_comment(text, key, column=0)
    elif token and comments(section, key)[0] != text:
        token.value = (f"# {text}" if text else "") + "\n" + token.value.partition("\n")[2]


def at(values: Any, path: Iterable[str]) -> Any:
    for step in path:
        values = values.get(step) if isinstance(values, Mapping) else None
    return values


def _renamed(check: Check[Any], settings: Section, names: Mapping[str, str]) -> Section:
    for old, new in names.items():
        if where := settings.get("where"):
            settings = settings | {"where": with_renamed(where, old, new)}
        if check.renamed:
            settings = check.renamed(settings, old, new)
    return settings


def renamed_line(path: Sequence[str], value: Any, names: Mapping[str, str]) -> Any:
    """A line's value, with the columns that it names renamed."""
    if value and tuple(path) == ("segments",):
        return [names.get(name, name) for name in value]
    check = METRIC if path[0] == "metrics" else CHECKS.get(path[-1])
    if not value or len(path) == 1 or check is None:
        return value
    before = spelled_out(check, value)
    after = [_renamed(check, settings, names) for settings in before]
    if after == before:
        return value
    short = [brief(check.name, check.settings.model_validate(settings)) for settings in after]
    if len(after) == 1:
        return short[0]
    return short if check.many else after


def rename_columns(text: str, names: Mapping[str, str]) -> str:
    """Rename columns, also in the rules that name them.

    Each column keeps its position, its lines and its comments.
    """
    document, done = load(text, "the contract"), {}
    columns = child(document, "columns")
    for old, new in names.items():
        key = key_of(columns, old)
        if key in columns and key_of(columns, new) not in columns:
            columns.insert([*columns].index(key), new, columns[key])
            if key in columns.ca.items:
                columns.ca.items[new] = columns.ca.items[key]
            del columns[key]
        if key not in columns:
            done[old] = new
    sections: dict[tuple[str, ...], Any] = {(): document}
    sections |= {(name,): document.get(name) for name in ("table", "metrics")}
    sections |= {("columns", str(name)): section for name, section in columns.items()}
    for path, section in sections.items():
        for key in section if isinstance(section, CommentedMap) else ():
            value = plain(section[key])
            if (new_value := renamed_line((*path, key), value, done)) != value:
                set_value(section, key, new_value)
    return dump(document)


def _column(document: CommentedMap, column: str | None) -> CommentedMap:
    if column is None:
        return child(document, "table")
    known = plain(child(document, "columns"))
    if column not in known:
        raise SidecheckError(f'The contract has no column "{column}". {suggest(column, known)}')
    return child(document["columns"], column)


def set_header(text: str, values: Section) -> str:
    document = load(text, "the contract")
    for key, value in values.items():
        set_at_top(document, key, value)
    return dump(document)


def set_traits(text: str, column: str, values: Section) -> str:
    document = load(text, "the contract")
    _column(document, column).update(values)
    return dump(document)


def withhold(text: str, columns: Iterable[str]) -> str:
    """Replace these columns' sections in an old version of a contract, comments included."""
    document = load(text, "the contract")
    listed = child(document, "columns")
    for key in (key_of(listed, name) for name in columns):
        if key in listed:
            listed[key] = CommentedMap(sensitive=True)
    return dump(document)


def withhold_lists(text: str, columns: Collection[str]) -> str:
    """The contract without the values that a person listed for these columns, for the store to keep."""
    if not columns:
        return text
    document = load(text, "the contract")
    for name in columns:
        section = _column(document, name)
        for key in section:
            if (
                key in CHECKS
                and CHECKS[key].shorthand == "values"
                and not is_off(plain(section[key]))
            ):
                section[key] = inline(["(withheld)"])
    return dump(document)


def exclude_column(text: str, column: str) -> str:
    document = load(text, "the contract")
    _column(document, column)
    document["columns"][key_of(document["columns"], column)] = "off"
    return dump(document)


def _targets(rules: Sequence[Rule], check: Check[Any], settings: Section) -> list[int]:
    """The indices of the rules on a line that the settings apply to. Empty for a new rule."""
    if check.many and check.shorthand in settings:
        (new,) = identified(check, None, [check.settings.model_construct(**settings)])
        own = getattr(new.settings, str(check.shorthand))
        return [
            place
            for place, rule in enumerate(rules)
            if rule.terms == new.terms and getattr(rule.settings, str(check.shorthand)) == own
        ]
    everyone = list(range(len(rules)))
    if settings.keys() <= Settings.model_fields.keys():
        return everyone
    same_rows = [n for n in everyone if rules[n].where == settings.get("where")]
    return same_rows if same_rows or "where" in settings else everyone


def _without(check: Check[Any], value: Any, terms: str | None) -> list[Any]:
    """A line's rules except the one that `terms` identify. Empty if there is no such rule."""
    items = spelled_out(check, value)
    rules = identified(check, None, [check.settings.model_construct(**own) for own in items])
    others = [item for item, rule in zip(items, rules, strict=True) if rule.terms != terms]
    return others if len(others) < len(items) else []


def set_rule(
    text: str, check: str, column: str | None, settings: Section | None, terms: str | None = None
) -> str:
    """Merge settings into a rule, or switch a check off with None.

    `terms` identify one of the line's rules. Without them, a `where` or a query that no rule has
    yet adds a new rule.
    """
    document = load(text, "the contract")
    _set_rule(document, check, column, settings, terms)
    return dump(document)


def set_rules(text: str, rules: Iterable[Rule], settings: Section | None) -> str:
    """Do as `set_rule` does to the lines of several rules."""
    document = load(text, "the contract")
    for rule in rules:
        _set_rule(document, rule.check, rule.column, settings, None)
    return dump(document)


def _set_rule(
    document: CommentedMap,
    check: str,
    column: str | None,
    settings: Section | None,
    terms: str | None,
) -> None:
    kind = CHECKS.get(check)
    if kind is METRIC:
        section, name = child(document, "metrics"), str(column)
    else:
        section, name = _column(document, column), check
    if settings is None or kind is None:  # the parser reports an unknown check later
        others = _without(kind, plain(section.get(name, "off")), terms) if kind else []
        if others:
            set_value(section, name, others)
        else:
            section[name] = "off"
        return
    settings, items = plain(inline(settings)), spelled_out(kind, plain(section.get(name, "off")))
    is_learned = name in (section.get("learned") or ()) and all("where" in own for own in items)
    if is_learned and "where" not in settings and not terms:
        items.insert(0, {})
    rules = identified(kind, column, [kind.settings.model_construct(**own) for own in items])
    targets = [place for place, rule in enumerate(rules) if rule.terms == terms]
    if kind is METRIC:
        targets = list(range(len(rules)))
    elif terms is None:
        targets = _targets(rules, kind, settings)
    for place in targets:
        is_restated = kind.many and kind.shorthand in settings
        items[place] = settings if is_restated else items[place] | settings
    if not targets:
        items.append(settings)
    is_a_list = kind.many or len(items) > 1
    if is_a_list and not isinstance(section.get(name), CommentedSeq):
        section[name] = CommentedSeq()  # block style, with a line for each rule
    set_value(section, name, items if is_a_list else items[0])
