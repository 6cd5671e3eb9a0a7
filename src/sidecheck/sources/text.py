"""Copy a text file as UTF-8 with plain line ends, whatever it was saved as."""

import codecs
import io
from pathlib import Path

from sidecheck.errors import SidecheckError
from sidecheck.sources import limits
from sidecheck.sources.files import File

# Where several fit equally well, the earliest wins, so that a file's reading does not waver.
_ENCODINGS = ["utf_16", "utf_32", "cp1252", "cp1251", "cp932", "gb18030", "cp949", "cp1250"]
_LINE_ENDS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}
_CHUNK = 1_000_000


def _copy(file: File, target: Path, encoding: str, newline: str | None) -> dict[str, str]:
    with (
        file.unpacked() as stream,
        io.TextIOWrapper(stream, encoding, newline=newline) as text,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        first, unbroken = text.read(_CHUNK), 0
        if "\0" in first.lstrip()[:100].partition("\n")[0]:
            raise SidecheckError(
                "it is not text, or its encoding must be set: read: {encoding: …}."
            )
        chunk = first.removeprefix("\ufeff")
        while chunk:
            copy.write(chunk)
            before, end, _ = chunk.partition("\n")
            if (unbroken := unbroken + len(before)) > limits.LINE:
                raise SidecheckError(
                    f"a line is longer than the limit, {limits.LINE:,} characters."
                )
            unbroken = len(chunk) - chunk.rfind("\n") - 1 if end else unbroken
            chunk = text.read(_CHUNK)
        ends = [text.newlines] if isinstance(text.newlines, str) else text.newlines or []
    mark = " with a byte-order mark" if first.startswith("\ufeff") else ""
    form = {"the encoding": codecs.lookup(encoding).name + mark}
    return form | ({"the line end": " and ".join(_LINE_ENDS[end] for end in ends)} if ends else {})


def _likeliest(error: UnicodeDecodeError) -> str:
    from charset_normalizer import from_bytes

    # Whole lines from where UTF-8 failed, and an even number of bytes, so no character is cut.
    rest = error.object[error.object.rfind(b"\n", 0, error.start) + 1 :][:100_000]
    sample = rest[: (rest.rfind(b"\n") + 1) // 2 * 2] or rest
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    ranked = [
        (round(match.chaos, 1), _ENCODINGS.index(name), name)
        for match in matches
        for name in match.could_be_from_charset
    ]
    return min(ranked)[2] if ranked else "cp1252"


def transcode(
    file: File, target: Path, encoding: str | None, newline: str | None = None
) -> dict[str, str]:
    """Returns how the file was written. With `newline=""`, its line ends are kept."""
    try:
        return _copy(file, target, encoding or "utf-8", newline)
    except UnicodeError as error:
        if encoding or not isinstance(error, UnicodeDecodeError):
            raise SidecheckError(
                f"it is not text in {encoding}. Set its encoding, as in read: {{encoding: cp1250}}."
            ) from None
        return transcode(file, target, _likeliest(error), newline)
