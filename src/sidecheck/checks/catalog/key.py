from itertools import combinations
from math import prod

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Fitted, Tolerant
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import Finding, words

_COLUMNS = 8
_TRIES = 24


class Key(Tolerant):
    columns: list[str] = Field(min_length=1)


def _candidates(evidence: Evidence) -> list[Measure]:
    """Columns that could tell the rows apart together, and would not do so by luck."""
    batch, roles = evidence.batches[-1], evidence.setup.roles
    distinct = {
        name: summary.distinct
        for name, summary in batch.summaries.items()
        if roles.get(name) in ("identifier", "category", "counter", "clock")
        and summary.distinct > 1
        and not batch.columns[name].nulls
    }
    size = batch.sampled or batch.rows
    if size in distinct.values():
        return []
    names = sorted(
        distinct, key=lambda name: (batch.columns[name].kind != "timestamp", -distinct[name])
    )
    pairs_of_rows = sum(earlier.rows**2 / 2 for earlier in evidence.batches)
    keys = [
        measure.repeats(*(name for name in roles if name in columns))
        for length in (2, 3)
        for columns in combinations(names[:_COLUMNS], length)
        if size <= prod(distinct[name] for name in columns) <= pairs_of_rows / 20
    ]
    return keys[:_TRIES]


def _fit(evidence: Evidence) -> Fitted[Key]:
    taken = measure.taken(evidence.batches[-1].values, "repeats")
    keys = [key for key in taken if len(key.columns) > 1 and evidence.holds(key)]
    known = [key for key in keys if set(key.columns) <= set(evidence.setup.roles)]
    if known:
        rows = sum(batch.rows for batch in evidence.batches)
        yield Key(columns=list(known[0].columns)), f"no repeat in {words.count(rows, 'row')}"


def _judge(case: Case[Key], profile: Profile) -> list[Finding]:
    columns = case.settings.columns
    key = f"the key ({', '.join(columns)})"
    return [case.counted(profile, measure.repeats(*columns), f"repeat {key}", f"{key} is unique")]


CHECK = Check(
    "key",
    "integrity",
    "No two rows share these columns' values. Keys that hold a null are not repeats.",
    "table",
    Key,
    _judge,
    lambda case: [measure.repeats(*case.settings.columns)],
    _fit,
    _candidates,
    shorthand="columns",
    many=True,
)
