"""The list of incidents: its order, its search, and one decision on several."""

from datetime import datetime, timedelta

import pandas as pd
import pytest

import shop
from recorded import record
from sidecheck import DataContract, periods
from sidecheck.errors import SidecheckError
from sidecheck.incidents import by_id, incidents
from sidecheck.incidents import decisions as decide
from sidecheck.incidents.alerts import announcements
from sidecheck.incidents.choice import DecisionRequest
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.store import batches, decisions
from sidecheck.store.batches import ALWAYS, Span
from sidecheck.store.database import now
from sidecheck.views import actions, catalog, grid, worklist
from sidecheck.views.actions import Submission


@pytest.fixture
def project(tmp_path):
    """Incidents 1 and 2 are a group of mart and raw, and 3 and 4 are of stock."""
    project = Project(tmp_path)
    source = "source: {connection: w, table: sales.fct_orders}"
    for name, text in {"raw": f"owner: ann\n{source}", "mart": "", "stock": "owner: bo"}.items():
        write(project.contract_path(name), f"name: {name}\n{text}")
    record(project.store, "raw", "2024-03-01", 5)
    record(project.store, "mart", "2024-03-01", 5, parents=["raw"])
    record(project.store, "stock", "2024-03-02", 5)
    record(project.store, "stock", "2024-03-03", None)
    incidents(project.store)
    return project


def listed(items):
    return [[incident.id for incident in item.incidents] for item in items]


def decide_on(project, action, several, **options):
    seen = actions.look(project, Submission(action, several=several, **options))
    actions.confirm(project, seen, "cy", "Snow")
    return seen


def test_the_order_follows_each_decision_and_each_edit_of_a_contract(project, store):
    assert listed(worklist.ranked(store)) == [[2, 1], [4], [3]]
    write(project.contract_path("stock"), "name: stock\nowner: bo\nseverity: critical")
    assert listed(worklist.ranked(store)) == [[4], [3], [2, 1]]
    decide.acknowledge(project, 4, "cy")
    assert listed(worklist.ranked(store)) == [[3], [2, 1], [4]]
    assert [worklist.owners(store, [by_id(store, n)]) for n in (1, 3, 4)] == ["", "bo", "cy"]
    assert ">?</span>not checked, acknowledged" in worklist.status([by_id(store, 4)]).display


def test_the_list_is_narrowed_by_state_and_date(project, store):
    decide.dismiss(project, "mart", DecisionRequest("cy", "Snow"))
    items, since = worklist.ranked(store), Span(datetime(2024, 3, 3))
    assert listed(worklist.narrowed(items, lambda i: worklist.lies_in(i, since))) == [[4]]
    for state, expected in {"resolved": [[1]], "unresolved": [[2], [4], [3]]}.items():
        own = worklist.narrowed(items, lambda i, state=state: worklist.is_in_state(i, state))
        assert listed(own) == expected
    assert listed(worklist.of_group(store, 1)) == [[2], [1]]


def test_search_finds_a_real_name_a_glob_a_column_and_an_owner(project, store, tmp_path):
    write(project.contract_path("items"), "name: items\ncolumns: {Price: {learned: [null_share]}}")
    DataContract.load(tmp_path, "items").validate(pd.DataFrame({"Price": [1]}), "2024-03-01")
    for search, expected in {
        "FCT_orders": {"raw"},
        "fct_*": {"raw"},
        "*t": {"mart"},
        "price": {"items"},
        "pri": set(),
        "bo": {"stock"},
        "bo raw": set(),
    }.items():
        assert catalog.searched(store, catalog.entries(project), search) == expected


def test_several_are_decided_with_one_alert_and_undone_as_one(project, store, monkeypatch):
    sent = []
    monkeypatch.setattr(announcements, "notify", lambda project, names: sent.append(names))
    seen = decide_on(project, "dismiss", (1, 2, 3))
    assert seen.preview.effects[0] == "This decides on 3 incidents: 1 (mart), 2 (raw), 3 (stock)."
    assert [one.has_ended for one in incidents(store)] == [True, True, True, False]
    assert sent == [["mart", "raw", "stock"]]
    actions.confirm(project, seen, "cy", "Snow")  # a double click
    assert len(decisions.listed(store)) == 3
    decide_on(project, "undo", (1, 2, 3, 4))
    assert not any(one.has_ended for one in incidents(store))


def test_a_decision_on_one_of_several_overtakes_their_preview(project, store):
    seen = actions.look(project, Submission("dismiss", several=(1, 2)))
    decide.acknowledge(project, 2, "bo")
    with pytest.raises(SidecheckError, match=r"decided first\. Acknowledged by bo"):
        actions.confirm(project, seen, "cy", "Snow")
    assert not by_id(store, 1).has_ended


def test_a_contract_is_snoozed_once_for_all_its_incidents(project, store):
    decide_on(project, "snooze", (2, 3, 4), until=now() + timedelta(1))
    assert [made.contract for made in decisions.listed(store)] == ["raw", "stock"]
    assert list(catalog.snoozed(store)) == ["raw", "stock"]
    decide_on(project, "unsnooze", (1, 3, 4))
    assert list(catalog.snoozed(store)) == ["raw"]


def test_two_changes_of_one_contract_are_accepted_and_an_unread_batch_is_left_out(tmp_path):
    contract = shop.contract(tmp_path)
    changed = shop.orders(21).replace("Berlin", "Potsdam").replace("Model A", "Model Z")
    contract.validate(changed, shop.day(21))
    contract.record_unchecked(shop.day(22), "No file.")
    *changes, unread = (incident.id for incident in contract.incidents())
    assert len(changes) > 1
    seen = decide_on(contract.project, "accept", (*changes, unread))
    assert f"Incident {unread} of orders is left out." in seen.preview.effects[1]
    assert [one.id for one in incidents(contract.store) if not one.has_ended] == [unread]
    text = contract.project.contract_path("orders").read_text()
    assert "Potsdam" in text
    assert "Model Z" in text


def test_a_dismissed_batch_is_no_live_failure_until_it_fails_again(project, store):
    def cell():
        found = grid.statuses(batches.of(store, "raw"), incidents(store, "raw"), ALWAYS)
        return found[periods.parse("2024-03-01")]

    decide.dismiss(project, "raw", DecisionRequest("cy", "Snow"))
    assert cell() == "dismissed"
    record(store, "raw", "2024-03-01", 500)
    assert cell() == "failed"
