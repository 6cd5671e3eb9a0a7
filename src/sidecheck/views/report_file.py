"""A recorded report with its delivery and its recent history, as tables and as one HTML file."""

from collections.abc import Sequence
from datetime import datetime

from sidecheck.reports import words
from sidecheck.sources import FileFacts
from sidecheck.store import batches, lineage, reports
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.views import report_page, series
from sidecheck.views.markup import Shown, Table, outward

_TREND = 30


def moment(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def _size(size: int) -> Shown:
    power = min((len(str(size)) - 1) // 3, 4)
    unit = ("bytes", "kB", "MB", "GB", "TB")[power]
    return Shown(f"{words.number(size / 1000**power, 3)} {unit}", size)


def files(found: Sequence[FileFacts]) -> Table:
    rows = [
        (
            f.name,
            _size(f.size) if f.fingerprint else None,
            f.modified and moment(datetime.fromisoformat(f.modified)),
            f.fingerprint,
        )
        for f in found
    ]
    return Table(("File", "Size", "Modified", "Fingerprint"), rows)


def origin(delivery: lineage.Delivery) -> dict[str, object]:
    source = delivery.origin
    task = source.task and " / ".join(filter(None, (source.dag, source.task)))
    return {
        "Recorded": moment(delivery.recorded_at),
        "Airflow task": outward(f"{task or 'Open'} ↗", source.url) or task,
    }


def as_html(store: Store, attempt: Attempt) -> str:
    report = reports.by_id(store, attempt.id).report
    [delivery] = lineage.delivered(store, attempt.contract, attempt.id)
    earlier = batches.of(store, attempt.contract, Span(until=attempt.period.start), _TREND)
    trends = {}
    for finding in map(report_page.lead, report.incidents.values()):
        if reading := report_page.telling(finding):
            found = series.trend(store, earlier, series.key_of(finding, reading))
            trends[finding.key] = [
                *((str(p), r) for p, r in found.items()),
                (report.period, reading),
            ]
    details = origin(delivery) | {"About": batches.description(store, attempt)}
    return report_page.document(report, details, trends, {"Files": files(delivery.files)})
