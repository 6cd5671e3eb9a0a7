"""Turn past batches into a history, and judge each by those before it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from sidecheck import checks
from sidecheck.baselines.baseline import Backtest
from sidecheck.baselines.roles import Profiled
from sidecheck.checks import CHECKS, Rule, Setup
from sidecheck.detection import Entry, History, RuleKey, thresholds
from sidecheck.detection.history import memory
from sidecheck.periods import Period
from sidecheck.reports import Finding

Progress = Callable[[range], Iterable[int]]
Faults = Mapping[Period | None, frozenset[RuleKey]]  # the rules that are known to have failed


def readings(
    batches: Sequence[Profiled], rules: Sequence[Rule], setup: Setup, history: History
) -> History:
    """The history with these batches in it. Of those too old for shapes, volumes and metrics stay."""
    lasting = [rule for rule in rules if CHECKS[rule.check].lasting]
    for age, (period, profile, is_slice) in zip(range(len(batches), 0, -1), batches, strict=True):
        own = rules if age <= memory(period.every if period else None) else lasting
        cases = checks.cases(own, setup, period, history, is_slice)
        history = history.merged(checks.read(cases, profile, Entry(period, is_slice=is_slice)))
    return history


def adopt_lasting(history: History, batches: int) -> History:
    """A change that has held for so many batches is no incident, but a new normal."""
    entries = list(history.entries)
    for first in range(len(entries) - batches + 1):
        run = entries[first : first + batches]
        if run[0].failed and (lasting := frozenset.intersection(*(e.unaccepted for e in run))):
            run = [replace(entry, failed=entry.failed - lasting) for entry in run]
            run[0] = replace(run[0], accepted=run[0].accepted | lasting)
            entries[first : first + batches] = run
    return history.with_entries(entries)


def _adopt_recurring(entries: list[Entry], row: int) -> None:
    """What keeps coming back would be set aside each time, and so never be learned."""
    times, within = thresholds.RECURRING
    rows = range(max(1, row + 1 - within), row + 1)
    onsets = Counter(key for n in rows for key in entries[n].failed - entries[n - 1].failed)
    if recurring := {key for key, count in onsets.items() if count >= times}:
        for n in rows:
            entries[n] = replace(entries[n], failed=entries[n].failed - recurring)


def _failures(
    batch: Profiled, rules: Sequence[Rule], setup: Setup, history: History
) -> list[Finding]:
    return checks.failures(checks.cases(rules, setup, batch.period, history), batch.profile)


def _with_faults(history: History, faults: Faults) -> History:
    return history.with_entries(
        replace(entry, failed=entry.failed.union(faults.get(entry.period, ())))
        for entry in history.entries
    )


def backtest(
    batches: Sequence[Profiled],
    rules: Sequence[Rule],
    setup: Setup,
    faults: Faults,
    progress: Progress = iter,
) -> tuple[History, Backtest]:
    """What fails by far is set aside. The first batches are judged by all the others."""
    whole = readings(batches, rules, setup, History())
    if len(whole.batches) < thresholds.ENOUGH_BATCHES:
        return _with_faults(whole, faults), Backtest()
    # Known faults are hidden until the end, so that none is adopted for having lasted.
    known = replace(whole, values=_with_faults(whole, faults).learned)
    # A distance that is not pinned gives only notices.
    judged = [
        r
        for r in rules
        if not (r.pinned or CHECKS[r.check].structural or CHECKS[r.check].is_distance)
    ]
    lenient, fired = replace(setup, sensitivity="low"), {}
    first = max(0, len(batches) - thresholds.BATCHES_REMEMBERED)
    for row in progress(range(first, len(batches))):
        if batches[row].period in faults:
            fired[row] = "It failed when it was checked, and nobody has accepted that."
            continue
        later = range(row + 1, len(batches)) if row < 2 * thresholds.ENOUGH_BATCHES else ()
        others = known.take([*range(row), *later[: memory(None) - row]])
        failures = _failures(batches[row], judged, setup, others)
        if not failures:
            continue
        fired[row] = failures[0].shareable
        gross: set[RuleKey] = {f.key for f in _failures(batches[row], judged, lenient, others)}
        entries = list(known.entries)
        entries[row] = replace(entries[row], failed=frozenset(gross))
        _adopt_recurring(entries, row)
        known = adopt_lasting(known.with_entries(entries), thresholds.LASTING_CHANGE)
    known = _with_faults(whole.with_entries(known.entries), faults)
    periods = {row: str(batches[row].period) for row in fired}
    aside = [period for row, period in periods.items() if known.entries[row].failed]
    return known, Backtest(len(batches) - first, {periods[row]: fired[row] for row in fired}, aside)
