"""Measures that need another contract's batch, and so cannot come from an engine alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sidecheck import contracts
from sidecheck.engines import Table, open_batch
from sidecheck.engines.conditions import as_text
from sidecheck.errors import SidecheckError
from sidecheck.measures import Measure, Profile, measure
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Period
from sidecheck.reports import Finding, words
from sidecheck.sources import describe
from sidecheck.store import Store, lineage, reports
from sidecheck.store.lineage import Origin
from sidecheck.validators import project

MAX_KEYS = 5_000_000
NAMES = ("upstream", "orphans")


@dataclass(frozen=True)
class Pipeline:
    """Where a batch stands among the others."""

    folder: Path
    store: Store
    period: Period
    origin: Origin
    parents: list[str]


def _amounts(profile: Profile) -> Iterator[tuple[str, float]]:
    yield "rows", profile.rows
    for name, summary in profile.summaries.items():
        column = profile.columns[name]
        filled = profile.rows - column.nulls - column.unreadable
        if column.kind in NUMBERS and summary.mean is not None:
            yield f"total {name}", summary.mean * (filled - column.infinite)
        if (repeats := profile.get(measure.repeats(name))) is not None:
            yield f"keys {name}", filled - repeats
        elif not profile.sampled and column.kind in ("integer", "text"):
            yield f"keys {name}", summary.distinct


def _ratios(pipeline: Pipeline, parent: str, own: Profile) -> dict[str, float]:
    store, origin = pipeline.store, pipeline.origin
    found = reports.latest(store, parent, pipeline.period) if store.exists else None
    if found is None or found[2] is None:
        raise SidecheckError(f"{parent} has no checked batch for {pipeline.period}.")
    theirs = lineage.delivered(store, parent, found[0].id)[0].origin
    if origin.dag and theirs.dag == origin.dag and theirs.run != origin.run:
        raise SidecheckError(f"{parent} has not been checked in this run yet.")
    before = dict(_amounts(found[2]))
    return {part: round(now / before[part], 10) for part, now in _amounts(own) if before.get(part)}


def _key_counts(table: Table, column: str) -> dict[str, int]:
    value = as_text(table[column])
    keys = f"SELECT {value} AS v, count(*) AS n FROM {table.relation} WHERE {value} IS NOT NULL"
    found = table.run(f"{keys} GROUP BY {value} LIMIT {MAX_KEYS + 1}")
    if len(found) > MAX_KEYS:
        raise SidecheckError(f"{column} has more than the limit of {MAX_KEYS:,} keys.")
    return dict(found)


def _delivered_files(pipeline: Pipeline, parent: str) -> list[str]:
    delivery = lineage.as_of(pipeline.store, parent, pipeline.period.start)
    if delivery is None or not delivery.files or not all(f.fingerprint for f in delivery.files):
        raise SidecheckError(f'{parent} has delivered no files. Give the rule a "source".')
    paths = [file.name for file in delivery.files]
    if {file.fingerprint for file in describe(paths)} != {f.fingerprint for f in delivery.files}:
        raise SidecheckError(f"the files of {parent} have changed since they were checked.")
    return paths


def _orphans(pipeline: Pipeline, table: Table, wanted: Measure) -> dict[str, int]:
    parent, column, source = wanted.args
    path = project.paths(pipeline.folder, parent).contract
    theirs = contracts.parse(contracts.read_text(path), str(path))
    batch = source and (source if "://" in source else pipeline.folder / source)
    batch = batch or _delivered_files(pipeline, parent)
    names, options = list(theirs.columns), theirs.header.read
    with open_batch(batch, theirs.types, options, period=pipeline.period, names=names) as other:
        known = _key_counts(other, column)
    return {key: n for key, n in _key_counts(table, wanted.columns[0]).items() if key not in known}


def relate(
    pipeline: Pipeline, table: Table, own: Profile, wanted: Iterable[Measure]
) -> tuple[Profile, dict[Measure, Measure]]:
    """The profile with these measures, and for each count of orphans a condition that finds some."""
    values, errors, finders = dict(own.values), dict(own.errors), {}
    for item in dict.fromkeys([*map(measure.upstream, pipeline.parents), *wanted]):
        try:
            if item.name == "upstream":
                values[item.key] = _ratios(pipeline, item.columns[0], own)
            else:
                orphans = _orphans(pipeline, table, item)
                values[item.key] = sum(orphans.values())
                finders[item] = measure.among(item.columns[0], sorted(orphans)[:1000])
        except SidecheckError as error:
            errors[item.key] = str(error)
    return replace(own, values=values, errors=errors), finders


def origin_of_fault(pipeline: Pipeline, contract: str) -> list[Finding]:
    """For a batch that failed: a notice of where the fault began, and what lies below."""
    if not pipeline.store.exists:
        return []
    blast = lineage.blast(pipeline.store, contract, pipeline.period.start, pipeline.parents)
    first = "this one" if blast.first == [contract] else words.listing(blast.first)
    below = f" Downstream: {words.listing(blast.downstream)}." if blast.downstream else ""
    text = f"The first stage that broke is {first}.{below}"
    return (
        [Finding("lineage", None, "notice", text, "consistency")]
        if below or pipeline.parents
        else []
    )
