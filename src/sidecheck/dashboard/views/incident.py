"""One incident: what happened, where, and what to do about it. Without one, the list of all."""

from pathlib import Path

import streamlit as st
from markupsafe import Markup

from sidecheck.checks import CHECKS
from sidecheck.dashboard import charts, comparing, deciding, drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import asked, here, link, narrow
from sidecheck.incidents import Incident, incidents
from sidecheck.incidents.incident import span
from sidecheck.incidents.wording import standing
from sidecheck.reports import words
from sidecheck.store import Store, batches, lineage
from sidecheck.views import overview, report_file, report_page, series
from sidecheck.views.incident import Case, evidence
from sidecheck.views.markup import badge, facts, join, note, tag

_LISTED = 12  # of an incident's batches


def _heading(incident: Incident, title: str, more: dict[str, object]) -> None:
    name = incident.contract
    is_late = overview.is_late(incident) and incident.state == "open"
    about = {
        "Status": badge("late" if is_late else incident.state),
        "Incident": incident.id,
        "Contract": link(name, view="contract", contract=name),
        "Periods": span(incident.periods),
    }
    show(tag("h1", title), facts(about | more))
    if remark := standing(incident):
        show(tag("p", remark))


def _stages(names: list[str], period: str, view: str = "pipeline") -> Markup:
    links = (link(name, view=view, contract=name, period=period) for name in names[:8])
    return join([*links, f"{len(names) - 8} more" if names[8:] else None], ", ")


def _late(store: Store, incident: Incident) -> None:
    name = incident.contract
    last = next(map(report_file.origin, lineage.delivered(store, name)), {})
    waiting = _stages(lineage.graph(store).descendants(name), incident.periods[0])
    about = {"Last delivery": last.get("Recorded"), "Its Airflow task": last.get("Airflow task")}
    _heading(incident, incident.title, about | {"Downstream": waiting})
    seen = batches.recent(store, [name], most=drawing.COLUMNS)
    grid = overview.grid(None, seen, overview.overdue([incident], batches.ALWAYS), drawing.COLUMNS)
    show(
        drawing.legend(),
        drawing.status_grid(grid),
        note("It is resolved when each batch has come."),
    )


def _charts(project: Path, store: Store, case: Case) -> None:
    name, column, period = case.batch.contract, case.lead.column, case.report.period
    profile = series.profile(store, case.batch)
    found = profile.columns.get(column) if profile and column else None
    now = comparing.values(found)
    usual = comparing.reference(project, name, column).summary if column and now else None
    # A distribution leaves nulls out, so it cannot show a fault in them.
    is_of_nulls = case.lead.check in CHECKS and CHECKS[case.lead.check].subject == "nulls"
    compared = comparing.comparable(usual, now) and not is_of_nulls
    left, right = st.columns(2, gap="medium") if compared else (st.container(), st.container())
    with left:
        if reading := report_page.telling(case.lead):
            measure = f"{case.lead.check}: {reading.name}"
            to = link("History →", view="contract", contract=name, column=column, measure=measure)
            subject = f"{column}: {reading.name}" if column else reading.name
            band = words.between(reading.low, reading.high, reading.unit)
            show(
                tag("h2", subject), note(f"Expected: {band}. ✕ is outside the expected band. ", to)
            )
            charts.banded(case.trend, height=250)
        else:
            grid = overview.grid(None, {name: case.around}, {}, drawing.COLUMNS)
            show(drawing.legend(), drawing.status_grid(grid))
    if compared and found and usual and now:
        with right:
            to = link("Column →", view="column", contract=name, column=column, period=period)
            ends = "This batch against the baseline. "
            if now.quantiles and found.kind != "timestamp":
                ends = f"From {words.between(*now.ends)}. Baseline: {words.between(*usual.ends)}. "
            show(tag("h2", f"{column}: values"), note(ends, to))
            bins = comparing.bins(usual, now, found.kind == "timestamp")
            charts.overlaid(bins, "baseline", period, height=250)


def _failed(project: Path, store: Store, incident: Incident) -> None:
    wanted = (asked("batch"), (incident.bad_periods or incident.periods[:1])[-1])
    period = next(period for period in wanted if period in incident.periods)
    assert period is not None
    case = evidence(store, incident, period)
    if case is None:
        return _heading(incident, incident.message, {})
    lead, name = case.lead, incident.contract
    located = next((f for f in (lead, *case.findings) if f.segment), lead)
    whole = lead.incident in (None, lead.shareable) or len(case.findings) == 1
    title = lead.message if whole else lead.incident or lead.message
    share = lead.count and case.report.rows and words.share(lead.count / case.report.rows)
    about = {
        "Rows at fault": share and f"{lead.count:,} ({share})",
        "Segment": located.segment and " = ".join(located.segment),
        "When": lead.span and " to ".join(dict.fromkeys(lead.span)),
        "First stage that broke": f"{name} (this one)"
        if case.blast.first == [name]
        else _stages(case.blast.first, period, "incident"),
        "Downstream": _stages(case.blast.downstream, period),
        "Airflow task": report_file.origin(case.delivery)["Airflow task"],
        "Report": link(period, view="report", contract=name, period=period),
    }
    _heading(incident, title, about)
    listed = sorted({incident.periods[0], *incident.periods[-_LISTED:], period})
    each = (tag("b", p) if p == period else link(p, **here(batch=p)) for p in listed)
    shown = join(["Batch shown: ", join(each, " · ")]) if len(listed) > 1 else None
    show(note(join([batches.description(store, case.batch), shown], ". ")))
    _charts(project, store, case)
    table(report_page.examples(case.findings), "failing-rows", "Some failing rows")
    if len(case.findings) > 1:
        table(report_page.rules(case.findings), "findings", "Rules that failed", 8)
    if not incident.has_ended and period in incident.bad_periods:
        deciding.draw(project, incident, case)
    return None


def draw(project: Path, store: Store) -> None:
    if decided := st.session_state.pop("decided", None):
        st.toast(decided)
    name, period = asked("contract"), asked("period")
    found = sorted(incidents(store, name), key=lambda i: (not i.has_ended, i.opened), reverse=True)
    if name and period:
        found = [incident for incident in found if period in incident.periods]
        exact = [i for i in found if str(i.id) == asked("id")]
        exact = exact or [incident for incident in found if not incident.has_ended] or found
        if len(exact) == 1 and overview.is_late(exact[0]):
            return _late(store, exact[0])
        if len(exact) == 1:
            return _failed(project, store, exact[0])
        to = link("Open its report.", view="report", contract=name, period=period)
        show(
            tag("h1", f"{name} {period}"), tag("p", f"{words.count(len(found), 'incident')}. ", to)
        )
    else:
        with drawing.controls():
            narrow("Contract", "contract", set(batches.names(store)))
        if not found:
            show(tag("p", "There has been no incident."))
    return table(drawing.incident_table(found), "incidents", "Incidents", 50)
