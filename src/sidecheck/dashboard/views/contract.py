"""One contract: its measures and drift over time, its rules and their versions."""

import difflib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from sidecheck import contracts
from sidecheck.checks import CHECKS, Rule
from sidecheck.dashboard import charts, drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import (
    asked,
    choose,
    choose_contract,
    choose_span,
    here,
    link,
    linked,
    tabs,
    url,
)
from sidecheck.detection import Series
from sidecheck.incidents import incidents
from sidecheck.periods import Period
from sidecheck.reports import Reading, Report, words
from sidecheck.store import Store, batches, reports
from sidecheck.store.batches import Attempt, Span
from sidecheck.views import overview, report_file, series
from sidecheck.views.markup import Table, amount, facts, note, tag
from sidecheck.views.rules import in_words

_TABLE = "(table)"
_HEAT_ROWS = 40


def _measure(store: Store, seen: Sequence[Attempt]) -> None:
    by_column: dict[str, dict[str, Series]] = {}
    for metric in series.charted(store, seen):
        by_column.setdefault(metric.column or _TABLE, {})[series.title(metric)] = metric
    if not by_column:
        return
    show(tag("h2", "Measures over time"))
    with drawing.controls():
        own = choose("Column", "column", by_column, resets=["measure"])
        usual = next((name for name in ("rows: rows", "level: median") if name in own), None)
        metric = choose("Measure", "measure", own, usual or "null_share: nulls")
        found = series.trend(store, seen, metric)
        drawing.download(drawing.readings_table(found), "measure")
    changes = [now.period for was, now in pairwise(seen) if was.version != now.version]
    charts.banded(found, changes)
    about = CHECKS[metric.check].about if metric.check in CHECKS else ""
    key = "The band is what was expected, ✕ is outside it, and a dashed line is a contract change."
    show(note(f"{about} {key}"))


def _heat_map(store: Store, name: str, seen: Sequence[Attempt]) -> None:
    drift = series.drift(store, seen)
    if not drift:
        return

    def cell(column: str, period: Period, reading: Reading | None) -> Markup:
        if reading is None:
            return drawing.cell("·", "no-batch", f"{column} {period}: not measured", None)
        beyond, limit = reading.is_outside, words.between(None, reading.high)
        tip = f"{column} {period}: drift {words.number(reading.value, 2)}, expected {limit}"
        to = url(view="column", contract=name, column=column, period=period)
        colour = f"rgba(232,110,12,{min(0.05 + 0.3 * series.severity(reading), 1):.2f})"
        return drawing.cell("▲" if beyond else "", "heat", tip, to, f"background:{colour}")

    periods = [batch.period for batch in seen]
    rows = (
        (
            link(column, view="column", contract=name, column=column),
            [cell(column, period, own.get(period)) for period in periods],
        )
        for column, own in list(drift.items())[:_HEAT_ROWS]
    )
    cells = [(c, str(p), r.value, r.high) for c, own in drift.items() for p, r in own.items()]
    cut = f" These are the furthest {_HEAT_ROWS} of {len(drift):,}." * (len(drift) > _HEAT_ROWS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = "A stronger colour is further from the baseline, and ▲ is beyond the limit."
        show(tag("h2", "Drift"), note(key + cut))
        drawing.download(Table(("Column", "Period", "Drift", "Limit"), cells), "drift")
    show(drawing.matrix(None, periods, rows))


def _history(store: Store, name: str, seen: Sequence[Attempt], span: Span) -> None:
    found = incidents(store, name)
    recent = seen[-drawing.COLUMNS :]
    grid = overview.grid(None, {name: recent}, overview.overdue(found, span), drawing.COLUMNS)
    show(drawing.status_grid(grid), drawing.legend())
    _measure(store, seen)
    _heat_map(store, name, recent)
    found.sort(key=lambda incident: (not incident.has_ended, incident.opened), reverse=True)
    table(drawing.incident_table(found), "incidents", "Incidents", 8)


def _rules(rules: Sequence[Rule], report: Report | None) -> Table:
    rows = [
        (one.rule.column or _TABLE, one.rule.check, one.text, one.settings, one.origin)
        for one in in_words(rules, report)
    ]
    return Table(("Column", "Check", "In words", "Settings", "Origin"), rows)


def _versions(store: Store, name: str, seen: Sequence[Attempt]) -> None:
    known = batches.versions_of(store, name)
    ids = [version.version for version in known]
    index = ids.index(wanted if (wanted := asked("version")) in ids else seen[-1].version)
    shown = known[index]
    judged = {id_: [batch for batch in seen if batch.version == id_] for id_ in ids}
    rows = [
        (
            f"{v.version} (shown)" if v == shown else linked(v.version, **here(version=v.version)),
            report_file.moment(v.recorded_at),
            " to ".join(dict.fromkeys(str(b.period) for b in (*own[:1], *own[-1:]))),
            amount(len(own)),
        )
        for v, own in reversed(list(zip(known, judged.values(), strict=True)))
    ]
    table(
        Table(("Version", "First used", "Periods judged", "Batches"), rows),
        "versions",
        "Versions",
        5,
    )
    if index:
        old, new = (version.text.splitlines() for version in known[index - 1 : index + 1])
        change = "\n".join(difflib.unified_diff(old, new, n=2, lineterm=""))
        body = drawing.diff(change) if change else note("Only the baseline changed.")
        show(tag("h2", f"What changed since {ids[index - 1]}"), body)
    contract = contracts.parse(shown.text, f"Version {shown.version}")
    best = max(reversed(judged[shown.version]), key=lambda b: b.status == "passed", default=None)
    header = contract.header
    show(facts({"Owner": header.owner, "Period": header.every, "Sensitivity": header.sensitivity}))
    report = reports.by_id(store, best.id).report if best else None
    table(_rules(contract.rules, report), "rules", "Rules", 300)


def draw(project: Path, store: Store) -> None:
    with drawing.controls():
        name = choose_contract(store)
        span = choose_span()
    tab = "rules" if asked("tab") == "rules" else "history"
    about = batches.description(store, batches.attempts(store, name)[-1])
    show(
        tag("h1", name),
        note(about),
        tabs({"history": here(tab=None), "rules": here(tab="rules")}, tab),
    )
    if not (seen := batches.of(store, name, span)):
        show(tag("p", "There is no batch between these dates."))
    elif tab == "rules":
        _versions(store, name, seen)
    else:
        _history(store, name, seen, span)
