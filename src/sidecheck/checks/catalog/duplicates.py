from sidecheck.checks.check import Case, Evidence, Examined, Limits
from sidecheck.checks.signals import DEFECT, learned, seen, share_of
from sidecheck.measures import Profile, measure

_COPIES = measure.duplicates()


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    if _COPIES in profile.errors:
        yield case.finding("not checked", f"duplicates: {profile.errors[_COPIES]}")
    elif _COPIES in profile.values:
        says, count = "{} of rows are exact copies of another", profile.get(_COPIES)
        limits = case.settings.limits
        yield share_of("duplicates", count, profile.rows, DEFECT, says, _COPIES, limits=limits)


def _why(evidence: Evidence) -> str:
    counted = [batch for batch in evidence.batches if batch.rows and _COPIES in batch.values]
    return f"{seen((b.get(_COPIES) / b.rows for b in counted), 'share')} duplicates"


CHECK = learned(
    "duplicates",
    "integrity",
    "The share of rows that copy another in every column.",
    _examine,
    _why,
    scope="table",
    needs=lambda case: [_COPIES],
    candidates=lambda evidence: [_COPIES],
    subject="copies",
)
