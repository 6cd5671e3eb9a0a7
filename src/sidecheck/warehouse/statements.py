"""The SQL that a check sends to its server, for a person to review."""

from sidecheck import periods
from sidecheck.engines import runner
from sidecheck.errors import SidecheckError
from sidecheck.fitting.ledger import log_of
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.sources import Sql
from sidecheck.store.lineage import Origin
from sidecheck.validation.audits import Auditor
from sidecheck.validation.batch import Batch, source_of
from sidecheck.validation.examination import examine
from sidecheck.validation.stages import Stage


def statements(project: Project, name: str, when: str | None) -> list[str]:
    """The queries for a batch that passes and is too small to be sampled. Nothing is recorded."""
    files = project.read(name)
    header = files.contract.header
    period = files.schedule.last_ended(None)
    if when:
        period = periods.parse(when, header.every, header.calendar.zone)
    source = source_of(files, None, period, project.folder) if header.source else None
    sent: list[str] = []
    if isinstance(source, Sql):
        fit, history = recall(project.store, files, period)
        batch = Batch(fit, source, period)
        with runner.dry_run() as sent:
            if log := log_of(fit, source, project.folder):
                Auditor(project, fit, log, has_store=False).look(period, covers_table=True)
            with batch.open() as table:
                examine(batch, table, Stage(project, period, Origin(), []), history)
    if not sent:
        raise SidecheckError(
            f'{name} has no "source" on a server that measures its own rows, so a check sends no '
            "such queries."
        )
    return list(dict.fromkeys(sent))
