"""Take a census of a whole log when one is due, and set it beside the ledger for the checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from sidecheck.checks import CHECKS, Rule
from sidecheck.contract.baseline import Fit
from sidecheck.errors import SidecheckError
from sidecheck.fitting import ledger as ledgers
from sidecheck.fitting.ledger import Log
from sidecheck.measures import Profile, measure
from sidecheck.measures.census import Census, Tally
from sidecheck.measures.ledger import STRAYS, Account, Audit, Ledger, schedule_of
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.reports import Finding, Report, grouping
from sidecheck.store import batches, decisions
from sidecheck.store import ledger as entries
from sidecheck.store.batches import Span
from sidecheck.store.database import now
from sidecheck.store.ledger import LedgerEntry
from sidecheck.validation import postings
from sidecheck.validation.postings import BATCH, LedgerState, LedgerUpdate

LARGE = 5_000_000  # with more rows, a table is counted only about once a day, like a billed one
_COUNTED = Account("counted")


def _implied_rules(fit: Fit, log: Log) -> list[Rule]:
    """The rules that every log gets by default, unless its contract has a line for them."""
    written, rules = fit.contract.values.get("table") or {}, fit.contract.rules
    found = []
    for name, check in CHECKS.items():
        if check.implied and name not in written and all(rule.check != name for rule in rules):
            found.append(check.implied(rules, log.column))
    return found


def _needs_a_census(rule: Rule) -> bool:
    check = CHECKS[rule.check]
    return bool(check.implied or check.whole_key(rule) or check.latest(rule))


@dataclass(frozen=True)
class WholeTable:
    """What a log adds to the check of one of its periods."""

    rules: Sequence[Rule]
    audit: Audit | None = None  # None if no census is due, or if it failed
    error: str | None = None

    def added_to(self, profile: Profile) -> Profile:
        errors = {measure.audit(): self.error} if self.error else {}
        values = {**profile.values, measure.audit(): self.audit}
        return replace(profile, values=values, errors=profile.errors | errors)

    def tied(self, findings: Sequence[Finding]) -> list[Finding]:
        audit = self.audit
        earlier = [start for start in audit.then if start < audit.own] if audit else []
        before = [str(audit.account_at(start)) for start in earlier[-1:] if audit]
        return grouping.with_rewrites_tied(findings, before)


class Auditor:
    """Takes a log's census at most once, for all the periods that are checked together."""

    def __init__(
        self, project: Project, fit: Fit, log: Log, has_store: bool = True, located: int = 3_000
    ) -> None:
        self.project, self.fit, self.log = project, fit, log
        self._has_store, self._located = has_store and project.store.exists, located
        self._counted: Census | SidecheckError | None = None

    @cached_property
    def state(self) -> LedgerState:
        if not self._has_store:
            return postings.state_of(self.fit, self.log, [], [])
        store, name = self.project.store, self.fit.name
        stored = entries.read(store, name, self.log.scope)
        return postings.state_of(self.fit, self.log, stored, decisions.listed(store, name))

    @property
    def is_costly(self) -> bool:
        periods = (own for account, own in self.state.ledger.items() if account.kind == "period")
        return self.log.is_billed or sum(tally.rows for tally in periods) > LARGE

    def _account_period(self, period: Period) -> Period:
        """The period of the ledger's account that holds this one, such as an hour's day."""
        return schedule_of(self.fit.schedule).containing(period.start)

    def _can_wait(self, period: Period, covers_table: bool) -> bool:
        """Whether a costly census can be skipped.

        One is taken for each new account, once a day, and while a dispute is open.
        """
        if self._counted is not None or not self.is_costly:
            return False
        state, own = self.state, self._account_period(period)
        for account, tally in state.ledger.items():
            if account[:2] == ("repeats", period.start) and tally.rows:
                return False
        if not covers_table:
            return True
        is_new = own.end <= period.end and Account("period", own.start) not in state.ledger
        is_new = is_new and all(entry.account.start != own.start for entry in state.disputes)
        is_open = any(entry.disputed_by != BATCH for entry in state.disputes)
        last = max((e.at for e in state.stored if e.account == _COUNTED), default=datetime.min)
        return not (is_new or is_open) and now() - last < timedelta(days=1)

    def _census(self) -> Census:
        if self._counted is None:
            keys = ledgers.whole_keys(self.fit, self.log, self.state.ledger)
            try:
                self._counted = ledgers.count(self.fit, self.log, keys, self._located)
            except SidecheckError as error:
                self._counted = error
        if isinstance(self._counted, SidecheckError):
            raise self._counted
        return self._counted

    def _checked(self, span: Span) -> list[Period]:
        if not self._has_store:
            return []
        return [one.period for one in batches.of(self.project.store, self.fit.name, span, most=1)]

    def is_newest(self, period: Period) -> bool:
        """Whether no later period was checked or fitted. Future ones are ignored as typos."""
        checked = self._checked(Span(period.end, self.fit.schedule.calendar.now()))
        fitted = self.fit.last_period if self.fit.baseline.ledger_scope == self.log.scope else None
        return not checked and (fitted is None or fitted.start <= period.start)

    def _opening_entries(self, audit: Audit) -> Iterator[tuple[Account, Tally]]:
        """The entries to start with, if no fit has opened the ledger or a key is new to it."""
        searched = {own.key for own in audit.ledger if own.kind == "whole key"}
        for account, tally in ledgers.period_keys(self.fit, audit.census).items():
            if account.key not in searched:
                yield account, tally
        # After a change of `where` or `timezone`, stray rows that were always there are not new.
        is_new_scope = not audit.ledger and self.log.is_own
        if is_new_scope and self._checked(Span(until=audit.period.start)) and not self.state.stored:
            for kind in STRAYS:
                yield Account(kind), Tally(audit.strays(kind))

    def look(self, period: Period, covers_table: bool | None = None) -> WholeTable:
        """The rules and audit for a period. By default, only the newest covers the whole table."""
        rules = _implied_rules(self.fit, self.log)
        if covers_table is None:
            covers_table = self.is_newest(period)
        is_wanted = rules or any(_needs_a_census(rule) for rule in self.fit.contract.rules)
        if not is_wanted or self._can_wait(period, covers_table):
            return WholeTable(rules)
        try:
            return WholeTable(rules, self._audit(period, covers_table))
        except SidecheckError as error:
            return WholeTable(rules, error=str(error))

    def _with_ledger(self, audit: Audit, ledger: Ledger) -> Audit:
        """The audit against this ledger, whose notes decide which keys cover the whole table."""
        keys = ledgers.whole_keys(self.fit, self.log, ledger)
        counted_keys = [key for key in keys if key in audit.census.repeats]
        return replace(audit, ledger=ledger, keys=counted_keys)

    def _audit(self, period: Period, covers_table: bool) -> Audit:
        census, state, schedule = self._census(), self.state, self.fit.schedule
        failed = {entry.account.start for entry in state.disputes if entry.disputed_by == BATCH}
        audit = Audit(
            self.log.column,
            period,
            schedule,
            census,
            state.ledger,
            covers_table=covers_table,
            failed=set(filter(None, failed)),
            revisit=self.fit.contract.header.revisit,
            today=schedule.calendar.now(),
        )
        return self._with_ledger(audit, {**state.ledger, **dict(self._opening_entries(audit))})

    def _write(self, update: LedgerUpdate) -> None:
        entries.write(self.project.store, self.fit.name, self.log.scope, update.new, update.dropped)
        del self.state

    def note_census(self) -> None:
        """Record that a costly census has been taken, whether or not a report came of it."""
        if isinstance(self._counted, Census) and self.is_costly:
            earlier = {entry.id for entry in self.state.stored if entry.account == _COUNTED}
            self._write(
                LedgerUpdate([LedgerEntry(_COUNTED, Tally(), self.fit.baseline.fit_id)], earlier)
            )

    def post(self, period: Period, audit: Audit | None, report: Report) -> None:
        """Enter in the ledger what the check of this period has found."""
        account = Account("period", self._account_period(period).start)
        update = postings.after_check(self.state, self.fit.baseline.fit_id, account, audit, report)
        if update is not None:
            self._write(update)
            self._has_store = True
        self.note_census()
