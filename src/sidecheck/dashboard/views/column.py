"""One column: a batch against the baseline or another batch, and its quantiles over time."""

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from sidecheck.dashboard import charts, comparing, drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import asked, choose, choose_contract, link
from sidecheck.measures import Column, Summary
from sidecheck.periods import Period
from sidecheck.reports import words
from sidecheck.store import Store, batches
from sidecheck.views import series
from sidecheck.views.markup import Shown, Table, amount, facts, note, tag

_LEVELS = {"5th percentile": 0.05, "Median": 0.5, "95th percentile": 0.95}


def _figures(summary: Summary, times: bool) -> dict[str, Shown]:
    if not summary.quantiles:
        return {"Distinct values": amount(summary.distinct)}
    middle = {name: summary.quantile(level) for name, level in _LEVELS.items()}
    numbers = {"Lowest": summary.ends[0], **middle, "Highest": summary.ends[1]}
    return {
        name: Shown(words.moment(n), words.moment(n)) if times else amount(n)
        for name, n in numbers.items()
    }


def _compare(first: Summary, second: Summary, names: tuple[str, str], times: bool) -> None:
    bins = comparing.bins(first, second, times)
    left, right = st.columns([2, 1], gap="large")
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            show(tag("h2", "Distribution"))
            shares = Table(("Values", *names), [(b.label, b.first, b.second) for b in bins])
            drawing.download(shares, "distribution")
        charts.overlaid(bins, *names, height=300)
    with right:
        was, now = _figures(first, times), _figures(second, times)
        table(Table(("", *names), [(n, was[n], now[n]) for n in was]), "figures", "Figures")
        changed = [
            (k, v, amount(n, "share")) for k, v, n in comparing.changed_labels(first, second)
        ]
        table(Table(("Change", "Category", "Share"), changed), "categories", "New and lost", 8)
        if not first.quantiles and not changed:
            show(note("No category is new or lost."))


def _over_time(history: Mapping[Period, Column]) -> None:
    numeric = {
        period: column.summary
        for period, column in history.items()
        if column.kind != "timestamp" and column.summary and column.summary.quantiles
    }
    if not numeric:
        return
    figures = {period: _figures(summary, False) for period, summary in numeric.items()}
    rows = [(str(period), *own.values()) for period, own in figures.items()]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = "The line is the median. The bands hold the middle 50% and 90% of values."
        show(tag("h2", "Quantiles over time"), note(key))
        drawing.download(Table(("Period", "Lowest", *_LEVELS, "Highest"), rows), "quantiles")
    charts.quantiles(numeric)


def draw(project: Path, store: Store) -> None:
    with drawing.controls():
        name = choose_contract(store)
        named = batches.attempts(store, name, asked("period"))[-1:]
        if asked("against") not in (None, "baseline"):
            named += batches.attempts(store, name, asked("against"))[-1:]
        known = {batch.period: batch for batch in (*named, *batches.of(store, name))}
        seen = [known[period] for period in sorted(known) if known[period].rows is not None]
        batch = named[0] if asked("period") or not seen else seen[-1]
        profiles = [series.profile(store, b) for b in (batch, *seen[-1:], *seen[:1])]
        columns = {column: column for p in profiles if p for column in p.columns}
        if not columns:
            return show(tag("p", f"No batch of {name} could be read."))
        furthest = next(iter(series.drift(store, [batch])), None)
        column = choose("Column", "column", columns, furthest)
        options = {str(b.period): b.period for b in reversed(seen)}
        choose(
            "Batch",
            "period",
            options | {asked("period") or str(batch.period): batch.period},
            str(batch.period),
        )
        other = choose("Against", "against", {"baseline": None} | options)
    history = series.column(store, seen, column)
    found, reference = history.get(batch.period), comparing.reference(project, name, column)
    about = found and {
        "Type": found.kind,
        "Nulls": words.share(found.nulls / batch.rows) if batch.rows else None,
        "Distinct values": found.summary and f"{found.summary.distinct:,}",
        "Report": link(batch.period, view="report", contract=name, period=batch.period),
        "Measures": link("Over time", view="contract", contract=name, column=column),
    }
    show(tag("h1", column), note(batches.description(store, batch)), facts(about or {}))
    now = comparing.values(found)
    if reference.hidden or (found and found.summary and not now):
        return show(
            tag("p", "Values of identifiers, free text and sensitive columns are not kept.")
        )
    usual = comparing.values(history.get(other)) if other else reference.summary
    against = str(other) if other else "baseline"
    if found and usual and now and comparing.comparable(usual, now) and other != batch.period:
        _compare(usual, now, (against, str(batch.period)), found.kind == "timestamp")
    elif now:
        show(tag("p", f"There is nothing to compare with in {against}. Choose another period."))
    else:
        show(tag("p", f"The batch {batch.period} has no values in this column."))
    return _over_time(history)
