"""The formats in which text holds numbers, times and booleans, as SQL over {v}."""

import re
from dataclasses import dataclass
from functools import cache

from sidecheck.measures import Kind


@dataclass(frozen=True)
class TextFormat:
    kind: Kind
    sql: str  # null where the text has another format
    name: str = ""  # the setting that selects this format, or else its name in a notice
    plain: bool = False  # common and unambiguous, so the first rows are enough to decide
    zone: str | None = None  # the time zone, if the times have one
    unit: str | None = None  # the unit, if the times are epoch numbers
    nanos: str | None = None  # SQL over {v} for a time's nanoseconds past the microsecond
    quick: str | None = None  # faster SQL over untrimmed {v}, which gives null for unusual text

    def of(self, text: str) -> str:
        return self.sql.replace("{v}", text)


def _when(pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match({{v}}, '{pattern}') THEN {value} END"


# The pattern matches only real dates, since PostgreSQL before 16 has no TRY_CAST.
_DAY = (
    "([1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    "|(0[13578]|1[02])-31)|([1-9][0-9](0[48]|[2468][048]|[13579][26])|(16|20|24)00)-02-29)"
)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_ZONE = "(Z|[+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)"
_PLAIN_TIME = r"[1-9]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d([.]\d{1,6})?Z?)?"
HAS_ZONE = f"regexp_matches({{v}}, ':[0-9.]+ ?({_ZONE}|UTC|GMT)$')"
ISO = TextFormat(
    "timestamp",
    f"CASE WHEN regexp_full_match({{v}}, '{_DAY}([T ]{_CLOCK})?') THEN CAST({{v}} AS TIMESTAMP) "
    f"WHEN regexp_full_match({{v}}, '{_DAY}[T ]{_CLOCK}{_ZONE}') "
    "THEN CAST(CAST({v} AS TIMESTAMPTZ) AS TIMESTAMP) END",
    "ISO",
    plain=True,
    quick=_when(_PLAIN_TIME, "TRY_CAST({v} AS TIMESTAMP)"),
)


_DASHED = "left({v}, 4) || '-' || substring({v}, 5, 2) || '-' || substring({v}, 7, 2)"
_DAY_WITHOUT_DASHES = re.sub(r"-(?![0-9]\])", "", _DAY)
COMPACT_DATE = TextFormat(
    "timestamp", _when(_DAY_WITHOUT_DASHES, f"CAST({_DASHED} AS TIMESTAMP)"), "YYYYMMDD"
)


def split_nanos(text: str) -> tuple[str, str]:
    """An ISO time's text up to the microsecond, with its zone, and its further nanoseconds."""
    is_finer = f"length({text}) > 26 AND regexp_matches({text}, '^.{{19}}[.][0-9]{{7}}')"
    further = f"substring({text}, 27)"
    zone = f"regexp_replace({further}, '^[0-9]+', '', 'g')"
    digits = f"rpad(regexp_replace({further}, '[^0-9].*', '', 'g'), 3, '0')"
    return (
        f"CASE WHEN {is_finer} THEN left({text}, 26) || {zone} ELSE {text} END",
        f"CASE WHEN {is_finer} THEN CAST({digits} AS SMALLINT) ELSE 0 END",
    )


_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z")


def _dates(way: str, start: str, *days: str) -> TextFormat:
    """A date format that also reads ISO, since a batch's files may mix the two."""
    formats = ", ".join(f"'{day}{clock}'" for clock in _CLOCKS for day in days)
    tidy = r"regexp_replace(regexp_replace({v}, ' (UTC|GMT)$', ''), '(\d)T|,', '\1 ', 'g')"
    read = _when(f"({start}).*", f"CAST(try_strptime({tidy}, [{formats}]) AS TIMESTAMP)")
    return TextFormat("timestamp", f"coalesce({read}, {ISO.sql})", way)


_SLASHED = r"\d\d?/\d\d?/\d\d|\d\d?-\d\d?-\d{4}|\d\d-\d\d-\d\d"
_TIMES = (
    ISO,
    _dates("year first", r"\d{4}[-/.]\d\d?[-/.]\d", "%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"),
    _dates("with points", r"\d\d?\.\d\d?\.(19|20)\d\d|\d\d\.\d\d\.\d\d", "%d.%m.%y", "%d.%m.%Y"),
    _dates("day first", _SLASHED, "%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    _dates("month first", _SLASHED, "%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
    _dates(
        "with month names",
        r"\d\d?[ -][A-Za-z]{3,9}[ -]\d\d|[A-Za-z]{3,9} \d\d?,? \d{4}",
        *("%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y"),
    ),
)


def _boolean(yes: str, no: str, way: str) -> TextFormat:
    sql = f"CASE WHEN lower({{v}}) IN ({yes}) THEN true WHEN lower({{v}}) IN ({no}) THEN false END"
    return TextFormat("boolean", sql, way, plain=not way)


def _numbers(zeros: str) -> tuple[TextFormat, ...]:
    whole = f"{zeros}(0|[1-9][0-9]{{0,37}})"

    def decimal(mark: str, groups: str) -> str:
        sign, grouped, digits = "[+-]?", "", "{v}"
        if groups:
            sign = "[+\u2212-]?"
            grouped = f"|[1-9][0-9]{{0,2}}([{groups}][0-9]{{2,3}})*[{groups}][0-9]{{3}}"
            digits = f"translate({{v}}, '{mark}\u2212{groups}', '.-')"
        number = f"({whole}{grouped})([{mark}][0-9]*)?|[{mark}][0-9]+"
        # Unless the contract expects a number, 12E345 is more likely a code.
        power = "[+-]?[0-9]{1,3}" if zeros else "([+-][0-9]{1,3}|[0-9]{1,2})"
        pattern = f"{sign}(({number})([eE]{power})?|(?i:inf|infinity))"
        return _when(pattern, f"TRY_CAST({digits} AS DOUBLE)")

    spaces = " \u00a0\u202f\u2019''"
    integer, double = "TRY_CAST({v} AS BIGINT)", "TRY_CAST({v} AS DOUBLE)"
    as_written = f"CASE WHEN CAST({integer} AS VARCHAR) = {{v}} THEN {integer} END"
    # A cast would also take NaN, 1_000, and leading zeros.
    has_a_digit_first = "({v} >= '0' AND {v} < ':' OR {v} >= '-0' AND {v} < '-:')"
    unmistakable = f"CASE WHEN {has_a_digit_first} AND NOT contains({{v}}, '_') THEN {double} END"
    return (
        TextFormat("integer", _when(f"[+-]?{whole}", integer), plain=True, quick=as_written),
        TextFormat("integer", _when(f"[+-]?{whole}", "TRY_CAST({v} AS HUGEINT)")),
        TextFormat("decimal", decimal(".", ""), "point", plain=True, quick=zeros and unmistakable),
        TextFormat("decimal", decimal(".", f",{spaces}"), "point"),
        TextFormat("decimal", decimal(",", f".{spaces}"), "comma"),
    )


@cache
def candidates(typed: bool, expected: Kind | None) -> tuple[TextFormat, ...]:
    """The formats to try, narrowest first. Text in a typed source stays text, except for ISO times."""
    true = _boolean("'true'", "'false'", "")
    if typed:
        return {None: (ISO,), "timestamp": (ISO, COMPACT_DATE)}.get(expected, ())
    match expected:
        case None:  # leading zeros make a code
            return (true, *_numbers(""), *_TIMES)
        case "boolean":
            others = _boolean(
                "'true', 't', 'yes', 'y', '1'", "'false', 'f', 'no', 'n', '0'", "short"
            )
            return true, others
        case "timestamp":
            return _TIMES
        case "text":
            return ()
    return _numbers("0*")


SQL_TYPES: dict[Kind, str] = {
    "integer": "BIGINT",
    "decimal": "DOUBLE",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP",
    "text": "VARCHAR",
}


def _digits(text: str) -> str:
    return rf"trim(regexp_replace({text}, '[eE].*|\D', '', 'g'), '0')"


def keeps_digits(text: str, number: str) -> str:
    return f"{_digits(text)} = {_digits(f'CAST({number} AS VARCHAR)')}"


_FLOAT = (
    r"-?(0|[1-9]\d{0,14}|(0|[1-9]\d*)\.\d+|inf"
    # exponents as programs write them, so not 12E3
    r"|\d\.\d+([eE]-\d+|e\+\d+)|\d([eE]-|e\+)\d\d+)"
)
_ISO_TIME_IN_UTC = (
    r"[1-9]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6}0*)?)?(Z|\+00(:?00)?)?)?"
)
STRICT_KINDS: tuple[Kind, ...] = ("integer", "decimal", "boolean", "timestamp")


def _is_plain(kind: Kind, text: str) -> str:
    """SQL for whether text is spelled as a program would write the type."""
    if kind == "integer":
        return f"CAST(TRY_CAST({text} AS BIGINT) AS VARCHAR) = {text}"
    if kind == "decimal":
        is_short = f"regexp_full_match({text}, '[^eE]{{1,15}}')"  # a float holds any 15 digits
        is_whole = keeps_digits(text, f"TRY_CAST({text} AS DOUBLE)")
        fits = f"CASE WHEN {is_short} THEN true ELSE {is_whole} END"
        return f"regexp_full_match({text}, '{_FLOAT}') AND {fits}"
    if kind == "boolean":
        return f"lower({text}) IN ('true', 'false')"
    return f"regexp_full_match({text}, '{_ISO_TIME_IN_UTC}')"


def strict(kind: Kind) -> TextFormat:
    """A format that reads only text from which nothing is lost, for pipelines that publish it."""
    value = f"TRY_CAST({{v}} AS {SQL_TYPES[kind]})"
    return TextFormat(kind, f"CASE WHEN {_is_plain(kind, '{v}')} THEN {value} END", plain=True)
