"""An open batch with its profile, and what may be shown of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sidecheck.checks import CHECKS, Rule, Setup
from sidecheck.engines import Table
from sidecheck.engines.locations import Clock
from sidecheck.measures import Profile
from sidecheck.measures.marks import is_mark
from sidecheck.measures.profile import time_column_of
from sidecheck.periods import Every
from sidecheck.privacy.redact import WITHHELD, Audience, Redactor
from sidecheck.reports import Finding
from sidecheck.reports.words import EPOCH

MOST = 0.8  # the share of a failure's rows that must have a label for it to be their segment
_MOST_SEARCHED = 8  # the most columns that are searched for a segment


@dataclass(frozen=True)
class ExaminedBatch:
    table: Table
    redactor: Redactor
    redacted: Profile  # the profile as the checks saw it
    rules: Sequence[Rule]

    @property
    def profile(self) -> Profile:
        """The unredacted profile. Its values may be shown only through the redactor."""
        return self.redactor.profile

    @property
    def setup(self) -> Setup:
        return self.redactor.setup

    def shown(self, column: str) -> bool:
        hidden = self.setup.sensitive | self.setup.excluded
        return column in self.table.fields and column not in hidden

    def named(self, column: str, label: str, to: Audience) -> bool:
        return bool(self.redactor.redact_value(column, label, to) == label)

    def cell(self, column: str, value: Any) -> Any:
        """A value as an example row may show it."""
        redacted = self.redactor.redact_value(column, value, "store")
        is_withheld = (redacted is None and value is not None) or is_mark(str(redacted))
        return WITHHELD if is_withheld else redacted

    @property
    def time(self) -> str | None:
        column = time_column_of(self.profile)
        return column if column and self.shown(column) else None

    @property
    def clock(self) -> Clock | None:
        """The buckets for locating rows in time: hours, days or months of local time."""
        if self.time is None:
            return None
        times = self.profile.summaries[self.time]
        days = (times.ends[1] - times.ends[0]) / 86400
        every: Every = "hour" if days <= 3 else "day" if days <= 200 else "month"
        middle = EPOCH + timedelta(seconds=times.quantile(0.5))
        local = self.setup.calendar.local_time(middle, bool(self.table[self.time].zone))
        return Clock(self.time, every, local - middle)

    @property
    def key(self) -> list[str]:
        """The columns by which a person would look a row up."""
        for rule in self.rules:
            columns = CHECKS[rule.check].key(rule)
            if columns and all(map(self.shown, columns)):
                return list(columns)
        roles = self.setup.roles
        names = [name for name in roles if roles[name] in ("identifier", "counter")]
        return list(filter(self.shown, [*list(names or roles)[:2], self.time or ""]))


def segmenting(examined: ExaminedBatch, finding: Finding) -> tuple[list[str], list[str]]:
    """The columns to search for a segment, and those of them that are known to hold segments."""
    summaries = examined.profile.summaries
    grouped = [
        name
        for name, role in examined.setup.roles.items()
        if role in ("category", "identifier") and name in summaries and summaries[name].distinct > 1
    ]
    named = [*examined.setup.segments, *grouped]
    # Small integer codes, such as a shop's number, look like counts, so they are tried last.
    codes = [
        n
        for n, s in summaries.items()
        if examined.table[n].kind == "integer" and 1 < s.distinct <= 150
    ]
    names = [n for n in dict.fromkeys([*named, *codes]) if n != finding.column]
    return list(filter(examined.shown, names))[:_MOST_SEARCHED], named
