"""A recorded report with its delivery and its recent history, as tables and as one HTML file."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import datetime

from markupsafe import Markup

from sidecheck.project import headers
from sidecheck.reports import Report, wording, words
from sidecheck.sources import FileFacts
from sidecheck.store import batches, lineage, reports
from sidecheck.store.batches import Attempt, Span
from sidecheck.store.database import Store
from sidecheck.views import catalog, report_page, series, sparkline
from sidecheck.views.markup import (
    BAND_KEY,
    STYLE,
    DisplayTable,
    Shown,
    alert,
    facts,
    file_name,
    join,
    moment,
    note,
    outward,
    tag,
)

_TREND = 30
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_BODY = Markup(
    ":root{color-scheme:light dark}"
    "body{font-family:system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 1rem}"
)


def _size(size: int) -> Shown:
    power = min((len(str(size)) - 1) // 3, 4)
    unit = ("bytes", "kB", "MB", "GB", "TB")[power]
    return Shown(f"{words.number(size / 1000**power, 3)} {unit}", size)


def files(found: Sequence[FileFacts]) -> DisplayTable:
    rows = [
        (
            f.name,
            _size(f.size) if f.fingerprint else None,
            f.modified and moment(datetime.fromisoformat(f.modified)),
            f.fingerprint,
        )
        for f in found
    ]
    return DisplayTable(("File", "Size", "Modified", "Fingerprint"), rows)


def origin(delivery: lineage.Delivery) -> dict[str, object]:
    source = delivery.origin
    task = source.task and " / ".join(filter(None, (source.dag, source.task)))
    return {
        "Recorded": moment(delivery.recorded_at),
        "Airflow task": outward(f"{task or 'Open'} ↗", source.url) or task,
    }


def superseded(tried: Sequence[Attempt], attempt: Attempt) -> str | None:
    if attempt == tried[-1]:
        return None
    return (
        f"This is attempt {tried.index(attempt) + 1} of {len(tried)}, and is superseded. "
        f"The newest was recorded {moment(tried[-1].recorded_at)}, and its status is "
        f"{tried[-1].status}."
    )


def _with_download(table: DisplayTable, *name: object) -> Markup:
    address = f"data:text/csv;base64,{b64encode(table.csv()).decode()}"
    link = tag("a", "Download CSV", href=address, download=f"{file_name(*name)}.csv")
    return table.html() + note(link)


def _failures(store: Store, attempt: Attempt, report: Report) -> Iterator[Markup]:
    name = attempt.contract
    earlier = batches.of(store, name, Span(until=attempt.period.start), _TREND)
    calendar = headers.of(store, name).calendar
    is_blurred = catalog.is_blurred(store, attempt)
    for findings in report.incidents.values():
        parts = [
            tag("h3", wording.headline(findings, is_public=False)),
            report_page.messages(findings),
        ]
        trends = series.leading_to(store, earlier, attempt, report_page.charted(findings))
        for key, trend in trends.items():
            if len(trend) > 1:
                parts += [note(series.subject(key), ". ", BAND_KEY), sparkline.svg(trend, calendar)]
        for caption, rows in report_page.examples(findings, is_blurred):
            parts += [
                tag("h4", caption),
                _with_download(rows, name, attempt.period, "failing-rows"),
            ]
        yield tag("section", *parts, class_="card")


def as_html(store: Store, attempt: Attempt) -> str:
    """The report as one HTML file, which has no scripts and makes no requests."""
    name, report = attempt.contract, reports.by_id(store, attempt.id).report
    [delivery] = lineage.delivered(store, name, attempt.id)
    title = f"{name} {report.period}"
    warning = superseded(batches.attempts(store, name, report.period), attempt)
    details = origin(delivery) | {"About": headers.of(store, name).description}
    parts = [tag("h1", title), warning and alert(warning)]
    parts += [facts(report_page.summary(report) | details), *_failures(store, attempt, report)]
    tables = {"Files": files(delivery.files), "Every rule": report_page.rules(report.findings)}
    for heading, table in tables.items():
        if table.rows:
            parts += [tag("h2", heading), _with_download(table, title, heading.lower())]
    return Markup(
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" content="{}">'
        '<meta name="viewport" content="width=device-width">'
        '<title>{}</title><style>{}</style></head><body class="sc">{}</body></html>\n'
    ).format(_POLICY, title, STYLE + _BODY, join(parts, "\n"))
