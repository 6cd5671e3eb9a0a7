"""What may be stored, and where."""

import numpy as np
import pandas as pd
import pytest

import shop
from shop import day, edit, orders
from sidecheck import DataContract
from sidecheck.errors import mask


def stored(project, *folders):
    return b"".join(
        p.read_bytes() for f in folders for p in (project / f).rglob("*") if p.is_file()
    )


def test_files_for_git_hold_categories_and_no_identifiers(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        "colour": ["Teal", "Mauve"],
        "first_name": ["Zoltan", "Xiomara"],
        "contact": ["zq@example.org", "xq@example.org"],
        "account": [7340121, 9120877, 5550163],
        "remark": [f"rang about invoice Q{n}Z twice" for n in range(900)],
    }
    frame = pd.DataFrame({name: rng.choice(values, 500) for name, values in columns.items()})
    DataContract("t", frame).save(tmp_path)
    text = stored(tmp_path, "contracts", "baselines").decode()
    assert "Teal" in text
    assert [v for values in [*columns.values()][1:] for v in values if str(v) in text] == []


def test_identifiers_that_land_in_a_category_are_not_kept_as_labels(tmp_path):
    contract, batch = shop.contract(tmp_path), orders(21)
    report = contract.validate(batch.assign(store=batch.buyer), day(21))
    assert "store" in shop.blamed(report)
    assert not [found for found in report.findings if "example.org" in found.shareable]
    contract.accept(why="by mistake")
    assert b"example.org" not in stored(tmp_path, "contracts", "baselines")


@pytest.mark.parametrize("how", ["python", "yaml"])
def test_a_sensitive_column_has_no_value_stored_anywhere_even_from_before(tmp_path, how):
    def damaged(n):
        batch = orders(n)
        batch.loc[batch.store == "Essen", "weight"] = 7777.125
        return batch

    contract = shop.contract(tmp_path)
    contract.validate(damaged(21), day(21))
    everything = ("contracts", "baselines", ".sidecheck")
    assert all(value in stored(tmp_path, *everything) for value in (b"Essen", b"7777.125"))
    for column in ("store", "weight"):
        if how == "python":
            contract.protect(column).save()
        else:
            edit(tmp_path, f"  {column}:\n", f"  {column}:\n    sensitive: true\n")
    report = DataContract.load(tmp_path, "orders").validate(damaged(22), day(22))
    assert "weight" in shop.blamed(report)
    left = stored(tmp_path, *everything)
    assert [value for value in (b"Essen", b"Berlin", b"7777.1", b"7,777") if value in left] == []


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3cr@t/x@db/reports", "postgresql://db/reports?password=s3cr&user=me"]
)
def test_passwords_are_masked(url):
    assert "s3cr" not in mask(f"cannot reach {url} today")
    assert "db/reports" in mask(url)


def test_an_engines_error_does_not_quote_a_sensitive_value(tmp_path):
    contract = (
        shop.contract(tmp_path).protect("buyer").pin("sql", expect="CAST(BUYER AS INT) > 0").save()
    )
    assert [found.check for found in contract.validate(orders(21), day(21)).unchecked] == ["sql"]
    assert b"example.org" not in stored(tmp_path, ".sidecheck")
