from collections.abc import Mapping
from math import exp, log
from statistics import median

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Limits, Signal
from sidecheck.checks.signals import log_spread, renaming
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import say, words

_MOST_COLUMNS = 30
_CLOSE, _PROMISING = 0.85, 0.75
_ALIKE = 1.5  # the largest ratio between two columns' log spreads that counts as alike


class Follows(Limits):
    column: str = Field(
        description="min is the least rank correlation with it, in either direction"
    )


def _pair(first: str, second: str) -> Measure:
    return measure.correlation(*sorted((first, second)))


def _scatter(first: str, second: str) -> Measure:
    return measure.scatter(*sorted((first, second)))


def _between(first: str, second: str, summaries: Mapping[str, Summary]) -> list[Measure]:
    """The measures for a pair. Their ratio is measured only if both are positive and spread alike."""
    wanted, spreads = [_pair(first, second)], []
    for name in (first, second):
        if (own := summaries.get(name)) and own.quantiles and own.quantile(0.25) > 0:
            spreads.append(log_spread(own))
    if len(spreads) == 2 and max(spreads) <= _ALIKE * min(spreads):
        wanted.append(_scatter(first, second))
    return wanted


def _candidates(evidence: Evidence) -> list[Measure]:
    batch, roles = evidence.batches[-1], evidence.setup.roles
    varied = [name for name, summary in batch.summaries.items() if summary.distinct > 10]
    names = [name for name in varied if roles.get(name) in ("measure", "counter")][:_MOST_COLUMNS]
    wanted = []
    for other in names if evidence.column in names else ():
        pair = _pair(evidence.column, other)
        if other != evidence.column and not evidence.is_refuted(
            pair, lambda tie: abs(tie) >= _PROMISING
        ):
            wanted += _between(evidence.column, other, batch.summaries)
    return wanted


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
    scatter = profile.get(_scatter(case.column, other))
    if scatter is not None:
        model = models.ratio("scatter", "up")._replace(is_defect=True)
        says = say("follows.scatter", other=other)
        yield Signal("scatter", exp(scatter), size, model, says=says)
    medians = [s.quantile(0.5) for s in both if s and s.quantiles and s.quantile(0.05) > 0]
    if len(medians) == 2:
        # Both columns see the ratio break, so blame the one whose median has moved.
        ours, theirs = _moved(case, profile, case.column), _moved(case, profile, other)
        if theirs - ours > thresholds.NEW_UNIT:
            return  # the other column's fault must not be learned as a new ratio
        has_a_band = ours >= theirs and len(case.past("ratio")) > 0
        sizes = models.ratio("ratio", noise=log_spread(both[0])) if has_a_band else None
        says = say("follows.ratio", other=other)
        yield Signal("ratio", medians[0] / medians[1], size, sizes, says=says)


def _needs(case: Case[Follows]) -> list[Measure]:
    between = _between(case.column, case.settings.column, case.setup.reference)
    return [*between, measure.summary(case.column)]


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
    is_relation=True,
    cause="relation",
    involves=lambda case: [case.settings.column],
    renamed=renaming("column"),
)
