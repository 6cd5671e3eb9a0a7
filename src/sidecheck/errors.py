"""Sidecheck's own error, and functions that mask secrets in messages and suggest corrections."""

import difflib
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# A password may hold any character. It ends before a source's query, or before the next URL.
_ANY = r"(?:(?!#\s*(?:select|with)\s|\s\S*://)[\s\S])"
_HOST = r"@[\w.\[\]:-]*(?:[/#]|:\d)"
# a host without a domain, so that a mail address does not match
_LAST_HOST = r"@(?:[\w-]+|[\d.]+)\.?$"
_FILE = r"@[\w.-]*\.(?:csv|tsv|txt|parquet|jsonl?|xlsx?|ya?ml|py)\b"
_URL_USER = r"(?::/|[/\\]{2})(?![a-z]:[/\\])[^\s:/#\[]*:"  # however its slashes are mistyped
_BARE_USER = r"""(?<![^\s"'(=])(?![a-z]:[/\\]|[\dT-]+:\d\d\b)\w[\w.+%@/;-]*:(?!\s|//|/\S*:)"""
_PORT = r"\d{1,5}(?:[/?#]|: )"
_QUOTED = r"""'(?:\\.|''|[^'])*'|"(?:\\.|""|[^"])*"|\{(?:\}\}|[^}])*\}"""
_NEXT_KEY = r"[;&]\s*\w[\w ]*=|\s\w+\s*="
_PASSWORD_KEY = r"(?:passw\w*|passphrase|pwd|\bpass)"
_TOKEN_KEY = (
    r"(?:secret|token|sig(?:nature)?|credentials?|[?&](?:key|auth|code(?==[\w%-]{20}))"
    r"|(?:api|access|account|private|secret)[_-]?key)"
)
# Each pair is a pattern for the text before a secret, and a pattern for the secret.
_SECRETS = [
    re.compile(rf"(?P<before>{before})(?!\*\*\*@)(?P<secret>{secret})", re.IGNORECASE)
    for before, secret in [
        # Without quotes, a password runs to the next key or to the end of the line.
        (rf"{_PASSWORD_KEY}\s*(?:=|%3D)\s*", rf"(?:{_QUOTED})?.*?(?={_NEXT_KEY}|\n|$)"),
        (_URL_USER, rf"(?!{_PORT}|\s){_ANY}+(?=@)|{_ANY}+(?={_HOST})|[^\s#]+(?=@)"),
        (_BARE_USER, rf"{_ANY}+(?={_HOST}|{_LAST_HOST})|\S+(?=@)(?!{_FILE})"),
        (r"://[^\s:/#\[@]+:", r"(?!\d+\b|[{<$\s])(?:[^/\n]+(?=/)|\S+)"),  # the @ was forgotten
        (r"https?://", r"[^\s:/@]+(?=@)"),  # a token in place of the user
        (r"(?<!\S)\w+/", r"\S+(?=@/*[\w.-]+:\d+[/:])"),  # Oracle's user/password@host:port/name
        (rf"{_TOKEN_KEY}(?:=|%3D)", rf"{_QUOTED}|[^\s&;]+"),
        (rf"""(?:{_PASSWORD_KEY}|{_TOKEN_KEY})["']: ?""", _QUOTED),
        (r"\bBearer ", r"[\w.~+/=-]{8,}"),
    ]
]


class SidecheckError(Exception):
    """An error that the user can fix. The message names the cause and holds no password."""

    def __init__(self, message: str) -> None:
        super().__init__(mask(message))


def mask(text: str) -> str:
    """The text with *** for each credential, and in Airflow for all that its logs would mask."""
    if "airflow.sdk" in sys.modules:
        from airflow.providers.common.compat.sdk import redact

        text = str(redact(text))
    return without_credentials(text)


def without_credentials(text: str) -> str:
    """The text with *** for what is spelled as a password, a token or a signature."""
    for pattern in _SECRETS:
        text = pattern.sub(r"\g<before>***", text)
    return text


def secret_words(text: str) -> set[str]:
    """The words that occur in the text's secrets and nowhere else in it."""
    return set(re.findall(r"\w+", text)) - set(re.findall(r"\w+", without_credentials(text)))


def first_line(error: BaseException, source: str = "") -> str:
    """The first line of an error, with secrets masked.

    Words from the password in `source` are masked too, since a library that misparses the URL may
    quote them as a host or a port.
    """
    line = mask(str(error).strip().partition("\n")[0] or type(error).__name__)
    for word in secret_words(source):
        line = re.sub(rf"(?i)(?<![a-z]){word}\b", "***", line)
    return line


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


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Report any error in this block as a failure to read a source."""
    try:
        yield
    except Exception as error:  # every reader, codec and driver has its own errors
        raise SidecheckError(f"Cannot read {name}: {first_line(error)}") from None
