"""Tests that import Airflow. That rewires a process's logging, so test_attaching.py runs them apart."""

import logging
import re
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random
from types import SimpleNamespace

import pandas as pd
import pendulum
import pytest
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import DagBag, sync_bag_to_db
from airflow.models.serialized_dag import SerializedDagModel
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Asset, TaskGroup, task
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType, DagRunType

from programs import ROOT
from sidecheck import DataContract, SidecheckError, periods
from sidecheck.airflow import PassingBatchSensor, gate, runs, stamps, watch, watches

RULES = ["all_success"] * 4 + ["all_done", "none_failed", "one_success", "one_failed", "all_failed"]


def step(name="stage", **arguments):
    return BashOperator(task_id=name, bash_command="true", **arguments)


def parse(folder):
    return DagBag(folder, bundle_path=folder, bundle_name="dags-folder")


def random_dag(seed, name, attach):
    random = Random(seed)
    with DAG(name, default_args={"weight_rule": random.choice(["downstream", "upstream"])}) as dag:
        group, tasks = TaskGroup("group"), []
        for index in range(random.randint(2, 6)):
            home = group if random.random() < 0.3 else None
            new = step(f"t{index}", trigger_rule=random.choice(RULES), task_group=home)
            new.set_upstream([earlier for earlier in tasks if random.random() < 0.4])
            tasks.append(new)
        if random.random() < 0.2:
            tasks[-1].as_teardown(on_failure_fail_dagrun=random.random() < 0.5)
        for stage in random.sample([*tasks, *[group] * bool(group.leaves)], 2):
            attach(stage, before=random.random() < 0.2)
        if group.leaves:
            group >> step("end")
    dag.fileloc, dag.relative_fileloc = __file__, "random.py"
    return dag


def play(dag, seed):
    """Run a DAG by the scheduler's own rules, with each task's outcome drawn from the seed."""
    bag = DagBag(collect_dags=False)
    bag.bag_dag(dag)
    sync_bag_to_db(bag, "dags-folder", None)
    with create_session() as session:
        stored = SerializedDagModel.get_dag(dag.dag_id, session=session)
        run = stored.create_dagrun(
            run_id="r",
            run_after=pendulum.now(),
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.TEST,
            state="running",
            session=session,
        )
        while run.state == "running":
            for ti in run.update_state(session=session)[0]:
                ends = ["success"] * 3 + ["failed", "skipped"]
                ti.set_state(Random(f"{seed}{ti.task_id}").choice(ends), session=session)
        tasks = {
            ti.task_id: (ti.state, ti.priority_weight, dag.get_task(ti.task_id).upstream_task_ids)
            for ti in run.get_task_instances(session=session)
            if not ti.task_id.startswith("check")
        }
        return run.state, tasks


def test_watching_changes_nothing_in_a_random_dag():
    initdb()
    DagBundlesManager().sync_bundles_to_db()
    ids, harmed = count(), False

    def watched(stage, before):
        watch(stage, "orders", "orders.csv", project=".", before=before)

    def leaf(stage, before):
        stage >> step(f"check{next(ids)}")

    for seed in range(40):
        alone = play(random_dag(seed, f"alone{seed}", lambda *_, **__: None), seed)
        assert play(random_dag(seed, f"watched{seed}", watched), seed) == alone, seed
        harmed = harmed or play(random_dag(seed, f"leaf{seed}", leaf), seed)[0] != alone[0]
    assert harmed  # a plain leaf does, so the comparison can tell


def test_a_check_inherits_nothing():
    shared = [print]
    defaults = {"retries": 3, "pool": "small", "outlets": [Asset("a")], "depends_on_past": True}
    with DAG("d", default_args=defaults | {"on_success_callback": shared}):
        down = step("down").as_teardown(setups=step("up"))
        with TaskGroup("g", default_args={"queue": "gpu"}), down:
            stage, other = step(), step("other")
            check = watch(stage, "orders", "x.csv", project=".")
    assert (check.retries, check.pool, check.queue) == (0, "default_pool", "default")
    assert (check.outlets, check.depends_on_past, check.on_success_callback) == ([], False, [])
    assert (check.upstream_task_ids, check.downstream_task_ids) == ({"g.stage"}, set())
    assert shared == other.on_success_callback == stage.on_success_callback[:-1] == [print]


@pytest.mark.parametrize(
    ("settings", "make", "why"),
    [
        ({"fail_fast": True}, step, "fail_fast"),
        ({"dagrun_timeout": timedelta(hours=1)}, step, "dagrun_timeout"),
        ({}, lambda: step(wait_for_downstream=True), "wait_for_downstream"),
        ({}, lambda: step().as_setup(), "setup task"),
        ({}, lambda: task.branch(lambda: None, task_id="stage")(), "branches"),
    ],
)
def test_an_unsafe_branch_becomes_a_companion(settings, make, why, caplog):
    with DAG("d", **settings) as dag, caplog.at_level(logging.INFO):
        check = watch(make(), "orders", "x.csv", project=".")
    assert (dag.task_ids, check.dag_id) == (["stage"], "d__check_orders")
    assert dag.get_task("stage").outlets == check.inlets
    assert why in caplog.text


def test_a_contract_can_watch_several_stages_under_any_name():
    with DAG("d"):
        added = [watch(step(name), "net sales", "x.csv", project="nowhere") for name in "ab"]
    assert [check.task_id for check in added] == ["check_net_sales", "check_net_sales_2"]


def test_what_is_no_task_is_refused():
    with DAG("d"), pytest.raises(SidecheckError, match="call of a @task function"):
        watch(task(lambda: None), "orders", project=".")


def test_a_gate_comes_between_a_stage_and_what_follows():
    with DAG("d"):
        (stage := step()) >> (after := step("after"))
        check = watch(stage, "orders", "x.csv", project=".")
        closed = gate(stage, "orders", "x.csv", project=".")
    assert after.upstream_task_ids == {"stage", closed.task_id}
    assert check.upstream_task_ids == {"stage"}


def test_parents_are_the_nearest_watched_stages():
    with DAG("d") as dag:
        a, b, c, d = map(step, "abcd")
        a >> b >> c >> d
        for stage, contract in ((d, "last"), (b, "second"), (a, "first")):
            watch(stage, contract, "x.csv", project=".")
        watch(d, "lookup", "x.csv", project=".", before=True)
    assert {found.contract: runs.upstream(found, dag)[0] for found in watches.on(dag)} == {
        "first": [],
        "second": ["first"],
        "lookup": ["second"],
        "last": ["lookup", "second"],
    }


@pytest.mark.parametrize(
    ("key", "logical", "zone", "every", "period"),
    [
        (None, "2020-01-31T23:00Z", "Europe/Berlin", "month", "2020-02"),
        (None, "2020-01-31T23:00Z", "Europe/Berlin", "hour", "2020-01-31T23:00"),
        (None, None, "UTC", "day", "2025-06-01"),
        ("2021-03-04", None, "UTC", "day", "2021-03-04"),
        ("eu|2021-03-04T05", "2020-01-01", "UTC", "hour", "2021-03-04T05:00"),
        ("eu", "2020-01-01", "UTC", "day", "2020-01-01"),
    ],
)
def test_a_runs_period(key, logical, zone, every, period):
    run = SimpleNamespace(
        partition_key=key,
        logical_date=logical and datetime.fromisoformat(logical).astimezone(UTC),
        run_after=datetime(2025, 6, 1, 9, 30, tzinfo=UTC),
    )
    dag = DAG("d", start_date=pendulum.datetime(2020, 1, 1, tz=zone))
    found = runs.period_of({"dag_run": run, "dag": dag})
    assert DataContract("d").tune(every=every).period(found) == periods.parse(period, every)


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file.unlink(),
        lambda file: file.write_text("a\n22\n"),
        lambda file: file.rename(file.with_name("c.csv")),
        lambda file: file.with_name("c.csv").write_text("a\n3\n"),
    ],
)
@pytest.mark.parametrize("pattern", ["day", "*", "day/*.csv"])
def test_any_change_to_a_batchs_files_shows(tmp_path, change, pattern):
    (folder := tmp_path / "day").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text("a\n1\n")
    places = [str(tmp_path / pattern)]
    first = stamps.versions(places)
    (folder / "_SUCCESS").touch()
    assert stamps.versions(places) == first
    change(folder / "a.csv")
    assert stamps.versions(places) != first


def test_the_sensor_wants_the_newest_batch_to_pass_in_time(tmp_path):
    contract = DataContract("orders", pd.DataFrame({"amount": [1]})).pin("range", "amount", min=0)
    contract.save(tmp_path)

    def ready(within=timedelta(hours=1)):
        return PassingBatchSensor(
            task_id="s", contract="orders", project=tmp_path, within=within
        ).poke({})

    assert not ready()
    contract.validate(pd.DataFrame({"amount": [1]}), "2024-01-01")
    assert ready()
    assert not ready(timedelta(0))
    contract.validate(pd.DataFrame({"amount": [-1]}), "2024-01-02")
    assert not ready()


PLAIN_DAG = """
from airflow.sdk import DAG
from airflow.providers.standard.operators.empty import EmptyOperator
with DAG("shop"):
    EmptyOperator(task_id="load").end_from_trigger = True
"""
ENTRY = "watch:\n  - dag: shop\n    task: load\n    contract: orders\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + "    sorce: x.csv\n", 'line 5: unknown setting "sorce". Did you mean "source"?'),
        (ENTRY + "    table: orders\n", 'need a "connection"'),
        (ENTRY + "    source: {{ ds }}.csv\n", "line 5"),
        (ENTRY.replace("task: load", "task: lod"), 'no task "lod". Did you mean "load"?'),
        (ENTRY + ENTRY.removeprefix("watch:\n"), "two entries put orders at the same place"),
        (ENTRY + "operator: {no_such_argument: 1}\n", "no_such_argument"),
        ("- dag: shop\n", "must hold"),
        ("shop\0\0\1", "sidecheck.yaml"),
    ],
)
def test_a_mistake_in_the_yaml_never_stops_a_dag(tmp_path, caplog, text, message):
    (tmp_path / "shop.py").write_text(PLAIN_DAG)
    (tmp_path / "sidecheck.yaml").write_text(text)
    bag = parse(tmp_path)
    assert (bag.import_errors, bag.dags["shop"].task_ids) == ({}, ["load"])
    assert message in caplog.text


def test_the_policy_needs_no_contract_file_and_no_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDECHECK_STORE", "nonsense")
    (tmp_path / "shop.py").write_text(PLAIN_DAG)
    (tmp_path / "sidecheck.yaml").write_text(ENTRY, encoding="utf-16")
    assert parse(tmp_path).dags["shop"].task_ids == ["load", "check_orders_after_load"]


@pytest.mark.filterwarnings("ignore:GitWildMatchPattern")
def test_the_examples_parse():
    bag = parse(ROOT / "dags")
    assert bag.import_errors == {}
    assert [len(bag.dags[name].teardowns) for name in ("air_quality", "flights")] == [3, 3]


@pytest.mark.filterwarnings("ignore:.*airflow.utils.trigger_rule")
def test_the_manuals_snippets(tmp_path):
    page = (ROOT / "docs" / "airflow.md").read_text()
    (tmp_path / "manual.py").write_text("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    (tmp_path / "sidecheck.yaml").write_text(re.findall(r"```yaml\n(.*?)```", page, re.S)[0])
    bag = parse(tmp_path)
    assert bag.import_errors == {}
    own = {"sidecheck_alerts", "sidecheck_companion", "sidecheck_monitor_payments"}
    assert set(bag.dags) == {"shop", "report"} | own
    assert {task.task_id for task in bag.dags["shop"].teardowns} == {
        "check_raw_orders",
        "check_orders",
        "check_sales",
        "check_orders_after_extract",
        "validate_orders",
    }


def test_the_tutorial_quotes_its_dag():
    [quoted] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.S)
    assert (ROOT / "dags" / "air_quality.py").read_text().endswith(quoted)
