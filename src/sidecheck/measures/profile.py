"""The numbers that stand for one batch."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

from sidecheck.measures.measure import QUANTILES, Measure, taken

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
    def _steps(self) -> tuple[list[float], list[float]]:
        if not self.complete:
            return [self.ends[0], *self.quantiles, self.ends[1]], [0, *QUANTILES, 1]
        ordered = sorted((float(label), n / self.size) for label, n in self.counts.items())
        return [value for value, _ in ordered], list(accumulate(share for _, share in ordered))

    def quantile(self, level: float) -> float:
        return self.quantiles[_POSITION[level]]

    def share_up_to(self, value: float) -> float:
        """The share of values at or below `value`, read from the counts or between quantiles."""
        points, levels = self._steps
        above = bisect_right(points, value)
        if above in (0, len(points)):
            return float(above > 0)
        if self.complete:
            return levels[above - 1]
        width = points[above] - points[above - 1]
        beside = points[min(above + 1, len(points) - 1)] - points[max(above - 2, 0)] - width
        # A step far wider than those beside it is the gap between two humps, and holds nothing.
        part = 0.5 if width > 20 * beside > 0 else (value - points[above - 1]) / width
        return levels[above - 1] + part * (levels[above] - levels[above - 1])

    def without_values(self) -> "Summary":
        traits = {name: value for name, value in self.traits.items() if name != "digest"}
        return Summary(self.size, self.distinct, traits)


@dataclass(frozen=True)
class Column:
    kind: Kind
    stored: Kind | None  # the source's own type; None in a format that has no types
    nulls: int
    unreadable: int = 0
    infinite: int = 0
    summary: Summary | None = None


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: dict[str, Column]
    values: dict[str, Any] = field(default_factory=dict)  # by Measure.key
    errors: dict[str, str] = field(default_factory=dict)  # why a measure has no value
    fingerprint: str = ""
    sampled: int | None = None
    repeated_names: list[str] = field(default_factory=list)
    form: dict[str, str] = field(default_factory=dict)  # how the file was written
    rejected: list[str] = field(default_factory=list)  # lines that are no row of the table

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {name: column.summary for name, column in self.columns.items() if column.summary}

    @cached_property
    def pairs(self) -> dict[tuple[str, str], list[Measure]]:
        """Its measures of relations, by their name and each of their columns."""
        found: dict[tuple[str, str], list[Measure]] = {}
        for pair in (*taken(self.values, "correlation"), *taken(self.values, "conflicts")):
            for column in pair.columns:
                found.setdefault((pair.name, column), []).append(pair)
        return found

    def get(self, measure: Measure) -> Any:
        return self.values.get(measure.key)

    def to_dict(self) -> dict[str, Any]:
        def plain(record: Any) -> Any:
            return record and {name: getattr(record, name) for name in record.__dataclass_fields__}

        columns = self.columns.items()
        return plain(self) | {  # type: ignore[no-any-return]
            "columns": {name: plain(c) | {"summary": plain(c.summary)} for name, c in columns}
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Profile":
        columns = {
            name: Column(
                **{**column, "summary": column["summary"] and Summary(**column["summary"])}
            )
            for name, column in fields["columns"].items()
        }
        return cls(**{**fields, "columns": columns})
