"""Propose the rules that a history supports, and try them on that history."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sidecheck.baselines.baseline import Backtest
from sidecheck.baselines.roles import role_of, segments_of
from sidecheck.checks import CHECKS, Check, Evidence, Observation, Rule, Setup, cases, judge
from sidecheck.checks.history import ENOUGH
from sidecheck.contracts import Draft
from sidecheck.contracts.model import Section
from sidecheck.contracts.reading import rules_of
from sidecheck.contracts.writing import brief
from sidecheck.measures import Measure
from sidecheck.reports import RuleKey

_LASTING = 4  # a change that holds for this many batches is no incident
_ORDER = ("type", "schema", "rows", "null_share")


def _checks(column: str | None) -> list[Check[Any]]:
    scope = "table" if column is None else "column"
    ordered = [CHECKS[name] for name in dict.fromkeys([*_ORDER, *CHECKS])]
    return [check for check in ordered if check.scope == scope]


def set_up(history: Sequence[Observation], known: Setup, segments: bool) -> Setup:
    """The latest batch's columns, each with the role that it was given or that its values show."""
    latest = next(seen for seen in reversed(history) if not seen.is_slice)
    roles = {
        name: role
        if (role := known.roles.get(name, "empty")) != "empty"
        else role_of(history, name)
        for name in latest.profile.columns
        if name not in known.excluded
    }
    usable = {name: role for name, role in roles.items() if name not in known.sensitive}
    chosen = [name for name in known.segments if name in usable]
    return replace(
        known, roles=roles, segments=segments_of(history, usable) if segments else chosen
    )


def _evidence(history: Sequence[Observation], setup: Setup, column: str | None) -> Evidence:
    def sound(seen: Observation) -> bool:
        accepted = any(name == column for _, name in seen.accepted)
        return accepted or all(name not in (column, None) for _, name in seen.failed)

    good = list(filter(sound, history))
    return Evidence(good if any(not seen.is_slice for seen in good) else history, setup, column)


def candidates(history: Sequence[Observation], setup: Setup) -> list[Measure]:
    return [
        measure
        for column in (None, *setup.roles)
        for evidence in [_evidence(history, setup, column)]
        for check in _checks(column)
        for measure in check.candidates(evidence)
    ]


def _section(evidence: Evidence) -> tuple[Section, dict[str, str]]:
    values: Section = {} if evidence.name is None else {"role": evidence.role}
    why: dict[str, str] = {}
    for check in _checks(evidence.name):
        for settings, reason in check.fit(evidence):
            key = "learned" if check.learns else check.name
            if check.learns:
                values.setdefault(key, []).append(check.name)
            else:
                values[key] = brief(check.name, settings)
            why[key] = "; ".join(filter(None, (why.get(key), reason)))
    return values, why


def draft(history: Sequence[Observation], setup: Setup, header: Section) -> Draft:
    table, table_why = _section(_evidence(history, setup, None))
    columns = {name: _section(_evidence(history, setup, name)) for name in setup.roles}
    return Draft(
        header | ({"segments": list(setup.segments)} if setup.segments else {}),
        table,
        {name: values for name, (values, _) in columns.items()},
        table_why,
        {name: why for name, (_, why) in columns.items()},
    )


def backtest(
    history: Sequence[Observation], setup: Setup, track: Callable[[range], Iterable[int]] = iter
) -> tuple[list[Observation], Backtest]:
    """Judge each batch by those before it, and mark what looks like an incident or a change."""
    proposed = draft(history, setup, {})
    sections: dict[str | None, Section] = {None: proposed.table, **proposed.columns}  # type: ignore[dict-item]
    rules: list[Rule] = [
        rule
        for column, section in sections.items()
        for rule in rules_of(section, column)
        if rule.check not in ("schema", "type", "drift")  # these describe the latest batch
    ]
    slices = [seen for seen in history if seen.is_slice]
    batches = [seen for seen in history if not seen.is_slice]
    if len(batches) < ENOUGH:
        return list(history), Backtest()
    fired: dict[int, dict[RuleKey, str]] = {}
    for index in track(range(len(batches))):
        seen = batches[index]
        assert seen.period is not None
        others = batches[:index] + (batches[index + 1 :] if index < ENOUGH else [])
        tried = cases(rules, setup, seen.period, others)
        fired[index] = {
            f.key: f.message for f in judge(tried, seen.profile) if f.status == "failed"
        }
        lenient = replace(setup, strict=False, sensitivity="low")
        again = [replace(case, setup=lenient) for case in tried if case.rule.key in fired[index]]
        gross = {
            finding.key for finding in judge(again, seen.profile) if finding.status == "failed"
        }
        batches[index] = replace(seen, failed=seen.failed | gross)
        _adopt_lasting(batches, index, gross)
    labels = {index: str(batches[index].period) for index, found in fired.items() if found}
    result = Backtest(
        len(batches),
        {label: next(iter(fired[index].values())) for index, label in labels.items()},
        [label for index, label in labels.items() if batches[index].failed],
    )
    return sorted([*batches, *slices], key=lambda seen: seen.start), result


def _adopt_lasting(batches: list[Observation], index: int, keys: set[RuleKey]) -> None:
    run = range(index - _LASTING + 1, index + 1)
    lasting = {key for key in keys if run[0] >= 0 and all(key in batches[i].failed for i in run)}
    for i in run if lasting else ():
        accepted = batches[i].accepted | (lasting if i == run[0] else set())
        batches[i] = replace(batches[i], failed=batches[i].failed - lasting, accepted=accepted)
