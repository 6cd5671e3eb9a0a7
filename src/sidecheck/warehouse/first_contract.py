"""Work out what one table is, fit on its past, and write its contract."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sidecheck.checks import CHECKS, Rule
from sidecheck.contract import editor, parser
from sidecheck.contract.baseline import Fit
from sidecheck.engines import Table, databases
from sidecheck.fitting import fit
from sidecheck.fitting.fit import FitOptions
from sidecheck.interop.importers import ImportedRules, write_into
from sidecheck.measures.ledger import STRAYS
from sidecheck.periods import Every, Period
from sidecheck.project import Project
from sidecheck.sources import Source, Sql
from sidecheck.sources.names import parse
from sidecheck.warehouse.candidates import Candidate
from sidecheck.warehouse.survey import Survey, opened, survey

_IDLE = 7  # periods without rows, after which a table counts as idle
_INCOMPLETE = 7  # periods that may still be being filled in
_DEFECTS = ("nulls", "placeholder", "format", "outliers", "rounding")


@dataclass(frozen=True)
class Written:
    name: str
    source: Source
    every: Every | None
    key: list[str]
    fired: int
    batches: int  # the number of batches in the backtest
    idle_since: Period | None  # its last period, if that was long ago
    links: list[str]  # the contracts that it names
    late_filled: Sequence[str]
    strays: int  # rows that belong to no period


def _key(new: Fit, declared: list[str]) -> list[str]:
    keys = (CHECKS[rule.check].key(rule) for rule in new.contract.rules)
    return declared or list(next(filter(None, keys), ()))


@dataclass(frozen=True)
class _Study:
    survey: Survey
    rules: ImportedRules  # those that the database declares
    key: list[str]
    copy: Table | None = None  # its rows, if the survey has made a local copy of them


@contextmanager
def _studied(
    table: object, candidate: Candidate, names: Mapping[str, str], until: Period | None
) -> Iterator[_Study]:
    """Survey a table, and read the rules and the primary key that the database declares."""
    rules = ImportedRules(candidate.name)
    if not isinstance(table, Sql):
        yield _Study(Survey(None, None), rules, [])
        return
    declared = databases.constraints(table)
    links = {own: (names[t], key) for own, (t, key) in declared.references.items() if t in names}
    rules.add_constraints(declared.key, links)
    with opened(table) as rows:
        found = survey(rows, parse(candidate.label).name, declared.indexed, until)
        # The survey takes all epoch numbers for times, and a fit only the time column, so such a
        # copy would give the contract other types than a check will see.
        has_epochs = any(own.kind == "timestamp" and own.unit for own in rows.fields.values())
        if rows.engine.is_local and not has_epochs:
            yield _Study(found, rules, declared.key, rows)
            return
    yield _Study(found, rules, declared.key)


def _blank(
    project: Project, candidate: Candidate, source: Source, settings: Mapping[str, Any]
) -> Fit:
    header = {"source": source.path or source.model_dump(exclude_none=True), **settings}
    return Fit(project.parse(editor.set_header(editor.blank(candidate.name), header)))


def _has_held(fitted: Fit, rule: Rule) -> bool:
    """Whether a rule's newest readings lie within the range of older, complete periods."""
    history = fitted.baseline.history
    filled = history.with_rows
    for key in history.of_rule(rule.id):
        values = history.values[filled, history.index[key]]
        *older, newest = values[values == values].tolist() or [0]
        complete = older[:-_INCOMPLETE] or older or [newest]
        if not min(complete) <= newest <= max(complete):
            return False
    return True


def _with_notices(fitted: Fit, late_filled: Mapping[str, bool]) -> Fit:
    """Demote the learned rules of late-filled columns to notices.

    Their past periods do not predict a new one. A rule for a defect that the column has never had
    can still fail.
    """
    demoted = []
    for rule in fitted.contract.rules:
        check = CHECKS[rule.check]
        if rule.column is None or rule.column not in late_filled or not check.learns:
            continue
        may_differ = check.cause not in _DEFECTS or (
            check.cause == "nulls" and late_filled[rule.column]
        )
        if may_differ or not _has_held(fitted, rule):
            demoted.append(rule)
    text = editor.set_rules(fitted.contract.text, demoted, {"severity": "notice"})
    return Fit(parser.reparse(fitted.contract, text), fitted.baseline)


def write_contract(
    folder: Path,
    candidate: Candidate,
    names: Mapping[str, str],
    until: Period | None,
    settings: Mapping[str, Any],
) -> Written:
    """Fit and write one table's contract. `names` maps other tables to their contracts."""
    project = Project(folder)
    with _studied(candidate.source.whole(folder), candidate, names, until) as study:
        found, rules, key = study.survey, study.rules, study.key
        source = candidate.source.model_copy(update={"time_column": found.time_column})
        request = FitOptions(every=found.every, until=until, is_brief=True, copy=study.copy)
        new, lay_into = fit.fit(_blank(project, candidate, source, settings), None, folder, request)
    if found.late_filled:
        new = lay_into(_with_notices(new, found.late_filled))
    if rules.rules:
        text, *_ = write_into(new.contract, rules)
        new = Fit(project.parse(text), new.baseline)
    new = project.save(new)

    contract, backtest, last = new.contract, new.baseline.backtest, new.last_period
    recent = new.schedule.last_ended(until)
    is_idle = last and recent.start - last.start > _IDLE * (last.end - last.start)
    return Written(
        new.name,
        source,
        contract.header.every,
        _key(new, key),
        len(backtest.fired),
        backtest.batches,
        last if is_idle else None,
        contract.related,
        list(found.late_filled),
        sum(own.rows for account, own in new.baseline.ledger.items() if account.kind in STRAYS),
    )
