"""The parts of a report that the dashboard and the HTML file both show."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from sidecheck.detection import Series
from sidecheck.reports import Finding, Reading, Report, Status, wording, words
from sidecheck.reports.signal_names import is_in_the_datas_units, signal_name
from sidecheck.views.markup import DisplayTable, badge, join, spelled, state, tag

ORDER: tuple[Status, ...] = ("failed", "not checked", "notice", "passed")
_MOST_SIBLINGS = 4
_BLURRED = "Beside a sensitive column, numbers may be blurred and seem to keep the rule."


def telling(finding: Finding) -> Reading | None:
    """The reading that a finding is about, or else its first charted reading."""
    if finding.periods:  # each earlier period has its own limit, so no one band was broken
        return None
    charted = [reading for reading in finding.readings if reading.unit != "fact"]
    return next(iter([*finding.seen, *charted]), None)


def _with_siblings(first: Finding, findings: Sequence[Finding]) -> list[Finding]:
    """A finding, and then those of other rules of the same check and column."""
    return [
        first,
        *(
            f
            for f in findings
            if (f.check, f.column) == (first.check, first.column) and f is not first
        ),
    ][:_MOST_SIBLINGS]


def charted(findings: Sequence[Finding]) -> dict[Series, Reading]:
    """The series to chart for a set of failures with one cause."""
    found = {}
    for finding in _with_siblings(findings[0], findings):
        if reading := telling(finding):
            found[Series.of(finding.rule, reading.name, reading.segment)] = reading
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


def rules(findings: Sequence[Finding]) -> DisplayTable:
    rows = []
    for found in sorted(findings, key=lambda finding: ORDER.index(finding.status)):
        reading, measured, expected = telling(found), None, None
        if reading and is_in_the_datas_units(found.check, reading.name):
            value, expected = spelled(reading)
            measured = f"{signal_name(found.check, reading.name).removeprefix('the ')}: {value}"
        rows.append(
            (
                state(found.status),
                found.column or "(table)",
                found.check,
                wording.message(found, found.details, names_column=False),
                measured,
                expected,
            )
        )
    return DisplayTable(("Status", "Column", "Check", "Finding", "Measured", "Expected"), rows)


def examples(
    findings: Sequence[Finding], is_blurred: bool
) -> Iterator[tuple[Markup, DisplayTable]]:
    """Some failing rows, with a caption that says of which rule."""
    having = [finding for finding in findings if finding.examples]
    for found in _with_siblings(having[0], having) if having else ():
        rows, rule = found.examples, f"that break {found.rule}"
        count = f"{len(rows)} of {found.count:,}" if found.count else "some"
        cells = [["null" if value is None else value for value in row.values()] for row in rows]
        caption = join([f"Failing rows: {count} {rule}"])
        if is_blurred and any(type(cell) is float for row in cells for cell in row):
            caption = join([caption, tag("span", _BLURRED, class_="note")], " ")
        yield caption, DisplayTable(list(rows[0]), cells)


def messages(findings: Sequence[Finding]) -> Markup:
    """What the findings add to their headline."""
    return tag("ul", *(tag("li", text) for text in wording.additions(findings)))
