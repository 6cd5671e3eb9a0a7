"""An accepted change holds, hides no other fault, and can be taken back."""

import numpy as np
import pandas as pd
import pytest

import shop
from shop import blamed, day, orders
from sidecheck import DataContract, SidecheckError
from sidecheck.incidents import decisions as decide


def some(batch, share):
    return np.random.default_rng(len(batch)).random(len(batch)) < share


def in_cents(batch, rows=True):
    return batch.assign(amount=batch.amount * np.where(rows, 100, 1))


CHANGES = {
    "unit": in_cents,
    "unit in one store": lambda b: in_cents(b, b.store == "Hamburg"),
    "unit in some rows": lambda b: in_cents(b, some(b, 0.1)),
    "sentinel": lambda b: b.assign(amount=b.amount.mask(b.index % 33 == 0, -9999)),
    "zeros": lambda b: b.assign(amount=b.amount.mask(some(b, 0.4), 0)),
    "null in one store": lambda b: b.assign(amount=b.amount.mask(b.store == "Kiel")),
    "case": lambda b: b.assign(store=b.store.mask(some(b, 0.2), b.store.str.lower())),
    "renamed category": lambda b: b.rename(columns={"product": "model"}),
    "fewer rows": lambda b: b.sample(frac=1 / 3, random_state=0),
    "rows twice": lambda b: pd.concat([b, b[some(b, 0.15)]], ignore_index=True),
}


def load(project):
    return DataContract.load(project, "orders")


def states(project):
    return [incident.state for incident in load(project).incidents()]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_next_such_batches_pass_and_other_faults_still_fail(tmp_path, change):
    contract = shop.contract(tmp_path)
    assert not contract.validate(change(orders(21)), day(21)).passed
    contract.accept(day(21), why="planned")
    for n in (22, 23, 24, 26):  # the last is a Saturday
        assert contract.validate(change(orders(n)), day(n)).failures == []
    assert set(states(tmp_path)) == {"resolved"}
    broken = in_cents(change(orders(28))).assign(buyer=None)
    assert {"amount", "buyer"} <= blamed(contract.validate(broken, day(28), record=False))


def test_one_store_in_cents_is_previewed_and_does_not_excuse_another(tmp_path):
    contract, change = shop.contract(tmp_path), CHANGES["unit in one store"]
    contract.validate(change(orders(21)), day(21))
    preview = contract.accept(why="", dry_run=True)
    assert "# amount, level, the 95th percentile: was 4" in preview
    assert "over the others' for store Hamburg: was 0." in preview
    assert states(tmp_path) == ["open"]
    contract.accept(why="planned")
    for wrong in (orders(22), in_cents(change(orders(22)), orders(22).store == "Kiel")):
        assert blamed(contract.validate(wrong, day(22), record=False)) == {"amount"}


def test_a_dismissal_leaves_an_acceptance_in_the_same_batch_alone(tmp_path):
    def both(n):
        return in_cents(orders(n), orders(n).store == "Hamburg").assign(
            buyer=lambda batch: batch.buyer.mask(some(batch, 0.3))
        )

    contract = shop.contract(tmp_path)
    contract.validate(both(21), day(21))
    with pytest.raises(SidecheckError, match="could mean 2 incidents"):
        contract.accept(why="cents")
    ids = {rule.column: i.id for i in contract.incidents() for rule in i.rules}
    contract.accept(why="cents", incident=ids["amount"])
    contract.dismiss(why="outage", incident=ids["buyer"])
    assert blamed(contract.validate(both(22), day(22))) == {"buyer"}
    assert states(tmp_path) == ["resolved", "resolved", "open"]


def test_a_whole_incident_is_accepted_from_its_first_period(tmp_path):
    contract = shop.contract(tmp_path)
    for n in (21, 22):
        contract.validate(in_cents(orders(n)), day(n))
    contract.accept(why="cents")
    assert [contract.validate(in_cents(orders(n)), day(n)).failures for n in (21, 23)] == [[], []]
    assert states(tmp_path) == ["resolved"]


def test_accepting_one_period_leaves_a_later_one_that_is_worse(tmp_path):
    contract = shop.contract(tmp_path)
    contract.validate(in_cents(orders(21)), day(21))
    contract.validate(in_cents(in_cents(orders(22))), day(22))
    contract.accept(day(21), why="cents")
    assert [incident.bad_periods for incident in contract.incidents()] == [(day(22),)]


def test_an_acceptance_that_leaves_a_pinned_rule_failing_is_recorded_once(tmp_path):
    contract = shop.contract(tmp_path).pin("range", "amount", max=500).save()
    contract.validate(in_cents(orders(21)), day(21))
    assert "pinned, and go on failing: range of amount" in contract.accept(why="cents")
    contract.validate(in_cents(orders(21)), day(21))
    with pytest.raises(SidecheckError, match="Only pinned rules failed"):
        contract.accept(why="cents")
    (incident,) = contract.incidents()
    assert (incident.state, incident.rules) == ("open", {("range", "amount", "")})
    assert [event.kind for event in incident.timeline] == ["failed", "accepted"]


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("name", ["unit", "renamed category"])
def test_undoing_an_acceptance_brings_the_old_normal_back(tmp_path, name, refit):
    contract, change = shop.contract(tmp_path), CHANGES[name]
    contract.validate(change(orders(21)), day(21))
    contract.accept(why="by mistake")
    assert contract.validate(change(orders(22)), day(22)).passed
    if refit:
        contract.refit()
    decide.undo(contract.project, decide.last_decision(contract.project.store, 1), "ann")
    contract = load(tmp_path)
    assert states(tmp_path) == ["open"]
    assert "accepted for" not in contract.contract.text
    assert contract.validate(orders(23), day(23), record=False).failures == []
    assert not contract.validate(change(orders(23)), day(23)).passed
    contract.accept(why="after all", incident=1)
    assert load(tmp_path).validate(change(orders(24)), day(24)).failures == []
