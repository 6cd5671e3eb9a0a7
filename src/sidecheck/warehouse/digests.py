"""Short digests of what a source holds. A run compares them with those of the run before."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice

from sidecheck.contract.baseline import Fit
from sidecheck.engines import changes
from sidecheck.errors import SidecheckError
from sidecheck.fitting.ledger import Log, as_kept
from sidecheck.measures.ledger import STRAYS
from sidecheck.periods import Period, Stretch
from sidecheck.project import Project, headers
from sidecheck.sources import Source, templates
from sidecheck.sources.files import NoFile
from sidecheck.store.looks import Look
from sidecheck.validation.audits import WholeTable
from sidecheck.validation.batch import Batch

_MOST_TRIED = 31  # with more periods than this, list the files first instead of trying each period


def markers(project: Project, names: Iterable[str]) -> dict[str, str | None]:
    """The markers of these contracts' sources. A contract that is missing or broken is left out."""
    found: dict[str, str | None] = {}
    sources = {}
    for name in filter(project.has, dict.fromkeys(names)):
        if (header := headers.current(project.store, name)) is None:
            continue
        found[name] = None
        with suppress(SidecheckError):  # the check itself will report the error
            if header.source and not header.source.is_template:
                sources[name] = header.source.whole(project.folder)
    return found | dict(zip(sources, changes.markers(list(sources.values())), strict=True))


def of_context(look: Look, markers: Mapping[str, str | None]) -> str | None:
    """A digest of the contract and its related tables, which can change a verdict too.

    None if unknown.
    """
    own = [markers[name] for name in look.related if name in markers]
    return None if None in own else changes.digest(look.files, own)


def of_files(project: Project, fit: Fit, source: Source, stretch: Stretch) -> dict[Period, str]:
    """A digest for each period that has files."""
    schedule = fit.schedule
    periods = list(islice(schedule.between(stretch.start, stretch.end), _MOST_TRIED + 1))
    if len(periods) > _MOST_TRIED:
        listed = templates.periods_in(str(source.whole(project.folder)))
        periods = [schedule.containing(period.start) for period in listed]
    found = {}
    for period in periods:
        if stretch.start <= period.start < stretch.end:
            with suppress(NoFile):
                found[period] = changes.of_delivery(source.batch(period, project.folder))
    return found


def of_rows(fit: Fit, log: Log, stretch: Stretch) -> tuple[dict[Period, str], str]:
    """A digest for each period that has rows, and one of the column names."""
    with Batch(fit, log.source, stretch).open() as rows:
        return changes.digests(rows, log.column, fit.schedule), changes.digest(*rows.fields)


def of_table(whole: WholeTable) -> str | None:
    """A digest of everything that the whole-table rules judge. None if no census was taken."""
    audit = whole.audit
    if audit is None:
        return whole.error and changes.digest(whole.error)
    past = [(start, as_kept(tally)) for start, tally in audit.now.items() if start < audit.own]
    repeats = [sorted(audit.repeats(key).items()) for key in audit.keys]
    return changes.digest(past, list(map(audit.strays, STRAYS)), repeats)
