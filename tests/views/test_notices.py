"""Notices in one list, and the rule that each becomes."""

import numpy as np
import pandas as pd
import pytest

from recorded import record
from shop import day, edit, failed
from sidecheck import DataContract
from sidecheck.errors import SidecheckError
from sidecheck.incidents import decisions as decide
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.reports import Finding
from sidecheck.store.batches import ALWAYS
from sidecheck.views import actions, notices
from sidecheck.views.actions import Submission


def sales(n):
    rng = np.random.default_rng(n)
    return pd.DataFrame(
        {
            "channel": rng.choice(["web", "shop"], 600),
            "colour": rng.choice([f"shade{chr(97 + i)}" for i in range(24)], 600),
            "price": rng.uniform(1, 99, 600).round(2),
        }
    )


def one_cell(column, value):
    return lambda batch: batch.assign(**{column: batch[column].mask(batch.index == 3, value)})


@pytest.fixture(scope="module")
def fitted():
    return DataContract.fit("orders", {day(n): sales(n) for n in range(10)})


@pytest.fixture
def contract(fitted, tmp_path):
    Project(tmp_path).save(fitted.files)
    return DataContract.load(tmp_path, "orders")


def pin(contract, key):
    found = notices.listed(contract.store, ["orders"], ALWAYS)
    listed = next(notice for notice, _ in found if notice.finding.rule[:2] == key)
    name, period, notice = notices.by_id(contract.store, notices.id_of(listed))
    request = Submission("pin", name, period=period, notice=notice)
    actions.confirm(contract.project, actions.look(contract.project, request), "ann", "")
    return DataContract.load(contract.project.folder, "orders")


@pytest.mark.parametrize(
    ("change", "noticed", "rule"),
    [
        (one_cell("channel", "fax"), ("allowed_values", "channel"), "allowed_values"),
        (one_cell("colour", "mauve"), ("labels", "colour"), "allowed_values"),
        (one_cell("price", None), ("null_share", "price"), "null_share"),
        (one_cell("price", 0), ("special_share", "price"), "special_share"),
        (lambda batch: batch[["price", "channel", "colour"]], ("schema", None), "schema"),
    ],
)
def test_what_was_a_notice_fails_once_it_is_pinned(contract, change, noticed, rule):
    assert contract.validate(change(sales(10)), day(10)).passed
    pinned = pin(contract, noticed)
    assert pinned.validate(sales(10), day(10), record=False).passed
    assert (rule, noticed[1]) in failed(pinned.validate(change(sales(10)), day(10), record=False))
    found = notices.listed(contract.store, ["orders"], ALWAYS)
    assert [made.who for notice, made in found if notice.finding.rule[:2] == noticed] == ["ann"]


def test_a_pin_holds_with_the_old_files_and_through_a_refit_until_it_is_undone(contract, tmp_path):
    stray, old = one_cell("price", None), contract.contract.text
    contract.validate(stray(sales(10)), day(10))
    pin(contract, ("null_share", "price"))

    def passes():
        return (
            DataContract.load(tmp_path, "orders").validate(stray(sales(11)), day(11), False).passed
        )

    write(tmp_path / "contracts/orders.yaml", old)
    assert not passes()
    DataContract.load(tmp_path, "orders").refit()
    assert not passes()
    decide.undo(contract.project, decide.last_decision(contract.project.store, "orders"), "ann")
    assert passes()


def test_drift_and_a_demoted_column_are_pinned_too(contract, tmp_path):
    edit(tmp_path, "  price:\n", "  price:\n    severity: notice\n")
    contract = DataContract.load(tmp_path, "orders")
    for n in range(10, 14):
        assert contract.validate(sales(n).eval("price = price + 35"), day(n)).passed
    report = pin(contract, ("drift", "price")).validate(
        sales(14).eval("price = price + 35"), day(14)
    )
    assert [finding.pinned for finding in report.failures if finding.check == "drift"] == [True]


def test_of_a_hand_written_contracts_rules_only_the_one_that_gave_the_notice(tmp_path):
    rules = "[{expect: price > 0, severity: notice}, {expect: price > 50, severity: notice}]"
    write(tmp_path / "contracts/orders.yaml", f"name: orders\ntable:\n  sql: {rules}\n")
    contract = DataContract.load(tmp_path, "orders")
    assert contract.validate(sales(1), day(1)).passed
    pinned = pin(contract, ("sql", None))
    assert [rule.settings.severity for rule in pinned.contract.rules] == ["notice", "fail"]
    assert pinned.validate(sales(2).assign(price=60), day(2)).passed
    with pytest.raises(SidecheckError, match="has that rule already"):
        pin(contract, ("sql", None))
    assert pinned.validate(sales(1), day(1)).status == "failed"


def test_the_list_has_the_newest_attempts_and_only_rules(store):
    for name, date, said in (("a", "01", "old"), ("a", "01", "rerun"), ("b", "02", "later")):
        more = [Finding("labels", "x", "notice", said), Finding("lineage", None, "notice", "")]
        record(store, name, f"2024-03-{date}", 100, more=more)
    found = notices.listed(store, ["a", "b"], ALWAYS)
    assert [notice.finding.message for notice, _ in found] == ["x: later", "x: rerun"]


def test_a_sensitive_columns_list_is_not_pinned_into_the_store(contract):
    contract.pin("allowed_values", "channel", values=["web", "shop"], severity="notice")
    contract.protect("channel").save()
    assert contract.validate(one_cell("channel", "fax")(sales(10)), day(10)).passed
    before = contract.project.contract_path("orders").read_text()
    with pytest.raises(SidecheckError, match="channel is sensitive"):
        pin(contract, ("allowed_values", "channel"))
    assert contract.project.contract_path("orders").read_text() == before
