"""A report for a terminal, a log or a notebook."""

import re
from collections.abc import Iterator
from html import escape

from sidecheck.reports import words
from sidecheck.reports.report import Report

Line = tuple[int, str, str]  # depth, colour, text
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SHOWN = 8


def lines(report: Report) -> list[Line]:
    """Data's own control characters are spelled out, so that they cannot drive a terminal."""
    return [
        (depth, colour, _CONTROL.sub(lambda match: repr(match[0])[1:-1], text))
        for depth, colour, text in _outline(report)
    ]


def _outline(report: Report) -> Iterator[Line]:
    colour = {"passed": "green", "failed": "red"}.get(report.status, "yellow")
    size = "" if report.rows is None else f"{words.count(report.rows, 'row')}, "
    ran = f"{len(report.with_status('passed'))} of {len(report.findings)} rules passed"
    yield 0, colour, f"{report.status.upper()}  {report.contract} {report.period}  ({size}{ran})"
    for title, findings in report.incidents.items():
        lead = next((found for found in findings if title.startswith(found.shareable)), None)
        yield 1, "red", f"✗ {lead.message if lead else title}"
        yield from ((2, "", found.message) for found in findings if found is not lead)
        examples = next((finding.examples for finding in findings if finding.examples), ())
        for row in examples[:3]:
            yield 3, "dim", ", ".join(f"{name}={value}" for name, value in row.items())
    for mark, findings in (("notice", report.notices), ("not checked", report.unchecked)):
        messages = list(dict.fromkeys(finding.message for finding in findings))
        for message in messages[:_SHOWN]:
            yield 1, "dim", f"{mark}: {message}"
        if len(messages) > _SHOWN:
            yield 1, "dim", f"{mark}: {len(messages) - _SHOWN} more"
    if report.sampled:
        yield 1, "dim", f"Shapes are estimated from {report.sampled:,} rows. Counts are exact."


def as_text(report: Report) -> str:
    return "\n".join("  " * depth + text for depth, _, text in lines(report))


def as_html(report: Report) -> str:
    styles = {
        "red": "color:#d1242f;font-weight:600",
        "green": "color:#1a7f37;font-weight:600",
        "yellow": "color:#9a6700;font-weight:600",
        "dim": "opacity:.7",
    }
    return "".join(
        f'<div style="margin:.2em 0 .2em {depth}em;{styles.get(colour, "")}">{escape(text)}</div>'
        for depth, colour, text in lines(report)
    )
