from itertools import pairwise

from sidecheck.checks.check import Case, Examined, Limits, Settings
from sidecheck.checks.signals import learned
from sidecheck.measures import Profile


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    now = case.period
    earlier = [e.period for e in case.history.batches if now and e.period and e.start < now.start]
    if now is None or len(earlier) < 2:
        return
    usual = max(later.start - first.end for first, later in pairwise(earlier))
    if now.start - earlier[-1].end > usual:
        # The batch in hand is not at fault, so it does not fail.
        text = f"Periods are missing: the last batch before this one is {earlier[-1]}."
        yield case.finding("notice", text)
    else:
        yield case.finding("passed", "No period is missing")


CHECK = learned(
    "gaps",
    "timeliness",
    "A notice where more periods are missing before this one than ever were.",
    _examine,
    scope="table",
    settings=Settings,
    needs_values=False,
)
