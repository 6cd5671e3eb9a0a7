"""Each kind of test that is carried over gives dbt's own verdict, on seeded random data.

dbt runs its own four tests, singular tests and source freshness as they are. For dbt-utils and
dbt-expectations it runs the stand-ins in dbt_packages/, which have the same arguments and meaning.
"""

import json
import shutil
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from dbt_projects import dbt, write
from sidecheck import DataContract
from sidecheck.engines import embedded
from sidecheck.interop.dbt.macros import MACROS
from warehouse import on, sidecheck, write_contract

SEEDS = {0: 0, 1: 0.04, 2: 0.4}  # each with the share of its cells that are faulty
BETWEEN = {1}  # seeds for the cases that tell a few faults from many
TYPES = (
    "id INT, line INT, kind VARCHAR, note VARCHAR, low DECIMAL(8, 1), high DECIMAL(8, 1), "
    "ratio FLOAT8, buyer INT, paid BOOLEAN, made TIMESTAMP, spare INT"
)
U, E = "dbt_utils.", "dbt_expectations.expect_"
KINDS, BUYERS = ["a", "b", "it''s"], {"to": "source('raw', 'buyers')", "field": "ID"}
# A test, its column, its arguments and its config.
CASES = [
    ("not_null", "KIND", {}, {}),
    ("not_null", "kind", {}, {"where": "line > 0 and id <> 7", "severity": "warn"}),
    ("not_null", "kind", {}, {"where": "id / 2 = 3 or lower(note) like 'x%'"}),
    ("not_null", "kind", {}, {"warn_if": "> 0", "error_if": ">= 6"}),
    ("not_null", "kind", {}, {"error_if": "between 6 and 99", "limit": 7}),
    ("unique", "id", {}, {}),
    ("unique", "id", {}, {"where": "line = 1"}),
    ("unique", "id", {}, {"fail_calc": "coalesce(sum(n_records), 0)", "error_if": ">6"}),
    ("unique", "id || '-' || line", {}, {"severity": "warn", "warn_if": ">1"}),
    ("accepted_values", "kind", {"values": KINDS}, {}),
    ("accepted_values", "kind", {"values": ["'a'", "'b'", "'it''s'"], "quote": False}, {}),
    ("accepted_values", "kind", {"values": ["a", "{{ var('b', 'b') }}", "it''s"]}, {}),
    ("accepted_values", "kind", {"values": KINDS}, {"error_if": ">1"}),
    ("accepted_values", "spare", {"values": [1, "2"]}, {}),
    ("accepted_values", "paid", {"values": [True]}, {}),
    ("relationships", "buyer", BUYERS, {}),
    ("relationships", "buyer", BUYERS, {"where": "line = 1", "error_if": ">2"}),
    (U + "accepted_range", "low", {"min_value": 0, "max_value": 9}, {}),
    (U + "accepted_range", "ratio", {"min_value": 0, "inclusive": False}, {}),
    (U + "accepted_range", "low", {"max_value": "high"}, {}),
    (U + "at_least_one", "spare", {}, {}),
    (U + "equal_rowcount", None, {"compare_model": "source('raw', 'rows_0')"}, {}),
    (U + "expression_is_true", None, {"expression": "low + 0.1 = high"}, {}),
    (U + "expression_is_true", "made", {"expression": ">= '2001-01-01'"}, {}),
    (U + "not_accepted_values", "kind", {"values": ["A", ""]}, {}),
    (U + "not_constant", "paid", {}, {}),
    (U + "not_constant", "paid", {"group_by_columns": ["line"]}, {}),
    (U + "not_empty_string", "note", {}, {}),
    (U + "not_null_proportion", "kind", {"at_least": 0.95}, {}),
    (U + "recency", None, {"field": "made", "datepart": "day", "interval": 3}, {}),
    (U + "relationships_where", "buyer", BUYERS | {"to_condition": "id < 50"}, {}),
    (U + "unique_combination_of_columns", None, {"combination_of_columns": ["id", "line"]}, {}),
    (E + "column_max_to_be_between", "low", {"max_value": 9}, {}),
    (E + "column_mean_to_be_between", "ratio", {"min_value": 0.3, "max_value": 1}, {}),
    (E + "column_min_to_be_between", "ratio", {"min_value": 0, "strictly": True}, {}),
    (E + "column_sum_to_be_between", "spare", {"max_value": 30}, {}),
    (E + "column_pair_values_A_to_be_greater_than_B", None, {"column_A": "high", "column_B": "low"}, {}),
    (E + "column_value_lengths_to_be_between", "note", {"min_value": 2, "max_value": 3}, {}),
    (E + "column_values_to_be_between", "low", {"max_value": 9, "row_condition": "line = 1"}, {}),
    (E + "column_values_to_be_in_set", "kind", {"value_set": [*KINDS, "A", ""]}, {}),
    (E + "column_values_to_be_unique", "id", {}, {}),
    (E + "column_values_to_not_be_in_set", "kind", {"value_set": ["A"]}, {}),
    (E + "column_values_to_not_be_null", "buyer", {"row_condition": "paid"}, {}),
    (E + "column_values_to_match_regex", "note", {"regex": "^x[0-9]$"}, {}),
    (E + "compound_columns_to_be_unique", None, {"column_list": ["id", "line"]}, {}),
    (E + "table_row_count_to_be_between", None, {"max_value": 40}, {}),
]  # fmt: skip
SINGULAR = [
    "{{ config(error_if='>3') }} select * from {{ THIS }} r where not exists "
    "(select 1 from {{ source('raw', 'buyers') }} b where b.id = r.buyer) -- or null",
    "with r as (select * from {{ THIS }}) select * from r where "
    "{% for name in ['low', 'high'] %} {{ name }} is null or {% endfor %} false",
]
LIMITS = {
    "warn_after": {"count": 12, "period": "hour"},
    "error_after": {"count": 3, "period": "day"},
}
FRESHNESS = [LIMITS, LIMITS | {"filter": "line = 1"}]


def rows(seed, share):
    random, size = np.random.default_rng(seed), 40 + 2 * bool(share)

    def column(good, *bad):
        cells = np.resize(np.array(good, object), size)
        is_faulty = random.random(size) < share
        cells[is_faulty] = random.choice(np.array(bad, object), is_faulty.sum())
        return cells

    low = random.integers(0, 91, size) / 10
    newest = datetime.now(UTC).replace(tzinfo=None) - pd.Timedelta(days=20 * share, hours=1)
    return pd.DataFrame(
        {
            "id": column(range(size), None, 1, 2),
            "line": column([1, 2], None, 1),
            "kind": column(["a", "b", "it''s"], None, "A", ""),
            "note": column(["x1", "x2"], None, "", "  ", "x123"),
            "low": column(low, None, -0.1, 9.1, 20),
            "high": column((low + 0.1).round(1), None, 0),
            "ratio": column(random.uniform(0.1, 1, size), None, 0, -2),
            "buyer": column(random.integers(1, 9, size), None, 50, 99),
            "paid": column([True], None, False),
            "made": column([newest], None, datetime(1999, 1, 1)),
            "spare": column([None], 1, 2, 30),
        }
    )


def source(name, seed, **more):
    """Each case has a table of its own, so that its contract's verdict is its own."""
    return {"name": name, "seed": seed} | more


def sources():
    found = []
    for seed in SEEDS:
        for number, (kind, column, arguments, config) in enumerate(CASES):
            if seed in BETWEEN and config.keys().isdisjoint(("warn_if", "error_if")):
                continue
            name = f"case{number}_{seed}"
            given = arguments | ({"column_name": column} if column else {})
            test = {kind: {"name": name, "arguments": given, "config": config}}
            found.append(source(name, seed, data_tests=[test]))
        for number, sql in enumerate(SINGULAR):
            name = f"singular{number}_{seed}"
            write(f"dbt/tests/{name}.sql", sql.replace("THIS", f"source('raw', '{name}')"))
            found.append(source(name, seed))
        for number, limits in enumerate(FRESHNESS):
            config = {"freshness": limits, "loaded_at_field": "made"}
            found.append(source(f"fresh{number}_{seed}", seed, config=config))
    return found


def fill(database, tables):
    database.sql("CREATE TABLE buyers (id INT)")
    database.insert("buyers", pd.DataFrame({"id": [*range(1, 9), None, 50]}, dtype=object))
    for seed, share in SEEDS.items():
        database.sql(f"CREATE TABLE rows_{seed} ({TYPES})")
        frame = rows(seed, share)
        cells = frame.map(lambda cell: "NULL" if pd.isna(cell) else f"'{cell}'")
        values = ", ".join(f"({', '.join(row)})" for row in cells.to_numpy())
        database.sql(f"INSERT INTO rows_{seed} VALUES {values}")
    copies = (
        f"CREATE TABLE {own['name']} AS SELECT * FROM rows_{own.pop('seed')}" for own in tables
    )
    database.sql(*copies)


def verdicts_of_dbt():
    found = {}
    for command, file in (("source freshness", "sources"), ("test", "run_results")):
        dbt(command, may_fail=True)
        for result in json.loads(Path(f"dbt/target/{file}.json").read_text())["results"]:
            name = result["unique_id"].split(".")[2 if command == "test" else 3]
            is_stale = command != "test" and result["status"] == "error"
            found[name] = "fail" if is_stale else result["status"]
    return found


def verdict_of_sidecheck(name):
    contract = DataContract.load(".", name)
    report = contract.validate(period=datetime.now(UTC).date(), record=False)
    own = {rule.id for rule in contract.contract.rules}
    statuses = {found.status for found in report.findings if found.rule in own}
    assert statuses
    assert "not checked" not in statuses, (name, str(report))
    return "fail" if "failed" in statuses else "warn" if "notice" in statuses else "pass"


@on("duckdb")
def test_dbt_and_sidecheck_agree(database):
    tables = sources()
    fill(database, tables)
    tables += [{"name": "buyers"}, {"name": "rows_0"}]
    shutil.copytree(Path(__file__).with_name("dbt_packages"), "dbt/dbt_packages")
    write("dbt/models/raw.yml", {"sources": [{"name": "raw", "schema": "main", "tables": tables}]})
    expected = verdicts_of_dbt()
    for table in tables:  # these need no fit, and have no rules but dbt's
        write_contract(table["name"], f"source: {{connection: shop, table: {table['name']}}}")
    # While the file is open here, each check finds it loaded, which saves most of their time.
    with duckdb.connect(Path("shop.duckdb").resolve(), read_only=True, config=embedded.SAFE):
        assert "left out" not in sidecheck("discover --dbt dbt shop")
        assert {name: verdict_of_sidecheck(name) for name in expected} == expected

    assert len(expected) == len(tables) - 2
    outcomes = defaultdict(set)
    for name, verdict in expected.items():
        outcomes[name.partition("_")[0]].add(verdict)
    assert [case for case, seen in outcomes.items() if len(seen) < 2] == []


def test_every_known_macro_has_a_case():
    kinds = {kind if "." in kind else f"dbt.{kind}" for kind, *_ in CASES}
    assert MACROS.keys() - kinds == {"source freshness"}
