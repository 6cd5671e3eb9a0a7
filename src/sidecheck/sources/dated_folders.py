"""Find the series of dated folders or files below a path."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from statistics import median

from sidecheck.sources.files import listing

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_BETWEEN = r"[-_./]?|/[A-Za-z_]+="  # as in 2024-02-08, 2024/02/08 or year=2024/month=02
_TIME_OF_DAY = r"(?:\d{4}|\d{6})?(?!\d)"  # that may follow a day, as in 20240208031500
_DATE = re.compile(
    rf"(?<!\d){_YEAR}(?:(?P<m>{_BETWEEN}){_MONTH}"
    rf"(?:(?P<d>{_BETWEEN}){_DAY}(?={_TIME_OF_DAY})|(?!\d))|(?=/))"
)
_HOUR = re.compile(r"(T|/|/[Hh][A-Za-z]*=|)([01]\d|2[0-3])(?=(?:\d\d){0,2}(?!\d))")
_HOURLY = 8  # With files for fewer hours of a usual day than this, the hours are only export times.
# includes a partition's key, as in day=
_PLACEHOLDER = re.compile(r"(?:[^/{]*=)?\{period[^}]*\}T?")
# Files of one period often differ in a number after the date.
_NUMBERED = re.compile(r"(?<=\})([^\d./{]*)\d[^./{]*")
_NOT_DATA = (".txt", ".md", ".log", ".yaml", ".yml", ".xml", ".html", ".pdf", ".png", ".jpg")


@dataclass(frozen=True)
class _Dated:
    """A file's path, with placeholders for its date."""

    head: str  # the path up to and including the folder or file that has the date
    leaf: str  # the next part of the path below that folder
    day: str
    hour: str | None


def _digits(date: re.Match[str]) -> str:
    return re.sub(r"\D", "", date[0])


def _form(date: re.Match[str]) -> str:
    parts = (f"{gap}%{part}" for part, gap in date.groupdict().items() if gap is not None)
    return "%Y" + "".join(parts)


def _placeholder(form: str) -> str:
    return "{period}" if form == "%Y-%m-%d" else f"{{period:{form}}}"


def _dated(name: str, by_hour: bool = False) -> _Dated | None:
    """Replace the most precise date in a path with a placeholder.

    Other dates that agree with it, as in 2024/02/orders_2024-02-08.csv, get placeholders too.
    """
    date = max(_DATE.finditer(name), key=lambda found: len(_digits(found)), default=None)
    if date is None or date["m"] is None:
        return None
    day, form, end = _digits(date), _form(date), date.end()
    hour = _HOUR.match(name, end) if date["d"] is not None else None
    if hour and by_hour:
        form, end = f"{form}{hour[1]}%H", hour.end()

    def if_it_agrees(other: re.Match[str]) -> str:
        return _placeholder(_form(other)) if day.startswith(_digits(other)) else other[0]

    before = _DATE.sub(if_it_agrees, name[: date.start()])
    rest, slash, below = _DATE.sub(if_it_agrees, name[end:]).partition("/")
    head = before + _NUMBERED.sub(r"\1*", _placeholder(form) + rest) + slash
    return _Dated(head, _NUMBERED.sub(r"\1*", below.partition("/")[0]), day, hour and hour[2])


def _hourly(files: Iterable[_Dated]) -> set[str]:
    """The `head` of each series that has hourly files."""
    hours: dict[str, Counter[str]] = defaultdict(Counter)
    for head, day, _ in {(file.head, file.day, file.hour) for file in files}:
        hours[head][day] += 1
    return {head for head, by_day in hours.items() if median(by_day.values()) >= _HOURLY}


def _name(path: str) -> str:
    stem = re.sub(r"\.[^/]*$", "", _PLACEHOLDER.sub("/", path))
    return "_".join(re.findall(r"[^\W_]+", stem))


def series(root: str) -> dict[str, str]:
    """Find the series below `root`, as {path with `{period}`: suggested name}.

    If each dated folder holds the same few files, such as orders.csv and items.csv, each file is a
    series of its own.
    """
    names = (file.name for file in listing(root) if not file.name.lower().endswith(_NOT_DATA))
    by_day = {name: dated for name in names if (dated := _dated(name))}
    hourly = _hourly(by_day.values())
    leaves: dict[str, Counter[str]] = defaultdict(Counter)
    for name, daily in by_day.items():
        file = _dated(name, by_hour=daily.head in hourly) or daily
        leaves[file.head][file.leaf] += 1
    paths = []
    for head, own in leaves.items():
        recurring = [leaf for leaf, count in own.items() if count > 1]
        if len(recurring) > 1 and not any(re.search(r"\d|=", leaf) for leaf in recurring):
            paths += [head + leaf for leaf in recurring]
        elif own.total() > 1:
            paths.append(head)
    return {f"{root.rstrip('/')}/{path}": _name(path) or PurePosixPath(root).name for path in paths}
