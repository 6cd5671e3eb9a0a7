from collections.abc import Callable, Mapping, Sequence
from math import exp, sqrt
from statistics import median

import numpy as np

from sidecheck.checks.check import Case, Evidence, Examined, Limits, Signal
from sidecheck.checks.signals import fact, learned, log_spread, share_of
from sidecheck.detection import Series, models, thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.measure import Segment
from sidecheck.reports import Reading, say

_SPREADS = (0.1, 0.3)  # limits on the log spread, so that a factor of ten always matters
_FURTHEST = {
    kind: models.ratio(kind, "up")._replace(is_defect=True)
    for kind in ("small segment", "tiny segment")
}


def _wanted(column: str, segments: Sequence[str]) -> list[Measure]:
    return [measure.by_segment(segment, column) for segment in segments if segment != column]


def _noise(case: Case[Limits]) -> float:
    """The log spread of a column's values.

    After an accepted change it is estimated from all quantiles, since a change to some rows moves
    every segment but not the quartiles.
    """
    usual = case.setup.reference.get(case.column)
    is_changed = any(rule.column == case.column for rule in case.history.normal_since)
    if not (is_changed and usual and usual.quantiles):
        return log_spread(usual)
    shares = np.linspace(0.005, 0.995, 100)
    sizes = np.abs(np.interp(shares, measure.QUANTILES, usual.quantiles))
    return max(log_spread(usual), float(np.log(sizes[sizes > 0]).std()) if sizes.any() else 0)


def _rows_of(by: str, label: str) -> Callable[[Reading], Measure]:
    return lambda _: measure.among(by, [label])


def _sizes(case: Case[Limits], by: str, parts: Mapping[str, Segment], noise: float) -> Examined:
    logs = {
        x: p.log_size or 0 for x, p in parts.items() if p.nonzero >= thresholds.SMALLEST_SEGMENT
    }
    if len(logs) < 2:
        return
    furthest = dict.fromkeys(_FURTHEST, (-1.0, ""))
    sizeable = [
        own for label, own in logs.items() if parts[label].nonzero >= thresholds.SEGMENT_ROWS
    ]
    ordered = sorted(sizeable if len(sizeable) > 1 else logs.values())
    middle, without_top, without_bottom = map(median, (ordered, ordered[:-1], ordered[1:]))
    unit = min(max(noise, _SPREADS[0]), _SPREADS[1])
    model = models.ratio("segment", noise=noise)._replace(unit=unit, is_defect=True)
    says = say("segments.against the rest", by=by)
    for label, own in logs.items():
        distance = own - (without_top if own > middle else without_bottom)
        rows = parts[label].nonzero
        if (by, label) in case.setup.large_segments:
            yield Signal(
                "against the rest",
                exp(distance),
                rows,
                model,
                _rows_of(by, label),
                case.settings.limits,
                (by, label),
                says=says,
            )
        else:
            kind = "small segment" if rows >= thresholds.SEGMENT_ROWS else "tiny segment"
            sure = max(0, abs(distance) - thresholds.SURE_ERRORS * noise / sqrt(rows))
            furthest[kind] = max(furthest[kind], (sure, label))
    for name, (kind, (distance, label)) in zip(
        ("furthest", "furthest tiny"), furthest.items(), strict=True
    ):
        if distance >= 0:
            yield Signal(
                f"{name} {by}",
                exp(distance),
                model=_FURTHEST[kind],
                suspects=_rows_of(by, label),
                limits=case.settings.limits,
                says=say("segments.furthest", by=by),
            )


def _emptied(parts: Mapping[str, Segment], has: Callable[[Segment], int]) -> list[str]:
    """The segments without any value, if most other rows have one and chance cannot explain it."""
    empty = [label for label, part in parts.items() if not has(part)]
    if len(empty) in (0, len(parts)):
        return []
    others = sum(map(has, parts.values())) / sum(p.rows for p in parts.values() if has(p))
    sure = [label for label in empty if (1 - others) ** parts[label].rows < thresholds.BY_CHANCE]
    return sure if others > 0.5 else []


def _is_patchy(parts: Mapping[str, Segment]) -> bool:
    """Whether a segment has lost many of its values but not all, like a sensor that drops out."""
    filled = sorted(part.filled / part.rows for part in parts.values() if part.filled)
    return bool(filled) and median(filled) - filled[0] > thresholds.PATCHY


def _has_outages(case: Case[Limits], by: str) -> bool:
    """Whether any column has been patchy in these segments. If so, any other column may drop out too."""
    own = (Series(case.rule.check, name, f"patchy {by}") for name in case.setup.measures)
    return any(map(case.history.knows, own))


def _newly_empty(case: Case[Limits], profile: Profile) -> float:
    """The share of nulls and zeros beyond the usual. A segment that was always empty adds none."""
    shares = []
    for summary, rows in (
        (profile.summaries.get(case.column), profile.sampled or profile.rows),
        (case.setup.reference.get(case.column), case.setup.reference_rows),
    ):
        shares.append(summary.size * (1 - summary.traits.get("zero", 0)) / rows if summary else 0)
    return max(0, shares[1] - shares[0])


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    summary, usual = profile.summaries.get(case.column), case.setup.reference.get(case.column)
    # Ratios mean nothing while a level drifts across zero, or among a few small counts.
    negative = max(s.traits.get("negative", 0) if s else 1 for s in (summary, usual))
    is_amount = (
        usual is not None
        and usual.distinct > thresholds.FEW_VALUES
        and usual.traits.get("zero", 0) < 0.5
    )
    newly: list[tuple[int, str, str]] = []
    noise = _noise(case) if is_amount and negative < thresholds.FEW_NEGATIVES else None
    is_filled = usual is not None and 2 * usual.size > case.setup.reference_rows
    taken = [m for m in _wanted(case.column, case.setup.segments) if m in profile.values]
    for wanted in taken:
        by, parts = wanted.columns[0], profile.get(wanted)
        if noise is not None:
            yield from _sizes(case, by, parts, noise)
        if all(part.nonzero == part.rows for part in parts.values()):
            continue  # the rest is about nulls and zeros
        if _is_patchy(parts):
            yield fact(f"patchy {by}")
        nulls = _emptied(parts, lambda part: part.filled) if is_filled else []
        zeros = _emptied(parts, lambda part: part.nonzero) if is_amount and is_filled else []
        for label in dict.fromkeys([*nulls, *zeros]):
            yield fact("empty", segment=(by, label))
            is_known = case.history.knows(case.series("empty", (by, label)))
            if not is_known and not (parts[label].filled == 0 and _has_outages(case, by)):
                newly.append((parts[label].rows, by, label))
    if taken:
        rows, by, label = max(newly, default=(0, "", ""))
        says, size = say("segments.emptied", by=by), profile.sampled or profile.rows
        rows = min(rows, round(size * _newly_empty(case, profile)))
        suspects = measure.among(by, [label])
        yield share_of(
            "emptied",
            rows,
            size,
            models.defects("emptied"),
            suspects,
            says=says,
            cause="placeholder",
        )


def _candidates(evidence: Evidence) -> list[Measure]:
    varies = any(summary.distinct > 1 for summary in evidence.summaries)
    suits = varies and evidence.column in evidence.setup.measures[: thresholds.SEGMENTED_COLUMNS]
    return _wanted(evidence.column, evidence.setup.segments) if suits else []


CHECK = learned(
    "segments",
    "accuracy",
    "Each segment, such as a country or a sensor, keeps its level against the others, and has values.",
    _examine,
    lambda evidence: "" if _candidates(evidence) else None,
    needs=lambda case: [measure.summary(case.column), *_wanted(case.column, case.setup.segments)],
    candidates=_candidates,
    cause="level",
)
