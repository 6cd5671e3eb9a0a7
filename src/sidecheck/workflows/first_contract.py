"""Work out what one table is, fit on its past, and write its contract."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sidecheck import contracts
from sidecheck.baselines import Fit
from sidecheck.checks import CHECKS
from sidecheck.contracts import writing
from sidecheck.engines import catalog
from sidecheck.interop import dbt
from sidecheck.interop.importing import ImportedRules, write_into
from sidecheck.periods import Every, Period
from sidecheck.sources import Source, Sql
from sidecheck.workflows import fit
from sidecheck.workflows.candidates import Candidate
from sidecheck.workflows.fit import Request
from sidecheck.workflows.project import Project
from sidecheck.workflows.survey import opened, survey


@dataclass(frozen=True)
class Written:
    name: str
    source: Source
    every: Every | None
    key: list[str]
    fired: int
    batches: int  # in the backtest
    idle_since: Period | None  # its last period, if that was long ago
    links: list[str]  # the contracts that it names
    left: list[str]  # tests of dbt that did not become rules


def _key(new: Fit, declared: list[str]) -> list[str]:
    keys = (CHECKS[rule.check].key(rule) for rule in new.contract.rules)
    return declared or list(next(filter(None, keys), ()))


def write_contract(
    folder: Path,
    candidate: Candidate,
    names: Mapping[str, str],
    until: Period | None,
    settings: Mapping[str, Any],
) -> Written:
    """`names` has the contracts of other tables, by the table or by its id in dbt."""
    project, source, model = Project(folder), candidate.source, candidate.model
    header, rules = dict(settings), ImportedRules(candidate.name)
    every, constraints = None, catalog.Constraints()
    if isinstance(whole := source.whole(folder), Sql):
        constraints = catalog.constraints(whole)
        with opened(whole) as table:
            found = survey(table, candidate.label.rpartition(".")[2], constraints.indexed, until)
            if model:
                dbt.add_tests(rules, model, table, names)
        source, every = source.model_copy(update={"time_column": found.time_column}), found.every
        if model:
            parents = [names[parent] for parent in model.parents if parent in names]
            header |= {"owner": model.owner, "description": model.description, "parents": parents}
        links = {
            own: (names[t], key) for own, (t, key) in constraints.references.items() if t in names
        }
        rules.add_constraints(constraints.key, links)
    header = {"source": source.path or source.model_dump(exclude_none=True), **header}
    text = writing.set_header(writing.blank(candidate.name), {k: v for k, v in header.items() if v})
    request = Request(every=every, until=until, is_brief=True)
    new, _ = fit.fit(Fit(contracts.parse(text)), None, folder, request)
    text, _, left = write_into(new.contract, rules)
    new = fit.save(project, Fit(contracts.parse(text), new.baseline))

    contract, backtest, last = new.contract, new.baseline.backtest, new.last_period
    recent = new.schedule.last_ended(until)
    is_idle = last and recent.start - last.start > 7 * (last.end - last.start)
    return Written(
        new.name,
        source,
        contract.header.every,
        _key(new, constraints.key),
        len(backtest.fired),
        backtest.batches,
        last if is_idle else None,
        [*contract.header.parents, *contract.related],
        left,
    )
