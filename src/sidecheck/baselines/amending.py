"""What accepting a change does to a contract, and the contract as it held in a period."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sidecheck import checks, contracts
from sidecheck.baselines import drafting
from sidecheck.baselines.baseline import Amendment, Fit
from sidecheck.baselines.roles import Profiled, role_of
from sidecheck.checks import CHECKS, Check
from sidecheck.contracts import writing
from sidecheck.contracts.model import checksum, checksum_of
from sidecheck.contracts.writing import Edit
from sidecheck.detection import Entry, History, RuleKey
from sidecheck.errors import SidecheckError, closest
from sidecheck.measures import Profile
from sidecheck.measures.profile import family
from sidecheck.periods import Period
from sidecheck.reports import words


def _renamed(fit: Fit, renames: Mapping[str, str]) -> Fit:
    """The contract alone. Its fitted rules stay fitted under their new names."""
    if not renames:
        return fit
    contract = contracts.parse(writing.rename_columns(fit.contract.text, renames))
    pairs = zip(fit.contract.rules, contract.rules, strict=True)
    fitted = {checksum_of(new) for old, new in pairs if checksum_of(old) in fit.contract.checksums}
    moved = Fit(contract, fit.baseline)
    return Fit(drafting.amended(moved, [], fit.contract.checksums | fitted), fit.baseline)


def _with_baseline(fit: Fit, amendment: Amendment) -> Fit:
    baseline, renames = fit.baseline, amendment.renames
    gone = {edit.path for edit in amendment.edits if edit.after is None}
    written = {
        (*path[:-1], renames.get(path[-1], path[-1])) if len(path) == 2 else path: lines
        for path, lines in baseline.written.items()
        if path not in gone
    }
    columns = {renames.get(name, name): own for name, own in baseline.reference.columns.items()}
    reference = Profile(baseline.reference.rows, columns | dict(amendment.reference))
    history = baseline.history.renamed(renames)
    withheld = frozenset(renames.get(name, name) for name in baseline.withheld)
    changed = replace(
        baseline, history=history, reference=reference, written=written, withheld=withheld
    )
    return Fit(fit.contract, changed)


def _applied(fit: Fit, amendment: Amendment) -> Fit:
    if amendment.id in fit.contract.checksums:
        return fit
    fit = _renamed(fit, amendment.renames)
    checksums = fit.contract.checksums | amendment.checksums | {amendment.id}
    return Fit(drafting.amended(fit, amendment.edits, checksums), fit.baseline)


def _undone(fit: Fit, amendment: Amendment) -> Fit:
    if amendment.id not in fit.contract.checksums:
        return fit
    edits = [edit.reversed() for edit in reversed(amendment.edits)]
    text = writing.amend(fit.contract.text, edits, fit.contract.checksums | amendment.checksums)
    back = {new: old for old, new in amendment.renames.items()}
    return _renamed(Fit(contracts.parse(text), fit.baseline), back)


def as_of(fit: Fit, decided: Sequence[Amendment], start: datetime = datetime.max) -> Fit:
    """The files with every amendment that holds by `start`, and with no later one.

    People's own edits have no date: a mended rule applies to a rerun of any period.
    """
    folded = {amendment.id for amendment in fit.baseline.amendments}
    pending = [a for a in decided if a.fit_id == fit.baseline.fit_id and a.id not in folded]
    for amendment in reversed([*fit.baseline.amendments, *pending]):
        if amendment.start > start:
            fit = _undone(fit, amendment)
        if amendment.start > start and amendment.id in folded:
            added = [edit.reversed() for edit in amendment.edits if len(edit.path) == 2]
            back = {new: old for old, new in amendment.renames.items()}
            fit = _with_baseline(fit, Amendment(amendment.id, start, back, added))
    for amendment in pending:
        if amendment.start <= start:
            fit = _with_baseline(_applied(fit, amendment), amendment)
            taken_in = [*fit.baseline.amendments, amendment]
            fit = Fit(fit.contract, replace(fit.baseline, amendments=taken_in))
    return fit


def _renames(fit: Fit, batch: Profile, gone: Sequence[str], come: Sequence[str]) -> dict[str, str]:
    """Pair a column that has left with one of its type that has a like name, or its very place."""
    usual, renames = fit.baseline.reference.columns, dict[str, str]()
    places = [*usual], [*batch.columns]
    for old in gone:
        kind = family(usual[old].kind) if old in usual else None
        free = [
            n
            for n in come
            if n not in renames.values() and kind in (None, family(batch.columns[n].kind))
        ]
        in_place = [n for n in free if old in usual and places[0].index(old) == places[1].index(n)]
        alone = free if len(gone) == len(come) == 1 else []
        if new := closest(old, free) or next(iter(in_place + alone), None):
            renames[old] = new
    for old in set(gone) - renames.keys():
        is_pinned = any(rule.pinned and rule.column == old for rule in fit.contract.rules)
        if is_pinned and (others := [name for name in come if name not in renames.values()]):
            raise SidecheckError(
                f'"{old}" has pinned rules, and may now be {words.listing(others)}. '
                "Rename it in the contract, or remove its rules, and accept again."
            )
    return renames


def _new_column(fit: Fit, batch: Profiled, column: str, is_sensitive: bool) -> Edit:
    setup = replace(fit.setup, roles={**fit.setup.roles, column: role_of([batch], column)})
    lines = drafting.draft([batch.profile], setup, column).lines
    return Edit(("columns", column), None, lines | ({"sensitive": True} if is_sensitive else {}))


def _refitted(fit: Fit, batch: Profiled, column: str | None, names: Collection[str]) -> list[Edit]:
    """The accepted rules, fitted on the reference and the batch. A new type starts afresh."""
    setup, reference = fit.setup, fit.baseline.reference
    if column is not None and any(CHECKS[name].structural for name in names):
        setup = replace(setup, roles={**setup.roles, column: role_of([batch], column)})
        return list(
            drafting.edits(fit, drafting.draft([batch.profile], setup, column), lambda _: True)
        )

    def wanted(check: Check[Any]) -> bool:
        return check.name in names and not check.learns

    new = drafting.draft([reference, batch.profile], setup, column)
    new.lines.pop("role", None)
    made = drafting.edits(fit, new, wanted)
    return [edit for edit in made if edit.path[-1] in names]


def accept(
    fit: Fit,
    history: History,
    period: Period,
    profile: Profile,
    keys: Collection[RuleKey],
    failed: frozenset[RuleKey],
) -> Amendment:
    """`keys` are the rules to accept, of those that `failed`."""
    batch, setup = Profiled(period, profile), fit.setup
    of_schema = [name for check, name in keys if name and CHECKS[check].subject == "columns"]
    absent = [n for n in setup.roles if n not in profile.columns and n not in setup.excluded]
    unknown = [name for name in profile.columns if name not in setup.roles]
    pairs = _renames(fit, profile, [n for n in absent if n not in setup.optional], unknown)
    renames = {old: new for old, new in pairs.items() if old in of_schema or new in of_schema}
    before, fit = fit, _with_baseline(_renamed(fit, renames), Amendment("", period.start, renames))

    made: list[Edit] = []
    hides_more = not setup.sensitive.isdisjoint(set(absent) - renames.keys())
    for name in set(of_schema) - {*renames, *renames.values()}:
        if name in unknown:
            made.append(_new_column(fit, batch, name, hides_more))
        elif name in absent:
            made += drafting.retirement(fit, name)
    by_column: dict[str | None, list[str]] = {}
    for check, column in sorted(keys, key=str):
        if CHECKS[check].subject != "columns" and CHECKS[check].scope != "metric":
            by_column.setdefault(column, []).append(check)
    for column, names in by_column.items():
        made += _refitted(fit, batch, column, names)
    why = f"{drafting.ACCEPTED}{period}"
    made = [edit._replace(why=why) for edit in made if edit.before != edit.after]

    lines = [
        Edit((*e.path, k), None, v)
        for e in made
        if len(e.path) == 2 and e.path[0] == "columns"
        for k, v in (e.after or {}).items()
    ]
    checksums = drafting.rule_checksums([*made, *lines, *(edit.reversed() for edit in made)])
    checksums |= {
        checksum_of(rule)
        for rule in before.contract.rules
        if not rule.pinned
        and not CHECKS[rule.check].learns
        and any(e.path == ("columns", rule.column) for e in made)
    }
    still = {name for _, name in failed.difference(keys)}
    changed = {name for _, name in keys if name in profile.columns} - still - set(renames.values())
    amendment = Amendment(
        checksum(period.start, sorted(keys, key=str), datetime.now()),
        period.start,
        renames,
        made,
        frozenset(checksums),
        {name: profile.columns[name] for name in changed if name},
        fit_id=fit.baseline.fit_id,
    )
    after = _with_baseline(_applied(before, amendment), amendment)
    rules = [
        rule
        for rule in after.contract.rules
        if rule.column
        in {*of_schema, *renames.values(), *(e.path[1] for e in made if len(e.path) == 3)}
    ]
    earlier = history.take(
        i for i, entry in enumerate(history.entries) if entry.start < period.start
    )
    cases = checks.cases(rules, after.setup, period, earlier.renamed(renames))
    return replace(amendment, readings=checks.read(cases, profile, Entry(period)))
