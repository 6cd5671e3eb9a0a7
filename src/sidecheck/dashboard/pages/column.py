"""One column: a batch against the baseline or another batch, and its quantiles over time."""

import streamlit as st

from sidecheck.dashboard import charts, widgets
from sidecheck.dashboard.urls import asked, choose, choose_contract, choose_period, link
from sidecheck.dashboard.widgets import show, table
from sidecheck.periods import Calendar
from sidecheck.project import Project, headers
from sidecheck.store import batches
from sidecheck.views import comparison, histogram, series
from sidecheck.views.comparison import LEVELS, ColumnView, Distribution
from sidecheck.views.markup import DisplayTable, amount, facts, note, tag

_ESTIMATE = "The bars are estimated from quantiles. A value that two ranges name is in the higher."


def _figures(sides: list[Distribution], unit: str, of: str) -> None:
    headings = (unit, *(side.name for side in sides))
    table(DisplayTable(headings, comparison.figures(sides)), "Figures", "figures", of)


def _compare(usual: Distribution, now: Distribution, unit: str, of: str) -> None:
    bins = histogram.bins(usual.values, now.values)
    if not (bins and usual.values and now.values):
        return _figures([usual, now], unit, of)
    left, right = st.columns([3, 2], gap="large")
    with left:
        shares = DisplayTable(("Values", usual.name, now.name), bins)
        is_exact = not now.values.quantiles or (usual.values.complete and now.values.complete)
        title = tag("h2", "Distribution"), None if is_exact else note(_ESTIMATE)
        widgets.heading(*title, name="distribution", of=of, rows=lambda: shares)
        charts.overlaid(bins, usual.name, now.name, unit, 340)
    with right:
        _figures([usual, now], unit, of)
        changed = [] if unit else histogram.changed_values(usual.values, now.values)
        rows = [(kind, value, amount(share, "share")) for kind, value, share in changed]
        table(DisplayTable(("Change", "Value", "Share"), rows), "New and lost", "categories", of, 8)
        if usual.values.complete and now.values.complete and not (changed or unit):
            show(note("No value is new or lost."))
    return None


def _over_time(found: ColumnView, calendar: Calendar, of: str) -> None:
    numeric = {
        period: side.values
        for period, side in found.history.items()
        if side.values and side.values.quantiles
    }

    def whole() -> DisplayTable:
        rows = [
            (str(period), own.min, *map(own.quantile, LEVELS.values()), own.max)
            for period, own in numeric.items()
        ]
        return DisplayTable(("Period", "Lowest", *LEVELS, "Highest"), rows)

    if numeric:
        axis = charts.TimeAxis(list(numeric), calendar)
        key = f"The line is the median. The bands hold the middle 50% and 90% of values.{axis.key}"
        title = tag("h2", "Quantiles over time"), note(found.unit and f"{found.unit}. ", key)
        widgets.heading(*title, name="quantiles", of=of, rows=whole)
        charts.quantiles(numeric, axis)


def draw(project: Project) -> None:
    store = project.store
    with widgets.controls():
        name = choose_contract(batches.names(store))
        named = batches.attempts(store, name, asked("period"))[-1:]
        if asked("against") not in (None, "baseline", "fitted", "current"):
            named += batches.attempts(store, name, asked("against"))[-1:]
        known = {batch.period: batch for batch in (*named, *batches.of(store, name))}
        seen = [known[period] for period in sorted(known) if known[period].rows is not None]
        batch = named[0] if asked("period") or not seen else seen[-1]
        profiles = [series.profile(store, b) for b in (batch, *seen[-1:], *seen[:1])]
        columns = {column: column for p in profiles if p for column in p.columns}
        if not columns:
            return show(tag("p", f"No batch of {name} could be read."))
        column = choose("Column", "column", columns, next(iter(series.drift(store, [batch])), None))
        choose_period({other.period: other.status for other in seen})
        found = comparison.compare(project, batch, column, seen, batch.period.start)
        sides = {"baseline": None, **found.others}
        if (against := asked("against")) in ("fitted", "current"):
            # A baseline that equals another is not listed, but a link may still name it.
            sides.setdefault(against, sides.get("fitted") or sides["baseline"])
        sides |= {str(other.period): found.history.get(other.period) for other in reversed(seen)}
        names = {key: side.name for key, side in sides.items() if side}
        usual = choose("Against", "against", sides, shown_as=lambda key: names.get(key, key))
    about = {
        "Report": link(batch.period, view="report", contract=name, period=batch.period),
        "Measures": link("Over time", view="contract", contract=name, column=column),
    }
    show(
        tag("h1", column),
        facts(about),
        widgets.snooze_notes(store, name),
        tag("p", usual and usual.about),
    )
    now, of = found.batch, f"{name} {column} {batch.period}"
    if now is None:
        show(tag("p", f"The batch {batch.period} does not have this column."))
    elif usual is None or usual is now:
        show(tag("p", "There is nothing to compare with. Choose another batch under Against."))
        _figures([now], found.unit, of)
    else:
        _compare(usual, now, found.unit, of)
    if now and now.column.summary and not now.values:
        show(note("Values of identifiers, free text and sensitive columns are not kept."))
    return _over_time(found, headers.of(store, name).calendar, f"{name} {column}")
