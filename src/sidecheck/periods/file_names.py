"""The periods that files are named after."""

import re
from collections.abc import Sequence

from sidecheck.errors import SidecheckError
from sidecheck.periods.period import Period, parse

_YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_./]?)(0[1-9]|1[0-2])"
    r"(?:\2([0-3]\d)(?:T([0-2]\d)(?:[:-]?([0-5]\d)(?:[:-]?\d\d)?)?)?)?(?!\d)"
)
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d)(?!\d)")


def in_names(names: Sequence[str]) -> list[Period | None]:
    """The date in each file name. All names together settle whether days or months come first."""
    late = [_YEAR_LAST.search(name) for name in names]
    orders = [
        (month, day)
        for month, day in ((1, 2), (2, 1))
        if all(int(match[month]) <= 12 for match in late if match)
    ]
    periods: list[Period | None] = []
    for name, match in zip(names, late, strict=True):
        if match:
            readings = {f"{match[3]}-{int(match[m]):02}-{int(match[d]):02}" for m, d in orders}
            if len(readings) != 1:
                raise SidecheckError(
                    f'The date in "{name}" could have its day or its month first. '
                    "Name the period yourself, as in 2024-02-08=FILE."
                )
            periods.append(parse(readings.pop()))
        elif found := _YEAR_FIRST.findall(name):
            year, _, month, day, hour, minute = found[-1]
            clock = f"T{hour}:{minute or '00'}" if hour else ""
            periods.append(parse("-".join(filter(None, (year, month, day))) + clock))
        else:
            periods.append(None)
    return periods
