"""Every sentence of a finding, and the headline of an incident.

Checks and the diagnosis name a phrase and give its facts, as in `say("gaps.missing", last=period)`.
A format after a colon spells a fact, and `{count:is|are}` chooses a word by a number.
"""

from bisect import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from string import Formatter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sidecheck.measures.marks import is_mark
from sidecheck.periods import Period
from sidecheck.reports import words
from sidecheck.reports.guesses import guess_of

if TYPE_CHECKING:
    from sidecheck.reports.finding import Finding, Reading, RuleId

# Where the limits of a reading come from.
Basis = Literal["learned", "never seen", "allowed", "tolerated"]

_MOST_DIGITS = 12
_NEAR_0 = 0.05  # a usual share below this fraction of its limit is called "near 0"
_MOST_LABELS = 25  # with more new values, only their number is given
_MOST_STRETCHES = 12
_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")
_ROWS = "{count:rows} ({value}) "

# A signal's phrase is a clause about its `value`. `complaint` makes a sentence of it, with the phrase
# that has the same key and ends in ".usual", or else with one of "expected".
PHRASES = {
    "text": "{text}",
    "withheld": "The details are withheld, since a column is sensitive.",
    # What was expected, beside what was seen.
    "expected.usual": "{seen}. That is usually about {usual}, and {limit}.",
    "expected.only usual": "{seen}. That is usually about {usual}.",
    "expected.near 0": "{seen}. That is usually near 0, and {limit}.",
    "expected.never seen": "{seen}, where good batches have had none.",
    "expected.allowed": "{seen}, where {limits} is allowed.",
    "expected.tolerated": "{seen}, where {bound} is tolerated.",
    "expected.none allowed": "{seen}, where none are allowed.",
    # Phrases for any rule.
    "rule.signal": "the {signal} is {value}",
    "rule.as usual": "As usual: {signals:few}",
    "rule.unquestioned": "{check} has nothing to compare in this batch",
    "rule.no past": "{check} has nothing to compare with yet.",
    "rule.no good past": "{check} has no earlier reading from a batch that passed.",
    "rule.no band": "{check} has not learned what is usual in a period like this one.",
    "rule.no signal": "{check} has nothing to judge in this batch.",
    "rule.no such number": "{check} has limits, but this batch has no number to hold against them.",
    "rule.crashed": "{check} could not run: {error}",
    "rule.error": "{rule}: {error}",
    "rule.no column": "the column is missing.",
    "rule.no rows": "the batch is empty.",
    "rule.no such rows": "there is no such row",
    "rule.no values": 'the column has no values. If that is normal, give it "may_be_empty: true".',
    "rule.may be empty": "the column is empty, as it may be",
    "rule.other type": "the column has another type.",
    # Phrases for a batch as a whole.
    "batch.empty": "The batch is empty.",
    "batch.few rules": "Only {ran} of {rules} rules could run.",
    "batch.last row": "The batch is empty. The table's last row is from {time:time}.",
    "batch.no baseline": "baselines/{name}.json is missing. Restore it, or fit again.",
    "batch.late": "The batch for {period} has not come. It was due by {due:%Y-%m-%d %H:%M} UTC, "
    "and the last to come was {last}.",
    "batch.more late": "{count:,} later {count:batch is|batches are} missing too.",
    "lineage.first": "The first stage that broke is {names:list}.",
    "lineage.this one": "The first stage that broke is this one.",
    "lineage.below": "Downstream: {names:list}.",
    "lineage.both": "{first} {below}",
    "table.not counted": "{check} could not count the whole table: {error}",
    "table.counted daily": "{check} was checked earlier. A table this costly is counted once a day.",
    "table.with the newest": "{check} is checked with the newest period.",
    "table.no log": "{check} needs a table with a time column.",
    # Where a failure lies, and what may have caused it.
    "place.all": "All",
    "place.most": "Most ({share:share})",
    "place.segment": "{portion} come from {by} {label}.",
    "place.is segment": "It is {by} {label}.",
    "place.unnamed segment": "It lies in one {by}.",
    "place.line": "The first is on line {line}.",
    "place.period": "{portion} fall in {first}.",
    "place.periods": "{portion} fall from {first} to {last}.",
    "place.sampled": "(Located from a sample of {count:,} of them.)",
    "place.unknown": "(It could not be located: {error})",
    "values.placeholder": "They read {label:quoted}: a placeholder for a missing value?",
    "values.too large": "They are near {near:rough}, about {factor:,.0f} times too large: "
    "a change of unit?",
    "values.too small": "They are near {near:rough}, about {factor:,.0f} times too small: "
    "a change of unit?",
    "values.all too large": "{count:rows} ({share:share}) are near {near:rough}, "
    "about {factor:,.0f} times too large: a change of unit?",
    "values.all too small": "{count:rows} ({share:share}) are near {near:rough}, "
    "about {factor:,.0f} times too small: a change of unit?",
    "values.same": "{count:It is|They are} {near:number}.",
    "values.near": "They are near {near:rough}.",
    # Phrases for each check, in the order of their names.
    "allowed_values.unlisted": _ROWS + "{count:holds|hold} an unlisted value",
    "allowed_values.new": _ROWS + "{count:holds|hold} the new {labels:labels}",
    "allowed_values.holds": "values are among {labels:labels}",
    "allowed_values.holds unnamed": "values are among those listed",
    "bounds.broken": _ROWS + "{count:breaks|break} the rule that values are {ends:bounds}",
    "bounds.holds": "values are {ends:bounds}",
    "determined_by.conflicts": "{value} of the values of {key} go with more than one value here",
    "determined_by.no repeats": "no value of {key} recurs.",
    "digits.digits": "values have {value} digits on average",
    "digits.highest": "the highest value is {value} times the middle one",
    "drift.moved": "about {distance:share} of rows have moved since the baseline was fitted, "
    "which is more than {limit:share}. {change}",
    "drift.far": "its distance from the baseline is {distance:brief} by {name}, "
    "which is more than {limit:brief}. {change}",
    "drift.median": "The median was {before:number}, and is {now:number}.",
    "drift.holds": "no new drift from the baseline ({name})",
    "drift.no values": "drift has no values to compare.",
    "duplicates.duplicates": "{value} of rows are exact copies of another",
    "entities.apart": "each {key}'s value has moved by typically {value}, apart from the others",
    "entities.together": "the values of every {key} have moved together by about {value} in one period",
    "extremes.reach up": "the highest value is {value}",
    "extremes.reach up.usual": "{seen}. The highest in a batch is usually about {usual}, "
    "and {limit}.",
    "extremes.reach down": "the lowest value is {value}",
    "extremes.reach down.usual": "{seen}. The lowest in a batch is usually about {usual}.",
    "follows.correlation": "it follows {other} less closely, with a rank correlation of {value}",
    "follows.ratio": "its median is {value} times that of {other}",
    "follows.scatter": "its ratio to {other} differs from row to row by a factor of about {value}",
    "follows.constant": "it cannot be compared with {other}, since one of the two has only one value.",
    "forbidden_values.broken": _ROWS + "{count:holds|hold} a forbidden value",
    "forbidden_values.holds": "no value is forbidden",
    "form.rejected": "Some lines could not be read as rows: {lines:list}.",
    "form.changed": "The file is written another way: {changes:clauses}.",
    "form.change": "{aspect} is {now}, was {before}",
    "form.holds": "Every row could be read",
    "freshness.age": "The newest {column} is {value} old",
    "freshness.newest": "It is {time:time}.",
    "freshness.never": "No row has a time in {column}.",
    "freshness.no times": "freshness needs a column of times, and {column} is not one.",
    "freshness.holds": "The newest {column} is at most {within} old",
    "gaps.missing": "Periods are missing: the last batch before this one is {last}.",
    "gaps.holds": "No period is missing",
    "history.history lost": "Earlier rows are gone: {periods} had {then:rows}, and now {now:,}.",
    "history.history added": "Earlier periods have gained rows: {periods} had {then:rows}, "
    "and now {now:,}. {guess}",
    "history.restated": "The past of {column} has changed: in {periods} it added up to "
    "{then:number}, and now to {now:number}. {guess}",
    "history.repeats": "{count:rows} in {periods} {count:repeats|repeat} the key ({key}).",
    "history.twice": "Were they loaded twice?",
    "history.larger": "That is {factor:,.0f} times as much: a change of unit?",
    "history.smaller": "That is {factor:,.0f} times less: a change of unit?",
    "history.more": "{count} more {count:total has|totals have} changed.",
    "history.expired": "The oldest rows are gone, from {periods}. Does a retention policy delete them?",
    "history.holds": "Earlier periods have kept their rows and totals",
    "key.broken in all": _ROWS + "{count:has|have} a key ({key}) that the table has already",
    "key.holds in all": "the key ({key}) is unique in the whole table",
    "key.broken": _ROWS + "{count:repeats|repeat} the key ({key})",
    "key.holds": "the key ({key}) is unique",
    "labels.variants": "{value} of rows hold a known label, spelled another way",
    "labels.placeholders": "{value} of rows hold a new placeholder",
    "labels.new labels": "{value} of rows hold a new label",
    "labels.replaced": "{value} of the labels have given way to new ones",
    "labels.share": "{value} of rows hold {label:label}",
    "labels.share unnamed": "one of its values, which is withheld, is in {value} of rows",
    "labels.gone unnamed": "one of its usual values, which is withheld, is gone",
    "labels.gone unnamed.usual": "{seen}. About {usual} of rows usually hold it.",
    "labels.gone": "no row holds {label:label} any more",
    "labels.gone.usual": "{seen}. About {usual} of rows usually do.",
    "labels.distinct": "there are {value} different values",
    "labels.changes": "{new:New} {lost:Lost}",
    "length.broken": _ROWS + "{count:is|are} not {ends:between} characters long",
    "length.holds": "values are {ends:between} characters long",
    "level.size": "a typical value is about {value} in size",
    "mean.holds": "the mean is {ends:between}",
    "mean.outside": "the mean must be {ends:between}, and is not.",
    "mean.no numbers": "it holds no numbers, and so has no mean.",
    "metric.value": "it is {value}",
    "metric.value of a group": "it is {value} for {by} {label:label}",
    "metric.outside": "{sql} must be {ends:between}, and is not. Its value is private.",
    "metric.blurred": "These numbers are blurred, since the metric reads a private column.",
    "metric.rows": "only {value} of rows give it a value for {by} {label:label}",
    "metric.absent": "it has no value for {by} {label:label}",
    "metric.absent.usual": "{seen}, which usually has about {usual} of the rows.",
    "metric.gone": "it has no value for {by} {label:label}, which always had one.",
    "metric.no value": "{sql} has no value.",
    "metric.no band": "{sql} has too few readings for a band yet.",
    "metric.holds": "{sql} is as expected",
    "metric.holds in some": "{sql} is as expected in the {followed} of {groups:,} groups "
    "that have a band",
    "null_share.nulls": "{value} of values are null",
    "null_share.crept": "nulls have crept up to {now:share}, from at most {before:share}.",
    "pattern.broken": _ROWS + "{count:does|do} not match {regex}",
    "pattern.holds": "values match {regex}",
    "precision.fractional": "{value} of values have decimal places",
    "precision.whole": "all values are whole numbers",
    "precision.whole.usual": "{seen}. About {usual} of them usually have decimal places.",
    "precision.decimals": "values are typically rounded to {value}",
    "precision.decimals.usual": "{seen}. They are usually rounded to {usual}.",
    "range.outside": _ROWS + "{count:is|are} outside {ends:between}",
    "range.below": _ROWS + "{count:is|are} below {end:number}",
    "range.above": _ROWS + "{count:is|are} above {end:number}",
    "range.negative": "{value} of values are negative",
    "range.holds": "values are {ends:between}",
    "range.holds as fitted": "values are in their range",
    "redelivery.again": "This is the batch of {period} again, where batches have always differed.",
    "redelivery.holds": "The batch is not a copy of an earlier one",
    "query.rows": "The query {name} returns {count:rows}.",
    "query.limited": "The query {name} returns {count:rows}, where at most {most:,} are allowed.",
    "query.no batch": "The query {name} reads a contract that has no checked batch yet.",
    "references.broken": _ROWS + "{count:holds|hold} a value that is not in {key} of {contract}",
    "references.holds": "every value is found in {key} of {contract}",
    "references.no batch": "{rule}: {contract} has no checked batch yet.",
    "required_columns.absent": "a required column is absent.",
    "required_columns.holds": "The required columns are there",
    "rows.rows": "The batch has {count:rows}",
    "rows.rows.usual": "{seen}. {period:like} usually has about {usual}, and {limit}.",
    "rows.slow loss": "The table is slowly losing rows. A batch now has about {now:,.0f}, "
    "and once had about {most:,.0f}.",
    "rows.closed": "The batch is empty, as it may be",
    "schema.renamed": 'the column is missing. Was it renamed to "{name}"?',
    "schema.new": "the column is new.",
    "schema.twice": "several columns have this name.",
    "schema.order": "The columns come in a new order.",
    "schema.holds": "The columns are as listed",
    "segments.against the rest": "one {by}'s values are {value} times the others'",
    "segments.furthest": "one {by}'s values are at least {value} times larger or smaller than "
    "the others'",
    "segments.emptied": "it is null or 0 throughout one {by}, which is {value} of rows",
    "special_share.placeholder": "{value} of values are placeholders",
    "special_share.nines": "{value} of values are a run of nines, such as 99999",
    "special_share.zero": "{value} of values are 0",
    "special_share.negative": "{value} of values are negative",
    "special_share.infinite": "{value} of values are infinite",
    "sql.broken": _ROWS + "{count:breaks|break} {expect}",
    "stages.rows": "The batch has {value} times the rows of {parent}",
    "stages.keys": "It has {value} times as many values of {column} as {parent}",
    "stages.total": "Its total of {column} is {value} times that of {parent}",
    "stages.no parent": "There is no stage upstream to compare with",
    "stages.no report": "no stage upstream has reported.",
    "stray_rows.undated": "{count:rows} {count:has|have} no time in {column}, and so "
    "{count:belongs|belong} to no period.",
    "stray_rows.ahead": "{count:rows} {count:is|are} dated far ahead by {column}{days:days}.",
    "stray_rows.behind": "{count:rows} {count:is|are} dated long before the table's history by "
    "{column}{days:days}.",
    "stray_rows.known": "The table had {known:,} such {known:row|rows} before.",
    "stray_rows.holds": "No new row lies outside all periods",
    "text_form.padded": "{value} of values start or end with a space",
    "text_form.garbled": "{value} of values look wrongly decoded",
    "text_form.quoted": "{value} of values are wrapped in quotes",
    "text_form.lower": "{value} of values have a lower-case letter",
    "text_form.upper": "{value} of values have a capital letter",
    "text_form.digit": "{value} of values have a digit",
    "text_form.symbol": "{value} of values have punctuation",
    "text_form.length": "values have {value} characters on average",
    "text_form.holds": "every value is a known label",
    "timing.outside": "{value} of times lie outside the period",
    "timing.before": "{value} of times lie before the period",
    "timing.after": "{value} of times lie after the period",
    "timing.midnight": "{value} of times are at midnight",
    "timing.part": "about {value} of times lie between {first:02}:00 and {last:02}:00",
    "timing.after the last": "its times end early",
    "timing.after the last.usual": "{seen}. About {value} of a usual batch comes later than that.",
    "timing.before the first": "its times start late",
    "timing.before the first.usual": "{seen}. About {value} of a usual batch comes before that.",
    "timing.shift": "the first and the last time have both moved by {value}",
    "timing.shift.usual": "{seen} from where they usually lie.",
    "timing.lies": "the {which} time is {value} {side} the period's {edge}",
    "timing.lies beyond": "the {which} time is {hours:hours} {side} the period's {edge}",
    "timing.lies beyond.usual": "{seen}. It is usually about {usual} {usual_side} it.",
    "timing.missing times": "{missing:,} of the usual {slots:,} times ({value}) have no row",
    "timing.reach back": "the earliest time is {value} before the median time",
    "type.other": "the type is {kind}, where {expected} is expected.",
    "type.epoch": "times arrive as epoch {unit}, which they did not before.",
    "type.text": "times arrive as text, where they were timestamps.",
    "type.unreadable": _ROWS + "cannot be read as {expected}",
    "type.fraction": _ROWS + "{count:holds|hold} a fraction in a column of integers",
    "type.holds": "the type is {expected}",
    "unique.broken": _ROWS + "{count:repeats|repeat} an earlier value",
    "unique.broken in all": _ROWS + "{count:holds|hold} a value that the table has already",
    "unique.holds in all": "values are unique in the whole table",
    "unique.holds": "values are unique",
    "upstream.broken": "The ratio of {name} is {ratio:exact}, where {ends:between} is allowed.",
    "upstream.holds": "The ratio of {name} is {ends:between}",
    "upstream.no batch": "{name}: {contract} has no checked batch for this period and run yet.",
    "upstream.inexact": "{name}: it is not known exactly for both batches.",
    "validator.rows": "{count:rows} ({share:share}) {count:breaks|break} {rule}.",
    "validator.observed": "{rule} fails, with {observed:number}.",
    "validator.fails": "{rule} fails.",
    "validator.fails for": "{rule} fails: {why}.",
    "validator.skipped": "{rule}: {why}.",
    "validator.error": "{file} did not run: {error}",
    "validator.no rule": "{file} did not run: it holds no rule.",
    "variety.commonest": "{value} of rows hold one and the same value",
    "variety.at the least": "about {value} of values equal the lowest one",
    "variety.at the most": "about {value} of values equal the highest one",
}


class Phrase(NamedTuple):
    key: str
    facts: Mapping[str, Any]

    def __str__(self) -> str:
        return _SPELLER.format(PHRASES[self.key], **self.facts).strip()

    def about(self, **more: Any) -> "Phrase":
        return Phrase(self.key, {**self.facts, **more})


def say(key: str, /, **facts: Any) -> Phrase:
    return Phrase(key, facts)


def _labels(labels: Iterable[str]) -> str:
    """A list of labels in words, in which withheld ones are only counted."""
    named, withheld = [], 0
    for label in labels:
        if is_mark(label):
            withheld += 1
        else:
            named.append(words.quoted(label))
    if withheld:
        named.append(words.count(withheld, "value that is withheld", "values that are withheld"))
    return words.listing(named)


def _like(period: Period | None) -> str:
    """The kind of batch that this one is compared with, such as "A Monday"."""
    if period is None or period.every not in ("day", "hour"):
        return "A batch"
    return f"{'This hour of a' if period.every == 'hour' else 'A'} {period.start:%A}"


def _headed(heading: str, labels: Sequence[str]) -> str:
    if len(labels) > _MOST_LABELS:
        return f"{heading}: {len(labels)} labels."
    return f"{heading}: {_labels(labels)}." if labels else ""


def _bounds(ends: Mapping[str, object]) -> str:
    names = {"min": "at least", "max": "at most"}
    return " and ".join(f"{names.get(side, side)} {end}" for side, end in ends.items())


def _days(days: Sequence[datetime]) -> str:
    """The first and the last day after a colon, or nothing if they are withheld."""
    ends = dict.fromkeys(str(day.date()) for day in (*days[:1], *days[-1:]))
    return f": {' to '.join(ends)}" if days else ""


_FORMATS: dict[str, Callable[[Any], str]] = {
    "number": words.number,
    "brief": lambda value: words.number(value, 2),
    "rough": lambda value: words.number(value, 3),
    "exact": lambda value: words.number(value, 9),
    "share": words.share,
    "hours": lambda value: words.amount(value, "hours"),
    "rows": lambda count: words.count(count, "row"),
    "between": lambda ends: words.between(*ends),
    "time": lambda time: f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
    "days": _days,
    "bounds": _bounds,
    "list": words.listing,
    "few": lambda names: words.listing(names, most=3),
    "clauses": lambda phrases: "; ".join(map(str, phrases)),
    "quoted": words.quoted,
    "label": lambda label: "(withheld)" if is_mark(label) else words.quoted(label),
    "like": _like,
    "labels": _labels,
    "New": lambda labels: _headed("New", labels),
    "Lost": lambda labels: _headed("Lost", labels),
}


class _Speller(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if "|" in format_spec:
            singular, plural = format_spec.split("|")
            return singular if value == 1 else plural
        if format_spec in _FORMATS:
            return _FORMATS[format_spec](value)
        return "" if value is None else format(value, format_spec)


_SPELLER = _Speller()


def stretches(periods: Sequence[Period], among: Sequence[Period]) -> str:
    """Periods in words, such as "9 days (2024-01-15 to 2024-01-21 and 2024-02-03)".

    A range is broken wherever another period of `among` lies within it.
    """
    if len(periods) == 1:
        return str(periods[0])
    others = sorted(set(among) - set(periods))
    spans = []
    for _, run in groupby(periods, lambda period: bisect(others, period)):
        first, *rest = map(str, run)
        spans.append(" to ".join([first, *rest[-1:]]))
    count = words.count(len(periods), periods[0].every)
    return f"{count} ({words.listing(spans, _MOST_STRETCHES)})"


def sentences(phrases: Sequence[Phrase], most: int = 6) -> str:
    rest = [say("history.more", count=len(phrases) - most)] if len(phrases) > most else []
    return " ".join(map(str, [*phrases[:most], *rest]))


def of_signal(check: str, signal: str) -> Phrase:
    """The phrase that is listed under a signal's name, or else a plain one."""
    key = f"{check}.{signal}"
    return say(key) if key in PHRASES else say("rule.signal", signal=signal)


def _spellings(reading: "Reading", spell: Callable[[float], str] | None) -> Callable[[float], str]:
    """A formatter with enough digits to tell the value from the limit that it has passed."""
    if spell:
        return spell
    ends = [end for end in (reading.low, reading.high) if end is not None]
    for digits in range(3 if reading.unit == "number" else 2, _MOST_DIGITS):
        value = words.amount(reading.value, reading.unit, digits)
        if all(words.amount(end, reading.unit, digits) != value for end in ends):
            break
    return lambda number: words.amount(number, reading.unit, digits)


def _expectation(key: str, reading: "Reading", basis: Basis) -> str:
    """The key of the phrase that says what was expected."""
    if basis == "allowed":
        return "expected.allowed"
    if basis == "tolerated":
        return "expected.tolerated" if reading.high else "expected.none allowed"
    if f"{key}.usual" in PHRASES:
        return f"{key}.usual"
    if basis == "never seen":
        return "expected.never seen"
    if reading.unit == "share" and reading.value in (0, 1):  # the limit is then a single row
        return "expected.only usual"
    is_rare = reading.unit == "share" and (reading.usual or 0) < _NEAR_0 * reading.limit
    return "expected.near 0" if is_rare else "expected.usual"


def complaint(
    clause: Phrase,
    reading: "Reading",
    basis: Basis,
    remark: Phrase | None = None,
    spell: Callable[[float], str] | None = None,
) -> str:
    """What was seen, what is usual, and what may have happened.

    `spell` gives a reading in the data's own units, where it is measured in others.
    """
    spelled, usual = _spellings(reading, spell), reading.usual or 0
    low, high = (end if end is None else spelled(end) for end in (reading.low, reading.high))
    facts = {
        "value": spelled(reading.value),
        "usual": spelled(usual),
        "limit": f"at {'most' if reading.is_above else 'least'} {spelled(reading.limit)}",
        "limits": words.span(low, high),
        "bound": spelled(reading.limit),
    }
    seen = clause.about(**facts)
    sentence = Phrase(_expectation(clause.key, reading, basis), seen.facts).about(seen=seen)
    guess = guess_of(clause.key, reading) if basis in ("learned", "never seen") else None
    return " ".join(filter(None, (str(sentence), str(remark or ""), guess)))


def message(finding: "Finding", details: Iterable[str], names_column: bool = True) -> str:
    subject = []
    if finding.column and names_column:
        subject.append(finding.column)
    if finding.where:
        subject.append(f"where {finding.where}")
    text = " ".join([finding.statement, *details])
    return f"{', '.join(subject)}: {text}" if subject else text


def rule(id_: "RuleId") -> str:
    name = f"{id_.check} of {id_.column or 'the table'}"
    return f"{name} ({id_.terms})" if id_.terms else name


def _columns(count: int) -> str:
    return f"{_NUMBERS[count - 2] if count < 10 else count} columns"


def _summary(findings: Sequence["Finding"]) -> str | None:
    """One sentence for a cause that lies in several columns alike."""
    lead = findings[0]
    if lead.cause == "swap" and lead.involves:
        pair = sorted([str(lead.column), lead.involves[-1]])
        return f"{words.listing(pair)} seem to have swapped places."
    alike = [found for found in findings if found.check == lead.check and found.status == "failed"]
    names = list(dict.fromkeys(found.column for found in alike if found.column))
    if len(names) < 2:
        return None
    columns, listed = _columns(len(names)), words.listing(names, 8)
    if lead.cause == "schema":
        return f"The schema has changed in {columns}: {listed}."
    shares = [found.seen[0].value for found in alike if found.seen]
    if lead.cause == "nulls" and shares:
        most = words.share(max(shares))
        return f"Nulls in {columns}, mostly in the same rows: {listed}. Up to {most} are null."
    return None


def headline(findings: Sequence["Finding"], is_public: bool) -> str:
    """The headline for findings with one cause, of which the first is the lead."""
    if summary := _summary(findings):
        return summary
    lead, others = findings[0], dict[str, None]()
    for found in findings:
        if found.column and found.column != lead.column and found.status == "failed":
            others[found.column] = None
    text = lead.shareable if is_public else lead.message
    return f"{text} It also shows in {words.listing(others)}." if others else text


def additions(findings: Sequence["Finding"], is_public: bool = False) -> list[str]:
    """What the findings with one cause add to their headline. No detail is said twice."""
    lines, said = [], set[str]()
    for found in findings:
        details = found.details_for(is_public)
        lines.append(message(found, [detail for detail in details if detail not in said]))
        said.update(details)
    return list(dict.fromkeys(lines if _summary(findings) else lines[1:]))
