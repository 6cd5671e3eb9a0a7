from collections.abc import Sequence
from math import inf

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Rule, Unique
from sidecheck.checks.signals import repeated_keys
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import words

_PAIRS = 100_000  # the pairs of rows that must have differed, for a column that is not the key


def _candidates(evidence: Evidence) -> list[Measure]:
    suits = evidence.role in ("identifier", "counter") or evidence.kind == "timestamp"
    # Summaries count in floats, in which very long integers can collide.
    may_be = [
        s.distinct == s.size or s.traits.get("most_digits", 0) > 15 for s in evidence.summaries
    ]
    # One such batch is enough, since the backtest may yet set the others aside.
    return [measure.repeats(evidence.column)] if suits and any(may_be) else []


def _by_luck(evidence: Evidence, summaries: Sequence[Summary]) -> bool:
    """Whether the values could all differ by luck, as thirty customers out of a thousand often do."""
    pairs = [summary.size**2 / 2 for summary in summaries]
    if evidence.kind == "timestamp":
        seconds = [s.ends[1] - s.ends[0] if s.quantiles else inf for s in summaries]
        return sum(n / max(span, 1) for n, span in zip(pairs, seconds, strict=True)) < 5
    roles = evidence.setup.roles
    keys = [n for n in roles if roles[n] != "clock" and evidence.holds(measure.repeats(n))]
    return evidence.column not in keys[:1] and evidence.role != "counter" and sum(pairs) < _PAIRS


def _fit(evidence: Evidence) -> Fitted[Unique]:
    summaries = [s for batch in evidence.batches if (s := batch.summaries.get(evidence.column))]
    size = sum(summary.size for summary in summaries)
    holds = evidence.holds(measure.repeats(evidence.column)) and size > len(summaries)
    if holds and not _by_luck(evidence, summaries):
        yield Unique(), f"no repeat in {words.count(size, 'value')}"


def _examine(case: Case[Unique], profile: Profile) -> Examined:
    return repeated_keys(case, profile, measure.repeats(case.column))


def _whole_key(rule: Rule) -> Measure | None:
    is_whole = rule.where is None and vars(rule.settings)["within"] != "period"
    return measure.repeats(str(rule.column)) if is_whole else None


CHECK = Check(
    "unique",
    "integrity",
    "No value comes twice, in a batch or in a whole log. Nulls are not repeats.",
    "column",
    Unique,
    _examine,
    lambda case: [measure.repeats(case.column)],
    _fit,
    _candidates,
    cause="repeats",
    key=lambda rule: [str(rule.column)],
    whole_key=_whole_key,
)
