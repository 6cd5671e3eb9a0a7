"""Alerts, against HTTP and SMTP servers on loopback."""

import email
import email.policy
import json
import re
import socket
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
import requests
from aiosmtpd.controller import Controller
from apprise import URLBase
from apprise.plugins import jira, opsgenie, pagerduty
from typer.testing import CliRunner

from programs import free_port
from shop import day
from sidecheck import DataContract, SidecheckError
from sidecheck.alerts import notify
from sidecheck.cli import app
from sidecheck.incidents import decisions as decide
from sidecheck.incidents import lateness, timelines
from sidecheck.incidents.alerts import news
from sidecheck.incidents.alerts.announcements import together
from sidecheck.project import Project
from sidecheck.project.files import write
from sidecheck.store import database
from sidecheck.store.lineage import Origin


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.answer(self.path, raw.decode()) or self.server.status
        if status < 300:
            self.server.got.append(json.loads(raw) | {"path": self.path})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b'{"requestId": "1"}')

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}"
        server.answer = lambda path, text: None
        monkeypatch.setenv("HOOK", f"{server.url}/s3cret")
        (tmp_path / "alerts.yaml").write_text("routes:\n  - env: HOOK\n")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def batch(n, label="a"):
    return pd.DataFrame(
        {"kind": [label] * 15 + ["a", "b"] * 13, "x": [(n + i) % 7 + n / 64 for i in range(41)]}
    )


@pytest.fixture
def deliver(tmp_path):
    contract = DataContract("t", batch(0)).tune(owner="sales").save(tmp_path)

    def deliver(n, label="a"):
        contract.validate(batch(n, label), day(n))
        return notify(tmp_path)

    deliver.contract = contract
    return deliver


def test_one_message_opens_an_incident_and_one_says_what_is_left(hook, deliver):
    for n, label in [(1, "a"), (2, "zzz"), (2, "zzz"), (3, "zzz"), (1, "zzz"), (4, "a"), (5, "a")]:
        assert deliver(n, label) == []
    opened, cleared = hook.got
    assert (opened["title"], opened["type"], cleared["type"]) == (
        f"t failed in {day(2)}",
        "failure",
        "warning",
    )
    assert f"Still to backfill: {day(1)}, {day(2)} and {day(3)}." in cleared["message"]
    assert 'the new "zzz"' in opened["message"]
    assert opened["message"].endswith(f"/?view=report&contract=t&period={day(2)}")


def test_an_unsent_message_is_kept_and_sent_in_order(hook, deliver, tmp_path):
    hook.status = 500
    (problem,) = deliver(1, "zzz")
    assert "$HOOK" in problem
    assert "s3cret" not in problem
    deliver(1)
    hook.status = 200
    assert notify(tmp_path) == notify(tmp_path) == []
    assert [message["type"] for message in hook.got] == ["failure", "success"]
    assert b"s3cret" not in (tmp_path / ".sidecheck/reports.db").read_bytes()


def test_a_backfill_causes_no_flood_and_its_last_word_still_comes(
    hook, deliver, tmp_path, monkeypatch
):
    for n in range(1, 14):
        deliver(n, "zzz")
        if n < 13:
            deliver(n)
    assert len(hook.got) == 4
    monkeypatch.setattr(news, "_QUIET", timedelta(0))
    notify(tmp_path)
    assert [message["title"] for message in hook.got[4:]] == [f"t failed in {day(13)}"]


def test_a_late_batch_is_announced_without_any_run(hook, deliver, tmp_path, monkeypatch):
    for n in (1, 2, 3):
        deliver(n)
    with monkeypatch.context() as patch:
        patch.setattr(lateness, "now", lambda: database.now() + timedelta(days=2))
        notify(tmp_path)
        notify(tmp_path)
    deliver(4)
    assert [(m["type"], day(4) in m["message"]) for m in hook.got] == [
        ("failure", True),
        ("success", True),
    ]


def test_routes_go_by_owner_and_severity(hook, deliver, tmp_path):
    (tmp_path / "alerts.yaml").write_text(
        "routes:\n  - {connection: sales, owner: [sales, ops]}\n  - {connection: hr, owner: hr}\n"
        "  - {connection: pager, severity: critical}\n"
    )
    deliver(1, "zzz")
    notify(tmp_path, lambda name: f"{hook.url}/{name}")
    deliver.contract.tune(severity="critical").save()
    notify(tmp_path, lambda name: f"{hook.url}/{name}")
    assert [message["path"] for message in hook.got] == ["/sales", "/pager"]


def test_a_secret_in_the_file_is_refused_and_not_repeated(deliver, tmp_path):
    (tmp_path / "alerts.yaml").write_text("routes:\n  - url: json://127.0.0.1/s3cret\n")
    with pytest.raises(
        SidecheckError, match=r'alerts\.yaml, line 2: a route has either "env"'
    ) as error:
        deliver(1)
    assert "s3cret" not in str(error.value)


def test_data_cannot_inject_markup_mentions_or_headers(deliver, tmp_path, monkeypatch):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(envelope)
            return "250 OK"

    inbox = Inbox()
    server = Controller(
        inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", ready_timeout=60
    )
    monkeypatch.setenv(
        "MAIL", f"mailto://127.0.0.1:{server.port}?from=a@example.org&to=b@example.org"
    )
    (tmp_path / "alerts.yaml").write_text("routes:\n  - env: MAIL\n")
    name = "x\r\nBcc: c@example.org <!channel> <b>*hi*</b> [go](http://127.0.0.1/x) _it_"
    deliver.contract.validate(batch(1).assign(**{name: 1}), day(1))
    server.start()
    try:
        assert notify(tmp_path) == []
    finally:
        server.stop()
    (envelope,) = inbox
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, message["Bcc"]) == (["b@example.org"], None)
    text = message.get_body(("plain",)).get_content().rsplit("http://127.0.0.1:8501")[0]
    assert "the column is new" in text
    assert [mark for mark in ("@", "<", "*", "[", "://", "_", "\nBcc") if mark in text] == []


def titles(hook):
    return [message["title"] for message in hook.got]


def alerts(project, *options):
    return CliRunner().invoke(app, ["alerts", "--project", str(project), *options])


@pytest.fixture
def stage(tmp_path):
    def stage(name, n, bad="", parents=()):
        """`bad` names the columns that fail."""
        rules = "".join(f"  {column}:\n    range: {{max: 5}}\n" for column in "ab")
        write(tmp_path / f"contracts/{name}.yaml", f"name: {name}\ncolumns:\n{rules}")
        frame = pd.DataFrame({"a": [9 * ("a" in bad), 1], "b": [1, 9 * ("b" in bad)]})
        DataContract.load(tmp_path, name).validate(frame, day(n), origin=Origin(parents=parents))

    return stage


@pytest.mark.parametrize("shared", [False, True])
def test_a_dead_url_causes_no_repeat_at_another_and_catches_up(
    hook, stage, tmp_path, monkeypatch, request, shared
):
    if shared:
        monkeypatch.setenv("SIDECHECK_STORE", request.getfixturevalue("postgres"))
    monkeypatch.setenv("HOOK", f"{hook.url}/dead, {hook.url}/well")
    hook.answer = lambda path, text: 503 * (path == "/dead")
    stage("t", 0, "a")
    stage("t", 0)
    for _ in range(7):
        (problem,) = notify(tmp_path)
    assert problem == "An alert for URL 1 of $HOOK is kept for the next try: JSON answered 503."
    hook.answer = lambda path, text: None
    assert notify(tmp_path) == []
    assert [(message["path"], message["type"]) for message in hook.got] == [
        (path, tone) for path in ("/well", "/dead") for tone in ("failure", "success")
    ]


def test_a_url_that_hangs_holds_up_no_other(hook, stage, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HOOK", f"json://127.0.0.1:{silent.getsockname()[1]}?rto=0.1 {hook.url}")
        stage("t", 0, "a")
        (problem,) = notify(tmp_path)
    assert ("URL 1 of $HOOK" in problem, len(hook.got)) == (True, 1)


def test_a_message_that_is_too_long_is_cut_and_keeps_its_link(hook, stage):
    hook.answer = lambda path, text: 413 * (len(json.loads(text)["message"]) > 290)
    stage("t" * 40, 0, "ab")
    stage("t", 1, "a")
    assert len(hook.got) == 2
    assert all(hook.got[n]["message"].endswith(f"period={day(n)}") for n in (0, 1))


@pytest.mark.parametrize("status", [400, 500])
def test_a_message_that_is_always_refused_is_set_aside_and_shown(hook, stage, tmp_path, status):
    hook.answer = lambda path, text: status * ("odd" in text)
    stage("odd", 0, "b")
    stage("t", 0, "a")
    for _ in range(4):
        notify(tmp_path)
    assert titles(hook) == [f"t failed in {day(0)}"]
    assert f'Set aside: "odd failed in {day(0)}" for $HOOK' in alerts(tmp_path).output
    hook.answer = lambda path, text: None
    assert alerts(tmp_path, "--retry").output == ""
    assert titles(hook)[1:] == [f"odd failed in {day(0)}"]


def test_one_run_and_one_upstream_cause_each_make_one_message(hook, stage, tmp_path):
    def pipeline(n, *bad):
        for name, own, parents in zip(("raw", "clean"), bad, ([], ["raw"]), strict=True):
            stage(name, n, own, parents)

    pipeline(0, "", "")
    pipeline(1, "ab", "ab")
    (message,) = hook.got
    assert all(part in message["message"] for part in ("a: ", "b: ", "Downstream: clean."))
    stage("raw", 1)
    notify(tmp_path)
    assert titles(hook)[1:] == [f"raw: {day(1)} is resolved", f"clean failed in {day(1)}"]
    with together(Project(tmp_path)):
        stage("x", 0, "a")
        stage("y", 0, "b")
    assert titles(hook)[3:] == [f"x failed in {day(0)}, and there is trouble in y"]


def test_a_fault_that_comes_and_goes_does_not_send_with_every_batch(hook, stage, monkeypatch):
    monkeypatch.setattr(news, "_QUIET", timedelta(0))
    for n, bad in enumerate(["a", ""] * 4 + ["", ""]):
        stage("t", n, bad)
    assert [message["type"] for message in hook.got] == ["failure", "warning"] * 2
    assert titles(hook)[-1] == "t has recovered, with 4 periods to backfill"


def test_a_snooze_holds_the_alert_and_a_failure_after_a_decision_is_news(hook, stage, tmp_path):
    stage("t", 0)
    decide.snooze(Project(tmp_path), "t", database.now() + timedelta(days=1), None, "ann")
    stage("t", 1, "a")
    assert hook.got == []
    decide.undo(Project(tmp_path), decide.last_decision(Project(tmp_path).store, "t"), "ann")
    DataContract.load(tmp_path, "t").dismiss(why="A test load", who="ann")
    stage("t", 2, "a")
    assert titles(hook) == [
        f"t failed in {day(1)}",
        f"t: {day(1)} is resolved",
        f"t failed in {day(2)}",
    ]
    assert re.search(r"Dismissed by ann, .* UTC: A test load\.", hook.got[1]["message"])


def test_what_is_unresolved_when_a_snooze_ends_is_told_once_more(
    hook, stage, tmp_path, monkeypatch
):
    stage("t", 0, "a")
    end = database.now() + timedelta(days=1)
    decide.snooze(Project(tmp_path), "t", end, None, "ann")
    stage("t", 1, "a")
    assert len(hook.got) == 1
    monkeypatch.setattr(timelines, "now", lambda: end)
    notify(tmp_path)
    stage("t", 2, "a")
    assert titles(hook)[1:] == [f"t failed in {day(0)} to {day(1)}"]


def test_a_recovery_names_what_still_fails(hook, stage):
    stage("t", 0, "ab")
    stage("t", 1, "b")
    assert titles(hook)[-1] == "t has partly recovered, with 1 period to backfill"
    assert "Still failing: incident 2." in hook.got[-1]["message"]


@pytest.fixture
def pagers(hook, monkeypatch):
    """The pagers' addresses lead to the local server."""
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    for addresses in (
        pagerduty.PAGERDUTY_API_LOOKUP,
        opsgenie.OPSGENIE_API_LOOKUP,
        jira.JIRA_API_LOOKUP,
    ):
        for region in addresses:
            monkeypatch.setitem(addresses, region, f"http://127.0.0.1:{hook.server_port}/alerts")
    monkeypatch.setenv("HOOK", "pagerduty://routing@key opsgenie://key")


@pytest.mark.usefixtures("pagers")
def test_a_page_is_closed_by_its_key_when_all_its_incidents_are_resolved(hook, stage):
    stage("t", 0, "ab")
    stage("t", 1)
    stage("t", 0, "b")
    trigger, alert = hook.got
    assert (trigger["event_action"], alert["path"]) == ("trigger", "/alerts")
    stage("t", 0)
    resolve, close = hook.got[2:]
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])
    assert close["path"] == f"/alerts/{alert['alias']}/close?identifierType=alias"


@pytest.mark.usefixtures("pagers")
def test_a_page_is_closed_during_a_snooze_too(hook, stage, tmp_path):
    stage("t", 0, "a")
    decide.snooze(Project(tmp_path), "t", database.now() + timedelta(days=1), None, "ann")
    stage("t", 0)
    trigger, _, resolve, _ = hook.got
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])


def test_teams_gets_a_link_that_it_can_follow_within_its_limit(hook, deliver, monkeypatch):
    def post(url, **options):  # the service is only ever spoken to over TLS
        return plain(url.replace("https://", "http://"), **options)

    plain = requests.post
    monkeypatch.setattr(requests, "post", post)
    monkeypatch.setenv("HOOK", f"workflows://127.0.0.1:{hook.server_port}/flow/signature")
    deliver.contract.validate(batch(1, "zzz").assign(**{"wide" * 200: 1}).assign(x=None), day(1))
    text = hook.got[0]["attachments"][0]["content"]["body"][-1]["text"]
    assert len(text) <= 1000
    assert text.endswith(f"](http://127.0.0.1:8501/?view=report&contract=t&period={day(1)})")
    assert "\\" not in text


@pytest.mark.usefixtures("pagers")
def test_a_trial_message_goes_down_each_route_and_no_url_is_told(
    hook, tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO")
    routes = "".join(f"  - env: {name}\n" for name in ("HOOK", "CHAT", "UNSET"))
    (tmp_path / "alerts.yaml").write_text(f"routes:\n{routes}")
    monkeypatch.setenv("CHAT", f"{hook.url}/s3cret, nonsense://s3cret")
    result = alerts(tmp_path, "--test")
    assert result.exit_code == 2
    assert result.output.splitlines() == [
        "URL 1 of $HOOK: sent.",
        "URL 2 of $HOOK: sent.",
        "URL 1 of $CHAT: sent.",
        "URL 2 of $CHAT: not sent, since it holds a URL that Apprise does not know.",
        "$UNSET: not sent, since it is not set.",
    ]
    assert [message.get("event_action") for message in hook.got[:2]] == ["trigger", "resolve"]
    assert "s3cret" not in caplog.text


def test_the_way_out_in_an_alert_is_a_command_that_runs(hook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "contracts/t.yaml", "name: t\ncolumns: {a: {unique: true}}\n")
    DataContract.load(".", "t").record_unchecked(day(0), "No file.")
    command = hook.got[0]["message"].partition("or: sidecheck ")[2].splitlines()[0]
    assert CliRunner().invoke(app, command).output.startswith("Dismissed")


def test_an_alert_names_the_exposures_that_a_failure_reaches(hook, deliver, tmp_path):
    text = "name: totals\nparents: [t]\nexposures: [{name: Board, type: dashboard}]"
    write(tmp_path / "contracts" / "totals.yaml", text)
    deliver(1, "unheard of")
    assert "Exposures: Board (dashboard)." in hook.got[0]["message"]


def run(project, *words):
    return CliRunner().invoke(app, [*map(str, words), "--project", str(project)])


def test_every_command_in_an_alert_runs_as_it_stands(hook, tmp_path, monkeypatch):
    monkeypatch.setattr(news, "_QUIET", timedelta(0))
    for name in ("_a_", "b"):
        DataContract(name, batch(0)).save(tmp_path)
    with together(Project(tmp_path)):
        for name in ("_a_", "b"):
            DataContract.load(tmp_path, name).validate(batch(1, "zzz"), day(1))
    commands = re.findall(r"sidecheck (.*)", hook.got[0]["message"])
    assert [command.split()[0] for command in commands] == ["dismiss", "accept"]
    for command in commands:
        assert run(tmp_path, *command.split()).exit_code == 0
        assert run(tmp_path, "incidents").output == "No open incidents.\n"
        assert run(tmp_path, "undo", "--group", 1).exit_code == 0
    assert len(hook.got) == 5


@pytest.mark.parametrize("decision", ["dismiss", "retire"])
def test_a_decision_on_the_root_raises_no_alarm_below_it_until_that_goes_on(
    hook, stage, tmp_path, decision
):
    stage("raw", 0, "a")
    stage("clean", 0, "b", ["raw"])
    said = run(tmp_path, decision, "raw", "--why", "Black Friday").output
    assert ("sidecheck dismiss --group 1" in said) == (decision == "dismiss")
    notify(tmp_path)
    assert [message["type"] for message in hook.got] == ["failure", "success"]
    stage("clean", 1, "b", ["raw"])
    assert titles(hook)[2:] == [f"clean failed in {day(0)} to {day(1)}"]


def test_tables_that_fail_alike_in_tasks_of_their_own_send_few_messages(
    hook, stage, tmp_path, monkeypatch
):
    monkeypatch.setattr(news, "_QUIET", timedelta(0))
    for number in range(9):
        stage(f"t{number}", 0, "a")
    notify(tmp_path)
    assert titles(hook)[1:] == [
        f"{count} tables failed alike in {day(0)}" for count in (2, 4, 8, 9)
    ]
    run(tmp_path, "dismiss", "--group", 5, "--why", "Snow")
    assert titles(hook)[5:] == [f"9 tables: {day(0)} is resolved"]


def test_an_outage_reads_as_one(hook, tmp_path):
    with together(Project(tmp_path)):
        for name in "abc":
            source = f"source: {{connection: wh, table: {name}}}"
            write(tmp_path / f"contracts/{name}.yaml", f"name: {name}\n{source}\n")
            DataContract.load(tmp_path, name).record_unchecked(day(0), "It refused to connect.")
    assert titles(hook) == [f"3 tables of wh could not be read in {day(0)}"]
    assert hook.got[0]["message"].count("refused") == 1


def test_what_is_broken_comes_first_with_its_pinned_rule_and_as_fields(hook, stage, tmp_path):
    stage("old", 0, "a")
    with together(Project(tmp_path)):
        stage("old", 0)
        stage("new", 0, "b")
    message = hook.got[1]
    broken, over = message["message"].split("Recovered or resolved:")
    assert message["title"] == f"new failed in {day(0)}"
    assert "Pinned rule: range of b." in broken
    assert ("old" in broken, "old" in over) == (False, True)
    new, old = message["incidents"]
    assert (new["contract"], new["size"], new["serious"], old["state"]) == (
        "new",
        "50% of rows",
        True,
        "resolved",
    )
    assert [(own["check"], own["column"], own["count"]) for own in new["findings"]] == [
        ("range", "b", 1)
    ]


def test_a_route_takes_what_is_serious_at_once_and_the_rest_daily(
    hook, stage, tmp_path, monkeypatch
):
    monkeypatch.setenv("PAGER", f"{hook.url}/pager")
    at = database.now() + timedelta(hours=2)
    (tmp_path / "alerts.yaml").write_text(
        f"routes:\n  - {{env: PAGER, only: serious}}\n  - env: HOOK\n    digest: {at:%H:%M}\n"
    )
    for name in ("minor", "slight"):
        rule = f"columns: {{{name}: {{range: {{max: 5}}}}}}"
        write(tmp_path / f"contracts/{name}.yaml", f"name: {name}\nseverity: low\n{rule}\n")
        DataContract.load(tmp_path, name).validate(pd.DataFrame({name: [9, 1]}), day(0))
    stage("grave", 0, "a")
    assert titles(hook) == [f"grave failed in {day(0)}"] * 2
    monkeypatch.setattr(news, "now", lambda: at + timedelta(minutes=5))
    stage("grave", 1, "a")
    notify(tmp_path)
    (digest,) = hook.got[2:]
    assert digest["path"] == "/s3cret"
    assert (
        digest["title"] == f"Daily digest: minor failed in {day(0)}, and there is trouble in slight"
    )


@pytest.mark.parametrize(
    "to", ["to=gone@example.org,ann@example.org", "to=ann@example.org&cc=gone@example.org"]
)
def test_a_dead_address_neither_repeats_a_mail_nor_holds_up_the_next(
    stage, tmp_path, monkeypatch, to
):
    class Inbox(list):
        async def handle_RCPT(self, server, session, envelope, address, options):
            envelope.rcpt_tos += [address] * address.startswith("ann")
            return "250 OK" if address.startswith("ann") else "550 No such user"

        async def handle_DATA(self, server, session, envelope):
            self.append(envelope.rcpt_tos)
            return "250 OK"

    inbox = Inbox()
    server = Controller(
        inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", ready_timeout=60
    )
    monkeypatch.setenv("MAIL", f"mailto://127.0.0.1:{server.port}?from=a@example.org&{to}")
    (tmp_path / "alerts.yaml").write_text("routes:\n  - env: MAIL\n")
    server.start()
    try:
        stage("t", 0, "a")
        stage("t", 0)
        notify(tmp_path)
    finally:
        server.stop()
    assert inbox == [["ann@example.org"]] * 2


@pytest.mark.usefixtures("pagers")
def test_a_page_in_jira_is_closed(hook, stage, monkeypatch):
    monkeypatch.setenv("HOOK", "jira://key")
    stage("t", 0, "a")
    stage("t", 0)
    alert, close = hook.got
    assert close["path"] == f"/alerts/{alert['alias']}/close?identifierType=alias"
