"""The lines that Sidecheck writes in a contract, and the one function that changes them.

A draft maps each such line's YAML path to its value. `rebase` takes the draft that the file has now
and the one that it should have, and rewrites the lines that differ, unless a person has changed or
deleted them. Fits, refits, decisions, undos and backfills all use it.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ruamel.yaml.comments import CommentedMap

from sidecheck.checks import CHECKS, Rule
from sidecheck.contract import editor, parser
from sidecheck.contract.model import Contract, checksum_of
from sidecheck.yaml_files import load, plain

# Such as ("every",), ("table", "key") or ("columns", "amount", "range").
Path = tuple[str, ...]

ACCEPTED = "accepted for "  # how the comment on an accepted line begins


class Line(NamedTuple):
    value: Any  # None for a line that was removed
    why: str = ""  # the comment beside the line
    is_pin: bool = False  # written by a person's decision, so no fit may change it
    over: Any = None  # the value that a decision's line replaced


Draft = Mapping[Path, Line]
ABSENT = Line(None)


def section_of(column: str | None) -> Path:
    return ("table",) if column is None else ("columns", column)


def column_of(path: Path) -> str | None:
    return path[1] if path[0] == "columns" else None


def is_a_rule(path: Path) -> bool:
    return len(path) > 1 and path[0] != "metrics" and path[-1] in CHECKS


def columns(draft: Draft) -> list[str]:
    return [path[1] for path, line in draft.items() if path[2:] == ("role",) and line.value]


def without_values(path: Path, line: Line) -> Line:
    """The line with a rule's value blanked.

    The empty line still keeps a fit from restoring a rule that a person has deleted.
    """
    return Line("" if is_a_rule(path) and line.value is not None else line.value)


def renamed(draft: Draft, names: Mapping[str, str]) -> Draft:
    found = {}
    for path, line in draft.items():
        value, over = (editor.renamed_line(path, own, names) for own in (line.value, line.over))
        if path[0] == "columns":
            path = ("columns", names.get(path[1], path[1]), path[2])
        found[path] = line._replace(value=value, over=over)
    return found


def _rules(path: Path, value: Any) -> list[Rule]:
    return [] if value is None else list(parser.rules_of({path[-1]: value}, column_of(path)))


def _fitted_place(checksums: Collection[str], path: Path, value: Any) -> int | None:
    """The index of the rule on this line that is still as a fit wrote it, or None."""
    for place, rule in enumerate(_rules(path, value)):
        is_plain = not rule.settings.pinned and rule.settings.severity == "fail"
        if is_plain and checksum_of(rule) in checksums:
            return place
    return None


def _is_ours(checksums: Collection[str], path: Path, value: Any, line: Line | None) -> bool:
    """Whether a line is still Sidecheck's to change.

    `value` is what the file has, and `line` is what Sidecheck last wrote there.
    """
    written = line.value if line else None
    if path[-1] == "learned":
        return value is not None or written is None
    if not is_a_rule(path):
        return bool(value == written)
    if _fitted_place(checksums, path, value) is not None:
        return True
    if parser.is_off(value):  # a rule that Sidecheck removed stays as "off" if it has a comment
        return line is not None and written is None
    return written is None and all(rule.where for rule in _rules(path, value))


def _is_excluded(values: Mapping[str, Any], shown: Draft, column: str | None) -> bool:
    if column is None:
        return False
    listed = values.get("columns") or {}
    if column in listed:
        return parser.is_off(listed[column])
    return shown.get(("columns", column, "role"), ABSENT).value is not None


def is_ours(contract: Contract, shown: Draft, path: Path) -> bool:
    """Whether Sidecheck may write a line: no person has changed it, deleted it or pinned it."""
    if shown.get(path, ABSENT).is_pin or _is_excluded(contract.values, shown, column_of(path)):
        return False
    return _is_ours(contract.checksums, path, editor.at(contract.values, path), shown.get(path))


def fitted_lines(contract: Contract) -> Draft:
    """The rules that a fit or a decision wrote, as far as the contract alone shows."""
    found = {}
    for rule in contract.rules:
        path = (*section_of(rule.column), rule.check)
        if not rule.pinned and checksum_of(rule) in contract.checksums:
            found[path] = Line(editor.brief(rule.check, rule.settings))
    return found


def _is_our_comment(comment: str, line: Line) -> bool:
    return comment in ("", line.why) or comment.startswith(ACCEPTED)


def _is_annotated(section: CommentedMap, key: Any, line: Line) -> bool:
    """Whether a person has written a comment beside the line or below it."""
    beside, below = editor.comments(section, key)
    return bool(below) or not _is_our_comment(beside, line)


def _merged_names(mine: list[str], before: list[str], after: list[str]) -> list[str]:
    """A three-way merge of the list of learned checks. `mine` is the list as a person has edited it."""
    if mine == before:
        return after
    kept = [name for name in mine if name in after or name not in before]
    return kept + [name for name in after if name not in before and name not in mine]


class _File:
    """A contract's YAML while it is being rebased."""

    def __init__(self, contract: Contract, shown: Draft, wanted: Draft) -> None:
        self.document: CommentedMap = load(contract.text, "the contract")
        self.values, self.checksums = contract.values, set(contract.checksums)
        self.shown, self.wanted = shown, wanted
        self.columns = columns(wanted)
        self.orders: dict[Path, list[str]] = {}  # the keys of each section, in draft order
        for path in wanted:
            self.orders.setdefault(path[:-1], []).append(path[-1])

    def has_work_in(self, column: str) -> bool:
        listed = editor.child(self.document, "columns")
        key = editor.key_of(listed, column)
        if _is_annotated(listed, key, ABSENT):
            return True
        for name, value in (listed[key] or {}).items():
            path = ("columns", column, name)
            if _is_annotated(listed[key], name, self.shown.get(path, ABSENT)):
                return True
            if not _is_ours(self.checksums, path, plain(value), self.shown.get(path)):
                return True
            if is_a_rule(path) and any(rule.where for rule in _rules(path, plain(value))):
                return True
        return False

    def drop_column(self, column: str) -> None:
        """Remove a column, or make it optional if a person has edited its section."""
        if _is_excluded(self.values, self.shown, column):
            return
        listed = editor.child(self.document, "columns")
        if self.has_work_in(column):
            editor.child(listed, column)["optional"] = True
            return
        section = listed.pop(editor.key_of(listed, column)) or {}
        for name in section.keys() & CHECKS.keys():
            rules = _rules(("columns", column, name), plain(section[name]))
            self.checksums.difference_update(map(checksum_of, rules))

    def _section(self, path: Path) -> CommentedMap:
        """The section that holds a line. A new column is inserted in the draft's order."""
        if (column := column_of(path)) is None:
            return editor.child(self.document, path[0]) if path[1:] else self.document
        listed = editor.child(self.document, "columns")
        if editor.key_of(listed, column) not in listed:
            editor.insert(listed, column, CommentedMap(), self.columns)
        return editor.child(listed, column)

    def _with_rule(self, path: Path, value: Any, rule: Any) -> Any:
        """The line's value with `rule` in place of the fitted rule. A person's other rules stay."""
        check, rules = CHECKS[path[-1]], _rules(path, value)
        items = parser.spelled_out(check, value) if rules else []
        place = _fitted_place(self.checksums, path, value)
        if place is not None:
            self.checksums.discard(checksum_of(rules[place]))
            del items[place]
        self.checksums.update(map(checksum_of, _rules(path, rule)))
        if not items:
            return rule
        if rule is not None:
            items.insert(place or 0, parser.spelled_out(check, rule)[0])
        return items if len(items) > 1 else items[0]

    def _new_value(self, path: Path, value: Any) -> Any:
        """The value that a line should have. A line that a person has changed keeps its value."""
        before, after = self.shown.get(path, ABSENT), self.wanted.get(path, ABSENT)
        if before.is_pin and value != before.value:
            return value
        if after.is_pin:
            is_free = before.is_pin or _is_ours(self.checksums, path, value, self.shown.get(path))
            return after.value if is_free or value == after.over else value
        if before.is_pin:  # the pin is being removed, so restore what it replaced
            value = before.over
            if not is_a_rule(path) or _fitted_place(self.checksums, path, value) is None:
                return value
        elif not _is_ours(self.checksums, path, value, self.shown.get(path)):
            return value
        if path[-1] == "learned":
            return _merged_names(value or [], before.value or [], after.value or []) or None
        return self._with_rule(path, value, after.value) if is_a_rule(path) else after.value

    def update(self, path: Path) -> None:
        before, after = self.shown.get(path, ABSENT), self.wanted.get(path, ABSENT)
        value, name = editor.at(self.values, path), path[-1]
        is_mine = before.is_pin or _is_ours(self.checksums, path, value, self.shown.get(path))
        new = self._new_value(path, value)
        if new == value and (value is None or not is_mine):
            return
        section = self._section(path)
        if new is None and is_a_rule(path) and _is_annotated(section, name, before):
            section[name] = "off"
        elif new is None:
            del section[name]
            return
        elif len(path) == 1:
            editor.set_at_top(section, name, new)
        elif name not in section:
            editor.insert(section, name, editor.inline(new), self.orders.get(path[:-1], []))
        elif new != value:
            editor.set_value(section, name, new)
        if _is_our_comment(editor.comments(section, name)[0], before):
            editor.set_comment(section, name, after.why)


def has_work_in(contract: Contract, shown: Draft, column: str) -> bool:
    """Whether a person has written a rule, a setting or a comment for a column."""
    return _File(contract, shown, shown).has_work_in(column)


def rebase(contract: Contract, shown: Draft, wanted: Draft) -> Contract:
    paths = [path for path in {**wanted, **shown} if shown.get(path) != wanted.get(path)]
    if not paths:
        return contract
    file = _File(contract, shown, wanted)
    listed = set(file.columns)
    dropped = [name for name in columns(shown) if name not in listed]
    for name in dropped:
        file.drop_column(name)
    for path in paths:
        column = column_of(path)
        is_there = column is None or column in listed or column in contract.columns
        if is_there and column not in dropped and not _is_excluded(contract.values, shown, column):
            file.update(path)
    return _parsed(contract, file.document, file.checksums)


def _parsed(old: Contract, document: CommentedMap, checksums: Iterable[str] | None) -> Contract:
    if checksums is None:
        document.pop("fitted", None)
    else:
        editor.set_at_top(document, "fitted", " ".join(sorted(checksums)))
    return parser.reparse(old, editor.dump(document))


def with_checksums(contract: Contract, checksums: Collection[str] | None) -> Contract:
    """The contract with these checksums in its `fitted` line. None removes that line."""
    known = None if contract.header.fitted is None else contract.checksums
    if known == (None if checksums is None else frozenset(checksums)):
        return contract
    return _parsed(contract, load(contract.text, "the contract"), checksums)


def with_names(contract: Contract, names: Mapping[str, str]) -> Contract:
    """The contract with some columns renamed. Their fitted rules stay fitted."""
    if not names:
        return contract
    new = parser.reparse(contract, editor.rename_columns(contract.text, names))
    checksums = set(contract.checksums)
    for before, after in zip(contract.rules, new.rules, strict=True):
        if checksum_of(before) in contract.checksums:
            checksums.discard(checksum_of(before))
            checksums.add(checksum_of(after))
    return with_checksums(new, checksums)
