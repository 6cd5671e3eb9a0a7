"""Incidents across batches, decisions on them and snoozes, as pure functions."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from findings import (
    copies,
    day,
    failed,
    level,
    metric,
    not_run,
    nulls,
    outliers,
    some_rows,
    sql,
    total,
    unit,
    verdict,
    volume,
)
from sidecheck import SidecheckError
from sidecheck.incidents import causes
from sidecheck.incidents.acceptance import is_like
from sidecheck.incidents.alerts.news import change_of
from sidecheck.incidents.choice import DecisionRequest
from sidecheck.incidents.decisions import snooze_meant
from sidecheck.incidents.incident import snoozes, with_snoozes
from sidecheck.store.decisions import Decision
from sidecheck.store.events import Event
from sidecheck.store.outbox import Told

NOW = datetime(2025, 1, 1)


class Team:
    """A contract's incidents, and one route that hears of them."""

    def __init__(self, *batches):
        self.incidents, self.checked, self.decided, self.told = [], {}, [], {}
        self.alarms = []  # for each batch, the incidents that were announced as bad
        for n, findings in enumerate(batches):
            self.deliver(n, findings)

    def deliver(self, n, findings):
        self.checked[day(n).start] = batch = verdict(n, *findings)
        followed = causes.follow("t", self.incidents, batch, self.checked)
        self.incidents = [replace(own, id=id_) for id_, own in enumerate(followed, 1)]
        self.alarms.append([])
        for incident in self.incidents:
            if change := change_of(incident, self.told.get(incident.id, Told("ended"))):
                self.told[incident.id] = Told(change.now, worsened=len(incident.announced) - 1)
                self.alarms[-1] += [incident.id] * change.is_bad

    def _decide(self, kind, rules=(), **fields):
        made = Decision("t", "", NOW, kind, frozenset(rules), "ann", "", id=len(self.decided) + 1)
        self.decided.append(replace(made, **fields))
        return self.decided[-1]

    def settle(self, id_, kind):
        incident = self.incidents[id_ - 1]
        made = self._decide(kind, incident.rules)
        self.incidents[id_ - 1] = incident.with_events(incident.settlement(made, incident.standing))
        return made

    def undo(self, made):
        event = Event("undone", NOW, decision=self._decide("undone", undoes=made.id))
        self.incidents = [
            own.with_events([event] * (made in own.decisions)) for own in self.incidents
        ]

    def snooze(self, column, days):
        return self._decide("snoozed", column=column, until=NOW + timedelta(days))

    def standing(self):
        return [
            (incident.id, fault.period, rule)
            for incident in self.incidents
            for fault in incident.standing
            for rule in sorted(fault.standing, key=str)
        ]


def padded(share=0.2):
    return some_rows("text_form", "a", "format", share, "padded")


SPREAD = [nulls("a", with_=[("null_share", "b")]), nulls("b")]

# The batches, and for each of them the incidents that it announces.
DAYS = {
    "a fault that lasts": ([[nulls("a")], [nulls("a", 0.45)], [nulls("a", 0.6)]], [[1], [], []]),
    "a busy day, and then none": ([[volume(2000)], [volume(0)], [volume(0)]], [[1], [2], []]),
    "a small batch, and then none": ([[volume(500)], [volume(0)]], [[1], [2]]),
    "too many rows, and then too few": ([[volume(2000)], [volume(500)]], [[1], [2]]),
    "a busy day, and then a double load": ([[volume(2000)], [copies(), volume(2000)]], [[1], [2]]),
    "a second condition": ([[sql("a > 0")], [sql("a > 0"), sql("b > 0")]], [[1], [2]]),
    "a level that rose, and then fell": ([[level("a", 150)], [level("a", 50)]], [[1], [2]]),
    "strays, and then a unit": ([[outliers("a")], [unit("a")]], [[1], [2]]),
    "another defect that one rule finds": (
        [[padded()], [some_rows("text_form", "a", "format", 0.2, "garbled")]],
        [[1], [2]],
    ),
    "two faults with one symptom": (
        [[nulls("a"), total("a")], [unit("a"), total("a")]],
        [[1], [2]],
    ),
    "no file, and then no contract": (
        [[not_run("source", None, "no data")], [not_run("source", None, "no contract")]],
        [[1], [2]],
    ),
    "ten times the nulls": (
        [[nulls("a", share)] for share in (0.002, 0.004, 0.02, 0.03, 0.6, 0.7, 1)],
        [[1], [], [1], [], [1], [], [1]],
    ),
    "ever fewer rows": ([[volume(rows)] for rows in (700, 600, 50, 40)], [[1], [], [1], []]),
    "better, and then as bad again": ([[nulls("a", s)] for s in (0.6, 0.1, 0.6)], [[1], [], []]),
    "nulls that spread to another column": ([[nulls("a")], SPREAD, SPREAD], [[1], [1], []]),
    "a pinned rule that joins in": (
        [[unit("a", 0.2)], [unit("a", 0.2, with_=[("sql", None, "a < 9")]), sql("a < 9", 0.2)]],
        [[1], [1]],
    ),
    "a further symptom": ([[unit("a")], [unit("a"), level("a"), total("a")]], [[1], []]),
    "a level that turns out to be a placeholder": (
        [[level("a")], [some_rows("special_share", "a", "placeholder", 0.3), level("a")]],
        [[1], [1]],
    ),
    "the same rows, diagnosed at last": (
        [[outliers("a", 0.05)], [unit("a", 0.06)], [outliers("a", 0.05)]],
        [[1], [1], []],
    ),
    "two incidents whose rows meet": ([[nulls("a"), nulls("b")], SPREAD], [[1, 2], []]),
    "back after three passes": ([[nulls("a")], [], [], [], [nulls("a")]], [[1], [], [], [], [2]]),
}


@pytest.mark.parametrize(("batches", "alarms"), DAYS.values(), ids=DAYS)
def test_what_each_batch_announces(batches, alarms):
    assert Team(*batches).alarms == alarms


def test_the_headline_is_that_of_the_newest_period_that_stands():
    team = Team([nulls("a", 0.1)], [nulls("a", 0.15)])
    assert team.incidents[0].message == "a: nulls 0.15"
    team.deliver(1, [])
    assert team.incidents[0].message == "a: nulls 0.1"


def test_a_rule_that_fails_in_another_way_is_no_recovery():
    busy, stopped = Team([volume(2000)], [volume(0)]).incidents
    assert (busy.state, busy.periods, stopped.periods) == ("open", ("2024-01-01",), ("2024-01-02",))


def test_a_rerun_mends_one_fault_though_another_shares_its_symptom():
    team = Team([nulls("a"), total("a")])
    team.deliver(0, [unit("a"), total("a")])
    assert [incident.state for incident in team.incidents] == ["resolved", "open"]


@pytest.mark.parametrize(
    ("other", "is_covered"),
    [
        ([nulls("a", 0.18)], True),
        ([nulls("a", 0.01)], True),
        ([nulls("a", 0.25), total("a")], True),
        ([nulls("a", 0.9)], False),
        ([nulls("a", 0.2, with_=[("null_share", "b")]), nulls("b", 0.2)], False),
        ([total("a")], False),
    ],
)
def test_an_acceptance_covers_only_periods_that_are_like_the_one_it_shows(other, is_covered):
    (fault,) = Team(other).incidents[0].standing
    assert is_like(fault, [nulls("a", 0.2)], DecisionRequest("ann", "")) is is_covered


@pytest.mark.parametrize(
    ("findings", "is_snoozed"),
    [
        ([unit("a"), metric("revenue", "a")], True),
        ([metric("revenue", "a")], True),
        ([sql("a > 0")], True),
        (SPREAD, True),
        ([unit("b"), metric("revenue", "a", "b")], False),
        ([volume(400), total("a")], False),
        ([failed("schema", "a", "schema"), failed("schema", "b", "schema")], False),
    ],
)
def test_a_snooze_covers_the_faults_of_its_column(findings, is_snoozed):
    team = Team(findings)
    team.snooze("a", 1)
    (incident,) = with_snoozes(team.incidents, team.decided, NOW)
    assert (incident.state == "snoozed") is is_snoozed


def test_a_new_snooze_replaces_the_old_one_of_its_column_alone():
    team = Team()
    _, other, short = team.snooze("a", 30), team.snooze("b", 30), team.snooze("a", 1)
    assert set(snoozes(team.decided, NOW)) == {other, short}
    assert snoozes(team.decided, NOW + timedelta(2)) == [other]


def test_the_snooze_that_is_ended_is_the_one_that_was_meant():
    team = Team()
    whole, a, b = team.snooze(None, 9), team.snooze("a", 9), team.snooze("b", 9)
    assert [snooze_meant("t", team.decided, column) for column in (None, "a")] == [whole, a]
    assert snooze_meant("t", [b], None) == b
    with pytest.raises(
        SidecheckError, match=r"Say which one with --column\. These are snoozed: a and b"
    ):
        snooze_meant("t", [a, b], None)
    with pytest.raises(SidecheckError, match="a of t is not snoozed"):
        snooze_meant("t", [whole, b], "a")


# Each fault's findings, of which the first tells it from all others.
FAULTS = {
    "nulls in a": [nulls("a")],
    "nulls in b": [nulls("b", 0.3)],
    "a unit in a": [unit("a"), level("a", 9000, "unit")],
    "one condition": [sql("c > 0")],
    "another condition": [sql("c < 9")],
    "padding": [replace(padded(), column="d")],
}
VOLUMES = {"busy": [volume(2000)], "short": [volume(400)], "usual": []}
ALL = FAULTS | VOLUMES
NAMES = {(own.rule, own.cause): name for name, findings in ALL.items() for own in findings}

deliveries = st.tuples(
    st.just("deliver"),
    st.integers(0, 7),
    st.sets(st.sampled_from(list(FAULTS)), max_size=3),
    st.sampled_from(list(VOLUMES)),
)
choices = st.tuples(st.sampled_from(["accepted", "dismissed", "undo"]), st.integers(0, 99))


@settings(max_examples=300)
@given(st.lists(st.one_of(deliveries, deliveries, choices), min_size=5, max_size=25))
def test_random_faults_decisions_and_undos(steps):
    team, holding = Team(), []
    for kind, n, *faults in steps:
        before, unresolved = team.standing(), [i.id for i in team.incidents if not i.has_ended]
        if kind == "deliver":
            findings = [own for name in sorted({*faults[0], faults[1]}) for own in ALL[name]]
            team.deliver(n, findings)
            # Nothing is lost: each failure is in an incident, which the route has heard of.
            for finding in findings:
                homes = [
                    incident
                    for incident in team.incidents
                    if (fault := incident.faults.get(day(n).start)) and fault.outcome != "mended"
                    if (finding.rule, finding.cause) in {(f.rule, f.cause) for f in fault.findings}
                ]
                assert homes
                assert all(own.has_ended or team.told[own.id].news != "ended" for own in homes)
        elif kind != "undo" and unresolved:
            id_ = unresolved[n % len(unresolved)]
            holding.append((id_, team.settle(id_, kind)))
            assert team.standing() == [one for one in before if one[0] != id_]
            # Taking it back at once leaves all as it was.
            twin = Team()
            twin.incidents, twin.decided = team.incidents, list(team.decided)
            twin.undo(holding[-1][1])
            assert twin.standing() == before
        elif kind == "undo" and holding:
            id_, made = holding.pop(n % len(holding))
            team.undo(made)
            assert made not in team.incidents[id_ - 1].decisions
            others = [[one for one in own if one[0] != id_] for own in (before, team.standing())]
            assert others[0] == others[1]
        # One incident, one fault.
        for incident in team.incidents:
            findings = [own for fault in incident.faults.values() for own in fault.findings]
            assert len({NAMES[own.rule, own.cause] for own in findings}) == 1
