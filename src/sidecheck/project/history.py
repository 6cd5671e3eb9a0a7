"""The one place where a contract's history is put together: baseline, store and decisions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sidecheck.contract import versions
from sidecheck.contract.baseline import Fit, Revision
from sidecheck.detection import Entry, History, thresholds
from sidecheck.periods import Period
from sidecheck.privacy import purge
from sidecheck.store import Store, decisions, reports
from sidecheck.store.decisions import Decision


def _taken_back(history: History, decided: Sequence[Decision]) -> History:
    """The history with batches marked as failed again where their acceptance was undone."""
    entries, by_id = list(history.entries), {decision.id: decision for decision in decided}
    for undoing in (decision for decision in decided if decision.undoes):
        made = by_id[undoing.undoes]
        for row, entry in enumerate(entries if made.kind == "accepted" else ()):
            if made.starts[0] <= entry.start <= undoing.start and not entry.is_slice:
                failed, accepted = entry.failed | made.rules, entry.accepted - made.rules
                entries[row] = replace(entry, failed=failed, accepted=accepted)
    return history.with_entries(entries)


def _accepted(entry: Entry, decision: Decision) -> Entry:
    """The entry with the decision's rules marked as accepted.

    A rule that passed is left out if its column has another failure, which the decision does not
    cover.
    """
    troubled = {rule.column for rule in entry.failed - decision.rules} - {None}
    own = {rule for rule in decision.rules if rule in entry.failed or rule.column not in troubled}
    return replace(entry, accepted=entry.accepted | own)


def _with_decisions(history: History, decided: Sequence[Decision]) -> History:
    """The history with decisions applied.

    An accepted batch starts a new normal, and a single dismissed batch is dropped. If several
    batches were dismissed together, only the failed columns lose their readings, as with any
    failure.
    """
    if not decided:
        return history
    entries = list(_taken_back(history, decided).entries)
    rows = {entry.start: row for row, entry in enumerate(entries) if not entry.is_slice}
    dismissed = set()
    for decision in decisions.in_force(decided):
        for row in (rows[start] for start in decision.starts if start in rows):
            if decision.kind == "accepted":
                entries[row] = _accepted(entries[row], decision)
            elif decision.kind == "dismissed" and not decision.others:
                dismissed.add(row)
    kept = [row for row, entry in enumerate(entries) if row not in dismissed or entry.accepted]
    return history.with_entries(entries).take(kept)


def _merged(baseline: History, recorded: History, decided: Sequence[Decision]) -> History:
    """Merge the baseline's history with the store's.

    The baseline wins for its good batches. The store wins for a batch that failed, since a rerun
    may have fixed it, and for one that was accepted.
    """
    vouched = {entry.start for entry in baseline.batches if not entry.unaccepted}
    for decision in decisions.in_force(decided):
        if decision.kind == "accepted":
            vouched.difference_update(decision.starts)
    return baseline.merged(recorded.having(lambda entry: entry.start not in vouched))


def _with_revisions(history: History, known: Sequence[Revision], ids: Collection[str]) -> History:
    for revision in known:
        if revision.id in ids:
            history = history.filled(revision.readings)
    for names, until in versions.renamings(known, ids):
        history = history.renamed(names, until)
    return history


def _for_a_batch(history: History, baseline: History, period: Period) -> History:
    """The history that a batch is judged by, which is normally earlier periods only.

    If there are too few of those, the rest of the baseline is used too. The batch's own period
    counts only if it was accepted, or if the baseline has nothing else.
    """
    fitted = {entry.start for entry in baseline.batches}
    dated = [entry for entry in history.batches if entry.period and entry.start < period.start]
    is_short = len(dated) < thresholds.ENOUGH_BATCHES

    def counts(entry: Entry) -> bool:
        if entry.is_slice or entry.period is None:
            return is_short
        if entry.start == period.start:
            return bool(entry.accepted) or (is_short and fitted == {entry.start})
        return entry.start < period.start or (is_short and entry.start in fitted)

    return history.having(counts)


def assemble(
    files: Fit, recorded: History, decided: Sequence[Decision], period: Period | None
) -> History:
    """The history by which a batch of `period` is judged. Without a period, all of it."""
    baseline, every = files.baseline.history, files.contract.header.every
    if files.last_period and files.last_period.every == every:
        # Daily readings are of no use to a contract that has since been fitted on weeks.
        recorded = recorded.having(lambda entry: entry.period and entry.period.every == every)
    history = _with_decisions(_merged(baseline, recorded, decided), decided)

    made, undone = decisions.revisions(decided)
    from_the_store = {revision.id: revision for revision in made}  # only these carry readings
    known = [from_the_store.get(r.id, r) for r in versions.known_revisions(files.baseline, made)]
    start = period.start if period else datetime.max
    history = _with_revisions(history, known, versions.in_force(known, undone, start))
    return _for_a_batch(history, baseline, period) if period else history


def as_decided(files: Fit, decided: Sequence[Decision], start: datetime = datetime.max) -> Fit:
    """The contract and the baseline that hold at `start`."""
    return purge.withheld(versions.as_of(files, *decisions.revisions(decided), start))


def recall(
    store: Store, files: Fit, period: Period | None = None, proposed: Sequence[Decision] = ()
) -> tuple[Fit, History]:
    """The fit that applies in a period, and the history that judges its batch.

    Without a period, the latest fit and all history.
    """
    decided = [*decisions.listed(store, files.name), *proposed]
    if any(decision.kind == "dismissed" for decision in decided):
        mended = decisions.mended(store, files.name)
        moot = [
            d for d in decisions.in_force(decided) if d.kind == "dismissed" and d.start in mended
        ]
        decided = [decision for decision in decided if decision not in moot]
    start = period.start if period else datetime.max
    fit = as_decided(files, decided, start)
    recorded = reports.history(store, files.name, files.contract.header.every, start)
    # Use the history from which newly sensitive columns' values have been purged.
    files = Fit(files.contract, replace(files.baseline, history=fit.baseline.history))
    return fit, assemble(files, recorded, decided, period)
