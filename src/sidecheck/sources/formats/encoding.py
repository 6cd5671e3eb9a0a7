"""Copy a text file as UTF-8 with plain line ends, whatever it was saved as."""

import codecs
import re
from pathlib import Path

from sidecheck.errors import SidecheckError
from sidecheck.sources import Guide, limits

# Detectors often take one code page for another, so only the commonest is read without a setting.
_WESTERN = "cp1252"
_CENTRAL = (
    "cp1250",
    "iso8859-2",
)  # one short name, such as Łódź, may be the only sign of these
# The encodings that exports commonly use. With rarer ones listed, Western files would be misdetected.
_CANDIDATES = (
    *("utf-8", "utf-16", "utf-32", _WESTERN, "cp850", "mac-roman"),
    *(*_CENTRAL, "cp1254", "cp1257", "cp1251", "koi8-r", "cp1253", "cp1255", "cp1256"),
    *("cp874", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
_NO_LANGUAGE = 0.012  # a guess with less confidence rests on signs such as £ or m³, not on words
_CELL_END = re.compile(rb'[\r\n\t,;"]')
_LETTER = re.compile("[À-ÖØ-öø-ÿ]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LINE_ENDS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}
_CHUNK = 1_000_000
_ADVICE = "Set its encoding, as in read: {encoding: cp1250}."


def _sample(path: Path) -> bytes:
    """The distinct cells that are not ASCII. The rest of a table would swamp the detector."""
    sample, seen = b"", bytes(range(128))
    with path.open("rb") as stream:
        for index, chunk in enumerate(iter(lambda: stream.read(_CHUNK), b"")):
            if chunk.isascii() or not chunk.translate(None, delete=seen):
                continue
            if index == 0 and b"\0" in chunk:  # UTF-16 and UTF-32 cannot be split at single bytes
                return chunk
            # A chunk's edge may cut a character, so the cell that lies there is left out.
            first, end = (1 if index else 0), (-1 if len(chunk) == _CHUNK else None)
            cells = dict.fromkeys(_CELL_END.split(chunk)[first:end])
            sample += b"".join(cell + b"," for cell in cells if not cell.isascii())
            seen = bytes({*seen, *sample})
    return sample


def _encoding_of(path: Path) -> str:
    """Detect the encoding. Anything but Unicode or Western European is refused as too uncertain."""
    if not (sample := _sample(path)):
        return "utf-8"
    import chardet

    guess = chardet.detect(sample, include_encodings=_CANDIDATES, no_match_encoding=None)
    if guess["encoding"] is None:
        raise SidecheckError(f"it is not text in any common encoding. {_ADVICE}")
    encoding = codecs.lookup(guess["encoding"]).name
    if encoding.startswith("utf"):
        return encoding
    western = sample.decode(_WESTERN, "replace")
    is_of_words = guess["confidence"] >= _NO_LANGUAGE or (
        encoding in _CENTRAL and _LETTER.search(western)
    )
    if is_of_words and sample.decode(encoding, "replace") != western:
        raise SidecheckError(
            f"it is not Unicode, and may not be Western European text: it looks like {encoding}. "
            f"Set its encoding, as in read: {{encoding: {encoding}}}, or {_WESTERN} for Western."
        )
    # One stray byte rules UTF-8 out for chardet, and every other letter would come out as "Ã©".
    as_utf8 = sample.decode("utf-8", "replace")
    if 2 * as_utf8.count("\ufffd") <= len(_NOT_ASCII.findall(as_utf8)):
        raise SidecheckError(f"only part of it is UTF-8. Save it again in one encoding. {_ADVICE}")
    return _WESTERN


def _open_line(before: int, chunk: str) -> int:
    """The length of the unfinished line at the end of this chunk. Raises if a line is too long."""
    first, last = chunk.find("\n"), chunk.rfind("\n")
    if before + (len(chunk) if first < 0 else first) > limits.LINE:
        raise SidecheckError(f"a line is longer than the limit, {limits.LINE:,} characters.")
    return before + len(chunk) if last < 0 else len(chunk) - last - 1


def transcode(path: Path, target: Path, guide: Guide, is_json: bool = False) -> dict[str, str]:
    """Copy the file to `target` as UTF-8, and return its original encoding and line ends."""
    encoding = codecs.lookup(guide.options.encoding or _encoding_of(path)).name
    newline = "" if guide.verbatim and not is_json else None  # "" keeps the line ends
    try:
        with (
            path.open(encoding=encoding, newline=newline) as text,
            target.open("w", encoding="utf-8", newline="") as copy,
        ):
            first = text.read(_CHUNK)
            chunk, line_length = first.removeprefix("\ufeff"), 0
            if "\0" in chunk.lstrip()[:100].partition("\n")[0]:
                raise UnicodeError
            has_lines = not (is_json and chunk.lstrip().startswith("["))
            while chunk:
                copy.write(chunk)
                if has_lines:
                    line_length = _open_line(line_length, chunk)
                chunk = text.read(_CHUNK)
            ends = [text.newlines] if isinstance(text.newlines, str) else text.newlines
    except UnicodeError:
        raise SidecheckError(f"it is not text in {encoding}. {_ADVICE}") from None
    if first.startswith("\ufeff"):
        encoding += " with a byte-order mark"
    form = {"the encoding": encoding}
    if ends:
        form["the line end"] = " and ".join(_LINE_ENDS[end] for end in ends)
    return form
