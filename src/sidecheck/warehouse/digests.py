"""Short digests of what a source holds. A run compares them with those of the run before."""

from contextlib import suppress
from itertools import islice

from sidecheck.contract import parser
from sidecheck.contract.baseline import Fit
from sidecheck.engines import changes
from sidecheck.errors import SidecheckError
from sidecheck.fitting.ledger import Log, as_kept
from sidecheck.measures.ledger import STRAYS
from sidecheck.periods import Period, Stretch
from sidecheck.project import Project
from sidecheck.sources import Source, templates
from sidecheck.sources.files import NoFile
from sidecheck.validation.audits import WholeTable
from sidecheck.validation.batch import Batch
from sidecheck.yaml_files import read_text

_MOST_TRIED = 31  # with more periods than this, list the files first instead of trying each period


def marker(project: Project, source: Source | None) -> str | None:
    with suppress(SidecheckError):  # the check itself will report the error
        if source and not source.is_template:
            return changes.marker(source.whole(project.folder))
    return None


def of_context(project: Project, fit: Fit) -> str | None:
    """A digest of the contract and its related tables, which can change a verdict too.

    None if unknown.
    """
    markers = []
    for name in filter(project.has, fit.contract.related):
        with suppress(SidecheckError):
            header = parser.header_of(read_text(project.contract_path(name)))
            markers.append(marker(project, header.source))
    return None if None in markers else changes.digest(project.version(fit), markers)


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
