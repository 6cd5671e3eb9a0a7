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

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
ROWS = 10_000_000
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
}


def task(*arguments):
    """This process stays small, since a child's peak memory starts from its parent's."""
    return [sys.executable, HERE / "tasks.py", *arguments]


def output(command):
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def once(command):
    """Wall seconds, CPU seconds and peak gigabytes. A check that fails stops the benchmark."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, process.returncode, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return wall, used.ru_utime + used.ru_stime, peak / 1e9


def compare(title, commands):
    """`commands` has a command and its number of runs for each name. They take turns."""
    runs = {name: [] for name in commands}
    for turn in range(max(count for _, count in commands.values())):
        for name, (command, count) in commands.items():
            runs[name] += [once(command)] if turn < count else []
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


def main():
    parts = ["peers", "drift", "small"]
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
            "pandera on pandas": ([*peer, "pandera_pandas", path], 3),
            "Great Expectations": ([*peer, "great_expectations", path], 1),
            "Decoding the file once": (task("decode", path), 3),
        }
        compare("10 million rows", commands)
    if "drift" in given.only:
        commands = {
            "Sidecheck, whole contract": (sidecheck("whole", million), 3),
            "Evidently, drift and summary": ([*peer, "evidently", million, reference], 1),
        }
        compare("1 million rows", commands)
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
        day, path, *seconds = output(task("daily", folder)).split("\n")
        compare(
            "One day, with a year of history", {"Command line": (sidecheck("daily", path, day), 5)}
        )
        print("| In process | {:.3f} | {:.3f} | | |".format(*map(float, seconds)))


if __name__ == "__main__":
    main()
