"""Read contracts and baselines of format 1, as Sidecheck 0.1 wrote them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sidecheck import contracts
from sidecheck.baselines import Backtest, Baseline, Fit, Profiled, file_format, fitting
from sidecheck.baselines.backtest import readings
from sidecheck.checks import CHECKS, Rule
from sidecheck.contracts import Contract, writing
from sidecheck.contracts.model import Section, checksum, checksum_of
from sidecheck.contracts.reading import rules_of, spelled_out
from sidecheck.contracts.writing import Edit
from sidecheck.detection import Entry, History
from sidecheck.measures import Measure, Profile
from sidecheck.periods import Period

_OF_COLUMNS_ONLY = ("repeats", "duplicates", "shapes", "correlation", "conflicts", "upstream")


def profile_of(plain: dict[str, Any]) -> Profile:
    """Its measures were keyed by a JSON list of the name, the columns and the arguments."""
    values = {}
    for key, value in plain["values"].items():
        name, *rest = json.loads(key)
        if name in _OF_COLUMNS_ONLY:
            values[Measure(name, tuple(rest))] = value
    return replace(Profile.from_dict(plain | {"values": [], "errors": {}}), values=values)


def upgraded(fit: Fit) -> Fit:
    """Without its baseline, a fitted contract of format 1 shows by its learned rules."""
    contract = fit.contract
    sections = [contract.values.get("table"), *(contract.values.get("columns") or {}).values()]
    learns = any(isinstance(section, dict) and "learned" in section for section in sections)
    if contract.values.get("format") != 1 or not learns:
        return fit
    return Fit(
        replace(contract, header=contract.header.model_copy(update={"fitted": ""})), fit.baseline
    )


def _without_tolerance(contract: Contract, path: tuple[str, ...], fitted: Section) -> list[Edit]:
    """A fit used to write a tolerance, which stayed on a rule that a person then pinned."""
    edits = []
    for key, line in fitted.items():
        mine = writing.at(contract.values, (*path, key))
        tolerance = writing.at(line, ["tolerate"])
        if tolerance and writing.at(mine, ["tolerate"]) == tolerance:
            after = {name: value for name, value in mine.items() if name != "tolerate"}
            edits.append(Edit((*path, key), mine, after))
    return edits


def _fitted_rules(section: Section, column: str | None) -> list[Rule]:
    lines = {
        key: [
            {k: v for k, v in own.items() if k != "tolerate"}
            for own in spelled_out(CHECKS[key], value)
        ]
        for key, value in section.items()
        if key in CHECKS
    }
    return list(rules_of({k: v if CHECKS[k].many else v[0] for k, v in lines.items() if v}, column))


def _with_checksums(contract: Contract, draft: dict[str, Any]) -> Fit:
    """The baseline used to hold what had been fitted. Now the contract says so itself."""
    sections = {("table",): (None, draft["table"], draft["table_why"])}
    for name, lines in draft["columns"].items():
        sections["columns", name] = name, lines, draft["columns_why"].get(name, {})  # type: ignore[index]
    written: dict[tuple[str, ...], Sequence[str]] = {("header",): list(draft["header"])}
    ours = {checksum((key,), value) for key, value in draft["header"].items()}
    rules, edits = set(), []
    for path, (column, lines, why) in sections.items():
        written[path] = [*lines, *lines.get("learned", ())]
        ours |= {checksum((*path, "role"), lines.get("role")), *map(checksum, why.values())}
        rules |= set(map(checksum_of, _fitted_rules(lines, column)))
        edits += _without_tolerance(contract, path, lines)
    if contract.header.fitted is None:
        contract = contracts.parse(writing.amend(contract.text, edits, rules, lambda remark: False))
    return Fit(contract, Baseline(written=written, checksums=frozenset(ours)))


def read(contract: Contract, stored: dict[str, Any]) -> Fit:
    """A baseline of format 1 held a whole profile for each batch."""
    if stored["format"] == file_format.FORMAT:
        return Fit(contract, file_format.loads(stored))
    if not stored["observations"]:
        return Fit(contract)
    fit = _with_checksums(contract, stored["fitted"])
    batches, entries = [], []
    for seen in stored["observations"]:
        period = seen["period"] and Period(
            datetime.fromisoformat(seen["period"][0]), seen["period"][1]
        )
        failed, accepted = (file_format.rule_keys(seen[name]) for name in ("failed", "accepted"))
        batches.append(Profiled(period, profile_of(seen["profile"]), seen["is_slice"]))
        entries.append(Entry(period, failed, accepted, seen["is_slice"]))
    flags = History(entries)
    columns = [name for name, traits in fit.contract.columns.items() if traits]
    reference = fitting.reference_of(
        {name: fitting.sound_batches(flags, batches, name) for name in columns}
    )
    fit = Fit(fit.contract, replace(fit.baseline, reference=reference))
    history = readings(batches, fit.contract.rules, fit.setup, History())
    flagged = {(entry.start, entry.is_slice): entry for entry in entries}
    history = history.with_entries(
        flagged[entry.start, entry.is_slice] for entry in history.entries
    )
    baseline = replace(
        fit.baseline,
        history=file_format.rounded(history, History()),
        backtest=Backtest(**stored["backtest"]),
        withheld=frozenset(stored["withheld"]),
    )
    return Fit(fit.contract, baseline)
