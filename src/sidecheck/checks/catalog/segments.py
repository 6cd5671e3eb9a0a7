from collections.abc import Mapping, Sequence
from math import exp, sqrt
from statistics import median

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Setup, Signal
from sidecheck.checks.signals import fact, learned, log_spread, share_of
from sidecheck.detection import models, thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.measure import Segment

_MOST_COLUMNS = 40
_SURE = 3  # standard errors by which a small segment's distance is cut


def _wanted(column: str, segments: Sequence[str]) -> list[Measure]:
    return [measure.by_segment(segment, column) for segment in segments if segment != column]


def _large(setup: Setup) -> set[tuple[str, str]]:
    """The segments that get a series of their own, as many as a baseline has room for."""
    shares = {
        (name, label): count / setup.reference[name].size
        for name in setup.segments
        if name in setup.reference and setup.reference[name].complete
        for label, count in setup.reference[name].counts.items()
    }
    large = [key for key, share in shares.items() if share >= thresholds.SEGMENT_SHARE]
    return set(large[: thresholds.SEGMENT_SERIES // max(1, len(setup.measures[:_MOST_COLUMNS]))])


def _sizes(case: Case[Limits], by: str, parts: Mapping[str, Segment], noise: float) -> Examined:
    logs = {x: p.log_size or 0 for x, p in parts.items() if p.nonzero >= thresholds.SEGMENT_ROWS}
    if len(logs) < 2:
        return
    large, furthest = _large(case.setup), (-1.0, "")
    for label, own in logs.items():
        distance = own - median(size for other, size in logs.items() if other != label)
        rows = parts[label].nonzero
        if (by, label) in large:
            says = f"one {by}'s values are {{}} times the others'"
            model, suspects = models.ratio(noise=noise), measure.among(by, [label])
            yield Signal(
                "against the rest",
                exp(distance),
                rows,
                model,
                says,
                lambda _, s=suspects: s,  # type: ignore[misc]
                case.settings.limits,
                (by, label),
            )
        else:
            furthest = max(furthest, (max(0, abs(distance) - _SURE * noise / sqrt(rows)), label))
    if furthest[0] >= 0:
        says = f"one {by}'s values are at least {{}} times larger or smaller than the others'"
        model = models.ratio("up", thresholds.SMALL_SEGMENT_FLOOR)
        outermost, limits = measure.among(by, [furthest[1]]), case.settings.limits
        yield Signal(
            f"furthest {by}", exp(furthest[0]), 1, model, says, lambda _: outermost, limits
        )


def _emptied(parts: Mapping[str, Segment]) -> list[str]:
    """The segments that hold only nulls and zeros, where chance cannot explain it."""
    rows, values = (sum(getattr(part, n) for part in parts.values()) for n in ("rows", "nonzero"))
    return [
        label
        for label, part in parts.items()
        if values and not part.nonzero
        if (1 - values / (rows - part.rows)) ** part.rows < thresholds.BY_CHANCE
    ]


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary, usual = profile.summaries.get(case.column), case.setup.reference.get(case.column)
    # Ratios mean nothing while a level drifts across zero.
    keeps_sign = all(
        s and s.traits.get("negative", 0) < thresholds.FEW_NEGATIVES for s in (summary, usual)
    )
    newly: list[tuple[int, str, str]] = []
    taken = [m for m in _wanted(case.column, case.setup.segments) if m in profile.values]
    for wanted in taken:
        by, parts = wanted.columns[0], profile.get(wanted)
        if keeps_sign:
            yield from _sizes(case, by, parts, log_spread(usual))
        for label in _emptied(parts):
            yield fact("empty", segment=(by, label))
            if not case.history.knows(case.series("empty", (by, label))):
                newly.append((parts[label].rows, by, label))
    if taken:
        rows, by, label = max(newly, default=(0, "", ""))
        says = f"it is null or 0 throughout one {by}, which is {{}} of rows"
        model, suspects = models.share("up", thresholds.DEFECT), measure.among(by, [label])
        yield share_of("emptied", rows, profile.sampled or profile.rows, model, says, suspects)


def _candidates(evidence: Evidence) -> list[Measure]:
    varies = any(summary.distinct > 1 for summary in evidence.summaries)
    suits = varies and evidence.column in evidence.setup.measures[:_MOST_COLUMNS]
    return _wanted(evidence.column, evidence.setup.segments) if suits else []


CHECK = learned(
    "segments",
    "accuracy",
    "Each segment, such as a country or a sensor, keeps its level against the others, and has values.",
    _examine,
    lambda evidence: "" if _candidates(evidence) else None,
    needs=lambda case: [measure.summary(case.column), *_wanted(case.column, case.setup.segments)],
    candidates=_candidates,
)
