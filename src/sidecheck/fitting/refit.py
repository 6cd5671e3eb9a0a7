"""Fit a contract again on stored profiles.

The result is a revision, as when a change is accepted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidecheck.checks import CHECKS
from sidecheck.contract import versions
from sidecheck.contract.baseline import Backtest, Baseline, Fit, Revision
from sidecheck.contract.baseline_file import rounded
from sidecheck.contract.draft import ABSENT, Draft, with_checksums
from sidecheck.detection import History, thresholds
from sidecheck.detection.history import memory
from sidecheck.fitting import rules
from sidecheck.fitting.roles import Profiled, roles_of, whole
from sidecheck.measures import Profile
from sidecheck.periods import Every, cadence
from sidecheck.privacy.individuals import history_for_git
from sidecheck.reports import words

# older refits are merged into the next one, so that scheduled refits do not pile up
REFITS_KEPT = 8
_REFITS_KEPT_WHOLE = 2  # for older refits, the baseline keeps only their changes to rules


@dataclass(frozen=True)
class Refit:
    fit: Fit
    revision: Revision | None  # None if the store had nothing new
    summary: str  # a sentence that says what the refit learned from


@dataclass(frozen=True)
class _Evidence:
    """What one column, or the table, is fitted on."""

    profiles: list[Profile]
    keeps_the_past: bool  # if so, the first profile is the baseline's reference


def remembered(history: History, every: Every | None) -> History:
    """The history that a baseline keeps: months of distributions, and years of volumes and metrics."""
    if len([entry for entry in history.batches if entry.period]) >= thresholds.ENOUGH_BATCHES:
        history = history.having(lambda entry: entry.period and not entry.is_slice)
    history = history.last(thresholds.LASTING_BATCHES)
    values = history.values.copy()
    shapes = [key.check not in CHECKS or not CHECKS[key.check].lasting for key in history.series]
    forgotten = np.arange(len(history)) < len(history) - memory(every)
    forgotten[history.last_good(every)] = False
    values[np.ix_(forgotten, np.array(shapes, dtype=bool))] = np.nan
    return replace(history, values=values)


def _as_it_fired(history: History) -> Backtest:
    """A backtest made from the verdicts that the recorded batches already have."""
    recent, fired = history.batches[-memory() :], {}
    for entry in recent:
        if entry.unaccepted:
            fired[str(entry.period)] = ", ".join(sorted(map(str, entry.unaccepted)))
    return Backtest(len(recent), fired, list(fired))


def _evidence(
    old: Fit, history: History, stored: Sequence[Profiled], name: str | None
) -> _Evidence:
    """The profiles to refit a column on.

    Stored batches replace the baseline's past only once there are as many good ones.
    """
    good, reference = rules.good_batches(history, stored, name), old.baseline.reference
    if not reference.rows or name not in (None, *reference.columns):
        return _Evidence(rules.evidence(history, stored, name), keeps_the_past=False)
    in_the_store, past = {batch.period for batch in stored}, 0
    for entry in history.batches[-memory(old.contract.header.every) :]:
        if name is not None and any(rule.column == name for rule in entry.accepted):
            past = 0
        past += entry.period not in in_the_store
    if len(good) >= max(past, thresholds.ENOUGH_BATCHES):
        return _Evidence(whole(good), keeps_the_past=False)
    pooled = {entry.period for entry in old.baseline.history.batches}
    new = [batch.profile for batch in good if batch.period not in pooled]
    return _Evidence([reference, *new], keeps_the_past=True)


def _lines(old: Fit, stored: Sequence[Profiled], evidence: dict[str | None, _Evidence]) -> Draft:
    setup = replace(old.setup, roles={**old.setup.roles, **roles_of(stored, old.setup.roles)})
    is_pooled = len(old.baseline.history.batches) >= thresholds.ENOUGH_BATCHES
    lines: Draft = {}
    for name, own in evidence.items():
        # A pooled reference has every label, but not each batch's size and variation.
        if own.keeps_the_past and is_pooled and setup.roles.get(name or "") != "category":
            continue
        fresh = rules.draft_section(own.profiles, setup, name)
        # A stored profile holds only what the rules measured, so rules that need more are left as
        # they are.
        lines = {**lines, **rules.changes(old, name, fresh, lambda check: not check.candidates)}
    return lines


def _trimmed(baseline: Baseline, newest: Revision) -> list[Revision]:
    """The baseline's revisions without what the newest refit supersedes, to keep its file small."""
    refits = [own.id for own in (*baseline.revisions, newest) if own.kind == "refitted"]
    draft, found = dict(baseline.first_draft), []
    for revision in baseline.revisions:
        revision = replace(revision, readings=History())
        if revision.id in refits[:-_REFITS_KEPT_WHOLE]:
            lines = {
                path: line
                for path, line in revision.lines.items()
                if path not in newest.lines or line.value != draft.get(path, ABSENT).value
            }
            reference = revision.without(newest.reference.columns).reference
            revision = replace(revision, lines=lines, reference=reference)
        draft.update(revision.lines)
        found.append(revision)
    return found


def _with_oldest_refit_merged(revisions: Sequence[Revision]) -> list[Revision]:
    places = [place for place, own in enumerate(revisions) if own.kind == "refitted"]
    if len(places) <= REFITS_KEPT:
        return list(revisions)
    first, second = places[:2]
    oldest, between, following = revisions[first], revisions[first + 1 : second], revisions[second]
    lines, columns = dict(oldest.lines), dict(oldest.reference.columns)
    for revision in between:  # later decisions must still override the merged refit
        lines = {path: line for path, line in lines.items() if path not in revision.lines}
        columns = {n: own for n, own in columns.items() if n not in revision.reference.columns}
    reference = replace(following.reference, columns={**columns, **following.reference.columns})
    merged = replace(following, lines={**lines, **following.lines}, reference=reference)
    return [*revisions[:first], *between, merged, *revisions[second + 1 :]]


def _summary(history: History, stored: Sequence[Profiled], kept: Sequence[str | None]) -> str:
    if not stored:
        return "The store has no batch to learn from, so the baseline's past is kept."
    span = " to ".join(dict.fromkeys([str(stored[0].period), str(stored[-1].period)]))
    text = f"Learned from {words.count(len(stored), 'stored batch', 'stored batches')}, {span}."
    periods = {batch.period for batch in stored}
    if failed := [e for e in history.batches if e.period in periods and e.unaccepted]:
        text += f" What failed in {words.listing(str(e.period) for e in failed)} was left out."
    if None in kept:
        text += " That is too few to replace the baseline's past, which is kept beside them."
    elif names := [name for name in kept if name]:
        text += f" The baseline's past is kept for {words.listing(names)}."
    return text


def refit(old: Fit, history: History, stored: Sequence[Profiled], id_: str) -> Refit:
    """Refit on the store's latest profiles. `old` and `history` must have all decisions applied."""
    names = [name for name, traits in old.contract.columns.items() if traits]
    evidence = {name: _evidence(old, history, stored, name) for name in (None, *names)}
    evidence = {name: own for name, own in evidence.items() if own.profiles}
    periods = [entry.period for entry in history.batches if entry.period]
    every = old.contract.header.every or cadence(periods)
    baseline, revision = old.baseline, None

    if stored:
        lines = {**rules.header_changes(old, {"every": every}), **_lines(old, stored, evidence)}
        reference = rules.reference_of({n: own.profiles for n, own in evidence.items() if n})
        if lines or reference.columns != old.baseline.reference.columns:
            start = periods[-1].end
            revision = Revision(
                id_, "refitted", start, lines, {}, reference, fit_id=baseline.fit_id
            )
            baseline = replace(baseline, revisions=[*baseline.revisions, revision])
    contract = versions.as_of(Fit(old.contract, baseline)).contract
    if revision:
        revisions = _with_oldest_refit_merged([*_trimmed(old.baseline, revision), revision])
        merged = {own.id for own in baseline.revisions} - {own.id for own in revisions}
        contract = with_checksums(contract, contract.checksums - merged) if merged else contract
        baseline = replace(baseline, revisions=revisions)

    kept = [name for name, own in evidence.items() if own.keeps_the_past]
    summary, history = _summary(history, stored, kept), remembered(history, every)
    history = history_for_git(history, old.setup, old.baseline.history)
    history = rounded(history, old.baseline.history)
    baseline = replace(baseline, history=history, backtest=_as_it_fired(history))
    return Refit(Fit(contract, baseline), revision, summary)
