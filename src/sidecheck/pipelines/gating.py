"""Steps 3 and 5: what must hold before a batch is published, and what is watched afterwards."""

from dataclasses import replace
from pathlib import Path

from sidecheck.checks import CHECKS
from sidecheck.errors import SidecheckError, suggest
from sidecheck.pipelines import columns, history
from sidecheck.pipelines.columns import quoted, scan
from sidecheck.pipelines.depot import Depot
from sidecheck.reports import Finding, Report, words
from sidecheck.store import StoreError
from sidecheck.store.lineage import Origin
from sidecheck.store.reports import Judged
from sidecheck.workflows import DataContract, validate
from sidecheck.workflows.project import Project


class Refused(SidecheckError):
    """The gate is closed to a batch. `report` is there if a pinned rule closed it."""

    report: Report | None = None


def has_contract(depot: Depot) -> bool:
    return Project(depot.project).has(depot.name)


def contract_of(depot: Depot) -> DataContract:
    """Before the first fit, one without rules, through which lineage is still recorded."""
    if has_contract(depot):
        return DataContract.load(depot.project, depot.name)
    return DataContract(depot.name, project=depot.project)


def _origin(depot: Depot) -> Origin:
    return replace(depot.origin, parents=depot.dataset.source.datasets)


def _check_key(depot: Depot, batch: Path) -> None:
    key, present = depot.dataset.key, columns.names(batch)
    for name in key:
        if name not in present:
            raise Refused(f'The key column "{name}" is missing. {suggest(name, present)}')
    blank = " OR ".join(f"coalesce(trim(CAST({quoted(n)} AS VARCHAR)), '') = ''" for n in key)
    repeated = f"count(*) - count(DISTINCT row({', '.join(map(quoted, key))}))"
    with columns.connect(depot.folder / "scratch") as db:
        query = f"SELECT count(*) FILTER ({blank}), {repeated} FROM {scan(batch)}"
        ((nulls, repeats),) = db.execute(query).fetchall()
    if nulls or repeats:
        fault = "is null in" if nulls else "repeats in"
        raise Refused(f"The key ({', '.join(key)}) {fault} {words.count(nulls or repeats, 'row')}.")


def _check_pinned(depot: Depot, period: str, batch: Path) -> None:
    contract = contract_of(depot)
    pinned = {rule.check for rule in contract.contract.rules if rule.pinned}
    if not pinned:
        return
    if any(
        CHECKS[name].relates for name in pinned
    ):  # these need reports that a side branch may still owe
        for parent in depot.parents:
            watch(parent, max(parent.as_of(period)))
    try:
        report = contract.validate(batch, period, False, _origin(depot))
    except StoreError as error:  # a store that is down closes no gate
        if error.report is None:
            raise
        report = error.report
    if blocking := report.blocking():
        refused = Refused(blocking[0].shareable)
        refused.report = report if blocking[0].status == "failed" else None
        raise refused


def check(depot: Depot, period: str, batch: Path) -> None:
    own = {"replace": (), "append": (columns.PERIOD,), "history": history.MARKS}
    for name in columns.names(batch):
        if name.lower() in own[depot.dataset.to.mode]:
            raise Refused(f'Publishing adds a column "{name}". Rename the one in the data.')
    if depot.dataset.key:
        _check_key(depot, batch)
    _check_pinned(depot, period, batch)


def record(depot: Depot, period: str, refused: Refused) -> None:
    """A closed gate is an incident, on the dashboard and in alerts."""
    contract = contract_of(depot)
    when = contract.period(period)
    closed = Finding("gate", None, "failed", str(refused), "integrity", pinned=True)
    report = refused.report or Report(depot.name, str(when), contract.version, None, (closed,))
    validate.record(contract.project, contract.files, Judged(report, when, None, _origin(depot)))


def watch(depot: Depot, period: str) -> Report:
    """Judge the period's published batch by every rule, and record it with its lineage."""
    return contract_of(depot).validate(depot.batch(period), period, origin=_origin(depot))
