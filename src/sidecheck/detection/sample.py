"""A batch's series side by side, with their past transformed to each family's scale."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sidecheck.detection import cycles, thresholds
from sidecheck.detection.history import History, Numbers, Series
from sidecheck.detection.models import LOGARITHMIC, Model
from sidecheck.periods import Calendar


class Question(NamedTuple):
    series: Series
    size: float  # the number of rows behind the reading
    model: Model
    value: float = 0


def median(values: Numbers, otherwise: float = 0) -> Numbers:
    """The median of each column, ignoring NaNs. NumPy's nanmedian is many times slower."""
    middle = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0) // 2
    found = np.take_along_axis(np.sort(values, axis=0), middle[None], axis=0)[0]
    return np.where(np.isnan(found), otherwise, found)


def quantile(values: Numbers, level: float) -> float:
    """A quantile without np.quantile, whose import of masked arrays takes longer than a verdict."""
    return float(np.interp(level, np.linspace(0, 1, len(values)), np.sort(values)))


def middle_of(values: Numbers) -> float:
    """The median of a few values, for which np.median is many times slower."""
    return float(statistics.median(values.tolist()))


def _usual(older: Numbers, kinds: Numbers, kind: int) -> tuple[float, float]:
    """The recent level for one kind of period, and the mean deviation of readings from their level."""
    is_known = ~np.isnan(older)
    known, kinds = older[is_known][-thresholds.RECENT :], kinds[is_known][-thresholds.RECENT :]
    effects, middle = np.zeros(max(kinds.max(), kind) + 1), middle_of(known)
    for own in set(kinds.tolist()):
        if (kinds == own).sum() >= thresholds.FEW_READINGS:
            effects[own] = middle_of(known[kinds == own]) - middle
    levels = known - effects[kinds]
    plain, adjusted = np.abs(known - middle).mean(), np.abs(levels - middle_of(levels)).mean()
    if adjusted > plain / thresholds.CLEAR_CALENDAR:
        return middle_of(known[-thresholds.ENOUGH_BATCHES :]), plain
    return middle_of(levels[-thresholds.ENOUGH_BATCHES :]) + float(effects[kind]), adjusted


def _carry_over(older: Numbers, accepted: float, model: Model, kinds: Numbers) -> None:
    """Shift a series' older readings to an accepted level, so that its band keeps its width.

    `kinds` are the kinds of their periods, followed by that of the accepted one.
    """
    if np.isnan(older).all():
        return
    before, deviation = _usual(older, kinds[:-1], kinds[-1])
    if abs(accepted - before) < thresholds.CLEAR_JUMP * deviation:
        return
    is_linear = model.family == "level" and not model.knee and before * accepted > 0
    if is_linear and abs(np.log(accepted / before)) > thresholds.NEW_UNIT:
        older *= accepted / before
    else:
        older += accepted - before


def _convert(older: Numbers, accepted: float) -> None:
    """Rescale older readings to an accepted change of unit or sign.

    Left far below the knee of the new scale, they would seem never to vary.
    """
    known = older[~np.isnan(older)][-thresholds.ENOUGH_BATCHES :]
    before = np.median(known) if len(known) else 0
    if not before or not accepted:
        return
    if accepted / before < 0 or abs(np.log(accepted / before)) > 2 * thresholds.NEW_UNIT:
        older *= accepted / before


@dataclass(frozen=True)
class Sample:
    """Each array has a column for each question, and a row for each earlier batch."""

    history: History
    questions: Sequence[Question]
    calendar: Calendar
    is_snapshot: bool = False

    @cached_property
    def _models(self) -> dict[str, tuple[Any, ...]]:
        models = (question.model for question in self.questions)
        return dict(zip(Model._fields, zip(*models, strict=True), strict=True))

    @cached_property
    def _arrays(self) -> dict[str, Numbers]:
        return {}

    def of_models(self, name: str) -> Numbers:
        if name not in self._arrays:
            self._arrays[name] = np.array(self._models[name])
        return self._arrays[name]

    @cached_property
    def family(self) -> Numbers:
        return self.of_models("family")

    @cached_property
    def signals(self) -> Numbers:
        return np.array([question.series.signal for question in self.questions])

    @cached_property
    def of_mix(self) -> Numbers:
        return self.of_models("of_mix")

    @cached_property
    def has_just_failed(self) -> Numbers:
        failed = self.history.entries[max(self.history.with_rows, default=-1)].unaccepted
        return np.array([question.series.rule in failed for question in self.questions])

    @cached_property
    def _kinds(self) -> Numbers:
        """The kind of each earlier batch's period, such as its weekday."""
        periods = [entry.period for entry in self.history.batches if entry.period]
        if len(periods) < len(self.history):
            return np.zeros(len(self.history), dtype=int)
        return cycles.kinds(periods)

    @cached_property
    def _knees(self) -> Numbers:
        return self.of_models("knee")

    @cached_property
    def _positions(self) -> Numbers:
        """Each series' position in the history, and that of its `zero_with` series. -1 if absent."""
        index = self.history.index
        own = [index.get(question.series, -1) for question in self.questions]
        return np.array(
            [own, [index.get(q.model.zero_with or q.series, -1) for q in self.questions]]
        )

    def _pick(self, table: Numbers, blank: float) -> tuple[Numbers, Numbers]:
        padded = np.hstack([table, np.full((len(table), 1), blank, dtype=table.dtype)])
        return padded.take(self._positions[0], axis=1), padded.take(self._positions[1], axis=1)

    @cached_property
    def values(self) -> Numbers:
        """The readings that each series may learn from, with NaN in place of the others."""
        own, sibling = self._pick(self.history.learned, np.nan)
        values = np.where(np.isnan(own) & ~np.isnan(sibling), 0, own)
        periods = (entry.period for entry in self.history.entries)
        unusual = [period is not None and self.calendar.is_unusual(period) for period in periods]
        values[np.ix_(np.array(unusual) & (not self.is_snapshot), self.of_mix)] = np.nan
        values[(self.family == "count") & (values == 0)] = np.nan
        return values

    @cached_property
    def readings(self) -> Numbers:
        return np.asarray((~np.isnan(self.values)).sum(axis=0))

    @cached_property
    def ends(self) -> Numbers:
        """The lowest and the highest of each series' values."""
        return np.nan_to_num(
            [np.fmin.reduce(self.values, axis=0), np.fmax.reduce(self.values, axis=0)]
        )

    @cached_property
    def sizes(self) -> Numbers:
        """The rows behind each value, with a last row for the batch being judged."""
        own, sibling = self._pick(self.history.sizes, np.nan)
        sizes = np.where(np.isnan(self.values), np.nan, np.where(np.isnan(own), sibling, own))
        return np.vstack([sizes, [question.size for question in self.questions]]).clip(1)

    @cached_property
    def scaled(self) -> Numbers:
        """The transformed values, with a last row of NaN for the batch being judged."""
        scaled = self.values.copy()
        accepted = np.logical_or(*self._pick(self.history.accepted, False)) & ~np.isnan(scaled)
        for row, column in zip(*np.nonzero(accepted & (self._knees > LOGARITHMIC)), strict=True):
            _convert(scaled[:row, column], scaled[row, column])
        scaled = self.to_scale(scaled)
        for row, column in zip(*np.nonzero(accepted), strict=True):
            model, kinds = self.questions[column].model, self._kinds[: row + 1]
            _carry_over(scaled[:row, column], scaled[row, column], model, kinds)
        return np.vstack([scaled, np.full(len(self.questions), np.nan)])

    def to_scale(self, values: Numbers) -> Numbers:
        scaled, shares, logs = values.copy(), self.family == "share", self._knees > 0
        scaled[..., shares] = np.arcsin(np.sqrt(np.clip(values[..., shares], 0, 1)))
        scaled[..., logs] = np.arcsinh(values[..., logs] / self._knees[logs])
        return scaled

    def unscaled(self, scaled: Numbers) -> Numbers:
        shares = np.sin(np.clip(scaled, 0, np.pi / 2)) ** 2
        sizes = self._knees * np.sinh(np.clip(scaled, -300, 300))
        return np.where(self.family == "share", shares, np.where(self._knees, sizes, scaled))
