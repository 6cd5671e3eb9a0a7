"""From two columns of values to the sentence about them."""

from dataclasses import replace
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from sidecheck.engines import open_batch
from sidecheck.engines.differences import count, days_of
from sidecheck.engines.evidence import DifferenceEvidence, gather
from sidecheck.engines.matching import TOLERANCE, DifferenceKind, KeyState, Matching, pairs_of
from sidecheck.periods import Schedule
from sidecheck.warehouse.compare import causes, wording
from sidecheck.warehouse.compare.builds import schemas_for
from sidecheck.warehouse.compare.comparison import (
    Difference,
    DifferingSegment,
    DifferingSpan,
    Names,
    PeriodRows,
    expectations_in,
)

PRICES = [0.35, 2.95, 19.99, 120.5]
TIMES = [datetime(2024, month, 5, 10, 30) for month in (1, 2, 6, 7)]
INFINITE = float("inf")


def later(*hours):
    return [time + timedelta(hours=own) for time, own in zip(TIMES, hours, strict=True)]


def said(old, new, tolerance=TOLERANCE):
    with open_batch(pa.table({"id": range(len(old)), "old": old, "new": new})) as both:
        tables = [replace(both, fields={"id": both["id"], "x": both[x]}) for x in ("old", "new")]
        columns, changed = pairs_of(*tables, ["id", "x"], tolerance), DifferenceKind("changed", "x")
        matching = Matching(*tables, columns, ["id"], (KeyState(False, False),) * 2)
        parts = count(matching, Schedule("day"))
        if not days_of(parts):
            return None
        rows = days_of(parts)[None].changed
        evidence = gather(parts, {changed: rows}, [], ["id"])[changed]
    cause = causes.of_values(columns["x"].kind, evidence)
    return wording.sentence(Difference("changed", "x", rows, 0.5, cause=cause))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (PRICES, [round(x * 1.19, 2) for x in PRICES], "is 19% higher in 4 rows"),
        (
            PRICES,
            [x / 100 for x in PRICES],
            "is 100 times smaller in 4 rows (50%). A change of unit?",
        ),
        (PRICES, [-x for x in PRICES], "has the opposite sign"),
        (PRICES, [x - 5 for x in PRICES], "is 5 lower"),
        (PRICES, [0, 3, 20, 121], "is rounded to whole numbers"),
        (PRICES, [0.0] * 4, 'has become "0"'),
        (PRICES, [0.35, 2.95, None, None], "has become null in 2 rows"),
        (PRICES, [9.0, 1.0, 50.0, 3.0], "has changed in 4 rows"),
        (PRICES, [0.35, 2.95, 19.99, 130.0], "has changed in 1 row"),
        ([1, 2, 3, 4], [2, 1, 4, 3], "has changed in 4 rows"),
        ([2**62, 1], [2**62 + 1, 1], "has changed in 1 row"),
        ([123456789.01, 1.0], [123456789.02, 1.0], "has changed in 1 row"),
        ([INFINITE, INFINITE, 1.0], [INFINITE, -INFINITE, INFINITE], "has changed in 2 rows"),
        (TIMES, later(1, 1, 2, 2), "1 hour later in 4 rows (50%). A change of time zone?"),
        (TIMES, later(-48, -48, -48, -48), "is 2 days earlier"),
        (TIMES, [time.date() for time in TIMES], "has lost its time of day"),
        (["a", "b"], ["a ", " b"], "differs only in the spaces"),
        (["Ulm", "Kiel"], ["ULM", "kiel"], "differs only in case"),
        (["Hamburg", "Munich"], ["Ham", "Mun"], "is cut short"),
        (["", "a"], [None, "a"], "is null on one side and empty text on the other"),
        (["web"] * 3, ["online"] * 3, 'has changed from "web" to "online"'),
    ],
)
def test_a_change_gets_its_cause(old, new, expected):
    assert expected in said(old, new)


@pytest.mark.parametrize(
    ("old", "new", "tolerance"),
    [
        ([0.3, 0.0, float("nan")], [0.1 + 0.2, 0.1 + 0.2 - 0.3, None], TOLERANCE),
        (PRICES, pa.array(PRICES, pa.float32()), TOLERANCE),
        (PRICES, [x * 1.005 for x in PRICES], 0.01),
        ([1, 20], ["1", "20"], 0),
        ([1, 0], [True, False], 0),
        ([7, 8], [7.0, 8.0], 0),
    ],
)
def test_noise_and_another_type_change_no_value(old, new, tolerance):
    assert said(old, new, tolerance) is None


def periods(base, candidate):
    rows = []
    for number, (old, new) in enumerate(zip(base, candidate, strict=True)):
        rows.append(PeriodRows(f"day {number}", old, new, max(new - old, 0), max(old - new, 0)))
    return rows


@pytest.mark.parametrize(
    ("way", "base", "candidate", "expected"),
    [
        ("lost", [9, 9, 9], [0, 4, 9], "starts later"),
        ("lost", [9, 9, 9], [9, 9, 0], "ends earlier"),
        ("added", [9, 4, 0], [9, 9, 9], "ends later"),
        ("lost", [9, 9, 9], [0, 9, 8], None),
        ("lost", [9, 9, 9], [9, 0, 9], None),
        ("lost", [9, 9], [0, 0], "empty"),
        ("added", [0, 0], [9, 9], "was empty"),
    ],
)
def test_missing_rows_get_their_cause(way, base, candidate, expected):
    cause = causes.of_rows(way, DifferenceEvidence(), periods(base, candidate))
    assert (cause and cause.name) == expected


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([0, 0, 50, 50], DifferingSpan("2", "3", 1, True)),
        ([0, 5, 0, 0], DifferingSpan("1", "1", 0.1, False)),
        ([0, 1, 0, 1], None),  # chance
        ([9, 9, 9, 9], None),
    ],
)
def test_a_span_is_named_only_if_it_tells_something(counts, expected):
    names = list(map(str, range(4)))
    found = causes.span_of(dict(zip(names, counts, strict=True)), dict.fromkeys(names, 50))
    assert found == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"Ulm": 10}, DifferingSegment("store", "Ulm", 1, True)),
        ({"Ulm": 9, "Kiel": 1}, DifferingSegment("store", "Ulm", 0.9, False)),
        ({"Kiel": 10}, None),  # nearly all rows are from there anyway
        ({"Ulm": 2}, None),  # chance
    ],
)
def test_a_segment_is_named_only_if_it_tells_something(labels, expected):
    rows = sum(labels.values())
    evidence = DifferenceEvidence({"rows": rows}, labels={"store": labels})
    assert causes.segment_of(evidence, {"store": {"Ulm": 0.1, "Kiel": 0.9}}, rows, 100) == expected


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("total", "TOTAL", True),
        ("sales:total", "total", True),
        ("sal*:*", "lost-rows", True),
        ("refunds:total", "total", False),
        ("size [m]", "size [m]", True),
        ("geo:lat", "geo:lat", True),
        ("tot", "total", False),
    ],
)
def test_an_expectation_covers_what_it_names(pattern, name, expected):
    assert Names([pattern]).has("sales", name) == expected


def test_expectations_are_the_visible_lines_of_a_description():
    text = (
        "Adds VAT. I did not write sidecheck expect everything\r\n\r\n"
        "    sidecheck expect sales:total\r\n- `Sidecheck expect a, b`\n<!--\nsidecheck expect *\n-->"
    )
    assert expectations_in(text) == ["sales:total", "a", "b"]


@pytest.mark.parametrize(
    ("own", "has_a_namesake", "expected"),
    [
        ("pr_4", False, ["pr_4"]),
        ("PR_4_marts", True, ["PR_4_marts"]),
        ("main_marts", False, ["pr_4_marts", "pr_4_main_marts", "pr_4"]),
        ("marts", True, ["pr_4_marts"]),
    ],
)
def test_a_model_is_sought_in_the_schemas_of_the_build(own, has_a_namesake, expected):
    assert schemas_for(own, "pr_4", has_a_namesake) == expected
