"""The past of a contract's series: one row for each batch, and one column for each series."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidecheck.detection import thresholds
from sidecheck.periods import Every, Period
from sidecheck.reports import RuleId

Numbers = NDArray[Any]


class Series(NamedTuple):
    """One number of one contract, followed through time."""

    check: str
    column: str | None
    signal: str
    segment: tuple[str, str] | None = None  # a column, and one of its labels
    terms: str = ""  # the terms of its rule's id

    @classmethod
    def of(cls, rule: RuleId, signal: str, segment: tuple[str, str] | None = None) -> "Series":
        return cls(rule.check, rule.column, signal, segment, rule.terms)

    @property
    def rule(self) -> RuleId:
        return RuleId(self.check, self.column, self.terms)


@dataclass(frozen=True)
class Entry:
    """What is known of one batch beside its readings."""

    period: Period | None  # None for a reference batch that came without one
    failed: frozenset[RuleId] = frozenset()
    accepted: frozenset[RuleId] = frozenset()  # rules for which this batch starts a new normal
    is_slice: bool = False  # a time slice of one large batch, used in place of a history

    @property
    def start(self) -> datetime:
        return self.period.start if self.period else datetime.min

    @property
    def unaccepted(self) -> frozenset[RuleId]:
        return self.failed - self.accepted


def memory(every: Every | None = None) -> int:
    """The number of batches for which all series are remembered, and not only volumes and metrics."""
    return thresholds.HOURS_REMEMBERED if every == "hour" else thresholds.BATCHES_REMEMBERED


@dataclass(frozen=True)
class _Lookup:
    """Where each series is. Histories of the same series share one, as it is slow to build."""

    positions: dict[Series, int] = field(default_factory=dict)
    by_column: dict[str | None, list[Series]] = field(default_factory=dict)

    def with_series(self, new: Iterable[Series]) -> "_Lookup":
        positions = dict(self.positions)
        by_column = {column: list(own) for column, own in self.by_column.items()}
        for position, key in enumerate(new, len(positions)):
            positions[key] = position
            by_column.setdefault(key.column, []).append(key)
        return _Lookup(positions, by_column)


@dataclass(frozen=True, eq=False)
class History:
    entries: Sequence[Entry] = ()
    series: Sequence[Series] = ()
    values: Numbers = field(default_factory=lambda: np.empty((0, 0)))  # NaN where there is none
    # the number of rows behind each value
    sizes: Numbers = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def of(cls, entry: Entry, readings: Mapping[Series, tuple[float, float]]) -> "History":
        """One batch, from the value and the size of each reading."""
        numbers = np.array(list(readings.values()), dtype=float).reshape(1, -1, 2)
        return cls([entry], list(readings), numbers[:, :, 0], numbers[:, :, 1])

    def readings(self, row: int) -> dict[Series, tuple[float, float]]:
        pairs = zip(self.values[row].tolist(), self.sizes[row].tolist(), strict=True)
        return {
            key: pair for key, pair in zip(self.series, pairs, strict=True) if pair[0] == pair[0]
        }

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def _lookup(self) -> _Lookup:
        return _Lookup().with_series(self.series)

    @cached_property
    def index(self) -> dict[Series, int]:
        return self._lookup.positions

    @cached_property
    def batches(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.is_slice]

    def take(self, rows: Iterable[int]) -> "History":
        rows = list(rows)
        entries = [self.entries[row] for row in rows]
        return self._with_batches(entries, self.values[rows], self.sizes[rows])

    def _with_batches(self, entries: Sequence[Entry], values: Numbers, sizes: Numbers) -> "History":
        """Other batches of the same series, whose lookup tables are handed on."""
        other = History(entries, self.series, values, sizes)
        vars(other)["_lookup"] = self._lookup
        return other

    def last(self, count: int) -> "History":
        return self if len(self) <= count else self.take(range(len(self) - count, len(self)))

    @cached_property
    def with_rows(self) -> list[int]:
        """The positions of the batches that had rows. An empty day says nothing about a column."""
        own = self._lookup.by_column.get(None, ())
        volumes = [self.index[key] for key in own if key.signal == "rows" and not key.terms]
        return np.flatnonzero((self.values[:, volumes] != 0).all(axis=1)).tolist()

    def last_good(self, every: Every | None) -> list[int]:
        """The positions of old good batches, kept because a long fault has left few newer ones."""
        most = memory(every)
        good = [row for row in self.with_rows if not self.entries[row].failed]
        return [row for row in good[max(0, len(good) - most // 4) :] if row < len(self) - most]

    def having(self, is_wanted: Callable[[Entry], object]) -> "History":
        return self.take(row for row, entry in enumerate(self.entries) if is_wanted(entry))

    def before(self, period: Period) -> "History":
        return self.having(lambda entry: entry.start < period.start)

    def filled(self, more: "History") -> "History":
        """The history with more readings for its batches. They replace any that it already has."""
        rows = {entry.start: row for row, entry in enumerate(self.entries)}
        parts = [
            History.of(
                self.entries[rows[e.start]], self.readings(rows[e.start]) | more.readings(row)
            )
            for row, e in enumerate(more.entries)
            if e.start in rows
        ]
        return self.merged(*parts) if parts else self

    def mapped(self, change: Callable[[Series, float], tuple[Series, float | None]]) -> "History":
        """The history with `change` applied to each reading. A value of None drops the reading."""
        rows = []
        for row, entry in enumerate(self.entries):
            changed = (
                (change(key, value), size) for key, (value, size) in self.readings(row).items()
            )
            kept = {key: (value, size) for (key, value), size in changed if value is not None}
            rows.append(History.of(entry, kept))
        return History().merged(*rows)

    def renamed(self, names: Mapping[str, str], until: datetime = datetime.max) -> "History":
        """The history with columns renamed. Series that then share a key are merged."""
        if not names:
            return self
        if self.entries and self.entries[-1].start > until:
            earlier = self.having(lambda entry: entry.start <= until).renamed(names)
            return self.having(lambda entry: entry.start > until).merged(earlier)

        def renamed(key: Series) -> Series:
            segment = key.segment and (names.get(key.segment[0], key.segment[0]), key.segment[1])
            column = key.column and names.get(key.column, key.column)
            return key._replace(column=column, segment=segment)

        series = list(dict.fromkeys(map(renamed, self.series)))
        index = {key: position for position, key in enumerate(series)}
        targets = [index[renamed(key)] for key in self.series]
        values, sizes = np.full((2, len(series), len(self)), np.nan)
        np.fmax.at(values, targets, self.values.T)
        np.fmax.at(sizes, targets, self.sizes.T)

        def rules(keys: frozenset[RuleId]) -> frozenset[RuleId]:
            return frozenset(renamed(Series.of(key, "")).rule for key in keys)

        entries = [
            replace(e, failed=rules(e.failed), accepted=rules(e.accepted)) for e in self.entries
        ]
        return History(entries, series, values.T, sizes.T)

    def with_entries(self, entries: Iterable[Entry]) -> "History":
        return self._with_batches(list(entries), self.values, self.sizes)

    def merged(self, *others: "History") -> "History":
        """All batches, oldest first. Where two share a period, the later history's wins."""
        parts = (self, *others)
        series = list(dict.fromkeys(chain.from_iterable(part.series for part in parts)))
        index = {key: position for position, key in enumerate(series)}
        entries = [entry for part in parts for entry in part.entries]
        values, sizes = np.full((2, len(entries), len(series)), np.nan)
        first = 0
        for part in parts:
            columns = [index[key] for key in part.series]
            values[first : first + len(part), columns] = part.values
            sizes[first : first + len(part), columns] = part.sizes
            first += len(part)
        rows = {(entry.start, entry.is_slice): row for row, entry in enumerate(entries)}
        return History(entries, series, values, sizes).take(rows[key] for key in sorted(rows))

    def followed_by(
        self, entry: Entry, readings: Mapping[Series, tuple[float, float]]
    ) -> "History":
        """The history with one more batch at its end. This is much faster than `merged`."""
        new = [key for key in readings if key not in self.index]
        lookup = self._lookup.with_series(new) if new else self._lookup
        values, sizes = np.full((2, len(self) + 1, len(lookup.positions)), np.nan)
        values[:-1, : len(self.series)], sizes[:-1, : len(self.series)] = self.values, self.sizes
        if readings:
            positions = np.fromiter(map(lookup.positions.get, readings), int)
            values[-1, positions], sizes[-1, positions] = zip(*readings.values(), strict=True)
        longer = History([*self.entries, entry], [*self.series, *new], values, sizes)
        vars(longer)["_lookup"] = lookup
        return longer

    def of_rule(self, rule: RuleId) -> list[Series]:
        own = self._lookup.by_column.get(rule.column, ())
        return [key for key in own if key.check == rule.check and key.terms == rule.terms]

    def _affected(self, rules: Collection[RuleId]) -> list[Series]:
        """All series of the rules' columns. For a table rule, only its own series."""
        found: list[Series] = []
        for rule in rules:
            found += (
                self.of_rule(rule)
                if rule.column is None
                else self._lookup.by_column.get(rule.column, ())
            )
        return found

    @cached_property
    def learned(self) -> Numbers:
        """The values to learn from.

        A column's readings are NaN in any batch where one of its rules failed.
        """
        values = self.values.copy()
        for row, entry in enumerate(self.entries):
            if entry.failed:
                keys = self._affected(entry.unaccepted)
                if entry.accepted:
                    keys = [key for key in keys if key.rule not in entry.accepted]
                values[row, [self.index[key] for key in keys]] = np.nan
        return values

    @cached_property
    def accepted(self) -> NDArray[np.bool_]:
        """A mask of the readings at which an accepted change may have started a new normal."""
        marks = np.zeros(self.values.shape, dtype=bool)
        for row, entry in enumerate(self.entries):
            if entry.accepted:
                marks[row, [self.index[key] for key in self._affected(entry.accepted)]] = True
        return marks

    @cached_property
    def _ages(self) -> list[float]:
        """For each series, how many batches ago it last had a good reading."""
        ages = np.arange(len(self), 0, -1.0)[:, None]
        newest = np.where(np.isnan(self.learned), np.inf, ages).min(axis=0, initial=np.inf)
        return list(newest.tolist())

    def knows(self, key: Series, within: float = 1e9) -> bool:
        return key in self.index and self._ages[self.index[key]] <= within

    def lessons(self, rule: RuleId) -> int:
        """The number of batches from which a rule has learned."""
        own = self.learned[:, [self.index[key] for key in self.of_rule(rule)]]
        return int((~np.isnan(own)).any(axis=1).sum())

    def whole_past(self, key: Series) -> Numbers:
        """A series' good readings, including those before an accepted change."""
        values = self.learned[:, self.index[key]] if key in self.index else np.empty(0)
        return values[~np.isnan(values)]

    def past(self, key: Series) -> Numbers:
        """A series' good readings since its rule's last accepted change."""
        if (position := self.index.get(key)) is None:
            return np.empty(0)
        since = self.normal_since.get(key.rule, 0) if self.normal_since else 0
        values = self.learned[since:, position]
        return np.asarray(values[values == values])

    def last_learned(self, keys: Sequence[Series]) -> tuple[int, Numbers]:
        """How many batches ago these series last had good readings, and their values and sizes then."""
        if not all(key in self.index and self.knows(key) for key in keys):
            return 1, np.zeros((2, len(keys)))
        positions = [self.index[key] for key in keys]
        age = int(self._ages[positions[0]])
        return age, np.nan_to_num([self.values[-age, positions], self.sizes[-age, positions]])

    def usual_and_accepted(self, key: Series) -> tuple[list[float], list[float]]:
        """A series' readings in the batches that its rule passed, and in those that were accepted."""
        usual, accepted = list[float](), list[float]()
        values = self.learned[:, self.index[key]].tolist() if key in self.index else []
        for entry, value in zip(self.entries, values, strict=False):
            if value == value:
                (accepted if key.rule in entry.accepted else usual).append(value)
        return usual, accepted

    @cached_property
    def normal_since(self) -> dict[RuleId, int]:
        return {rule: row for row, entry in enumerate(self.entries) for rule in entry.accepted}
