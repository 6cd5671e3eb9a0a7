from sidecheck.checks.check import Case, Evidence, Examined, Limits
from sidecheck.checks.signals import learned, seen, share_of
from sidecheck.detection import models
from sidecheck.measures import Profile, measure
from sidecheck.reports import say

_COPIES = measure.duplicates()


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    if _COPIES in profile.errors:
        yield case.finding(
            "not checked", say("rule.error", rule="duplicates", error=profile.errors[_COPIES])
        )
    elif _COPIES in profile.values:
        count, limits = profile.get(_COPIES), case.settings.limits
        yield share_of(
            "duplicates", count, profile.rows, models.defects("copies"), _COPIES, limits=limits
        )


def _why(evidence: Evidence) -> str:
    counted = [batch for batch in evidence.batches if batch.rows and _COPIES in batch.values]
    return f"{seen((b.get(_COPIES) / b.rows for b in counted), 'share')} duplicates"


CHECK = learned(
    "duplicates",
    "integrity",
    "No more rows than usual are exact copies of another row.",
    _examine,
    _why,
    scope="table",
    needs=lambda case: [_COPIES],
    candidates=lambda evidence: [_COPIES],
    cause="copies",
)
