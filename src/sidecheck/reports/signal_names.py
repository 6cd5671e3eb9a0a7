"""What each signal is called in a sentence. Its own short name is for keys and URLs."""

import re
from functools import lru_cache

# Keyed by check, and then by a pattern for the signal's name. Any other is "the" plus its name.
_NAMES = {
    "determined_by": {"conflicts": "the share of keys that go with several values"},
    "digits": {
        "digits": "the number of digits",
        "highest": "the highest value over the middle one",
    },
    "duplicates": {"duplicates": "the share of exact copies"},
    "entities": {"apart": "each entity's own move", "together": "the entities' common move"},
    "extremes": {
        "reach up": "how far out the highest value lies",
        "reach down": "how far out the lowest value lies",
    },
    "follows": {
        "correlation": "the rank correlation",
        "ratio": "the ratio of the medians",
        "scatter": "the factor by which the ratio differs from row to row",
    },
    "freshness": {"age": "the age of the newest row"},
    "labels": {
        "distinct": "the number of different values",
        "new labels": "the share of rows with a new label",
        "placeholders": "the share of new placeholders",
        "replaced": "the share of labels that were replaced",
        "share": "a label's share of the rows",
        "variants": "the share of labels that are spelled another way",
    },
    "level": {"size": "the size of a typical value"},
    "metric": {"rows": "a group's share of the rows"},
    "null_share": {"nulls": "the share of nulls"},
    "precision": {
        "decimals": "the decimal places, less any trailing zeros",
        "fractional": "the share of values with decimal places",
    },
    "range": {"negative": "the share of negative values"},
    "rows": {"rows.*": "the number of rows"},
    "segments": {
        "against the rest": "a segment's values over the others'",
        "emptied": "the share of rows in a segment that has lost its values",
        "furthest tiny (.*)": r"the factor between the oddest very small \1 and the others",
        "furthest (.*)": r"the factor between the oddest small \1 and the others",
    },
    "special_share": {
        "nines": "the share of values such as 99999",
        "placeholder": "the share of placeholders",
        "zero": "the share of zeros",
        "(infinite|negative)": r"the share of \1 values",
    },
    "stages": {
        "rows over (.*)": r"the rows over those of \1",
        "keys (.*) over (.*)": r"the number of values of \1 over that in \2",
        "total (.*) over (.*)": r"the total of \1 over that in \2",
    },
    "text_form": {
        "digit": "the share with a digit",
        "garbled": "the share that is wrongly decoded",
        "length": "the average length",
        "lower": "the share with a lower-case letter",
        "padded": "the share that starts or ends with a space",
        "quoted": "the share in quotes",
        "symbol": "the share with punctuation",
        "upper": "the share with a capital letter",
    },
    "timing": {
        "(after|before|outside)": r"the share of times \1 the period",
        "after the last": "the share of a usual batch that comes after the last time",
        "before the first": "the share of a usual batch that comes before the first time",
        "first": "the gap before the first time",
        r"from (\d+) h": r"the share of times in the six hours from \1:00",
        "last": "the gap after the last time",
        "middle": "the time from the period's start to the median row",
        "midnight": "the share of times at midnight",
        "missing times": "the share of the usual times that have no row",
        "reach back": "how far back the earliest time lies",
        "shift": "the shift of the first and the last time",
    },
    "variety": {
        "at the least": "the share of values that equal the lowest",
        "at the most": "the share of values that equal the highest",
        "commonest": "the share of the commonest value",
    },
}
_OF_ANY_CHECK = {"rows at fault": "the share of rows that break it"}
_IN_OTHER_UNITS = {
    ("extremes", "reach up"),
    ("extremes", "reach down"),
    ("precision", "decimals"),
    ("timing", "reach back"),
}


@lru_cache(maxsize=1024)  # each passing rule of each batch names its signals
def signal_name(check: str, signal: str) -> str:
    for pattern, name in (_NAMES.get(check, {}) | _OF_ANY_CHECK).items():
        if match := re.fullmatch(pattern, signal):
            return match.expand(name)
    return f"the {signal}"


def is_in_the_datas_units(check: str, signal: str) -> bool:
    """Whether a signal's number is meaningful alone. For the others, only a finding can spell it out."""
    return (check, signal) not in _IN_OTHER_UNITS
