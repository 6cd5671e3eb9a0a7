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


def share(value: float) -> str:
    """Never shows 0% or 100% for a share that is not quite that."""
    return "over 99%" if 0.995 <= value < 1 else f"{number(100 * value, 2)}%"


def moment(seconds: float) -> str:
    text = (EPOCH + timedelta(seconds=round(seconds))).isoformat(" ", "minutes")
    return text.removesuffix(" 00:00")


def amount(value: float, unit: str) -> str:
    if unit == "hours":
        return f"{number(value, 2)} h" if abs(value) < 72 else f"{number(value / 24, 2)} days"
    return share(value) if unit == "share" else number(value)


def between(low: float | None, high: float | None, unit: str = "number") -> str:
    if low is not None and high is not None:
        return " to ".join(dict.fromkeys((amount(low, unit), amount(high, unit))))
    if low is not None:
        return f"at least {amount(low, unit)}"
    return "any value" if high is None else f"at most {amount(high, unit)}"


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def quoted(label: str) -> str:
    return json.dumps(label if len(label) <= 60 else label[:59] + "…", ensure_ascii=False)


def listing(items: Iterable[str], most: int = 6) -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
