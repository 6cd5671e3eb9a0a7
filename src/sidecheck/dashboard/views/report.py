"""One attempt at one batch, with every rule."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from sidecheck.dashboard import drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import (
    asked,
    choose,
    choose_contract,
    here,
    incident_address,
    link,
    linked,
    tabs,
)
from sidecheck.errors import SidecheckError
from sidecheck.incidents import incidents
from sidecheck.reports import Report
from sidecheck.store import Store, batches, lineage, reports
from sidecheck.store.batches import Attempt
from sidecheck.views import report_file, report_page
from sidecheck.views.incident import findings_of
from sidecheck.views.markup import Table, amount, facts, join, note, state, tag


def _failures(store: Store, report: Report) -> None:
    known = [i for i in incidents(store, report.contract) if report.period in i.periods]
    cards = []
    for title, findings in report.incidents.items():
        own = [i for i in known if findings_of(i, findings)]
        links = (
            link(f"Open the incident ({i.state}) →", **incident_address(i), batch=report.period)
            for i in own
        )
        parts = (
            tag("h3", title),
            report_page.messages(title, findings),
            tag("p", join(links, " · ")),
        )
        cards.append(tag("section", *parts, class_="card"))
    show(*cards)


def _attempts(tried: Sequence[Attempt], shown: Attempt) -> Table:
    rows = [
        (
            f"{n} (shown)" if attempt == shown else linked(f"Attempt {n}", **here(attempt=n)),
            state(attempt.status),
            amount(attempt.rows),
            report_file.moment(attempt.recorded_at),
            attempt.version,
        )
        for n, attempt in enumerate(tried, 1)
    ]
    return Table(("Attempt", "Status", "Rows", "Recorded", "Contract version"), rows[::-1])


def _rules(report: Report) -> None:
    chosen = asked("status") or "all"
    links = {str(name): here(status=name) for name in report_page.ORDER if report.with_status(name)}
    bar = tabs({"all": here(status=None)} | links, chosen)
    show(tag("h2", "Every rule"), tag("div", bar, class_="stay"))
    table(
        report_page.rules([f for f in report.findings if chosen in ("all", f.status)]),
        "rules",
        most=300,
    )


def draw(project: Path, store: Store) -> None:
    with drawing.controls():
        name = choose_contract(store)
        tried = batches.attempts(store, name, asked("period"))
        current = tried[-1].period
        known = {str(batch.period): batch.period for batch in reversed(batches.of(store, name))}
        choose(
            "Period",
            "period",
            known | {asked("period") or str(current): current},
            resets=["attempt"],
        )
        numbered = {str(n): attempt for n, attempt in enumerate(tried, 1)}
        if (attempt := numbered.get(asked("attempt") or str(len(tried)))) is None:
            raise SidecheckError(f"{name} {current} has no attempt {asked('attempt')}.")
        st.download_button(
            "Download as HTML",
            lambda: report_file.as_html(store, attempt),
            f"{name}-{current}.html".replace(":", ""),
            "text/html",
            on_click="ignore",
        )
    report = reports.by_id(store, attempt.id).report
    [delivery] = lineage.delivered(store, name, attempt.id)
    newest = link("Show the newest.", **here(attempt=None))
    show(
        tag("h1", f"{name} {report.period}"),
        note(batches.description(store, attempt)),
        facts(report_page.summary(report) | report_file.origin(delivery)),
        note("This is an earlier attempt. ", newest) if attempt != tried[-1] else None,
        tag("p", report.unchecked[0].message, class_="card")
        if report.status == "not checked" and report.unchecked
        else None,
    )
    if report.failures:
        _failures(store, report)
    if len(tried) > 1:
        table(_attempts(tried, attempt), "attempts", "Attempts", 5)
    table(report_file.files(delivery.files), "files", "Files", 5)
    _rules(report)
