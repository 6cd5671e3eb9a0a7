"""Numbers, times and lists as people read them."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from math import floor, isfinite, log10

EPOCH = datetime(1970, 1, 1)


def number(value: float, digits: int = 4) -> str:
    if not isfinite(value) or not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0:.{digits}g}"
    places = max(0, digits - 1 - floor(log10(abs(value))))
    text = f"{value:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def near(value: float, spread: float) -> str:
    """A number with only the digits that matter among values that lie `spread` apart."""
    return number(round(value, 1 - floor(log10(spread))), 12)


def share(value: float, digits: int = 2) -> str:
    """A share as a percentage, which is never 0% or 100% unless the share is exactly that."""
    if 0.995 <= value < 1:
        return f"{floor(1000 * value) / 10}%"
    return f"{number(100 * value, digits)}%"


def moment(seconds: float) -> str:
    text = (EPOCH + timedelta(seconds=round(seconds))).isoformat(" ", "minutes")
    return text.removesuffix(" 00:00")


def amount(value: float, unit: str, digits: int | None = None) -> str:
    if unit == "hours":
        name = "min" if 0 < abs(value) < 1 else "h" if abs(value) < 72 else "days"
        if abs(value) > 2 * 8766:
            name = "years"
        value *= {"min": 60, "h": 1, "days": 1 / 24, "years": 1 / 8766}[name]
        return f"{number(round(value, 6), digits or 2)} {name}"
    return share(value, digits or 2) if unit == "share" else number(value, digits or 4)


def between(
    low: float | None, high: float | None, unit: str = "number", digits: int | None = None
) -> str:
    return span(*(None if end is None else amount(end, unit, digits) for end in (low, high)))


def span(low: str | None, high: str | None) -> str:
    if low and high:
        return low if low == high else f"{low} to {high}"
    return f"at least {low}" if low else f"at most {high}" if high else "any value"


def precision(places: float) -> str:
    """What numbers are rounded to, where -2 decimal places are hundreds."""
    whole = round(places)
    if whole > 0:
        return count(whole, "decimal place")
    return f"multiples of {10**-whole:,}" if whole else "whole numbers"


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def quoted(label: str) -> str:
    return json.dumps(label if len(label) <= 60 else label[:59] + "…", ensure_ascii=False)


def listing(items: Iterable[str], most: int = 6) -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
