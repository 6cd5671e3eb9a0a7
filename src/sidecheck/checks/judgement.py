"""Apply rules to a profile. This is pure: the caller chooses the history."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, NamedTuple

from sidecheck.checks import catalog
from sidecheck.checks.catalog.rows import CHECK as VOLUME
from sidecheck.checks.check import Case, Check, Limits, Rule, Setup, Signal, Tolerant
from sidecheck.checks.verdicts import any_outside, findings_of
from sidecheck.detection import (
    Band,
    Entry,
    History,
    Outlook,
    Question,
    Sample,
    Series,
    bands_of,
    outlook,
)
from sidecheck.detection.history import memory
from sidecheck.detection.thresholds import Sensitivity
from sidecheck.errors import first_line
from sidecheck.measures import Measure, Profile, measure
from sidecheck.periods import Period
from sidecheck.reports import Cause, Finding, RuleId, say
from sidecheck.reports.report import is_closure

_MODULES = (f"{catalog.__name__}.{found.name}" for found in pkgutil.iter_modules(catalog.__path__))
CHECKS: dict[str, Check[Any]] = {
    check.name: check for check in (importlib.import_module(name).CHECK for name in _MODULES)
}
QUORUM = RuleId("batch", None)  # the built-in rule that enough other rules could run


class Examination(NamedTuple):
    case: Case[Any]
    signals: list[Signal]
    findings: list[Finding]

    @property
    def has_failed(self) -> bool:
        """Whether the check failed by itself, and not by a band."""
        return any(finding.status == "failed" for finding in self.findings)


def cases(
    rules: Iterable[Rule],
    setup: Setup,
    period: Period | None,
    history: History,
    is_slice: bool = False,
) -> list[Case[Any]]:
    every = period.every if period else None
    recent = longer = history.last(memory(every))
    if older := history.last_good(every):
        longer = history.take([*older, *range(len(history))[-len(recent) :]])
    found = []
    for rule in rules:
        check = CHECKS[rule.check]
        past = recent
        if check.lasting:
            past = history
        elif older and recent.lessons(rule.id) < len(older):
            past = longer  # otherwise a long fault would become normal
        found.append(Case(check, rule, rule.settings, setup, period, past, is_slice))
    return found


def _part_of(case: Case[Any]) -> Measure | None:
    """The measure for the rows in a rule's `where`. A rule between contracts filters by itself."""
    if case.rule.where is None or case.check.relates:
        return None
    # The redactor needs the sensitive columns' summaries, to recognise their values in other columns.
    secrets = map(measure.summary, sorted(case.setup.sensitive))
    return measure.part(case.rule.where, [*case.check.needs(case), *secrets])


def needs(cases: Iterable[Case[Any]]) -> list[Measure]:
    wanted: list[Measure] = []
    for case in cases:
        part = _part_of(case)
        wanted += [part] if part else case.check.needs(case)
    return wanted


def _obstacle(case: Case[Any], profile: Profile, retyped: set[str | None]) -> Finding | None:
    """The finding for a rule that has nothing to run on, or None if it can run."""
    name = case.rule.column if case.check.scope == "column" else None
    cause: Cause
    if name is not None and name not in profile.columns:
        cause, reason = "schema", say("rule.no column")
    elif not profile.rows and (case.check.needs_values or name is not None):
        cause, reason = "empty", say("rule.no rows")
    elif name is None or not case.check.needs_values:
        return None
    elif profile.columns[name].nulls == profile.rows:
        if name in case.setup.may_be_empty and not isinstance(case.settings, Limits):
            return case.finding("passed", say("rule.may be empty"))
        cause, reason = "nulls", say("rule.no values")
    elif name in retyped:
        cause, reason = "retyped", say("rule.other type")
    else:
        return None
    is_demanded = case.rule.pinned and (isinstance(case.settings, Tolerant) or _has_terms(case))
    return case.finding("not checked", reason, blocks=is_demanded, cause=cause)


def _has_terms(case: Case[Any]) -> bool:
    return bool(case.settings.model_dump(exclude={"severity", "pinned"}, exclude_defaults=True))


def _results(case: Case[Any], profile: Profile, retyped: set[str | None]) -> list[Signal | Finding]:
    obstacle, part = _obstacle(case, profile, retyped), _part_of(case)
    if part and not obstacle:
        if part in profile.errors:
            error = profile.errors[part].removeprefix(f"where {case.rule.where}: ")
            return [case.finding("not checked", say("text", text=error))]
        profile = profile.values[part]
        if not profile.rows and (case.check.needs_values or case.check.scope == "column"):
            return [case.finding("passed", say("rule.no such rows"))]
        obstacle = _obstacle(case, profile, retyped)
    return [obstacle] if obstacle else list(case.check.examine(case, profile))


def examine(cases: Sequence[Case[Any]], profile: Profile) -> list[Examination]:
    """Run each rule's check. Types go first, since a retyped column's other rules cannot run."""
    retyped: set[str | None] = set()
    examined = []
    for case in cases:
        # only these rules can name other columns
        if case.rule.column is None or case.check.scope == "metric":
            case = case._replace(columns=list(dict.fromkeys([*profile.columns, *case.setup.roles])))
        examined.append(Examination(case, [], []))
    for one in sorted(examined, key=lambda one: not one.case.check.structural):
        case = one.case
        try:
            results = _results(case, profile, retyped)
        except Exception as error:  # one broken check must not stop the others
            reason = say("rule.crashed", check=case.rule.check, error=first_line(error))
            results = [case.finding("not checked", reason)]
        for result in results:
            if isinstance(result, Finding):
                one.findings.append(result)
            elif isfinite(result.value):
                one.signals.append(result)
        if one.findings and case.rule.where is None:
            retyped |= {found.column for found in one.findings if found.cause == "retyped"}
    return examined


def questions(examined: Sequence[Examination]) -> dict[History, list[Question]]:
    """The signals that need a band, by the history that they share."""
    found: dict[History, list[Question]] = {one.case.history: [] for one in examined}
    for one in examined:
        for signal in one.signals:
            if signal.model and not signal.limits:
                series = one.case.series(signal.name, signal.segment)
                found[one.case.history].append(
                    Question(series, signal.size, signal.model, signal.value)
                )
    return found


def _outlooks(examined: Sequence[Examination]) -> list[Outlook]:
    """The forecasts for the signals that need a band, and have a history to go by."""
    found = []
    for history, own in questions(examined).items():
        period, setup = examined[0].case.period, examined[0].case.setup
        assert period is not None
        if len(history) and own:
            found.append(outlook(Sample(history, own, setup.calendar, setup.is_snapshot), period))
    return found


def _bands(outlooks: Sequence[Outlook], sensitivity: Sensitivity) -> dict[Series, Band | None]:
    bands = {}
    for seen in outlooks:
        for question, band in zip(seen.sample.questions, bands_of(seen, sensitivity), strict=True):
            bands[question.series] = band
    return bands


def _quorum(findings: Sequence[Finding], profile: Profile) -> Iterator[Finding]:
    """A blocking finding if too few rules could run, unless the batch is expected to be empty."""
    if any(finding.stops or is_closure(finding) for finding in findings):
        return
    ran = sum(finding.status != "not checked" for finding in findings)
    skipped = sum(f.status == "not checked" and not f.waiting for f in findings)
    if ran > skipped and profile.rows:
        return
    cause: Cause = "not run" if profile.rows else "empty"
    says = say("batch.few rules" if profile.rows else "batch.empty", ran=ran, rules=len(findings))
    yield Finding(*QUORUM[:2], "not checked", str(says), "completeness", cause=cause, blocks=True)


def _without_echoes(findings: Sequence[Finding]) -> list[Finding]:
    failed = {found.rule for found in findings if found.status == "failed"}
    if RuleId(VOLUME.name, None) not in failed:
        return list(findings)
    return [found for found in findings if not CHECKS[found.check].follows_volume]


def _within_its_rows(finding: Finding) -> Finding:
    if finding.where is None or finding.suspects is None:
        return finding
    return replace(finding, suspects=measure.within(finding.where, finding.suspects))


def judge(
    cases: Sequence[Case[Any]], profile: Profile, known: Sequence[Finding] = ()
) -> list[Finding]:
    """The findings for a batch. If only some rules are judged again, `known` has those of the others."""
    examined, findings = examine(cases, profile), list[Finding]()
    bands = _bands(_outlooks(examined), cases[0].setup.sensitivity) if cases else {}
    for one in examined:
        own = findings_of(one.case, one.signals, one.findings, bands)
        findings += map(_within_its_rows, own)
    findings = [*known, *_without_echoes(findings)]
    if any(map(is_closure, findings)):  # a batch that may be empty breaks no rule
        findings = [replace(finding, blocks=False) for finding in findings]
    return [*findings, *_quorum(findings, profile)]


def failures(examined: Sequence[Examination]) -> Callable[[Sensitivity], list[Finding]]:
    """For any sensitivity, the findings of `judge` that would fail. The others are not worded."""
    outlooks = _outlooks(examined)

    def at(sensitivity: Sensitivity) -> list[Finding]:
        bands, found = _bands(outlooks, sensitivity), []
        for one in examined:
            if one.has_failed or any_outside(one.case, one.signals, bands):
                found += findings_of(one.case, one.signals, one.findings, bands)
        return [finding for finding in _without_echoes(found) if finding.status == "failed"]

    return at


def read(cases: Sequence[Case[Any]], profile: Profile, entry: Entry) -> History:
    """A batch's readings, without a verdict."""
    readings = {}
    for one in examine(cases, profile):
        for signal in one.signals:
            series = one.case.series(signal.name, signal.segment)
            readings[series] = signal.value, signal.size
    return History.of(entry, readings)


def history_of(findings: Iterable[Finding], entry: Entry) -> History:
    """The readings that a verdict was made of."""
    readings = {
        Series.of(finding.rule, reading.name, reading.segment): (reading.value, reading.size)
        for finding in findings
        for reading in finding.readings
    }
    return History.of(entry, readings)
