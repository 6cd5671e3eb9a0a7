"""discover --dbt again, on manifests that are cut down to what each test is about."""

from pathlib import Path

import pytest

from dbt_projects import write
from shop import day
from sidecheck import DataContract, SidecheckError
from sidecheck.interop.dbt.manifest import load
from warehouse import on, sidecheck, write_contract

ORDERS, BUYERS = "model.shop.orders", "model.shop.buyers"
DISCOVER = "discover --dbt . shop"


def model(name, schema="main", **more):
    return {"resource_type": "model", "name": name, "alias": name, "schema": schema} | more


def generic(kind, column, uses=(ORDERS,), config=None, **arguments):
    package, _, name = kind.rpartition(".")
    arguments["column_name"] = column
    return {
        "resource_type": "test",
        "name": f"{name}_{column}",
        "attached_node": ORDERS,
        "depends_on": {"nodes": list(uses)},
        "config": config,
        "test_metadata": {"name": name, "namespace": package or None, "kwargs": arguments},
    }


def singular(name, sql, uses=(ORDERS,), **more):
    node = {"resource_type": "test", "name": name, "raw_code": sql}
    return node | {"depends_on": {"nodes": list(uses)}} | more


def manifest(*tests, orders=None, nodes=None, **sections):
    nodes = {ORDERS: model("orders") | (orders or {})} | (nodes or {})
    nodes |= {f"test.shop.{test['name']}.{number}": test for number, test in enumerate(tests)}
    write("manifest.json", {"metadata": {"project_name": "shop"}, "nodes": nodes} | sections)


def text():
    return Path("contracts/orders.yaml").read_text()


def edit(old, new):
    assert old in text()
    Path("contracts/orders.yaml").write_text(text().replace(old, new))


def contract():
    return DataContract.load(".", "orders").contract


def pinned():
    return {rule.id for rule in contract().rules if rule.pinned}


@pytest.fixture
def shop(database):
    database.sql(
        "CREATE TABLE orders (id INT, state VARCHAR(9), buyer INT, note VARCHAR(9))",
        "INSERT INTO orders VALUES " + ", ".join(f"({n}, 'open', 1, NULL)" for n in range(30)),
        "CREATE TABLE buyers AS SELECT 1 AS id",
    )
    return database


@pytest.fixture
def unfitted(shop):
    write_contract("orders", "source: {connection: shop, table: orders}\n")
    return shop


def test_it_adds_changes_and_removes_what_came_from_dbt_and_keeps_the_rest(shop):
    board = {"name": "Board", "type": "dashboard", "depends_on": {"nodes": [ORDERS]}}
    manifest(
        generic("unique", "id"),
        generic("not_null", "buyer"),
        generic("not_null", "state"),
        generic("accepted_values", "state", values=["open"]),
        singular("no_debts", "select * from {{ ref('orders') }} where id < 0"),
        orders={"tags": ["daily"], "meta": {"owner": ["sales", "ops"]}},
        exposures={"exposure.shop.board": board},
    )
    assert "orders has no contract yet" in sidecheck(f"{DISCOVER} --check", 1)
    assert not Path("contracts").exists()
    sidecheck(DISCOVER)
    edit("tags: [daily]", "tags: [daily, mine]  # ask Ada")
    edit("unique: {pinned: true} # from dbt", "unique: {pinned: true}  # since May\n    # see 7")
    edit("  query:\n", "  query:\n    # slow\n    - {name: mine, sql: from orders limit 0}\n")
    edit("null_share: {max: 0, pinned: true} # from dbt\n  note", "null_share: {max: 0.1}\n  note")
    before = text()
    assert "edited or deleted here" in sidecheck(f"{DISCOVER} --check")

    manifest(
        generic("not_null", "buyer"),
        generic("accepted_values", "state", values=["open", "paid"]),
        generic("not_null", "id", config={"severity": "warn"}),
        orders={"tags": ["hourly"], "meta": {"owner": "ops"}},
    )
    said = sidecheck(f"{DISCOVER} --check", 1)
    assert "+    allowed_values: {values: [open, paid], pinned: true} # from dbt" in said
    assert text() == before
    assert "updated 1" in sidecheck(DISCOVER)
    header = contract().header
    assert (header.owner, header.tags, header.exposures) == (["ops"], ["mine", "hourly"], [])
    assert pinned() == {
        ("query", None, "mine"),
        ("null_share", "id", ""),
        ("null_share", "buyer", ""),
        ("allowed_values", "state", ""),
    }
    for kept in ("# ask Ada", "# since May", "# see 7", "# slow", "null_share: {max: 0.1}"):
        assert kept in text()
    sidecheck(f"validate orders --period {day(0)}")
    sidecheck("refit orders")
    assert "Up to date: 1 contract." in sidecheck(f"{DISCOVER} --check")


def test_what_the_one_time_import_of_0_2_wrote_is_taken_over(shop):
    write_contract(
        "orders",
        "format: 2\nsource: {connection: shop, table: orders}\nowner: sales, ops\ncolumns:\n"
        "  id:\n    unique: {pinned: true}\n    null_share: {max: 0}\n",
    )
    owners = {"meta": {"owner": ["sales", "ops"]}}
    manifest(generic("unique", "id"), generic("not_null", "id"), orders=owners)
    sidecheck(DISCOVER)
    assert (contract().header.owner, len(contract().rules)) == (["sales", "ops"], 2)
    manifest()
    sidecheck(DISCOVER)
    assert (contract().header.owner, pinned()) == ([], {("null_share", "id", "")})


@pytest.mark.parametrize(
    "columns",
    [
        "  id:\n    null_share: {max: 0.5}  # mine\n",
        "  id:\n    null_share:\n      max: 0.5  # mine\n  state:\n",
        "  id: &alike\n    null_share: [{max: 0.5}]  # mine\n  state: *alike\n",
        "  state: &alike\n    null_share: [{max: 0.5}]  # mine\n  id: {<<: *alike}\n",
    ],
)
def test_a_rule_comes_and_goes_beside_a_persons_in_any_form(unfitted, columns):
    edit("orders}\n", f"orders}}\ncolumns:\n{columns}")
    mine = contract().rules
    manifest(generic("not_null", "id"))
    sidecheck(DISCOVER)
    assert [rule.id for rule in contract().rules if rule not in mine] == [
        ("null_share", "id", "#2")
    ]
    manifest()
    sidecheck(DISCOVER)
    assert contract().rules == mine
    assert "# mine" in text()


def test_a_persons_off_holds_and_is_listed(unfitted):
    edit("orders}\n", "orders}\ncolumns:\n  id: {unique: off}\n  note: off\n")
    manifest(generic("unique", "id"), generic("not_null", "note"))
    said = sidecheck(DISCOVER)
    assert "unique_id: the contract has unique: off" in said
    assert "not_null_note: the contract excludes its column" in said
    assert pinned() == set()


def test_a_manifest_that_was_only_parsed_takes_no_query_away(unfitted):
    looped = "select * from {{ ref('orders') }} where {{ odd('id') }}"
    compiled = 'select orders.id from "main"."orders" where id % 2 = 1;\n'
    manifest(singular("odd", looped, compiled_code=compiled))
    sidecheck(DISCOVER)
    assert "returns 15 rows" in sidecheck(f"validate orders --period {day(0)}", 1)
    manifest(singular("odd", looped))
    assert "Its earlier query stays" in sidecheck(f"{DISCOVER} --check")


def test_all_that_is_not_carried_over_is_listed(unfitted):
    timed = "select * from {{ ref('orders') }} where '{{ run_started_at }}' < '2000'"
    shadowed = "with orders as (select 1) select * from {{ ref('orders') }}"
    source = model("buyers", resource_type="source", source_name="raw")
    source["freshness"] = {"warn_after": {"count": 1, "period": "day"}}
    manifest(
        generic("acme.is_even", "id"),
        generic("dbt_utils.accepted_range", "id"),
        generic("not_null", "gone"),
        generic("relationships", "buyer", [ORDERS, "model.shop.unbuilt"], field="id"),
        singular("timed", timed, compiled_code="select * from main.orders"),
        singular("shadowed", shadowed),
        singular("by_name", "select * from {{ ref('orders') }}, other.t"),
        singular("constant", "select 1", uses=()),
        orders={"columns": {"id": {"constraints": [{"type": "not_null"}]}}},
        nodes={"model.shop.unbuilt": model("unbuilt")},
        sources={"source.shop.raw.buyers": source},
        unit_tests={"unit_test.shop.sums": {"name": "sums"}},
    )
    said = sidecheck(DISCOVER)
    for reason in (
        "is_even_id: the manifest does not hold its SQL",
        "accepted_range_id: the manifest does not give its limits",
        "not_null_gone: it cannot run",
        "relationships_buyer: unbuilt has no contract",
        "timed: its SQL holds a time",
        "shadowed: one of its CTEs",
        "by_name: it reads other.t",
        "constant: it reads no model",
        "1 constraint",
        "freshness_warn_after: it has no loaded_at_field",
        "sums: a unit test",
    ):
        assert f"left out: {reason}" in said
    assert pinned() == set()
    sidecheck(f"{DISCOVER} --check")


@on("duckdb")
def test_a_contract_follows_its_model_and_never_a_namesake(unfitted):
    unfitted.sql("CREATE SCHEMA marts", "CREATE TABLE marts.orders AS FROM orders")
    elsewhere = {
        "model.shop.old": model("buyers", database="archive"),
        "model.shop.raw": model("buyers", "raw"),
    }
    manifest(generic("unique", "id"), nodes=elsewhere)
    said = sidecheck(DISCOVER)
    assert "archive.main.buyers has no contract" in said
    assert "raw.buyers has no contract" in said
    manifest(orders={"schema": "unbuilt"})
    assert 'there is no table "unbuilt.orders"' in sidecheck(DISCOVER, 2)
    assert contract().header.source.table == "orders"
    manifest(generic("unique", "id"), orders={"schema": "marts"})
    sidecheck(DISCOVER)
    assert [path.stem for path in Path("contracts").iterdir()] == ["orders"]
    assert contract().header.source.table == "marts.orders"

    write("manifest.json", {"metadata": {"project_name": "other"}, "nodes": {}})
    sidecheck(DISCOVER, 2)
    assert pinned() == {("unique", "id", "")}
    write("manifest.json", {"metadata": {"project_name": "shop"}, "nodes": {}})
    assert "dbt no longer has orders" in sidecheck(DISCOVER)
    assert (pinned(), contract().header.source.table) == (set(), "marts.orders")


@on("postgres")
def test_a_table_that_cannot_be_read_loses_no_rule(shop):
    write_contract("orders", "source: {connection: shop, table: public.orders}\n")
    halves = generic("not_null", "note", config={"where": "id / 2 = 3"})
    manifest(generic("unique", "ID"), halves, orders={"schema": "public"})
    sidecheck(DISCOVER)
    assert "returns 2 rows" in sidecheck(f"validate orders --period {day(0)}", 1)
    before = text()
    shop.sql("DROP TABLE orders")
    said = sidecheck(DISCOVER, 2)
    assert "could not be compared with dbt" in said
    assert "public.orders has vanished" in said
    assert text() == before


@pytest.mark.parametrize(
    ("node", "owners", "tags"),
    [
        ({"config": None, "meta": None, "tags": None, "description": None}, [], []),
        ({"config": {"meta": {"owner": "a"}, "tags": "x"}, "tags": ["x", "y"]}, ["a"], ["x", "y"]),
        ({"meta": {"owners": [{"name": "a"}, "b"]}}, ["a", "b"], []),
        ({"config": {"group": "finance", "meta": None}}, ["a@x.org", "b@x.org"], []),
    ],
)
def test_each_version_of_dbt_is_read(node, owners, tags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    group = {"name": "finance", "owner": {"name": None, "email": ["a@x.org", "b@x.org"]}}
    hook = {"operation.shop.hook": {"resource_type": "operation", "name": "hook"}}
    manifest(orders=node, nodes=hook, groups={"group.shop.finance": group}, exposures=None)
    (found,) = load(tmp_path).models.values()
    assert (found.owners, found.tags) == (owners, tags)


@pytest.mark.parametrize(
    "content", ["[]", "{}", '{"nodes": {"a": {"resource_type": "seed"}}}', "{"]
)
def test_what_is_no_manifest_is_refused(content, tmp_path):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(SidecheckError, match="is not a manifest of dbt"):
        load(tmp_path)
