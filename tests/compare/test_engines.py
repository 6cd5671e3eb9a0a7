"""The same rows give the same comparison, wherever the two sides are."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from servers import execute, load
from sidecheck.engines import matching, open_batch, pairs
from sidecheck.engines.conditions import filtered
from sidecheck.engines.differences import count, days_of
from sidecheck.engines.matching import ADDED, LOST, REPEATED, DifferenceKind, Matching
from sidecheck.periods import Schedule
from warehouse import sidecheck

START = datetime(2024, 3, 1, tzinfo=UTC)


def sale(number):
    return {
        "id": number,
        "at": START + timedelta(hours=2 * number),
        "store": ["Bonn", "Kiel", "Ulm"][number % 3],
        "total": 10.5 + number,
        "noisy": 0.1 * number,
        "is_paid": True,
        "stock": None,
    }


def sides():
    base = [sale(number) for number in range(120)]
    base[0]["stock"] = 7
    candidate = [dict(row) for row in base]
    for row in candidate:
        row["noisy"] *= 1 + 4e-16
        if row["id"] >= 60:
            row["total"] *= 1.19
        if row["store"] == "Ulm":
            row["is_paid"] = False
    candidate[1]["stock"] = 0  # some engines hash a null as they do 0
    candidate[3]["store"], candidate[6]["store"] = "BONN", "Bonn "  # some ignore case and spaces
    candidate = [*candidate[:9], *candidate[11:], sale(120), candidate[12]]
    return pa.Table.from_pylist(base), pa.Table.from_pylist(candidate)


def compared(line, code=1):
    (found,) = json.loads(sidecheck(f"compare {line} --format json", code))
    return found


def counts(found):
    return {own["column"] or own["way"]: own["rows"] for own in found["differences"]}


def assert_all_is_found(found):
    assert counts(found) == {
        **{"lost": 2, "added": 1, "repeated": 1},
        **{"total": 60, "is_paid": 40, "store": 2, "stock": 1},
    }
    assert (found["key"], found["columns"]) == (["id"], [])
    by_column = {own["column"]: own for own in found["differences"]}
    assert by_column["total"]["cause"]["amount"] == pytest.approx(1.19)
    since = {"first": "2024-03-06", "last": "2024-03-10", "share": 1, "is_to_the_end": True}
    assert by_column["total"]["span"] == since
    assert by_column["total"]["examples"][0]["key"] == {"id": "60"}
    assert by_column["is_paid"]["segment"]["label"] == "Ulm"
    assert by_column["is_paid"]["cause"]["new"] == "false"
    assert by_column["store"]["cause"]["name"] == "case"
    first = {"period": "2024-03-01", "base": 12, "candidate": 10, "lost": 2}
    assert found["periods"][0].items() >= first.items()


def test_two_tables_are_compared_inside_their_database(warehouse_url, monkeypatch):
    for name, table in zip(("sales", "built"), sides(), strict=True):
        load(warehouse_url, name, table)
    monkeypatch.setattr(pairs, "_moved", None)  # no row may be fetched
    monkeypatch.setenv("SIDECHECK_CONN_SHOP", warehouse_url)
    assert_all_is_found(compared("shop#sales:at built"))


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_a_table_is_compared_with_a_file(server, request, tmp_path):
    url, (base, candidate) = request.getfixturevalue(server), sides()
    load(url, "sales", base)
    parquet.write_table(candidate, tmp_path / "built.parquet")
    assert_all_is_found(compared(f"{url}#sales:at {tmp_path}/built.parquet"))


def test_postgres_keeps_views_null_keys_and_json_on_the_server(postgres, monkeypatch):
    execute(
        postgres,
        "CREATE TABLE t AS SELECT nullif(n, 1) AS id, n AS size FROM generate_series(1, 9) AS n",
        "CREATE VIEW old AS SELECT id, jsonb_build_object('w', sum(size)) AS box FROM t GROUP BY id",
        "CREATE VIEW new AS SELECT CAST(id AS text) AS id, "
        "jsonb_build_object('w', sum(size) + count(*) - count(id)) AS box FROM t GROUP BY t.id",
    )
    monkeypatch.setattr(pairs, "_moved", None)
    found = compared(f"{postgres}#old new --key id")
    assert counts(found) == {"box.w": 1}
    assert found["differences"][0]["examples"] == [{"key": {"id": None}, "old": "1", "new": "2"}]
    assert [(own["column"], own["new"]) for own in found["columns"]] == [("id", "text")]


ROWS = st.lists(st.tuples(*[st.sampled_from([None, 0, 1, 2])] * 3), max_size=8)


def by_hand(base, candidate):
    """The rows of each key are matched in their order, with nulls last."""
    found = Counter()
    for key in {row[0] for row in base + candidate}:
        old, new = (
            sorted((row for row in rows if row[0] == key), key=lambda row: str(row[1:]))
            for rows in (base, candidate)
        )
        found[LOST] += max(len(old) - len(new), 0)
        found[ADDED] += not old
        found[REPEATED] += max(len(new) - max(len(old), 1), 0)
        for first, second in zip(old, new, strict=False):
            found[DifferenceKind("changed", "a")] += first[1] != second[1]
            found[DifferenceKind("changed", "b")] += first[2] != second[2]
    return +found


@given(ROWS, ROWS)
def test_counts_are_those_of_matching_by_hand(base, candidate):
    rows = [(*row, 0) for row in base] + [(*row, 1) for row in candidate]
    columns = [pa.array([row[place] for row in rows], pa.int64()) for place in range(4)]
    with open_batch(pa.table(columns, names=["id", "a", "b", "side"])) as both:
        tables = [filtered(both, f"side = {side}") for side in (0, 1)]
        states = [matching.state_of(table, ["id"]) for table in tables]
        paired = matching.pairs_of(*tables, ["id", "a", "b"], 0)
        days = days_of(count(Matching(*tables, paired, ["id"], states), Schedule("day")))
    assert (days[None].counts if days else {}) == by_hand(base, candidate)
