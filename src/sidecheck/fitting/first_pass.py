"""Read past batches in order, without verdicts, and keep what a backtest needs to screen them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from sidecheck import checks
from sidecheck.checks import CHECKS, Rule, Setup, Signal
from sidecheck.checks.judgement import Examination
from sidecheck.detection import Entry, History, Question, Series, thresholds
from sidecheck.detection.history import memory
from sidecheck.detection.sample import Sample
from sidecheck.detection.screen import stands_out
from sidecheck.fitting.roles import Profiled


def can_fail(rule: Rule) -> bool:
    """Whether a backtest judges a rule. A distance that is not pinned gives only notices."""
    check = CHECKS[rule.check]
    return not (rule.pinned or check.structural or check.is_distance)


@dataclass
class FirstPass:
    """The readings of all batches, each taken as if none before it had failed."""

    setup: Setup
    history: History = field(default_factory=History)
    modelled: dict[Series, Signal] = field(default_factory=dict)  # the latest that had a model
    asked: list[list[Series]] = field(default_factory=list)  # each batch's series with a model
    objections: set[int] = field(default_factory=set)  # the batches that a check failed by itself

    def add(self, batch: Profiled, rules: Sequence[Rule]) -> None:
        cases = checks.cases(rules, self.setup, batch.period, self.history, batch.is_slice)
        readings, asked = {}, []
        for one in checks.examine(cases, batch.profile):
            is_judged = can_fail(one.case.rule)
            if is_judged and one.has_failed:
                self.objections.add(len(self.asked))
            for signal in one.signals:
                series = one.case.series(signal.name, signal.segment)
                readings[series] = signal.value, signal.size
                if is_judged and signal.model:
                    self.modelled[series] = signal
                    asked.append(series)
        self.asked.append(asked)
        entry = Entry(batch.period, is_slice=batch.is_slice)
        self.history = self.history.followed_by(entry, readings)

    def doubtful(self, known: History, columns: Collection[str | None] | None = None) -> set[int]:
        """The batches that may fail, in any column or in these ones.

        `known` is the history, with the failures found so far.
        """
        setup, last = self.setup, known.entries[-1].period
        questions = [
            Question(series, signal.size, signal.model, signal.value)
            for series, signal in self.modelled.items()
            if signal.model and (columns is None or series.column in columns)
        ]
        if last is None or not questions:
            return set(range(len(known)))
        sample = Sample(known, questions, setup.calendar, setup.is_snapshot)
        mask = stands_out(sample, last.following, thresholds.WIDTH[setup.sensitivity])
        keys, found = [question.series for question in questions], set(self.objections)
        for row, entry in enumerate(known.entries):
            odd = {keys[position] for position in np.flatnonzero(mask[row])}
            # An early batch gets the models that only later batches make possible.
            if row >= thresholds.EARLY_BATCHES:
                odd.intersection_update(self.asked[row])
            if odd or (entry.period and setup.calendar.is_unusual(entry.period)):
                found.add(row)
        return found

    def _has_a_new_signal(self, one: Examination, row: int) -> bool:
        """Whether a signal is not 0 now, although this pass read it as 0 or not at all."""
        for signal in one.signals:
            position = self.history.index.get(one.case.series(signal.name, signal.segment))
            was_silent = position is None or not self.history.values[row, position]
            if signal.model and signal.value and was_silent:
                return True
        return False

    def has_missed(self, row: int, batch: Profiled, rules: Sequence[Rule], before: History) -> bool:
        """Whether these rules see more in a batch, now that `before` has set earlier ones aside.

        A wrong label is new only once in this pass, but in every batch once the first is set aside.
        """
        cases = checks.cases(rules, self.setup, batch.period, before)
        examined = checks.examine(cases, batch.profile)
        return any(one.has_failed or self._has_a_new_signal(one, row) for one in examined)


def first_pass(batches: Sequence[Profiled], rules: Sequence[Rule], setup: Setup) -> FirstPass:
    """The oldest batches give only volumes and metrics, since only those are remembered so long."""
    rules = [rule for rule in rules if not CHECKS[rule.check].is_distance]  # they have no signals
    lasting, found = [rule for rule in rules if CHECKS[rule.check].lasting], FirstPass(setup)
    for age, batch in zip(range(len(batches), 0, -1), batches, strict=True):
        is_recent = age <= memory(batch.period.every if batch.period else None)
        found.add(batch, rules if is_recent else lasting)
    return found
