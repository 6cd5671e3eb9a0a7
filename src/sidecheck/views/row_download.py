"""All of an incident's failing rows as a CSV file, without the columns that a page must not show."""

import csv
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sidecheck.contract import Contract
from sidecheck.engines.row_files import RULES
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.reports import RuleId, words
from sidecheck.scratch import scratch_folder
from sidecheck.store import batches, reports
from sidecheck.validation import failing_rows

MOST_ROWS, MOST_MEGABYTES = 100_000, 50
_TOO_LARGE = f"The dashboard gives at most {MOST_ROWS:,} rows and {MOST_MEGABYTES} MB."


@dataclass(frozen=True)
class Download:
    content: bytes
    rows: int
    left_out: list[str]  # the columns that were left out


def is_offered(incident: Incident, period: Period) -> bool:
    """Whether the incident has rows to download. Missing rows or a shifted number give none."""
    if incident.status != "failed" or incident.contract.startswith(batches.TRACKED):
        return False
    return any(own.count and not own.periods for own in incident.faults[period.start].findings)


def command(incident: Incident, period: Period) -> str:
    return f"sidecheck rows --incident {incident.id} --period {period} --output failing.csv"


def _hidden(contract: Contract) -> frozenset[str]:
    return contract.setup.sensitive | contract.setup.excluded


def _require_harmless_queries(
    project: Project, contract: Contract, rules: Collection[RuleId]
) -> None:
    """Refuse a query on a table with hidden columns, which it could return under any name."""
    for rule in contract.rules:
        if rule.id not in rules or rule.id not in contract.queries:
            continue
        read = {name.casefold() for name in rule.settings.contracts}
        for name in project.names():
            if name.casefold() in read and _hidden(project.read(name).contract):
                raise SidecheckError(
                    f"The query reads {name}, which has sensitive or excluded columns, "
                    "so the dashboard does not give its rows."
                )


def _may_hold_secrets(project: Project, contract: Contract, period: Period) -> set[str]:
    """All failed columns if one of them is sensitive, since its values may have moved to them."""
    judged = reports.latest(project.store, contract.header.name, period)
    failures = judged.report.failures if judged else []
    failed = {finding.column for finding in failures if finding.column}
    return failed if failed & contract.setup.sensitive else set()


def _plain(name: str) -> str:
    """A column's name without the apostrophe that the CSV adds to stop formulas."""
    return name.replace("'", "").casefold()


def _places_to_show(
    header: Sequence[str], contract: Contract, hidden: Collection[str]
) -> list[int]:
    names, secrets = list(map(_plain, header)), set(map(_plain, hidden))
    known = {RULES, *map(_plain, contract.columns)}
    # A column that the contract does not know may be a hidden one, renamed or repeated.
    is_renamed = not secrets <= set(names)
    places = []
    for place, name in enumerate(names):
        is_suspect = name not in known and (is_renamed or any(own in name for own in secrets))
        if name not in secrets and not is_suspect:
            places.append(place)
    return places


def _without_columns(
    path: Path, contract: Contract, hidden: Collection[str], rows: int
) -> Download:
    csv.field_size_limit(max(csv.field_size_limit(), path.stat().st_size))
    stream = io.StringIO()
    with path.open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    places = _places_to_show(header, contract, hidden)
    csv.writer(stream).writerows([line[place] for place in places] for line in (header, *lines))
    left_out = [name for place, name in enumerate(header) if place not in places]
    return Download(stream.getvalue().encode("utf-8-sig"), rows, left_out)


def read(project: Project, incident: Incident, period: Period) -> Download:
    """Read an incident's failing rows from the source.

    The temporary file is deleted before this returns.
    """
    contract = project.current(project.read(incident.contract)).contract
    fault = incident.faults[period.start]
    if (most := max(finding.count or 0 for finding in fault.findings)) > MOST_ROWS:
        raise SidecheckError(f"There are {words.count(most, 'failing row')}. {_TOO_LARGE}")
    _require_harmless_queries(project, contract, fault.rules)
    hidden = _hidden(contract) | _may_hold_secrets(project, contract, period)
    with scratch_folder() as scratch:
        path = scratch / "failing.csv"
        try:
            rows = failing_rows.of_incident(project, incident.id, path, period=period).failing
        except SidecheckError as error:
            raise SidecheckError(
                f"The dashboard could not get the rows from their source. {error}"
            ) from None
        if rows > MOST_ROWS or path.stat().st_size > MOST_MEGABYTES * 10**6:
            raise SidecheckError(f"The failing rows are too many, or too wide. {_TOO_LARGE}")
        return _without_columns(path, contract, hidden, rows)
