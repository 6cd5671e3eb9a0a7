from collections.abc import Sequence

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Limits
from sidecheck.checks.signals import renaming, share_of
from sidecheck.detection import models
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say

_MOST_KEYS = 6
_MOST_COLUMNS = 40


class DeterminedBy(Limits):
    column: str = Field(description="max is the share of its values that may meet several of ours")


def _holds(conflicts: Sequence[int]) -> bool:
    mixed, keys = conflicts
    return mixed <= 0.02 * keys


def _candidates(evidence: Evidence) -> list[Measure]:
    roles, summaries = evidence.setup.roles, evidence.batches[-1].summaries
    own = summaries.get(evidence.column)
    if not own or own.traits["commonest"] > 0.8 or evidence.column not in [*roles][:_MOST_COLUMNS]:
        return []
    keys = [
        name
        for name, summary in summaries.items()
        if roles.get(name) in ("identifier", "category")
        and 5 <= summary.distinct <= summary.size / 2
    ]
    pairs = [
        measure.conflicts(key, evidence.column)
        for key in keys[:_MOST_KEYS]
        if key != evidence.column and summaries[key].distinct >= 0.9 * own.distinct
    ]
    return [pair for pair in pairs if not evidence.is_refuted(pair, _holds)]


def _fit(evidence: Evidence) -> Fitted[DeterminedBy]:
    for pair in evidence.taken("conflicts"):
        key, found = pair.columns[0], evidence.values(pair)
        holds = found and all(map(_holds, found))
        if holds and key != evidence.column and key in evidence.setup.roles:
            yield DeterminedBy(column=key), "one value for each"
            return


def _examine(case: Case[DeterminedBy], profile: Profile) -> Examined:
    key = case.settings.column
    found = profile.get(measure.conflicts(key, case.column))
    if found is None:
        yield case.finding(
            "not checked",
            say("determined_by.no repeats", key=key),
            blocks=key not in profile.columns and case.rule.pinned,
        )
        return
    says, limits = say("determined_by.conflicts", key=key), case.settings.limits
    model = models.share("conflicts")
    yield share_of("conflicts", found[0], found[1], model, None, says=says, limits=limits)


CHECK = Check(
    "determined_by",
    "integrity",
    "Each value of another column goes with one value of this one, as a product does with its name.",
    "column",
    DeterminedBy,
    _examine,
    lambda case: [measure.conflicts(case.settings.column, case.column)],
    _fit,
    _candidates,
    shorthand="column",
    is_relation=True,
    cause="relation",
    involves=lambda case: [case.settings.column],
    renamed=renaming("column"),
)
