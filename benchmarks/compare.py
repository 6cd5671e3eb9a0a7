"""Time `sidecheck compare` beside a `validate` of the same rows, as whole processes.

    python benchmarks/compare.py
    python benchmarks/compare.py --postgres postgresql://me@127.0.0.1/scratch

The table and its contract are those of benchmarks/speed. With --postgres, it replaces the tables
compare_base and compare_candidate there.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

TASKS = Path(__file__).parent / "speed" / "tasks.py"
# Each candidate as a query on the base. The second differs in most of its rows.
CANDIDATES = {
    "same": "SELECT * FROM base",
    "changed": "SELECT * REPLACE (CASE WHEN month >= 3 THEN price * 1.19 ELSE price END AS price) "
    "FROM base WHERE id % 1000 <> 0",
    "repeated": "SELECT * FROM base UNION ALL SELECT * FROM base WHERE id % 1000 = 0",
}


def step(*arguments):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, text=True).strip()


def write_candidate(name, base, path):
    import duckdb

    duckdb.execute(f"SET enable_progress_bar = false; CREATE VIEW base AS FROM '{base}'")
    duckdb.execute(f"COPY ({CANDIDATES[name]}) TO '{path}'")


def load(url, name, path):
    import duckdb
    import psycopg

    types = {"DOUBLE": "float8", "TIMESTAMP_NS": "timestamp"}
    rows, text = duckdb.sql(f"FROM '{path}'"), Path(path).with_suffix(".load.csv")
    columns = zip(rows.columns, map(str, rows.types), strict=True)
    declared = ", ".join(f'"{column}" {types.get(type_, type_)}' for column, type_ in columns)
    duckdb.execute(f"SET enable_progress_bar = false; COPY (FROM '{path}') TO '{text}'")
    with psycopg.connect(url, autocommit=True) as db, text.open("rb") as file:
        db.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({declared})")
        with db.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
            while chunk := file.read(2**20):
                copy.write(chunk)
        db.execute(f"VACUUM ANALYZE {name}")
    text.unlink()


def timed(title, folder, code, *words, unit=None):
    """Prints a row of the table, and returns the seconds. It stops at another exit `code`."""
    command = [sys.executable, "-m", "sidecheck", *map(str, words), "--project", folder]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    if process.returncode != code:
        sys.exit(f"{title} exited with {process.returncode}:\n{said}")
    cpu, gigabytes = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9
    times = seconds / (unit or seconds)
    print(f"| {title} | {seconds:.1f} | {cpu:.1f} | {gigabytes:.2f} | {times:.1f} |", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".sidecheck/speed"))
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--postgres", metavar="URL", help="a scratch database")
    parser.add_argument("--only", nargs="*", choices=CANDIDATES, default=list(CANDIDATES))
    given = parser.parse_args()
    folder = given.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    step(TASKS, "contracts", folder, step(TASKS, "table", folder, 1_000_000, 0))
    file = step(TASKS, "table", folder, given.rows, 1)

    def source(name, path):
        if given.postgres is None:
            return path
        step(__file__, "load", given.postgres, f"compare_{name}", path)
        return f"{given.postgres}#compare_{name}"

    base, period = source("base", file), ("--period", "2013")
    print("| | Seconds | Its own CPU seconds | Peak GB | Times a validate |\n|---|---|---|---|---|")
    unit = timed("validate", folder, 0, "validate", "whole", base, *period, "--dry-run")
    for name in given.only:
        path = folder / f"{name}-{given.rows}.parquet"
        if not path.exists():
            step(__file__, "write_candidate", name, file, path)
        words = ("compare", "whole", source("candidate", path), "--against", base, *period)
        timed(f"compare, {name}", folder, int(name != "same"), *words, unit=unit)


if __name__ == "__main__":
    steps = {"load": load, "write_candidate": write_candidate}
    if sys.argv[1:] and sys.argv[1] in steps:
        steps[sys.argv[1]](*sys.argv[2:])
    else:
        main()
