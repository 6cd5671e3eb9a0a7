"""A companion is a separate DAG that checks a stage after each of its asset events."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import Asset, Variable

from sidecheck.airflow import manifests
from sidecheck.airflow.operators import PATIENCE, ReportingOperator, add, apart
from sidecheck.airflow.own_dags import own_dag, timetable
from sidecheck.airflow.runs import events_of
from sidecheck.airflow.watches import Watch, identifier
from sidecheck.errors import SidecheckError

_TRIES = 3
_OVERLAP = timedelta(hours=1)  # events can be committed out of order
_CALLBACK_TIME = timedelta(seconds=25)  # Airflow stops a task's callbacks after 20 seconds
_BROKEN = {"failed", "upstream_failed"}
_ENDED = {"success", "skipped", "removed"}


def asset_of(watch: Watch) -> Asset:
    # For a URI with a scheme, every parse of the DAG's file would load each provider's handlers.
    uri = f"sidecheck/{quote(watch.dag)}/{quote(watch.id)}"
    return Asset(name=uri, uri=uri, group="sidecheck")


def companion(watch: Watch, stage: Any) -> "CompanionOperator":
    asset = asset_of(watch)
    # The hourly run picks up events that started no run, as when the DAG was paused.
    hourly = timetable("trigger", "CronTriggerTimetable")("@hourly", timezone="UTC")
    dag = own_dag(
        identifier(watch.dag, "", watch.id),
        timetable("assets", "AssetOrTimeSchedule")(timetable=hourly, assets=asset),
        f"Checks {watch.contract} for {watch.dag}",
    )
    dag.dagrun_timeout = timedelta(days=1)  # so that a check which never starts shows as failed
    dag.tags = {*dag.tags, *stage.dag.tags}
    dag.access_control = stage.dag.access_control
    arguments = {"task_id": "check", "inlets": [asset], "owner": stage.owner, **watch.arguments}
    check: CompanionOperator = add(dag, apart(CompanionOperator, watch=watch, **arguments))
    return check


class CompanionOperator(ReportingOperator):
    """Checks each new event. An Airflow variable records which are done, and the tries at the others."""

    def __init__(self, *, watch: Watch, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.watch = watch

    def execute(self, context: Any) -> None:
        key, started = f"sidecheck.{self.dag_id}", datetime.now(UTC)
        record = Variable.get(key, {"since": None, "tries": {}}, deserialize_json=True)
        events = self._last_events(record["since"] and datetime.fromisoformat(record["since"]))
        tries = {str(event.id): record["tries"].get(str(event.id), 0) for event in events}
        for event in events:
            if tries[str(event.id)] != "done" and started - event.timestamp < PATIENCE:
                self._wait_for(event, context)

        def note(event: Any, state: int | str) -> None:
            tries[str(event.id)] = state
            waiting = [e.timestamp for e in events if tries[str(e.id)] != "done"]
            since = min([started, *waiting]) - _OVERLAP
            Variable.set(key, {"since": since.isoformat(), "tries": tries}, serialize_json=True)

        outcomes = []
        for event in events:
            if (tried := tries[str(event.id)]) == "done":
                continue
            # count the try first, so that a batch that kills the task is given up
            note(event, tried + 1)
            try:
                outcome = self._check(event, context, give_up=tried >= _TRIES)
            # a broken store or contract; try again once it is fixed
            except SidecheckError as error:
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

    def _last_events(self, since: datetime | None) -> list[Any]:
        """The last event of each run, oldest first. Every index of a mapped task sends its own."""
        last = {}
        for event in events_of(asset_of(self.watch), since):
            if event.source_dag_id == self.watch.dag and event.source_run_id:
                last[event.source_run_id] = event
        return sorted(last.values(), key=lambda event: event.timestamp)

    def _wait_for(self, event: Any, context: Any) -> None:
        from sidecheck.airflow.worker import awaited

        watch, ti, run = self.watch, context["ti"], event.source_run_id
        if found := manifests.collect(ti, watch, run):
            for name in awaited(watch, found[-1]["facts"], ti, run):
                self.come_back(f"the report of {name}", context)
        elif datetime.now(UTC) - event.timestamp < _CALLBACK_TIME:
            self.come_back(f"the manifest of {event.source_task_id}", context)

    def _check(self, event: Any, context: Any, give_up: bool) -> str | None:
        """The batch's status, "void" if there is no batch, or None if it is not complete yet."""
        from sidecheck.airflow.worker import alert, check

        watch, ti, run = self.watch, context["ti"], event.source_run_id
        states = manifests.states(ti, watch, run)
        if "success" not in states or _BROKEN.intersection(states):
            return "void"  # the stage failed, or has been cleared or deleted since
        if not _ENDED.issuperset(states):
            return None
        later = events_of(asset_of(watch), event.timestamp) if len(states) > 1 else []
        if any(other.source_run_id == run for other in later):
            return "void"  # another of its tasks has just ended, and that event starts a run
        if not (found := manifests.collect(ti, watch, run)):
            self.log.error("%s left no manifest in %s. Run it again.", event.source_task_id, run)
            return "not checked"
        facts = found[-1]["facts"]
        if give_up:
            facts["problem"] = (
                f"The check was killed {_TRIES} times. Is the worker short of memory?"
            )
        report, place = check(watch, facts, context, run)
        self.publish(report, context, place)
        alert(watch.project, watch.contract)
        return report.status
