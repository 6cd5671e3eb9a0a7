"""Harm and groups alone: incidents go in, and their order and their groups come out."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from findings import copies, day, failed, level, nulls, outliers, sql, unit, verdict, volume
from sidecheck.incidents import Incident, causes
from sidecheck.incidents.groups import groups_of
from sidecheck.incidents.harm import harm_of
from sidecheck.incidents.incident import late_event
from sidecheck.reports import Finding, Reading
from sidecheck.store.events import Event
from sidecheck.store.lineage import Graph

UNREAD = Finding("source", None, "not checked", "refused", cause="no data", blocks=True)
FRACTIONS = failed(
    "precision", "x", "rounding", Reading("fractional", 0.17, 0.3, 1, "share", usual=0.6)
)


def incident(*findings, days=(0,), passed=(), name="t"):
    found, checked = [], {}
    for n in sorted((*days, *passed)):
        checked[day(n).start] = batch = verdict(n, *findings * (n in days))
        found = causes.follow(name, found, batch, checked)
    (one,) = found
    return one


def late(name, n=0):
    return Incident(0, name, "late", (late_event(day(n), day(n + 2).start, "late"),))


def unread(name, n=0, minutes=0):
    at = datetime(2025, 1, 1) + timedelta(minutes=minutes)
    return Incident(0, name, "not checked", (Event("not checked", at, day(n), (UNREAD,)),))


@pytest.mark.parametrize(
    ("worse", "milder"),
    [
        (incident(unit("x")), incident(level("x"))),
        (incident(unit("x", 0.04)), incident(FRACTIONS)),
        (incident(copies()), incident(level("x", 300), days=range(9))),
        (incident(copies(), passed=[1, 2, 3]), incident(nulls("x", 0.5))),
        (late("t"), incident(level("x", 300))),
        (incident(volume(0)), incident(volume(800))),
        (incident(nulls("x", 0.5)), incident(nulls("x", 0.01))),
        (incident(level("x", 5000)), incident(level("x", 150))),
        (incident(nulls("x"), days=[0, 1, 2]), incident(nulls("x"))),
        (incident(nulls("x")), incident(nulls("x"), passed=[1])),
    ],
)
def test_what_does_more_harm(worse, milder):
    assert harm_of(worse).score > harm_of(milder).score


def test_harm_grows_with_severity_and_with_what_lies_downstream():
    one = incident(nulls("x"))
    scores = [
        harm_of(one, *more).score
        for more in [("low", 9), ("normal", 0), ("normal", 9), ("critical", 0)]
    ]
    assert scores == sorted(set(scores))


@pytest.mark.parametrize(
    ("one", "size", "is_serious"),
    [
        (incident(unit("x")), "all rows", True),
        (incident(copies()), "50% of rows", True),
        (incident(outliers("x")), "0.3% of rows", False),
        (incident(sql("x > 0", 0.001)), "0.1% of rows", True),
        (incident(level("x", 121)), "10% above the limit", False),
        (incident(FRACTIONS), "17% against 60%", False),
        (
            incident(replace(volume(9), seen=(Reading("rows", 300, 900, 1100, usual=1000),))),
            "70% below the usual",
            True,
        ),
        (incident(volume(0)), "the whole batch", True),
        (late("t"), "1 batch", True),
    ],
)
def test_a_size_in_words_and_what_is_serious(one, size, is_serious):
    assert (harm_of(one).size, harm_of(one).is_serious) == (size, is_serious)


def grouped(*found, edges=(), places=None):
    """Each group as its contracts' names in a row, and its tie."""
    numbered = [replace(one, id=id_) for id_, one in enumerate(found, 1)]
    places = places or dict.fromkeys("abcde", "wh")
    groups = groups_of(numbered, Graph(frozenset(map(tuple, edges))), places)
    return {"".join(one.contract for one in group.incidents): group.tie for group in groups}


def of(name, *findings, **more):
    return incident(*findings, name=name, **more)


APART = {"a": "alone", "b": "alone"}
GROUPS = {
    "the same nulls": ([of("a", nulls("x")), of("b", nulls("x", 0.2))], {}, {"ab": "alike"}),
    "in other columns": ([of("a", nulls("x")), of("b", nulls("y"))], {}, APART),
    "on other days": ([of("a", nulls("x")), of("b", nulls("x"), days=[1])], {}, APART),
    "a day into it": (
        [of("a", nulls("x"), days=[0, 1]), of("b", nulls("x"), days=[1])],
        {},
        {"ab": "alike"},
    ),
    "a week into it": (
        [of("a", nulls("x"), days=range(9)), of("b", nulls("x"), days=[7])],
        {},
        APART,
    ),
    "up and down": ([of("a", level("x", 150)), of("b", level("x", 50))], {}, APART),
    "short and doubled": ([of("a", volume(300)), of("b", copies())], {}, APART),
    "stopped together": ([late("a"), of("b", volume(0))], {}, {"ab": "alike"}),
    "stopped on two connections": ([late("a"), late("b")], {"places": {"a": "p", "b": "q"}}, APART),
    "an outage": ([unread("a"), unread("b", 5, 20), unread("c", 0, 30)], {}, {"abc": "outage"}),
    "two outages": ([unread("a"), unread("b", 0, 300)], {}, APART),
    "downstream": (
        [of("a", nulls("x")), of("b", level("y"))],
        {"edges": ["ab"]},
        {"ab": "lineage"},
    ),
    "downstream, and going on": (
        [of("a", nulls("x")), of("b", level("y"), days=[0, 1])],
        {"edges": ["ab"]},
        APART,
    ),
    "a storm, with its delays": (
        [of("a", nulls("x")), of("b", nulls("x")), of("b", level("y"))],
        {},
        {"abb": "alike"},
    ),
    "a storm, and a wrong unit": (
        [of("a", nulls("x")), of("b", nulls("x")), of("b", unit("y"))],
        {},
        {"ab": "alike", "b": "alone"},
    ),
}


@pytest.mark.parametrize(("found", "more", "due"), GROUPS.values(), ids=GROUPS)
def test_which_incidents_are_one_group(found, more, due):
    assert grouped(*found, **more) == due


FAULTS = [nulls("x"), nulls("y"), level("x"), unit("y"), copies(), volume(0)]


@given(
    st.lists(
        st.tuples(st.sampled_from("abcde"), st.sampled_from(FAULTS), st.integers(0, 3)), max_size=12
    ),
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde")), max_size=5),
)
def test_each_incident_is_in_one_group_of_its_own_day(drawn, edges):
    found = [replace(of(name, one, days=[n]), id=id_) for id_, (name, one, n) in enumerate(drawn)]
    groups = groups_of(found, Graph(frozenset(edges)), dict.fromkeys("abcde", "wh"))
    assert sorted(one.id for group in groups for one in group.incidents) == list(range(len(found)))
    assert all(len({one.opened for one in group.incidents}) == 1 for group in groups)
