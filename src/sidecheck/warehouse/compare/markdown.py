"""Comparisons as one comment for a pull request, in which the data's text is never markup."""

import re
from collections.abc import Sequence

from sidecheck.reports import words
from sidecheck.reports.outline import printable
from sidecheck.warehouse.compare import wording
from sidecheck.warehouse.compare.comparison import Comparison

MARKER = "<!-- sidecheck compare -->"  # lets a script find the comment and replace it
MOST_BYTES = 60_000  # GitHub allows 65,536 characters
_LONGEST_LINE = 600
_MOST_NAMES = 40
_ORDER = ("differs", "not compared", "as expected", "new", "same")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$&!#]")
# GitHub makes mentions, references, links and emoji of plain text, even after a backslash.
_BEFORE_A_LINK = re.compile(r"(?i)[@#]|:(?=[^\s\d])|:(?=\d+:[^\d])|www(?=\.)|gh(?=-\d)")
_TURNS_THE_TEXT = re.compile("[\u202a-\u202e\u2066-\u2069\u2028\u2029]")
_WORD_JOINER = "\u2060"  # invisible


def _visible(text: str) -> str:
    """The text on one line of bounded length, with its control characters spelled out."""
    text = _TURNS_THE_TEXT.sub(lambda found: ascii(found[0])[1:-1], printable(text))
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 1] + "…"


def escaped(text: str) -> str:
    text = _BEFORE_A_LINK.sub(rf"\g<0>{_WORD_JOINER}", _visible(text).strip())
    text = _MARKUP.sub(r"\\\g<0>", text)
    # At the start of a line, these would begin a list or a rule.
    return re.sub(r"^(\d*)([-+=.)])(?![\d])", r"\1\\\2", text)


def _section(comparison: Comparison) -> list[str]:
    lines = ["", f"#### {escaped(comparison.name)}: {comparison.status}", ""]
    lines += [escaped(wording.summary(comparison)), ""]
    for depth, _, text in wording.details(comparison, has_examples=False):
        lines.append(f"{'  ' * (depth - 1)}- {escaped(text)}")
    return lines


def _heading(comparisons: Sequence[Comparison]) -> str:
    statuses = [comparison.status for comparison in comparisons]
    said = {"differs": "with differences", "same": "the same", "new": "without a contract"}
    counts = []
    for status in _ORDER:
        if status in statuses:
            counts.append(f"{statuses.count(status):,} {said.get(status, status)}")
    return f"### Sidecheck: {words.count(len(statuses), 'table')}, {words.listing(counts)}"


def _ending(comparisons: Sequence[Comparison], unused: Sequence[str]) -> list[str]:
    lines = []
    for status, title in {"same": "The same", "new": "Without a contract"}.items():
        names = [own.name for own in comparisons if own.status == status and not _has_more(own)]
        if names:
            lines += ["", escaped(f"{title}: {words.listing(names, _MOST_NAMES)}.")]
    if unused:
        lines += ["", escaped(wording.unused(unused))]
    if names := wording.to_expect(comparisons):
        lines += [
            "",
            "If these differences are meant, paste these lines into the pull request's description:",
        ]
        # An indented block has no fence that a name could close.
        lines += ["", *(f"    sidecheck expect {_visible(n)[:200]}" for n in names[:_MOST_NAMES])]
    return lines


def _has_more(comparison: Comparison) -> bool:
    """Whether there is more to say of it than its name."""
    return comparison.status not in ("same", "new") or bool(comparison.failures or comparison.notes)


def _size(lines: Sequence[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def comment(comparisons: Sequence[Comparison], unused: Sequence[str] = ()) -> str:
    """The Markdown comment. The worst tables come first, and those that do not fit are only named."""
    lines, ending = [MARKER, _heading(comparisons)], _ending(comparisons, unused)
    room, left_out = MOST_BYTES - _size([*lines, *ending]), []
    for comparison in sorted(filter(_has_more, comparisons), key=lambda c: _ORDER.index(c.status)):
        section = _section(comparison)
        if _size(section) <= room:
            lines += section
            room -= _size(section)
        else:
            left_out.append(comparison.name)
    if left_out:
        names = words.listing(left_out, _MOST_NAMES)
        lines += ["", escaped(f"The JSON has the rest. There is no room here for {names}.")]
    return "\n".join([*lines, *ending])
