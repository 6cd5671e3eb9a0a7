import numpy as np

from sidecheck.checks.check import Case, Evidence, Examined, Limits
from sidecheck.checks.signals import is_news, learned, seen, share_of
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile, measure
from sidecheck.reports import Finding, say


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    limits, says = case.settings.limits, say("null_share.nulls")
    nulls, rows = profile.columns[case.column].nulls, profile.rows
    yield share_of(
        "nulls",
        nulls,
        rows,
        models.defects("nulls"),
        measure.null(case.column),
        says=says,
        limits=limits,
    )
    # The band adapts to a slow rise, so also compare with the oldest batches that are remembered.
    if limits or nulls / rows <= thresholds.DRIFT_NOTICE["linf"]:
        return
    shares = np.append(case.past("nulls"), nulls / rows)
    most = shares[: thresholds.RECENT // 2].max()
    if is_news(shares - most, thresholds.DRIFT_NOTICE["linf"]):
        yield case.finding("notice", say("null_share.crept", now=shares[-1], before=most))


def _why(evidence: Evidence) -> str:
    batches = [b for b in evidence.batches if b.rows and evidence.column in b.columns]
    shares = seen((b.columns[evidence.column].nulls / b.rows for b in batches), "share")
    return {"0%": "never null", "100%": "always null"}.get(shares, f"{shares} null")


def _blind_spot(finding: Finding) -> str | None:
    limits = [reading.high for reading in finding.readings if reading.unit == "share"]
    is_wide = limits and (limits[0] or 0) >= thresholds.BLIND_NULLS
    return "it is so often null that it could go all null, or nearly, and pass" if is_wide else None


CHECK = learned(
    "null_share",
    "completeness",
    "No more values than usual are null.",
    _examine,
    _why,
    needs=lambda case: (),
    needs_values=False,
    cause="nulls",
    blind_spot=_blind_spot,
)
