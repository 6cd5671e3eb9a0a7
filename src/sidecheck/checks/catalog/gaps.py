from itertools import pairwise

from sidecheck.checks.check import Case, Check, Settings
from sidecheck.measures import Profile
from sidecheck.reports import Finding


def _judge(case: Case[Settings], profile: Profile) -> list[Finding]:
    earlier = [
        seen.period
        for seen in case.history
        if seen.period and not seen.is_slice and seen.start < case.period.start
    ]
    if len(earlier) < 2:
        return [case.finding("not checked", "gaps has nothing to compare with yet.", waiting=True)]
    usual = max(later.start - first.end for first, later in pairwise(earlier))
    if case.period.start - earlier[-1].end > usual:
        # The batch in hand is not at fault, so it does not fail.
        text = f"Periods are missing: the last batch before this one is {earlier[-1]}."
        return [case.finding("notice", text)]
    return [case.finding("passed", "No period is missing")]


CHECK = Check(
    "gaps",
    "timeliness",
    "A notice where more periods are missing before this one than ever were.",
    "table",
    Settings,
    _judge,
    fit=lambda evidence: [(Settings(), "")],
    learns=True,
    needs_values=False,
)
