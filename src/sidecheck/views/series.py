"""Numbers across a contract's batches."""

from collections.abc import Iterable, Mapping, Sequence

from sidecheck.checks import CHECKS, VOLUME
from sidecheck.detection import Series, thresholds
from sidecheck.measures import Column, Profile
from sidecheck.periods import Period
from sidecheck.reports import Reading
from sidecheck.reports.signal_names import signal_name
from sidecheck.store import Store, readings
from sidecheck.store.batches import Attempt
from sidecheck.store.readings import Trend


def title(key: Series) -> str:
    segment = f" ({key.segment[0]} {key.segment[1]})" if key.segment else ""
    check = f"{key.check} ({key.terms})" if key.terms else key.check
    return f"{check}: {key.signal}{segment}"


def subject(key: Series) -> str:
    """A chart's heading."""
    segment = f" for {key.segment[0]} {key.segment[1]}" if key.segment else ""
    terms = key.terms if key.terms != key.signal else None
    name = signal_name(key.check, key.signal).removeprefix("the ")
    return ": ".join(filter(None, [key.column, terms, name + segment]))


def charted(store: Store, batches: Sequence[Attempt]) -> list[Series]:
    return sorted(
        readings.series_of(store, batches), key=lambda key: (key.column or "", title(key))
    )


def most_telling(keys: Iterable[Series]) -> Series:
    """The series to show first, among those of one column or of the table."""

    def rank(key: Series) -> tuple[bool, bool, bool]:
        cause = CHECKS[key.check].cause if key.check in CHECKS else None
        return key.check == VOLUME.name, key.signal == "median", cause == "nulls"

    return max(keys, key=rank)


def trend(store: Store, batches: Sequence[Attempt], key: Series) -> Trend:
    return readings.trends(store, batches, key.__eq__)[key]


def why_no_band(key: Series, trend: Trend, batches: Sequence[Attempt]) -> str | None:
    """Why a series' last reading has no band, or None if it has one."""
    banded = [period for period, own in trend.items() if (own.low, own.high) != (None, None)]
    last = max(trend)
    if last in banded:
        return None
    is_a_metric = key.check in CHECKS and CHECKS[key.check].scope == "metric"
    passed = {batch.period for batch in batches if batch.status == "passed"}
    lessons = sum(period in passed and period < last for period in trend)
    if not banded and not is_a_metric:
        return "It has no band, since it is only kept for reference or has too short a past."
    if not banded and lessons < thresholds.LEAST_FOR_A_METRIC:
        return (
            f"It has no band yet, since that takes {thresholds.LEAST_FOR_A_METRIC} "
            "earlier values from batches that passed."
        )
    return f"It has no band for {last}, since too few periods of that kind have passed."


def leading_to(
    store: Store, around: Sequence[Attempt], shown: Attempt, wanted: Mapping[Series, Reading]
) -> dict[Series, Trend]:
    """The trends around a batch, with the `shown` attempt's readings even after a rerun."""
    found = readings.trends(store, around, wanted.__contains__)
    return {
        key: dict(sorted((found[key] | {shown.period: own}).items())) for key, own in wanted.items()
    }


def drift(store: Store, batches: Sequence[Attempt]) -> dict[str, Trend]:
    """Each column's drift, starting with the column that has been furthest from its baseline."""
    found = readings.trends(
        store, batches, lambda key: key.check in CHECKS and CHECKS[key.check].is_distance
    )
    ranked = sorted(found, key=lambda key: -max(map(severity, found[key].values())))
    return {key.column: found[key] for key in ranked if key.column is not None}


def severity(drift: Reading) -> float:
    """The distance as a share of its limit, so that different distances can be compared."""
    return drift.value / drift.high if drift.high else float(drift.value > 0)


def profile(store: Store, batch: Attempt) -> Profile | None:
    return readings.profiles(store, [batch]).get(batch.period)


def column(store: Store, batches: Sequence[Attempt], name: str) -> dict[Period, Column]:
    found = readings.profiles(store, batches, only=name)
    return {period: own.columns[name] for period, own in found.items() if name in own.columns}
