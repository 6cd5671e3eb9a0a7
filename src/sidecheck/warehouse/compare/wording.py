"""Every sentence of a comparison, as an outline that a terminal or Markdown can show."""

from collections.abc import Iterator, Sequence

from sidecheck.reports import words
from sidecheck.reports.outline import OutlineItem
from sidecheck.warehouse.compare.comparison import (
    ColumnChange,
    Comparison,
    Difference,
    DifferenceCause,
    Failure,
    PeriodRows,
)

_NEARLY_ALL = 0.95
_MOST_PERIODS = 6
_MOST_FAILURES = 8
_MOST_DIFFERENCES = 30
_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_COLOURS = {"same": "green", "as expected": "green", "differs": "red", "not compared": "yellow"}

# What is said of a column's values, and what follows the sentence.
_OF_VALUES = {
    "blanks": ("is null on one side and empty text on the other", ""),
    "nulls": ("has become null", ""),
    "nulls filled": ("is no longer null", ""),
    "swap": ("holds what {column} held", "Were the columns swapped?"),
    "factor": ("is {change}", ""),
    "unit": ("is {change}", "A change of unit?"),
    "sign": ("has the opposite sign", ""),
    "offset": ("is {change}", ""),
    "rounding": ("is rounded to {change}", ""),
    "time zone": ("is {change}", "A change of time zone?"),
    "time shift": ("is {change}", ""),
    "dates": ("has lost its time of day", ""),
    "spaces": ("differs only in the spaces around it", ""),
    "case": ("differs only in case", ""),
    "cut short": ("is cut short", ""),
    "replaced": ("has changed from {old} to {new}", ""),
    "constant": ("has become {new}", ""),
}
_OF_ROWS = {
    "empty": "The candidate is empty.",
    "was empty": "The base is empty.",
    "new keys": "No row of the base has a match. Has a key changed its form?",
    "starts later": "The candidate starts later. If it holds only recent days, add --overlap.",
    "ends earlier": "The candidate ends earlier. If it was built from older data, add --overlap.",
    "starts earlier": "The candidate starts earlier than the base.",
    "ends later": "The candidate ends later. If it was built from newer data, add --overlap.",
    "repeats removed": "Each repeated another row of the base.",
    "fan-out": "Has a join fanned out?",
}


def _duration(seconds: float) -> str:
    unit = next((name for name, length in _SECONDS.items() if seconds >= length), "second")
    amount = words.number(seconds / _SECONDS[unit])
    return f"{amount} {unit}{'' if amount == '1' else 's'}"


def _change(cause: DifferenceCause) -> str:
    amount = cause.amount or 0
    if cause.name == "rounding":
        return words.count(int(amount), "decimal place") if amount else "whole numbers"
    if cause.name in ("time zone", "time shift"):
        return f"{_duration(abs(amount))} {'later' if amount > 0 else 'earlier'}"
    if cause.name == "offset":
        return f"{words.number(abs(amount))} {'higher' if amount > 0 else 'lower'}"
    if amount >= 2:
        return f"{words.number(amount, 3)} times as large"
    if 0 < amount <= 0.1:
        return f"{words.number(1 / amount, 3)} times smaller"
    return f"{words.number(100 * abs(amount - 1), 3)}% {'higher' if amount > 1 else 'lower'}"


def _value(text: str | None) -> str:
    return "one and the same value" if text is None else words.quoted(text)


def _time(difference: Difference) -> str:
    span = difference.span
    if span is None:
        return ""
    if span.first == span.last:
        return f"in {span.first}"
    return f"since {span.first}" if span.is_to_the_end else f"from {span.first} to {span.last}"


def _place(difference: Difference) -> tuple[str, list[str]]:
    """A phrase such as "every row since May" if one fits, and sentences on where else the rows lie."""
    span, segment, time = difference.span, difference.segment, _time(difference)
    label = ""
    if segment:
        label = f"one value of {segment.column}"
        label = (
            label if segment.label is None else f"{segment.column} {words.quoted(segment.label)}"
        )
    share = span.share if span else difference.share
    if segment and segment.is_whole:
        return f"every row with {label}", []
    if share >= _NEARLY_ALL and difference.rows > 1:
        return f"{'every' if share == 1 else 'almost every'} row {time}".strip(), []
    details = [f"{'It lies' if difference.rows == 1 else 'All lie'} {time}."] if time else []
    if span and span.is_to_the_end and span.first != span.last:
        details = [f"None lies before {span.first}."]
    if segment:
        portion = "All" if segment.share == 1 else f"Most ({words.share(segment.share)})"
        details.append(f"{portion} have {label}.")
    return "", details


def _of_rows(difference: Difference) -> list[str]:
    (extent, details), cause = _place(difference), difference.cause
    rows = f"{words.count(difference.rows, 'row')} ({words.share(difference.share)})"
    is_one = difference.rows == 1
    if difference.way == "repeated":
        most = (
            f", with up to {cause.amount:,.0f} rows in place of one"
            if cause and cause.amount
            else ""
        )
        lead = f"{rows} {'is a repeat' if is_one else 'are repeats'}{most}."
    else:
        lead = f"{rows} {'is' if is_one else 'are'} {difference.way}{extent and f': {extent}'}."
    return [lead, *details, _OF_ROWS[cause.name] if cause else ""]


def _of_values(difference: Difference) -> list[str]:
    (extent, details), cause = _place(difference), difference.cause
    predicate, question = "has changed", ""
    if cause:
        template, question = _OF_VALUES[cause.name]
        values = {"old": _value(cause.old), "new": _value(cause.new)}
        predicate = template.format(column=cause.column, change=_change(cause), **values)
    rows = words.count(difference.rows, "row")
    extent = f"{extent} ({rows})" if extent else f"{rows} ({words.share(difference.share)})"
    sentences = [f"{difference.column} {predicate} in {extent}.", question, *details]
    about = "about " if difference.sampled else ""
    if difference.now_null and not cause:
        sentences.append(f"It has become null in {about}{difference.now_null:,} of them.")
    if difference.were_null and not cause:
        sentences.append(f"It was null in {about}{difference.were_null:,} of them.")
    if difference.totals:
        sentences.append(_totals(*difference.totals))
    return sentences


def _totals(old: float, new: float) -> str:
    if old == new:
        return "Its total is the same."
    digits = next(n for n in range(6, 18) if words.number(old, n) != words.number(new, n))
    change = f" ({'+' if new > old else '-'}{words.share(abs(new / old - 1))})" if old > 0 else ""
    return (
        f"Its total goes from {words.number(old, digits)} to {words.number(new, digits)}{change}."
    )


def sentence(change: ColumnChange | Difference) -> str:
    if isinstance(change, Difference):
        parts = _of_rows(change) if change.column is None else _of_values(change)
        return " ".join(filter(None, parts))
    return {
        "added": f"The column {change.column} is added, as {change.new}.",
        "removed": f"The column {change.column} is removed.",
        "renamed": f"The column {change.old} is now spelled {change.new}.",
        "retyped": f"The column {change.column} is retyped from {change.old} to {change.new}.",
    }[change.way]


def _examples(difference: Difference) -> Iterator[str]:
    for example in difference.examples:
        cells = (f"{name}={_cell(value)}" for name, value in example["key"].items())
        change = f": {_cell(example['old'])} → {_cell(example['new'])}" if "old" in example else ""
        yield ", ".join(cells) + change


def _cell(text: str | None) -> str:
    """A value for display, in quotes if it is empty, padded, long or the word null."""
    if text is None:
        return "null"
    is_plain = text == text.strip() and 0 < len(text) <= 60 and text != "null"
    return text if is_plain else words.quoted(text)


def _period(rows: PeriodRows) -> str:
    counts = {"added": rows.added, "lost": rows.lost, "repeated": rows.repeated}
    counts["changed"] = rows.changed
    ways = ", ".join(f"{count:,} {way}" for way, count in counts.items() if count)
    size = f"{rows.base:,} → " * (rows.base != rows.candidate) + words.count(rows.candidate, "row")
    return f"{rows.period or 'No time'}: {size}{ways and f' ({ways})'}"


def _periods(periods: Sequence[PeriodRows]) -> Iterator[OutlineItem]:
    differing = [own for own in periods if own.differing or own.base != own.candidate]
    if not differing:
        return
    heading = f"Rows differ in {len(differing):,} of {words.count(len(periods), 'period')}"
    most = sorted(differing, key=lambda own: own.differing)[-_MOST_PERIODS:]
    yield OutlineItem(
        1, "", heading + (":" if len(most) == len(differing) else ", most of all in:")
    )
    for own in differing:
        if own in most:
            yield OutlineItem(2, "dim", _period(own))


def _failure(failure: Failure) -> str:
    marks = [failure.period or "all periods"]
    if failure.is_pinned:
        marks.append("pinned")
    if not failure.could_run:
        marks.append("cannot run")
    return f"{failure.message} ({', '.join(marks)})"


def _failures(comparison: Comparison) -> Iterator[OutlineItem]:
    new = [own for own in comparison.failures if own.is_new]
    old = [own for own in comparison.failures if not own.is_new]
    judged = words.listing(comparison.judged)
    if new:
        yield OutlineItem(1, "", f"The candidate would fail {words.count(len(new), 'rule')}:")
    elif judged and comparison.changes:
        yield OutlineItem(
            1, "dim", f"The candidate fails no rule that the base passes in {judged}."
        )
    for failure in new[:_MOST_FAILURES]:
        yield OutlineItem(2, "red" if failure.is_pinned else "yellow", _failure(failure))
    if len(new) > _MOST_FAILURES:
        yield OutlineItem(2, "dim", f"And {len(new) - _MOST_FAILURES:,} more.")
    if old:
        names = dict.fromkeys(f"{own.check} of {own.column or 'the table'}" for own in old)
        yield OutlineItem(1, "dim", f"Neither side passes {words.listing(names)}.")


def summary(comparison: Comparison) -> str:
    if comparison.is_new:
        return "It has no contract, so there is nothing to compare it with."
    if comparison.error is not None:
        return comparison.error
    old, new = comparison.base_rows, comparison.candidate_rows
    size = f"{old:,} → " * (old != new) + words.count(new, "row")
    changed = f", {comparison.changed_rows:,} changed" if comparison.changed_rows else ""
    key = f", matched by {', '.join(comparison.key)}" if comparison.key else ""
    return f"{comparison.base} → {comparison.candidate}: {size}{changed}{key}"


def details(comparison: Comparison, has_examples: bool) -> Iterator[OutlineItem]:
    """The lines below a comparison's heading. Examples show keys, so are only for a terminal."""
    changes = sorted(comparison.changes, key=lambda change: change.is_expected)
    for change in changes[:_MOST_DIFFERENCES]:
        if change.is_expected:
            yield OutlineItem(1, "green", f"✓ As expected: {sentence(change)}")
        else:
            yield OutlineItem(1, "red", f"✗ {sentence(change)}")
        if has_examples and isinstance(change, Difference):
            yield from (OutlineItem(3, "dim", example) for example in _examples(change))
    if rest := changes[_MOST_DIFFERENCES:]:
        names = words.listing([change.name for change in rest], 20)
        yield OutlineItem(1, "", f"There are also differences in {names}.")
    yield from _periods(comparison.periods)
    yield from _failures(comparison)
    if comparison.changes and comparison.tables:
        yield OutlineItem(1, "", f"Tables downstream: {words.listing(comparison.tables, 12)}.")
    if comparison.changes and comparison.exposures:
        yield OutlineItem(1, "", f"Exposures: {words.listing(comparison.exposures, 12)}.")
    yield from (OutlineItem(1, "dim", note) for note in comparison.notes)
    if any(difference.sampled for difference in comparison.differences):
        yield OutlineItem(1, "dim", "Causes are told from a sample of the rows. Counts are exact.")


def outline(comparison: Comparison) -> Iterator[OutlineItem]:
    status = comparison.status
    heading = f"{status.upper()}  {comparison.name}  ({summary(comparison)})"
    yield OutlineItem(0, _COLOURS.get(status, ""), heading)
    yield from details(comparison, has_examples=True)


def to_expect(comparisons: Sequence[Comparison]) -> list[str]:
    """The names that would make every difference an expected one."""
    names = []
    for comparison in comparisons:
        scope = f"{comparison.name}:" if len(comparisons) > 1 else ""
        names += [scope + change.name for change in comparison.changes if not change.is_expected]
    return list(dict.fromkeys(names))


def unused(names: Sequence[str]) -> str:
    return f"Expected, and no different: {words.listing(names, 20)}."
