"""Decide what may leave a batch. Checks and diagnosis get values from here and nowhere else."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import copysign, floor, log10
from typing import Any, Literal

from sidecheck.checks import CHECKS, Rule, Setup
from sidecheck.checks.expressions import mentioned
from sidecheck.checks.signals import listed_values
from sidecheck.detection import History, Series
from sidecheck.measures import Column, Measure, Profile, Summary, measure
from sidecheck.measures.marks import folded, is_mark, mark
from sidecheck.measures.measure import PLACEHOLDER_WORDS
from sidecheck.privacy import individuals, personal
from sidecheck.privacy.individuals import CROWD
from sidecheck.reports import RuleId

# Contracts and baselines go into git and alerts into chat. The store may also hold a row's key.
Audience = Literal["anyone", "store"]
WITHHELD = "(withheld)"
_TRAITS = {"digit": r"\d", "symbol": r"[!-/:-@\[-`{-~]", "space": r"\S +\S", "address": "@"}


def known_labels(setup: Setup, rules: Iterable[Rule], history: History) -> dict[str, set[str]]:
    """For each column, the labels that have passed redaction before, or that a person listed."""
    known = defaultdict(set, {name: set(s.counts) for name, s in setup.reference.items()})
    for rule in rules:
        known[rule.column or ""].update(listed_values(getattr(rule.settings, "values", ())))
    for key in history.series:
        if key.segment:
            known[key.segment[0]].add(key.segment[1])
    return {name: labels for name, labels in known.items() if name not in setup.sensitive}


def _holds_a_number_like(usual: Summary, text: str, are_times: bool) -> bool:
    if are_times:
        return re.search(r"\d{2}[-/.:]\d{2}", text) is not None
    lengths = (len(whole) for whole in re.findall(r"(?<![\d.])\d+", text))
    return any(usual.traits["digits"] - 2 <= n <= usual.traits["most_digits"] + 1 for n in lengths)


@dataclass(frozen=True)
class Redactor:
    """Decides for each value whether it may be shown.

    A harmless column is not enough, because columns get swapped and cells end up in the wrong one.
    """

    profile: Profile  # as measured, with all its values
    setup: Setup  # with a role for each of the batch's columns
    known: Mapping[str, set[str]]
    # metrics on a newly hidden column, whose readings are dropped
    forgotten: Collection[RuleId] = ()

    def redact_value(self, column: str, value: Any, to: Audience = "anyone") -> Any:
        """The value, or what stands in for it: a mark for a label, and a blurred number or None."""
        if value is None or isinstance(value, bool):
            return WITHHELD if value is not None and column in self._hidden else value
        if to == "store" and self._may_look_up(column, value):
            return value
        if isinstance(value, str):
            return self._label(column, value)
        summary = self.profile.summaries.get(column)
        if not self._keeps_numbers(column) or not summary or not summary.quantiles:
            return None
        if self._are_exact(column, [value]):
            return value
        return blur(value, summary, self._is_blurred(column))

    @cached_property
    def _redacted_groups(self) -> dict[tuple[str, ...], dict[str, str]]:
        return {}

    def _label(self, column: str, label: str) -> str:
        return label if self._may_name(column, label) else mark(label)

    def _groups(self, column: str, labels: Iterable[str]) -> dict[str, str]:
        """The groups' labels, by what stands in for each. A segment's come with every column."""
        key = (column, *labels)
        if key not in self._redacted_groups:
            groups = self._redacted_groups[key] = {}
            for label in sorted(key[1:]):
                name = self._label(column, label)
                while name in groups:  # two groups with one mark must both be judged
                    name = mark(name + label)
                groups[name] = label
        return self._redacted_groups[key]

    def _is_blurred(self, column: str) -> bool:
        is_time = (
            column in self.profile.columns and self.profile.columns[column].kind == "timestamp"
        )
        return column in self.setup.sensitive or (is_time and personal.heads_births(column))

    @cached_property
    def _hidden(self) -> frozenset[str]:
        return self.setup.sensitive | self.setup.excluded

    @cached_property
    def _familiar(self) -> dict[str, set[str]]:
        return {name: set(map(folded, labels)) for name, labels in self.known.items()}

    @cached_property
    def _categories(self) -> set[str]:
        """The known labels of every category, which are harmless wherever they turn up."""
        labels: set[str] = set()
        for name, own in self._familiar.items():
            if self.setup.roles.get(name) == "category":
                labels.update(own)
        return labels

    def _keeps_numbers(self, column: str) -> bool:
        role = self.setup.roles.get(column)
        return column not in self.setup.excluded and role in ("measure", "clock", "category")

    def _are_exact(self, column: str, values: Iterable[float]) -> bool:
        """Whether these numbers may be shown unblurred.

        If the table has a sensitive column, any number that is new to this column may have come
        from there.
        """
        if self._is_blurred(column):
            return False
        if not self.setup.sensitive:
            return True
        if self.profile.columns[column].kind == "timestamp":
            return not any(self._could_hold_times(name) for name in self.setup.sensitive)
        known = self.known.get(column, ())
        return all(repr(float(value)).removesuffix(".0") in known for value in values)

    def _could_hold_times(self, column: str) -> bool:
        return self.setup.roles.get(column, "empty") in ("clock", "empty")

    def _may_look_up(self, column: str, value: Any) -> bool:
        if (
            column in self._hidden
            or personal.heads_secrets(column)
            or personal.is_secret(str(value))
        ):
            return False
        if isinstance(value, float) or self._keeps_numbers(column):
            return not self.setup.sensitive
        return not any(self._could_be_from(name, str(value)) for name in self.setup.sensitive)

    def _may_name(self, column: str, label: str) -> bool:
        if column in self._hidden:
            return False
        if folded(label) in PLACEHOLDER_WORDS or is_mark(label):
            return True
        if not self._keeps_numbers(column):
            return False
        if label in self.known.get(column, ()) or folded(label) in self._categories:
            return True
        if self.profile.columns[column].kind == "boolean":
            return True
        if personal.is_personal(label) or self._is_foreign(column):
            return False
        return not any(self._could_be_from(name, label) for name in self._private)

    @cached_property
    def _private(self) -> list[str]:
        roles = self.setup.roles
        return [*self.setup.sensitive, *(n for n in roles if roles[n] in ("identifier", "text"))]

    def _is_foreign(self, column: str) -> bool:
        return column in self._foreign

    @cached_property
    def _foreign(self) -> set[str]:
        """Columns whose unknown labels look like people, or have taken the column over."""
        found = set()
        for name, summary in self.profile.summaries.items():
            if summary.quantiles or not self._keeps_numbers(name):
                continue
            own = self._familiar.get(name, set())
            unknown = {x: n for x, n in summary.counts.items() if folded(x) not in own}
            is_taken_over = sum(unknown.values()) > summary.size / 2
            is_flooded = not summary.complete or len(unknown) > max(25, summary.size / 2)
            are_names = any(map(personal.is_like_a_name, unknown)) and not (
                personal.heads_things(name)
                or any(map(personal.is_like_a_name, self.known.get(name, ())))
            )
            if is_flooded or are_names or (is_taken_over and self.setup.sensitive):
                found.add(name)
        return found

    def _could_be_from(self, column: str, text: str) -> bool:
        """Whether the text could be a value of this private column.

        It could, unless its form differs from all values of a sensitive column, or from most values
        of any other.
        """
        is_sensitive = column in self.setup.sensitive
        now, usual = self.profile.summaries.get(column), self.setup.reference.get(column)
        if usual is None or column not in self.setup.roles:
            return is_sensitive or bool(now and text in now.counts)
        if mark(text) in usual.counts:
            return True
        held = [folded(label) for label in now.counts] if now and is_sensitive else []
        if "length" not in usual.traits:
            return is_sensitive and _holds_a_number_like(
                usual, text, self._could_hold_times(column)
            )
        if any(len(x) > 2 and (x in folded(text) or folded(text) in x) for x in held):
            return True
        rare = 0 if is_sensitive else 0.5
        for trait, pattern in _TRAITS.items():
            share = usual.traits.get(trait, 0)
            if (share if re.search(pattern, text) else 1 - share) <= rare:
                return False
        return is_sensitive or 0.5 < len(text) / max(usual.traits["length"], 1) < 2

    def _labels(self, name: str, summary: Summary) -> Summary:
        """Redact a column's labels. Withheld ones are kept as marks if they are few and recur."""
        traits = dict(summary.traits)
        counts: Counter[str] = Counter()
        is_category = self.setup.roles.get(name) == "category"
        if name not in self.setup.excluded and summary.complete:
            for label, count in summary.counts.items():
                counts[self._label(name, label)] += count
        if counts.keys() != summary.counts.keys():
            traits.pop("digest", None)
        if not is_category and summary.size < 2 * summary.distinct and any(map(is_mark, counts)):
            counts.clear()
        distinct = len(counts) or summary.distinct
        return Summary(summary.size, distinct, traits, counts=dict(counts.most_common()))

    def _numbers(self, name: str, summary: Summary) -> Summary:
        if self._are_exact(
            name, chain(summary.ends, summary.quantiles, map(float, summary.counts))
        ):
            return summary
        least, *quantiles, most = sorted(
            self.redact_value(name, number)
            for number in (summary.min, *summary.quantiles, summary.max)
        )
        is_crowd = summary.size >= CROWD and summary.distinct > 1
        mean = summary.mean if is_crowd else self.redact_value(name, summary.mean)
        counts = {
            repr(self.redact_value(name, float(x))): n for x, n in list(summary.counts.items())[:1]
        }
        return replace(summary, min=least, max=most, mean=mean, quantiles=quantiles, counts=counts)

    def _column(self, name: str, column: Column) -> Column:
        if column.summary is None:
            return column
        if column.summary.quantiles and self._keeps_numbers(name):
            return replace(column, summary=self._numbers(name, column.summary))
        kept = self._labels(name, column.summary)
        if column.summary.quantiles and (middle := column.summary.quantile(0.5)) > 0:
            # Neither number is kept, so their rounded ratio gives none away.
            highest = float(f"{column.summary.ends[1] / middle:.2g}")
            kept = replace(kept, traits=kept.traits | {"highest": highest})
        return replace(column, summary=kept)

    def _value(self, wanted: Measure, value: Any) -> Any:
        if wanted.name == "part":
            return replace(self, profile=value).redact_profile()
        if wanted.name == "by_entity":
            rows = sum(rows for _, rows in value) // len(value)
            return (
                value if individuals.may_keep_total(self.setup, wanted.columns[0], rows) else None
            )
        if wanted.name not in ("by_segment", "aggregate") or not wanted.columns:
            return value
        return {
            name: value[label] for name, label in self._groups(wanted.columns[0], value).items()
        }

    def _private_in(self, sql: str) -> list[str]:
        columns = list(self.profile.columns)
        if not re.search(r"(?i)\bcolumns\s*\(", sql):  # COLUMNS(...) could match any column
            columns = mentioned(sql, columns)
        return [name for name in columns if individuals.is_private(self.setup, name)]

    def _blurred_metric(self, sql: str, groups: Mapping[str, Any]) -> dict[str, Any]:
        """Each group's rounded value and its precision. Groups of only a few rows are left out."""
        blanks = 0.0  # rows that add nothing to a sum, all of which may lie in one group
        for name in self._private_in(sql):
            column = self.profile.columns[name]
            zeros = column.summary.traits.get("zero", 0) if column.summary else 0
            blanks = max(blanks, column.nulls + zeros * self.profile.rows)
        told = {}
        for label, (value, rows) in groups.items():
            if value is not None and rows >= individuals.FEW:
                precision = individuals.metric_precision(sql, rows - blanks)
                told[label] = individuals.binned(value, abs(value) * precision), precision
        return told

    def redact_profile(self) -> Profile:
        """The redacted profile.

        Checks judge this one, and everything that is stored comes from it.
        """
        raw = self.profile
        values = {wanted: self._value(wanted, value) for wanted, value in raw.values.items()}
        for wanted in raw.values:
            if wanted.name == "aggregate" and self._private_in(wanted.args[0]):
                values[measure.blurred(wanted)] = self._blurred_metric(
                    wanted.args[0], values[wanted]
                )
        columns = {name: self._column(name, column) for name, column in raw.columns.items()}
        for name, column in raw.columns.items():
            if column.summary and column.kind != "timestamp":
                values[measure.mean(name)] = column.summary.mean
            elif column.summary is not columns[name].summary:
                values[measure.exact_times(name)] = column.summary
        return replace(raw, columns=columns, values=values)

    def unmarked(self, column: str, label: str) -> list[str]:
        """The batch's labels that a mark stands for, with which to find their rows."""
        summary = self.profile.summaries.get(column)
        labels = set(summary.counts if summary else ())
        for wanted, value in self.profile.values.items():
            if wanted.columns[:1] == (column,) and isinstance(value, dict):
                labels.update(value)
        return sorted(x for x in labels if mark(x) == label) if is_mark(label) else [label]

    def reading(self, key: Series, value: float) -> tuple[Series, float | None]:
        """Redact a reading that was stored before its column was hidden."""
        if key.rule in self.forgotten:
            return key, None
        if key.segment and key.segment[0] in self._hidden:
            key = key._replace(segment=(key.segment[0], mark(key.segment[1])))
        check = CHECKS.get(key.check)
        if key.column in self._hidden and (check is None or check.tells_values(key.signal)):
            is_time = key.column in self.profile.columns and self._could_hold_times(key.column)
            return key, None if is_time or check is None else self.redact_value(key.column, value)
        return key, value


_STEPS = 20  # steps across the column's range, or across a value's distance from the median


def _step(length: float) -> float:
    return float(10.0 ** floor(log10(length))) if length > 1e-300 else 0


def blur(value: float, column: Summary, is_sensitive: bool) -> float:
    """Round a value towards the median, so that it never lands far outside the column's true range."""
    low, middle, high = (column.quantile(level) for level in (0.05, 0.5, 0.95))
    fine = _step((high - low or abs(middle)) / _STEPS)
    if is_sensitive and column.size < CROWD:
        fine *= 10
    if not value:
        return 0
    # Half a step off the round numbers, which are often values themselves.
    centre = (floor(middle / fine) + 0.5) * fine if fine and middle else 0
    distance = abs(value - centre)
    step = max(fine, _step(distance / _STEPS))
    if is_sensitive and not low <= value <= high:  # a value in the tails is shared by few rows
        step = max(fine, _step(distance))
    blurred = centre + copysign(floor(distance / step) * step, value - centre)
    return float(f"{blurred * (1 - 1e-4 * (blurred == value)):.14g}")
