from itertools import pairwise

from sidecheck.checks.check import Case, Examined, Limits, Settings
from sidecheck.checks.signals import learned
from sidecheck.measures import Profile
from sidecheck.reports import say


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    now = case.period
    earlier = [e.period for e in case.history.batches if now and e.period and e.start < now.start]
    if now is None or len(earlier) < 2:
        return
    usual = max(later.start - first.end for first, later in pairwise(earlier))
    if now.start - earlier[-1].end > usual:
        # Only a notice, since this batch itself is not at fault.
        yield case.finding("notice", say("gaps.missing", last=earlier[-1]))
    else:
        yield case.finding("passed", say("gaps.holds"))


CHECK = learned(
    "gaps",
    "timeliness",
    "It gives a notice if more periods than ever are missing before this one.",
    _examine,
    scope="table",
    settings=Settings,
    cause="late",
    needs_values=False,
)
