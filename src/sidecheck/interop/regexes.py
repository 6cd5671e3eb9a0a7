"""Sidecheck's patterns match whole values, and the other tools' match anywhere in one."""

import re

_ANY = r"[\s\S]*"


def _flags(regex: str) -> tuple[str, str]:
    """Flags must stay in front."""
    end = found.end() if (found := re.match(r"\(\?[is]+\)", regex)) else 0
    return regex[:end], regex[end:]


def _compiles(regex: str) -> bool:
    try:
        re.compile(regex)
    except re.error:
        return False
    return True


def anchored(regex: str) -> str:
    """From a pattern for whole values, one for tools that match anywhere or at the start."""
    return "{}^(?:{})$".format(*_flags(regex))


def full_match(regex: str, at_start: bool = False) -> str:
    """A pattern for whole values, from one that may match anywhere, or at the start."""
    flags, regex = _flags(regex)
    if regex.startswith("^(?:") and regex.endswith(")$") and _compiles(regex[4:-2]):
        return flags + regex[4:-2]
    before, after = "" if at_start else _ANY, _ANY
    if "|" in regex:
        return f"{flags}{before}(?:{regex}){after}"
    if regex.startswith("^"):
        regex, before = regex[1:], ""
    if re.search(r"(?<!\\)(\\\\)*\$\Z", regex):
        regex, after = regex[:-1], ""
    return f"{flags}{before}{regex}{after}"
