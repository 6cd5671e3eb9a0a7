"""How long each dashboard page takes to draw in Chromium, on a large store.

    python benchmarks/dashboard.py [--beside ANOTHER_CHECKOUT]

One contract is fitted and a good and a bad batch are validated for real. Their reports are then
copied to every contract and period, which takes about 1.5 GB of disk.
"""

import argparse
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import cycle, product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import sync_playwright

from sidecheck import DataContract, track_metric
from sidecheck.store import reports
from sidecheck.store.lineage import Origin

PERIODS, COLUMNS, STAGES, FAILING, TARGET = 365, 30, 5, 0.03, 2
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
TODAY = datetime.now(UTC).replace(tzinfo=None, hour=0, minute=0, second=0, microsecond=0)
DAYS = [TODAY - timedelta(days=n) for n in range(PERIODS, 0, -1)]
CHART = ".stVegaLiteChart .mark-line path"
FOLLOW = """href => {
    const link = Object.assign(document.createElement("a"), {href});
    document.body.append(link);
    link.click();
}"""
# Each page, and what it draws last.
PAGES = {
    "overview": ("view=overview", ".scores"),
    "incident list": ("view=incident", ".list"),
    "incident": ("view=incident&contract={name}&period={day}", ".stVegaLiteChart .mark-rect path"),
    "contract": ("view=contract&contract={name}", CHART),
    "contract's rules": ("view=contract&contract={name}&tab=rules", ".list tr:nth-child(99)"),
    "column": ("view=column&contract={name}&column=x3", CHART),
    "report": ("view=report&contract={name}&period={day}", ".list tr:nth-child(99)"),
    "pipeline": ("view=pipeline&contract={name}", ".stGraphVizChart .node"),
    "metrics": ("view=metrics", CHART),
}


def batch(day, rng, rows=1000):
    columns = {"id": np.arange(rows), "at": day + pd.to_timedelta(rng.uniform(0, 24, rows), "h")}
    columns |= {f"label{n}": rng.choice(list("abcdefgh"), rows) for n in range(8)}
    columns |= {f"x{n}": rng.normal(100, 10, rows).round(2) for n in range(COLUMNS - len(columns))}
    return pd.DataFrame(columns)


def build(project, contracts):
    rng = np.random.default_rng(1)
    contract = DataContract.fit("model", {day.date(): batch(day, rng) for day in DAYS[-32:-2]})
    contract.tune(owner="team").save(project)
    good, bad = batch(DAYS[-2], rng), batch(DAYS[-1], rng)
    bad.loc[bad.label0 == "a", "x3"] *= 100
    models = [
        contract.validate(frame, day.date(), origin=Origin())
        for frame, day in ((good, DAYS[-2]), (bad, DAYS[-1]))
    ]
    assert [report.passed for report in models] == [True, False]
    names = [f"stage{n:03}" for n in range(contracts)]
    judged, own = [reports.by_id(contract.store, report.id) for report in models], {}
    for name in names:
        text = contract.contract.text.replace("name: model", f"name: {name}")
        (project / "contracts" / f"{name}.yaml").write_text(text)
        shutil.copy(project / "baselines" / "model.json", project / "baselines" / f"{name}.json")
        renamed = [replace(one, report=replace(one.report, contract=name)) for one in judged]
        own[name] = reports.record(contract.store, text, *renamed)  # it numbers their series
    with closing(sqlite3.connect(project / ".sidecheck" / "reports.db")) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        copy(db, project, names, own, rng)
        db.commit()
    track_metric("accuracy", {day.date(): rng.normal(0.9, 0.01) for day in DAYS}, project)


def copy(db, project, names, models, rng):
    """Day by day, as a real store grows, so that one contract's rows lie scattered."""

    def stamp(moment):
        return moment.isoformat(" ", "microseconds")

    copies = {}
    for table in ("sidecheck_packed", "sidecheck_findings"):
        fields = [f'"{row[1]}"' for row in db.execute(f"PRAGMA table_info({table})")][1:]
        db.execute(f"CREATE TEMP TABLE model_{table} AS SELECT * FROM {table}")
        db.execute(f"CREATE INDEX by_{table} ON model_{table} (report)")
        copies[table] = f"SELECT ?, {', '.join(fields)} FROM model_{table} WHERE report = ?"
    for table in (*copies, "sidecheck_deliveries", "sidecheck_reports", "sidecheck_contracts"):
        db.execute(f"DELETE FROM {table}")
    db.executescript("DELETE FROM sidecheck_events; DELETE FROM sidecheck_timelines")
    for n, name in enumerate(names):
        text = (project / "contracts" / f"{name}.yaml").read_text()
        row = (name, f"version{n}", text, stamp(DAYS[0]))
        db.execute("INSERT INTO sidecheck_contracts VALUES (?, ?, ?, ?)", row)
        if n % STAGES:
            row = (name, f"dag{n // STAGES}", names[n - 1])
            db.execute("INSERT INTO sidecheck_edges (child, dag, parent) VALUES (?, ?, ?)", row)
    for day in DAYS:
        for n, name in enumerate(names):
            model = models[name][bool(rng.random() < FAILING or (day == DAYS[-1] and n % 10 == 0))]
            came = day + timedelta(hours=30)
            id_ = db.execute(
                "INSERT INTO sidecheck_reports (contract, period, start, every, version, "
                "recorded_at, status, rows) VALUES (?, ?, ?, 'day', ?, ?, ?, 1000)",
                (name, str(day.date()), stamp(day), f"version{n}", stamp(came), model.status),
            ).lastrowid
            db.execute(
                "INSERT INTO sidecheck_deliveries (report, dag, files) VALUES (?, ?, '[]')",
                (id_, f"dag{n // STAGES}"),
            )
            for table, rows in copies.items():
                db.execute(f"INSERT INTO {table} {rows}", (id_, model.id))


@dataclass
class Server:
    title: str
    root: str
    process: psutil.Process
    names: Iterator[str]  # every visit is to another contract, so that none is helped by the last


def built(checkout, project, contracts):
    """By that checkout's own code, since the store's format is its own."""
    if not (project / ".sidecheck" / "reports.db").exists():
        project.mkdir(parents=True, exist_ok=True)
        code = f"import dashboard, pathlib; dashboard.build(pathlib.Path({str(project)!r}), {contracts})"
        folder = checkout / "benchmarks"
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=using(checkout), check=True)
        os.sync()
    return sorted(path.stem for path in project.glob("contracts/stage*.yaml"))


def using(checkout):
    return os.environ | {"PYTHONPATH": str(checkout / "src")}


@contextmanager
def serving(title, checkout, project, contracts):
    names = built(checkout, project, contracts)
    size = (project / ".sidecheck" / "reports.db").stat().st_size / 1e9
    print(f"{title}: {len(names)} contracts, {PERIODS} periods, {COLUMNS} columns, {size:.1f} GB")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "sidecheck", "dashboard", "--project", project]
    quiet = {"stdout": subprocess.DEVNULL, "env": using(checkout)}
    with subprocess.Popen([*command, "--port", str(port)], **quiet) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            root = f"http://127.0.0.1:{port}/"
            yield Server(title, root, psutil.Process(server.pid), cycle(names[::10]))
        finally:
            server.terminate()


def worked(server):
    """The CPU seconds so far of the server, and of the browser. Other work changes them little."""
    browser = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            browser += sum(process.cpu_times()[:2]) * ("chromium" in process.name())
    return np.array([sum(server.process.cpu_times()[:2]), browser])


def timed(page, server, query, last, by_link):
    """The seconds until the page is drawn, and those that the server and the browser worked."""
    address = "?" + query.format(name=next(server.names), day=DAYS[-1].date())
    page.goto(f"{server.root}?view=none")  # the browser now has Streamlit's own files
    page.get_by_role("alert").wait_for()
    if not by_link:
        page.goto("about:blank")
    before, start = worked(server), time.perf_counter()
    if by_link:
        page.evaluate(FOLLOW, address)
    else:
        page.goto(server.root + address)
    # Asked on every frame. A locator would ask at intervals of up to half a second.
    finished = "[data-test-script-state=notRunning] " + last
    page.wait_for_function("wanted => document.querySelector(wanted)", arg=finished)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    seconds = time.perf_counter() - start
    assert not page.locator(".stException, .sc [role=alert]").count(), page.inner_text("body")
    return seconds, *(worked(server) - before)


def measure(page, servers, runs):
    """The servers take turns, so that other work on the machine slows them alike."""
    headings = "by a link", "by its URL", "first", "server CPU", "browser CPU"
    print(f"{'Median seconds':28}" + "".join(f"{heading:>12}" for heading in headings))
    slowest = 0
    for title, (query, last) in PAGES.items():
        times = defaultdict(list)
        for _, by_link, server in product(range(runs), (True, False), servers):
            times[server.title, by_link].append(timed(page, server, query, last, by_link))
        for server in servers:
            linked, loaded = times[server.title, True], times[server.title, False]
            (link, *cpu), url = np.median(linked, axis=0), np.median(loaded, axis=0)[0]
            cells = "".join(f"{seconds:12.2f}" for seconds in (link, url, linked[0][0], *cpu))
            print(f"{title:18}{server.title:10}{cells}", flush=True)
            if server is servers[0]:
                slowest = max(slowest, link, url)
    return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contracts", type=int, default=200)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--beside", type=Path, help="another checkout, to time in the same run")
    parser.add_argument("--keep", type=Path, help="keep the stores here, and use them again")
    options = parser.parse_args()
    os.environ.pop("SIDECHECK_STORE", None)
    checkouts = {"this": Path(__file__).parent.parent, "other": options.beside}
    with ExitStack() as stack:
        folder = (
            options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ).resolve()
        servers = [
            stack.enter_context(serving(title, code.resolve(), folder / title, options.contracts))
            for title, code in checkouts.items()
            if code
        ]
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium") or sys.exit("Install chromium."),
            args=FLAGS,
            chromium_sandbox=os.geteuid() != 0,
        )
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        slowest = measure(page, servers, options.runs)
    print(f"The slowest median is {slowest:.2f} s, and the target is {TARGET} s.")
    return bool(slowest >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
