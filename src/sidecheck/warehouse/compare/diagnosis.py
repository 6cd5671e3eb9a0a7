"""Find the cause and the place of each difference, and redact what may not be shown."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sidecheck.contract.baseline import Fit
from sidecheck.engines import Table, profile
from sidecheck.engines.differences import Part
from sidecheck.engines.evidence import DifferenceEvidence, gather
from sidecheck.engines.matching import DifferenceKind, Matching
from sidecheck.fitting.roles import Profiled, roles_of, segments_of
from sidecheck.measures import Kind, measure
from sidecheck.measures.marks import is_mark
from sidecheck.measures.profile import NUMBERS
from sidecheck.privacy import individuals, personal
from sidecheck.privacy.redact import WITHHELD, Audience, Redactor, known_labels
from sidecheck.warehouse.compare import causes
from sidecheck.warehouse.compare.comparison import Difference, DifferenceCause, PeriodRows

_MOST_EXPLAINED = 15
_MOST_SEGMENTS = 6
_MOST_SHOWN = 4  # the columns shown of a row without a key
_MOST_LABELS = 250
_BY_AN_AMOUNT = ("factor", "offset", "time shift")


def _redactor(fit: Fit, table: Table, names: Collection[str]) -> Redactor:
    """A redactor for these columns, which also knows the sensitive ones that a value could come from."""
    setup = fit.setup
    fields = {n: own for n, own in table.fields.items() if n in names or n in setup.sensitive}
    found = profile(replace(table, fields=fields), map(measure.summary, fields))
    roles = {**setup.roles, **roles_of([Profiled(None, found)], setup.roles)}
    known = known_labels(setup, fit.contract.rules, fit.baseline.history)
    return Redactor(found, replace(setup, roles=roles), known)


def _told(redactor: Redactor, column: str, kind: Kind, text: str | None, to: Audience) -> Any:
    """The value's text if it may be shown exactly, or else WITHHELD."""
    if text is None:
        return None
    if individuals.is_private(redactor.setup, column):
        return WITHHELD
    value: Any = text
    if kind in NUMBERS:
        value = int(text) if text.lstrip("-").isdecimal() else float(text)
    is_exact = redactor.redact_value(column, value, to) == value and not is_mark(text)
    return text if is_exact else WITHHELD


@dataclass(frozen=True)
class _Explainer:
    matching: Matching
    base: Redactor
    candidate: Redactor
    periods: Sequence[PeriodRows]

    def _side(self, difference: Difference) -> Redactor:
        """The redactor for the side that the evidence's labels and keys come from."""
        return self.candidate if difference.way in ("added", "repeated") else self.base

    def _may_tell_amounts(self, column: str, rows: int) -> bool:
        """Whether amounts may be shown.

        If only a few rows changed, a total would reveal their values.
        """
        setup = self.base.setup
        is_private = individuals.is_private(setup, column)
        return not is_private and (rows >= individuals.FEW or not individuals.names_rows(setup))

    def _redacted_cause(
        self, cause: DifferenceCause | None, column: str, rows: int
    ) -> DifferenceCause | None:
        if cause is None:
            return None
        if cause.name in _BY_AN_AMOUNT and not self._may_tell_amounts(column, rows):
            return None
        kind = self.matching.columns[column].kind
        if self.matching.base[column].kind == "boolean" and kind == "integer":
            old, new = (text and str(text == "1").lower() for text in (cause.old, cause.new))
            cause, kind = replace(cause, old=old, new=new), "text"
        old = _told(self.base, column, kind, cause.old, "anyone")
        new = _told(self.candidate, column, kind, cause.new, "anyone")
        if cause.new is not None and not self._may_tell_amounts(column, rows):
            new = WITHHELD
        if WITHHELD in (old, new):
            return DifferenceCause("constant", new=None if new == WITHHELD else new)
        return cause

    def _totals(self, column: str, rows: int) -> tuple[float, float] | None:
        totals = []
        for side in (self.base, self.candidate):
            found = side.profile.columns[column]
            filled = side.profile.rows - found.nulls - found.unreadable
            if found.kind not in NUMBERS or not (found.summary and found.summary.mean is not None):
                return None
            may_be_told = individuals.may_keep_total(side.setup, column, min(rows, filled))
            if found.infinite or not may_be_told:
                return None
            totals.append(float(f"{found.summary.mean * filled:.12g}"))
        return totals[0], totals[1]

    def _examples(
        self, difference: Difference, evidence: DifferenceEvidence
    ) -> list[dict[str, Any]]:
        pairs, column, examples = self.matching.columns, difference.column, []
        key = _shown_key(self.matching)
        for texts in evidence.examples:
            shown = {}
            for name, text in zip(key, texts, strict=False):
                shown[name] = _told(self._side(difference), name, pairs[name].kind, text, "store")
            example: dict[str, Any] = {"key": shown}
            if column is not None:
                old, new = texts[len(key) :]
                example["old"] = _told(self.base, column, pairs[column].kind, old, "store")
                example["new"] = _told(self.candidate, column, pairs[column].kind, new, "store")
            examples.append(example)
        return examples

    def explain(self, difference: Difference, evidence: DifferenceEvidence) -> Difference:
        column, side = difference.column, self._side(difference)
        shares = {}
        for name in evidence.labels:
            summary = side.profile.summaries.get(name)
            counts = summary.counts.items() if summary else ()
            shares[name] = {label: rows / summary.size for label, rows in counts if summary}
        segment = causes.segment_of(evidence, shares, difference.rows, side.profile.rows)
        if segment and side.redact_value(segment.column, segment.label) != segment.label:
            segment = replace(segment, label=None)
        scale = difference.rows / max(evidence["rows"], 1)
        difference = replace(
            difference,
            segment=segment,
            examples=self._examples(difference, evidence),
            sampled=None if evidence["rows"] == difference.rows else int(evidence["rows"]),
            now_null=round(evidence["now null"] * scale),
            were_null=round(evidence["were null"] * scale),
        )
        if column is None:
            return replace(difference, cause=causes.of_rows(difference.way, evidence, self.periods))
        cause = causes.of_values(self.matching.columns[column].kind, evidence)
        cause = self._redacted_cause(cause, column, difference.rows)
        if any(rows and self._is_secret(other) for other, rows in evidence.swaps.items()):
            return replace(difference, cause=cause if cause and cause.column else None, examples=())
        if (
            self.base.setup.sensitive and cause is None
        ):  # the new values may be a sensitive column's
            return difference
        return replace(difference, cause=cause, totals=self._totals(column, difference.rows))

    def _is_secret(self, column: str) -> bool:
        """Whether a column's values must stay secret even when they turn up in another column."""
        return individuals.is_private(self.base.setup, column) or personal.heads_secrets(column)


def _shown_key(matching: Matching) -> Sequence[str]:
    """The columns that an example shows. Whole rows are shown by their first few."""
    return matching.key[:_MOST_SHOWN] if matching.is_by_whole_rows else matching.key


def _segmenting(fit: Fit, columns: Collection[str]) -> list[str]:
    """The columns that may hold segments. One without a role is included until its values are seen."""
    roles = fit.setup.roles
    labelled = [name for name in columns if roles.get(name, "empty") in ("category", "empty")]
    return [name for name in dict.fromkeys([*fit.setup.segments, *labelled]) if name in columns]


def _segments(explainer: _Explainer, names: Sequence[str]) -> list[str]:
    """The columns that have few labels on both sides, with the contract's own segments first."""
    setup, profiles = explainer.base.setup, (explainer.base.profile, explainer.candidate.profile)
    chosen = dict.fromkeys([*setup.segments, *segments_of(profiles, setup.roles)])
    chosen |= dict.fromkeys(name for name in names if setup.roles[name] == "category")
    found = []
    for name in chosen:
        summaries = [own.summaries[name] for own in profiles if name in own.summaries]
        are_few = all(own.complete and own.distinct <= _MOST_LABELS for own in summaries)
        if name in names and name not in setup.sensitive and are_few:
            found.append(name)
    return found[:_MOST_SEGMENTS]


def diagnose(
    fit: Fit,
    tables: tuple[Table, Table],
    parts: Sequence[Part],
    differences: Sequence[Difference],
    periods: Sequence[PeriodRows],
) -> list[Difference]:
    """Add each difference's cause and examples. `tables` are the two sides, each on its own engine."""
    if not differences:
        return []
    matching = parts[0].matching
    wanted = sorted(differences, key=lambda own: own.is_expected)[:_MOST_EXPLAINED]
    counts: Mapping[DifferenceKind, int] = {
        DifferenceKind(own.way, own.column): own.rows for own in wanted
    }
    segmenting, key = _segmenting(fit, matching.columns), _shown_key(matching)
    names = {*segmenting, *key, *(own.column for own in wanted if own.column is not None)}
    base, candidate = (_redactor(fit, table, names) for table in tables)
    explainer = _Explainer(matching, base, candidate, periods)
    evidence = gather(parts, counts, _segments(explainer, segmenting), key)

    explained = []
    for difference in differences:
        found = evidence.get(DifferenceKind(difference.way, difference.column))
        explained.append(difference if found is None else explainer.explain(difference, found))
    return explained
