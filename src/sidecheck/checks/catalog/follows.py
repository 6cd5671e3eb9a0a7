from math import asin, log, pi, sin
from statistics import median

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Fitted, summaries_of
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import RATIO, Limits, Scale, Signal, judge_signals
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, Reading, words

_MOST_COLUMNS = 30
_CLOSE = 0.85
_ARC = Scale(lambda r: asin(min(r, 1)), lambda y: sin(min(max(y, 0), pi / 2)))


class Follows(Limits):
    column: str = Field(
        description="min is the least rank correlation with it, in either direction"
    )


def _pair(first: str, second: str) -> Measure:
    return measure.correlation(*sorted((first, second)))


def _candidates(evidence: Evidence) -> list[Measure]:
    batch, roles = evidence.batches[-1], evidence.setup.roles
    varied = [name for name, summary in batch.summaries.items() if summary.distinct > 10]
    names = [name for name in varied if roles.get(name) in ("measure", "counter")][:_MOST_COLUMNS]
    others = [name for name in names if name != evidence.column]
    return [_pair(evidence.column, other) for other in others] if evidence.column in names else []


def _fit(evidence: Evidence) -> Fitted[Follows]:
    ties = {
        other: median(map(abs, values))
        for pair in evidence.partners("correlation")
        for other in set(pair.columns) - {evidence.column}
        if other in evidence.setup.roles and (values := evidence.values(pair))
    }
    other = max(ties, key=lambda name: ties[name], default=None)
    if other is not None and ties[other] >= _CLOSE:
        yield Follows(column=other), f"rank correlation {words.number(ties[other], 2)}"


def _judge(case: Case[Follows], profile: Profile) -> list[Finding]:
    other = case.settings.column
    pair = _pair(case.column, other)

    def read(seen: Observation) -> float | None:
        value = seen.profile.values.get(pair.key)
        return None if value is None else abs(value)

    def ratio(seen: Observation) -> float | None:
        both = [seen.profile.summaries.get(name) for name in (case.column, other)]
        medians = [s.quantile(0.5) for s in both if s and s.quantiles and s.quantile(0.05) > 0]
        return medians[0] / medians[1] if len(medians) == 2 else None

    def moved(name: str) -> float:
        usual = [s.quantile(0.5) for s in summaries_of(case.past[-7:], name) if s.quantiles]
        known = usual and median(usual) > 0
        return abs(log(profile.summaries[name].quantile(0.5) / median(usual))) if known else 0

    def at_fault(reading: Reading, profile: Profile) -> bool:
        """Both columns see the ratio break. It is the fault of the one that has moved."""
        return moved(case.column) >= moved(other)

    says = f"its rank correlation with {other} is {{}}"
    signal = Signal("correlation", read, says, 0.7, _ARC, sides="down", prior=0.7, noise=1)
    says = f"its median is {{}} times that of {other}"
    sizes = Signal(
        "ratio", ratio, says, log(2), RATIO, prior=log(4), caution=1.3, confirmed=at_fault
    )
    return [judge_signals(case, profile, [signal, sizes])]


CHECK = Check(
    "follows",
    "consistency",
    "The column follows another as closely, and in the same ratio, as usual. This shows a bad join.",
    "column",
    Follows,
    _judge,
    lambda case: [_pair(case.column, case.settings.column)],
    _fit,
    _candidates,
    shorthand="column",
)
