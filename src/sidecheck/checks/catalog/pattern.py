import re
import sys
from functools import cache
from itertools import groupby

from pydantic import Field, field_validator

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Tolerant
from sidecheck.checks.signals import rows_at_fault
from sidecheck.measures import Measure, Profile, Summary, measure
from sidecheck.reports import say, words

_CLASSES = {"A": "[A-Z]", "a": "[a-z]", "9": "[0-9]"}
_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]", re.DOTALL)
_SHORTHANDS = (r"\d", r"\D", r"\w", r"\W", r"\s", r"\S")
_SURROGATES = range(0xD800, 0xE000)


@cache
def _members(escape: str) -> str:
    """The characters that Python matches with a shorthand, as ranges that every engine accepts."""
    if escape not in _SHORTHANDS:
        return escape
    codes = [*range(1, _SURROGATES.start), *range(_SURROGATES.stop, sys.maxunicode + 1)]
    runs = re.findall(f"{escape}+", "".join(map(chr, codes)))
    return "".join(f"{re.escape(run[0])}-{re.escape(run[-1])}" for run in runs)


def _in_any_script(part: re.Match[str]) -> str:
    if part[0] in _SHORTHANDS:
        return f"[{_members(part[0])}]"
    return re.sub(r"\\.", lambda escape: _members(escape[0]), part[0])


class Pattern(Tolerant):
    regex: str = Field(description="must match the whole value")
    unicode: bool = Field(False, description=r"`\d`, `\w` and `\s` match any script")

    @property
    def for_engines(self) -> str:
        return _ESCAPE_OR_SET.sub(_in_any_script, self.regex) if self.unicode else self.regex

    @field_validator("regex")
    @classmethod
    def _compiles(cls, regex: str) -> str:
        try:
            re.compile(regex)
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return regex


def _may_have_one_form(summary: Summary) -> bool:
    """Whether all values have a digit and the same kinds of character. Shapes are slow to measure."""
    others = (summary.traits.get(trait) for trait in ("lower", "upper", "symbol", "space"))
    return summary.traits.get("digit") == 1 and all(share in (0, 1) for share in others)


def _have_one_outline(shapes: list[str]) -> bool:
    return len({_runs(shape)[0] for shape in shapes}) == 1


def _candidates(evidence: Evidence) -> list[Measure]:
    suits = evidence.kind == "text" and evidence.role == "identifier"
    suits = suits and any(map(_may_have_one_form, evidence.summaries))
    shapes = measure.shapes(evidence.column)
    return [shapes] if suits and not evidence.is_refuted(shapes, _have_one_outline) else []


def _piece(mark: str, lengths: list[int]) -> str:
    """The regex for one run. Digits may grow longer, words have any length, and capitals keep theirs."""
    characters, fixed = _CLASSES.get(mark) or re.escape(mark), len(set(lengths)) == 1
    if mark == "a" or not fixed:
        return f"{characters}+"
    if mark == "9":
        return f"{characters}{{{lengths[0]},}}"
    return characters if lengths[0] == 1 else f"{characters}{{{lengths[0]}}}"


def _runs(shape: str) -> tuple[tuple[str, ...], list[int]]:
    """The character class of each run in a shape, and the length of each run."""
    marks, lengths = [], []
    for mark, run in groupby(shape):
        marks.append(mark)
        lengths.append(len(list(run)))
    return tuple(marks), lengths


def _fit(evidence: Evidence) -> Fitted[Pattern]:
    taken = []
    for wanted in _candidates(evidence):
        for batch in evidence.batches:
            if wanted in batch.values and evidence.column in batch.summaries:
                taken.append(batch.values[wanted])
    if not taken or None in taken:
        return
    runs = [_runs(shape) for shape in set().union(*taken)]
    outlines = {marks for marks, _ in runs}
    seen = sum(summary.distinct for summary in evidence.summaries)
    outline = outlines.pop()
    if outlines or "9" not in outline or "\u00bf" in outline or seen < 20:
        return
    regex = ""
    for place, mark in enumerate(outline):
        regex += _piece(mark, [lengths[place] for _, lengths in runs])
    yield Pattern(regex=regex), f"matched in {words.count(len(taken), 'batch', 'batches')}"


def _needs(case: Case[Pattern]) -> list[Measure]:
    for_refit = [] if case.rule.pinned else [measure.shapes(case.column)]
    return [measure.mismatch(case.column, case.settings.for_engines), *for_refit]


def _examine(case: Case[Pattern], profile: Profile) -> Examined:
    regex = case.settings.regex
    broken, holds = say("pattern.broken", regex=regex), say("pattern.holds", regex=regex)
    return rows_at_fault(case, profile, _needs(case)[0], broken, holds)


CHECK = Check(
    "pattern",
    "validity",
    "Text matches a regular expression. Fitted for codes that all have one form.",
    "column",
    Pattern,
    _examine,
    _needs,
    _fit,
    _candidates,
    shorthand="regex",
    cause="format",
)
