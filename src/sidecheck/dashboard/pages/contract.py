"""One contract: its measures and drift over time, its rules and their versions."""

from collections.abc import Sequence
from itertools import pairwise

from sidecheck.checks import CHECKS
from sidecheck.contract import parser
from sidecheck.dashboard import charts, decision_form, grids, incident_table, widgets
from sidecheck.dashboard.grids import Cell, Row
from sidecheck.dashboard.urls import (
    asked,
    choose,
    choose_contract,
    choose_span,
    here,
    link,
    linked,
    one_of,
    tabs,
    url,
)
from sidecheck.dashboard.widgets import show, table
from sidecheck.detection import Series
from sidecheck.incidents import incident, incidents, triage
from sidecheck.incidents.incident import deed, signature
from sidecheck.periods import Calendar, Period
from sidecheck.project import Project
from sidecheck.reports import Reading, words
from sidecheck.store import Store, batches, decisions, reports
from sidecheck.store.batches import Attempt, Span
from sidecheck.views import catalog, changes, grid, rules, series
from sidecheck.views.markup import (
    BAND_KEY,
    DisplayTable,
    Shown,
    alert,
    amount,
    facts,
    moment,
    note,
    tag,
)

_TABLE = "(table)"
_HEAT_ROWS = 40


def _measure(store: Store, name: str, seen: Sequence[Attempt], calendar: Calendar) -> None:
    by_column: dict[str, dict[str, Series]] = {}
    for key in series.charted(store, seen):
        by_column.setdefault(key.column or _TABLE, {})[series.title(key)] = key
    if not by_column:
        return
    show(tag("h2", "Measures over time"))
    if wanted := asked("column"):
        by_column.setdefault(wanted, {})
    with widgets.controls():
        own = choose("Column", "column", by_column, resets=["measure"])
        if own:
            key = choose("Measure", "measure", own, series.title(series.most_telling(own.values())))
    if not own:
        why = "A column is not measured while it is excluded, or has no rules."
        show(tag("p", f'These batches have no measure of "{wanted}". {why}'))
        return
    found = series.trend(store, seen, key)
    check = CHECKS[key.check].about if key.check in CHECKS else ""
    axis = charts.TimeAxis([batch.period for batch in seen], calendar)
    about = note(
        f"{check} {BAND_KEY}{axis.key} A dashed line is a new version of the contract. ",
        series.why_no_band(key, found, seen),
    )
    of = f"{name} {series.subject(key)}"
    widgets.heading(about, name="measure", of=of, rows=lambda: widgets.readings_table(found))
    versions = [now.period for was, now in pairwise(seen) if was.version != now.version]
    charts.banded(found, axis, versions)


def _heat(name: str, column: str, period: Period, reading: Reading | None) -> Cell:
    if reading is None:
        return Cell("·", "no-batch", f"{column} {period}: not measured")
    limit = words.between(None, reading.high)
    tip = f"{column} {period}: drift {words.number(reading.value, 2)}, expected {limit}"
    to = url(view="column", contract=name, column=column, period=period)
    colour = f"rgba(232,110,12,{min(0.05 + 0.3 * series.severity(reading), 1):.2f})"
    return Cell("▲" if reading.is_outside else "", "heat", tip, to, f"background-color:{colour}")


def _heat_map(
    store: Store, name: str, seen: Sequence[Attempt], periods: list[Period], calendar: Calendar
) -> None:
    drift = series.drift(store, [batch for batch in seen if batch.period >= periods[0]])
    if not drift:
        return
    beyond = sum(any(reading.is_outside for reading in own.values()) for own in drift.values())
    shown, rest = widgets.first(list(drift), "drift", max(beyond, _HEAT_ROWS))
    rows = []
    for column in shown:
        cells = [_heat(name, column, period, drift[column].get(period)) for period in periods]
        rows.append(Row(link(column, view="column", contract=name, column=column), calendar, cells))

    def whole() -> DisplayTable:
        cells = [(c, str(p), r.value, r.high) for c, own in drift.items() for p, r in own.items()]
        return DisplayTable(("Column", "Period", "Drift", "Limit"), cells)

    key = note("A stronger colour is further from the baseline, and ▲ is beyond the limit.")
    widgets.heading(tag("h2", "Drift"), key, name="drift", of=name, rows=whole)
    show(grids.matrix(periods, rows), rest)


def _history(store: Store, name: str, span: Span, calendar: Calendar) -> None:
    found, seen = incidents(store, name), batches.of(store, name, span)
    snoozes = catalog.snoozed(store, name)
    cells = grid.grid({name: grid.statuses(seen, found, span)})
    if cells.periods:
        show(grids.statuses(cells, {name: calendar}, snoozes), grids.legend())
    else:
        show(tag("p", "There is no batch between these dates."))
    if seen:
        _measure(store, name, seen, calendar)
        periods = grid.columns((batch.period for batch in seen), grid.COLUMNS)
        _heat_map(store, name, seen, periods, calendar)
    incident_table.draw(
        store, triage.triage(store, found), snoozes, "Incidents", "incidents", name, 8
    )
    made = decisions.listed(store, name)
    holding, rows = decisions.in_force(made), []
    for one in reversed(made):
        if one.kind != "undone":
            what = deed(one) if one in holding else f"{deed(one)} (undone)"
            undo = Shown(link("Undo…", **here(decide="undo", decision=one.id)), None)
            remark = " ".join(filter(None, [one.why, one.summary]))
            rows.append(
                (moment(one.recorded_at), what, one.who, remark, undo if one in holding else None)
            )
    table(
        DisplayTable(("When", "Decision", "Who", "Note", "Undo"), rows),
        "Decisions",
        "decisions",
        name,
        5,
    )


def _rules(project: Project, name: str, seen: Sequence[Attempt]) -> None:
    known = rules.versions(project, name)
    ids = list(known)
    latest = seen[-1].version if seen and rules.CURRENT not in known else ids[-1]
    shown, rows = one_of("version", "version", ids) or latest, []
    for id_ in reversed(ids):
        periods = tuple(str(batch.period) for batch in seen if batch.version == id_)
        label = f"{id_} (shown)" if id_ == shown else linked(id_, **here(version=id_))
        used = "not yet" if id_ == rules.CURRENT else moment(known[id_].recorded_at)
        rows.append((label, used, incident.span(periods), amount(len(periods))))
    headings = "Version", "First used", "Periods judged", "Batches"
    table(DisplayTable(headings, rows), "Versions", "versions", name, 5)
    for earlier in rules.predecessors(project, name, shown):
        change = changes.between(known[earlier].text, known[shown].text)
        body = changes.html(change) if change else note("Only the baseline or a validator changed.")
        show(tag("h2", f"What changed since {earlier}"), body)
    contract = parser.parse(known[shown].text, f"Version {shown}")
    judged = [batch for batch in reversed(seen) if batch.version == shown]
    best = max(judged, key=lambda batch: batch.status == "passed", default=None)
    report = reports.by_id(project.store, best.id).report if best else None
    worded, implied = [], rules.implied(contract)
    written = sorted(contract.rules, key=lambda rule: not rule.pinned)
    for one in rules.in_words([*written, *implied], report):
        origin = "implied" if one.rule in implied else one.origin
        worded.append((one.rule.column or _TABLE, one.rule.check, one.text, origin))
    whole = DisplayTable(("Column", "Check", "In words", "Origin"), worded)
    table(whole, "Rules", "rules", f"{name} {shown}")
    if implied:
        show(note("An implied rule needs no line in the contract, and looks at the whole table."))
    show(tag("details", tag("summary", "The whole contract, as YAML"), tag("pre", contract.text)))


def draw(project: Project) -> None:
    store = project.store
    with widgets.controls():
        name = choose_contract(catalog.names(project))
        span = choose_span()
    entry = catalog.entry(project, name)
    header = entry.header
    about: dict[str, str | None] = {"Owner": ", ".join(header.owner), "Every": header.every}
    about |= {"Severity": header.severity, "Tags": ", ".join(header.tags)}
    about |= {"Exposures": ", ".join(map(str, header.exposures))}
    about |= {"Sensitivity": header.sensitivity, "Holidays": header.holidays}
    problem = catalog.unreadable(project, [name]).get(name)
    retired = tag("p", signature(entry.retirement)) if entry.retirement else None
    show(
        tag("h1", name),
        note(header.description),
        facts(about),
        problem and alert(problem),
        retired,
        widgets.snooze_notes(store, name),
    )
    if not entry.is_checked:
        show(tag("p", "No batch has been checked yet. Record one with: sidecheck validate"))
        return _rules(project, name, [])
    decision_form.draw(project, name)
    links = {"history": here(tab=None, version=None), "rules": here(tab="rules")}
    tab = one_of("tab", "tab", links) or ("rules" if asked("version") else "history")
    show(tag("div", tabs(links, tab), class_="stay"))
    if tab == "rules":
        return _rules(project, name, batches.of(store, name, span))
    return _history(store, name, span, header.calendar)
