"""Build a warehouse with planted faults and one shared event, and see how its incidents are ranked.

    python benchmarks/morning.py ../shared/data/tables --seed 0 [--keep FOLDER]

Some 38 tables are cut from real flights, retail sales and air quality, each with some of the rows
and columns, and a few are marts of others. Nine days are run. The event is the real snowstorm of
8 and 9 February 2013, in the flights. The seed picks the cuts, and where four faults are planted.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import duckdb

FITTED_UNTIL, LAST = date(2013, 2, 4), date(2013, 2, 13)
STORM = {"2013-02-08", "2013-02-09"}
# Each source's time column, the days that move it to 2013, what it is cut by, and its amounts.
SOURCES = {
    "flights": ("date", 0, ["carrier", "origin", "dest"], ["distance"]),
    "retail": ("InvoiceDate", 644, ["left(StockCode, 3)"], ["UnitPrice"]),
    "beijing": ("timestamp", -273, ["station"], ["PRES"]),
}
CALENDAR = {"year", "month", "day", "time_hour", "No"}  # they would contradict the moved dates
TABLES, MARTS = {"flights": 12, "retail": 11, "beijing": 11}, 4
FAULTS = {
    "a wrong unit": 'UPDATE {table} SET "{amount}" = "{amount}" * 100 WHERE {time}::DATE = \'{day}\'',
    "a double load": "INSERT INTO {table} FROM {table} WHERE {time}::DATE = '{day}'",
    "a stopped table": "DELETE FROM {table} WHERE {time}::DATE >= '{day}'",
    "a failed join": "UPDATE {table} SET \"{amount}\" = NULL WHERE {time}::DATE = '{day}'",
}
CAUSES = dict(zip(FAULTS, ("unit", "copies", "empty", "nulls"), strict=True))


def cut(db, folder, source, chance):
    """Yields the names of the tables that it makes."""
    time, days, cuts, amounts = SOURCES[source]
    rows = f"SELECT * REPLACE ({time} + to_days({days}) AS {time}) FROM read_parquet(?)"
    span = f"{time} >= '2013-01-01' AND {time}::DATE <= '{LAST}'"
    db.execute(
        f"CREATE TEMP TABLE {source} AS FROM ({rows}) WHERE {span}", [f"{folder}/{source}.parquet"]
    )
    columns = [name for name in db.table(source).columns if name not in CALENDAR]
    parts = []
    for by in cuts:
        largest = f"SELECT {by} FROM {source} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 14"
        parts += [(by, value) for (value,) in db.sql(largest).fetchall()]
    for number, (by, value) in enumerate(chance.sample(parts, TABLES[source])):
        kept = [name for name in columns if name in (time, *amounts) or chance.random() < 0.75]
        listed = ", ".join(f'"{name}"' for name in kept)
        table = f"{source}_{number}"
        db.execute(f"CREATE TABLE {table} AS SELECT {listed} FROM {source} WHERE {by} = ?", [value])
        yield table


def plant(db, tables, chance):
    """Each fault's table and day."""
    planted = {}
    for (fault, statement), table in zip(FAULTS.items(), chance.sample(tables, 4), strict=True):
        time, _, _, amounts = SOURCES[table.partition("_")[0]]
        days = f"SELECT DISTINCT {time}::DATE FROM {table} WHERE {time}::DATE > '{FITTED_UNTIL}'"
        day = chance.choice(sorted(day for (day,) in db.sql(days).fetchall())[:-1])
        db.execute(statement.format(table=table, time=time, amount=amounts[0], day=day))
        planted[fault] = table, str(day)
    return planted


def build(project, folder, chance):
    with duckdb.connect(project / "warehouse.duckdb") as db:
        tables = [table for source in SOURCES for table in cut(db, folder, source, chance)]
        planted = plant(db, tables, chance)
        parents = {f"{table}_mart": table for table in chance.sample(tables, MARTS)}
        for mart, table in parents.items():
            db.execute(f"CREATE TABLE {mart} AS FROM {table}")
    return planted, parents


def sidecheck(project, *words):
    settings = os.environ | {"SIDECHECK_CONN_WH": f"duckdb:///{project}/warehouse.duckdb"}
    command = [sys.executable, "-m", "sidecheck", *map(str, words)]
    ended = subprocess.run(command, cwd=project, env=settings, capture_output=True, text=True)
    if ended.returncode > 1:  # 1 is for bad data
        sys.exit(ended.stdout + ended.stderr)
    return ended.stdout


def items_of(project):
    """The incidents of each row of the list, in its order."""
    items = {}
    for incident in json.loads(sidecheck(project, "incidents", "--json")):
        items.setdefault(incident["group"] or -incident["id"], []).append(incident)
    return list(items.values())


def score(project, planted):
    items = items_of(project)
    print(f"{sum(map(len, items))} incidents in {len(items)} items.")
    for fault, (table, day) in planted.items():
        places = []
        for place, item in enumerate(items, 1):
            places += [
                place for one in item if (one["contract"], one["cause"]) == (table, CAUSES[fault])
            ]
        print(f"  {fault} in {table} on {day}: {f'item {places[0]}' if places else 'not found'}")

    def is_of_the_storm(incident):
        table, first = incident["contract"].removesuffix("_mart"), incident["periods"][0]
        is_planted = any((table, incident["cause"]) == (planted[f][0], CAUSES[f]) for f in planted)
        return table.startswith("flights") and first in STORM and not is_planted

    storm = [item for item in items if any(map(is_of_the_storm, item))]
    count = sum(is_of_the_storm(incident) for item in storm for incident in item)
    others = sum(map(len, storm)) - count
    print(f"  the storm: {count} incidents in {len(storm)} items, with {others} others among them")
    return storm


def morning(project, folder, seed, closes):
    planted, parents = build(project, folder, random.Random(seed))
    sidecheck(project, "discover", "wh", "--until", FITTED_UNTIL)
    for mart, table in parents.items():
        contract = project / "contracts" / f"{mart}.yaml"
        contract.write_text(f"parents: [{table}]\n{contract.read_text()}")
    sidecheck(project, "run", "--until", FITTED_UNTIL + timedelta(1))
    sidecheck(project, "run", "--until", LAST)
    storm = score(project, planted)
    if closes and storm:
        largest = max(storm, key=len)
        print(
            " ", sidecheck(project, "dismiss", "--group", largest[0]["id"], "--why", "Snow"), end=""
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="it holds flights, retail and beijing as Parquet")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--keep", type=Path, help="a new folder for the project, with nothing closed"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = (options.keep or Path(scratch)).resolve()
        project.mkdir(exist_ok=not options.keep)
        morning(project, options.folder, options.seed, closes=not options.keep)
