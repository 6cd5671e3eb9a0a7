"""Judge each past batch by those before it, and say what the fitted contract would catch."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from sidecheck import checks
from sidecheck.checks import CHECKS, VOLUME, Rule, Setup
from sidecheck.contract.baseline import Backtest, Fit
from sidecheck.detection import Entry, History, thresholds
from sidecheck.detection.history import memory
from sidecheck.fitting.first_pass import can_fail, first_pass
from sidecheck.fitting.roles import Profiled
from sidecheck.periods import Period, parse
from sidecheck.reports import Finding, RuleId, words

Progress = Callable[[range], Iterable[int]]
Faults = Mapping[Period | None, frozenset[RuleId]]  # the rules that are known to have failed
# used in place of a period, for a snapshot's current failures
STILL_OPEN = Period(datetime.max, "day")


def adopt_lasting(history: History, batches: int) -> History:
    """Mark a change as accepted if it has lasted for this many batches, since it is the new normal."""
    entries = list(history.entries)
    for first in range(len(entries) - batches + 1):
        run = entries[first : first + batches]
        if run[0].failed and (lasting := frozenset.intersection(*(e.unaccepted for e in run))):
            run = [replace(entry, failed=entry.failed - lasting) for entry in run]
            run[0] = replace(run[0], accepted=run[0].accepted | lasting)
            entries[first : first + batches] = run
    return history.with_entries(entries)


def _adopt_recurring(entries: list[Entry], row: int) -> None:
    """Stop treating a failure as one if it keeps recurring.

    Otherwise it would be set aside each time, and never be learned.
    """
    times, within = thresholds.RECURRING
    rows = range(max(1, row + 1 - within), row + 1)
    onsets = Counter(key for n in rows for key in entries[n].failed - entries[n - 1].failed)
    if recurring := {key for key, count in onsets.items() if count >= times}:
        for n in rows:
            entries[n] = replace(entries[n], failed=entries[n].failed - recurring)


def _without_closures(entries: Sequence[Entry], batches: Sequence[Profiled]) -> list[Entry]:
    """Clear the failures of short runs of empty periods, so that regular closures can be learned.

    A long outage keeps its failures.
    """
    entries = list(entries)
    for is_empty, run in groupby(range(len(batches)), lambda row: not batches[row].profile.rows):
        failed = [row for row in run if entries[row].failed]
        if is_empty and failed:
            days = (entries[failed[-1]].start - entries[failed[0]].start).days
            for row in failed if days < thresholds.LONG_WEEKEND else ():
                entries[row] = replace(entries[row], failed=frozenset())
    return entries


def _with_faults(history: History, faults: Faults) -> History:
    return history.with_entries(
        replace(entry, failed=entry.failed.union(faults.get(entry.period, ())))
        for entry in history.entries
    )


def _others(known: History, batches: Sequence[Profiled], row: int) -> History:
    """The history that a batch is judged by. The first few have too little past, and get later ones."""
    later = range(row + 1, len(batches)) if row < thresholds.EARLY_BATCHES else range(0)
    if not batches[row].profile.rows:
        known = known.with_entries(_without_closures(known.entries, batches))
    return known.take([*range(row), *later[: memory(None) - row]])


def _set_aside(known: History, row: int, rules: frozenset[RuleId]) -> History:
    entries = list(known.entries)
    entries[row] = replace(entries[row], failed=rules)
    _adopt_recurring(entries, row)
    return adopt_lasting(known.with_entries(entries), thresholds.LASTING_CHANGE)


def backtest(
    batches: Sequence[Profiled],
    rules: Sequence[Rule],
    setup: Setup,
    faults: Faults,
    progress: Progress = iter,
) -> tuple[History, Backtest]:
    """Judge each batch by those before it, and set aside the ones that fail by a wide margin.

    A screen of all batches at once shows which of them need a verdict.
    """
    unjudged = first_pass(batches, rules, setup)
    whole = unjudged.history
    if len(whole.batches) < thresholds.ENOUGH_BATCHES:
        return _with_faults(whole, faults), Backtest()
    # Known faults are hidden until the end, so that none is adopted for having lasted.
    known = replace(whole, values=_with_faults(whole, faults).learned)
    judged = list(filter(can_fail, rules))
    first = max(0, len(batches) - thresholds.BATCHES_REMEMBERED)
    doubtful, fired = unjudged.doubtful(known), {}
    broken = set[RuleId]().union(*faults.values())  # the rules that have had a batch set aside
    watched = [rule for rule in judged if rule.id in broken]
    for row in progress(range(first, len(batches))):
        batch = batches[row]
        if batch.period in faults:
            fired[row] = "It failed when it was checked, and nobody has accepted that."
            continue
        is_calm = batch.profile.rows and row not in doubtful and row - 1 not in fired
        if is_calm and not watched:
            continue
        others = _others(known, batches, row)
        if is_calm and not unjudged.has_missed(row, batch, watched, others):
            continue
        examined = checks.examine(checks.cases(judged, setup, batch.period, others), batch.profile)
        failures_at = checks.failures(examined)
        if not (failures := failures_at(setup.sensitivity)):
            continue
        fired[row] = failures[0].shareable
        if gross := {found.rule for found in failures_at("low")}:
            known, broken = _set_aside(known, row, frozenset(gross)), broken | gross
            watched = [rule for rule in judged if rule.id in broken]
            # Setting a batch aside mainly narrows its failed columns' bands, so screen those again.
            doubtful |= unjudged.doubtful(known, {None, *(rule.column for rule in broken)})
    known = _with_faults(whole.with_entries(_without_closures(known.entries, batches)), faults)
    periods = {row: str(batches[row].period) for row in fired}
    aside = [period for row, period in periods.items() if known.entries[row].failed]
    return known, Backtest(len(batches) - first, {periods[row]: fired[row] for row in fired}, aside)


_ANY_PERIOD = parse("2000-01-01")  # for a reference batch that came without one


def _loss_of_rows(findings: Sequence[Finding]) -> str:
    for finding in findings:
        reading = finding.readings[0] if finding.readings else None
        if reading and finding.check == VOLUME.name and reading.low and reading.value > reading.low:
            loss = 1 - reading.low / reading.value
            lost = words.share(loss)
            return f"A batch like the last would fail if {lost} or more of its rows were missing."
    return "Only an empty batch would fail on its number of rows."


def _blind_spots(fit: Fit, column: str, findings: Sequence[Finding]) -> list[str]:
    role = fit.setup.roles[column]
    if role == "empty":
        return ["it has had no values, so nothing is known of them"]
    own = [finding for finding in findings if finding.column == column]
    spots = [spot for found in own if (spot := CHECKS[found.check].blind_spot(found))]
    if role == "measure" and not any(CHECKS[found.check].tells_values("median") for found in own):
        spots.append("nearly all its values are the same, so its level is not followed")
    return spots


def coverage(fit: Fit, batches: Sequence[Profiled]) -> list[str]:
    """Sentences that say what the contract would miss, judged on a repeat of the last good batch."""
    history = fit.baseline.history
    failed = {entry.period for entry in history.batches if entry.failed}
    filled = [batch for batch in batches if batch.profile.rows and not batch.is_slice]
    last = next((batch for batch in reversed(filled) if batch.period not in failed), filled[-1])
    period: Period = last.period or _ANY_PERIOD
    before = history.before(period)
    known = before if len(before.batches) > 1 else history
    judged = checks.judge(checks.cases(fit.contract.rules, fit.setup, period, known), last.profile)
    findings = [finding for finding in judged if finding.check in CHECKS]
    lines = [_loss_of_rows(findings)]
    for column, traits in fit.contract.columns.items():
        if traits and (spots := _blind_spots(fit, column, findings)):
            lines.append(f"{column} is barely watched: {'; '.join(spots)}.")
    return lines
