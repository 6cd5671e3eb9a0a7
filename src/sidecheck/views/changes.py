"""A diff of two contract texts, with each changed line under its YAML headings."""

from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from markupsafe import Markup

from sidecheck.contract.baseline import Fit
from sidecheck.privacy import purge
from sidecheck.views.markup import tag

Path = tuple[str, ...]  # a line's parent lines in the YAML, and then the line itself


class DiffLine(NamedTuple):
    kind: Literal["heading", "removed", "added"]
    text: str


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def _paths(text: str) -> list[Path]:
    """The path of each line, except the checksums."""
    found, above = [], list[str]()
    for line in filter(str.strip, text.splitlines()):
        if line.lstrip().startswith("#"):  # a comment is never a heading
            path = (*(own for own in above if _depth(own) < _depth(line)), line)
        else:
            above = [*(own for own in above if _depth(own) < _depth(line)), line]
            path = tuple(above)
        if not path[0].startswith("fitted:"):
            found.append(path)
    return found


def between(old: str, new: str) -> list[DiffLine]:
    """The diff of two texts.

    A line is matched together with its headings, since many columns have identical lines.
    """
    before, after = _paths(old), _paths(new)
    lines, last = list[DiffLine](), Path()
    for change, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if change == "equal":
            continue
        changed = [(path, DiffLine("removed", path[-1])) for path in before[a:b]]
        changed += [(path, DiffLine("added", path[-1])) for path in after[c:d]]
        for path, line in changed:
            headings = (n for n in range(1, len(path)) if path[:n] != last[:n])
            lines += [*(DiffLine("heading", path[n - 1]) for n in headings), line]
            last = path
    return lines


def between_fits(old: Fit, new: Fit) -> list[DiffLine]:
    return between(purge.storable_text(old), purge.storable_text(new))


def in_file(name: str, lines: list[DiffLine]) -> list[DiffLine]:
    """The lines under their file's name, for a preview that may change several contracts."""
    return [DiffLine("heading", f"contracts/{name}.yaml"), *lines] if lines else []


def html(lines: list[DiffLine]) -> Markup:
    signs = {"heading": " ", "removed": "-", "added": "+"}
    return tag("pre", *(tag("div", f"{signs[kind]} {text}", class_=kind) for kind, text in lines))
