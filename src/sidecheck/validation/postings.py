"""Work out a log's current ledger, and post to it what a check has found.

A tally that passed its check is agreed, and enters the ledger. One that failed is disputed: it is
stored, but the ledger keeps the earlier tally until a person decides on the failure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sidecheck.contract.baseline import Fit
from sidecheck.fitting.ledger import Log, as_kept
from sidecheck.measures.census import Tally
from sidecheck.measures.ledger import STRAYS, Account, Audit, Ledger, key_name
from sidecheck.reports import Finding, Report
from sidecheck.store import decisions
from sidecheck.store.decisions import Decision
from sidecheck.store.ledger import LedgerEntry

BATCH = "batch"  # in place of a check's name, disputes a period that failed its own report


@dataclass(frozen=True)
class LedgerState:
    """A log's ledger, put together from its baseline, the store and people's decisions."""

    ledger: Ledger
    disputes: Sequence[LedgerEntry]  # the disputed entries on which nobody has decided
    stored: Sequence[LedgerEntry]


@dataclass(frozen=True)
class LedgerUpdate:
    """The entries to add to the store, and the ids of those to delete."""

    new: Sequence[LedgerEntry]
    dropped: set[int]


def _resolves(decision: Decision, entry: LedgerEntry) -> bool:
    """Whether a decision ends the dispute over an entry.

    Dismissing a period that failed its own report does not, since its rows may still be fixed.
    """
    if (decision.id or 0) <= entry.after:
        return False
    if entry.disputed_by != BATCH:
        is_about = any(rule.check == entry.disputed_by for rule in decision.rules)
        return is_about and decision.kind in ("accepted", "dismissed")
    days = {start.date() for start in decision.starts}
    return (
        decision.kind == "accepted"
        and entry.account.start is not None
        and entry.account.start.date() in days
    )


def state_of(
    fit: Fit, log: Log, stored: Sequence[LedgerEntry], decided: Sequence[Decision]
) -> LedgerState:
    """The current ledger. A new fit supersedes the store's entries, except in disputed accounts."""
    in_force, disputes = decisions.in_force(decided), []
    for entry in stored:
        if entry.disputed_by and not any(_resolves(decision, entry) for decision in in_force):
            disputes.append(entry)
    disputed, open_ids = {own.account for own in disputes}, {own.id for own in disputes}
    ledger = dict(fit.baseline.ledger) if fit.baseline.ledger_scope == log.scope else {}
    for entry in stored:
        is_current = entry.fit == fit.baseline.fit_id or entry.account in disputed
        if is_current and entry.id not in open_ids:
            ledger[entry.account] = entry.tally
    return LedgerState(ledger, disputes, stored)


@dataclass
class _Posting:
    """What one check changes in the ledger."""

    agreed: dict[Account, Tally] = field(default_factory=dict)
    disputed: dict[Account, tuple[Tally, str]] = field(default_factory=dict)

    def enter(self, account: Account, tally: Tally, disputed_by: str | None = None) -> None:
        """Enter a tally as disputed by the check that failed on it, or else as agreed."""
        if disputed_by:
            self.disputed[account] = tally, disputed_by
        else:
            self.agreed[account] = tally


def _failed_check(found: Finding | None) -> str | None:
    return found.check if found and found.status == "failed" else None


def _own_account(audit: Audit, has_passed: bool, posting: _Posting) -> None:
    account, tally = Account("period", audit.own), as_kept(audit.now.get(audit.own, Tally()))
    if not has_passed:
        posting.enter(account, tally, BATCH)
    elif audit.has_ended or audit.own in audit.then:
        posting.enter(account, tally)
    # The period's own report covers these repeats, so they must not fail later as a changed past.
    for key in audit.keys:
        rows = audit.repeats(key).get(audit.period.start, 0)
        posting.enter(Account("repeats", audit.period.start, key_name(key)), Tally(rows))


def _past_accounts(audit: Audit, found: Finding | None, posting: _Posting) -> None:
    """Post the earlier periods, given the finding of the `history` check.

    A change that is too small to report is not entered, so that several such changes add up.
    """
    failed_check, named = _failed_check(found), set(found.periods if found else ())
    for start in {*audit.then, *audit.ended} - {audit.own, *audit.failed}:
        account = Account("period", start)
        then, tally = audit.then.get(start), as_kept(audit.now.get(start, Tally()))
        if str(audit.account_at(start)) in named:
            posting.enter(account, tally, failed_check)
        elif then is None or audit.recent_since <= start < audit.own:
            posting.enter(account, tally)
        elif not failed_check and tally.totals.keys() - then.totals.keys():
            posting.enter(account, Tally(then.rows, {**tally.totals, **then.totals}))
    for start in audit.expired:
        posting.enter(Account("period", start), as_kept(audit.now.get(start, Tally())))
    for key in audit.keys:
        for start in audit.new_repeats(key):
            account = Account("repeats", start, key_name(key))
            posting.enter(account, Tally(audit.repeats(key)[start]), failed_check)


def _stray_accounts(audit: Audit, found: Finding | None, posting: _Posting) -> None:
    """Post the stray rows, given the finding of the `stray_rows` check.

    In a table that had none, a few are not entered, so that they add up until they are reported.
    """
    reported = {reading.name for reading in found.seen} if found else set()
    for kind in STRAYS:
        known, tally = audit.ledger.get(Account(kind), Tally()), Tally(audit.strays(kind))
        if kind in reported:
            posting.enter(Account(kind), tally, _failed_check(found))
        else:
            posting.enter(Account(kind), tally if known.rows else known)


def _posting(state: LedgerState, audit: Audit, report: Report) -> _Posting:
    posting = _Posting()
    if audit.covers_table:
        findings = {found.check: found for found in report.findings if found.column is None}
        _past_accounts(audit, findings.get("history"), posting)
        _stray_accounts(audit, findings.get("stray_rows"), posting)
    if audit.covers_table or (audit.then and audit.own >= audit.first):
        has_passed = all(found.of_table for found in report.findings if found.stops)
        _own_account(audit, has_passed, posting)
    for account in audit.ledger.keys() - state.ledger.keys():
        posting.agreed.setdefault(account, audit.ledger[account])
    for key in audit.keys:
        posting.agreed[Account("whole key", None, key_name(key))] = Tally(1)
    return posting


def _update(
    state: LedgerState, fit_id: str, posting: _Posting, withdrawn: Sequence[LedgerEntry]
) -> LedgerUpdate:
    dropped = {entry.id for entry in withdrawn}
    agreed = {}
    for account, tally in posting.agreed.items():
        if tally != state.ledger.get(account, None if account.kind in STRAYS else Tally()):
            agreed[account] = tally
    # Store what an account held before its dispute, so that a new fit cannot replace it.
    current = {e.account for e in state.stored if e.fit == fit_id and not e.disputed_by}
    for account in {*posting.disputed, *(entry.account for entry in state.disputes)} - current:
        agreed.setdefault(account, state.ledger.get(account, Tally()))
    open_ids = {entry.id for entry in state.disputes}
    for entry in state.stored:
        is_replaced = entry.account in agreed or entry.fit != fit_id
        if is_replaced and entry.id not in open_ids:
            dropped.add(entry.id)
    new = [LedgerEntry(account, tally, fit_id) for account, tally in agreed.items()]
    for account, (tally, disputed_by) in posting.disputed.items():
        new.append(LedgerEntry(account, tally, fit_id, disputed_by))
    return LedgerUpdate(new, dropped)


def after_check(
    state: LedgerState, fit_id: str, account: Account, audit: Audit | None, report: Report
) -> LedgerUpdate | None:
    """How the check of a period in `account` changes the store, or None if it does not.

    If a period passes without an audit, its account is emptied, so that the next census fills it.
    """
    covers_table = audit is not None and audit.covers_table
    withdrawn = []  # the disputes that this check has judged again
    for entry in state.disputes:
        is_judged_again = entry.account == account if entry.disputed_by == BATCH else covers_table
        if is_judged_again:
            withdrawn.append(entry)
    if audit is not None:
        return _update(state, fit_id, _posting(state, audit, report), withdrawn)
    if report.passed:
        return _update(state, fit_id, _Posting({account: Tally()}), withdrawn)
    return None
