"""Update the lines that came from dbt in a contract's YAML, and leave all others alone.

The contract's `dbt` line holds a checksum of each rule, owner, tag, parent and exposure that dbt
gave. A line that still matches its checksum may be changed. Any other belongs to a person.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml.comments import Comment, CommentedMap, CommentedSeq, Format
from ruamel.yaml.scalarstring import LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from sidecheck.checks import CHECKS, Rule
from sidecheck.contract import draft, editor, parser
from sidecheck.contract.baseline import Fit
from sidecheck.contract.draft import Path
from sidecheck.contract.model import checksum, checksum_of, dbt_checksum
from sidecheck.yaml_files import load, plain

TABLE: Path = ("source", "table")
_NAMES = ("owner", "tags", "parents")
_ALWAYS_LISTED = ("tags", "parents", "exposures", "query")
_SINGLE = (("description",), TABLE)
_COMMENT = "from dbt"


class DbtSetting(NamedTuple):
    """One rule, or one value of a setting, and the line that holds it."""

    path: Path
    value: Any
    origin: str = ""  # the dbt test that it comes from

    @property
    def rules(self) -> list[Rule]:
        """The item's rules, of which there are none if it is a setting or a rule that is off."""
        if not draft.is_a_rule(self.path):
            return []
        return list(parser.rules_of({self.path[-1]: self.value}, draft.column_of(self.path)))

    @property
    def checksum(self) -> str:
        rules = self.rules
        return dbt_checksum(rules[0]) if rules else checksum(self.path, self.value)


class Merged(NamedTuple):
    text: str
    overruled: list[str]  # tests that a person's edit overrules, each with the reason


def _is_a_list(path: Path, value: Any) -> bool:
    """Whether a line holds a list of items, as opposed to one rule's list of values or columns."""
    if not isinstance(value, list) or not draft.is_a_rule(path):
        return isinstance(value, list)
    check = CHECKS[path[-1]]
    return parser.spelled_out(check, [*value, {}]) == [*parser.spelled_out(check, value), {}]


def _items(values: Mapping[str, Any], path: Path) -> list[DbtSetting]:
    value = editor.at(values, path)
    if _is_a_list(path, value):
        return [DbtSetting(path, own) for own in value]
    if value is not None and draft.is_a_rule(path):
        return [DbtSetting(path, own) for own in parser.spelled_out(CHECKS[path[-1]], value)]
    return [] if value is None else [DbtSetting(path, value)]


def _node(value: Any) -> Any:
    """The YAML node for a value. A query gets a line for each setting, and its SQL keeps its lines."""
    if not isinstance(value, dict) or "sql" not in value:
        return editor.inline(value)
    node = CommentedMap(value)
    if all(line.isprintable() for line in value["sql"].replace("\t", " ").split("\n")):
        node["sql"] = LiteralScalarString(value["sql"])
    node.fa.set_block_style()
    return node


def _comments(node: Any) -> Iterator[str]:
    """The text of every comment that ruamel keeps in or below a node."""
    if isinstance(node, CommentToken):
        yield from (line.strip().removeprefix("#").strip() for line in node.value.splitlines())
    if isinstance(node, CommentedMap | CommentedSeq):
        yield from _comments([node.ca.comment, node.ca.end, *node.ca.items.values()])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _comments(child)


def _copied(node: Any) -> Any:
    """A deep copy of a YAML node, with its comments and style but without anchors."""
    if isinstance(node, CommentedMap):
        copy: Any = CommentedMap((key, _copied(value)) for key, value in node.items())
    elif isinstance(node, CommentedSeq):
        copy = CommentedSeq(map(_copied, node))
    else:
        return node
    for attribute in (Comment.attrib, Format.attrib):
        if hasattr(node, attribute):
            setattr(copy, attribute, deepcopy(getattr(node, attribute)))
    return copy


def _unshare(parent: CommentedMap, key: Any) -> None:
    """Give a key its own copy of an aliased node, so that editing one column does not change another."""
    node = parent.get(key)
    is_anchored = isinstance(node, CommentedMap | CommentedSeq) and node.anchor.value
    if is_anchored or getattr(node, "merge", None):
        parent[key] = _copied(node)


def _own_section(parent: CommentedMap, name: str) -> CommentedMap:
    _unshare(parent, editor.key_of(parent, name))
    return editor.child(parent, name)


@dataclass
class _File:
    fit: Fit
    document: CommentedMap

    def _set(self, section: CommentedMap, path: Path, values: list[Any]) -> None:
        key, node = path[-1], section.get(path[-1])
        if len(path) == 1 and key not in section:
            editor.set_at_top(section, key, None)  # puts the line in its usual position
        if not values:
            del section[key]
            section.ca.items.pop(key, None)
        elif _is_a_list(path, plain(node)):
            editor.set_items(node, values, _node)
        elif len(values) == 1 and key not in _ALWAYS_LISTED:
            section[key] = _node(values[0])
        elif key in _NAMES:
            section[key] = editor.inline(values)
        else:  # a block list, in which an existing item keeps its form
            section.ca.items.pop(key, None)  # a block list cannot have a comment beside it
            section[key] = CommentedSeq(
                node if own == plain(node) else _node(own) for own in values
            )

    def write(self, path: Path, items: Sequence[DbtSetting]) -> None:
        """Write a line's items. A person's comment on a line that is removed moves to the next line."""
        parent = section = self.document
        for name in path[:-1]:
            parent, section = section, _own_section(section, name)
        key, ours = path[-1], ("", _COMMENT, self.fit.shown.get(path, draft.ABSENT).why)
        later = list(section)[list(section).index(key) + 1 :] if key in section else []

        def comments() -> list[str]:
            return list(_comments([section.ca.items.get(key), section.get(key)]))

        before = comments()
        _unshare(section, key)
        self._set(section, path, [item.value for item in items])
        if draft.is_a_rule(path) and key in section and editor.comments(section, key)[0] in ours:
            is_one_line = isinstance(section[key], CommentedMap) and items[0].origin
            editor.set_comment(section, key, _COMMENT if is_one_line else "")
        lost = [text for text in dict.fromkeys(before) if text not in (*ours, *comments())]
        if not lost:
            return
        if key in section or later:
            holder, below, depth = section, key if key in section else later[0], len(path) - 1
        else:
            name = path[-2] if len(path) > 1 else "name"
            holder, below, depth = parent, editor.key_of(parent, name), max(0, len(path) - 2)
        holder.yaml_set_comment_before_after_key(below, "\n".join(lost), indent=2 * depth)

    def allow_no_values(self, column: str) -> None:
        """Set `may_be_empty`, since dbt's tests of values pass on a column that is all null."""
        section = editor.child(editor.child(self.document, "columns"), column)
        section.setdefault("may_be_empty", True)


@dataclass
class _Merge:
    fit: Fit
    known: frozenset[str]  # the checksums of what dbt gave last time
    is_first: bool  # no checksums yet, so identical lines count as an earlier import
    checksums: set[str] = field(default_factory=set)
    overruled: list[str] = field(default_factory=list)

    def _gives_way(self, old: DbtSetting, new: DbtSetting) -> bool:
        """Whether `old` is a fitted rule that dbt's rule with the same id should replace."""
        for rule in old.rules:
            is_plain = not rule.settings.pinned and rule.settings.severity == "fail"
            if is_plain and checksum_of(rule) in self.fit.contract.checksums:
                return rule.id == new.rules[0].id
        return False

    def _is_a_persons(self, new: DbtSetting, present: Sequence[DbtSetting]) -> bool:
        """Whether a person has already written the same item."""
        for old in present:
            if old.checksum == new.checksum:
                return True
            if old.rules and not self._gives_way(old, new):
                theirs = old.rules[0].settings.model_copy(update={"pinned": True})
                if theirs == new.rules[0].settings:
                    return True
        return False

    def _refusal(self, path: Path) -> str | None:
        if not draft.is_a_rule(path):
            return None
        if draft.column_of(path) in self.fit.setup.excluded:
            return "the contract excludes its column"
        is_off = parser.is_off(editor.at(self.fit.contract.values, path))
        return f"the contract has {path[-1]}: off" if is_off else None

    def line(
        self, path: Path, wanted: Sequence[DbtSetting], unsure: Collection[str]
    ) -> list[DbtSetting]:
        """The line's items as they should be."""
        present = _items(self.fit.contract.values, path)
        given = {item.checksum: item for item in wanted}
        items = []
        for item in present:
            stays = path[-1] == "query" and item.value["name"] in unsure
            if item.checksum not in self.known:
                items.append(item)
            elif item.checksum in given or stays:
                items.append(item._replace(origin="dbt"))
                self.checksums.add(item.checksum)
        for mark, item in given.items():
            is_there = any(own.checksum == mark for own in present)
            if why := self._refusal(path):
                self.overruled.append(f"{item.origin}: {why}.")
            elif mark in self.known or (is_there and self.is_first):
                self.checksums.add(mark)
                if not is_there and item.origin:
                    self.overruled.append(f"{item.origin}: its rule was edited or deleted here.")
            elif not self._is_a_persons(item, present) and not (path in _SINGLE and items):
                items = [own for own in items if not self._gives_way(own, item)] + [item]
                self.checksums.add(mark)
        return items


def _known(fit: Fit, wanted: Sequence[DbtSetting]) -> frozenset[str]:
    header = fit.contract.header
    if header.dbt:
        return header.dbt.checksums
    # Sidecheck 0.2 joined several owners into one name.
    owners = [item.value for item in wanted if item.path == ("owner",)]
    is_joined = len(owners) > 1 and header.owner == [", ".join(owners)]
    return frozenset([DbtSetting(("owner",), header.owner[0]).checksum] if is_joined else [])


def merge(
    fit: Fit, node: str | None, wanted: Sequence[DbtSetting], unsure: Collection[str]
) -> Merged:
    """Merge dbt's items into a contract.

    `node` is None for a table that dbt no longer has. The tests in `unsure` cannot be converted
    now, and keep the queries that they have.
    """
    contract = fit.contract
    merging = _Merge(fit, _known(fit, wanted), is_first=contract.header.dbt is None)
    file, has_changed = _File(fit, load(contract.text, "the contract")), False
    paths = [
        *_SINGLE,
        *((name,) for name in _NAMES),
        ("exposures",),
        *(item.path for item in wanted),
    ]
    paths += [(*draft.section_of(rule.column), rule.check) for rule in contract.rules]
    for path in dict.fromkeys(paths):
        own = [item for item in wanted if item.path == path]
        if path == TABLE and not (own and editor.at(contract.values, TABLE)):
            continue  # never remove a source's table, or add one to a source that a person wrote
        before = [item.value for item in _items(contract.values, path)]
        items = merging.line(path, own, unsure)
        if [item.value for item in items] == before:
            continue
        file.write(path, items)
        has_changed = True
        if (column := draft.column_of(path)) and own and _may_be_all_null(column, wanted):
            file.allow_no_values(column)

    origin = {"node": node, "wrote": " ".join(sorted(merging.checksums))} if node else None
    if not has_changed and origin == contract.values.get("dbt"):
        return Merged(contract.text, merging.overruled)
    if origin:
        editor.set_at_top(file.document, "dbt", origin)
    else:
        file.document.pop("dbt", None)
    return Merged(parser.parse(editor.dump(file.document)).text, merging.overruled)


def _may_be_all_null(column: str, wanted: Sequence[DbtSetting]) -> bool:
    """Whether dbt tests the column's values but would let it be all null."""
    own = [item for item in wanted if draft.column_of(item.path) == column]
    of_nulls = [item.value for item in own if item.path[-1] == "null_share"]
    is_required = any(rule.keys().isdisjoint(("where", "severity")) for rule in of_nulls)
    return len(own) > len(of_nulls) and not is_required
