"""A batch's profile, and functions that pool several profiles into one distribution."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from math import inf, nextafter
from typing import Any, Literal

from sidecheck.measures.measure import QUANTILES, Measure

Kind = Literal["integer", "decimal", "text", "boolean", "timestamp"]
Role = Literal["identifier", "category", "measure", "text", "clock", "counter", "empty"]
NUMBERS = ("integer", "decimal")
_POSITION = {level: index for index, level in enumerate(QUANTILES)}


@dataclass(frozen=True)
class Summary:
    """The shape of a column's values, without its nulls and infinities."""

    size: int
    distinct: int
    traits: dict[str, float]
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    quantiles: list[float] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # the most frequent values first

    @cached_property
    def complete(self) -> bool:
        return len(self.counts) == self.distinct

    @cached_property
    def ends(self) -> tuple[float, float]:
        assert self.min is not None
        assert self.max is not None
        return self.min, self.max

    @cached_property
    def points(self) -> Any:
        """The values at which the cumulative distribution changes slope, in ascending order."""
        import numpy as np

        if self.complete:
            return np.array(sorted(map(float, self.counts)))
        return np.array([self.ends[0], *self.quantiles, self.ends[1]])

    @cached_property
    def _steps(self) -> tuple[Any, ...]:
        """The cumulative distribution as linear pieces, below, between and above the points.

        Returns four arrays: each piece's start, its width, the share at its start, and its rise.
        """
        import numpy as np

        points = self.points
        if self.complete:
            counts = [self.counts[label] / self.size for label in sorted(self.counts, key=float)]
            zeros, levels = np.zeros(len(points) + 1), np.array([0, *accumulate(counts[:-1]), 1])
            return zeros, zeros + 1, levels, zeros
        levels = np.array([0, *QUANTILES, 1])
        widths, rises = points[1:] - points[:-1], levels[1:] - levels[:-1]
        beside = np.convolve(widths, (1, 0, 1), "same")
        # A piece that is far wider than its neighbours is the gap between two modes, and holds no
        # values.
        is_gap = (widths > 20 * beside) & (beside > 0)
        shares, rises = levels[:-1] + is_gap * rises / 2, rises * ~is_gap
        return (
            np.concatenate(([0], points[:-1], [0])),
            np.concatenate(([1], widths, [1])),
            np.concatenate(([0], shares, [1])),
            np.concatenate(([0], rises, [0])),
        )

    def quantile(self, level: float) -> float:
        return self.quantiles[_POSITION[level]]

    def quantiles_between(self, first: float, last: float) -> list[float]:
        return self.quantiles[_POSITION[first] : _POSITION[last] + 1]

    def share_outside(self, low: float | None, high: float | None) -> float:
        """The estimated share of values outside the bounds. It is 0 only if none lies outside."""
        least, most = self.ends
        outside = 0.0
        if low is not None and least < low:
            outside += max(self.share_up_to(nextafter(low, -inf)), 1 / self.size)
        if high is not None and most > high:
            outside += max(1 - self.share_up_to(high), 1 / self.size)
        return float(min(outside, 1))

    def share_up_to(self, values: Any) -> Any:
        """The share of values at or below each given value: the cumulative distribution function."""
        step = self.points.searchsorted(values, "right")
        starts, widths, shares, rises = self._steps
        return shares[step] + (values - starts[step]) / widths[step] * rises[step]


@dataclass(frozen=True)
class Column:
    kind: Kind
    stored: Kind | None  # the source's own type; None in a format that has no types
    nulls: int
    unreadable: int = 0
    infinite: int = 0
    summary: Summary | None = None
    zone: str | None = None  # the time zone, if the times have one; they are measured in UTC
    unit: str | None = None  # the unit of a duration, or of epoch numbers that were read as times


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: dict[str, Column]
    values: dict[Measure, Any] = field(default_factory=dict)
    errors: dict[Measure, str] = field(default_factory=dict)  # why a measure has no value
    fingerprint: str = ""
    sampled: int | None = None
    repeated_names: list[str] = field(default_factory=list)
    form: dict[str, str] = field(default_factory=dict)  # how the file was written
    rejected: list[str] = field(default_factory=list)  # lines that could not be read as rows

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {name: column.summary for name, column in self.columns.items() if column.summary}

    def get(self, measure: Measure) -> Any:
        return self.values.get(measure)

    def to_dict(self) -> dict[str, Any]:
        """The profile as it is stored, without the measures that are needed only for the verdict.

        Their arguments may hold values from the data.
        """
        columns = {
            name: plain(column) | {"summary": column.summary and plain(column.summary)}
            for name, column in self.columns.items()
        }
        values = [[m.name, m.columns, v] for m, v in self.values.items() if _is_kept(m)]
        return plain(self) | {"columns": columns, "values": values, "errors": {}}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Profile":
        columns = {
            name: Column(**column | {"summary": column["summary"] and Summary(**column["summary"])})
            for name, column in fields["columns"].items()
        }
        values = {Measure(name, tuple(of)): value for name, of, value in fields["values"]}
        known = {name: fields[name] for name in fields.keys() & cls.__dataclass_fields__.keys()}
        return replace(cls(**known), columns=columns, values=values)


def _is_kept(measure: Measure) -> bool:
    passing = ("by_segment", "mean", "exact_times", "latest_times")
    return not measure.args and measure.name not in passing


def plain(record: Any) -> dict[str, Any]:
    """A dataclass's fields as a dict, without its cached properties."""
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def family(kind: Kind) -> str:
    return "number" if kind in NUMBERS else kind


def summaries_of(profiles: Iterable[Profile], column: str) -> list[Summary]:
    """A column's summaries, from the profiles in which it has its latest type."""
    found = [profile.columns[column] for profile in profiles if column in profile.summaries]
    return [c.summary for c in found if c.summary and family(c.kind) == family(found[-1].kind)]


def time_column_of(profile: Profile) -> str | None:
    """Guess the column of event times: the well-filled time column with the shortest span.

    A column such as a birth date spans far longer.
    """
    spans = {
        name: (summary.distinct == 1, summary.quantile(0.95) - summary.quantile(0.05))
        for name, summary in profile.summaries.items()
        if profile.columns[name].kind == "timestamp"
        and summary.quantiles
        and profile.columns[name].nulls <= profile.rows / 10
    }
    return min(spans, key=lambda name: spans[name], default=None)


def pool(summaries: Sequence[Summary]) -> Summary:
    if len(summaries) == 1:
        return summaries[0]
    size = sum(summary.size for summary in summaries)
    counts: Counter[str] = Counter()
    for summary in summaries:
        counts.update(summary.counts)
    complete = all(summary.complete for summary in summaries)
    distinct = len(counts) if complete else max(len(counts) + 1, *(s.distinct for s in summaries))
    names = dict.fromkeys(name for summary in summaries for name in summary.traits)
    traits = {
        name: round(sum(s.size * s.traits.get(name, 0) for s in summaries) / size, 9)
        for name in names
    }
    numeric = [summary for summary in summaries if summary.quantiles]
    if not numeric:
        return Summary(size, distinct, traits, counts=dict(counts.most_common()))
    import numpy as np

    points = np.unique([summary.quantiles for summary in numeric])
    rows = sum(summary.size * summary.share_up_to(points) for summary in numeric)
    places = np.searchsorted(rows, np.multiply(QUANTILES, size))
    return Summary(
        size,
        distinct,
        traits,
        min(summary.ends[0] for summary in numeric),
        max(summary.ends[1] for summary in numeric),
        sum(summary.size * (summary.mean or 0) for summary in numeric) / size,
        points.take(places, mode="clip").tolist(),
        dict(counts.most_common()) if complete else {},
    )


def pool_column(profiles: Sequence[Profile], name: str) -> Column:
    """The column's latest type, with the nulls and the distribution of all these batches."""
    columns = [profile.columns[name] for profile in profiles]
    summaries = summaries_of(profiles, name)
    latest = next((column for column in reversed(columns) if column.summary), columns[-1])
    nulls = sum(column.nulls for column in columns)
    return replace(latest, nulls=nulls, summary=pool(summaries) if summaries else None)


def shares(first: Summary, second: Summary, bins: int = 10) -> dict[str, tuple[float, float]]:
    """Both distributions over the same labels, or over bins that split the first evenly."""
    if not first.quantiles or (first.complete and second.complete and first.distinct <= 2 * bins):
        labels = dict.fromkeys([*first.counts, *second.counts])
        found = {
            label: (
                first.counts.get(label, 0) / first.size,
                second.counts.get(label, 0) / second.size,
            )
            for label in (sorted(labels, key=float) if first.quantiles else labels)
        }
        rest = [1 - sum(side) for side in zip(*found.values(), strict=True)]
        return found | ({"(other)": (rest[0], rest[1])} if rest and max(rest) > 1e-9 else {})
    edges = sorted({first.quantile(n / bins) for n in range(1, bins)})
    upto = [
        (0.0, 0.0),
        *zip(*(side.share_up_to(edges).tolist() for side in (first, second)), strict=True),
        (1.0, 1.0),
    ]
    names = [*(f"≤ {edge!r}" for edge in edges), f"> {edges[-1]!r}"]
    return {
        name: (high[0] - low[0], high[1] - low[1])
        for name, low, high in zip(names, upto, upto[1:], strict=False)
    }
