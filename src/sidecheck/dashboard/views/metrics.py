"""The user's tracked series."""

from pathlib import Path

from sidecheck.dashboard import charts, drawing
from sidecheck.dashboard.drawing import show, table
from sidecheck.dashboard.urls import choose, choose_span
from sidecheck.reports import words
from sidecheck.store import Store, batches, readings
from sidecheck.store.batches import TRACKED
from sidecheck.views.markup import Table, amount, facts, note, tag


def draw(project: Path, store: Store) -> None:
    if not (names := [name.removeprefix(TRACKED) for name in batches.names(store, tracked=True)]):
        return show(
            tag("h1", "No tracked metrics yet"),
            tag("p", "Record a series of your own, such as a model's accuracy:"),
            tag("pre", 'sidecheck.track_metric("accuracy", {"2024-02-08": 0.93})'),
        )
    with drawing.controls():
        name = choose("Metric", "metric", {name: name for name in names})
        span = choose_span()
    points = batches.of(store, TRACKED + name, span)
    found = next(iter(readings.trends(store, points, lambda key: True).values()), {})
    if not found:
        return show(tag("p", "There is no value between these dates."))
    period, last = next(reversed(found.items()))
    odd = [
        (str(when), amount(reading.value), words.between(reading.low, reading.high))
        for when, reading in reversed(found.items())
        if reading.is_outside
    ]
    about: dict[str, object] = {
        f"Latest, {period}": words.number(last.value) + " (outside its band)" * last.is_outside,
        "Expected": "too few values to say"
        if last.low is None
        else words.between(last.low, last.high),
        "Anomalies": f"{len(odd):,} of {words.count(len(found), 'value')}",
    }
    with drawing.controls():
        show(tag("h1", name), facts(about))
        drawing.download(drawing.readings_table(found), "metric")
    charts.banded(found, height=300)
    show(note("The band is what the earlier values led to expect. ✕ is outside it."))
    return table(Table(("Period", "Value", "Expected"), odd), "anomalies", "Anomalies", 10)
