"""Take the census of a contract's log, and open its ledger."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from sidecheck.checks import CHECKS, Rule
from sidecheck.checks.expressions import names_in
from sidecheck.contract.baseline import Fit
from sidecheck.contract.model import checksum
from sidecheck.detection.history import memory
from sidecheck.engines import census, open_batch
from sidecheck.errors import SidecheckError
from sidecheck.measures import Measure
from sidecheck.measures.census import Census, Tally
from sidecheck.measures.ledger import STRAYS, Account, Audit, Ledger, key_name, schedule_of
from sidecheck.periods import Period
from sidecheck.privacy.individuals import is_private, may_keep_total
from sidecheck.sources import LakeTable, Sql, resolve

_MOST_TOTALS, _MOST_BILLED_TOTALS = 40, 3  # columns
_PANEL = 0.5  # a table is a panel if more than this share of its keys recur in other periods


@dataclass(frozen=True)
class Log:
    """A table whose rows are dated by one of its columns."""

    source: Sql | LakeTable
    column: str
    scope: str  # a checksum of all that decides which rows lie in which period
    is_own: bool  # whether this is the contract's own source

    @property
    def is_billed(self) -> bool:
        from sidecheck.engines import databases

        return isinstance(self.source, Sql) and databases.is_billed(self.source)


def log_of(fit: Fit, batch: object, folder: Path) -> Log | None:
    """The log that a batch comes from, or None if it has no time column.

    The contract's own table is recognised by its name, however the connection is given.
    """
    source, header = resolve(batch), fit.contract.header
    if not isinstance(source, Sql | LakeTable) or not source.time_column:
        return None
    own = header.source
    is_own = own is not None and not own.is_snapshot and not own.is_template
    if own and is_own and isinstance(source, Sql):
        is_own = (own.table, own.query) == (source.table, source.query)
    elif own and is_own:
        is_own = own.path is not None and resolve(own.whole(folder)) == source
    schedule = schedule_of(fit.schedule)
    periods = schedule.every, schedule.weekday * (schedule.every == "week"), header.timezone
    scope = checksum(
        str(own) if is_own else repr(source), source.time_column, header.where, periods
    )
    return Log(source, source.time_column, scope, is_own)


def _totalled(fit: Fit, log: Log) -> list[str]:
    """The columns whose totals the census takes.

    A column with notice-only rules is left out, since it is filled in late or matters less to its
    owner.
    """
    setup, rules = fit.setup, fit.contract.rules
    left_out = {rule.column for rule in rules if rule.settings.severity == "notice"}
    left_out |= {log.column, *(name for name in setup.roles if is_private(setup, name))}
    # Without a fit, no column has a role, and any that holds numbers will do.
    names = setup.measures if fit.baseline.exists else list(setup.roles)
    most = _MOST_BILLED_TOTALS if log.is_billed else _MOST_TOTALS
    return [name for name in names if name not in left_out][:most]


def _keys(fit: Fit) -> list[tuple[Rule, Measure]]:
    found = []
    for rule in fit.contract.rules:
        if key := CHECKS[rule.check].whole_key(rule):
            found.append((rule, key))
    return found


def _is_declared_whole(rule: Rule) -> bool:
    return bool(vars(rule.settings).get("within") == "table")


def whole_keys(fit: Fit, log: Log, ledger: Ledger) -> list[Measure]:
    """The keys to test for uniqueness in the whole table.

    A fitted key that includes the time column cannot repeat across periods, so it is skipped.
    """
    found = []
    for rule, key in _keys(fit):
        is_by_period = Account("period key", None, key_name(key)) in ledger
        is_whole = _is_declared_whole(rule) or not is_by_period
        if is_whole and (rule.pinned or log.column not in key.columns):
            found.append(key)
    return list(dict.fromkeys(found))


def period_keys(fit: Fit, counted: Census) -> dict[Account, Tally]:
    """Ledger notes for the keys that a first census shows to be unique only within a period.

    These are fitted keys that recur in several periods, and the pinned key of a panel.
    """
    found = {}
    for rule, key in _keys(fit):
        across = counted.repeats[key].across if key in counted.repeats else 0
        if across > (_PANEL * counted.rows if rule.pinned else 0) and not _is_declared_whole(rule):
            found[Account("period key", None, key_name(key))] = Tally(across)
    return found


def count(fit: Fit, log: Log, keys: Sequence[Measure], located: int = 0) -> Census:
    """Take a census of the log, reading only the columns that it needs."""
    contract, header = fit.contract, fit.contract.header
    totals, times = _totalled(fit, log), [log.column]
    for rule in contract.rules:
        times += CHECKS[rule.check].latest(rule)
    needed = {*totals, *times, *names_in(header.where or "")}
    needed.update(name for key in keys for name in key.columns)
    times = list(dict.fromkeys(times))
    with open_batch(
        log.source,
        {**contract.types, log.column: "timestamp"},
        header.read,
        names=list(fit.setup.roles),
        calendar=header.calendar,
        where=header.where,
        contract=fit.name,
        only=needed,
    ) as table:
        try:
            return census.take(table, log.column, fit.schedule, totals, times, keys, located)
        except duckdb.Error as error:  # the error's text may quote a value
            raise SidecheckError(f"it could not be counted ({type(error).__name__}).") from None


def as_kept(tally: Tally, columns: Collection[str] | None = None) -> Tally:
    """A tally as it is stored: with totals rounded to six digits, for `columns` or else for all."""
    names = tally.totals.keys() if columns is None else tally.totals.keys() & columns
    return Tally(tally.rows, {name: float(f"{tally.totals[name]:.6g}") for name in sorted(names)})


def with_ledger(fit: Fit, log: Log, last: Period) -> Fit:
    """The fit with a ledger that accepts the table as it stands, up to the last fitted period.

    To keep the baseline small, totals of older periods are left out. The first check adds them to
    the store.
    """
    counted = count(fit, log, whole_keys(fit, log, {}))
    audit = Audit(log.column, last, fit.schedule, counted, {})
    ledger = period_keys(fit, counted)
    ledger |= {Account(kind): Tally(audit.strays(kind)) for kind in STRAYS}
    for age, start in enumerate(reversed(audit.ended)):
        tally = audit.now[start]
        kept = [name for name in tally.totals if may_keep_total(fit.setup, name, tally.rows)]
        ledger[Account("period", start)] = as_kept(tally, kept if age < memory() else ())
    declared = {key for rule, key in _keys(fit) if rule.pinned}
    for key in counted.repeats.keys() & whole_keys(fit, log, ledger):
        ledger[Account("whole key", None, key_name(key))] = Tally(1)
        for start, rows in () if key in declared else counted.repeats[key].rows.items():
            ledger[Account("repeats", start, key_name(key))] = Tally(rows)
    return replace(fit, baseline=replace(fit.baseline, ledger=ledger, ledger_scope=log.scope))
