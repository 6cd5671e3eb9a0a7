from collections.abc import Iterator

from sidecheck.checks.check import Case, Check, Settings
from sidecheck.checks.history import Observation, since_accepted
from sidecheck.checks.signals import RATIO, Signal, judge_signals, series_of
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding

_LEAST = 3
_EXACT = 1e-6


def _signals(case: Case[Settings], wanted: Measure, parts: dict[str, float]) -> Iterator[Signal]:
    parent = wanted.columns[0]
    for part in parts:

        def read(seen: Observation, part: str = part) -> float | None:
            return (seen.profile.get(wanted) or {}).get(part)

        kind, _, column = part.partition(" ")
        says = {
            "rows": f"The batch has {{}} times the rows of {parent}",
            "keys": f"It has {{}} times as many values of {column} as {parent}",
            "total": f"Its total of {column} is {{}} times that of {parent}",
        }[kind]
        signal = Signal(f"{part} over {parent}", read, says, 0.1, RATIO, prior=0)
        ratios = [ratio for _, ratio in series_of(since_accepted(case.past, case.rule.key), signal)]
        if len(ratios) < _LEAST:
            continue
        if all(abs(ratio - 1) <= _EXACT for ratio in ratios):  # what was always kept must be kept
            yield Signal(signal.name, read, says, 2 * _EXACT, prior=0)
        elif kind == "rows":
            yield signal


def _judge(case: Case[Settings], profile: Profile) -> Iterator[Finding]:
    for wanted in measure.taken([*profile.values, *profile.errors], "upstream"):
        if (parts := profile.get(wanted)) is None:
            yield case.finding("not checked", f"stages: {profile.errors[wanted.key]}", waiting=True)
        else:
            yield judge_signals(case, profile, _signals(case, wanted, parts))


CHECK = Check(
    "stages",
    "consistency",
    "Against the stages just upstream: the usual ratio of rows, and keys and totals always kept.",
    "table",
    Settings,
    _judge,
    fit=lambda evidence: [(Settings(), "")],
    learns=True,
)
