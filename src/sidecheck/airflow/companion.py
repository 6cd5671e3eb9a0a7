"""A DAG of its own that checks stages after their asset events, and loses none of them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any
from urllib.parse import quote

from airflow import sdk
from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import DAG, Asset, AssetAny, Variable

from sidecheck.airflow import stamps
from sidecheck.airflow.operators import ReportingOperator, add_apart
from sidecheck.airflow.runs import events_of
from sidecheck.airflow.watches import Returned, Watch
from sidecheck.errors import SidecheckError

_TRIES = 3
_OVERLAP = timedelta(hours=1)  # events can be committed out of their order
_BROKEN = {"failed", "upstream_failed"}
_ENDED = {"success", "skipped", "removed"}


def asset_of(watch: Watch) -> Asset:
    uri = f"sidecheck://watch/{quote(watch.dag)}/{quote(watch.id)}"
    return Asset(name=uri, uri=uri, group="sidecheck")


def timetable(module: str, name: str) -> Any:
    """Airflow 3.2 moved the timetables into its SDK."""
    home = sdk if hasattr(sdk, name) else import_module(f"airflow.timetables.{module}")
    return getattr(home, name)


def own_dag(dag_id: str, schedule: Any, description: str) -> DAG:
    """The `with` block registers it with the DAG file that is being parsed."""
    with DAG(
        dag_id,
        description=description,
        schedule=schedule,
        start_date=datetime(2000, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={"sidecheck"},
    ) as dag:
        return dag


def companion(dag_id: str, watches: Sequence[Watch], **arguments: Any) -> "CompanionOperator":
    assets = [asset_of(watch) for watch in watches]
    # The hourly run takes up events that started no run, such as those from while it was paused.
    hourly = timetable("trigger", "CronTriggerTimetable")("@hourly", timezone="UTC")
    schedule = timetable("assets", "AssetOrTimeSchedule")(
        timetable=hourly, assets=AssetAny(*assets)
    )
    dag = own_dag(dag_id, schedule, "Sidecheck's isolated checks")
    arguments = {"task_id": "check", "inlets": assets} | arguments
    return add_apart(CompanionOperator, dag, watches=watches, **arguments)  # type: ignore[no-any-return]


class CompanionOperator(ReportingOperator):
    """An Airflow variable holds the events that are done with, and the tries at the others."""

    def __init__(self, *, watches: Sequence[Watch], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.watches = list(watches)

    def execute(self, context: Any) -> None:
        key, started = f"sidecheck.{self.dag_id}", datetime.now(UTC)
        record = Variable.get(key, {"since": None, "tries": {}}, deserialize_json=True)
        events = self._last_events(record["since"] and datetime.fromisoformat(record["since"]))
        tries = {str(event.id): record["tries"].get(str(event.id), 0) for _, event in events}

        def note(event: Any, state: int | str) -> None:
            tries[str(event.id)] = state
            waiting = [e.timestamp for _, e in events if tries[str(e.id)] != "done"]
            since = min([started, *waiting]) - _OVERLAP
            Variable.set(key, {"since": since.isoformat(), "tries": tries}, serialize_json=True)

        outcomes = []
        for watch, event in events:
            if (tried := tries[str(event.id)]) == "done":
                continue
            note(event, tried + 1)  # first, so that a batch that kills the task is given up in time
            try:
                outcome = self._check(watch, event, context, give_up=tried >= _TRIES)
            except SidecheckError as error:  # of the store or the contract: it waits for a mend
                self.log.error("%s", error)
                outcomes.append("not checked")
                outcome = None
            note(event, "done" if outcome else tried)
            if outcome not in (None, "void"):
                outcomes.append(outcome)
        if not outcomes:
            raise AirflowSkipException("No new batch.")
        if set(outcomes) != {"passed"}:
            raise AirflowFailException(f"Batches: {', '.join(outcomes)}.")

    def _last_events(self, since: datetime | None) -> list[tuple[Watch, Any]]:
        """One for each watch and run, oldest first: every index of a mapped task sends its own."""
        last = {}
        for watch in self.watches:
            for event in events_of(asset_of(watch), since):
                if event.source_dag_id == watch.dag and event.source_run_id:
                    last[watch, event.source_run_id] = watch, event
        return sorted(last.values(), key=lambda pair: pair[1].timestamp)

    def _check(self, watch: Watch, event: Any, context: Any, give_up: bool) -> str | None:
        """The batch's status, "void" where there is no batch, or None where it is not whole yet."""
        from sidecheck.airflow.checking import alert, check

        ti, run = context["ti"], event.source_run_id
        watch = replace(watch, stages=(event.source_task_id,), stamped=True)
        if not (found := stamps.collect(ti, watch, run)):
            if "success" not in stamps.states(ti, watch, run):
                return "void"  # cleared or deleted since
            self.log.error("%s left no stamp in %s. Run it again.", event.source_task_id, run)
            return "not checked"
        stages, facts = tuple(found[-1]["stages"]), found[-1]["facts"]
        watch = replace(watch, stages=stages)
        if watch.source == Returned(()):
            watch = replace(watch, source=Returned(stages))
        states = stamps.states(ti, watch, run)
        if not _ENDED.issuperset(states):
            return "void" if _BROKEN.intersection(states) else None
        later = events_of(asset_of(watch), event.timestamp) if len(states) > 1 else []
        if any(other.source_run_id == run for other in later):
            return "void"  # another of its tasks has just ended, and that event starts a run
        if give_up:
            facts["problem"] = (
                f"The check was killed {_TRIES} times. Is the worker short of memory?"
            )
        report = check(watch, facts, ti, run)
        self.publish(report, context)
        alert(watch.project, watch.contract)
        return report.status
