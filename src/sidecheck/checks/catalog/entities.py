from collections.abc import Sequence
from itertools import pairwise
from math import inf, sqrt
from statistics import median

import numpy as np
from pydantic import Field

from sidecheck.checks.check import Case, Check, Evidence, Examined, Fitted, Settings, Signal
from sidecheck.checks.signals import log_spread, renaming
from sidecheck.detection import Model, thresholds
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.measure import GROUPS
from sidecheck.reports import say

_MOST_COLUMNS, _MOST_KEYS = 12, 4
_LEAST_ROWS = 8
_STEPS = 10_000  # logarithms are scaled by this, so that a baseline stores whole numbers
_OUTLYING = 3  # an entity that joins or leaves may lie this many spreads from the others
_STEADY = 0.5  # in a panel, entities move less than this share of the spread between them
_PROMISING = 0.8  # beyond this in the latest batches, the older ones are not worth measuring


Groups = Sequence[Sequence[float]]  # each group's mean logarithm, and its rows


class Entities(Settings):
    columns: list[str] = Field(min_length=1, description="that tell one entity from another")


def _wanted(case: Case[Entities]) -> Measure:
    return measure.by_entity(case.column, *case.settings.columns)


def _moves(before: Groups, now: Groups, spread: float) -> tuple[float, float] | None:
    """How far the entities have moved together, and how far each has moved beside that.

    If every entity moves by about d, the mean of n of them moves by d over the root of n.
    """
    known = [(then, own) for then, own in zip(before, now, strict=True) if then[1] and own[1]]
    if len(known) < GROUPS / 2:
        return None
    together = median(level - earlier for (earlier, _), (level, _) in known)
    squares = 0.0
    for (earlier, earlier_rows), (level, rows) in known:
        by_newcomers = abs(rows - earlier_rows) * (_OUTLYING * spread) ** 2 / rows
        squares += max(0, rows * (level - earlier - together) ** 2 - by_newcomers)
    return together, sqrt(squares / len(known))


def _examine(case: Case[Entities], profile: Profile) -> Examined:
    groups = profile.get(_wanted(case))
    if groups is None or case.is_slice:
        return
    names = [f"group {number}" for number in range(GROUPS)]
    for name, (level, rows) in zip(names, groups, strict=True):
        yield Signal(name, round(level * _STEPS), rows, unit="fact")
    history = case.history
    if case.period and len(history) and history.entries[-1].start > case.period.start:
        history = history.before(case.period)  # a backtest's history may hold later batches
    age, before = history.last_learned(list(map(case.series, names)))
    before[0] /= _STEPS
    moves = _moves(before.T.tolist(), groups, log_spread(case.setup.reference.get(case.column)))
    if moves is None:
        return
    (together, apart), key = moves, ", ".join(case.settings.columns)
    says = say("entities.apart", key=key)
    model = Model("ratio", "entities apart", "up", knee=thresholds.ENTITY_KNEE)
    yield Signal("apart", apart / sqrt(age), profile.rows, model, says=says, unit="share")
    says = say("entities.together", key=key)
    model = Model("level", "entities together", of_mix=True)
    yield Signal("together", together / age, profile.rows, model, says=says, unit="share")


def _key(evidence: Evidence) -> list[str]:
    """The columns that may identify an entity, those with the most distinct values first."""
    roles, summaries, found = evidence.setup.roles, evidence.batches[-1].summaries, []
    for name, summary in summaries.items():
        is_a_label = roles.get(name) in ("identifier", "category", "text")
        if is_a_label and summary.distinct > 1 and name not in evidence.setup.excluded:
            found.append(name)
    found.sort(key=lambda name: -summaries[name].distinct)
    if found and summaries[found[0]].distinct == summaries[found[0]].size:
        return found[:1]
    return found[:_MOST_KEYS]


def _candidates(evidence: Evidence) -> list[Measure]:
    batch, setup = evidence.batches[-1], evidence.setup
    varied = [name for name, own in batch.summaries.items() if own.distinct >= _LEAST_ROWS]
    names = [name for name in setup.measures if name in varied and name not in setup.sensitive]
    suits = (
        evidence.column in names[:_MOST_COLUMNS] and len(evidence.batches) > thresholds.FEW_READINGS
    )
    if not suits or not (key := _key(evidence)):
        return []
    wanted = measure.by_entity(evidence.column, *key)
    unrest = _unrest(evidence.values(wanted))
    return [wanted] if unrest is None or unrest < _PROMISING else []


def _unrest(batches: Sequence[Groups]) -> float | None:
    """How far entities move between batches, over the spread between them. None if too few show it."""
    moves = [_moves(*pair, spread=0) for pair in pairwise(batches)]
    apart = [own[1] for own in moves if own]
    if len(apart) < thresholds.FEW_READINGS:
        return None
    levels, rows = np.array(batches[-1]).T
    between = sqrt((rows * (levels - np.average(levels, weights=rows + 1e-9)) ** 2).mean())
    return median(apart) / between if between else inf


def _fit(evidence: Evidence) -> Fitted[Entities]:
    """Fit the rule if the table is a panel: each entity's value stays close to its last one.

    A value that never changes, such as a shop's latitude, is skipped, since it would only show that
    entities come and go.
    """
    for wanted in evidence.taken("by_entity"):
        batches = evidence.values(wanted)
        if wanted.columns[0] != evidence.column or (unrest := _unrest(batches)) is None:
            continue
        past = np.array(batches)[:, :, 0]
        if unrest < _STEADY and (past[1:] == past[:-1]).mean() <= 0.5:
            yield Entities(columns=list(wanted.columns[1:])), "each keeps close to its last value"


CHECK = Check(
    "entities",
    "accuracy",
    "Each entity's value, such as a meter's reading, moves as usual from its last one.",
    "column",
    Entities,
    _examine,
    lambda case: [_wanted(case)],
    _fit,
    _candidates,
    shorthand="columns",
    is_relation=True,
    cause="level",
    tells_values=lambda signal: signal.startswith("group"),
    renamed=renaming("columns"),
)
