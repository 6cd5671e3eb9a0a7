"""What import-linter cannot see."""

import ast

from programs import ROOT
from sidecheck.checks import CHECKS

SOURCE = ROOT / "src/sidecheck"
ASKS_FOR_A_CHECK = {"pin", "demote", "exclude", "Rule", "Series", "Finding"}


def is_a_check(node):
    return getattr(node, "id", getattr(node, "attr", None)) in ("check", "CHECKS")


def places_for_a_check(node):
    """Many checks are named by plain words, such as "rows", so the place tells what is meant."""
    match node:
        case ast.Compare(left, _, others) if is_a_check(left):
            return others
        case ast.Subscript(table, key) if is_a_check(table):
            return [key]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), given) if name in ASKS_FOR_A_CHECK:
            return given[:1]
        case ast.keyword("check", value):
            return [value]
    return []


def checks_named(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and "checks.catalog" in node.module:
            yield node.module
        for place in places_for_a_check(node):
            words = (part.value for part in ast.walk(place) if isinstance(part, ast.Constant))
            yield from (word for word in words if word in CHECKS)


def test_no_file_outside_checks_and_interop_names_a_check():
    assert list(checks_named('a.check in ("drift", "x"); b.pin("rows")')) == ["drift", "rows"]
    named = [
        (path.name, name)
        for path in SOURCE.rglob("*.py")
        if path.relative_to(SOURCE).parts[0] not in ("checks", "interop")
        for name in checks_named(path.read_text())
    ]
    assert named == []
