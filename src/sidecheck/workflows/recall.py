"""The contract and the history as they stand once people's decisions are applied."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sidecheck.baselines import Fit, amending, withholding
from sidecheck.detection import History
from sidecheck.store import Store, decisions, reports
from sidecheck.store.decisions import Decision


def _decided(history: History, decided: Sequence[Decision]) -> History:
    """A dismissed batch is left out, and an accepted one starts a new normal."""
    entries = list(history.entries)
    rows = {entry.start: row for row, entry in enumerate(entries) if not entry.is_slice}
    dismissed = set()
    for decision in decided:
        row = rows.get(decision.start)
        if row is not None and decision.kind == "dismissed":
            dismissed.add(row)
        elif row is not None:
            entries[row] = replace(entries[row], accepted=entries[row].accepted | decision.rules)
    kept = [row for row, entry in enumerate(entries) if row not in dismissed or entry.accepted]
    return history.with_entries(entries).take(kept)


def recall(store: Store, files: Fit, start: datetime = datetime.max) -> tuple[Fit, History]:
    """The fit that held at `start`, and the store's batches up to it."""
    decided = decisions.listed(store, files.name)
    if any(decision.kind == "dismissed" for decision in decided):
        mended = decisions.mended(store, files.name)
        decided = [d for d in decided if d.kind == "accepted" or d.start not in mended]
    amendments = [decision.amendment for decision in decided if decision.amendment]
    fit = amending.as_of(withholding.withheld(files), amendments, start)
    recorded = reports.history(store, files.name, fit.contract.header.every, start)
    for amendment in {a.id: a for a in (*fit.baseline.amendments, *amendments)}.values():
        if amendment.start <= start:
            recorded = recorded.renamed(amendment.renames).filled(amendment.readings)
    fitted = _decided(fit.baseline.history, decided)
    if fitted.batches:
        fit = Fit(fit.contract, replace(fit.baseline, history=fitted))
    return fit, _decided(recorded, decided)
