from sidecheck.checks.check import Case, Examined, Limits, Settings
from sidecheck.checks.signals import fact, learned
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import say

_HEX_DIGITS = 12  # the most that a float holds exactly


def _needs(case: Case[Limits]) -> list[Measure]:
    return [measure.summary(name) for name in case.setup.roles if name not in case.setup.excluded]


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    history, own = case.history, float(int(profile.fingerprint[:_HEX_DIGITS], 16))
    if case.is_slice or case.period is None:
        return
    yield fact("fingerprint", own)
    position = history.index.get(case.series("fingerprint"))
    rows = [row for row, e in enumerate(history.entries) if e.start != case.period.start]
    good = [] if position is None else [x for x in history.learned[rows, position] if x == x]
    if len(good) < 2:
        yield case.finding("not checked", say("rule.no past", check="redelivery"), waiting=True)
        return
    twins = [history.entries[row].period for row in rows if history.values[row, position] == own]
    if twins and len(set(good)) == len(good):
        yield case.finding("failed", say("redelivery.again", period=twins[0]))
    yield case.finding("passed", say("redelivery.holds"))


CHECK = learned(
    "redelivery",
    "timeliness",
    "The batch is not an earlier one again. A table that has repeated itself before may do so.",
    _examine,
    lambda evidence: None if evidence.setup.is_snapshot else "",
    scope="table",
    settings=Settings,
    needs=_needs,
    cause="stale",
)
