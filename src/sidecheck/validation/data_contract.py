"""`DataContract`, the Python API. It holds a fit and its project, and calls the workflows.

All workflows but `validate` are imported lazily, since imports dominate the time of a small check.
"""

import difflib
import getpass
import os
import re
import sys
from collections.abc import Callable, Iterable
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sidecheck import periods
from sidecheck.contract import Contract, editor, parser
from sidecheck.contract.baseline import Backtest, Baseline, Fit
from sidecheck.contract.model import checked_name
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident, by_id, incidents
from sidecheck.periods import Every, Period
from sidecheck.periods.holidays import advice_on_regions
from sidecheck.project import Project
from sidecheck.reports import Report
from sidecheck.reports.outline import printable
from sidecheck.store import Store, lineage
from sidecheck.store.lineage import Lineage, Origin
from sidecheck.validation import validate

if TYPE_CHECKING:
    from sidecheck.validation.failing_rows import WrittenRows

Folder = str | os.PathLike[str]
When = Period | date | str
Step = Callable[[Fit], Fit]
_CHECKSUMS = re.compile(r"^fitted:.*\n", re.MULTILINE)


class DataContract:
    """A contract, its baseline, and the project that they belong to, by default the current folder."""

    def __init__(
        self, name: str, reference: Any = None, project: Folder = ".", **options: Any
    ) -> None:
        """Fit on one reference batch. Takes the options of `fit`."""
        self.name, self.project = checked_name(name), Project(project)
        self._on_disk: str | None = None  # the contract's text when it was loaded or saved
        self._steps: tuple[Step, ...] = ()  # the edits made since then
        self._is_new_fit = False
        if reference is not None:
            self._fit(reference, **options)

    @cached_property
    def files(self) -> Fit:
        """The contract and its baseline, which are blank until fitted or loaded."""
        return Fit(self.project.parse(editor.blank(self.name)))

    @classmethod
    def fit(
        cls,
        name: str,
        data: Any = None,
        *,
        time_column: str | None = None,
        every: Every | None = None,
        sensitive: Iterable[str] = (),
        timezone: str | None = None,
        holidays: str | None = None,
        until: When | None = None,
        project: Folder | None = None,
    ) -> Self:
        """Fit on {period: batch}, on a list of batches, or on one table cut by time.

        With `project`, the settings of a contract that is already there guide the fit. Without
        `data`, it reads that contract's `source`.
        """
        project = project or ("." if data is None else None)
        is_known = project is not None and Project(project).has(name)
        fitted = cls.load(project or ".", name) if is_known else cls(name, project=project or ".")
        before = [rule.id for rule in fitted.contract.rules]
        fitted._fit(data, time_column, every, sensitive, timezone, holidays, until)
        print(f"{name}: {fitted.backtest}", file=sys.stderr, flush=True)
        kept = {rule.id for rule in fitted.contract.rules}
        if removed := "; ".join(str(rule) for rule in before if rule not in kept):
            print(printable(f"These rules were removed: {removed}."), file=sys.stderr, flush=True)
        if advice := advice_on_regions(fitted.contract.header.holidays):
            print(advice, file=sys.stderr, flush=True)
        return fitted

    def _fit(
        self,
        data: Any,
        time_column: str | None = None,
        every: Every | None = None,
        sensitive: Iterable[str] = (),
        timezone: str | None = None,
        holidays: str | None = None,
        until: When | None = None,
    ) -> None:
        from sidecheck.fitting import fit
        from sidecheck.incidents import revisions

        columns = [sensitive] if isinstance(sensitive, str) else list(sensitive)
        calendar = {"timezone": timezone, "holidays": holidays}
        last = None if until is None else periods.parse(until)
        # Batches that a person passes in are trusted, but the contract's source may hold faults.
        faults = revisions.known_faults(self.project, self.files) if data is None else {}
        request = fit.FitOptions(time_column, every, columns, calendar, last, faults=faults)
        self.files, again = fit.fit(self.files, data, self.project.folder, request)
        self._steps, self._is_new_fit = (again,), True

    @classmethod
    def load(cls, project_dir: Folder, name: str) -> Self:
        # The name is set afterwards, since a tracked metric's name is not a valid file name.
        loaded = cls("unnamed", project=project_dir)
        loaded.name = name
        return loaded._bind(loaded.project, loaded.project.read(name))

    def _bind(self, project: Project, files: Fit) -> Self:
        self.project, self.files = project, files
        self._on_disk, self._steps, self._is_new_fit = files.contract.text, (), False
        return self

    def _require_unchanged(self, on_disk: Fit) -> None:
        if on_disk.contract.text != self._on_disk:
            raise SidecheckError(
                f"{self.project.contract_path(self.name)} has changed since it was loaded. "
                "Load it again, so that the change is not lost."
            )

    def save(self, project_dir: Folder | None = None) -> Self:
        """Write the contract and its baseline. People's edits in a file already there are kept."""
        project = self.project if project_dir is None else Project(project_dir)
        files, is_home = self.files, self._on_disk and project.folder == self.project.folder
        if project.has(self.name):
            theirs = project.read(self.name)
            if is_home:
                self._require_unchanged(theirs)
            if not is_home and theirs.contract.text != files.contract.text:
                if self._on_disk and not self._is_new_fit:
                    raise SidecheckError(f"{project.contract_path(self.name)} is another contract.")
                files = theirs
                for step in self._steps:
                    files = step(files)
        return self._bind(project, project.save(files))

    @property
    def contract(self) -> Contract:
        return self.files.contract

    @property
    def baseline(self) -> Baseline:
        return self.files.baseline

    @property
    def backtest(self) -> Backtest:
        return self.baseline.backtest

    @property
    def store(self) -> Store:
        return self.project.store

    @property
    def version(self) -> str:
        return self.project.version(self.files)

    def __repr__(self) -> str:
        return self.contract.text

    def period(self, period: When) -> Period:
        header = self.contract.header
        return periods.parse(period, header.every, header.calendar.zone)

    def periods(self, text: str) -> list[Period]:
        """The contract's periods in `yesterday`, in 2024-02, or in 2024-02-01..2024-02-07."""
        return self.files.schedule.periods_in(text)

    def _period_for(self, batch: Any, period: When | None) -> Period:
        if period is None and batch is not None:
            raise SidecheckError(
                "Name the batch's period, as in --period 2024-02-08, or period= in Python."
            )
        if period is None:
            return self.files.schedule.last_ended()
        found = self.period(period)
        if batch is None and found.every == "week":  # a source's weeks all start on one weekday
            return self.files.schedule.containing(found.start)
        return found

    def validate(
        self,
        batch: Any = None,
        period: When | None = None,
        record: bool = True,
        origin: Origin | None = None,
        confirm: Callable[[], None] = lambda: None,
    ) -> Report:
        """Judge a batch, record the report and send the alerts that are due.

        By default, the batch is the contract's `source`, and the period is the last that has ended.
        If the batch cannot be read or the store cannot be used, the error that is raised has a
        `report`.
        """
        when, origin = self._period_for(batch, period), origin or Origin()
        return validate.validate(self.project, self.files, batch, when, origin, not record, confirm)

    def rows(
        self,
        batch: Any = None,
        period: When | None = None,
        *,
        output: Folder,
        good: Folder | None = None,
        incident: int | None = None,
    ) -> "WrittenRows":
        """Write the rows that break a rule to `output`, and all other rows to `good`.

        With `incident`, only that incident's rules count, and the period defaults to its newest.
        """
        from sidecheck.validation import failing_rows

        targets = Path(output), None if good is None else Path(good)
        if incident is not None:
            if (owner := by_id(self.store, incident).contract) != self.name:
                raise SidecheckError(f"Incident {incident} is one of {owner}.")
            when = self._when(period)
            return failing_rows.of_incident(self.project, incident, *targets, batch, when)
        return failing_rows.write(
            self.project, self.files, batch, self._period_for(batch, period), *targets
        )

    def record_unchecked(self, period: When, reason: str, origin: Origin | None = None) -> Report:
        """Record that a batch could not be checked, so that nobody assumes that it passed."""
        when, origin = self.period(period), origin or Origin()
        judged = validate.unchecked(self.project, self.files, when, reason, origin)
        return validate.record(self.project, self.files, judged)

    def lineage(self) -> Lineage:
        """The last delivery and its files, and the contracts upstream and downstream."""
        return lineage.of(self.store, self.name)

    def incidents(self) -> list[Incident]:
        return incidents(self.store, self.name)

    def _edit(self, change: Callable[..., str], *arguments: Any) -> Self:
        def step(files: Fit) -> Fit:
            text = change(files.contract.text, *arguments)
            contract = parser.reparse(files.contract, text, f"the contract {self.name}")
            return self.project.protected(Fit(contract, files.baseline))

        self.files, self._steps = step(self.files), (*self._steps, step)
        return self

    def pin(self, check: str, column: str | None = None, **settings: Any) -> Self:
        """Add a rule or pin an existing one, with any settings changed. Refits leave it alone."""
        return self._edit(editor.set_rule, check, column, settings | {"pinned": True})

    def demote(self, check: str | None = None, column: str | None = None) -> Self:
        """Make a rule, or all of a column's rules, give notices instead of failures."""
        if check is None:
            return self._edit(editor.set_traits, column, {"severity": "notice"})
        return self._edit(editor.set_rule, check, column, {"severity": "notice"})

    def exclude(self, check: str | None = None, column: str | None = None) -> Self:
        """Switch off a rule, or a whole column."""
        if check is None:
            return self._edit(editor.exclude_column, column)
        return self._edit(editor.set_rule, check, column, None)

    def tune(self, **settings: Any) -> Self:
        """Change the contract's own settings, such as `sensitivity` or `owner`."""
        return self._edit(editor.set_header, settings)

    def protect(self, column: str) -> Self:
        """Mark a column as sensitive: none of its values is kept anywhere."""
        return self._edit(editor.set_traits, column, {"sensitive": True})

    def _diff(self, before: Fit, after: Fit) -> str:
        path = f"contracts/{self.name}.yaml"
        old, new = (
            _CHECKSUMS.sub("", own.contract.text).splitlines(keepends=True)
            for own in (before, after)
        )
        return "".join(difflib.unified_diff(old, new, path, path, n=2))

    def refit(self, dry_run: bool = False, *, why: str = "", who: str | None = None) -> str:
        """Fit again on the stored profiles, save, and return the change as a diff.

        It prints what it has learned from, as a fit prints its backtest.
        """
        diff, summary = self.refit_with_summary(dry_run, why, who)
        print(f"{self.name}: {summary}", file=sys.stderr, flush=True)
        return diff

    def refit_with_summary(self, dry_run: bool, why: str, who: str | None) -> tuple[str, str]:
        from sidecheck.incidents import revisions

        if not dry_run:
            self._save_changes()
        before, proposal = self.files, revisions.propose_refit(self.project, self.files)
        if not dry_run:
            self._require_unchanged(self.project.read(self.name))
            saved = revisions.refit(self.project, before, proposal, who or getpass.getuser(), why)
            self._bind(self.project, saved)
        return self._diff(before, proposal.fit), proposal.summary

    def _save_changes(self) -> None:
        if self._steps or self._on_disk is None:
            self.save()

    def _when(self, period: When | None) -> Period | None:
        return None if period is None else self.period(period)

    def accept(
        self,
        period: When | None = None,
        *,
        why: str,
        who: str | None = None,
        incident: int | None = None,
        columns: Iterable[str | None] = (),
        check: str | None = None,
        dry_run: bool = False,
    ) -> str:
        """Accept an incident, by default the last, or a period's failures as the new normal.

        `columns` limits this to some columns, with None for the table. `check` picks the incident
        in which that check failed. Returns the bands that move, and the contract's diff.
        """
        from sidecheck.incidents import acceptance
        from sidecheck.incidents.choice import DecisionRequest

        if not dry_run:
            self._save_changes()
        call = DecisionRequest(
            who or getpass.getuser(), why, self._when(period), incident, set(columns), check
        )
        preview = acceptance.accept(self.project, self.files, call, dry_run)
        if not dry_run and self._on_disk:
            self._bind(self.project, self.project.read(self.name))
        remarks = "".join(f"# {printable(remark)}\n" for remark in preview.remarks)
        return remarks + self._diff(preview.before, preview.after)

    def dismiss(
        self,
        period: When | None = None,
        *,
        why: str,
        who: str | None = None,
        incident: int | None = None,
    ) -> str:
        """Mark an incident, by default the last, or a batch as a one-off. Returns its period."""
        from sidecheck.incidents import decisions
        from sidecheck.incidents.choice import DecisionRequest

        call = DecisionRequest(who or getpass.getuser(), why, self._when(period), incident)
        return str(decisions.dismiss(self.project, self.name, call))
