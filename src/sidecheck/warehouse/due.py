"""Which of a contract's periods are due: the new ones, and earlier ones that may have changed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice, pairwise, takewhile

from sidecheck.contract import editor, parser
from sidecheck.contract.baseline import Fit
from sidecheck.detection.history import memory
from sidecheck.engines import changes
from sidecheck.errors import SidecheckError
from sidecheck.periods import Period, Stretch
from sidecheck.project import Project
from sidecheck.sources import Source
from sidecheck.store import batches
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import now
from sidecheck.store.looks import Look
from sidecheck.validation.audits import Auditor
from sidecheck.warehouse import digests

# the most empty periods in a row that are judged, so that a dead table costs little
MOST_EMPTY = 31
_NO_ROWS = ""  # the digest of an empty period


@dataclass(frozen=True)
class Due:
    period: Period
    earlier: Attempt | None
    has_changed: bool = False  # its rows are known to differ from the last look
    is_empty: bool = False
    is_newest: bool = True  # no later period has rows


@dataclass(frozen=True)
class Plan:
    look: Look  # what to save once everything due is checked
    due: list[Due] = field(default_factory=list)
    problem: str | None = None  # why the source could not be looked at
    # its columns, its earlier periods or its stray rows have changed
    has_table_changed: bool = False


@dataclass(frozen=True)
class Planner:
    project: Project
    fit: Fit
    source: Source
    last: Period  # the last period to use
    before: Look  # what the previous run saw
    auditor: Auditor | None  # only for a log in a database or a lake
    files: str  # the digest that the contract's files had before `fit` was read

    @cached_property
    def _checked(self) -> dict[Period, Attempt]:
        last, calendar = self.last, self.fit.schedule.calendar
        begun = Span(until=max(last.end, calendar.now()))  # any later period was mistyped
        known = batches.of(self.project.store, self.fit.name, begun, memory(last.every))
        # Ignore reports from before a change of `every`.
        return {one.period: one for one in known if one.period.every == last.every}

    @cached_property
    def _usable(self) -> dict[Period, Attempt]:
        """The checked periods that can be checked again.

        For a snapshot, that is only the current one.
        """
        checked, last = self._checked, self.last
        if self.source.is_snapshot:
            return {last: checked[last]} if max(checked, default=None) == last else {}
        return {period: attempt for period, attempt in checked.items() if period <= last}

    @cached_property
    def _unpassed(self) -> set[Period]:
        return {period for period, attempt in self._usable.items() if attempt.status != "passed"}

    @cached_property
    def _ahead(self) -> Stretch | None:
        """The periods from the first that no run has handled to the last."""
        fit, last, checked = self.fit, self.last, self._checked
        fitted = fit.last_period.end if fit.last_period else None
        start = max(filter(None, (self.before.through, fitted)), default=last.start)
        if fit.setup.is_snapshot:
            start = max([last.start, *(period.end for period in checked)])
        elif not checked:  # so that a first run checks at least one period
            start = min(start, last.start)
        elif len(checked) == memory(last.every):  # earlier reports may have been pruned
            start = max(start, min(checked).start)
        return Stretch.of(fit.schedule.containing(start), last) if start <= last.start else None

    @cached_property
    def _only_fitted(self) -> set[Period]:
        """The periods that were in the fit, and that no run has checked."""
        if self.source.is_snapshot:
            return set()
        end = self._ahead.start if self._ahead else self.last.end
        fitted = filter(None, (entry.period for entry in self.fit.baseline.history.batches))
        alike = [own for own in fitted if own.every == self.last.every and own.start < end]
        return set(alike[-memory(self.last.every) :]) - self._checked.keys()

    @cached_property
    def _recent(self) -> set[Period]:
        count = 1 if self.source.is_snapshot else self.fit.contract.header.revisit
        return set(sorted({*self._usable, *self._only_fitted}, reverse=True)[:count])

    @cached_property
    def _look(self) -> Look:
        look = replace(self.before, files=self.files, related=self.fit.contract.related)
        markers = digests.markers(self.project, [self.fit.name, *look.related])
        marker = markers.get(self.fit.name)
        return replace(
            look,
            at=now(),
            through=max(filter(None, (look.through, self.last.end))),
            marker=marker and changes.digest(marker, self.last),
            context=digests.of_context(look, markers),
            fit=self.fit.baseline.fit_id,
        )

    @property
    def _is_written_to(self) -> bool:
        """Whether the source may have been written to since the last run, going by its marker."""
        return not self._look.marker or self._look.marker != self.before.marker

    @cached_property
    def _suspects(self) -> set[Period]:
        """The periods whose rows may have changed.

        Files have no ledger, so all their periods are included, though in an object store only once
        a day.
        """
        if not self._is_written_to:
            return set()
        path, suspects = self.source.is_template and self.source.path, self._recent | self._unpassed
        is_off = parser.is_off(editor.at(self.fit.contract.values, ("table", "history")))
        is_new_day = self.before.at.date() < self._look.at.date()
        if path and not is_off and ("://" not in path or is_new_day):
            suspects |= {*self._usable, *self._only_fitted}
        return suspects

    def _doubtful(self) -> set[Period]:
        """The periods to judge again even if their rows have not changed."""
        if self._look.context is not None and self._look.context != self.before.context:
            return set(self._unpassed)
        unread = {period for period in self._unpassed if self._usable[period].rows is None}
        return unread | (self._unpassed & self._recent if self._look.context is None else set())

    def _gaps(self) -> Iterator[Stretch]:
        """The unreported middles of long runs of empty periods, which may still be backfilled."""
        fit, usable = self.fit, self._usable
        since = fit.last_period.end if fit.last_period else datetime.min
        empty = {period for period in self._suspects & usable.keys() if not usable[period].rows}
        for left, right in pairwise(sorted({*usable, self.last})):
            if since <= left.end < right.start and not empty.isdisjoint((left, right)):
                end = fit.schedule.containing(right.start - timedelta.resolution)
                yield Stretch.of(left.following, end)

    def _new(self, filled: Collection[Period]) -> set[Period]:
        """The new periods to check: all with rows, the start of each empty run, and the last."""
        found, ahead = set(filled), self._ahead
        if ahead:
            starts = [period.start for period in filled if period.start > ahead.start]
            for start in (ahead.start, *starts, ahead.last.start):
                found.update(islice(self.fit.schedule.between(start, ahead.end), MOST_EMPTY))
        return found - self._checked.keys() - self._only_fitted

    def _filled(self) -> tuple[dict[Period, str], str | None]:
        """The digests of the relevant periods that have rows, and the digest of a table's columns."""
        wanted = [*self._suspects, *self._gaps(), *filter(None, [self._ahead])]
        if not wanted and self._is_written_to:
            wanted = [self.last]
        filled: dict[Period, str] = {}
        columns = self.before.columns
        for stretch in Stretch.covering(wanted):
            if self.auditor:
                of_periods, columns = digests.of_rows(self.fit, self.auditor.log, stretch)
            else:
                of_periods = digests.of_files(self.project, self.fit, self.source, stretch)
            filled |= of_periods
        return filled, columns

    @cached_property
    def _earlier(self) -> dict[Period, str]:
        """The previous run's digests, without those of periods that a newer fit has read again."""
        known, followed = self.before.digests, set(self._checked)
        if self.before.fit == self._look.fit:
            followed |= self._only_fitted
        return {period: known[str(period)] for period in followed if str(period) in known}

    def _expired(self, found: Mapping[Period, str]) -> set[Period]:
        """The oldest periods whose files a retention policy has removed, if half or more remain."""
        had_files = sorted(period for period in self._suspects if self._earlier.get(period))
        gone = set(takewhile(lambda period: not found[period], had_files))
        is_a_retention = 2 * sum(map(bool, found.values())) >= len(had_files)
        return gone - self._recent if is_a_retention and not self.auditor else set()

    def _changed(self, found: Mapping[Period, str]) -> set[Period]:
        changed, earlier = set(), self._earlier
        for period in self._suspects - self._expired(found):
            if period in earlier:
                is_followed = period in self._recent or period not in self._only_fitted
                has_changed = found[period] != earlier[period] and (
                    is_followed or not found[period]
                )
            else:  # another command has checked it, and may have seen other rows
                has_changed = period in self._usable and period in self._recent | self._unpassed
            if has_changed:
                changed.add(period)
        return changed

    def _described(self, due: Collection[Period], found: Mapping[Period, str]) -> Iterator[Due]:
        newest = max(filter(found.get, found), default=None)
        for period in sorted(due):
            yield Due(
                period,
                self._checked.get(period),
                has_changed=self._earlier.get(period, found.get(period)) != found.get(period),
                is_empty=found.get(period) == _NO_ROWS,
                is_newest=newest is None or period >= newest,
            )

    def _with_census(self, look: Look, auditor: Auditor) -> tuple[Look, set[Period]]:
        """The look with a new census, and the periods whose duplicate keys have since been removed."""
        whole = auditor.look(self.last, covers_table=True)
        auditor.note_census()
        if (census := digests.of_table(whole)) is None:
            return replace(
                look, marker=None
            ), set()  # no marker, so the next run tries the census again
        mended = map(self.fit.schedule.containing, whole.audit.mended if whole.audit else ())
        return replace(look, census=census), self._usable.keys() & mended

    def plan(self) -> Plan:
        before, checked, due = self.before, self._checked, self._doubtful()
        if not self.auditor and not (self.source.is_template and self.source.path):
            # This source has no digests, so the only way to detect a change is to check it.
            due |= self._suspects & checked.keys()
            if self._ahead:
                due |= (
                    set(self.fit.schedule.between(self._ahead.start, self._ahead.end))
                    - checked.keys()
                )
            return Plan(self._look, [Due(period, checked.get(period)) for period in sorted(due)])
        try:
            filled, columns = self._filled()
        except SidecheckError as error:
            # Check the last period even if it has passed, so that the error is reported at once.
            look = replace(before, at=self._look.at, marker=None, context=None)
            return Plan(look, [Due(self.last, checked.get(self.last))], str(error))

        new = self._new(filled)
        found = self._earlier | {own: filled.get(own, _NO_ROWS) for own in self._suspects | new}
        due |= new | self._changed(found)
        if columns != before.columns:
            due |= self._unpassed
        look = replace(self._look, columns=columns, digests={str(own): found[own] for own in found})
        if self.auditor and self._is_written_to and self.auditor.is_newest(self.last):
            look, mended = self._with_census(look, self.auditor)
            due |= mended
        has_table_changed = (look.columns, look.census) != (before.columns, before.census)
        return Plan(look, list(self._described(due, found)), has_table_changed=has_table_changed)
