"""Draft the rules that some batches support, and find the lines of a contract that this changes."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, get_args

from sidecheck.checks import CHECKS, Check, Evidence, Setup
from sidecheck.contract import draft, editor
from sidecheck.contract.baseline import Fit
from sidecheck.contract.draft import ABSENT, Draft, Line, Path
from sidecheck.detection import History
from sidecheck.fitting.roles import Profiled, whole
from sidecheck.measures import Measure, Profile
from sidecheck.measures.profile import pool_column
from sidecheck.reports import Cause

Wanted = Callable[[Check[Any]], bool]


def reference_of(columns: Mapping[str, Sequence[Profile]]) -> Profile:
    """Each column pooled over its own batches."""
    pooled = {name: pool_column(own, name) for name, own in columns.items() if own}
    rows = 0
    for own in columns.values():
        rows = max(rows, sum(profile.rows for profile in own))
    return Profile(rows, pooled)


def having(batches: Sequence[Profiled], column: str | None) -> list[Profiled]:
    """The whole batches that have a column. None stands for the table."""
    return [b for b in batches if not b.is_slice and column in (None, *b.profile.columns)]


def good_batches(
    history: History, batches: Sequence[Profiled], column: str | None
) -> list[Profiled]:
    """The batches since a column's last accepted change in which neither it nor the table failed."""
    entries = {entry.start: entry for entry in history.batches}
    good: list[Profiled] = []
    for batch in having(batches, column):
        entry = entries.get(batch.period.start if batch.period else datetime.min)
        if entry and column is not None and any(rule.column == column for rule in entry.accepted):
            good = [batch]
        elif not entry or all(rule.column not in (column, None) for rule in entry.unaccepted):
            good.append(batch)
    return [batch for batch in good if batch.profile.rows]


def evidence(history: History, batches: Sequence[Profiled], column: str | None) -> list[Profile]:
    """The profiles that a column's rules are fitted on: the good batches, or all if none is good."""
    return whole(good_batches(history, batches, column) or having(batches, column))


def _checks(column: str | None) -> list[Check[Any]]:
    """The checks that can be fitted for a column or the table, in the order of a contract's lines."""
    scope, causes = "table" if column is None else "column", get_args(Cause)
    own = [check for check in CHECKS.values() if check.scope == scope and check.fit]
    return sorted(own, key=lambda check: (not check.structural, causes.index(check.cause)))


def candidates(profiles: Sequence[Profile], setup: Setup) -> list[Measure]:
    """The measures to take on every batch before rules are drafted."""
    wanted: list[Measure] = []
    for column in (None, *setup.roles):
        seen = Evidence(profiles, setup, column)
        for check in _checks(column):
            wanted += check.candidates(seen) if check.candidates else ()
    return wanted


def draft_section(profiles: Sequence[Profile], setup: Setup, column: str | None) -> Draft:
    """The section of a column, or of the table, as a fit would write it."""
    seen, section = Evidence(profiles, setup, column), draft.section_of(column)
    lines = {} if column is None else {(*section, "role"): Line(seen.role)}
    for check in _checks(column):
        assert check.fit is not None
        for settings, reason in check.fit(seen):
            if check.learns:
                names, why, *_ = lines.get((*section, "learned"), Line([]))
                why = "; ".join(filter(None, (why, reason)))
                lines[*section, "learned"] = Line([*names, check.name], why)
            else:
                lines[*section, check.name] = Line(editor.brief(check.name, settings), reason)
    return lines


def _learned(fit: Fit, path: Path, fresh: Line, wanted: Wanted) -> Line:
    """The new `learned` line of a section.

    A check that a person removed from the contract stays in the draft, which is what stops a later
    fit from adding it again.
    """
    before, listed = fit.shown.get(path, ABSENT).value or [], editor.at(fit.contract.values, path)
    names, drafted = [], fresh.value or []
    for name in before:
        if name in drafted or name not in (listed or ()) or not wanted(CHECKS[name]):
            names.append(name)
    names += [name for name in drafted if name not in before and wanted(CHECKS[name])]
    return Line(names or None, fresh.why)


def changes(fit: Fit, column: str | None, fresh: Draft, wanted: Wanted = lambda _: True) -> Draft:
    """The lines of a section that differ from its `fresh` draft, except those that a person changed."""
    section, found = draft.section_of(column), {}
    for path in {**fresh, **fit.shown}:
        name = path[-1]
        is_drafted = name in ("role", "learned") or (name in CHECKS and wanted(CHECKS[name]))
        if path[:-1] != section or not is_drafted:
            continue
        line = fresh.get(path, ABSENT)
        if name == "learned":
            line = _learned(fit, path, line, wanted)
        is_new = line[:2] != fit.shown.get(path, ABSENT)[:2]
        if is_new and draft.is_ours(fit.contract, fit.shown, path):
            found[path] = line
    return found


def header_changes(fit: Fit, header: Mapping[str, Any]) -> Draft:
    found: dict[Path, Line] = {}
    for name, value in header.items():
        is_new = value and value != (fit.contract.inherited | fit.contract.values).get(name)
        if is_new and draft.is_ours(fit.contract, fit.shown, (name,)):
            found[name,] = Line(value)
    return found


def without_columns(fit: Fit, names: Sequence[str]) -> Draft:
    """The changes for columns that have left the data.

    Each is removed, or made optional if a person has edited its rules.
    """
    found: dict[Path, Line] = {}
    for name in filter(fit.contract.columns.get, names):
        section = draft.section_of(name)
        if name in fit.baseline.columns and not draft.has_work_in(fit.contract, fit.shown, name):
            found |= {path: ABSENT for path in fit.shown if path[:-1] == section}
        elif name not in fit.setup.optional:
            found[*section, "optional"] = Line(True)
    segments = fit.contract.header.segments
    left = [name for name in segments if ("columns", name, "role") not in found]
    if left != segments and draft.is_ours(fit.contract, fit.shown, ("segments",)):
        found["segments",] = Line(left)
    return found
