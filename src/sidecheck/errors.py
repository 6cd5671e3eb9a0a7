"""The error that Sidecheck raises on purpose, and what keeps its text safe and useful."""

import difflib
import importlib.util
import re
from collections.abc import Iterable

_PASSWORD = re.compile(
    r"(?P<user>://[^\s:/]*:)\S+(?=@)|(?P<key>(?:password|pwd|secret|token|sig(?:nature)?)=)[^\s&;]+",
    re.IGNORECASE,
)


class SidecheckError(Exception):
    """Something the user can mend. The message names the cause and holds no password."""

    def __init__(self, message: str) -> None:
        super().__init__(mask(message))


def mask(text: str) -> str:
    return _PASSWORD.sub(lambda match: f"{match['user'] or match['key']}***", text)


def first_line(error: BaseException) -> str:
    return mask(str(error).strip().partition("\n")[0] or type(error).__name__)


def closest(word: str, choices: Iterable[str]) -> str | None:
    known = sorted(choices)
    same = [choice for choice in known if choice.casefold() == word.casefold()]
    return next(iter(same or difflib.get_close_matches(word, known, n=1)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    if (close := closest(word, known)) is not None:
        return f'Did you mean "{close}"?'
    return f"Choose from: {', '.join(known[:30])}." if known else ""


def require(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise SidecheckError(f"This needs {module}. Install it: pip install 'sidecheck[{extra}]'")
