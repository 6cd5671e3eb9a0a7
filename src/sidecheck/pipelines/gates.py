"""Steps 3 and 5: what must hold before a batch is published, and what is watched afterwards."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from sidecheck.checks import CHECKS, VOLUME
from sidecheck.errors import suggest
from sidecheck.measures import Kind
from sidecheck.measures.measure import quoted
from sidecheck.pipelines import change_log, parquet_files
from sidecheck.pipelines.job import Job
from sidecheck.pipelines.parquet_files import scan
from sidecheck.pipelines.refusals import Refused
from sidecheck.project import Project
from sidecheck.reports import Finding, Report, words
from sidecheck.sources import ReadOptions
from sidecheck.store import StoreError
from sidecheck.store.lineage import Origin
from sidecheck.store.reports import Judged
from sidecheck.validation import DataContract, validate

log = logging.getLogger(__name__)


class _RuleFailed(Refused):
    report: Report


@dataclass(frozen=True)
class ContractHints:
    """What a dataset's contract says that helps to read a delivery."""

    columns: list[str]
    types: dict[str, Kind]
    read: ReadOptions


def has_contract(job: Job) -> bool:
    return Project(job.project).has(job.name)


def _contract(job: Job) -> DataContract:
    """The dataset's contract. Before the first fit it is an empty one, which still records lineage."""
    if has_contract(job):
        return DataContract.load(job.project, job.name)
    return DataContract(job.name, project=job.project)


def contract_hints(job: Job) -> ContractHints:
    contract = _contract(job).contract
    return ContractHints(list(contract.columns), contract.types, contract.header.read)


def _origin(job: Job) -> Origin:
    return replace(job.origin, parents=job.dataset.source.datasets)


def _check_key(job: Job, batch: Path) -> None:
    key, present = job.dataset.key, parquet_files.names(batch)
    for name in key:
        if name not in present:
            raise Refused(f'The key column "{name}" is missing. {suggest(name, present)}')
    blank = " OR ".join(f"coalesce(trim(CAST({quoted(n)} AS VARCHAR)), '') = ''" for n in key)
    repeated = f"count(*) - count(DISTINCT row({', '.join(map(quoted, key))}))"
    with job.kept.scratch() as scratch, parquet_files.connect(scratch) as db:
        query = f"SELECT count(*) FILTER ({blank}), {repeated} FROM {scan(batch)}"
        ((nulls, repeats),) = db.execute(query).fetchall()
    if nulls:
        raise Refused(f"The key ({', '.join(key)}) is null in {words.count(nulls, 'row')}.")
    if repeats:
        raise Refused(f"The key ({', '.join(key)}) repeats in {words.count(repeats, 'row')}.")


def _check_types(batch: Path, others: Sequence[Path], retyped: Sequence[str]) -> None:
    """Refuse types that conflict with published ones. A type may widen, but may not become text."""
    own = {name.lower(): type_ for name, type_ in parquet_files.filled_types(batch).items()}
    published = {name.lower() for other in others for name in parquet_files.filled_types(other)}
    before = parquet_files.widest(others)
    for field in before:
        name = field.name.lower()
        if name not in own or name not in published or pa.types.is_string(field.type):
            continue
        becomes_text = pa.types.is_string(parquet_files.wider(field.type, own[name]))
        if becomes_text and field.name not in retyped:
            raise Refused(
                f"{field.name} comes as {own[name]}, and is published as {field.type}. "
                'Give it one type, in "types" or the transform, and rebuild.'
            )
    after = parquet_files.widest([*others, batch])
    is_widened = any(field.type != after.field(field.name).type for field in before)
    parquet_files.check_casts([batch, *others] if is_widened else [batch], after)


def _check_pinned(job: Job, period: str, batch: Path) -> None:
    contract = _contract(job)
    pinned = {rule.check for rule in contract.contract.rules if rule.pinned}
    if not pinned:
        return
    # Rules between datasets need the parents' reports, which their watch tasks may not have made yet.
    if any(CHECKS[name].relates for name in pinned):
        for parent in job.parents:
            watch(parent, max(parent.as_of(period)))
    try:
        report = contract.validate(batch, period, record=False, origin=_origin(job))
    except StoreError as error:  # an unavailable store does not block publishing
        if error.report is None:
            raise
        report = error.report
    if blocking := report.blocking():
        if blocking[0].status != "failed":
            raise Refused(blocking[0].shareable)
        refused = _RuleFailed(blocking[0].shareable)
        refused.report = report
        raise refused


def check(
    job: Job, period: str, batch: Path, others: Sequence[Path], retyped: Sequence[str] = ()
) -> None:
    """Raise Refused unless the batch may be published beside the `others`.

    Their `retyped` columns may become text.
    """
    own = {"replace": (), "append": (parquet_files.PERIOD,), "history": change_log.MARKS}
    for name in parquet_files.names(batch):
        if name.lower() in own[job.dataset.to.mode]:
            raise Refused(f'Publishing adds a column "{name}". Rename the one in the data.')
    if job.dataset.key:
        _check_key(job, batch)
    if job.dataset.to.mode != "replace":
        _check_types(batch, others, retyped)
    _check_pinned(job, period, batch)


def record(job: Job, period: str, refused: Refused) -> None:
    """Record a refusal as a failed report, so that it opens an incident and sends alerts."""
    contract = _contract(job)
    when = contract.period(period)
    closed = Finding(
        "gate", None, "failed", str(refused), "integrity", pinned=True, cause="broken rule"
    )
    report = Report(job.name, str(when), contract.version, None, (closed,))
    if isinstance(refused, _RuleFailed):
        report = refused.report
    try:
        validate.record(contract.project, contract.files, Judged(report, when, None, _origin(job)))
    except StoreError as error:
        log.warning("The closed gate is not on record. %s", error)


def watch(job: Job, period: str) -> Report:
    """Judge the period's published batch by every rule, and record it with its lineage."""
    contract = _contract(job)
    if not has_contract(job):  # without any rule, the batch would be recorded as not checked
        contract.pin(VOLUME.name, min=0)
    return contract.validate(job.kept.batch(period), period, origin=_origin(job))
