"""Fit a contract and its baseline on past batches, around whatever a person has written."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sidecheck.checks import Setup
from sidecheck.contract import draft, editor, parser, versions
from sidecheck.contract.baseline import Baseline, Fit
from sidecheck.contract.baseline_file import rounded
from sidecheck.contract.draft import Draft
from sidecheck.contract.model import checksum, checksum_of
from sidecheck.detection import History
from sidecheck.detection.history import memory
from sidecheck.engines import Table
from sidecheck.errors import SidecheckError, suggest
from sidecheck.fitting import past_batches, profiles, rules
from sidecheck.fitting.backtest import STILL_OPEN, Faults, backtest, coverage
from sidecheck.fitting.ledger import log_of, with_ledger
from sidecheck.fitting.past_batches import ReadSettings
from sidecheck.fitting.refit import remembered
from sidecheck.fitting.roles import Profiled
from sidecheck.garbage import collected_rarely
from sidecheck.measures import Profile
from sidecheck.periods import DAYS, Every, Period, Schedule


@dataclass(frozen=True)
class FitOptions:
    """The options that a person gave for a fit."""

    time_column: str | None = None
    every: Every | None = None
    sensitive: Collection[str] = ()
    # settings to write into the contract's header
    settings: Mapping[str, Any] = field(default_factory=dict)
    until: Period | None = None  # the last period to fit on
    # one of many fits: show no progress, and only count the rows of older periods
    is_brief: bool = False
    faults: Faults = field(default_factory=dict)  # known failures, which must not be learned from
    copy: Table | None = None  # a local copy of the contract's whole source, to save another


def _redrafted(old: Fit, lines: Draft) -> Fit:
    """The contract with a fit's lines, and a baseline that holds only their draft."""
    wanted = {**old.shown, **lines}
    contract = draft.rebase(old.contract, old.shown, wanted)
    in_use = {checksum_of(rule) for rule in contract.rules} & contract.checksums
    contract, first_draft = draft.with_checksums(contract, in_use), {}
    for path, line in wanted.items():
        if line.value is not None:
            is_ours = draft.is_ours(contract, wanted, path)
            first_draft[path] = (
                draft.Line(*line[:2]) if is_ours else draft.without_values(path, line)
            )
    return Fit(contract, Baseline(first_draft=first_draft))


def _always_failed(
    old: Fit, batches: Sequence[Profiled], setup: Setup, faults: Faults
) -> set[str | None]:
    """The columns that failed in every batch, such as a snapshot's only one.

    None means the table.
    """
    # the old fit may hold values that are now sensitive
    if setup.sensitive - old.baseline.withheld:
        return set()
    failed = {None, *old.baseline.reference.columns} if faults else set()
    for batch in batches:
        if batch.profile.rows and not batch.is_slice:
            failed &= {rule.column for rule in faults.get(batch.period, ())}
    return failed


def _fitted(old: Fit, seen: Sequence[Profiled], header: dict[str, Any], request: FitOptions) -> Fit:
    filled, every = [batch for batch in seen if batch.profile.rows], header["every"]
    setup = replace(profiles.set_up(old, filled, request.sensitive), segments=header["segments"])
    batches = profiles.redacted(seen, setup)
    recent = batches[-memory(every) :]
    columns = [name for name in setup.roles if name not in setup.excluded]
    gone = [name for name in old.contract.columns if name not in setup.roles]
    failed = _always_failed(old, recent, setup, request.faults)

    drafts = dict[tuple[str | None, int], tuple[Draft, Profile]]()

    def drafted(history: History, name: str | None) -> tuple[Draft, Profile]:
        """A section's lines and reference, which change only if the backtest sets batches aside."""
        if name is not None and name in failed:  # only the old fit knows what is good
            return {}, rules.reference_of({name: [old.baseline.reference]})
        own = rules.evidence(history, recent, name)
        if (name, len(own)) not in drafts:
            lines = rules.changes(old, name, rules.draft_section(own, setup, name))
            drafts[name, len(own)] = lines, rules.reference_of({} if name is None else {name: own})
        return drafts[name, len(own)]

    def fitted_on(history: History) -> Fit:
        lines = {**rules.without_columns(old, gone), **rules.header_changes(old, header)}
        reference = Profile(0, {})
        for name in (None, *columns):
            section, own = drafted(history, name)
            lines |= section
            reference = Profile(max(reference.rows, own.rows), reference.columns | own.columns)
        new = _redrafted(old, lines)
        return Fit(new.contract, replace(new.baseline, first_reference=reference))

    new = fitted_on(History())
    progress = partial(profiles.with_progress, title="Backtest", is_shown=not request.is_brief)
    history, result = backtest(batches, new.contract.rules, new.setup, request.faults, progress)
    if any(entry.failed or entry.accepted for entry in history.entries):
        new = fitted_on(history)
    if failed:
        history = remembered(history.merged(old.baseline.history), every)
    sentences = coverage(Fit(new.contract, replace(new.baseline, history=history)), batches)
    baseline = replace(
        new.baseline,
        history=rounded(history, History()),
        backtest=replace(result, coverage=sentences),
        withheld=setup.sensitive | setup.excluded,
        fit_id=checksum(old.baseline.fit_id, [batch.profile.fingerprint for batch in batches]),
    )
    text = new.contract.text
    for name in setup.sensitive - new.setup.sensitive:
        text = editor.set_traits(text, name, {"sensitive": True})
    return Fit(parser.reparse(new.contract, text), baseline)


def _with_settings(fit: Fit, settings: Mapping[str, Any]) -> Fit:
    fit = versions.as_of(fit)
    given = {name: value for name, value in settings.items() if value is not None}
    if not given:
        return fit
    text = editor.set_header(fit.contract.text, given)
    return Fit(parser.reparse(fit.contract, text, f"the contract {fit.name}"), fit.baseline)


def _own_source(old: Fit, folder: Path, every: Every | None, until: Period | None) -> object:
    header = old.contract.header
    if header.source is None:
        raise SidecheckError(
            f'There is nothing to fit on. Name some batches, or give {old.name} a "source".'
        )
    whole = header.source.whole(folder)
    if header.source.is_snapshot:
        return {Schedule(every or "day", header.calendar).last_ended(until): whole}
    if header.source.is_template and not header.source.path:
        raise SidecheckError(
            "A table or query with {period} does not say which periods it has. "
            "Give it a time_column instead."
        )
    return whole


@collected_rarely()
def fit(old: Fit, data: Any, folder: Path, request: FitOptions) -> tuple[Fit, Callable[[Fit], Fit]]:
    """Fit a contract on `data`, or on its own source if `data` is None.

    What a person set in `old` guides the fit, and what an earlier fit set does not. Returns the
    fit, and a function that applies the same results to another version of the contract.
    """
    every, sensitive = request.every, request.sensitive
    if every is not None and every not in DAYS:
        raise SidecheckError(f'every="{every}" is unknown. {suggest(every, DAYS)}')
    old = _with_settings(old, request.settings)
    header = old.contract.header
    every = every or profiles.as_given(old, "every")
    is_own = data is None
    if is_own:
        every = every or header.every or ("day" if old.setup.is_snapshot else None)
        data = _own_source(old, folder, every, request.until)
    pinned = replace(old.contract, rules=[rule for rule in old.contract.rules if rule.pinned])
    hidden = sorted(old.setup.excluded.union(old.setup.sensitive, sensitive))
    hints = ReadSettings(
        header.read,
        header.calendar,
        request.time_column,
        pinned.types,
        hidden,
        where=header.where,
        until=request.until,
        may_copy=is_own,
        is_brief=request.is_brief,
        copy=request.copy,
    )
    with past_batches.find(data, every, hints) as past:
        seen, segments = profiles.profile_all(old, past, sensitive, request.faults)
    found = {"every": past.every, "timezone": past.timezone, "segments": list(segments)}

    if is_own and old.setup.is_snapshot and (failing := request.faults.get(STILL_OPEN)):
        request = replace(request, faults={seen[-1].period: failing})
    new = _fitted(old, seen, found, request)
    if past.log and new.last_period and (log := log_of(new, past.log, folder)):
        new = with_ledger(new, log, new.last_period)

    def lay_into(other: Fit) -> Fit:
        laid = _fitted(_with_settings(other, request.settings), seen, found, request)
        ledger, scope = new.baseline.ledger, new.baseline.ledger_scope
        return Fit(laid.contract, replace(laid.baseline, ledger=ledger, ledger_scope=scope))

    return new, lay_into
