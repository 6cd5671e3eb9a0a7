"""Alerts, against HTTP and SMTP servers on loopback."""

import email
import email.policy
import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from aiosmtpd.controller import Controller

from programs import free_port
from shop import day
from sidecheck import DataContract, SidecheckError
from sidecheck.alerts import notify, queueing
from sidecheck.incidents import lateness
from sidecheck.store import database


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.got.append(message | {"path": self.path})
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.got, server.status, server.url = [], 200, f"json://127.0.0.1:{server.server_port}"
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


def test_one_message_opens_an_incident_and_one_clears_it(hook, deliver):
    for n, label in [(1, "a"), (2, "zzz"), (2, "zzz"), (3, "zzz"), (1, "zzz"), (4, "a"), (5, "a")]:
        assert deliver(n, label) == []
    opened, cleared = hook.got
    assert (opened["title"], opened["type"], cleared["type"]) == (
        f"t failed in {day(2)}",
        "failure",
        "success",
    )
    assert 'the new "zzz"' in opened["message"]
    assert opened["message"].endswith(f"/?view=report&contract=t&period={day(2)}")


def test_an_unsent_message_is_kept_and_sent_in_order(hook, deliver, tmp_path):
    hook.status = 500
    (problem,) = deliver(1, "zzz")
    assert "$HOOK" in problem
    assert "s3cret" not in problem
    deliver(2)
    hook.status = 200
    assert notify(tmp_path) == notify(tmp_path) == []
    assert [message["type"] for message in hook.got] == ["failure", "success"]
    assert b"s3cret" not in (tmp_path / ".sidecheck/reports.db").read_bytes()


def test_a_backfill_causes_no_flood_and_its_last_word_still_comes(
    hook, deliver, tmp_path, monkeypatch
):
    for n in range(1, 14):
        deliver(n, "zzz" if n % 2 else "a")
    assert len(hook.got) == 4
    monkeypatch.setattr(queueing, "_QUIET", timedelta(0))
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
