from itertools import combinations
from math import prod
from typing import Literal

from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Rule, Unique
from sidecheck.checks.signals import renaming, repeated_keys
from sidecheck.measures import Measure, Profile, measure
from sidecheck.reports import words

_COLUMNS = 8
_TRIES = 24


class Key(Unique):
    columns: list[str] = Field(min_length=1)
    skip_nulls: Literal["any", "all", "never"] = Field(
        "any", description="leave out a row if any of its key is null, if all is, or never"
    )
    count_first: bool = Field(False, description="a repeated key's first row is at fault too")


def _candidates(evidence: Evidence) -> list[Measure]:
    """Combinations of columns that could be a key, and would not be unique by mere luck."""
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
    keys = []
    for length in (2, 3):
        for columns in combinations(names[:_COLUMNS], length):
            possible_keys = prod(distinct[name] for name in columns)
            if size <= possible_keys <= pairs_of_rows / 20:
                in_order = [name for name in roles if name in columns]
                keys.append(measure.repeats(*in_order))
    return [key for key in keys[:_TRIES] if not evidence.is_refuted(key, lambda count: not count)]


def _fit(evidence: Evidence) -> Fitted[Key]:
    taken = evidence.taken("repeats")
    keys = [key for key in taken if len(key.columns) > 1 and evidence.holds(key)]
    known = [key for key in keys if set(key.columns) <= set(evidence.setup.roles)]
    if known:
        rows = sum(batch.rows for batch in evidence.batches)
        yield Key(columns=list(known[0].columns)), f"no repeat in {words.count(rows, 'row')}"


def _repeats(key: Key) -> Measure:
    return measure.repeats(*key.columns, skip_nulls=key.skip_nulls, count_first=key.count_first)


def _needs(case: Case[Key]) -> list[Measure]:
    """The measure of repeats, and that of the skipped rows if the tolerated share needs it."""
    key = case.settings
    repeats = _repeats(key)
    if key.share_of == "rows" or key.skip_nulls == "never":
        return [repeats]
    filled = [f"{measure.quoted(name)} IS NOT NULL" for name in key.columns]
    joint = " AND " if key.skip_nulls == "any" else " OR "
    return [repeats, measure.violates(joint.join(filled))]


def _named(key: Key) -> str:
    return ", ".join(key.columns)


def _examine(case: Case[Key], profile: Profile) -> Examined:
    repeats, *skipped = _needs(case)
    nulls = sum(profile.get(rows) or 0 for rows in skipped)
    return repeated_keys(case, profile, repeats, nulls)


def _whole_key(rule: Rule) -> Measure | None:
    assert isinstance(rule.settings, Key)
    return None if rule.where or rule.settings.within == "period" else _repeats(rule.settings)


CHECK = Check(
    "key",
    "integrity",
    "No two rows share these columns' values. By default, keys that hold a null are not repeats.",
    "table",
    Key,
    _examine,
    _needs,
    _fit,
    _candidates,
    shorthand="columns",
    many=True,
    terms=_named,
    cause="repeats",
    involves=lambda case: case.settings.columns,
    key=lambda rule: rule.settings.model_dump()["columns"],
    whole_key=_whole_key,
    renamed=renaming("columns"),
)
