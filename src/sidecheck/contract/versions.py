"""The contract as of a period: the fit, plus the revisions that are in force then.

No revision is ever reversed. One that was undone, or that starts later, is simply left out.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sidecheck.contract import draft
from sidecheck.contract.baseline import BY_HAND, Baseline, Fit, Revision


class Renaming(NamedTuple):
    names: dict[str, str]
    until: datetime  # later data has the new names already


def known_revisions(baseline: Baseline, decided: Sequence[Revision]) -> list[Revision]:
    """The baseline's revisions, followed by those that only the store has.

    A refit is not taken from the store, since it applies only where its files are deployed.
    """
    taken_in = {revision.id for revision in baseline.revisions}
    known = list(baseline.revisions)
    for revision in decided:
        is_pending = revision.id not in taken_in and revision.kind != "refitted"
        if is_pending and revision.fit_id == baseline.fit_id:
            known.append(revision)
    return known


def in_force(known: Sequence[Revision], undone: Collection[str], start: datetime) -> set[str]:
    return {own.id for own in known if own.id not in undone and own.start <= start}


def renamings(known: Sequence[Revision], ids: Collection[str]) -> list[Renaming]:
    """The renames that take each column from any of its names to its name under these revisions."""
    steps, left_out = [], dict[str, str]()
    for revision in reversed(known):
        if revision.renames and revision.id not in ids:
            back = {new: old for old, new in revision.renames.items()}
            steps.append(Renaming(back, datetime.max))
    for revision in known:
        names = {left_out.get(old, old): new for old, new in revision.renames.items()}
        if revision.id not in ids:
            left_out |= {new: old for old, new in names.items()}
        elif names:
            steps.append(Renaming(names, revision.start))
    return steps


def _selected(baseline: Baseline, ids: Collection[str]) -> Baseline:
    """The baseline with only the revisions in `ids`."""
    kept: list[Revision] = []
    unlearned: set[str] = set()
    for revision in baseline.revisions:
        if revision.id not in ids:
            if revision.kind == "accepted":
                unlearned |= revision.columns
        elif revision.kind == "refitted":
            # The refit learned from batches whose acceptance is not in force.
            kept.append(revision.without(unlearned))
        elif revision.kind == "accepted":
            # The acceptance of the later batch wins, whichever was decided first.
            later = [own for own in kept if own.kind == "accepted" and own.start > revision.start]
            kept.append(revision.without({name for own in later for name in own.columns}))
        else:
            kept.append(revision)
    return replace(baseline, revisions=kept)


def _on_the_same_columns(known: Sequence[Revision], ids: Collection[str]) -> list[Revision]:
    """The revisions that rename any column that those in `ids` rename, following chains of renames."""
    names: set[str] = set()
    for revision in (*known, *reversed(known), *known):
        for pair in revision.renames.items():
            if revision.id in ids or not names.isdisjoint(pair):
                names.update(pair)
    return [revision for revision in known if not names.isdisjoint(revision.renames)]


def as_of(
    files: Fit,
    decided: Sequence[Revision] = (),
    undone: Collection[str] = (),
    start: datetime = datetime.max,
) -> Fit:
    """The contract and the baseline as of `start`.

    `decided` are all the store's revisions, and `undone` the ids of those that were undone. Edits
    by hand have no date, so they apply to a rerun of any period.
    """
    known = known_revisions(files.baseline, decided)
    if not known:
        return files
    contract, baseline = files.contract, replace(files.baseline, revisions=known)
    ids = {revision.id for revision in known}
    shown, wanted = ids & contract.checksums, in_force(known, undone, start)
    for names, until in renamings(known, wanted):
        baseline = baseline.renamed(names, until)
    held = _selected(baseline, wanted)
    if shown == wanted:
        return Fit(contract, held)

    for names, _ in renamings(_on_the_same_columns(known, shown ^ wanted), wanted):
        contract = draft.with_names(contract, names)
    contract = draft.rebase(contract, _selected(baseline, shown).draft, held.draft)
    checksums = (contract.checksums - ids - {BY_HAND}) | wanted
    if baseline.exists or files.lacks_baseline:
        return Fit(draft.with_checksums(contract, checksums), held)
    return Fit(draft.with_checksums(contract, checksums | {BY_HAND} if checksums else None), held)
