"""Made-up reports, put straight into a store."""

from html.parser import HTMLParser

from sidecheck import periods
from sidecheck.measures import Column, Profile
from sidecheck.reports import Finding, Reading, Report
from sidecheck.store import Store, reports
from sidecheck.store.lineage import Origin
from sidecheck.store.reports import Judged


def record(store, name, period, rows, text="name: x", more=(), **origin):
    """Passes with 90 to 110 rows, and is not checked with None."""
    if rows is None:
        findings = [Finding("source", None, "not checked", "No file.", "completeness", blocks=True)]
    else:
        status, said = "passed" if 90 <= rows <= 110 else "failed", f"{rows} rows"
        readings = (Reading("rows", rows, 90, 110),)
        findings = [
            Finding("rows", None, status, said, "completeness", readings=readings),
            Finding("range", "x", "passed", "in range", "validity"),
            *more,
        ]
    profile = rows and Profile(rows, {"x": Column("integer", None, nulls=rows // 10)})
    report = Report(name, period, f"{name} {text}", rows, tuple(findings))
    return reports.record(
        store, text, Judged(report, periods.parse(period), profile, Origin(**origin))
    )


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(str(text))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def view(name, columns, where="1 = 1", project="."):
    """The rows of one of the store's documented views, in the order of their first column."""
    with Store(project).transaction() as db:
        query = f"SELECT {columns} FROM sidecheck_{name} WHERE {where} ORDER BY 1"
        return list(map(tuple, db.exec_driver_sql(query)))
