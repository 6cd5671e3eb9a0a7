"""Measures that need another contract's batch, and so cannot come from an engine alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from sidecheck.engines import Table
from sidecheck.errors import SidecheckError, suggest
from sidecheck.incidents import origins
from sidecheck.measures import Measure, Profile, measure, query_text
from sidecheck.measures.profile import NUMBERS
from sidecheck.periods import Period
from sidecheck.project import Project, headers
from sidecheck.reports import Finding, RuleId, say
from sidecheck.store import lineage, reports
from sidecheck.store.lineage import Origin
from sidecheck.validation import related_tables
from sidecheck.validation.batch import Batch
from sidecheck.validation.related_tables import NotYet

MEASURES = ("upstream", "orphans", "returned")
LINEAGE = RuleId("lineage", None)


@dataclass(frozen=True)
class Stage:
    """A batch's position in its pipeline: its period, its origin and its parents."""

    project: Project
    period: Period
    origin: Origin
    parents: list[str]
    has_store: bool = True
    is_snapshot: bool = False

    @property
    def comparable(self) -> Iterator[str]:
        """The parents that are comparable: snapshots for a snapshot, and otherwise the rest."""
        for name in self.parents:
            header = headers.known(self.project.store, name) if self.has_store else None
            if not header or header.is_snapshot == self.is_snapshot:
                yield name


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


def _ratios(stage: Stage, parent: str, own: Profile) -> dict[str, float]:
    store, origin = stage.project.store, stage.origin
    found = reports.latest(store, parent, stage.period) if stage.has_store else None
    if found is None or found.profile is None:
        raise NotYet
    theirs = lineage.delivered(store, parent, found.report.id)[0].origin
    if origin.dag and theirs.dag == origin.dag and theirs.run != origin.run:
        raise NotYet
    before = dict(_amounts(found.profile))
    return {part: round(now / before[part], 10) for part, now in _amounts(own) if before.get(part)}


def _contracts_of(wanted: Measure) -> list[str]:
    if wanted.name == "returned":
        return [mention.name for mention in query_text.mentions(*wanted.args)]
    return [str((*wanted.args, *wanted.columns)[0])]


def _latest_id(stage: Stage, contract: str) -> int | None:
    store = stage.project.store
    return reports.latest_id(store, contract, stage.period) if stage.has_store else None


def relate(
    stage: Stage, own: Profile, wanted: Iterable[Measure], rows: tuple[Batch, Table] | None = None
) -> tuple[Profile, dict[Measure, Measure]]:
    """The profile with these measures added, and conditions that find any orphan rows.

    Only orphans and queries need `rows`.
    """
    values, errors, finders = dict(own.values), dict(own.errors), {}
    for item in dict.fromkeys([*map(measure.upstream, stage.comparable), *wanted]):
        errors.pop(item, None)  # left over from an earlier judgement
        try:
            others = _contracts_of(item)
            # read first, so that a report that arrives meanwhile counts as newer
            for other in others:
                values[measure.compared(other)] = _latest_id(stage, other)
            if item.name == "upstream":
                values[item] = _ratios(stage, others[0], own)
            elif rows and item.name == "returned":
                with related_tables.query(stage.project, rows[0], item) as query:
                    values[item] = query.count()
            elif rows:
                batch, table = rows
                orphans = related_tables.orphans(stage.project, batch, table, item)
                values[item] = sum(orphans.values())
                finders[item] = measure.among(item.columns[0], sorted(orphans)[: batch.located])
        except NotYet:
            names = stage.project.names()
            if item.name == "upstream" and others[0] not in names:
                errors[item] = f'there is no contract "{others[0]}". {suggest(others[0], names)}'
        except SidecheckError as error:
            errors[item] = str(error)
    return replace(own, values=values, errors=errors), finders


def origin_of_fault(stage: Stage, contract: str) -> list[Finding]:
    """A notice that says where a failed batch's fault began, and what lies downstream."""
    if not stage.project.store.exists:
        return []
    blast = origins.blast(stage.project.store, contract, stage.period, stage.parents)
    if not blast.downstream and not stage.parents:
        return []
    first = say(
        "lineage.this one" if blast.first == [contract] else "lineage.first", names=blast.first
    )
    below = say("lineage.below", names=blast.downstream) if blast.downstream else None
    statement = str(say("lineage.both", first=first, below=below))
    return [Finding(LINEAGE.check, None, "notice", statement, "consistency")]
