"""Write the rows of a batch that break its rules, and those that break none."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sidecheck.checks import CHECKS, Rule
from sidecheck.checks.check import Tolerant
from sidecheck.contract.baseline import Fit
from sidecheck.engines import row_files
from sidecheck.errors import SidecheckError
from sidecheck.fitting.ledger import log_of
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.reports import Finding
from sidecheck.scratch import scratch_folder
from sidecheck.store.lineage import Origin
from sidecheck.validation import related_tables
from sidecheck.validation.audits import Auditor
from sidecheck.validation.batch import Batch, source_of
from sidecheck.validation.examination import examine
from sidecheck.validation.related_tables import MAX_KEYS
from sidecheck.validation.stages import Stage


@dataclass(frozen=True)
class Rows:
    failing: int
    good: int
    elsewhere: list[str]  # failures of the batch that no row is to blame for
    returned: int = 0  # of the failing rows, those that queries returned


def _strict(rules: Sequence[Rule]) -> Iterator[Rule]:
    """A row that a rule tolerates has still broken it."""
    for rule in rules:
        if isinstance(rule.settings, Tolerant):
            yield replace(rule, settings=rule.settings.model_copy(update={"tolerate": 0}))
        elif CHECKS[rule.check].query(rule.settings):
            yield replace(rule, settings=rule.settings.model_copy(update={"max": 0}))
        else:
            yield rule


def _name_of(finding: Finding) -> str:
    name = f"{finding.column}: {finding.check}" if finding.column else finding.check
    return f"{name}: {finding.terms}" if finding.terms else name


def write(
    project: Project, files: Fit, given: object, period: Period, output: Path, good: Path | None
) -> Rows:
    """Nothing is recorded."""
    targets = [path for path in (output, good) if path]
    source = source_of(files, given, period, project.folder)
    row_files.check_targets(targets, source)
    fit, history = recall(project.store, files, period)
    project.require_baseline(fit)
    fit = Fit(replace(fit.contract, rules=list(_strict(fit.contract.rules))), fit.baseline)
    batch = Batch(fit, source, period, located=sys.maxsize)
    log = log_of(fit, source, project.folder)
    whole = Auditor(project, fit, log, located=MAX_KEYS).look(period) if log else None
    with batch.open(copy_rows=sys.maxsize) as table:
        _, findings = examine(batch, table, Stage(project, period, Origin(), []), history, whole)
        for found in findings:
            if table.rows and found.pinned and found.status == "not checked" and found.blocks:
                raise SidecheckError(
                    f"No row is known to be good, since a rule cannot run. {found.message}"
                )
        failures = [found for found in findings if found.status == "failed"]
        blaming = [f for f in failures if f.suspects and CHECKS[f.check].blames_rows]
        broken = [(_name_of(found), found.suspects) for found in blaming if found.suspects]
        queries = [found for found in failures if found.rule in fit.contract.queries]
        elsewhere = [found.shareable for found in failures if found not in (*blaming, *queries)]
        if not queries:
            return Rows(*row_files.split(table, broken, output, good), elsewhere)
        with scratch_folder() as scratch:
            parts = [scratch / f"{number}{output.suffix}" for number in range(len(queries) + 1)]
            returned = 0
            for found, part in zip(queries, parts[1:], strict=True):
                with related_tables.query(
                    project, batch, fit.contract.queries[found.rule]
                ) as query:
                    returned += query.write(_name_of(found), part)
            bad, sound = row_files.split(table, broken, parts[0], good)
            row_files.join(parts, output)
    return Rows(bad + returned, sound, elsewhere, returned)
