import numpy as np

from sidecheck.checks.check import Case, Examined, Limits, Settings, Signal
from sidecheck.checks.signals import learned
from sidecheck.detection import Model, Series, models, thresholds
from sidecheck.detection.history import Numbers
from sidecheck.measures import Profile
from sidecheck.reports import say

_LEAST = 3


def _follows(case: Case[Limits], ratios: Numbers) -> bool:
    """Whether a stage's rows follow its parent's. Those of an aggregate do not, and are steadier."""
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
            if len(past) >= _LEAST and abs(past - 1).max() <= thresholds.KEPT_EXACTLY / 2:
                # always 1, so it must stay 1
                model = Model("level", "stage", floor=thresholds.KEPT_EXACTLY)
            elif len(past) >= _LEAST and kind == "rows" and _follows(case, past):
                model = models.ratio("stage")._replace(floor=thresholds.STAGE)
            says = say(f"stages.{kind}", parent=parent, column=column)
            yield Signal(name, ratio, 1, model, says=says, involves=(column,) if column else ())
    if not any(m.name == "compared" for m in profile.values):
        yield case.finding("passed", say("stages.no parent"))
    elif not parents:
        yield case.finding("not checked", say("stages.no report"), waiting=True)


CHECK = learned(
    "stages",
    "consistency",
    "Its rows, keys and totals keep their usual ratio to those of the stages just upstream.",
    _examine,
    scope="table",
    settings=Settings,
    cause="total",
    relates=True,
)
