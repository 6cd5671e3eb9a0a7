"""Rules in words, and what changed between versions."""

import pandas as pd
import pytest

import shop
from shop import day, orders
from sidecheck import DataContract
from sidecheck.contract.parser import parse
from sidecheck.errors import SidecheckError
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.store import batches
from sidecheck.views import catalog, changes, report_file, rules

ALIKE = "name: t\nfitted: abc\ncolumns:\n" + "".join(
    f"  {name}:\n    role: measure\n    type: decimal\n    learned: [level]\n    range: {{min: 0}}\n"
    for name in "abc"
)


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (
            "{min: 0}\n  c:",
            "{min: 1}\n  c:",
            ["  columns:", "    b:", "-     range: {min: 0}", "+     range: {min: 1}"],
        ),
        ("    range: {min: 0}\n  b:", "  b:", ["  columns:", "    a:", "-     range: {min: 0}"]),
        ("  c:\n", "  c:\n    unique: true\n", ["  columns:", "    c:", "+     unique: true"]),
        ("fitted: abc", "fitted: abc def", []),
    ],
)
def test_a_change_stands_under_its_own_column(old, new, lines):
    signs = {"heading": " ", "removed": "-", "added": "+"}
    found = changes.between(ALIKE, ALIKE.replace(old, new))
    assert [f"{signs[kind]} {text}" for kind, text in found] == lines


def test_each_version_follows_the_one_that_was_in_use_before_it(tmp_path):
    project, used = Project(tmp_path), []
    for limit in (5, 6, 5, 7):
        write(project.contract_path("t"), f"name: t\ncolumns: {{a: {{range: {{max: {limit}}}}}}}")
        report = DataContract.load(tmp_path, "t").validate(pd.DataFrame({"a": [1]}), day(0))
        used.append(report.version)
    first, abandoned, _, last = used
    assert rules.predecessors(project, "t", last) == [first]
    assert rules.predecessors(project, "t", first) == [abandoned]
    assert rules.predecessors(project, "t", rules.CURRENT) == [last]


@pytest.mark.parametrize(
    ("more", "implied"),
    [
        (", time_column: at}", ["history", "stray_rows"]),
        (", time_column: at}\ntable: {history: off}", ["stray_rows"]),
        ("}", []),
    ],
)
def test_a_log_has_rules_that_no_line_shows(more, implied):
    contract = parse("name: t\nsource: {connection: w, table: t" + more)
    assert (
        sorted(one.rule.check for one in rules.in_words(rules.implied(contract), None)) == implied
    )


def test_words_give_the_real_settings_and_unused_files_are_a_version(tmp_path):
    contract = shop.contract(tmp_path)
    first = contract.validate(orders(21), day(21))
    assert list(rules.versions(contract.project, "orders")) == [first.version]
    contract.pin("level", "amount", max=20).pin("range", "weight", max=12345.678)
    contract.pin("null_share", "rating", max=0.25).pin("sql", expect="weight > 3", tolerate=0.01)
    contract.save()
    assert list(rules.versions(contract.project, "orders")) == [first.version, rules.CURRENT]
    with pytest.raises(SidecheckError, match='orders has no version "abc"'):
        rules.require_version(contract.project, "orders", "abc")

    report = contract.validate(orders(22), day(22))
    words = {one.rule.id[:2]: one.text for one in rules.in_words(contract.contract.rules, report)}
    assert words["level", "amount"].endswith("Here: the median is at most 20.")
    assert words["range", "weight"].endswith("Here: at least 0 and at most 12,345.678.")
    assert (
        words["null_share", "rating"]
        == "No more values than usual are null. Here: the share of nulls is at most 25%."
    )
    assert words["sql", None].endswith("every row. Here: weight > 3; 1% of rows may break it.")
    assert f"To pass on {day(22)}, the median is " in words["level", "weight"]


def test_a_column_that_was_just_marked_sensitive_shows_none_of_its_labels(tmp_path):
    contract = shop.contract(tmp_path)
    contract.validate(orders(21).replace("Berlin", "Potsdam"), day(21))

    def shown():
        catalog.forget_sensitive(contract.project)
        texts = [own.text for own in rules.versions(contract.project, "orders").values()]
        texts += [incident.message for incident in contract.incidents()]
        texts.append(report_file.as_html(contract.store, batches.of(contract.store, "orders")[0]))
        return [label for label in ("Berlin", "Potsdam") if label in " ".join(texts)]

    assert shown() == ["Berlin", "Potsdam"]
    shop.edit(tmp_path, "  store:\n", "  store:\n    sensitive: true\n")
    assert shown() == []
