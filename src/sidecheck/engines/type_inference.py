"""Infer the type and format of each text column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from sidecheck.engines.queries import STACK, chunks, value_counts
from sidecheck.engines.table import Run
from sidecheck.engines.text_formats import HAS_ZONE, ISO, TextFormat, candidates
from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Period
from sidecheck.sources import Guide
from sidecheck.sources.formats.raw_table import RawColumn

_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '\\n', '<na>', 'nat')"
_NEAR_DAYS, _NEAR_SHARE = 3, 0.9  # the right format puts most dates this close to the period
_RIVALS = {
    "decimal": ("point", "comma", "a number such as 1,234 may be a thousand or a fraction"),
    "dates": ("day first", "month first", "a date such as 03/04/2024 may be in March or in April"),
}


def cell(column: RawColumn) -> str:
    """SQL for the text to convert, which is null for words such as "n/a" in an untyped file."""
    if column.stored:
        return f"CAST({column.value} AS VARCHAR)" if column.stored in NUMBERS else column.value
    text = f"trim({column.value})"
    return f"CASE WHEN lower({text}) NOT IN {_MISSING} THEN {text} END"


@dataclass(frozen=True)
class Vote:
    """The formats that read the most of a column's values, the narrowest first."""

    best: list[TextFormat]
    read: int
    filled: int
    with_t: bool = False
    zoned: bool = False


def _tally(
    run: Run, relation: str, columns: Sequence[RawColumn], ways: Sequence[TextFormat]
) -> list[Vote]:
    reads = ", ".join(f"sum(CASE WHEN ({way.of('w')}) IS NULL THEN 0 ELSE n END)" for way in ways)
    marks = ", ".join(
        f"max(CASE WHEN {test} THEN 1 ELSE 0 END)"
        for test in ("w LIKE '__________T%'", HAS_ZONE.replace("{v}", "w"))
    )
    votes = []
    for chunk in chunks(columns, STACK):
        counts = value_counts(relation, [column.value for column in chunk])
        text = cell(RawColumn("", "v", chunk[0].stored))
        cells = f"SELECT i, {text} AS w, n FROM ({counts}) AS c"
        found = run(
            f"SELECT i, sum(n), {marks}, {reads} FROM ({cells}) AS t WHERE w IS NOT NULL GROUP BY i"
        )
        rows = {int(i): rest for i, *rest in found}
        for index in range(len(chunk)):
            filled, with_t, zoned, *read = rows.get(index, [0] * (3 + len(ways)))
            best = [way for way, count in zip(ways, read, strict=True) if count == max(read)]
            votes.append(Vote(best, int(max(read)), int(filled), bool(with_t), bool(zoned)))
    return votes


def infer(
    run: Run, relation: str, columns: Sequence[RawColumn], types: Mapping[str, Kind]
) -> dict[RawColumn, Vote]:
    """Find each column's best formats.

    A column gets the expected kind if that reads most of it, else a kind that reads all of it. One
    that stays text is left out.
    """
    groups: dict[tuple[bool, tuple[TextFormat, ...]], list[RawColumn]] = defaultdict(list)
    for column in columns:
        if ways := candidates(bool(column.stored), types.get(column.name)):
            groups[bool(column.stored), ways].append(column)
    votes, unexpected = {}, []
    for (typed, ways), group in groups.items():
        for column, vote in zip(group, _tally(run, relation, group, ways), strict=True):
            expected = column.name in types
            if vote.read == vote.filled or (expected and vote.read > vote.filled / 2):
                votes[column] = vote
            elif expected and not typed:
                unexpected.append(column)
    if unexpected:
        votes |= infer(run, relation, unexpected, {})
    return votes


def rivals(vote: Vote) -> tuple[str, TextFormat, TextFormat] | None:
    """The setting and the two formats between which a column is ambiguous, or None if it is not."""
    for setting, (*names, _) in _RIVALS.items():
        pair = [next((way for way in vote.best if way.name == name), None) for name in names]
        if pair[0] and pair[1] and vote.best[0] in pair and vote.filled:
            return setting, pair[0], pair[1]
    return None


def _near(period: Period | None, time: str) -> str:
    if period is None:
        return "0"
    margin = timedelta(days=min(period.days, _NEAR_DAYS))
    ends = f"TIMESTAMP '{period.start - margin}' AND TIMESTAMP '{period.end + margin}'"
    return f"count(CASE WHEN {time} BETWEEN {ends} THEN 1 END)"


def _break_tie(
    run: Run, relation: str, column: RawColumn, vote: Vote, shown: set[str], guide: Guide
) -> TextFormat:
    """Choose between two formats: by the setting, the other columns, or the expected type or period."""
    tie = rivals(vote)
    assert tie is not None
    setting, first, second = tie
    for chosen in ({getattr(guide.options, setting)}, shown):
        agreed = [way for way in (first, second) if way.name in chosen]
        if len(agreed) == 1:
            return agreed[0]
    if first.plain:
        return first
    period = guide.period if setting == "dates" else None
    ((differ, *near),) = run(
        f"SELECT count(CASE WHEN a <> b THEN 1 END), {_near(period, 'a')}, {_near(period, 'b')} "
        f"FROM (SELECT {first.of('v')} AS a, {second.of('v')} AS b "
        f"FROM (SELECT {cell(column)} AS v FROM {relation}))"
    )
    if not differ or (setting == "decimal" and guide.types.get(column.name) == "integer"):
        return first
    if max(near) > _NEAR_SHARE * vote.read > 2 * min(near):
        return first if near[0] > near[1] else second
    raise SidecheckError(
        f'in the column "{column.name}", {_RIVALS[setting][2]}. Set it in the contract: '
        f"read: {{{setting}: {first.name}}} or read: {{{setting}: {second.name}}}."
    )


def decide(
    run: Run, relation: str, votes: Mapping[RawColumn, Vote], guide: Guide
) -> tuple[dict[RawColumn, TextFormat], dict[str, str]]:
    """Each column's format, and what that says of how the file was written."""
    clear = {column: vote for column, vote in votes.items() if vote.filled and not rivals(vote)}
    shown = {vote.best[0].name for vote in clear.values()}
    chosen, form = {}, {}
    for column, vote in votes.items():
        if not vote.filled:
            if expected := guide.types.get(column.name):
                ways = candidates(bool(column.stored), expected)
                chosen[column] = next(way for way in ways if way.kind == expected)
            continue
        way = vote.best[0]
        if column not in clear:
            way = _break_tie(run, relation, column, vote, shown, guide)
        if way.name in _RIVALS["dates"][:2] and guide.options.dates:
            way = next(w for w in candidates(False, "timestamp") if w.name == guide.options.dates)
        chosen[column] = replace(way, zone="UTC") if vote.zoned and way.kind == "timestamp" else way
        if way.kind == "timestamp" and not column.stored:
            mark = " with T" if way is ISO and vote.with_t else ""
            form[f"the date form of {column.name}"] = way.name + mark
    if marks := [f"a {mark}" for mark in ("point", "comma") if mark in shown]:
        form["the decimal mark"] = " and ".join(marks)
    return chosen, form
