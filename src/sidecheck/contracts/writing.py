"""Change a contract's YAML, and leave what people wrote in it as it is."""

import copy
import io
from collections.abc import Callable, Collection, Iterable
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from sidecheck.checks import CHECKS, Settings
from sidecheck.contracts.model import FORMAT, Draft, Section
from sidecheck.contracts.reading import is_off, load, plain, spelled_out, yaml
from sidecheck.errors import SidecheckError, suggest
from sidecheck.reports import RuleKey

_HEADING = """\
# Edit freely. A rule that you change is pinned, and refits keep it and your comments.
# "learned" rules follow history. Override one with a line such as "level: off" or "level: notice".
"""


def blank(name: str) -> str:
    return _HEADING + _dump(CommentedMap(format=FORMAT, name=name))


def brief(check: str, settings: Settings) -> Any:
    """The shortest YAML value for a rule."""
    values = settings.model_dump(by_alias=True, exclude_defaults=True)
    return (
        values[CHECKS[check].shorthand or ""]
        if [*values] == [CHECKS[check].shorthand]
        else values or True
    )


def subject(settings: Section) -> str:
    """What tells apart several rules of one check: their words, not their limits."""
    named = {k: v for k, v in settings.items() if k != "severity" and isinstance(v, str | list)}
    return repr(sorted(named.items()))


def _dump(document: CommentedMap) -> str:
    stream = io.StringIO()
    yaml().dump(document, stream)
    return stream.getvalue()


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        value = CommentedMap({key: _inline(item) for key, item in value.items()})
    elif isinstance(value, list | tuple):
        value = CommentedSeq(map(_inline, value))
    else:
        return value.item() if hasattr(value, "item") else value  # a NumPy number
    value.fa.set_flow_style()
    return value


def _key(parent: CommentedMap, name: str) -> Any:
    """A person may have typed a column's name as a number or a date."""
    return name if name in parent else next((k for k in parent if str(plain(k)) == name), name)


def _child(parent: CommentedMap, name: str) -> CommentedMap:
    key = _key(parent, name)
    if not isinstance(parent.get(key), dict):
        parent[key] = CommentedMap()
    child: CommentedMap = parent[key]
    return child


def _set_at_top(document: CommentedMap, key: str, value: Any) -> None:
    settings = [name for name in document if name not in ("table", "columns")]
    document.insert(
        [*document].index(key) if key in document else len(settings), key, _inline(value)
    )


def _comment(section: CommentedMap, key: str) -> Any:
    return section.ca.items.get(key, [None] * 4)[2]


def _annotated(section: CommentedMap, key: str, why: str) -> bool:
    token = _comment(section, key)
    return token is not None and token.value.strip() not in ("", f"# {why}")


def _explain(section: CommentedMap, key: str, old: str, new: str) -> None:
    """Replace our own reason. ruamel keeps the comment lines that follow in the same token."""
    token = _comment(section, key)
    if token is None:
        if new:
            section.yaml_add_eol_comment(new, key, column=0)
        return
    first, _, rest = token.value.partition("\n")
    if first.strip() in ("", f"# {old}") and old != new:
        token.value = (f"# {new}" if new else "") + "\n" + rest


def _merge(
    section: CommentedMap,
    old: tuple[Section, dict[str, str]],
    new: tuple[Section, dict[str, str]],
    wanted: Callable[[str], bool],
) -> None:
    """Bring the fitted lines that a person left alone up to date, in `section` and in `old`."""
    (fitted, reasons), (values, new_reasons) = old, new
    for key in dict.fromkeys([*values, *fitted]):
        value, mine = values.get(key), plain(section.get(key))
        if key == "learned":
            before, mine = fitted.get(key, []), mine or []
            fresh = [name for name in value or [] if wanted(name)]
            kept = [
                name for name in mine if name in fresh or name not in before or not wanted(name)
            ]
            section[key] = _inline(kept + [x for x in fresh if x not in before and x not in mine])
            fitted[key] = list(
                dict.fromkeys([x for x in before if x in kept or x not in mine] + fresh)
            )
            if not wanted(key):
                continue
        elif not wanted(key) or mine != fitted.get(key):
            continue
        elif value is None and not _annotated(section, key, reasons.get(key, "")):
            section.pop(key, None)
            del fitted[key]
            continue
        else:
            fitted[key] = "off" if value is None else value
            section[key] = _inline(fitted[key])
        _explain(section, key, reasons.get(key, ""), new_reasons.get(key, ""))
        reasons[key] = new_reasons.get(key, "")


def merge(
    text: str, old: Draft, new: Draft, only: Collection[RuleKey] | None = None
) -> tuple[str, Draft]:
    """A three-way merge of a new fit into a contract, or of only some of its rules."""
    document, kept = load(text, "the contract"), copy.deepcopy(old)

    def wanted(column: str | None) -> Callable[[str], bool]:
        whole = only is None or bool({("schema", column), ("type", column)} & set(only))
        return lambda check: whole or (check, column) in (only or ())

    for key, value in new.header.items():
        if only is None and plain(document.get(key)) == kept.header.get(key):
            kept.header[key] = value
            _set_at_top(document, key, value)
    _merge(
        _child(document, "table"),
        (kept.table, kept.table_why),
        (new.table, new.table_why),
        wanted(None),
    )
    columns = _child(document, "columns")
    keys = {str(plain(key)): key for key in columns}
    for name in dict.fromkeys([*new.columns, *keys]):
        key = keys.get(name, name)
        dropped = is_off(columns[key]) if key in columns else name in old.columns
        whole = only is None or ("schema", name) in only
        if dropped or (not whole and (key not in columns or name not in new.columns)):
            continue
        if name in new.columns:
            columns.setdefault(key, CommentedMap())
            before = kept.columns.setdefault(name, {}), kept.columns_why.setdefault(name, {})
            _merge(
                _child(columns, name),
                before,
                (new.columns[name], new.columns_why[name]),
                wanted(name),
            )
        else:
            _retire(document, kept, name)
    return _dump(document), kept


def _retire(document: CommentedMap, kept: Draft, name: str) -> None:
    """A column that has left the data goes, unless a person has put work into it."""
    columns = document["columns"]
    section, reasons = _child(columns, name), kept.columns_why.get(name, {})
    annotated = _annotated(columns, name, "") or any(
        _annotated(section, key, reasons.get(key, "")) for key in section
    )
    if annotated or plain(section) != kept.columns.get(name):
        section["optional"] = True
        return
    del columns[_key(columns, name)], kept.columns[name], kept.columns_why[name]
    for segments in (document.get("segments"), kept.header.get("segments")):
        if segments and name in segments:
            segments.remove(name)


def _column(document: CommentedMap, column: str | None) -> CommentedMap:
    if column is None:
        return _child(document, "table")
    known = plain(_child(document, "columns"))
    if column not in known:
        raise SidecheckError(f'The contract has no column "{column}". {suggest(column, known)}')
    return _child(document["columns"], column)


def set_header(text: str, values: Section) -> str:
    document = load(text, "the contract")
    for key, value in values.items():
        _set_at_top(document, key, value)
    return _dump(document)


def set_traits(text: str, column: str, values: Section) -> str:
    document = load(text, "the contract")
    _column(document, column).update(values)
    return _dump(document)


def withhold(text: str, columns: Iterable[str]) -> str:
    """Drop all that an outdated contract says about these columns, comments included."""
    document = load(text, "the contract")
    listed = _child(document, "columns")
    for key in (_key(listed, name) for name in columns):
        if key in listed:
            listed[key] = CommentedMap(sensitive=True)
    return _dump(document)


def exclude_column(text: str, column: str) -> str:
    document = load(text, "the contract")
    _column(document, column)
    document["columns"][_key(document["columns"], column)] = "off"
    return _dump(document)


def set_rule(text: str, check: str, column: str | None, settings: Section | None) -> str:
    """Lay settings over a rule's own, or switch it off with None.

    Where a section can hold several, settings that name one add it, and others change them all.
    """
    document = load(text, "the contract")
    section = _column(document, column)
    if settings is None or check not in CHECKS:  # reading it back names an unknown check
        section[check] = "off"
        return _dump(document)
    kind = CHECKS[check]
    rules = spelled_out(kind, plain(section.get(check, "off")))
    if kind.many and kind.shorthand in settings:
        others = [rule for rule in rules if subject(rule) != subject(plain(_inline(settings)))]
        section[check] = CommentedSeq(map(_inline, [*others, settings]))
    else:
        changed = [rule | settings for rule in rules or [{}]]
        section[check] = _inline(changed if kind.many else changed[0])
    return _dump(document)
