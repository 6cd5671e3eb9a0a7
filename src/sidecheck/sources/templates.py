"""Paths with `{period}` in them: filling one in, and finding the periods that it has."""

import re
from contextlib import suppress

from sidecheck import periods
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period
from sidecheck.sources.files import listing

_PLACEHOLDER = re.compile(r"\{period(?::([^{}]+))?\}")
_DIRECTIVE = re.compile(r"%(.?)")
_DIGITS = {"Y": r"\d{4}", "m": r"\d\d", "d": r"\d\d", "H": r"\d\d", "M": r"\d\d"}
_AS_NAMED = r"%Y(?:-%m(?:-%d(?:T%H:%M)?)?)?"
_GLOB = {r"\*\*": ".*", r"\*": "[^/]*", r"\?": "[^/]"}


def is_template(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def check(text: str) -> None:
    for form in _PLACEHOLDER.findall(text):
        if not set(_DIRECTIVE.findall(form)) <= _DIGITS.keys():
            raise ValueError("a period's form has only %Y, %m, %d, %H and %M")


def fill(text: str, period: Period) -> str:
    return _PLACEHOLDER.sub(lambda m: period.start.strftime(m[1]) if m[1] else str(period), text)


def _pattern(tail: str) -> re.Pattern[str]:
    """Matches the paths of the template's batches, with a group for each part of the date."""
    named: set[str] = set()

    def digits(directive: re.Match[str]) -> str:
        part = directive[1]
        if part in named:
            return f"(?P={part})"
        named.add(part)
        return f"(?P<{part}>{_DIGITS[part]})"

    pieces = []
    for index, piece in enumerate(_PLACEHOLDER.split(tail.rstrip("/"))):
        if index % 2:
            pieces.append(_DIRECTIVE.sub(digits, re.escape(piece) if piece else _AS_NAMED))
        else:
            pieces.append(re.sub(r"\\\*\\\*|\\[*?]", lambda m: _GLOB[m[0]], re.escape(piece)))
    return re.compile("".join(pieces) + "(?:/|$)")


def periods_in(template: str) -> list[Period]:
    """The periods for which the template matches a file, oldest first."""
    root = re.split(r"\{period|[*?]", template)[0].rpartition("/")[0]
    pattern, found = _pattern(template[len(root) :].lstrip("/")), set()
    for file in listing(root):
        if match := pattern.match(file.name):
            year, month, day, hour, minute = map(match.groupdict().get, _DIGITS)
            text = "-".join(filter(None, (year, month, day)))
            with suppress(SidecheckError):  # the digits are not a valid date
                found.add(periods.parse(f"{text}T{hour}:{minute or '00'}" if hour else text))
    return sorted(found)
