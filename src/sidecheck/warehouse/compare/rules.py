"""Judge the candidate by the contract's rules, and tell its own failures from the base's."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sidecheck.checks.check import Limits, Rule, Tolerant
from sidecheck.contract.baseline import Fit
from sidecheck.detection import History
from sidecheck.engines.differences import DayDifferences
from sidecheck.engines.matching import DifferenceKind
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
_FAR = 1e10  # seconds from 1970; later times are placeholders such as 9999-12-31


def _cut_by(fit: Fit, sides: Sides) -> str | None:
    return None if fit.setup.is_snapshot else sides.time


def _ends(
    schedule: Schedule, days: Collection[datetime | None], is_cut: bool
) -> tuple[Period, Period]:
    """The first and the last period with rows, leaving out any that is unfinished or partial."""
    end = schedule.last_ended()
    past = [day for day in days if day is not None and day < end.end] or [end.start]
    first, last = schedule.containing(min(past)), schedule.containing(max(past))
    before_last = schedule.containing(last.start - timedelta.resolution)
    if is_cut and first.following <= before_last:
        return first.following, before_last
    return first, last


def periods_to_judge(
    fit: Fit, sides: Sides, days: Collection[datetime | None], differing: Iterable[DayDifferences]
) -> list[Period]:
    """The periods to run the rules on: the last that differs, and the worst for each other difference.

    If none differs, the last of the `days` with rows is judged, since the rules may have changed.
    """
    schedule, time = fit.schedule, _cut_by(fit, sides)
    if not fit.contract.rules or (sides.has_lost_time and not fit.setup.is_snapshot):
        return []
    if time is None:
        return [sides.period]
    first, last = _ends(schedule, days, sides.is_cut)
    limit, is_zoned = last if sides.is_cut else schedule.last_ended(), sides.base.table[time].zone
    counts: dict[Period, Counter[DifferenceKind]] = defaultdict(Counter)
    for day in differing:
        if day.latest is not None and abs(day.latest) < _FAR:
            period = schedule.of_time(EPOCH + timedelta(seconds=day.latest), bool(is_zoned))
            if first <= period <= limit:
                counts[period].update(day.counts)

    chosen = [max(counts, default=last)]
    for subject in dict.fromkeys(subject for own in counts.values() for subject in own):
        if not any(counts[period][subject] for period in chosen):
            chosen.append(max(counts, key=lambda period: counts[period][subject]))
    return sorted(chosen[:_MOST_PERIODS])


def _stopping(
    project: Project,
    files: Fit,
    side: Side,
    time: str | None,
    period: Period,
    only: Collection[RuleId] | None = None,
) -> dict[RuleId, Finding]:
    """The findings that would fail this period. The store is not read, so every clone gets the same."""
    fit, history = as_decided(files, [], period.start), assemble(files, History(), [], period)
    if only is not None:
        checks = {rule.check for rule in only}  # a rule on the table may report on a column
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


def _holds_for_each_row(rule: Rule) -> bool:
    """Whether a rule applies to each row alone, and so can judge all periods in one scan."""
    settings = rule.settings
    if isinstance(settings, Tolerant):
        return not settings.tolerate and vars(settings).get("within") != "period"
    return isinstance(settings, Limits) and rule.column is not None and settings.max == 0


def _failure(finding: Finding, period: Period | None, is_new: bool) -> Failure:
    return Failure(
        finding.check,
        finding.column,
        None if period is None else str(period),
        finding.shareable,
        is_pinned=finding.pinned,
        could_run=finding.status == "failed",
        is_new=is_new,
    )


def _in_all_periods(
    project: Project, fit: Fit, sides: Sides, last: Period
) -> dict[RuleId, Failure]:
    """The pinned rules on rows that the candidate breaks anywhere, and the base nowhere."""
    pinned = {rule.id for rule in fit.contract.rules if rule.pinned and _holds_for_each_row(rule)}
    own = _stopping(project, fit, sides.candidate, None, last, pinned) if pinned else {}
    broken = [rule for rule in own if rule in pinned and own[rule].status == "failed"]
    theirs = _stopping(project, fit, sides.base, None, last, broken) if broken else {}
    return {rule: _failure(own[rule], None, True) for rule in broken if rule not in theirs}


def _is_worse(candidate: Finding, base: Finding) -> bool:
    return candidate.status != base.status or (candidate.count or 0) > (base.count or 0)


def failures(project: Project, fit: Fit, sides: Sides, periods: Sequence[Period]) -> list[Failure]:
    """The rules that the candidate fails, each once, with pinned ones first."""
    time = _cut_by(fit, sides)
    found = _in_all_periods(project, fit, sides, periods[-1]) if time and periods else {}
    for period in reversed(periods):
        own = _stopping(project, fit, sides.candidate, time, period)
        theirs = _stopping(project, fit, sides.base, time, period, own) if own else {}
        for rule, finding in own.items():
            is_new = rule not in theirs or _is_worse(finding, theirs[rule])
            if rule not in found or (is_new and not found[rule].is_new):
                found[rule] = _failure(finding, period, is_new)
    return sorted(found.values(), key=lambda failure: not failure.is_pinned)
