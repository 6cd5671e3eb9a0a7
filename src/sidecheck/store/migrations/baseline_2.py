"""Read a baseline of format 2, as Sidecheck 0.2 wrote it.

That format listed the lines that a fit had written, but not their values. Its amendments held each
line's old and new value, so the original draft is recovered by undoing them in reverse.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from sidecheck.checks import CHECKS
from sidecheck.contract import Contract, baseline_file, draft, editor, versions
from sidecheck.contract.baseline import Backtest, Baseline, Fit, Revision
from sidecheck.contract.draft import Draft, Line, Path
from sidecheck.contract.model import checksum
from sidecheck.detection import History
from sidecheck.store import Store, StoreError, decisions
from sidecheck.store.migrations.findings import OldRules
from sidecheck.yaml_files import load


def _history(stored: dict[str, Any], rules: OldRules) -> History:
    series = [[check, column, "", *rest] for check, column, *rest in stored["series"]]
    history = baseline_file.history_of(stored | {"series": series})
    entries = []
    for entry in history.entries:
        failed, accepted = (
            {rules.id(*old) for old in own} for own in (entry.failed, entry.accepted)
        )
        entries.append(replace(entry, failed=frozenset(failed), accepted=frozenset(accepted)))
    return replace(history, entries=entries, series=list(map(rules.series, history.series)))


def _lines(edits: Sequence[Any], is_pin: bool) -> Iterator[tuple[Path, Line]]:
    for path, before, after, why in edits:
        if path[:-1] != ["columns"]:
            yield tuple(path), Line(after, why, is_pin, before)
            continue
        before, after = before or {}, after or {}  # a column's whole section
        for name in before | after:
            yield (*path, name), Line(after.get(name), over=before.get(name))


def revision_of(stored: dict[str, Any], rules: OldRules, kind: Any = None) -> Revision:
    """Convert an amendment to a revision. Its `kind` is guessed unless the store supplies it."""
    start = datetime.fromisoformat(stored["start"])
    if start == datetime.min:
        kind = "pinned"
    elif kind is None:
        is_accepted = all(why.startswith(draft.ACCEPTED) for *_, why in stored["edits"])
        kind = "accepted" if is_accepted else "refitted"
    return Revision(
        id=stored["id"],
        kind=kind,
        start=start,
        lines=dict(_lines(stored["edits"], kind == "pinned")),
        renames=stored["renames"],
        reference=baseline_file.reference_of(stored | {"rows": 0}),
        readings=_history(stored, rules),
        fit_id=stored["fit"],
    )


def _written(stored: dict[str, Any]) -> Draft:
    """The paths that a fit wrote. Only the lists of learned checks have values."""
    lines = {}
    for section, names in stored["written"]:
        above = () if section == ["header"] else tuple(section)
        learned = [name for name in names if above and name in CHECKS and CHECKS[name].learns]
        for name in (name for name in names if name not in learned):
            lines[*above, name] = Line({"learned": learned, "role": "unknown"}.get(name, ""))
    return lines


def _as_in_the_file(written: Draft, contract: Contract, ours: set[str]) -> Draft:
    """The draft in the file's order, with the values and comments that nobody has edited."""
    document, fitted = load(contract.text, "the contract"), draft.fitted_lines(contract)
    found = {}
    for path, line in written.items():
        value, section = editor.at(contract.values, path), document
        if value is None:
            found[path] = draft.without_values(path, line)
            continue
        for step in path[:-1]:
            section = section[editor.key_of(section, step)]
        comment = editor.comments(section, path[-1])[0]
        if path[-1] == "learned":
            listed = [name for name in value if name in line.value]
            line = Line([*listed, *(name for name in line.value if name not in listed)])
        elif path in fitted or checksum(path, value) in ours:
            line = Line(value)
        found[path] = line._replace(why=comment if checksum(comment) in ours else "")
    order = [
        ("columns", column, name)
        for column, section in (contract.values.get("columns") or {}).items()
        for name in (section if isinstance(section, dict) else ())
    ]
    return {path: found[path] for path in (*order, *found) if path in found}


def _before(lines: Draft, shown: Sequence[Revision]) -> Draft:
    found = dict(lines)
    for revision in reversed(shown):
        for path, line in revision.lines.items():
            found[path] = Line(line.over)
    return {path: line for path, line in found.items() if line.value is not None}


def read(contract: Contract, stored: dict[str, Any], store: Store) -> Fit:
    rules, fit_id = OldRules([contract]), stored["fit"]
    taken_in = [replace(revision_of(own, rules), fit_id=fit_id) for own in stored["amendments"]]
    baseline = Baseline(
        history=_history(stored, rules),
        first_draft=_written(stored),
        first_reference=baseline_file.reference_of(stored),
        revisions=taken_in,
        backtest=Backtest(**stored["backtest"]),
        withheld=frozenset(stored["withheld"]),
        fit_id=fit_id,
    )
    decided: list[Revision] = []
    with suppress(StoreError):  # without the store, the file's lines are taken as they are
        decided, _ = decisions.revisions(decisions.listed(store, contract.header.name))
    known = versions.known_revisions(baseline, decided)
    shown = [revision for revision in known if revision.id in contract.checksums]
    baseline = replace(baseline, revisions=known)
    for names, until in versions.renamings(shown, contract.checksums):
        baseline = baseline.renamed(names, until)
    lines = _as_in_the_file(baseline.first_draft, contract, set(stored["checksums"].split()))
    first_draft = _before(lines, [r for r in baseline.revisions if r.id in contract.checksums])
    revisions = baseline.revisions[: len(taken_in)]
    return Fit(contract, replace(baseline, first_draft=first_draft, revisions=revisions))
