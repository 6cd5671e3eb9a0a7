"""The class that users hold."""

import difflib
import getpass
import hashlib
import os
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self

from sidecheck import contracts, periods
from sidecheck.baselines import Backtest, Baseline, conceal
from sidecheck.checks import Observation
from sidecheck.checks.history import choose
from sidecheck.contracts import Contract, writing
from sidecheck.contracts.model import checked_name
from sidecheck.errors import SidecheckError, mask, suggest
from sidecheck.measures import Profile
from sidecheck.periods import Every, Period
from sidecheck.reports import Finding, Report, words
from sidecheck.sources import FileFacts, describe
from sidecheck.store import Store, StoreError, decisions, lineage, reports
from sidecheck.store.forgetting import forget
from sidecheck.store.incidents import Incident, incidents
from sidecheck.store.lineage import Lineage, Origin
from sidecheck.validators import learning, project
from sidecheck.validators.relating import Pipeline, origin_of_fault
from sidecheck.validators.validating import examine

Folder = str | os.PathLike[str]
When = Period | date | str


class DataContract:
    """A contract, its baseline, and the store of the project that they belong to.

    The project is the current folder until the contract is saved or loaded.
    """

    contract: Contract
    baseline: Baseline

    def __init__(self, name: str, reference: Any = None, **options: Any) -> None:
        """Fit on one reference batch. Takes the options of `fit`."""
        self.name = checked_name(name)
        self._set(contracts.parse(writing.blank(name)), Baseline())
        self._settle(Path(), loaded=False)
        if reference is not None:
            self._fit(reference, **options)

    @classmethod
    def fit(
        cls,
        name: str,
        data: Any,
        *,
        time_column: str | None = None,
        every: Every | None = None,
        sensitive: Iterable[str] = (),
        project: Folder | None = None,
    ) -> Self:
        """Fit on {period: batch}, on a list of batches, or on one table cut by time.

        With `project`, the settings of a contract that is already there guide the fit.
        """
        known = project is not None and _exists(Path(project), name)
        fitted = cls.load(project, name) if project is not None and known else cls(name)
        fitted._fit(data, time_column, every, sensitive)
        if fitted.backtest.batches:
            print(f"{name}: {fitted.backtest}", file=sys.stderr)
        return fitted

    def _fit(
        self,
        data: Any,
        time_column: str | None = None,
        every: Every | None = None,
        sensitive: Iterable[str] = (),
    ) -> None:
        if every is not None and every not in periods.DAYS:
            raise SidecheckError(f'every="{every}" is unknown. {suggest(every, periods.DAYS)}')
        self._set(*learning.from_batches(self.contract, self.baseline, data, time_column, every))
        for column in [sensitive] if isinstance(sensitive, str) else sensitive:
            self.protect(column)

    @classmethod
    def load(cls, project_dir: Folder, name: str) -> Self:
        loaded = cls(name)
        loaded._set(*project.read(Path(project_dir), name))
        loaded._settle(Path(project_dir), loaded=True)
        return loaded

    def save(self, project_dir: Folder | None = None) -> Self:
        """Write the contract and its baseline. People's edits in a file already there are kept."""
        folder = self.project if project_dir is None else Path(project_dir).resolve()
        withheld: list[str] = []
        if _exists(folder, self.name):
            theirs, their_baseline, _ = project.read(folder, self.name)
            withheld = their_baseline.withheld
            if self._on_disk is None or folder != self.project:
                edits = self._edits
                self._set(*learning.merged(theirs, their_baseline, self.baseline))
                for edit in edits:
                    self._edit(*edit)
            elif theirs.text != self._on_disk:
                raise SidecheckError(
                    f"{project.paths(folder, self.name).contract} has changed since it was "
                    "loaded. Load it again, so that the change is not lost."
                )
        self._set(*learning.protected(self.contract, self.baseline))
        where = project.paths(folder, self.name)
        self._forget(folder, self.contract.setup.sensitive.difference(withheld))
        project.write(where.baseline, self.baseline.to_json())
        project.write(where.contract, self.contract.text)
        self._settle(folder, loaded=True)
        return self

    def _forget(self, folder: Path, columns: Collection[str]) -> None:
        if columns:
            hide = partial(conceal, setup=self.contract.setup)
            forget(
                Store(folder), self.name, columns, hide, partial(writing.withhold, columns=columns)
            )

    def _set(self, contract: Contract, baseline: Baseline, stored: str | None = None) -> None:
        self.contract, self.baseline = contract, baseline
        content = contract.text + (stored or baseline.to_json())
        self.version = hashlib.sha256(content.encode()).hexdigest()[:12]

    def _settle(self, folder: Path, loaded: bool) -> None:
        self.project, self.store = folder.resolve(), Store(folder)
        self._on_disk = self.contract.text if loaded else None
        self._edits: list[tuple[Any, ...]] = []
        self._recorded: dict[int, Observation] = {}

    @property
    def backtest(self) -> Backtest:
        return self.baseline.backtest

    def __repr__(self) -> str:
        return self.contract.text

    def period(self, period: When) -> Period:
        return periods.parse(period, self.contract.header.every)

    def validate(
        self,
        batch: Any,
        period: When,
        record: bool = True,
        origin: Origin | None = None,
        confirm: Callable[[], None] | None = None,
    ) -> Report:
        """Judge a batch. If the store cannot be used, the `StoreError` carries the report.

        `confirm` runs after the batch is read. It raises to keep the report off the record.
        """
        when, trouble = self.period(period), None
        origin = origin or Origin()
        parents = origin.parents
        newly_sensitive = self.contract.setup.sensitive.difference(self.baseline.withheld)
        try:
            if record and newly_sensitive and self._on_disk:  # marked in the YAML, by hand
                self._purge()
            recorded = reports.history(self.store, self.name, when.start, self._recorded)
            parents = lineage.graph(self.store).parents(self.name) if parents is None else parents
        except StoreError as error:
            recorded, parents, trouble = [], [], error
        history = choose(self.baseline.observations, recorded, when)
        pipeline = Pipeline(self.project, self.store, when, origin, list(parents))
        try:
            files = describe(batch) if record else []
            findings, profile = examine(self.contract, self.baseline, batch, pipeline, history)
        except SidecheckError as error:
            if record and not trouble:
                self.record_unchecked(when, str(error), origin)
            raise
        if not trouble and any(finding.status == "failed" for finding in findings):
            findings += origin_of_fault(pipeline, self.name)
        if confirm:
            confirm()
        report = Report(
            self.name, str(when), self.version, profile.rows, tuple(findings), profile.sampled
        )
        try:
            if trouble:
                raise trouble
            return self._record(report, when, profile, origin, files) if record else report
        except StoreError as error:
            error.report = report
            raise

    def _purge(self) -> None:
        try:
            self.save()
        except StoreError:
            raise
        except SidecheckError:  # a worker may have the project read-only, and must still check
            self._set(*learning.protected(self.contract, self.baseline))

    def _record(
        self,
        report: Report,
        period: Period,
        profile: Profile | None,
        origin: Origin | None,
        files: Sequence[FileFacts] = (),
    ) -> Report:
        return reports.record(
            self.store, report, period, profile, self.contract.text, origin or Origin(), files
        )

    def record_unchecked(self, period: When, reason: str, origin: Origin | None = None) -> Report:
        """Put on record that a batch could not be checked, so that it does not pass for good."""
        when = self.period(period)
        finding = Finding("source", None, "not checked", mask(reason), "completeness")
        return self._record(
            Report(self.name, str(when), self.version, None, (finding,)), when, None, origin
        )

    def lineage(self) -> Lineage:
        """When this was last loaded and from which files, and the contracts above and below it."""
        graph, last = lineage.graph(self.store), lineage.delivered(self.store, self.name)
        return Lineage(
            next(iter(last), None), graph.ancestors(self.name), graph.descendants(self.name)
        )

    def incidents(self) -> list[Incident]:
        return incidents(self.store, self.name)

    def _edit(self, change: Any, *arguments: Any) -> Self:
        text = change(self.contract.text, *arguments)
        contract = contracts.parse(text, f"the contract {self.name}", self.baseline.fitted)
        self._set(*learning.protected(contract, self.baseline))
        self._edits = [*self._edits, (change, *arguments)]
        return self

    def pin(self, check: str, column: str | None = None, **settings: Any) -> Self:
        """Add a rule, or fix one, with any settings changed. Refits leave it alone."""
        return self._edit(writing.set_rule, check, column, settings | {"pinned": True})

    def demote(self, check: str | None = None, column: str | None = None) -> Self:
        """Make a rule, or all of a column's, a notice."""
        if check is None:
            return self._edit(writing.set_traits, column, {"severity": "notice"})
        return self._edit(writing.set_rule, check, column, {"severity": "notice"})

    def exclude(self, check: str | None = None, column: str | None = None) -> Self:
        """Switch off a rule, or a whole column."""
        if check is None:
            return self._edit(writing.exclude_column, column)
        return self._edit(writing.set_rule, check, column, None)

    def tune(self, **settings: Any) -> Self:
        """Change the contract's own settings, such as `sensitivity` or `owner`."""
        return self._edit(writing.set_header, settings)

    def protect(self, column: str) -> Self:
        """Mark a column as sensitive: none of its values is kept anywhere."""
        return self._edit(writing.set_traits, column, {"sensitive": True})

    def _apply(self, fit: learning.Fit, dry_run: bool) -> str:
        path = f"contracts/{self.name}.yaml"
        before, after = (c.text.splitlines(keepends=True) for c in (self.contract, fit[0]))
        if not dry_run:
            self._set(*fit)
            self.save()
        return "".join(difflib.unified_diff(before, after, path, path, n=2))

    def refit(self, dry_run: bool = False) -> str:
        """Fit again on the stored profiles, save, and return the change as a diff."""
        recorded = reports.history(self.store, self.name)
        return self._apply(learning.from_store(self.contract, self.baseline, recorded), dry_run)

    def _reported(self, period: When | None) -> tuple[Report, Period, Profile]:
        when = None if period is None else self.period(period)
        found = reports.latest(self.store, self.name, when, None if when else "failed")
        if found is None or found[2] is None:
            which = f"checked batch for {when}" if when else "failed batch"
            raise SidecheckError(f"{self.name} has no {which} on record.")
        return found[0], found[1], found[2]

    def accept(
        self,
        period: When | None = None,
        *,
        why: str,
        who: str | None = None,
        columns: Iterable[str | None] = (),
        dry_run: bool = False,
    ) -> str:
        """Make what failed in a period, by default the last to fail, the new normal.

        `columns` narrows it, where None stands for the table. Returns the contract's diff.
        """
        report, when, profile = self._reported(period)
        chosen = set(columns)
        changes = report.failures or [found for found in report.notices if found.check == "drift"]
        changes = [found for found in changes if not chosen or found.column in chosen]
        keys = frozenset(found.key for found in changes if not found.pinned)
        if not keys:
            pinned = words.listing(f"{f.check} of {f.column or 'the table'}" for f in changes)
            raise SidecheckError(
                f"Only pinned rules failed in {when}: {pinned}. Edit them in the contract."
                if changes
                else f"Nothing {'there ' if chosen else ''}failed or drifted in {when}."
            )
        failed = frozenset(found.key for found in report.failures) - keys
        recorded = reports.history(self.store, self.name, when.start)
        change = Observation(when, profile, failed, keys)
        diff = self._apply(
            learning.with_change(self.contract, self.baseline, recorded, change), dry_run
        )
        if not dry_run:
            decisions.record(
                self.store, self.name, when, "accepted", keys, who or getpass.getuser(), why
            )
        return diff

    def dismiss(self, period: When | None = None, *, why: str, who: str | None = None) -> str:
        """Mark a batch as a one-off that is never learned from, and return its period."""
        report, when, _ = self._reported(period)
        keys = (found.key for found in report.failures)
        decisions.record(
            self.store, self.name, when, "dismissed", keys, who or getpass.getuser(), why
        )
        kept = [seen for seen in self.baseline.observations if seen.period != when]
        if 0 < len(kept) < len(self.baseline.observations):
            self._apply((self.contract, replace(self.baseline, observations=kept)), dry_run=False)
        return str(when)


def _exists(folder: Path, name: str) -> bool:
    return project.paths(folder, name).contract.exists()
