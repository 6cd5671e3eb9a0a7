"""A fit tries its candidate rules on the latest batches, and measures only the promising on the rest."""

import numpy as np
import pandas as pd
import pytest

from shop import day, orders
from sidecheck import DataContract
from sidecheck.checks import Evidence, history_of
from sidecheck.detection import Entry
from sidecheck.fitting import past_batches, profiles

DAYS = 30


def fitted(batches):
    files = DataContract.fit("orders", batches).files
    return files.contract.text, files.baseline.history.readings(DAYS - 1)


def test_the_contract_is_the_one_that_measuring_every_candidate_gives(monkeypatch):
    batches = {day(n): orders(n) for n in range(DAYS)}
    text, readings = fitted(batches)
    monkeypatch.setattr(Evidence, "is_refuted", lambda *_: False)
    assert (text, readings) == fitted(batches)
    assert "follows: amount" in text
    assert "determined_by: product" in text


def test_older_batches_are_spared_what_the_latest_refute(monkeypatch):
    taken, summarised = set(), past_batches.summarised
    monkeypatch.setattr(
        past_batches,
        "summarised",
        lambda rows, more=(): taken.update(more) or summarised(rows, more),
    )
    DataContract.fit("orders", {day(n): orders(n) for n in range(DAYS)})
    assert {own.columns for own in taken if own.name == "correlation"} == {("amount", "weight")}


@pytest.mark.parametrize("repeating", [range(DAYS - 14), range(DAYS - 14, DAYS), ()])
def test_a_key_must_hold_in_the_older_batches_and_the_latest(repeating):
    def stock(n):
        grid = pd.MultiIndex.from_product([list("ABCDEF"), list("uvwxyz")], names=["shop", "size"])
        frame = grid.to_frame(index=False).assign(units=np.random.default_rng(n).random(36))
        return frame.iloc[[*range(35), 0 if n in repeating and n % 4 else 35]]

    rules = DataContract.fit("stock", {day(n): stock(n) for n in range(DAYS)}).files.contract.rules
    assert ("key" in {rule.check for rule in rules}) == (not repeating)


@pytest.mark.parametrize("rule", ["tip: {follows: amount}", "region: {determined_by: shop}"])
def test_a_persons_rule_learns_from_a_relation_too_weak_to_be_fitted(rule, tmp_path):
    def sales(n, noise, mixed):
        chance = np.random.default_rng(n)
        amount, shop = chance.normal(50, 1, 400), chance.integers(0, 100, 400)
        region = (shop + (chance.random(400) < mixed)) % 5
        frame = pd.DataFrame({"amount": amount, "tip": amount + chance.normal(0, noise, 400)})
        return frame.assign(shop=[f"shop {n}" for n in shop], region=[f"area {n}" for n in region])

    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts" / "t.yaml").write_text(f"name: t\ncolumns:\n  {rule}\n")
    contract = DataContract.fit(
        "t", {day(n): sales(n, 1.2, 0.01) for n in range(DAYS)}, project=tmp_path
    )
    failures = contract.validate(sales(DAYS, 20, 0.5), day(DAYS)).failures
    assert any(f"{{{found.check}:" in rule for found in failures)


def test_a_fit_and_a_check_draw_the_same_sample(tmp_path):
    batch = orders(0, rows=210_000)[["store", "amount", "weight"]]
    contract = DataContract.fit("orders", {day(0): batch}, project=tmp_path)
    checked = history_of(contract.validate(batch, day(1)).findings, Entry(None)).readings(0)
    fitted = contract.baseline.history.readings(0)
    sizes = [
        (fitted[key][1], checked[key][1]) for key in fitted if key.signal == "against the rest"
    ]
    assert sizes
    assert all(first == second for first, second in sizes)


def test_a_fit_lists_the_rules_that_it_removes(tmp_path, capsys):
    batches = {day(n): orders(n)[["order_no", "amount"]] for n in range(3)}
    DataContract.fit("orders", batches).save(tmp_path)
    assert "removed" not in capsys.readouterr().err
    batches[day(1)].loc[0, "order_no"] = batches[day(1)].order_no[1]
    DataContract.fit("orders", batches, project=tmp_path)
    assert "These rules were removed: unique of order_no." in capsys.readouterr().err


def test_a_batch_that_reads_differently_with_the_types_is_measured_again(tmp_path, monkeypatch):
    """The last file's codes are all digits, and are text only by what the others hold."""
    for n in range(DAYS):
        batch = orders(n)[["amount", "shelf"]]
        codes = batch.shelf.astype(str) if n % 2 else "C" + batch.shelf.astype(str)
        batch.assign(shelf=codes).to_csv(tmp_path / f"{day(n)}.csv", index=False)
    files = sorted(tmp_path.iterdir())
    text, readings = fitted(files)
    monkeypatch.setattr(profiles, "_completed", lambda _, *own: past_batches.summarised(*own))
    assert (text, readings) == fitted(files)
    assert "type: text" in text
