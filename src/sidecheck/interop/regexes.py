"""Convert regexes between Sidecheck, which matches whole values, and tools that match anywhere."""

import re

_ANY = r"[\s\S]*"
_ASCII = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_TOKEN = re.compile(r"\\n\?\$|\\.|\[\^?\]?(?:\\.|[^\]])*\]|.", re.DOTALL)


def _flags(regex: str) -> tuple[str, str]:
    """Split off a regex's leading flags, which must stay in front."""
    flags = "".join(re.findall(r"^\(\?[is]+\)", regex))
    return flags, regex.removeprefix(flags)


def _compiles(regex: str) -> bool:
    try:
        re.compile(regex)
    except re.error:
        return False
    return True


def _has_branches(regex: str) -> bool:
    """Whether the regex has a | outside all brackets."""
    depth = 0
    for token in _TOKEN.findall(regex):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            return True
    return False


def anchored(regex: str) -> str:
    """Anchor a whole-value pattern, for tools that match anywhere or at the start."""
    return "{}^(?:{})$".format(*_flags(regex))


def _in_ascii(token: re.Match[str]) -> str:
    text = token[0]
    if text.startswith("["):
        return re.sub(r"\\(.)", lambda escape: _ASCII.get(escape[1], escape[0]), text)
    if members := _ASCII.get(text[1:].lower()):
        return f"[{members}]" if text.islower() else f"[^{members}]"
    return text


def to_python(regex: str, unicode: bool = False) -> str:
    """Convert a whole-value pattern to one that Python's re finds in exactly the same values."""
    if not unicode:
        regex = _TOKEN.sub(_in_ascii, regex)
    return anchored(regex).removesuffix("$") + r"\Z"


def from_python(regex: str) -> str:
    r"""Convert Python's anchors.

    Its $ also matches before a final newline, and its \Z is the engines' $.
    """

    def translated(token: re.Match[str]) -> str:
        return {"$": r"\n?$", r"\Z": "$"}.get(token[0], token[0])

    return _TOKEN.sub(translated, regex)


def full_match(regex: str, at_start: bool = False) -> str:
    """Convert a pattern that may match anywhere, or at the start, to one for whole values."""
    flags, regex = _flags(regex)
    if regex.startswith("^(?:") and regex.endswith(")$") and _compiles(regex[4:-2]):
        return flags + regex[4:-2]
    before = "" if at_start else _ANY
    after = _ANY
    if _has_branches(regex):
        return f"{flags}{before}(?:{regex}){after}"
    if regex.startswith("^"):
        regex, before = regex[1:], ""
    if re.search(r"(?<!\\)(\\\\)*\$\Z", regex):
        regex, after = regex[:-1], ""
    return f"{flags}{before}{regex}{after}"
