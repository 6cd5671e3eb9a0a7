"""One incident: what happened, where, and what to do about it. Without one, a list of them."""

from datetime import timedelta

import streamlit as st
from markupsafe import Markup

from sidecheck.checks import CHECKS
from sidecheck.dashboard import charts, decision_form, grids, widgets
from sidecheck.dashboard.pages import incident_list
from sidecheck.dashboard.urls import DECIDING, asked, contract_address, here, link, one_of
from sidecheck.dashboard.widgets import show, table
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident, by_id, incidents, timelines
from sidecheck.incidents.incident import span, standing
from sidecheck.periods import Period
from sidecheck.project import Project, headers
from sidecheck.reports import wording, words
from sidecheck.store import Store, batches, lineage
from sidecheck.store.batches import TRACKED, Attempt
from sidecheck.views import (
    catalog,
    comparison,
    grid,
    histogram,
    report_file,
    report_page,
    row_download,
    series,
    worklist,
)
from sidecheck.views.incident import BadBatch, evidence, meant, periods_in, query_of, timeline
from sidecheck.views.markup import (
    DisplayTable,
    alert,
    facts,
    file_name,
    folded,
    join,
    moment,
    note,
    spelled,
    tag,
)

_LISTED = 12  # the most batches that are listed


def _heading(project: Project, incident: Incident, more: dict[str, object]) -> None:
    store, name = project.store, incident.contract
    item, in_group = worklist.of_group(store, incident.id)[0], None
    if others := len(item.group.incidents) - 1:
        to = link(f"Decide on all of group {item.group.id} →", view="incident", group=item.group.id)
        in_group = tag(
            "p", f"It shares its cause with {words.count(others, 'other incident')}. ", to
        )
    about = {
        "Status": worklist.status([incident]).display,
        "Incident": incident.id,
        "Contract": link(name, **contract_address(name)),
        "Owner": worklist.owners(store, [incident]),
        "Size": item.harms[incident.id].size,
        "Began": incident.batches[0],
        "Periods": span(incident.periods),
        "Still bad": folded(incident.bad_periods, 4) if len(incident.bad_periods) > 2 else None,
    }
    description = headers.of(project.store, name).description
    show(
        tag("h1", incident.message),
        note(description),
        facts(about | more),
        tag("p", standing(incident)),
        None if incident.snoozed_until else widgets.snooze_notes(store, name),
        in_group,
    )
    decision_form.draw(project, name, incident)


def _stages(names: list[str], period: object, view: str = "pipeline") -> Markup:
    return folded([link(name, view=view, contract=name, period=period) for name in names], 8)


def _grid(store: Store, incident: Incident, seen: list[Attempt]) -> None:
    name = incident.contract
    cells = grid.grid({name: grid.statuses(seen, timelines.stored(store, name), batches.ALWAYS)})
    if cells.periods:
        calendars, snoozes = {name: headers.of(store, name).calendar}, catalog.snoozed(store, name)
        show(grids.legend(), grids.statuses(cells, calendars, snoozes))


def _late(project: Project, incident: Incident) -> None:
    store, name = project.store, incident.contract
    last = next(map(report_file.origin, lineage.delivered(store, name)), {})
    waiting = _stages(lineage.graph(store).descendants(name), incident.batches[0])
    about = {"Last delivery": last.get("Recorded"), "Its Airflow task": last.get("Airflow task")}
    _heading(project, incident, about | {"Downstream": waiting})
    _grid(store, incident, batches.of(store, name, most=grid.COLUMNS))


def _trends(store: Store, bad: BadBatch) -> None:
    name = bad.batch.contract
    calendar = headers.of(store, name).calendar
    for key, trend in bad.trends.items():
        to = contract_address(name)
        if not name.startswith(TRACKED):
            to |= {"column": key.column, "measure": series.title(key)}
        value, band = spelled(trend[bad.batch.period])
        axis = charts.TimeAxis(list(trend), calendar)
        about = f"It is {value}. Expected: {band}. ✕ is outside the band.{axis.key} "
        show(tag("h2", series.subject(key)), note(about, link("History →", **to)))
        charts.banded(trend, axis, height=270)


def _charts(project: Project, incident: Incident, bad: BadBatch) -> None:
    name, column, check = incident.contract, bad.lead.column, CHECKS.get(bad.lead.check)
    now = usual = None
    # A distribution leaves nulls out, so it cannot show a fault in them.
    if column and check and check.scope == "column" and bad.lead.cause != "nulls":
        before = incident.opened - timedelta(seconds=1)  # it may have been accepted since
        found = comparison.compare(project, bad.batch, column, bad.around, before)
        now, usual = found.batch, found.others.get("baseline")
    bins = histogram.bins(usual.values, now.values) if now and usual else []
    left, right = st.columns(2, gap="medium") if bins else (st.container(), st.container())
    with left:
        _trends(project.store, bad)
        if not bad.trends:
            _grid(project.store, incident, bad.around)
    if bins and now and usual:
        with right:
            to = link("Column →", view="column", contract=name, column=column, period=now.name)
            show(tag("h2", f"{column}: values"), note(usual.about, " ", to))
            charts.overlaid(bins, usual.name, now.name, found.unit, 290)


def on_show(project: Project) -> tuple[Incident, Period] | None:
    """The incident that the URL names by its ID, or the lead of the group that it names."""
    id_ = asked("group") or asked("id") or ""
    if not id_.isdecimal():
        return None
    found = by_id(project.store, int(id_[:12]))
    if asked("group"):
        found = worklist.of_group(project.store, found.id)[0].lead
    return found, _batch_shown(found)


def _batch_shown(incident: Incident) -> Period:
    """The period that the link names, or else the incident's last unresolved one."""
    if batch := one_of("batch", "batch", incident.batches):
        return periods_in(incident, batch)[0]
    if (period := asked("period")) and (named := periods_in(incident, period)):
        return named[-1]
    return incident.newest.period


def _facts(bad: BadBatch) -> dict[str, object]:
    lead, name, period = bad.lead, bad.batch.contract, bad.batch.period
    if name.startswith(TRACKED):
        return {}
    located = next((f for f in (lead, *bad.findings) if f.segment), lead)
    first: object = f"{name} (this one)"
    if bad.blast.first != [name]:
        first = _stages(bad.blast.first, period, "incident")
    return {
        # A change to the past is found in a later period than the ones that changed.
        **({"Began": None, "Found in": period} if lead.periods else {"Began": bad.began}),
        "Rows at fault": lead.count and f"{lead.count:,}",
        "Segment": located.segment and " = ".join(located.segment),
        "When": lead.span and span(lead.span),
        "First stage that broke": first,
        "Downstream": _stages(bad.blast.downstream, period),
        "Airflow task": report_file.origin(bad.delivery)["Airflow task"],
        "Report": link(period, view="report", contract=name, period=period),
    }


def _all_rows(project: Project, incident: Incident, bad: BadBatch) -> None:
    """Offer all failing rows. They are read only on a click, and Streamlit keeps the file in memory."""
    period, query = bad.batch.period, query_of(project.store, bad)
    show(
        tag("h2", "All failing rows"),
        query and join([note("They are what this query returns:"), tag("pre", query)]),
        note("This command writes them, with all their columns, wherever it can reach the source:"),
        tag("pre", row_download.command(incident, period)),
    )
    if not st.button("Read them from the source"):
        return
    try:
        with st.spinner("Reading the source"):
            found = row_download.read(project, incident, period)
    except SidecheckError as error:
        show(alert(str(error)))
        return
    if found.left_out:
        show(note(f"Left out, as excluded or possibly sensitive: {', '.join(found.left_out)}."))
    label = f"Download {words.count(found.rows, 'failing row')}"
    name = f"{file_name(incident.contract, period, 'incident', incident.id)}.csv"
    st.download_button(label, found.content, name, "text/csv", on_click="ignore", type="primary")


def _failed(project: Project, incident: Incident) -> None:
    period = _batch_shown(incident)
    bad = evidence(project.store, incident, period)
    if bad is None:
        return _heading(project, incident, {})
    of = f"{incident.contract} {period}"
    _heading(project, incident, _facts(bad))
    if len(incident.batches) > 1:
        plain, links = here(**dict.fromkeys(DECIDING)), []
        for own in reversed(incident.batches):
            if own != str(period):
                links.append(link(own, **plain | {"batch": own}))
        others = "Batch shown: ", tag("b", period), ". Others: ", folded(links, _LISTED)
        show(tag("div", *others, class_="note stay"))
    if period != incident.newest.period:  # the headline is about the newest
        show(tag("p", f"In {period}: {wording.headline(bad.findings, is_public=False)}"))
    _charts(project, incident, bad)
    examples = report_page.examples(bad.findings, catalog.is_blurred(project.store, bad.batch))
    for number, (caption, rows) in enumerate(examples, 1):
        table(rows, caption, f"failing-rows-{number}", of)
    if row_download.is_offered(incident, period):
        _all_rows(project, incident, bad)
    if len(bad.findings) > 1:
        table(report_page.rules(bad.findings), "Rules that failed", "findings", of, 8)
    return None


def _one(project: Project, incident: Incident) -> None:
    if incident.status == "late":
        _late(project, incident)
    else:
        _failed(project, incident)
    rows = [
        (moment(at), what, span(periods), made and made.who, made and made.why)
        for at, what, periods, made in timeline(incident)
    ]
    steps = DisplayTable(("When", "What", "Periods", "Who", "Note"), rows)
    table(steps, "Timeline", "timeline", f"{incident.contract} incident {incident.id}")


def draw(project: Project) -> None:
    store, name, period = project.store, asked("contract"), asked("period")
    if group := asked("group"):
        return incident_list.draw_group(project, group)
    if not (asked("id") or period):
        return incident_list.draw(project)
    known, id_ = incidents(store, name), asked("id")
    if id_ and id_ not in (str(incident.id) for incident in known):
        show(alert(f'There is no incident "{id_}" here.'))
        id_ = None  # the rest of the link may still find it
    found = meant(known, id_, period)
    if len(found) == 1 and (id_ or period):
        return _one(project, found[0])
    if name and period and not found:
        batch = batches.attempts(store, name, period)[-1]
        to = link("Open its report.", view="report", contract=name, period=batch.period)
        return show(tag("h1", f"{name} {period}"), tag("p", "It has had no incident. ", to))
    return incident_list.draw(project, {incident.id for incident in found})
