"""One attempt at one batch, with every rule."""

from collections.abc import Sequence

import streamlit as st

from sidecheck.dashboard import widgets
from sidecheck.dashboard.urls import (
    asked,
    choose_contract,
    choose_period,
    here,
    incident_address,
    link,
    linked,
    one_of,
    tabs,
)
from sidecheck.dashboard.widgets import show, table
from sidecheck.errors import SidecheckError
from sidecheck.incidents import incidents
from sidecheck.periods import Period
from sidecheck.project import Project, headers
from sidecheck.reports import Report, wording
from sidecheck.store import Store, batches, lineage, reports
from sidecheck.store.batches import Attempt
from sidecheck.views import report_file, report_page
from sidecheck.views.incident import findings_of
from sidecheck.views.markup import (
    DisplayTable,
    alert,
    amount,
    facts,
    file_name,
    join,
    moment,
    note,
    state,
    tag,
)


def _problems(store: Store, period: Period, report: Report) -> None:
    if report.passed:
        return
    known = [i for i in incidents(store, report.contract) if period.start in i.faults]
    cards = []
    for findings in report.causes:
        own = [i for i in known if findings[0] in findings_of(i, period, report)]
        links = (
            link(f"Open the incident ({i.state}) →", **incident_address(i), batch=report.period)
            for i in own
        )
        parts = (
            tag("h3", wording.headline(findings, is_public=False)),
            report_page.messages(findings),
            tag("p", join(links, " · ")),
        )
        cards.append(tag("section", *parts, class_="card"))
    show(*cards)


def _attempts(tried: Sequence[Attempt], shown: Attempt) -> DisplayTable:
    rows = []
    for n, attempt in enumerate(tried, 1):
        label: object = f"{n} (shown)"
        if attempt != shown:
            label = linked(f"Attempt {n}", **here(attempt=n, status=None))
        recorded = moment(attempt.recorded_at)
        rows.append((label, state(attempt.status), amount(attempt.rows), recorded, attempt.version))
    return DisplayTable(("Attempt", "Status", "Rows", "Recorded", "Contract version"), rows[::-1])


def _rules(report: Report) -> None:
    chosen = one_of("status", "status", ["all", *report_page.ORDER]) or "all"
    links = {str(name): here(status=name) for name in report_page.ORDER if report.with_status(name)}
    bar = tabs({"all": here(status=None)} | links, chosen)
    show(tag("h2", "Every rule"), tag("div", bar, class_="stay"))
    found = [finding for finding in report.findings if chosen in ("all", finding.status)]
    found.sort(key=lambda finding: report_page.ORDER.index(finding.status))
    widgets.listing(
        found, report_page.rules, None, "rules", f"{report.contract} {report.period}", 100
    )
    if not found:
        show(tag("p", f'No rule has the status "{chosen}".'))


def draw(project: Project) -> None:
    store = project.store
    with widgets.controls():
        name = choose_contract(batches.names(store))
        tried = batches.attempts(store, name, asked("period"))
        current = tried[-1].period
        statuses = {batch.period: batch.status for batch in batches.of(store, name)}
        choose_period(statuses)
        numbered = {str(n): attempt for n, attempt in enumerate(tried, 1)}
        if (attempt := numbered.get(asked("attempt") or str(len(tried)))) is None:
            raise SidecheckError(f"{name} {current} has no attempt {asked('attempt')}.")
        suffix = None if attempt == tried[-1] else "superseded"
        st.download_button(
            "Download as HTML",
            lambda: report_file.as_html(store, attempt),
            f"{file_name(name, current, suffix)}.html",
            "text/html",
            on_click="ignore",
        )
    report = reports.by_id(store, attempt.id).report
    [delivery] = lineage.delivered(store, name, attempt.id)
    newest = link("Show the newest.", **here(attempt=None, status=None))
    warning, title = report_file.superseded(tried, attempt), f"{name} {report.period}"
    show(
        tag("h1", title),
        note(headers.of(store, name).description),
        widgets.snooze_notes(store, name),
        warning and alert(warning, " ", newest),
        facts(report_page.summary(report) | report_file.origin(delivery)),
    )
    _problems(store, attempt.period, report)
    if len(tried) > 1:
        table(_attempts(tried, attempt), "Attempts", "attempts", title, 5)
    table(report_file.files(delivery.files), "Files", "files", title, 5)
    _rules(report)
