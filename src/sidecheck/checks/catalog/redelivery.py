from sidecheck.checks.check import Case, Check, Settings
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding


def _needs(case: Case[Settings]) -> list[Measure]:
    return [measure.summary(name) for name in case.setup.roles if name not in case.setup.excluded]


def _judge(case: Case[Settings], profile: Profile) -> list[Finding]:
    others = [
        seen
        for seen in case.history
        if seen.period and not seen.is_slice and seen.start != case.period.start
    ]
    marks = [
        s.profile.fingerprint for s in others if case.rule.key not in s.failed and s.profile.rows
    ]
    if len(marks) < 2:
        return [
            case.finding("not checked", "redelivery has nothing to compare with yet.", waiting=True)
        ]
    twins = [seen.period for seen in others if seen.profile.fingerprint == profile.fingerprint]
    if twins and len(set(marks)) == len(marks):
        text = f"This is the batch of {twins[0]} again, where batches have always differed."
        return [case.finding("failed", text)]
    return [case.finding("passed", "The batch is no stale copy")]


CHECK = Check(
    "redelivery",
    "timeliness",
    "The batch is not an earlier one again. A table that has repeated itself before may do so.",
    "table",
    Settings,
    _judge,
    _needs,
    lambda evidence: [(Settings(), "")],
    learns=True,
)
