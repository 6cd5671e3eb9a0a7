"""The pieces that many checks are made of."""

from collections.abc import Callable, Iterable, Iterator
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
from sidecheck.detection import Model, models, thresholds
from sidecheck.detection.history import Numbers
from sidecheck.detection.thresholds import Margin
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.measures.marks import is_mark
from sidecheck.reports import Dimension, Finding, Reading, words

DEFECT = models.faults(thresholds.DEFECT)
TELLTALE = models.faults(thresholds.TELLTALE)
_SINGULAR = {"are": "is", "do": "does", "cannot": "cannot"}


def share_of(
    name: str,
    count: float,
    size: float,
    model: Model | None,
    says: str,
    rows: Measure | None,
    **more: Any,
) -> Signal:
    return Signal(name, count / size, size, model, says, lambda _: rows, unit="share", **more)


def trait_share(
    column: str, summary: Summary, trait: str, model: Model | None, says: str, **more: Any
) -> Signal:
    def suspects(reading: Reading) -> Measure:
        return measure.trait(column, trait, reading.is_above)

    value = summary.traits.get(trait, 0)
    return Signal(trait, value, summary.size, model, says, suspects, unit="share", **more)


def fact(name: str, value: float = 1, segment: tuple[str, str] | None = None) -> Signal:
    return Signal(name, value, segment=segment, unit="fact")


def amount_model(past: Numbers, margin: Margin) -> Model:
    """For a number of unknown nature. One that keeps its sign varies by a factor."""
    if past.min() > 0 or past.max() < 0:
        return Model("ratio", margin, knee=float(abs(past).min()) / 100, of_mix=True)
    typical = float(abs(past[-thresholds.RECENT :]).mean())
    return models.level(thresholds.fixed(margin.floor * typical, margin.caution), of_mix=True)


def log_spread(summary: Summary | None) -> float:
    """The deviation of a column's logarithms, as far as its quartiles show it."""
    if summary is None or not summary.quantiles:
        return 1
    low, high = summary.quantile(0.25), summary.quantile(0.75)
    return log(high / low) / 1.35 if low > 0 else asinh(2)


def is_news(distances: Numbers, limit: float) -> bool:
    """A distance is told of once it has lasted, and again once it has grown by half the limit."""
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
    fault: str,
    rule: str,
    nulls: int = 0,
    model: Model = DEFECT,
) -> Iterator[Signal | Finding]:
    """Judge a rule that each row must keep. `fault` follows "3 rows", and `rule` says what holds.

    A pinned rule tolerates what it says. A fitted one learns how many strays are usual.
    A rule on the table says in `nulls` how many rows it skipped for their nulls.
    """
    if rows in profile.errors:
        yield case.finding("not checked", f"{rule}: {profile.errors[rows]}")
        return
    settings: Tolerant = case.settings
    count, size = profile.get(rows) or 0, profile.rows
    if settings.share_of == "values":
        size -= profile.columns[case.column].nulls if case.rule.column else nulls
    if count == 1:
        verb, _, rest = fault.partition(" ")
        fault = f"{_SINGULAR.get(verb, verb + 's')} {rest}"
    is_exact = case.rule.pinned or case.check.structural
    limits: Ends | None = (None, settings.tolerate) if is_exact else None
    name = f"rows that break {rule}" if case.check.many and is_exact else "rows at fault"
    says = f"{words.count(count, 'row')} ({{}}) {fault}"
    yield share_of(name, count, max(size, 1), model, says, rows, limits=limits)
    yield case.finding("passed", rule, count=count)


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
    """A check that needs no settings. `why` is None for a column that it does not suit."""

    def fit(evidence: Evidence) -> Fitted[Any]:
        if (reason := why(evidence)) is not None:
            yield more["settings"](), reason

    more.setdefault("settings", Limits)
    if more.setdefault("scope", "column") == "column":
        more.setdefault("needs", lambda case: [measure.summary(case.column)])
    return Check(name, dimension, about, examine=examine, fit=fit, learns=True, **more)


def renaming(*settings: str) -> Callable[[dict[str, Any], str, str], dict[str, Any]]:
    """For a check whose settings name a column, or list several."""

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


def label_list(labels: Iterable[str]) -> str:
    """Labels that may be named are, and the others are counted."""
    labels = list(labels)
    named = [words.quoted(label) for label in labels if not is_mark(label)]
    withheld = len(labels) - len(named)
    return words.listing(named + [words.count(withheld, "withheld value")] * (withheld > 0))
