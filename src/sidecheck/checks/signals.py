"""The pieces that many checks are made of."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import asinh, log
from typing import Any

from sidecheck.checks.check import (
    Case,
    Check,
    Ends,
    Evidence,
    Examined,
    Fitted,
    Limits,
    Signal,
    Tolerant,
)
from sidecheck.detection import Model, Series, bands, models, thresholds
from sidecheck.detection.history import Numbers
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.measures.ledger import Audit, key_name
from sidecheck.reports import Dimension, Finding, Phrase, Reading, say, words

DEFECT = models.defects("defect")
TELLTALE = models.defects(bands.TELLTALE)


def share_of(
    name: str,
    count: float,
    size: float,
    model: Model | None,
    rows: Measure | None,
    **more: Any,
) -> Signal:
    return Signal(name, count / size, size, model, lambda _: rows, unit="share", **more)


def trait_share(
    column: str, summary: Summary, trait: str, model: Model | None, **more: Any
) -> Signal:
    def suspects(reading: Reading) -> Measure:
        return measure.trait(column, trait, reading.is_above)

    value = summary.traits.get(trait, 0)
    return Signal(trait, value, summary.size, model, suspects, unit="share", **more)


def fact(name: str, value: float = 1, segment: tuple[str, str] | None = None) -> Signal:
    return Signal(name, value, segment=segment, unit="fact")


def amount_model(
    case: Case[Any], key: Series, kind: str, floor: float | None = None
) -> Model | None:
    """A model for a number of unknown kind.

    One that keeps its sign is judged on a log scale. After an accepted change, the readings from
    before it still show how much the number varies, and whether it keeps its sign.
    """
    past, whole_past = case.history.past(key), case.history.whole_past(key)
    if not len(past) or len(whole_past) < thresholds.LEAST_FOR_A_METRIC:
        return None
    signs = whole_past[-max(len(past), thresholds.RECENT) :]
    if signs.min() > 0 or signs.max() < 0:
        return Model("ratio", kind, knee=float(abs(past).min()) / 100, floor=floor, of_mix=True)
    typical = float(abs(past[-thresholds.RECENT :]).mean())
    return Model("level", kind, unit=typical, floor=floor and floor * typical, of_mix=True)


def log_spread(summary: Summary | None) -> float:
    """The standard deviation of a column's logarithms, estimated from its quartiles."""
    if summary is None or not summary.quantiles:
        return 1
    low, high = summary.quantile(0.25), summary.quantile(0.75)
    return log(high / low) / 1.35 if low > 0 else asinh(2)


def has_a_tail(usual: Summary | None, is_upper: bool) -> bool:
    """Whether a column has a heavy tail on that side, as incomes do."""
    if usual is None or not usual.quantiles:
        return True
    middle, near, far = (
        usual.quantile(own if is_upper else round(1 - own, 3)) for own in (0.5, 0.9, 0.995)
    )
    return abs(far - middle) > thresholds.HEAVY_TAIL * abs(near - middle)


def main_mode(points: Sequence[float]) -> tuple[float, float]:
    """The range of the main mode among sorted values, or of all of them if no mode has most.

    Some rows in another unit, or a placeholder, lie beyond a gap, which must not count as spread.
    """
    middle, quarter = len(points) // 2, len(points) // 4
    # Start from the narrower quarter beside the median, since the gap may lie in the other.
    spans = [(middle - quarter, middle), (middle, min(middle + quarter, len(points) - 1))]
    first, last = min(spans, key=lambda span: points[span[1]] - points[span[0]])
    if points[first] == points[last]:
        return points[0], points[-1]
    while True:
        reach = thresholds.GAP * (points[last] - points[first])
        below, above = (
            bisect_left(points, points[first] - reach),
            bisect_right(points, points[last] + reach) - 1,
        )
        if (below, above) == (first, last):
            break
        first, last = below, above
    if last - first + 1 < len(points) / 2:
        return points[0], points[-1]
    return points[first], points[last]


def is_news(distances: Numbers, limit: float) -> bool:
    """Whether to report a distance.

    It is reported once it has lasted, and again each time it grows by half the limit.
    """
    if distances[-1] <= limit:
        return False
    *earlier, latest = (
        min(distances[max(0, end - thresholds.LASTING_DRIFT) : end].tolist())
        for end in range(1, len(distances) + 1)
    )
    return bool(latest > limit and latest // (limit / 2) > max(earlier, default=0) // (limit / 2))


def rows_at_fault(
    case: Case[Any],
    profile: Profile,
    rows: Measure,
    broken: Phrase,
    holds: Phrase,
    nulls: int = 0,
    model: Model = DEFECT,
) -> Iterator[Signal | Finding]:
    """Judge a rule that each row must keep.

    A pinned rule has a fixed tolerance, and a fitted one learns how many bad rows are usual. For a
    rule on the table, `nulls` is the number of rows that it skipped for their nulls.
    """
    if rows in profile.errors:
        yield case.finding("not checked", say("rule.error", rule=holds, error=profile.errors[rows]))
        return
    settings: Tolerant = case.settings
    count, size = profile.get(rows) or 0, profile.rows
    if settings.share_of == "values":
        size -= profile.columns[case.column].nulls if case.rule.column else nulls
    is_exact = case.rule.pinned or case.check.structural
    limits: Ends | None = (None, settings.tolerate) if is_exact else None
    says = broken.about(count=count)
    yield share_of("rows at fault", count, max(size, 1), model, rows, says=says, limits=limits)
    yield case.finding("passed", holds, count=count)


def repeated_keys(
    case: Case[Any], profile: Profile, key: Measure, nulls: int = 0
) -> Iterator[Signal | Finding]:
    """Judge a key. In a log, a row also breaks a table-wide key if another period has the same one."""
    audit: Audit | None = profile.get(measure.audit())
    name, facts = case.rule.check, {"key": key_name(key)}
    broken, holds = say(f"{name}.broken", **facts), say(f"{name}.holds", **facts)
    if audit and case.period and case.check.whole_key(case.rule) in audit.keys:
        holds = say(f"{name}.holds in all", **facts)
        count = audit.repeats(key).get(case.period.start, 0)
        if count > (profile.get(key) or 0):
            broken, key = say(f"{name}.broken in all", **facts), measure.repeats_in_table(key)
            profile = replace(profile, values={key: count})
    return rows_at_fault(case, profile, key, broken, holds, nulls, TELLTALE)


def without_audit(case: Case[Any], profile: Profile) -> Finding:
    """The "not checked" finding for a whole-table rule, if this check does not cover the table."""
    if error := profile.errors.get(measure.audit()):
        says = say("table.not counted", check=case.rule.check, error=error)
        return case.finding("not checked", says, of_table=True)
    audit = profile.get(measure.audit())
    why = "table.counted daily" if measure.audit() in profile.values else "table.no log"
    says = say("table.with the newest" if audit else why, check=case.rule.check)
    return case.finding("not checked", says, waiting=True, of_table=True)


def seen(values: Iterable[float], unit: str = "number") -> str:
    known = list(values)
    return words.between(min(known), max(known), unit) if known else ""


def learned(
    name: str,
    dimension: Dimension,
    about: str,
    examine: Callable[[Case[Limits], Profile], Examined],
    why: Callable[[Evidence], str | None] = lambda evidence: "",
    **more: Any,
) -> Check[Any]:
    """Define a check that needs no settings. `why` returns None for a column that it does not suit."""

    def fit(evidence: Evidence) -> Fitted[Any]:
        if (reason := why(evidence)) is not None:
            yield more["settings"](), reason

    more.setdefault("settings", Limits)
    if more.setdefault("scope", "column") == "column":
        more.setdefault("needs", lambda case: [measure.summary(case.column)])
    return Check(name, dimension, about, examine=examine, fit=fit, learns=True, **more)


def renaming(*settings: str) -> Callable[[dict[str, Any], str, str], dict[str, Any]]:
    """A `renamed` function for a check whose settings name a column, or list several."""

    def renamed(values: dict[str, Any], old: str, new: str) -> dict[str, Any]:
        changed = dict(values)
        for key in values.keys() & settings:
            if isinstance(values[key], list):
                changed[key] = [new if name == old else name for name in values[key]]
            elif values[key] == old:
                changed[key] = new
        return changed

    return renamed


def listed_values(values: Iterable[str | bool | float]) -> list[str]:
    """A contract's values, as the labels that the engines compare."""
    return [v if isinstance(v, str) else str(v).lower().removesuffix(".0") for v in values]
