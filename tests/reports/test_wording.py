"""All sentences of findings are made in one package, and no other code reads them."""

import ast

import pytest

from programs import ROOT
from sidecheck.reports import Reading, say, wording

SOURCE = ROOT / "src/sidecheck"
SENTENCES = {"message", "shareable", "statement", "title"}


def trees():
    for path in SOURCE.rglob("*.py"):
        if "migrations" not in path.parts:
            yield path, ast.parse(path.read_text())


def phrases_named(node):
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "say":
        key = node.args[0]
        for part in (key.body, key.orelse) if isinstance(key, ast.IfExp) else (key,):
            if isinstance(part, ast.Constant):
                yield part.value


def test_every_phrase_that_is_named_exists():
    named = {key for _, tree in trees() for node in ast.walk(tree) for key in phrases_named(node)}
    assert len(named) > 90
    assert named - wording.PHRASES.keys() == set()


def reads_a_sentence(node):
    """It searches one, compares one, or calls a method of it such as `startswith`."""
    match node:
        case ast.Compare(left, _, others):
            operands = [left, *others]
        case ast.Call(ast.Attribute(value)):
            operands = [value]
        case _:
            return False
    return any(
        isinstance(own, ast.Attribute) and own.attr in SENTENCES and is_a_record(own.value)
        for own in operands
    )


def is_a_record(node):
    return ast.unparse(node).split(".")[-1] in (
        "f",
        "found",
        "finding",
        "lead",
        "notice",
        "incident",
    )


def test_no_code_reads_a_sentence():
    assert reads_a_sentence(ast.parse("'x' in finding.message", mode="eval").body)
    assert reads_a_sentence(ast.parse("incident.title.startswith('x')", mode="eval").body)
    places = [
        (path.name, node.lineno)
        for path, tree in trees()
        for node in ast.walk(tree)
        if reads_a_sentence(node)
    ]
    assert places == []


@pytest.mark.parametrize(
    ("clause", "share", "basis", "text"),
    [
        (
            say("sql.broken", count=1, expect="a <> '{value}'"),
            0.01,
            "tolerated",
            "1 row (1%) breaks a <> '{value}', where 0.5% is tolerated.",
        ),
        (
            say("range.below", count=1200, end=0),
            0.00501,
            "learned",
            "1,200 rows (0.501%) are below 0. That is usually near 0, and at most 0.5%.",
        ),
        (
            wording.of_signal("a new check", "spaces"),
            0.25,
            "never seen",
            "the spaces is 25%, where good batches have had none.",
        ),
    ],
)
def test_a_complaint_says_what_was_seen_and_expected(clause, share, basis, text):
    reading = Reading("x", share, None, 0.005, "share")
    assert wording.complaint(clause, reading, basis, None) == text
