"""Find the series of dated folders or files below a path."""

import re
from collections import Counter
from pathlib import PurePosixPath

from sidecheck.sources.files import listing

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_BETWEEN = r"[-_./]?|/[A-Za-z_]+="  # as in 2024-02-08, 2024/02/08 or year=2024/month=02
_DATE = re.compile(
    rf"(?<!\d){_YEAR}(?P<m>{_BETWEEN}){_MONTH}(?:(?P<d>{_BETWEEN}){_DAY}"
    rf"(?:(?P<H>T|/|/[A-Za-z_]+=)(?:[01]\d|2[0-3])(?=[/:T.-]|$)(?:(?P<M>:)[0-5]\d)?)?)?(?!\d)"
)
_PARTITION_KEY = re.compile(r"[^/]*=$")
_NOT_DATA = (".txt", ".md", ".log", ".yaml", ".yml", ".xml", ".html", ".pdf", ".png", ".jpg")


def _template(name: str) -> tuple[str, str, str] | None:
    """What comes before the date, the date's form, and the rest of its folder's or file's name."""
    if not (date := _DATE.search(name)):
        return None
    parts = (f"{gap}%{part}" for part, gap in date.groupdict().items() if gap is not None)
    rest, slash, _ = name[date.end() :].partition("/")
    # Files of one period often differ in a number, such as the time of their export.
    stem, dot, suffixes = rest.partition(".")
    return (
        name[: date.start()],
        "%Y" + "".join(parts),
        re.sub(r"\d.*", "*", stem) + dot + suffixes + slash,
    )


def series(root: str) -> dict[str, str]:
    """A path with `{period}` for each series, and a name for it.

    Where each dated folder holds the same few files, such as orders.csv and items.csv, each is one.
    """
    files = [file.name for file in listing(root) if not file.name.lower().endswith(_NOT_DATA)]
    found, leaves = Counter[tuple[str, str, str]](), dict[tuple[str, str, str], Counter[str]]()
    for name in files:
        if (template := _template(name)) and (date := _DATE.search(name)):
            found[template] += 1
            leaf = name[date.end() :].partition("/")[2].partition("/")[0]
            leaves.setdefault(template, Counter())[leaf] += 1
    paths = {}
    for (before, form, after), count in found.items():
        own = leaves[before, form, after]
        is_shared = len(own) > 1 and not any(re.search(r"\d|=", leaf) for leaf in own)
        for leaf in own if is_shared else [""]:
            stems = (part.partition(".")[0] for part in (after, leaf))
            words = "/".join([_PARTITION_KEY.sub("", before), *stems])
            name = "_".join(re.findall(r"[^\W_]+", words)) or PurePosixPath(root).name
            period = "{period}" if form == "%Y-%m-%d" else f"{{period:{form}}}"
            if count > 1:
                paths[f"{root.rstrip('/')}/{before}{period}{after}{leaf}"] = name
    return paths
