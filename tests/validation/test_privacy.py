"""What may be stored and sent, and where."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import shop
from leaks import kept
from shop import blamed, day, edit, failed, orders
from sidecheck import DataContract, SidecheckError
from sidecheck.cli import app

GIT, EVERYWHERE = ("contracts", "baselines"), ("contracts", "baselines", ".sidecheck")


def test_identifiers_that_land_in_a_category_are_not_kept_as_labels(tmp_path):
    contract, batch = shop.contract(tmp_path), orders(21)
    report = contract.validate(batch.assign(store=batch.buyer), day(21))
    assert "store" in blamed(report)
    assert not [found for found in report.findings if "example.org" in found.shareable]
    contract.accept(why="by mistake")
    contract.refit()
    assert "example.org" not in kept(tmp_path, *GIT)


@pytest.mark.parametrize("how", ["python", "yaml"])
def test_a_sensitive_column_has_no_value_stored_anywhere_even_from_before(tmp_path, how):
    def damaged(n):
        batch = orders(n)
        batch.loc[batch.store == "Essen", "weight"] = 7777.125
        return batch

    contract = shop.contract(tmp_path)
    contract.validate(damaged(21), day(21))
    assert all(value in kept(tmp_path, *EVERYWHERE) for value in ("Essen", "7777.125"))
    for column in ("store", "weight"):
        if how == "python":
            contract.protect(column).save()
        else:
            edit(tmp_path, f"  {column}:\n", f"  {column}:\n    sensitive: true\n")
    contract = DataContract.load(tmp_path, "orders")
    assert "weight" in blamed(contract.validate(damaged(22), day(22)))
    values = ("Essen", "Berlin", "7777.1", "7,777")
    assert [value for value in values if value in kept(tmp_path, ".sidecheck")] == []
    contract.save()
    assert [value for value in values if value in kept(tmp_path, *GIT)] == []


@pytest.mark.parametrize("when", ["at the fit", "later"])
def test_a_sensitive_column_is_checked_in_full(tmp_path, when):
    hidden = ["amount", "store", "ordered_at"]
    history = {day(n): orders(n) for n in range(14)}
    contract = DataContract.fit("orders", history, sensitive=hidden * (when == "at the fit"))
    for column in hidden:
        contract.protect(column)
    contract.pin("mean", "amount", max=60).save(tmp_path)
    batch = orders(14)

    def failures(**changes):
        return failed(contract.validate(batch.assign(**changes), day(14), record=False))

    assert failures() == set()
    assert {("level", "amount"), ("mean", "amount")} <= failures(amount=batch.amount * 3)
    assert ("labels", "store") in failures(store=batch.store.replace("Bonn", "Ulm"))
    assert ("timing", "ordered_at") in failures(ordered_at=batch.ordered_at - pd.Timedelta(days=2))


def test_a_persons_list_on_a_sensitive_column_runs_and_stays_out_of_the_store(tmp_path):
    contract = shop.contract(tmp_path).protect("store")
    contract.pin("allowed_values", "store", values=shop.STORES[1:]).save()
    assert ("allowed_values", "store") in failed(contract.validate(orders(21), day(21)))
    assert [label for label in shop.STORES if label in kept(tmp_path, ".sidecheck")] == []


@pytest.mark.parametrize("rule", ["CAST(BUYER AS INT) > 0", "strptime(buyer, '%Y') IS NULL"])
def test_an_engines_error_does_not_quote_a_value(tmp_path, rule):
    contract = shop.contract(tmp_path).pin("sql", expect=rule).save()
    report = contract.validate(orders(21), day(21))
    assert [found.check for found in report.findings if found.blocks] == ["sql"]
    assert "example.org" not in kept(tmp_path, ".sidecheck")


PERSONAL = {
    "contact": ["zq@example.org", "xq@example.org"],
    "line": [f"+1 202 555 01{n:02}" for n in range(6)],
    "paid_with": [f"0000 1111 2222 {n:04}" for n in range(6)],
    "bank": [f"DE0{n}500105170648489890" for n in range(4)],
    "used": [f"a{n}F3b9C1d7e2x" for n in range(4)],
    "seen": ["Ana Zqxova", "Ben Zqxford", "Cy de Zqxley"],
    "with": ["ZQXOVA, Ana", "ZQXFORD, Ben"],
    "approved_by": ["Zoltan", "Xiomara"],
    "source": ["10.11.12.13", "10.11.12.14"],
    "payee": [7340121, 9120877, 55501637],
}


def test_people_and_secrets_are_no_categories_and_are_still_watched(tmp_path):
    def batch(n):
        rng = np.random.default_rng(n)
        columns = PERSONAL | {"city": ["New York", "San Jose"], "card_type": ["Debit", "Credit"]}
        return pd.DataFrame({name: rng.choice(values, 300) for name, values in columns.items()})

    contract = DataContract.fit("t", {day(n): batch(n) for n in range(8)}).save(tmp_path)
    text = kept(tmp_path, *GIT)
    assert [value for values in PERSONAL.values() for value in values if str(value) in text] == []
    assert all(label in text for label in ("New York", "Debit"))
    assert contract.validate(batch(8), day(8), record=False).passed
    for name, (first, second, *_) in PERSONAL.items():
        new = first + 1 if isinstance(first, int) else first[:-1] + "9"
        for replacement in (new, second):
            changed = batch(8).replace({name: {first: replacement}})
            assert ("labels", name) in failed(contract.validate(changed, day(8), record=False))


def test_a_new_label_is_named_beside_a_sensitive_column_that_cannot_hold_it(tmp_path):
    contract, batch = shop.contract(tmp_path).protect("buyer").save(), orders(21)
    report = contract.validate(batch.replace({"store": {"Bonn": "Ulm"}}), day(21))
    assert any('"Ulm"' in found.shareable for found in report.failures)


def test_a_file_without_its_header_names_no_values_as_columns(tmp_path):
    orders(0)[["store", "buyer"]].to_csv(path := tmp_path / "batch.csv", index=False, header=False)
    contract = DataContract("t", orders(1)[["store", "buyer"]]).save(tmp_path)
    with pytest.raises(SidecheckError, match="header"):
        contract.validate(path, day(0))
    assert "example.org" not in kept(tmp_path, ".sidecheck")


def test_a_folder_named_after_a_sensitive_value_is_not_recorded(tmp_path):
    contract = shop.contract(tmp_path).protect("store").save()
    orders(21).to_parquet(tmp_path / "lake", partition_cols=["store"])
    assert contract.validate(tmp_path / "lake", day(21)).rows == len(orders(21))
    assert "Berlin" not in kept(tmp_path, ".sidecheck")


# The property: however a batch is damaged, and whatever is done next, no marked value gets out.
SECRET, NOTE, DIGITS = "zqxjw", "qzvkx", "8642"
PRIVATE = ["condition", "login", "salary", "note"]


def visits(n):
    rng = np.random.default_rng(n)
    return pd.DataFrame(
        {
            "visit": [f"V-{n:03}{row:04}" for row in range(200)],
            "ward": rng.choice(["north", "south", "east"], 200),
            "minutes": rng.normal(100, 10, 200).round(1),
            "condition": rng.choice(
                [f"{SECRET}{word}" for word in ("fever", "cough", "rash")], 200
            ),
            "login": [f"{SECRET}{number}" for number in rng.integers(0, 10**5, 200)],
            "salary": rng.integers(3000, 5000, 200) + float(f"0.{DIGITS}"),
            "note": [f"Please ring {NOTE} about redactor {k}" for k in rng.integers(0, 12, 200)],
        }
    )


def damaged(batch, rng):
    batch = batch.astype(object)
    private, public = rng.choice(PRIVATE), rng.choice(["visit", "ward", "minutes"])
    rows = rng.random(len(batch)) < rng.choice([0.01, 0.2, 0.7, 1])
    own, other = batch[private].copy(), batch[public].copy()
    match rng.choice(["swap", "stray", "move", "shout", "pad", "join", "rename", "copy"]):
        case "swap":
            batch.loc[rows, public], batch.loc[rows, private] = own, other
        case "stray":
            batch.loc[rows, public] = own
        case "move":
            batch.loc[rows, public], batch.loc[rows, private] = own, None
        case "shout":
            batch.loc[rows, public] = own.map(str).str.upper()
        case "pad":
            batch.loc[rows, private] = own.map(str) + " "
        case "join":
            batch.loc[rows, public] = other.map(str) + " " + own.map(str)
        case "rename":
            batch = batch.rename(columns={private: "finding"})
        case "copy":
            batch["extra"] = own
    return batch


@pytest.mark.parametrize("seed", range(10))
def test_no_marked_value_gets_out(tmp_path, seed, monkeypatch):
    sent = []
    monkeypatch.setattr(
        "apprise.Apprise.notify", lambda _, *parts, **__: sent.append(parts) or True
    )
    monkeypatch.setenv("CHAT", "json://127.0.0.1/")
    (tmp_path / "alerts.yaml").write_text("routes:\n  - env: CHAT\n")
    history = {day(n): visits(n) for n in range(5)}
    contract = DataContract.fit("visits", history, sensitive=PRIVATE[:3]).save(tmp_path)
    rng, told, stored = np.random.default_rng(seed), [], []
    for n in range(5, 10):
        damaged(visits(n), rng).to_csv(path := tmp_path / "batch.csv", index=False)
        report = contract.validate(path, day(n))
        told += [found.shareable for found in report.findings]
        stored += [repr(report), str(report.to_dict())]
        with suppress(SidecheckError):
            told.append(
                contract.accept(day(n), why="seen") if rng.random() < 0.5 else contract.refit()
            )
    for tool in ("gx", "pandera", "odcs"):
        told.append(
            CliRunner().invoke(app, f"export visits --to {tool} --project {tmp_path}").output
        )
    assert sent
    public = f"{told} {sent} {kept(tmp_path, *GIT)}".lower()
    everything = f"{public} {stored} {kept(tmp_path, '.sidecheck')}".lower()
    assert NOTE not in public
    assert SECRET not in everything
    assert not re.search(rf"\b[34],?\d\d\d\.{DIGITS}\b", everything)
