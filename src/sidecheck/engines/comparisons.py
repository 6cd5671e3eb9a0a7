"""Compare a column with values that a person wrote, in the precision that the column has."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from math import ceil, floor, ulp

from sidecheck.engines.table import Field
from sidecheck.errors import SidecheckError
from sidecheck.sources.formats.literals import literal

# A double within this many units in the last place counts as equal, so that 0.1 + 0.2 is 0.3.
_ROUNDING_STEPS = 4
_ROUNDS_BELOW = 1e12  # above this, such a difference may be real
_LARGEST_INTEGER = 10**38  # the limit of the integer literals that every engine accepts
_LARGEST_SINGLE = 3.4e38
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?|-?inf")
_BOOLEANS = {"true": "true", "1": "true", "false": "false", "0": "false"}


def parse_time(text: str) -> tuple[str, int]:
    """An ISO time as a SQL literal in UTC, and the nanoseconds beyond its microseconds."""
    time = datetime.fromisoformat(text.strip().removesuffix(" UTC"))
    if time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    finer = re.search(r"[.,][0-9]{6}([0-9]{1,3})", text)
    return f"TIMESTAMP '{time}'", int(finer[1].ljust(3, "0")) if finer else 0


def compare_times(left: tuple[str, str | int], sign: str, right: tuple[str, str | int]) -> str:
    """SQL that compares two times, each given as (timestamp, extra nanoseconds)."""
    (time, nanos), (other, other_nanos) = left, right
    if not nanos and not other_nanos:
        return f"{time} {sign} {other}"
    return (
        f"CASE WHEN {time} = {other} THEN {nanos} {sign} {other_nanos} "
        f"ELSE {time} {sign} {other} END"
    )


def _stored_as(field: Field, number: float) -> list[float]:
    """The floats that count as equal to a number in this column, in ascending order."""
    number = float(number)
    if field.single and abs(number) < _LARGEST_SINGLE:
        import numpy as np

        return [float(np.float32(number))]
    if not 0 < abs(number) < _ROUNDS_BELOW:
        return [number]
    return [number + step * ulp(number) for step in range(-_ROUNDING_STEPS, _ROUNDING_STEPS + 1)]


def compare(field: Field, sign: str, bound: float | str) -> str:
    """SQL that compares a column with a bound by <, <=, > or >=. A bound given as text is a time."""
    if isinstance(bound, str) and field.kind == "timestamp":
        return compare_times((field.alias, field.nanos or 0), sign, parse_time(bound))
    if isinstance(bound, str):
        raise SidecheckError(f"it holds {field.kind}, not times")
    if field.kind == "decimal":
        floats = _stored_as(field, bound)
        bound = floats[0] if sign in ("<", ">=") else floats[-1]
    elif field.kind == "integer" and abs(bound) < _LARGEST_INTEGER:
        # Against a float, an engine would round the column's integers to floats.
        bound = ceil(bound) if sign in ("<", ">=") else floor(bound)
        return f"{field.alias} {sign} {literal(bound)}"
    return f"{field.number} {sign} {literal(float(bound))}"


def listed(field: Field, labels: Iterable[str]) -> list[str]:
    """The labels as SQL literals of the column's type. For times, use `among_times`."""
    if field.kind == "text":
        return list(map(literal, labels))
    if field.kind == "boolean":
        return [_BOOLEANS[label.lower()] for label in labels if label.lower() in _BOOLEANS]
    # 007 is a code, not a number
    numbers = [Decimal(label) for label in labels if _NUMBER.fullmatch(label)]
    if field.kind == "decimal":
        return [literal(value) for number in numbers for value in _stored_as(field, float(number))]
    whole = [number for number in numbers if number == number.to_integral_value()]
    return [literal(int(number)) for number in whole if abs(number) < _LARGEST_INTEGER]


def among_times(field: Field, labels: Iterable[str]) -> str:
    times_by_nanos: dict[int, list[str]] = {}
    for label in labels:
        with suppress(ValueError, OverflowError):  # a label that is not a time matches nothing
            time, nanos = parse_time(label)
            times_by_nanos.setdefault(nanos, []).append(time)
    tests = [
        f"{field.alias} IN ({', '.join(times)}) AND {field.nanos or 0} = {nanos}"
        for nanos, times in times_by_nanos.items()
    ]
    return " OR ".join(tests) or "1 = 0"
