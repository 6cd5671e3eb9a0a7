from sidecheck.checks.check import Case, Check, Evidence, Fitted, Tolerant
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import Finding, words


def _candidates(evidence: Evidence) -> list[Measure]:
    suits = evidence.role in ("identifier", "counter") or evidence.kind == "timestamp"
    # Summaries count in floats, which merge neighbours among very long integers.
    may_be = all(
        s.distinct == s.size or s.traits.get("most_digits", 0) > 15 for s in evidence.summaries
    )
    return [measure.repeats(evidence.column)] if suits and may_be else []


def _chance_repeats(summary: Summary) -> float:
    """How many repeats there would be if these times fell at random, to the second."""
    return (
        summary.size**2 / 2 / max(summary.ends[1] - summary.ends[0], 1) if summary.quantiles else 0
    )


def _fit(evidence: Evidence) -> Fitted[Tolerant]:
    summaries = [s for batch in evidence.batches if (s := batch.summaries.get(evidence.column))]
    size = sum(summary.size for summary in summaries)
    by_luck = evidence.kind == "timestamp" and sum(map(_chance_repeats, summaries)) < 5
    if evidence.holds(measure.repeats(evidence.column)) and size > len(summaries) and not by_luck:
        yield Tolerant(), f"no repeat in {words.count(size, 'value')}"


def _judge(case: Case[Tolerant], profile: Profile) -> list[Finding]:
    rows = measure.repeats(case.column)
    return [case.counted(profile, rows, "repeat an earlier value", "values are unique")]


CHECK = Check(
    "unique",
    "integrity",
    "No value comes twice in a batch. Nulls are not repeats.",
    "column",
    Tolerant,
    _judge,
    lambda case: [measure.repeats(case.column)],
    _fit,
    _candidates,
)
