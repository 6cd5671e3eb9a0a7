"""Time Sidecheck beside its peers, as whole processes, and print the figures as tables."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1]))
from releases import RELEASE, released

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
ROWS = 10_000_000
SIZES = {"rows": 10_000, "columns": 10, "history": 12, "groups": 10}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "SODA_CORE_TELEMETRY_ENABLED": "false",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
}


def task(*arguments):
    """This process stays small, since a child's peak memory starts from its parent's."""
    return [sys.executable, HERE / "tasks.py", *arguments]


def output(command):
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def once(command, status=0):
    """Wall seconds, CPU seconds and peak gigabytes. Any other exit status stops the benchmark."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, ended, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
        wall = time.perf_counter() - start
        if process.returncode != status:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return wall, used.ru_utime + used.ru_stime, peak / 1e9


def compare(title, commands):
    """`commands` has a command, its number of runs and any exit status. They take turns."""
    runs = {name: [] for name in commands}
    for turn in range(max(count for _, count, *_ in commands.values())):
        for name, (command, count, *status) in commands.items():
            runs[name] += [once(command, *status)] if turn < count else []
    print(
        f"\n| {title} | Seconds | CPU seconds | Peak GB | Times the first |\n|---|---|---|---|---|"
    )
    medians = {name: list(map(median, zip(*found, strict=True))) for name, found in runs.items()}
    first = next(iter(medians.values()))[0]
    for name, (wall, cpu, peak) in medians.items():
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {peak:.2f} | {wall / first:.2f} |", flush=True)


def peers_python(folder):
    python = folder / "peers" / "bin" / "python"
    if not python.exists():
        output([BIN / "uv", "venv", "--quiet", "--python", sys.executable, folder / "peers"])
    install = [BIN / "uv", "pip", "install", "--quiet", "--system-certs", "--compile-bytecode"]
    output([*install, "--python", python, "--requirements", HERE / "peers.lock"])
    return python


def small(*arguments):
    return [sys.executable, HERE / "small.py", *arguments]


def next_day(project):
    batch = [project / "next.parquet", "--period", "2013-05-01", "--project", project]
    return [sys.executable, "-m", "sidecheck", "validate", "daily", *batch]


def small_batches(folder):
    earlier, now, then = released(folder), folder / "now", folder / "then"
    print(f"\n| CPU seconds | Now | {RELEASE} | Share |\n|---|---|---|---|")
    for step, title in (("fit", "Fit on 120 batches"), ("judge", "Load, judge and record one")):
        pairs = [(output(small(step, now)), output(earlier + small(step, then))) for _ in range(3)]
        new, old = (median(map(float, own)) for own in zip(*pairs, strict=True))
        print(f"| {title} | {new:.3f} | {old:.3f} | {new / old:.2f} |", flush=True)
    commands = {RELEASE: (earlier + next_day(then), 9), "Now": (next_day(now), 9)}
    compare("1,000 rows from the command line", commands)

    os.environ["SPEED_HOOK"] = "json://127.0.0.1"  # the batch passes, so nothing is sent
    commands = {}
    for count in (1, 200):
        output(small("crowd", folder / f"crowd{count}", now, count))
        commands[f"In a store of {count}"] = next_day(folder / f"crowd{count}"), 9
    compare("The same with alerts", commands)


def growth(folder):
    def seconds(**changed):
        sizes = (SIZES | changed).values()
        return list(map(float, output(small("grown", folder / "grown", *sizes)).split()))

    fit, verdict = seconds()
    print(
        f"\n| Times as long | A fit of {fit:.2f} CPU s | A verdict of {verdict:.3f} |\n|---|---|---|"
    )
    for name, size in SIZES.items():
        own = seconds(**{name: 10 * size})
        print(
            f"| {name}: {10 * size:,} for {size:,} | {own[0] / fit:.1f} | {own[1] / verdict:.1f} |"
        )


def faults(folder, reference, path):
    """Explaining three large faults, beside a pass. The release needs a contract of its own."""
    earlier, then = released(folder), folder / "released"
    output(earlier + task("contracts", then, reference))
    for title, start, project in (("Now", [], folder), (RELEASE, earlier, then)):
        check = [*start, sys.executable, "-m", "sidecheck", "validate", "whole"]
        options, runs = ["--period", "2013", "--project", project], 1 if start else 3
        once([*check, path, *options])  # makes the store
        commands = {"A pass": ([*check, path, *options], 3)}
        for third in ("format", "copies"):
            damaged = output(task("damaged", path, third))
            commands[f"Unit, nulls and {third}"] = [*check, damaged, *options], runs, 1
        compare(f"{title}, 10 million rows", commands)


def main():
    parts = ["peers", "faults", "drift", "csv", "small", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--folder", type=Path, default=Path(".sidecheck/speed"), help="for the data"
    )
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    parser.add_argument("--huge", action="store_true", help="add 100 million rows: 5 GB of disk")
    parser.add_argument("--postgres", metavar="URL", help="a scratch database, to add pushdown")
    given = parser.parse_args()
    folder = given.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.pop("SIDECHECK_STORE", None)
    os.environ.update(NO_TELEMETRY)

    def table(rows, seed=1):
        return output(task("table", folder, rows, seed))

    def sidecheck(contract, source, period="2013"):
        return [
            BIN / "sidecheck",
            "validate",
            contract,
            source,
            "--period",
            period,
            "--project",
            folder,
        ]

    reference, million = table(ROWS // 10, 0), table(ROWS // 10)
    output(task("contracts", folder, reference))
    once(sidecheck("rules", million))  # makes the store
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    if {"peers", "drift"} & set(given.only):
        peer = [peers_python(folder), HERE / "peers.py"]
    if "peers" in given.only:
        path = table(ROWS)
        commands = {
            "Sidecheck, whole contract": (sidecheck("whole", path), 5),
            "Sidecheck, 28 rules": (sidecheck("rules", path), 5),
            "pandera on Polars": ([*peer, "pandera_polars", path], 5),
            "Soda Core on DuckDB": ([*peer, "soda", path], 5),
            "pointblank on Polars": ([*peer, "pointblank", path], 3),
            "pandera on pandas": ([*peer, "pandera_pandas", path], 3),
            "Great Expectations": ([*peer, "great_expectations", path], 1),
            "Decoding the file once": (task("decode", path), 3),
        }
        compare("10 million rows", commands)
    if "faults" in given.only:
        faults(folder, reference, table(ROWS))
    if "drift" in given.only:
        commands = {
            "Sidecheck, whole contract": (sidecheck("whole", million), 3),
            "Evidently, drift and summary": ([*peer, "evidently", million, reference], 1),
        }
        compare("1 million rows", commands)
    if "csv" in given.only:
        files = {"Parquet": million, "CSV": output(task("as_csv", million))}
        compare("1 million rows as", {k: (sidecheck("whole", v), 5) for k, v in files.items()})
    if given.postgres:
        output(task("load", given.postgres, million))
        commands = {
            "Measured in PostgreSQL": (sidecheck("whole", f"{given.postgres}#speed_flights"), 1),
            "Fetched by pandas, then measured": (task("fetch", given.postgres, folder), 1),
        }
        compare("1 million rows in PostgreSQL", commands)
    if given.huge:
        commands = {f"{n:,} rows": (sidecheck("whole", table(n)), 1) for n in (ROWS, 10 * ROWS)}
        compare("Sidecheck, whole contract", commands)
    if "small" in given.only:
        small_batches(folder)
    if "growth" in given.only:
        growth(folder)


if __name__ == "__main__":
    main()
