"""Judge the candidate by the contract's rules, and tell its own failures from the base's."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta

from sidecheck.contract.baseline import Fit
from sidecheck.detection import History
from sidecheck.engines.differences import Day
from sidecheck.engines.matching import Subject
from sidecheck.periods import Period, Schedule
from sidecheck.project import Project
from sidecheck.project.history import as_decided, assemble
from sidecheck.reports import Finding, RuleId
from sidecheck.reports.words import EPOCH
from sidecheck.sources import LakeTable, Sql
from sidecheck.store.lineage import Origin
from sidecheck.validation.batch import Batch
from sidecheck.validation.examination import examine
from sidecheck.validation.stages import Stage
from sidecheck.warehouse.compare.comparison import Failure
from sidecheck.warehouse.compare.sides import Side, Sides

_MOST_PERIODS = 4
_FAR = 1e10  # seconds from 1970. A placeholder such as 9999-12-31 has no period


def periods_to_judge(
    schedule: Schedule, days: Sequence[Day], is_zoned: bool, whole: tuple[Period, Period]
) -> list[Period]:
    """The last period in which rows differ, and for each difference the one that has most of it.

    `whole` has the first and the last period that both sides should hold all of. If none of them
    differs, the last is judged, since the rules themselves may have changed.
    """
    counts: dict[Period, Counter[Subject]] = {}
    for day in days:
        if day.latest is not None and abs(day.latest) < _FAR:
            period = schedule.of_time(EPOCH + timedelta(seconds=day.latest), is_zoned)
            if whole[0] <= period <= whole[1]:
                counts.setdefault(period, Counter()).update(day.counts)
    chosen = [max(counts, default=whole[1])]
    subjects = dict.fromkeys(subject for own in counts.values() for subject in own)
    for subject in subjects:
        if not any(counts[period].get(subject) for period in chosen):
            chosen.append(max(counts, key=lambda period: counts[period].get(subject, 0)))
    return sorted(chosen[:_MOST_PERIODS])


def _stopping(
    project: Project,
    files: Fit,
    side: Side,
    time: str | None,
    period: Period,
    only: Collection[RuleId] | None = None,
) -> dict[RuleId, Finding]:
    """What would keep this period from passing. The store plays no part, so any clone agrees."""
    fit, history = as_decided(files, [], period.start), assemble(files, History(), [], period)
    if only is not None:
        checks = {rule.check for rule in only}  # a rule on the table may find fault with a column
        rules = [
            rule
            for rule in fit.contract.rules
            if rule.id in only or (rule.column is None and rule.check in checks)
        ]
        fit = replace(fit, contract=replace(fit.contract, rules=rules))
    table, source = side.table, side.source
    if time:
        table = table.during(time, period, fit.setup.calendar)
    if isinstance(source, Sql | LakeTable):
        source = replace(source, time_column=time)
    stage = Stage(project, period, Origin(), [], has_store=False, is_snapshot=fit.setup.is_snapshot)
    batch = Batch(fit, source, period, stand_ins=side.stand_ins)
    _, findings = examine(batch, table, stage, history)
    return {finding.rule: finding for finding in findings if finding.stops}


def failures(
    project: Project, fit: Fit, sides: Sides, time: str | None, periods: Sequence[Period]
) -> list[Failure]:
    """Each rule once, pinned ones first. With `time`, each period is cut from the sides."""
    found: dict[RuleId, Failure] = {}
    for period in reversed(periods):
        own = _stopping(project, fit, sides.candidate, time, period)
        theirs = _stopping(project, fit, sides.base, time, period, own) if own else {}
        for rule, finding in own.items():
            is_new = rule not in theirs or _is_worse(finding, theirs[rule])
            if rule not in found or (is_new and not found[rule].is_new):
                found[rule] = Failure(
                    finding.check,
                    finding.column,
                    str(period),
                    finding.shareable,
                    finding.pinned,
                    finding.status == "failed",
                    is_new,
                )
    return sorted(found.values(), key=lambda failure: not failure.is_pinned)


def _is_worse(candidate: Finding, base: Finding) -> bool:
    return candidate.status != base.status or (candidate.count or 0) > (base.count or 0)
