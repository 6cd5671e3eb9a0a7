"""Names and patterns, as Sidecheck and the other tools each write them."""

import re

_ANY = r"[\s\S]*"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def contract_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).lstrip(".-")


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


def whole(regex: str, at_start: bool = False) -> str:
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
