from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Fitted
from sidecheck.checks.history import Observation
from sidecheck.checks.signals import Limits, judge_signals, share_signal
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding

_MOST_KEYS = 6
_MOST_COLUMNS = 40


class DeterminedBy(Limits):
    column: str = Field(description="max is the share of its values that may meet several of ours")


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
    return [
        measure.conflicts(key, evidence.column)
        for key in keys[:_MOST_KEYS]
        if key != evidence.column and summaries[key].distinct >= 0.9 * own.distinct
    ]


def _fit(evidence: Evidence) -> Fitted[DeterminedBy]:
    for pair in evidence.partners("conflicts"):
        key, found = pair.columns[0], evidence.values(pair)
        holds = found and all(mixed <= 0.02 * keys for mixed, keys in found)
        if holds and key != evidence.column and key in evidence.setup.roles:
            yield DeterminedBy(column=key), "one value for each"
            return


def _judge(case: Case[DeterminedBy], profile: Profile) -> list[Finding]:
    key = case.settings.column
    wanted = measure.conflicts(key, case.column)

    def read(seen: Observation) -> float | None:
        found = seen.profile.values.get(wanted.key)
        return found[0] / found[1] if found else None

    says = f"{{}} of the values of {key} come with several values here"
    return [
        judge_signals(
            case, profile, [share_signal("conflicts", read, says, 0.5, sides="up", prior=0.6)]
        )
    ]


CHECK = Check(
    "determined_by",
    "integrity",
    "Each value of another column goes with one value of this one, as a product does with its name.",
    "column",
    DeterminedBy,
    _judge,
    lambda case: [measure.conflicts(case.settings.column, case.column)],
    _fit,
    _candidates,
    shorthand="column",
)
