"""The earlier batches that a rule learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from sidecheck.measures import Profile, Summary
from sidecheck.periods import Period
from sidecheck.reports import RuleKey

WINDOW = 120
ENOUGH = 8


def day_number(moment: datetime) -> float:
    return (moment - datetime.min) / timedelta(days=1) + 1


@dataclass(frozen=True)
class Observation:
    period: Period | None  # None for a reference batch that came without one
    profile: Profile
    failed: frozenset[RuleKey] = frozenset()  # these rules do not learn from it
    accepted: frozenset[RuleKey] = frozenset()  # for these, it starts a new normal
    is_slice: bool = False
    readings: dict[str, float | None] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @property
    def start(self) -> datetime:
        return self.period.start if self.period else datetime.min

    @cached_property
    def time(self) -> float:
        """Its place in a series, or 0 if it has none."""
        return day_number(self.start) if self.period and not self.is_slice else 0


def choose(
    baseline: Sequence[Observation], recorded: Sequence[Observation], period: Period
) -> list[Observation]:
    """Earlier periods only. Where those are few, the rest of the baseline stands in for them.

    A batch is its own reference only where the baseline holds nothing else, or it was accepted.
    """
    batches = {seen.start: seen for seen in (*recorded, *baseline) if not seen.is_slice}
    earlier = [seen for start, seen in batches.items() if start < period.start]
    if len(earlier) < ENOUGH:
        lone = sum(not seen.is_slice for seen in baseline) == 1
        earlier += [
            seen
            for seen in baseline
            if seen.is_slice or seen.start > period.start or (lone and seen.start == period.start)
        ]
    own = batches.get(period.start)
    if own and own.accepted and own not in earlier:
        earlier.append(own)
    return sorted(earlier, key=lambda seen: seen.start)[-WINDOW:]


def since_accepted(history: Sequence[Observation], key: RuleKey) -> Sequence[Observation]:
    starts = [index for index, seen in enumerate(history) if key in seen.accepted]
    return history[max(starts, default=0) :]


@dataclass(frozen=True)
class Digest:
    """What all of a report's rules would otherwise each work out from the same history."""

    failed: frozenset[RuleKey]
    accepted: frozenset[RuleKey]
    times: list[float]
    summaries: dict[tuple[str, RuleKey | None], list[Summary]]


def digest(history: Sequence[Observation]) -> Digest:
    return Digest(
        frozenset(key for seen in history for key in seen.failed),
        frozenset(key for seen in history for key in seen.accepted),
        [seen.time for seen in history],
        {},
    )
