from math import log
from statistics import median

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Limits, Signal
from sidecheck.checks.signals import log_spread, renaming
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say, words

_MOST_COLUMNS = 30
_CLOSE = 0.85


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
    ties = {}
    for pair in evidence.taken("correlation"):
        correlations = evidence.values(pair)
        for other in set(pair.columns) - {evidence.column}:
            if other in evidence.setup.roles and correlations:
                ties[other] = median(map(abs, correlations))
    closest = max(ties, key=lambda name: ties[name], default=None)
    if closest is not None and ties[closest] >= _CLOSE:
        yield Follows(column=closest), f"rank correlation {words.number(ties[closest], 2)}"


def _moved(case: Case[Follows], profile: Profile, column: str) -> float:
    """How far a column's median is from the reference's, as a logarithm."""
    usual = case.setup.reference.get(column)
    if not usual or not usual.quantiles or usual.quantile(0.5) <= 0:
        return 0
    return abs(log(profile.summaries[column].quantile(0.5) / usual.quantile(0.5)))


def _examine(case: Case[Follows], profile: Profile) -> Examined:
    other = case.settings.column
    both = [profile.summaries.get(name) for name in (case.column, other)]
    tie = profile.get(_pair(case.column, other))
    if tie is None:
        blocks = case.rule.pinned and other not in profile.columns
        yield case.finding("not checked", say("follows.constant", other=other), blocks=blocks)
        return
    size = min((summary.size for summary in both if summary), default=profile.rows)
    model = models.level("correlation", "down", noise=0.5)
    says, limits = say("follows.correlation", other=other), case.settings.limits
    yield Signal("correlation", abs(tie), size, model, says=says, limits=limits)
    medians = [s.quantile(0.5) for s in both if s and s.quantiles and s.quantile(0.05) > 0]
    if len(medians) == 2:
        # Both columns see the ratio break. It is the fault of the one that has moved.
        ours, theirs = _moved(case, profile, case.column), _moved(case, profile, other)
        if theirs - ours > thresholds.NEW_UNIT:
            return  # a fault of the other must not teach this column a new ratio
        has_a_band = ours >= theirs and len(case.past("ratio")) > 0
        sizes = models.ratio("ratio", noise=log_spread(both[0])) if has_a_band else None
        says = say("follows.ratio", other=other)
        yield Signal("ratio", medians[0] / medians[1], size, sizes, says=says)


def _needs(case: Case[Follows]) -> list[Measure]:
    return [_pair(case.column, case.settings.column), measure.summary(case.column)]


CHECK = Check(
    "follows",
    "consistency",
    "The column follows another as closely, and in the same ratio, as usual. This shows a bad join.",
    "column",
    Follows,
    _examine,
    _needs,
    _fit,
    _candidates,
    shorthand="column",
    cause="relation",
    involves=lambda case: [case.settings.column],
    renamed=renaming("column"),
)
