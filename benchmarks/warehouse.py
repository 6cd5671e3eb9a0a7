"""Discover a warehouse in PostgreSQL, and time that and `run`, beside the last release.

    python benchmarks/warehouse.py postgresql://me@localhost/empty ../shared/data/tables.toml

The TOML file names real tables as Parquet, each with its time column and its period. Nine in ten
tables of the warehouse are 90 days of one of them. The tenth is a dimension made of one's values.
Their names say nothing, and they have no keys or indexes.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import duckdb
import psutil
import psycopg
from releases import RELEASE, released

from sidecheck.contract.parser import read_header
from sidecheck.measures.measure import quoted

DAYS = 90
LAST = date(2024, 5, 30)  # the day that is run. The 89 before it are discovered
EVERY = {"h": "day", "D": "day", "W": "week", "M": "month"}  # hourly checks are a person's choice
TYPES = {"DOUBLE": "float8", "FLOAT": "float4", "TINYINT": "smallint", "TIMESTAMP_NS": "timestamp"}
SIDECHECK = Path(sys.executable).with_name("sidecheck")


def stretch(path, column, chance):
    """A query for some 90 days of a table, moved by whole weeks to end near the last day."""
    rows = f"read_parquet('{path}')"
    ((first, last),) = duckdb.sql(
        f"SELECT min({column})::DATE, max({column})::DATE FROM {rows}"
    ).fetchall()
    end = last - timedelta(chance.randrange(max(1, (last - first).days - DAYS)))
    weeks = -(-(LAST - end).days // 7)
    end, table = LAST - timedelta(weeks=weeks), duckdb.sql(f"FROM {rows}")
    moved = ", ".join(
        f"{quoted(name)} + to_days({7 * weeks}) AS {quoted(name)}"
        for name, type_ in zip(table.columns, table.types, strict=True)
        if str(type_).startswith(("TIMESTAMP", "DATE"))
    )
    days = f"{column}::DATE BETWEEN '{end - timedelta(DAYS - 1)}' AND '{end}'"
    return f"SELECT * REPLACE ({moved}) FROM (FROM {rows} WHERE {days})"


def dimension(query, column):
    """A row for each value of the text column that has most, dated by its first use."""
    table = duckdb.sql(query)
    texts = [quoted(n) for n, t in zip(table.columns, table.types, strict=True) if t == "VARCHAR"]
    values = {t: duckdb.sql(f"SELECT count(DISTINCT {t}) FROM ({query})").fetchall() for t in texts}
    name = max(texts, key=values.get, default=f"'no. ' || minute({column})")
    firsts = f"SELECT {name} AS name, count(*) AS uses, min({column}) AS created_at FROM ({query})"
    return (
        f"SELECT row_number() OVER (ORDER BY created_at, name) AS id, * FROM ({firsts} GROUP BY 1)"
    )


def load(db, name, query, scratch):
    table = duckdb.sql(query)
    types = (TYPES.get(str(type_), str(type_)) for type_ in table.types)
    columns = ", ".join(f"{quoted(n)} {t}" for n, t in zip(table.columns, types, strict=True))
    db.execute(f"CREATE TABLE {name} ({columns})")
    duckdb.sql(f"COPY ({query}) TO '{scratch}/rows.csv' (HEADER false)")
    with db.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
        copy.write(Path(scratch, "rows.csv").read_bytes().replace(b"\0", b""))


def build(url, listing, count, scratch):
    """Returns for each table its origin, and the time column and cadence that it should get."""
    real, truth = list(tomllib.loads(listing.read_text()).items()), {}
    duckdb.sql("SET TimeZone = 'UTC'")
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("DROP SCHEMA IF EXISTS benchmark CASCADE; CREATE SCHEMA benchmark")
        for number in range(count):
            is_dimension = number % 10 == 9
            origin, facts = real[
                (number // 10 if is_dimension else number - number // 10) % len(real)
            ]
            name, column = f"t{number:03}", quoted(facts["time"])
            query = stretch(listing.parent / facts["file"], column, random.Random(number))
            truth[name] = origin, facts["time"], EVERY[facts["period"]]
            if is_dimension:
                query, truth[name] = (
                    dimension(query, column),
                    (f"dimension of {origin}", None, "day"),
                )
            load(db, f"benchmark.{name}", query, scratch)
        db.execute("VACUUM ANALYZE")
    return truth


def timed(*arguments, code=()):
    """The seconds, the CPU seconds, and the most megabytes of all its processes together."""
    before, started, most = os.times(), time.perf_counter(), 0
    process = psutil.Popen(
        [*code, SIDECHECK, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    output = []
    reader = threading.Thread(target=lambda: output.append(process.communicate()[0]))
    reader.start()
    while reader.is_alive():
        with suppress(psutil.NoSuchProcess):
            most = max(most, sum(p.memory_info().rss for p in (process, *process.children(True))))
        reader.join(0.25)
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return time.perf_counter() - started, cpu, most / 1e6, output[0].strip().rpartition("\n")[2]


def show(title, seconds, cpu, megabytes, words):
    print(f"{title}: {seconds:.1f} s, {cpu:.1f} CPU s, {megabytes:.0f} MB. {words}", flush=True)
    return seconds


def rows_read(url):
    time.sleep(2)  # the server publishes its counters with a delay
    with psycopg.connect(url) as db:
        query = "SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = 'benchmark'"
        return db.execute(query).fetchone()[0]


def score(project, truth):
    right = 0
    for name, (origin, *expected) in truth.items():
        path, found = project / "contracts" / f"{name}.yaml", "no contract"
        if path.exists():
            header = read_header(path)
            found = [header.source.time_column, header.every]
        right += found == expected
        if found != expected:
            print(f"  {name} ({origin}): {found}, not {expected}")
    print(f"Right kind, time column and cadence: {right} of {len(truth)}", flush=True)


def measure(url, project, title, code=(), match="*"):
    """Discover the tables, and run them. Returns the seconds of each step."""
    shutil.rmtree(project, ignore_errors=True)
    eve, day = (("--until", when, "--project", project) for when in (LAST - timedelta(1), LAST))
    search = ("bench", "--schema", "benchmark", "--match", match)
    seconds = [show(f"{title}, discover", *timed("discover", *search, *eve, code=code))]
    timed("run", *eve, code=code)
    for step in ("one day", "nothing due"):
        before = rows_read(url)
        seconds.append(show(f"{title}, run, {step}", *timed("run", *day, code=code)))
        print(f"  It read {rows_read(url) - before:,} rows.")
    return seconds


def ratios(title, first, second):
    steps = zip(("discover", "one day", "nothing due"), first, second, strict=True)
    print(f"{title}: " + ", ".join(f"{step} {a / b:.2f}" for step, a, b in steps), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of a database whose schema `benchmark` may be replaced")
    parser.add_argument("listing", type=Path)
    parser.add_argument("--tables", type=int, default=200)
    options = parser.parse_args()
    os.environ["SIDECHECK_CONN_BENCH"] = options.url
    os.environ.pop("SIDECHECK_STORE", None)
    with tempfile.TemporaryDirectory() as scratch:
        url, project, earlier = options.url, Path(scratch, "project"), released(scratch)
        truth = build(url, options.listing, options.tables, scratch)
        now = measure(url, project, "Now")
        score(project, truth)
        ratios("Ten times the tables", now, measure(url, project, "A tenth", match="*1"))
        ratios(f"Against {RELEASE}", now, measure(url, project, RELEASE, earlier))
