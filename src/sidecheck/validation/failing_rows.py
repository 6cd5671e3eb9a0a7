"""Write the rows of a batch that break its rules, and those that break none."""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sidecheck.checks import CHECKS, Rule
from sidecheck.checks.check import Tolerant
from sidecheck.contract.baseline import Fit
from sidecheck.engines import row_files
from sidecheck.errors import SidecheckError
from sidecheck.fitting.ledger import log_of
from sidecheck.incidents import by_id
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.reports import Finding, RuleId, grouping, words
from sidecheck.scratch import scratch_folder
from sidecheck.store import batches, lineage, reports
from sidecheck.store.lineage import Origin
from sidecheck.validation import related_tables
from sidecheck.validation.audits import Auditor
from sidecheck.validation.batch import Batch, source_of
from sidecheck.validation.clues import MAY_BE_A_UNIT
from sidecheck.validation.diagnosis import located
from sidecheck.validation.examination import examine
from sidecheck.validation.examined import ExaminedBatch
from sidecheck.validation.related_tables import MAX_KEYS
from sidecheck.validation.stages import Stage


@dataclass(frozen=True)
class WrittenRows:
    failing: int
    good: int
    elsewhere: list[str]  # failures of the batch that no row is to blame for
    returned: int = 0  # how many of the failing rows came from query rules


def _strict(rules: Sequence[Rule]) -> Iterator[Rule]:
    """The rules without their tolerances, since a tolerated row has still broken its rule."""
    for rule in rules:
        if isinstance(rule.settings, Tolerant):
            yield replace(rule, settings=rule.settings.model_copy(update={"tolerate": 0}))
        elif CHECKS[rule.check].query(rule.settings):
            yield replace(rule, settings=rule.settings.model_copy(update={"max": 0}))
        else:
            yield rule


def _name_of(finding: Finding) -> str:
    name = f"{finding.column}: {finding.check}" if finding.column else finding.check
    return f"{name}: {finding.terms}" if finding.terms else name


def _with_all_their_rows(examined: ExaminedBatch, failures: Sequence[Finding]) -> list[Finding]:
    """The failures, widened to all the rows that a change of unit has affected."""
    found, of_numbers = list(failures), []
    for index, own in enumerate(failures):
        # A validator lists its rows one by one, which is too long for a search.
        if own.cause in MAY_BE_A_UNIT and not CHECKS[own.check].runs_files:
            of_numbers.append(index)
    searched = located(examined, [failures[index] for index in of_numbers])
    for index, finding in zip(of_numbers, searched, strict=True):
        if finding.factor:
            found[index] = finding
    return found


def _blames_rows(finding: Finding) -> bool:
    return bool(finding.suspects and (CHECKS[finding.check].blames_rows or finding.factor))


def write(
    project: Project,
    files: Fit,
    given: object,
    period: Period,
    output: Path,
    good: Path | None,
    only: Collection[RuleId] | None = None,
) -> WrittenRows:
    """Write a batch's failing rows, and record nothing.

    With `only`, other rules' failures are ignored.
    """
    targets = [path for path in (output, good) if path]
    source = source_of(files, given, period, project.folder)
    row_files.check_targets(targets, source)
    fit, history = recall(project.store, files, period)
    project.require_baseline(fit)
    fit = Fit(replace(fit.contract, rules=list(_strict(fit.contract.rules))), fit.baseline)
    batch = Batch(fit, source, period, located=sys.maxsize)
    log = log_of(fit, source, project.folder)
    whole = Auditor(project, fit, log, located=MAX_KEYS).look(period) if log else None
    with batch.open(copy_rows=sys.maxsize) as table:
        stage = Stage(project, period, Origin(), [])
        examined, findings = examine(batch, table, stage, history, whole)
        for found in findings if good or only is None else ():
            if table.rows and found.pinned and found.status == "not checked" and found.blocks:
                raise SidecheckError(
                    f"No row is known to be good, since a rule cannot run. {found.message}"
                )
        failures = [found for found in findings if found.status == "failed"]
        if only is not None:
            failures = [found for found in failures if found.rule in only]
            if not failures:
                raise SidecheckError(
                    f"{fit.name} no longer fails in this way in {period}. "
                    "Its rows or its rules have changed since they were checked."
                )
        failures = _with_all_their_rows(examined, failures)
        blaming = list(filter(_blames_rows, failures))
        if only is not None and not blaming:  # a level has moved, and its finding counts these rows
            blaming = [found for found in failures if found.suspects][:1]
        broken = [(_name_of(found), found.suspects) for found in blaming if found.suspects]
        queries = [found for found in failures if found.rule in fit.contract.queries]
        elsewhere = []
        for one_cause in grouping.by_cause(failures):
            if not any(found in (*blaming, *queries) for found in one_cause):
                elsewhere += [found.shareable for found in one_cause]
        if not queries:
            return WrittenRows(*row_files.split(table, broken, output, good), elsewhere)
        with scratch_folder() as scratch:
            parts = [scratch / f"{number}{output.suffix}" for number in range(len(queries) + 1)]
            returned = 0
            for found, part in zip(queries, parts[1:], strict=True):
                with related_tables.query(
                    project, batch, fit.contract.queries[found.rule]
                ) as query:
                    returned += query.write(_name_of(found), part)
            bad, sound = row_files.split(table, broken, parts[0], good)
            row_files.join(parts, output)
    return WrittenRows(bad + returned, sound, elsewhere, returned)


def _delivered(project: Project, name: str, period: Period) -> list[str]:
    """The files that were checked, for a contract that has no source of its own."""
    report = reports.latest_id(project.store, name, period)
    deliveries = lineage.delivered(project.store, name, report) if report else []
    paths = [file.name for delivery in deliveries for file in delivery.files]
    if not paths or not all(Path(path).is_file() for path in paths):
        raise SidecheckError(
            f'{name} has no "source", and its batch of {period} is in no file that can be found '
            f"here. Name the batch: sidecheck rows {name} FILE --incident ID --output ..."
        )
    return paths


def of_incident(
    project: Project,
    id_: int,
    output: Path,
    good: Path | None = None,
    given: object = None,
    period: Period | None = None,
) -> WrittenRows:
    """Write an incident's failing rows, by default for the period that its headline is about.

    They are read from `given`, from the contract's source, or else from the files that were
    checked.
    """
    incident = by_id(project.store, id_)
    if incident.status != "failed" or incident.contract.startswith(batches.TRACKED):
        raise SidecheckError(f"Incident {id_} is about no rows. {incident.message}")
    fault = incident.faults.get(period.start) if period else incident.newest
    if fault is None:
        periods = words.listing(incident.batches)
        raise SidecheckError(f"Incident {id_} did not fail in {period}, but in {periods}.")
    files = project.read(incident.contract)
    if given is None and files.contract.header.source is None:
        given = _delivered(project, incident.contract, fault.period)
    return write(project, files, given, fault.period, output, good, fault.rules)
