import numpy as np

from sidecheck.checks.check import Case, Examined, Limits, Settings, Signal
from sidecheck.checks.signals import learned
from sidecheck.detection import Series, models, thresholds
from sidecheck.detection.history import Numbers
from sidecheck.measures import Profile

_LEAST = 3
_SAYS = {
    "rows": "The batch has {{}} times the rows of {parent}",
    "keys": "It has {{}} times as many values of {column} as {parent}",
    "total": "Its total of {column} is {{}} times that of {parent}",
}


def _follows(case: Case[Limits], ratios: Numbers) -> bool:
    """Not so a stage of totals, whose own rows are steadier than their ratio to the parent's."""
    own = case.history.past(Series("rows", None, "rows"))[-len(ratios) :]
    if not len(own) or not own.all() or not ratios.all():
        return True
    return bool(np.log(own).std() >= np.log(ratios).std() / 2)


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    parents = {m.columns[0]: parts for m, parts in profile.values.items() if m.name == "upstream"}
    for parent, parts in parents.items():
        for part, ratio in parts.items():
            kind, _, column = part.partition(" ")
            name = f"{part} over {parent}"
            past, model = case.past(name), None
            if len(past) >= _LEAST and abs(past - 1).max() <= thresholds.KEPT_EXACTLY.floor / 2:
                model = models.level(thresholds.KEPT_EXACTLY)  # what was always kept must be
            elif len(past) >= _LEAST and kind == "rows" and _follows(case, past):
                model = models.ratio(thresholds.STAGE)
            yield Signal(name, ratio, 1, model, _SAYS[kind].format(parent=parent, column=column))
    if not any(m.name == "compared" for m in profile.values):
        yield case.finding("passed", "There is no stage upstream to compare with")
    elif not parents:
        yield case.finding("not checked", "no stage upstream has reported.", waiting=True)


CHECK = learned(
    "stages",
    "consistency",
    "Against the stages just upstream: the usual ratio of rows, and keys and totals always kept.",
    _examine,
    scope="table",
    settings=Settings,
    relates=True,
)
