"""The census of a log: its row count and column totals for each day, from one grouped query."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sidecheck.measures.measure import Measure
from sidecheck.periods import Period, Schedule


@dataclass(frozen=True)
class Tally:
    rows: int = 0
    totals: Mapping[str, float] = field(default_factory=dict)  # by column
    # Sums of absolute values. They give the scale against which a change in a total near 0 is judged.
    sizes: Mapping[str, float] = field(default_factory=dict, compare=False)

    def without(self, columns: Collection[str]) -> "Tally":
        return Tally(self.rows, {n: total for n, total in self.totals.items() if n not in columns})


def added(tallies: Iterable[Tally]) -> Tally:
    rows, totals, sizes = 0, dict[str, float](), dict[str, float]()
    for tally in tallies:
        rows += tally.rows
        for name, total in tally.totals.items():
            totals[name] = totals.get(name, 0) + total
        for name, size in tally.sizes.items():
            sizes[name] = sizes.get(name, 0) + size
    return Tally(rows, totals, sizes)


@dataclass(frozen=True)
class Repeats:
    """The rows of a whole table whose key another row has too."""

    rows: Mapping[datetime, int] = field(default_factory=dict)  # by the period of the last copy
    across: int = 0  # the repeated rows whose copies lie in different periods
    # Repeated values of a single-column key. They are used to find the rows, and are never stored.
    values: Sequence[str] = ()


@dataclass(frozen=True)
class Census:
    days: Mapping[datetime, Tally]  # only days that have rows, oldest first
    undated: int
    latest: Mapping[str, Mapping[datetime, datetime]]  # each day's latest time, by time column
    repeats: Mapping[Measure, Repeats]

    @property
    def rows(self) -> int:
        return self.undated + sum(tally.rows for tally in self.days.values())

    def by_period(self, schedule: Schedule) -> dict[datetime, Tally]:
        """The daily tallies summed by period. The schedule's periods must be a day or longer."""
        if schedule.every == "day":
            return dict(self.days)
        parts: dict[datetime, list[Tally]] = {}
        for day, tally in self.days.items():
            parts.setdefault(schedule.containing(day).start, []).append(tally)
        return {start: added(tallies) for start, tallies in parts.items()}

    def last_time(self, column: str, until: Period) -> datetime | None:
        """The column's latest time among the rows that are dated up to this period."""
        times = self.latest.get(column, {})
        return max((time for day, time in times.items() if day < until.end), default=None)
