"""A project's defaults.yaml."""

from pathlib import Path

import pandas as pd
import pytest

from shop import day, orders
from sidecheck import DataContract
from sidecheck.contract import defaults, parser
from sidecheck.errors import SidecheckError
from sidecheck.project import headers
from sidecheck.project.files import write
from sidecheck.store import Store
from warehouse import sidecheck, write_contract

TEXT = """\
owner: platform
holidays: US
overrides:
  - {match: ["shop_*", cart], tags: shop, peaks: [2024-11-29]}
  - {tagged: [shop, finance], severity: critical, owner: [sales, finance]}
  - {match: "*_raw", tagged: shop, severity: low}
"""


@pytest.mark.parametrize(
    ("contract", "setting", "value"),
    [
        ("name: stock", "owner", ["platform"]),
        ("name: stock", "severity", "normal"),
        ("name: cart", "severity", "critical"),
        ("name: shop_raw", "severity", "low"),
        ("name: stock_raw", "severity", "normal"),
        ("name: stock\ntags: finance", "owner", ["sales", "finance"]),
        ("name: cart\ntags: [daily]", "severity", "normal"),
        ("name: cart\nseverity: normal", "severity", "normal"),
        ("name: cart\nholidays: null", "holidays", None),
        ("name: cart\npeaks: []", "peaks", []),
    ],
)
def test_what_a_contract_inherits(contract, setting, value):
    header = parser.parse(contract, defaults=defaults.parse(TEXT)).header
    assert getattr(header, setting) == value


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("due: 2h\nonwer: a", 'line 2: unknown setting "onwer". Did you mean "owner"'),
        ("every: day", 'line 1: "every" can only be set in a contract'),
        ("owner: a\ntimezone: Berlin", "line 2: timezone: not a time zone"),
        ("overrides:\n  - match: a\n    severity: high", 'line 3: "high" is not allowed'),
        ("overrides:\n  - tags: [a]\n    due: 2h", "line 2: say which contracts"),
        ("overrides:\n  - {match: [], tagged: a}", 'line 2: "match" is empty'),
        ("overrides:\n  match: a", 'line 1: each of the "overrides"'),
        ("overrides:\n  - match: *_raw", "line 2"),
        ("- owner: a", "line 1: the file must hold"),
    ],
)
def test_a_mistake_gets_its_line(text, error):
    with pytest.raises(SidecheckError, match=f"^defaults.yaml, {error}"):
        defaults.parse(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_they_guide_every_fit_and_are_never_copied(project):
    Path("defaults.yaml").write_text("owner: platform\ntimezone: Asia/Tokyo\n")
    past = {day(n): orders(n, 60)[["ordered_at", "amount"]] for n in range(7)}
    contract = DataContract.fit("orders", past, project=project)
    assert contract.contract.header.timezone == "Asia/Tokyo"
    written = contract.save().contract.text
    contract.validate(orders(7, 60)[["ordered_at", "amount"]].assign(amount=None), day(7))
    contract.accept(why="Gone")
    sidecheck("undo orders")
    assert Path("contracts/orders.yaml").read_text() == written
    contract = DataContract.load(project, "orders")
    contract.refit()
    assert contract.pin("range", "amount", max=9).contract.header.owner == ["platform"]
    assert "platform" not in contract.contract.text
    assert "Tokyo" not in contract.contract.text


def test_a_version_follows_only_what_its_contract_inherits(project):
    write_contract("orders", "owner: sales")
    versions = []
    for text in ("", "owner: platform", "overrides: [{match: x, due: 1h}]", "due: 1h", "due: 2h"):
        Path("defaults.yaml").write_text(text)
        versions.append(DataContract.load(project, "orders").version)
    assert [versions.index(version) for version in versions] == [0, 0, 0, 3, 4]


def test_a_broken_file_passes_nothing_and_keeps_the_owner(project):
    write_contract("orders", "table: {rows: {min: 1}}")
    pd.DataFrame({"x": [1]}).to_csv("in.csv")
    Path("defaults.yaml").write_text("owner: platform")
    sidecheck(f"validate orders in.csv --period {day(0)}")
    Path("defaults.yaml").write_text("owner: platform\nseverity: urgent")
    assert "defaults.yaml, line 2" in sidecheck(f"validate orders in.csv --period {day(1)}", 2)
    assert "defaults.yaml, line 2" in sidecheck("incidents")
    assert headers.of(Store(), "orders").owner == ["platform"]
    Path("defaults.yaml").rename("defaults.yml")
    assert "Rename it" in sidecheck(f"validate orders in.csv --period {day(1)}", 2)


def test_diff_sees_them(project):
    for folder, sensitivity in (("old", "high"), ("new", "low")):
        write(project / folder / "contracts/t.yaml", "name: t\n")
        write(project / folder / "defaults.yaml", f"sensitivity: {sensitivity}\n")
    said = sidecheck("diff old/contracts/t.yaml new/contracts/t.yaml", 1)
    assert said == "BREAKING  sensitivity was high, is low\n"
    write(project / "copy.yaml", "name: t\n")
    assert sidecheck("diff copy.yaml new/contracts/t.yaml") == "No change.\n"
