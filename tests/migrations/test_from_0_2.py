"""A project that Sidecheck 0.2.0 really wrote opens whole, on SQLite and PostgreSQL."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from old_project import day
from old_project_2 import ARCHIVE, deliver, in_trouble, off_limits, run, shop
from recorded import view
from shop import blamed
from sidecheck import DataContract
from sidecheck.alerts import notify
from sidecheck.contract.parser import parse
from sidecheck.incidents import lateness
from sidecheck.incidents.alerts import news, services
from sidecheck.periods import parse as parse_period
from sidecheck.project import Project
from sidecheck.project.history import recall
from sidecheck.store import Store, reports

CONTRACT, BASELINE = Path("contracts/sales.yaml"), Path("baselines/sales.json")


@pytest.fixture
def archive():
    return ARCHIVE


@pytest.fixture
def shown(project, monkeypatch):
    """What 0.2.0 showed. The clock stands where it stood then, so nothing has become late since."""
    monkeypatch.chdir(project)
    found = json.loads(Path("shown.json").read_text())
    monkeypatch.setattr(lateness, "now", lambda: datetime.fromisoformat(found["written_at"]))
    return found


@pytest.fixture
def sent(shown, monkeypatch):
    messages = []
    monkeypatch.setattr(news, "_QUIET", timedelta(0))  # or a replay of old periods is held back
    monkeypatch.setattr(services, "deliver", lambda url, message: messages.append(message))
    monkeypatch.setenv("HOOK", "json://127.0.0.1/")
    return messages


def verdict(batch, n):
    return DataContract.load(".", "sales").validate(batch, day(n), record=False)


def without_times(timeline):
    """The two stores were written a few seconds apart."""
    return [{name: value for name, value in entry.items() if name != "at"} for entry in timeline]


def test_incidents_keep_their_ids_states_owners_and_timelines(shown):
    states = {incident["state"] for incident in shown["incidents"]}
    assert states == {"open", "acknowledged", "snoozed", "needs backfill", "resolved"}
    listed = sorted(json.loads(run("incidents --all --json")), key=lambda own: own["id"])
    for now, before in zip(listed, shown["incidents"], strict=True):
        for name in ("id", "contract", "state", "status", "periods", "bad_periods", "owner"):
            assert now[name] == before[name], before
        assert without_times(now["timeline"]) == without_times(before["timeline"])
        assert now["message"].startswith(before["message"].partition(" It also shows")[0])


def test_the_views_are_filled_for_the_past(shown):
    states = sorted((own["id"], own["state"], own["owner"]) for own in shown["incidents"])
    assert view("incidents", "id, state, owner") == states
    volumes = view("series", "contract, period, value", "signal = 'rows'")
    read = view("batches", "contract, period, rows", "rows > 0 AND contract = 'sales'")
    assert set(volumes) >= set(read) != set()


def test_reports_are_whole(shown):
    for id_, old in enumerate(shown["reports"], 1):
        new = reports.by_id(Store("."), id_).report.to_dict()
        assert (new["status"], len(new["incidents"])) == (old["status"], len(old["incidents"]))
        for now, before in zip(new["findings"], old["findings"], strict=True):
            for name in ("check", "column", "status", "message", "redacted", "count", "examples"):
                assert now[name] == before[name]
            assert [own["value"] for own in now["readings"]] == [
                own["value"] for own in before["readings"]
            ]


def test_only_the_unsent_alert_goes_out_though_the_faults_go_on(sent):
    assert notify(".") == []
    assert [message.title for message in sent] == [f"limits was not checked in {day(19)}"]
    before = [incident["id"] for incident in json.loads(run("incidents --json"))]
    for n in (20, 21):
        assert not deliver(in_trouble(n), n).passed
        assert not deliver(off_limits(n), n, "limits").passed
    assert [incident["id"] for incident in json.loads(run("incidents --json"))] == before
    assert [message.tone for message in sent[1:] if message.tone == "failure"] == []


def test_a_snooze_holds_and_its_incident_is_told_when_it_ends(sent):
    notify(".")
    run("snooze sales --undo")
    assert [("fee: " in message.body, message.tone) for message in sent[1:]] == [(True, "failure")]


@pytest.mark.parametrize("refit", [False, True])
def test_acceptances_hold_from_their_dates(shown, refit):
    if refit:
        run("refit sales")
        assert json.loads(BASELINE.read_text())["format"] == 3
    assert [verdict(shop(n), n).status for n in (14, 17, 18, 21)] == ["passed"] * 4
    assert blamed(verdict(shop(21).eval("weight = weight / 1000"), 21)) == {"weight"}
    assert blamed(verdict(shop(18), 17)) >= {"weight"}
    rules = DataContract.load(".", "sales").contract.rules
    assert [list(rule.id[:2]) for rule in rules if rule.pinned] == shown["pinned"]["sales"]
    assert "  # In euros.\n  amount:" in CONTRACT.read_text()
    assert ("precision", "amount", "") not in [rule.id for rule in rules]


def test_acceptances_hold_where_older_files_are_deployed(shown):
    CONTRACT.write_text(Path("before_18.yaml").read_text())
    assert verdict(shop(21), 21).passed


def test_an_acceptance_that_no_refit_has_taken_in_can_be_undone_by_itself(shown):
    lines = run("decisions sales").splitlines()
    grams, name = (next(own.split()[0] for own in lines if why in own) for why in ("Grams", "name"))
    run(f"undo --decision {grams}")
    assert verdict(shop(21).eval("weight = weight / 1000"), 21).passed
    assert blamed(verdict(shop(21), 21)) == {"weight"}
    run(f"undo --decision {name}")
    assert parse(CONTRACT.read_text()).rules == parse(Path("before_18.yaml").read_text()).rules


def test_a_new_acceptance_on_an_old_baseline_has_its_date_and_can_be_undone(shown):
    before, in_cents = CONTRACT.read_text(), shop(22).eval("fee = fee * 100")
    deliver(in_cents, 22)
    run(f"accept sales --period {day(22)} --why cents")
    assert [verdict(in_cents, 22).passed, verdict(shop(21), 21).passed] == [True, True]
    run("undo sales")
    assert CONTRACT.read_text() == before


def test_a_signal_that_is_now_computed_otherwise_does_not_inherit_its_old_readings(shown):
    fit = Project(".").read("sales")
    _, history = recall(Store("."), fit, parse_period(day(30)))
    signals = {key.signal for key in history.series}
    assert {"reach up", "distance of the lowest value"} <= signals
    assert signals.isdisjoint({"reach down", "midnight"})
