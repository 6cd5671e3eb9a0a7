"""The parts of a report that the dashboard and the HTML file both show."""

import re
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from sidecheck.detection import Series
from sidecheck.reports import Finding, Reading, Report, Status, words
from sidecheck.views.markup import Table, badge, join, spelled, state, tag

ORDER: tuple[Status, ...] = ("failed", "not checked", "notice", "passed")
_MOST_SIBLINGS = 4
_BLURRED = "Beside a sensitive column, numbers may be blurred and seem to keep the rule."
_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?%?")


def telling(finding: Finding) -> Reading | None:
    """The reading that a finding speaks of. Several may be outside their bands, or none."""
    numbers = _NUMBER.findall(finding.message) if finding.status != "passed" else []

    def rank(reading: Reading) -> tuple[bool, bool]:
        is_quoted = (
            bool(numbers) and words.amount(reading.value, reading.unit).split()[0] in numbers
        )
        return reading.is_outside, is_quoted

    return max((r for r in finding.readings if r.unit != "fact"), key=rank, default=None)


def lead(findings: Sequence[Finding]) -> Finding:
    """Of the failures with one cause, the one that says most."""
    return max(
        findings,
        key=lambda f: (f.shareable == f.incident, bool(f.readings), bool(f.cause), f.count or 0),
    )


def _with_siblings(first: Finding, findings: Sequence[Finding]) -> list[Finding]:
    """It, and the findings of other rules of the same check, such as a second SQL condition."""
    return [first, *(f for f in findings if f.key == first.key and f is not first)][:_MOST_SIBLINGS]


def charted(findings: Sequence[Finding]) -> dict[Series, Reading]:
    """Of the failures with one cause, the series that show it."""
    found = {}
    for finding in _with_siblings(lead(findings), findings):
        if reading := telling(finding):
            found[Series(*finding.key, reading.name, reading.segment)] = reading
    return found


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
        reading, measured, expected = telling(found), None, None
        if reading:
            value, expected = spelled(reading)
            measured = f"{reading.name}: {value}"
        rows.append(
            (
                state(found.status),
                found.column or "(table)",
                found.check,
                found.message.removeprefix(f"{found.column}: "),
                measured,
                expected,
            )
        )
    return Table(("Status", "Column", "Check", "Finding", "Measured", "Expected"), rows)


def examples(findings: Sequence[Finding], is_blurred: bool) -> Iterator[tuple[Markup, Table]]:
    """Some failing rows, with a caption that says of which rule."""
    having = [finding for finding in findings if finding.examples]
    for found in _with_siblings(lead(having), having) if having else ():
        rows, reading = found.examples, telling(found)
        rule = f"that break {found.check} of {found.column or 'the table'}"
        if reading and reading.name.startswith("rows that "):
            rule = reading.name.removeprefix("rows ")
        count = f"{len(rows)} of {found.count:,}" if found.count else "some"
        cells = [["null" if value is None else value for value in row.values()] for row in rows]
        caption = join([f"Failing rows: {count} {rule}"])
        if is_blurred and any(type(cell) is float for row in cells for cell in row):
            caption = join([caption, tag("span", _BLURRED, class_="note")], " ")
        yield caption, Table(list(rows[0]), cells)


def messages(title: str, findings: Sequence[Finding]) -> Markup:
    """What the findings add to their title."""
    return tag("ul", *(tag("li", f.message) for f in findings if f.message != title))
