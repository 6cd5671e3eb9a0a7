"""The statistics learned at fitting, and their JSON file."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from sidecheck.checks import Observation
from sidecheck.checks.check import summaries_of
from sidecheck.contracts import Draft
from sidecheck.errors import SidecheckError
from sidecheck.measures import Profile, Summary
from sidecheck.measures.pooling import pool
from sidecheck.periods import Period
from sidecheck.reports import RuleKey, words

FORMAT = 1


@dataclass(frozen=True)
class Backtest:
    batches: int = 0
    fired: dict[str, str] = field(default_factory=dict)  # period: its first finding
    set_aside: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.batches:
            return "There are too few batches for a backtest."
        head = f"On its own history it would have fired on {len(self.fired)} of "
        return "\n".join(
            [head + words.count(self.batches, "batch", "batches") + "."]
            + [
                f"  {period}{' (set aside)' if period in self.set_aside else ''}  {message}"
                for period, message in self.fired.items()
            ]
        )


@dataclass(frozen=True)
class Baseline:
    observations: list[Observation] = field(default_factory=list)
    fitted: Draft = field(default_factory=Draft)
    backtest: Backtest = field(default_factory=Backtest)
    withheld: list[str] = field(default_factory=list)  # columns whose values were taken out
    _pooled: dict[str, Summary | None] = field(default_factory=dict, init=False, compare=False)

    def reference(self, column: str) -> Summary | None:
        """A column's frozen distribution: that of its good batches since its last accepted change."""
        if column not in self._pooled:
            batches = [seen for seen in self.observations if not seen.is_slice]
            changed = [
                i
                for i, seen in enumerate(batches)
                if any(name == column for _, name in seen.accepted)
            ]
            good = [
                seen
                for seen in batches[max(changed, default=0) :]
                if all(name != column for _, name in seen.failed)
            ]
            known = [summary for summary in summaries_of(good, column) if summary.counts]
            self._pooled[column] = pool(known) if known else None
        return self._pooled[column]

    def to_json(self) -> str:
        """One line for each batch, so that git shows an accepted change as one line."""
        head = {"format": FORMAT, "fitted": asdict(self.fitted), "backtest": asdict(self.backtest)}
        head["withheld"] = self.withheld
        lines = ",\n".join(compact(_plain(seen)) for seen in self.observations)
        return f'{compact(head)[:-1]},"observations":[\n{lines}\n]}}\n'

    @classmethod
    def from_json(cls, text: str | bytes, origin: str) -> "Baseline":
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise SidecheckError(f"A newer Sidecheck wrote {origin}. Upgrade Sidecheck.")
            observations = list(map(_observation, stored["observations"]))
            fitted, backtest = Draft(**stored["fitted"]), Backtest(**stored["backtest"])
            return cls(observations, fitted, backtest, stored["withheld"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SidecheckError(
                f"{origin} is damaged ({error!r}). Restore it from git, or delete it and fit again."
            ) from None


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def rule_keys(pairs: Iterable[Any]) -> frozenset[RuleKey]:
    return frozenset((check, column) for check, column in pairs)


def _plain(seen: Observation) -> dict[str, Any]:
    return {
        "period": seen.period and [seen.start.isoformat(), seen.period.every],
        "is_slice": seen.is_slice,
        "failed": sorted(seen.failed, key=str),
        "accepted": sorted(seen.accepted, key=str),
        "profile": seen.profile.to_dict(),
    }


def _observation(plain: dict[str, Any]) -> Observation:
    period = plain["period"]
    return Observation(
        period and Period(datetime.fromisoformat(period[0]), period[1]),
        Profile.from_dict(plain["profile"]),
        rule_keys(plain["failed"]),
        rule_keys(plain["accepted"]),
        plain["is_slice"],
    )
