"""A report as HTML: the parts that the dashboard shows, and one file that opens offline."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from sidecheck.detection import RuleKey
from sidecheck.reports import Finding, Reading, Report, Status, words
from sidecheck.views.markup import STYLE, Table, badge, facts, join, note, state, tag

Trend = Sequence[tuple[str, Reading]]  # by period, oldest first
ORDER: tuple[Status, ...] = ("failed", "not checked", "notice", "passed")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_BODY = Markup(
    ":root{color-scheme:light dark}"
    "body{font-family:system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 1rem}"
)


def telling(finding: Finding) -> Reading | None:
    """The reading that shows a finding best."""
    return max(
        (r for r in finding.readings if r.unit != "fact"), key=lambda r: r.is_outside, default=None
    )


def lead(findings: Sequence[Finding]) -> Finding:
    """Of the failures with one cause, the one that says most."""
    return max(
        findings,
        key=lambda f: (f.shareable == f.incident, bool(f.readings), bool(f.cause), f.count or 0),
    )


def summary(report: Report) -> dict[str, object]:
    counts = ((len(report.with_status(status)), status) for status in ORDER)
    return {
        "Status": badge(report.status),
        "Rows": None if report.rows is None else f"{report.rows:,}",
        "Rules": ", ".join(
            words.count(n, name) if name == "notice" else f"{n:,} {name}" for n, name in counts if n
        ),
        "Shapes estimated from": report.sampled and words.count(report.sampled, "row"),
        "Contract version": report.version,
    }


def rules(findings: Sequence[Finding]) -> Table:
    rows = []
    for found in sorted(findings, key=lambda finding: ORDER.index(finding.status)):
        reading = telling(found)
        rows.append(
            (
                state(found.status),
                found.column or "(table)",
                found.check,
                found.message.removeprefix(f"{found.column}: "),
                reading and f"{reading.name}: {words.amount(reading.value, reading.unit)}",
                reading and words.between(reading.low, reading.high, reading.unit),
            )
        )
    return Table(("Status", "Column", "Check", "Finding", "Measured", "Expected"), rows)


def examples(findings: Sequence[Finding]) -> Table:
    rows = next((f.examples for f in (lead(findings), *findings) if f.examples), ())
    cells = [["null" if value is None else value for value in row.values()] for row in rows]
    return Table(list(rows[0]) if rows else [], cells)


def messages(title: str, findings: Sequence[Finding]) -> Markup:
    """What the findings add to their title."""
    return tag("ul", *(tag("li", f.message) for f in findings if f.message != title))


def _plot(trend: Trend) -> Markup:
    """Drawn here, since a charting library would add a megabyte of script to the file."""
    numbers = [n for _, r in trend for n in (r.value, r.low, r.high) if n is not None]
    least, most, last = min(numbers), max(numbers), trend[-1][1]
    step = 600 / len(trend)

    def y(value: float) -> float:
        return round(110 - 100 * (value - least) / ((most - least) or 1), 1)

    bands, dots, line = [], [], []
    for index, (period, reading) in enumerate(trend):
        top = y(most if reading.high is None else reading.high)
        bottom = y(least if reading.low is None else reading.low)
        left, bad = 80 + index * step, reading.is_outside
        bands.append(tag("rect", x=left, y=top, width=step, height=max(bottom - top, 1)))
        line.append(f"{left + step / 2:.1f},{y(reading.value)}")
        tip = tag("title", f"{period}: {words.amount(reading.value, reading.unit)}")
        place = {"x": left + step / 2, "y": y(reading.value), "dominant_baseline": "central"}
        dots.append(tag("text", tip, "✕" if bad else "•", fill="#e5484d" if bad else None, **place))
    labels = (
        tag("text", words.amount(most, last.unit), x=72, y=14, text_anchor="end"),
        tag("text", words.amount(least, last.unit), x=72, y=114, text_anchor="end"),
        tag("text", trend[0][0], x=80, y=134),
        tag("text", trend[-1][0], x=680, y=134, text_anchor="end"),
        tag("text", f"{last.name}, with its expected band", x=380, y=134, text_anchor="middle"),
    )
    return tag(
        "svg",
        tag("g", *bands, fill="#3b82f6", opacity=0.2, shape_rendering="crispEdges"),
        tag("polyline", points=" ".join(line), fill="none", stroke="#3b82f6", stroke_width=1.5),
        tag("g", *dots, text_anchor="middle", font_size=16),
        tag("g", *labels, font_size=12),
        viewBox="0 0 690 140",
        fill="currentColor",
        style="max-width:690px",
        role="img",
    )


def _with_download(table: Table, name: str) -> Markup:
    address = f"data:text/csv;base64,{b64encode(table.csv()).decode()}"
    return table.html() + note(tag("a", "Download CSV", href=address, download=f"{name}.csv"))


def document(
    report: Report,
    details: dict[str, object],
    trends: Mapping[RuleKey, Trend],
    more: Mapping[str, Table],
) -> str:
    """It holds no script, and its policy forbids every request."""
    title = f"{report.contract} {report.period}"
    parts = [tag("h1", title), facts(summary(report) | details)]
    for heading, findings in report.incidents.items():
        trend, rows = trends.get(lead(findings).key), examples(findings)
        card = (
            tag("h3", heading),
            messages(heading, findings),
            _plot(trend) if trend and len(trend) > 1 else None,
            _with_download(rows, "failing-rows") if rows.rows else None,
        )
        parts.append(tag("section", *card, class_="card"))
    for heading, table in {**more, "Every rule": rules(report.findings)}.items():
        if table.rows:
            parts += [tag("h2", heading), _with_download(table, heading.lower().replace(" ", "-"))]
    return Markup(
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" content="{}">'
        '<meta name="viewport" content="width=device-width">'
        '<title>{}</title><style>{}</style></head><body class="sc">{}</body></html>\n'
    ).format(_POLICY, title, STYLE + _BODY, join(parts, "\n"))
