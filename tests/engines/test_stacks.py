"""Batches that are profiled together."""

from functools import partial

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidecheck.engines import embedded, open_batch, profile
from sidecheck.engines.stacks import in_stacks, of_frames, of_periods
from sidecheck.measures import measure
from sidecheck.periods import Calendar, parse

MEASURES = [
    *map(measure.summary, "nt"),
    measure.repeats("n"),
    measure.duplicates(),
    measure.shapes("t"),
    measure.conflicts("t", "n"),
    measure.aggregate("sum(CAST(t AS INT))", "n"),  # which fails on some of the batches
]
ROWS = st.tuples(st.none() | st.integers(-2, 3), st.sampled_from([None, "1", "22", "n/a"]))


def together(frames, types=(("t", "text"),)):
    return of_frames(frames, dict(types), partial(open_batch, types=dict(types)))


@settings(max_examples=10)
@given(st.lists(st.lists(ROWS, max_size=6), min_size=3, max_size=4))
def test_a_batch_in_a_stack_has_the_profile_that_it_has_alone(batches):
    frames = [
        pd.DataFrame(rows, columns=["n", "t"]).astype({"n": "Int64", "t": "string"})
        for rows in batches
    ]
    alone = []
    for frame in frames:
        with open_batch(frame) as table:
            alone.append(profile(table, MEASURES))
    assert [profile(table, MEASURES) for table in in_stacks([*map(open_batch, frames)])] == alone
    assert [profile(table, MEASURES) for table in together(frames)] == alone


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 99), ROWS), min_size=1, max_size=20))
def test_a_period_in_a_stack_has_the_profile_that_it_has_alone(rows):
    log = pd.DataFrame([row for _, row in rows], columns=["n", "t"])
    log = log.astype({"n": "Int64", "t": "string"})
    log["at"] = pd.Timestamp("2024-03-30", tz="UTC") + pd.to_timedelta([h for h, _ in rows], "h")
    berlin = Calendar("Europe/Berlin")
    sizes = {parse(day): 5 for day in ("2024-03-30", "2024-03-31", "2024-04-02")}
    with open_batch(log) as table:
        alone = [profile(table.during("at", day, berlin), MEASURES) for day in sizes]
        stacked = [profile(part, MEASURES) for part in of_periods(table, "at", sizes, berlin)]
    assert stacked == alone


def test_frames_whose_types_differ_keep_their_own():
    frames = [pd.DataFrame({"n": values}) for values in ([1], [2], ["x"], [1.5], [2.5])]
    kinds = [table["n"].kind for table in together(frames)]
    assert kinds == ["integer", "integer", "text", "decimal", "decimal"]


def test_the_queries_do_not_grow_with_the_batches(monkeypatch):
    queries, run = [], embedded._run
    monkeypatch.setattr(embedded, "_run", lambda *own: queries.append(own) or run(*own))
    wanted, counts = [*MEASURES[:-1], measure.by_segment("t", "n")], []
    for batches in (3, 30):
        frames = [pd.DataFrame({"n": range(500 + 100 * n), "t": "a"}) for n in range(batches)]
        queries.clear()
        for table in together(frames):
            profile(table, wanted)
        counts.append(len(queries))
    assert counts[1] < 2 * counts[0]


@pytest.mark.parametrize(
    ("values", "types"),
    [
        ([["2024-01-01 10:00"], ["unknown"]], {}),
        ([[None, "2024-01-01"], ["Bonn", "2024-01-01"], ["Kiel", None], ["2024", "Ulm"]], {}),
        ([["2024-01-01 10:00"], ["2024-01-01 10:00+01:00"]], {"t": "timestamp"}),
        ([[1_700_000_000], [1_700_000_000_000]], {"t": "timestamp"}),
        ([pa.array([text], pa.json_()) for text in ('{"a": 1, "b": 2}', '{"a": 1}')], {}),
    ],
)
def test_one_frames_values_do_not_decide_how_another_is_read(values, types):
    frames, alone = [pa.table({"t": own}) for own in values], []
    for frame in frames:
        with open_batch(frame, types) as table:
            alone.append(profile(table, []))
    assert [profile(table, []) for table in together(frames, types)] == alone
