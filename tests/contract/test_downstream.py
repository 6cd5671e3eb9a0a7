"""Owners, tags and exposures, and what lies downstream by the contracts alone."""

import pytest

from sidecheck import SidecheckError
from sidecheck.contract import parser
from sidecheck.incidents.alerts.routes import Route
from sidecheck.project.downstream import downstream
from sidecheck.project.files import write

CONTRACTS = {
    "raw": "",
    "clean": "parents: [raw, totals]\nexposures: Audit",
    "totals": "parents: [clean]\nexposures: [Audit, {name: Board, type: dashboard, owner: cfo}]",
    "other": "exposures: [Elsewhere]",
    "broken": "parents: [raw\n",
}


def test_tables_and_exposures_are_found_through_a_cycle_and_past_a_broken_file(tmp_path):
    for name, text in CONTRACTS.items():
        write(tmp_path / "contracts" / f"{name}.yaml", f"name: {name}\n{text}")
    found = downstream(tmp_path, "raw")
    assert found.tables == ["clean", "totals"]
    assert list(map(str, found.exposures)) == ["Audit", "Board (dashboard, cfo)"]
    assert [path.name for path in tmp_path.iterdir()] == ["contracts"]
    linked = downstream(tmp_path, "broken", edges=[("broken", "other")])
    assert (linked.tables, list(map(str, linked.exposures))) == (["other"], ["Elsewhere"])


@pytest.mark.parametrize(
    ("route", "contract", "takes"),
    [
        ({"owner": "a"}, "owner: a", True),
        ({"owner": "a"}, "owner: [b, a]", True),
        ({"owner": ["a", "c"]}, "owner: [b, c]", True),
        ({"owner": "a, b"}, "owner: a, b", True),
        ({"owner": "a"}, "owner:", False),
        ({"tags": "pii"}, "tags: [daily, pii]", True),
        ({"owner": "a", "tags": "pii"}, "owner: a\ntags: daily", False),
        ({}, "owner: [a, b]", True),
    ],
)
def test_a_route_takes_a_contract_by_any_owner_and_any_tag(route, contract, takes):
    assert Route(env="X", **route).takes(parser.header_of(f"name: t\n{contract}")) is takes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exposures: [{nam: x}]", 'line 2: unknown setting "nam". Did you mean "name"'),
        ("owner: {name: x}", "line 2: .*valid string"),
    ],
)
def test_a_mistake_gets_its_line(text, message):
    with pytest.raises(SidecheckError, match=message):
        parser.parse(f"name: t\n{text}")
