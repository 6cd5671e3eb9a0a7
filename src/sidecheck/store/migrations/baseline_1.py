"""Read contracts and baselines of format 1, as Sidecheck 0.1 wrote them."""

import json
import re
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any

from sidecheck.checks import CHECKS
from sidecheck.contract import Contract, baseline_file, draft, editor
from sidecheck.contract.baseline import Backtest, Baseline, Fit
from sidecheck.contract.draft import Draft, Line, Path
from sidecheck.contract.model import FORMAT, checksum_of
from sidecheck.contract.parser import reparse, rules_of
from sidecheck.detection import History
from sidecheck.fitting.first_pass import first_pass
from sidecheck.fitting.roles import Profiled
from sidecheck.fitting.rules import evidence, reference_of
from sidecheck.measures import Measure, Profile
from sidecheck.measures.marks import mark
from sidecheck.privacy import personal
from sidecheck.yaml_files import load

_OF_COLUMNS_ONLY = ("repeats", "duplicates", "shapes", "correlation", "conflicts", "upstream")


@lru_cache(maxsize=2**16)
def _kept(label: str) -> str:
    """A label, hashed if it is personal.

    Format 1 took recurring phone numbers or addresses for categories.
    """
    return mark(label) if personal.is_personal(label) else label


def profile_of(plain: dict[str, Any]) -> Profile:
    """Convert a profile of format 1.

    Its measures were keyed by a JSON list of name, columns and arguments.
    """
    for column in plain["columns"].values():
        if (summary := column["summary"]) and not summary["quantiles"]:
            summary["counts"] = {_kept(label): n for label, n in summary["counts"].items()}
    values = {}
    for key, value in plain["values"].items():
        name, *rest = json.loads(key)
        if name in _OF_COLUMNS_ONLY:
            values[Measure(name, tuple(rest))] = value
    return replace(Profile.from_dict(plain | {"values": [], "errors": {}}), values=values)


def upgraded(fit: Fit) -> Fit:
    """Mark a contract of format 1 as fitted if it has learned rules but no baseline."""
    contract = fit.contract
    sections = [contract.values.get("table"), *(contract.values.get("columns") or {}).values()]
    learns = any(isinstance(section, dict) and "learned" in section for section in sections)
    if contract.values.get("format") != 1 or not learns:
        return fit
    return Fit(
        replace(contract, header=contract.header.model_copy(update={"fitted": ""})), fit.baseline
    )


def _lines(fitted: dict[str, Any]) -> Draft:
    """The draft, from the full copy of the fitted contract that the old baseline held."""
    lines: dict[Path, Line] = {(name,): Line(value) for name, value in fitted["header"].items()}
    for name, value in fitted["table"].items():
        lines["table", name] = Line(value, fitted["table_why"].get(name, ""))
    for column, section in fitted["columns"].items():
        reasons = fitted["columns_why"].get(column, {})
        for name, value in section.items():
            lines["columns", column, name] = Line(value, reasons.get(name, ""))
    return lines


def _without_tolerance(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: setting for name, setting in value.items() if name != "tolerate"}


def _names_people(path: Path, value: Any) -> bool:
    is_a_list = draft.is_a_rule(path) and CHECKS[path[-1]].shorthand == "values"
    labels = (editor.at(value, ["values"]) or value) if is_a_list else ()
    return any(_kept(label) != label for label in labels)


def _with_checksums(contract: Contract, old: Draft) -> Contract:
    """Add checksums to a contract, and remove the personal labels and tolerances that old fits wrote."""
    document, checksums = load(contract.text, "the contract"), set[str]()
    for path, line in old.items():
        if not draft.is_a_rule(path):
            continue
        rules = rules_of({path[-1]: _without_tolerance(line.value)}, draft.column_of(path))
        checksums.update(map(checksum_of, rules))
        mine, tolerance = editor.at(contract.values, path), editor.at(line.value, ["tolerate"])
        is_personal = mine == line.value and _names_people(path, mine)
        if is_personal or (tolerance and editor.at(mine, ["tolerate"]) == tolerance):
            section = reduce(editor.child, path[:-1], document)
            section[path[-1]] = editor.inline(_without_tolerance(mine))
            if is_personal:
                del section[path[-1]]
    document["format"] = FORMAT
    return draft.with_checksums(reparse(contract, editor.dump(document)), checksums)


def _fit(contract: Contract, fitted: dict[str, Any]) -> Fit:
    old, first_draft = _lines(fitted), {}
    for path, line in old.items():
        first_draft[path] = line._replace(value=_without_tolerance(line.value))
        if _names_people(path, line.value):
            first_draft[path] = draft.without_values(path, line)
    if contract.header.fitted is None:
        contract = _with_checksums(contract, old)
    return Fit(contract, Baseline(first_draft=first_draft))


def read(contract: Contract, stored: dict[str, Any]) -> Fit:
    """Convert a baseline of format 1, which held a whole profile for each batch."""
    if not stored["observations"]:
        return Fit(contract)
    fit = _fit(contract, stored["fitted"])
    entries = [
        baseline_file.entry_of(seen | {"slice": seen["is_slice"]})
        for seen in stored["observations"]
    ]
    batches = [
        Profiled(entry.period, profile_of(seen["profile"]), entry.is_slice)
        for entry, seen in zip(entries, stored["observations"], strict=True)
    ]
    columns = [name for name, traits in fit.contract.columns.items() if traits]
    sound = {name: evidence(History(entries), batches, name) for name in columns}
    fit = Fit(fit.contract, replace(fit.baseline, first_reference=reference_of(sound)))
    history = History().merged(first_pass(batches, fit.contract.rules, fit.setup).history)
    flagged = {(entry.start, entry.is_slice): entry for entry in entries}
    history = history.with_entries(flagged[e.start, e.is_slice] for e in history.entries)
    backtest = Backtest(**stored["backtest"])
    fired = {  # the messages may quote labels
        period: re.sub(r'"(.*?)"', lambda quoted: f'"{_kept(quoted[1])}"', message)
        for period, message in backtest.fired.items()
    }
    baseline = replace(
        fit.baseline,
        history=baseline_file.rounded(history, History()),
        backtest=replace(backtest, fired=fired),
        withheld=frozenset(stored["withheld"]),
    )
    return Fit(fit.contract, baseline)
