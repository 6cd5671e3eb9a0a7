"""Numbers across a contract's batches."""

from collections.abc import Sequence

from sidecheck.checks import CHECKS
from sidecheck.detection import Series
from sidecheck.measures import Column, Profile
from sidecheck.periods import Period
from sidecheck.reports import Finding, Reading
from sidecheck.store import Store, readings
from sidecheck.store.batches import Attempt
from sidecheck.store.readings import Trend


def key_of(finding: Finding, reading: Reading) -> Series:
    return Series(*finding.key, reading.name, reading.segment)


def title(key: Series) -> str:
    segment = f" ({key.segment[0]} {key.segment[1]})" if key.segment else ""
    return f"{key.check}: {key.signal}{segment}"


def charted(store: Store, batches: Sequence[Attempt]) -> list[Series]:
    return sorted(
        readings.series_of(store, batches), key=lambda key: (key.column or "", title(key))
    )


def trend(store: Store, batches: Sequence[Attempt], key: Series) -> Trend:
    return readings.trends(store, batches, key.__eq__)[key]


def drift(store: Store, batches: Sequence[Attempt]) -> dict[str, Trend]:
    """By column, the furthest from its baseline first."""
    found = readings.trends(
        store, batches, lambda key: key.check in CHECKS and CHECKS[key.check].is_distance
    )
    ranked = sorted(found, key=lambda key: -sum(map(severity, found[key].values())))
    return {key.column: found[key] for key in ranked if key.column is not None}


def severity(drift: Reading) -> float:
    """The distance as a share of its limit, so that different distances can be compared."""
    return drift.value / drift.high if drift.high else float(drift.value > 0)


def profile(store: Store, batch: Attempt) -> Profile | None:
    return readings.profiles(store, [batch]).get(batch.period)


def column(store: Store, batches: Sequence[Attempt], name: str) -> dict[Period, Column]:
    found = readings.profiles(store, batches, only=name)
    return {period: own.columns[name] for period, own in found.items() if name in own.columns}
