"""Declared pipelines, run from the command line as a user runs them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from datetime import date
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from random import Random

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa
from pyarrow import parquet
from typer.testing import CliRunner

from programs import ROOT, program
from shop import day, orders
from sidecheck import DataContract
from sidecheck.cli import app
from sidecheck.store import Store, lineage
from sidecheck.store.incidents import incidents

FILES = {"files": "landing/*.csv"}
MODES = ["replace", "append", "history"]


class Site:
    """A folder that is both the project and the pipeline's home. Its first dataset is `items`."""

    def __init__(self, folder, source=FILES, mode="replace", table=False, more=(), **settings):
        self.folder, self.table = folder, table
        to = {"connection": "db", "table": "items"} if table else {"parquet": "ready/items"}
        items = {"from": source, "key": ["id"], "to": to | {"mode": mode}} | settings
        self.write(
            "p.yaml", json.dumps({"pipeline": "p", "datasets": {"items": items, **dict(more)}})
        )

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def command(self, verb, *words, exits=0):
        file = str(self.folder / "p.yaml")
        result = CliRunner().invoke(
            app, ["pipeline", verb, file, *map(str, words), "--project", str(self.folder)]
        )
        assert result.exit_code == exits, result.output
        return result.output

    def run(self, n, text=None, *words, exits=0):
        if text is not None:
            self.write("landing/items.csv", text)
        return self.command("run", "--period", f"2024-01-{n:02}", *words, exits=exits)

    def records(self, name="items"):
        if self.table and name == "items":
            return [dict(row._mapping) for row in sql("SELECT * FROM items")]
        return parquet.read_table(self.folder / "ready" / name).to_pylist()

    def rows(self, *columns, name="items"):
        return sorted((tuple(row[c] for c in columns) for row in self.records(name)), key=str)

    def content(self, name="items", timed=False):
        rows = [
            {k: v for k, v in r.items() if timed or k != "_ingested_at"} for r in self.records(name)
        ]
        return sorted((sorted(row.items()) for row in rows), key=str)

    def kept(self, name="items"):
        return self.folder / ".sidecheck/pipelines/p" / name


def sql(*statements):
    engine = sa.create_engine(os.environ["SIDECHECK_CONN_DB"], poolclass=sa.NullPool)
    with engine.begin() as db:
        results = [db.execute(sa.text(statement)) for statement in statements]
        return results[-1].all() if results[-1].returns_rows else None


@pytest.fixture
def db(postgres, monkeypatch):
    monkeypatch.setenv("SIDECHECK_CONN_DB", postgres)


def total(mode="replace", inputs=("items",)):
    source = {"datasets": list(inputs), "sql": "total.sql"}
    return {"total": {"from": source, "to": {"parquet": "ready/total", "mode": mode}}}


def test_the_manual_runs_on_the_example(tmp_path, monkeypatch):
    shutil.copytree(
        ROOT / "pipelines", tmp_path / "pipelines", ignore=shutil.ignore_patterns("ready")
    )
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/pipelines.md").read_text()
    example, other = re.findall(r"```yaml\n(.*?)```", page, re.S)
    assert example == Path("pipelines/university.yaml").read_text()
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        words = [str(p) for w in shlex.split(line)[1:] for p in list(Path().glob(w)) or [w]]
        result = CliRunner().invoke(app, words)
        assert result.exit_code == 0, (line, result.output)
    assert pd.read_parquet("pipelines/ready/enrollment_summary").to_numpy().tolist() == [
        ["Biology", "Bachelor", 2],
        ["History", "Master", 1],
        ["Physics", "Bachelor", 1],
        ["Physics", "Master", 2],
    ]
    assert "first_name" in pd.read_parquet("pipelines/ready/student")
    parents = lineage.graph(Store(tmp_path)).parents("enrollment_summary")
    assert parents == ["enrollment", "programme", "student"]
    Path("tidy.py").touch()
    Path("other.yaml").write_text(f"pipeline: other\n{other}")
    assert CliRunner().invoke(app, ["pipeline", "rebuild", "other.yaml"]).exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("rename:", "renam:", 6, 'Did you mean "rename"?'),
        ("[student, programme,", "[student, programm,", 18, 'Did you mean "programme"?'),
        ("[student, programme,", "[enrollment_summary,", 18, "made from each other"),
        ("summary.sql", "other.sql", 18, "no file"),
        ("mode: history", "mode: histroy", 16, 'Did you mean "history"?'),
        ("    key: [student_id, programme_id]\n", "", 15, '"history" needs a "key"'),
        ('"@daily"', "daily", 2, "five fields of cron"),
        ('student*.csv"', 'student*.csv", wait: 12', 5, "90s, 30m"),
        ('student*.csv"', 'student*.csv", table: t', 5, "exactly one of"),
        ('student*.csv"', 'student*.csv", time_column: t', 5, 'does not go with "files"'),
        ('files: "landing/student*.csv"', 'url: "http://a:hush@127.0.0.1/a"', 5, "credentials"),
        ("parquet: ready/student", "table: t, connection: 'x://a:hush@b'", 8, "never its URL"),
        ("  programme:\n", "  ../programme:\n", 9, "a name has letters"),
    ],
)
def test_a_mistake_gets_its_line(tmp_path, old, new, line, says):
    site = Site(tmp_path)
    site.write("summary.sql", "")
    site.write("p.yaml", (ROOT / "pipelines/university.yaml").read_text().replace(old, new))
    output = site.run(1, exits=2)
    assert f"p.yaml, line {line}: " in output
    assert says in output
    assert "hush" not in output


@pytest.mark.parametrize("mode", MODES)
def test_a_rerun_needs_no_landing_folder(tmp_path, mode):
    site = Site(tmp_path, mode=mode)
    site.run(1, "id,v\n1,a\n2,b\n")
    site.run(2, "id;v\r\n2;c\r\n3;x\r\n3;d\r\n")
    before = site.content(timed=True)
    shutil.rmtree(tmp_path / "landing")
    for n in (2, 1):
        site.run(n)
        assert site.content(timed=True) == before
    assert (
        site.rows("id", "v")
        == {
            "replace": [(2, "c"), (3, "d")],
            "append": [(1, "a"), (2, "b"), (2, "c"), (3, "d")],
            "history": [(1, "a"), (1, "a"), (2, "b"), (2, "c"), (3, "d")],
        }[mode]
    )
    raw = site.kept() / "raw/2024-01-02/1/files/items.csv"
    assert raw.read_bytes() == b"id;v\r\n2;c\r\n3;x\r\n3;d\r\n"
    assert pd.read_parquet(site.kept() / "archive/2024-01-01.parquet").v.tolist() == ["a", "b"]


def test_only_what_is_new_is_taken(tmp_path):
    site = Site(tmp_path)
    assert "No file at" in site.run(1, exits=2)
    site.write("landing/other.csv", "id,v\n9,z\n")
    site.run(1, "id,v\n1,a\n")
    assert "skipped" in site.run(2, "id,v\n1,a\n")
    site.run(3, "id,v\n1,b\n")
    assert site.rows("id", "v") == [(1, "b"), (9, "z")]
    site.write("landing/items.csv", "id,v\n1,a\n")
    assert "skipped" in site.run(2)  # it would hide the file from the period that it came in
    site.run(4)
    assert site.rows("id", "v") == [(1, "a"), (9, "z")]


def test_late_files_are_named_and_appended_rows_stay(tmp_path):
    site = Site(tmp_path, mode="append")
    for n in (1, 2, 3):
        site.write(f"landing/a_2024-01-0{n}.csv", f"id\n{n}\n")
    assert "never loaded: a_2024-01-01.csv." in site.run(2)
    (tmp_path / "landing/a_2024-01-02.csv").unlink()
    site.write("landing/b_2024-01-02.csv", "id\n4\n")
    site.run(2)
    assert site.rows("id") == [(2,)]
    site.run(2, None, "--fetch-again")
    assert site.rows("id") == [(2,), (4,)]


def test_files_are_waited_for(tmp_path):
    assert "No new file came" in Site(tmp_path, FILES | {"wait": "0.1s"}).run(1, exits=2)
    site = Site(tmp_path, FILES | {"wait": "10m"})
    site.write("landing/.part", "id\n1\n")
    arrive = partial(shutil.move, tmp_path / "landing/.part", tmp_path / "landing/a.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sidecheck.pipelines.running.time.sleep", lambda _: arrive())
        site.run(1)
    assert site.rows("id") == [(1,)]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("id,v\n1,a\n,b\n,c\n", "The key (id) is null in 2 rows"),
        ("no,v\n1,a\n", 'The key column "id" is missing'),
        ("id,v\n1,a\n2,b,c\n3,d\n", "line 3"),
        ("id,v,V\n1,a,b\n", "Several columns"),
        ("", "not even a header"),
    ],
)
def test_a_closed_gate_keeps_the_data_and_the_delivery(tmp_path, text, says):
    site = Site(tmp_path, more=total())
    site.write("total.sql", "SELECT sum(id) AS ids FROM items;")
    site.run(1, "id,v\n7,a\n")
    output = site.run(2, text, exits=1)
    assert says in output
    assert "total: held back" in output
    assert site.rows("id") == site.rows("ids", name="total") == [(7,)]
    assert [found.state for found in incidents(Store(tmp_path), "items")] == ["open"]
    assert "Refused: 2024-01-02" in site.command("rebuild")
    site.run(2, "id,v\n8,a\n")
    assert site.rows("id") == site.rows("ids", name="total") == [(8,)]
    assert (site.kept() / "raw/2024-01-02/1/files/items.csv").read_text() == text
    assert "open" not in [found.state for found in incidents(Store(tmp_path), "items")]


def test_pinned_rules_gate_and_learned_ones_watch(tmp_path):
    contract = DataContract.fit("items", {day(n): orders(n, 150) for n in range(7)})
    contract.pin("range", "amount", min=0).save(tmp_path)
    site = Site(tmp_path, key=[])

    def run(n, frame, exits):
        site.write("landing/items.csv", frame.to_csv(index=False))
        return site.command("run", "--period", day(n), exits=exits)

    assert "PASSED" in run(7, orders(7, 150), 0).upper()
    half = orders(8, 150).assign(amount=lambda f: f.amount.mask(f.index % 2 == 0))
    assert "FAILED" in run(8, half, 0)
    assert "amount" in run(9, orders(9, 150).assign(amount=-1.5), 1)
    assert pd.read_parquet(tmp_path / "ready/items").amount.isna().sum() == half.amount.isna().sum()


def test_a_pinned_rule_between_datasets(tmp_path):
    site = Site(tmp_path, more=total())
    site.write("total.sql", "FROM items WHERE id > 0")
    site.write("contracts/total.yaml", "name: total\ntable:\n  upstream: [{contract: items}]\n")
    site.run(1, "id\n1\n2\n")
    assert "total: refused" in site.run(2, "id\n-1\n3\n", exits=1)
    assert site.rows("id", name="total") == [(1,), (2,)]
    site.write("total.sql", "FROM items")
    site.run(3)  # nothing is new, but the total is still owed
    assert site.rows("id", name="total") == [(-1,), (3,)]


def test_no_value_is_lost_to_a_type(tmp_path):
    site = Site(tmp_path, FILES | {"types": {"phone": "text"}}, mode="append")
    lines = "".join(f"{n},{n},{10**20 + n},0{n},+{n},\n" for n in range(1, 300))
    site.run(1, f"id,n,long,zip,phone,later\n{lines}300,many,1,1,1,\n")
    site.run(2, "id,n,long,zip,phone,Later,new\n301,1,1,1,1,2.5,x\n")
    found = pd.read_parquet(tmp_path / "ready/items").set_index("id")
    assert found.loc[1, "n":"phone"].tolist() == ["1", str(10**20 + 1), "01", "+1"]
    assert (found.n[300], found.later[301], found.new[301]) == ("many", 2.5, "x")


@pytest.mark.parametrize(
    ("transform", "code"),
    [
        ({"sql": "t.sql"}, "SELECT id, v * 2 AS v FROM items WHERE id > 1"),
        ({"pandas": "t.py:f"}, "def f(df): return df[df.id > 1].assign(v=df.v * 2)"),
        ({"spark": "t.py:f"}, "def f(df): return df.where('id > 1').withColumn('v', df.v * 2)"),
    ],
    ids=["sql", "pandas", "spark"],
)
def test_transforms(tmp_path, transform, code):
    site = Site(tmp_path, transform=transform)
    site.write("t.sql" if "sql" in transform else "t.py", code)
    site.write("landing/items.csv", f"id,v\n1,1\n2,\n3,{2**60 + 1}\n")
    if "spark" in transform:
        program("java")
    else:
        assert "given 3 rows and returned 2" in site.run(1, exits=1)
    Site(tmp_path, transform=transform | {"changes_rows": True})
    command = ["-m", "sidecheck", "pipeline", "run", "p.yaml", "--period", "2024-01-01"]
    if "spark" in transform:  # its session would outlive the test
        subprocess.run([sys.executable, *command], cwd=tmp_path, check=True)
    else:
        site.run(1)
    assert site.rows("id", "v") == [(2, None), (3, 2**61 + 2)]


def test_a_rebuild_applies_new_code_to_all_or_nothing(tmp_path):
    site = Site(tmp_path, mode="append", transform={"sql": "t.sql"})
    site.write("t.sql", "FROM items")
    site.run(1, "id\n1\n")
    site.run(2, "id\n2\n")
    for code, exits in (("SELECT nullif(id * 10, 20) AS id FROM items", 1), ("SELEC", 2)):
        site.write("t.sql", code)
        site.command("rebuild", exits=exits)
        assert site.rows("id") == [(1,), (2,)]
    site.write("t.sql", "SELECT id * 10 AS id FROM items")
    site.command("rebuild")
    assert site.rows("id") == [(10,), (20,)]


@pytest.mark.parametrize("table", [False, True])
def test_data_of_others_is_not_written_over(tmp_path, db, table):
    site = Site(tmp_path, table=table)
    site.run(1, "id\n1\n")
    shutil.rmtree(tmp_path / ".sidecheck/pipelines")
    assert "did not publish" in site.run(2, "id\n2\n", exits=2)
    assert site.rows("id") == [(1,)]


def test_a_url(tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        extra = 0

        def send_header(self, name, value):
            super().send_header(
                name, int(value) + self.extra if name == "Content-Length" else value
            )

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = Site(tmp_path, {"url": f"http://127.0.0.1:{server.server_port}/all items.json"})
        assert "404" in site.run(1, exits=2)
        site.write("all items.json", '[{"id": 1}]')
        site.run(1)
        assert "skipped" in site.run(2)
        site.write("all items.json", '{"id": 2}\n')
        Handler.extra = 10
        assert "broke off" in site.run(3, exits=2)
        assert site.rows("id") == [(1,)]
        Handler.extra = 0
        site.run(3)
        server.shutdown()
    site.run(3)
    assert site.rows("id") == [(2,)]


def test_a_table_its_freshness_and_its_history(tmp_path, db):
    source = {"connection": "db", "table": "crm.firms", "skip_if_fresher_than": "12h"}
    site = Site(tmp_path, source, "history", table=True)
    odd = 'a "%s" (b):c'
    sql(
        "CREATE SCHEMA crm",
        "CREATE TABLE crm.firms (id int, worth numeric, born date, more jsonb, tag uuid, tags text[])",
        """INSERT INTO crm.firms VALUES (1, 1234567890123456789.01, '2020-02-29', '{"a": 1}',
        gen_random_uuid(), '{a}'), (2, 5, null, null, null, null), (3, 1, null, null, null, null)""",
    )
    assert "published" in site.run(1)
    sql(
        "CREATE VIEW worths AS SELECT id, worth FROM items",
        "DELETE FROM crm.firms WHERE id = 3",
        "UPDATE crm.firms SET worth = 5.125 WHERE id = 2",
        'ALTER TABLE crm.firms ADD "a ""%s"" (b)\\:c" text DEFAULT \'new\'',
        "INSERT INTO crm.firms (id) VALUES (4)",
    )
    assert "fresh enough" in site.run(2)
    Site(tmp_path, source | {"skip_if_fresher_than": "0s"}, "history", table=True).run(3)
    assert site.rows("_delivery", "id", "_change") == [
        *((1, n, "created") for n in (1, 2, 3)),
        (2, 2, "updated"),
        (2, 3, "deleted"),
        (2, 4, "created"),
    ]
    first = (1, Decimal("1234567890123456789.01"), date(2020, 2, 29), '{"a": 1}', ["a"], "new")
    assert site.rows("id", "worth", "born", "more", "tags", odd)[0] == first
    before = site.content(timed=True)
    sql("DROP VIEW worths", "DROP TABLE items, crm.firms")
    site.command("rebuild")
    assert site.content(timed=True) == before


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
def test_a_table_by_period(tmp_path, db, monkeypatch, database):
    if database == "sqlite":
        monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/db")
    source = {"connection": "db", "table": "sales", "time_column": "at"}
    site, now = Site(tmp_path, source, "append", table=True), date.today().year + 1
    sql(
        "CREATE TABLE sales (id int, at timestamp)",
        "INSERT INTO sales VALUES (1, '2024-01-01 23:59:59'), (2, '2024-01-02')",
    )
    for n in (3, 2, 1, 2):
        site.run(n)
    assert "overlaps" in site.command("run", "--period", "2024-01", exits=2)
    site.command("run", "--period", now)
    sql(f"INSERT INTO sales VALUES (3, '{now}-05-05')")
    site.command("run", "--period", now)  # it had not ended, so it is read again
    assert site.rows("id", "_period") == [(1, "2024-01-01"), (2, "2024-01-02"), (3, str(now))]


def deliveries(random):
    """Whole tables, in which rows and columns come and go, and a column changes its type."""
    rows = {}
    for _ in range(4):
        for key in random.sample(range(6), 3):
            values = {"v": random.choice([1, 2, 2.5, None]), "w": random.choice(["a", "b", None])}
            rows[key] = {"id": key} | values if random.random() < 0.75 else None
        names = random.choice([["id", "v"], ["id", "v", "w"], ["w", "id", "v"]])
        yield names, [{name: row[name] for name in names} for row in rows.values() if row]


@pytest.mark.parametrize("seed", range(9))
def test_any_order_of_runs_and_a_rebuild_give_the_same_data(tmp_path, request, seed):
    random, mode = Random(seed), ["history", "append", "history", "replace"][seed % 4]
    if table := seed > 4:
        request.getfixturevalue("db")
    tables = dict(enumerate(deliveries(random), 1))
    shuffled = random.sample([*tables, random.randint(1, 4)], 5)
    contents = []
    for name, order in (("in order", tables), ("shuffled [1]", shuffled)):
        site = Site(tmp_path / name, mode=mode, table=table, more=total("append"))
        site.write("total.sql", "SELECT count(*) AS n FROM items")
        if table:
            sql("DROP TABLE IF EXISTS items")
        for n, (names, rows) in tables.items():
            text = pd.DataFrame(rows, columns=names, dtype=object).to_csv(index=False)
            site.write(f"landing/2024-01-0{n}.csv", text)
        for n in order:
            site.run(n)
        contents.append((site.content(), site.content("total")))
    assert contents[0] == contents[1]
    before = site.content(timed=True), site.content("total")
    for folder in (site.folder / "landing", site.folder / "ready", site.kept() / "archive"):
        shutil.rmtree(folder)
    site.command("rebuild")
    assert (site.content(timed=True), site.content("total")) == before
    if mode != "history":
        expected = [row for _, rows in tables.values() for row in rows]
        expected = expected if mode == "append" else tables[4][1]
        assert sorted(site.rows("id", "v"), key=hash) == sorted(
            ((row["id"], row["v"]) for row in expected), key=hash
        )
        return
    [query] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/pipelines.md").read_text(), re.S)
    query, changes = query.replace("companies", "items"), site.rows("id", "_delivery")
    for n, (names, rows) in tables.items():
        asked = f"SELECT {', '.join(names)} FROM ({query.replace('<= 3', f'<= {n}')}) AS q"
        if table:
            found = sql(asked)
        else:
            with duckdb.connect() as reader:
                reader.register("items", parquet.read_table(site.folder / "ready/items"))
                found = reader.execute(asked).fetchall()
        assert set(map(tuple, found)) == {tuple(row.values()) for row in rows}
        site.command("export", "items", tmp_path / "out.parquet", "--delivery", n)
        assert parquet.read_table(tmp_path / "out.parquet").to_pylist() == rows
        unchanged = [row for row in rows if n > 1 and row in tables[n - 1][1]]
        assert not {(row["id"], n) for row in unchanged}.intersection(changes)


def test_a_backfill_reaches_later_periods_of_derived_datasets(tmp_path):
    rates = {"from": {"files": "rates/*.csv"}, "to": {"parquet": "ready/rates"}}
    last = {"from": {"datasets": "total", "pandas": "t.py:f"}, "to": {"parquet": "ready/last"}}
    site = Site(tmp_path, more={"rates": rates, "last": last} | total(inputs=["items", "rates"]))
    site.write("total.sql", "SELECT id * rate AS n FROM items, rates")
    site.write("t.py", "def f(total): return total + 1")
    site.write("rates/2024-01-01.csv", "rate\n10\n")
    site.run(1, "id\n1\n")
    site.run(3, "id\n2\n")
    site.write("rates/2024-01-02.csv", "rate\n100\n")
    site.run(2)
    assert site.rows("n", name="last") == [(201,)]


# Reads a number and a command line, and runs it in a child that is killed at that change on disk
# or in the target's database. Forking saves the imports.
KILLER = """
import json, os, signal, sys
import pandas, psycopg, pyarrow.dataset, sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sidecheck.cli import app
from sidecheck.pipelines import running

def tick():
    global left
    if not (left := left - 1):
        os.kill(os.getpid(), signal.SIGKILL)

def on_disk(event, arguments):
    if event == "os.rename" or (event == "os.remove" and "pending" in str(arguments[0])):
        tick()

def in_database(db, statement="COMMIT"):
    if statement.startswith(("ALTER", "DELETE", "INSERT", "COMMIT")):
        if db.dialect.name == "postgresql" or statement.startswith("INSERT INTO reports"):
            tick()

for line in sys.stdin:
    left, *words = json.loads(line)
    if not (child := os.fork()):
        os.dup2(2, 1)
        sys.addaudithook(on_disk)
        sa.event.listen(sa.Engine, "before_cursor_execute", lambda d, c, s, *_: in_database(d, s))
        sa.event.listen(sa.Engine, "commit", in_database)
        os._exit(app(words, standalone_mode=False) or 0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(scope="module")
def killer(postgres_server):
    import psycopg

    with psycopg.connect(
        postgres_server.replace("+psycopg", "") + "/postgres", autocommit=True
    ) as db:
        db.execute("CREATE DATABASE killed")
    url = f"{postgres_server}/killed"
    settings = {k: v for k, v in os.environ.items() if k != "SIDECHECK_STORE"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", KILLER]
    with subprocess.Popen(command, env=settings | {"SIDECHECK_CONN_DB": url}, **pipes) as process:

        def kill(at, site, verb, *words):
            place = [site.folder / "p.yaml", "--project", site.folder]
            line = json.dumps([at, "pipeline", verb, *map(str, place), *words])
            print(line, file=process.stdin, flush=True)
            code = int(process.stdout.readline())
            assert code in (0, -9)
            return code == -9

        kill.url = url
        yield kill


@pytest.mark.parametrize(
    ("mode", "table", "verb"),
    [
        ("replace", False, "run"),
        ("append", False, "run"),
        ("history", True, "run"),
        ("history", False, "rebuild"),
    ],
)
def test_a_kill_at_any_point_loses_and_doubles_nothing(
    tmp_path, killer, monkeypatch, mode, table, verb
):
    monkeypatch.setenv("SIDECHECK_CONN_DB", killer.url)
    start, folder = Site(tmp_path / "start", mode=mode, table=table), tmp_path / "work"
    start.run(1, "id,v\n1,a\n2,b\n")
    start.write("landing/items.csv", "id,v\n2,c\n3,d\n" if mode == "append" else "id,v,w\n2,c,x\n")
    words = ["--period", "2024-01-02"] * (verb == "run")
    if verb == "rebuild":
        start.run(2)
        Site(start.folder, mode=mode, rename={"v": "value"})
    old, seen, ends = start.content(), [], []
    if table:
        sql("CREATE TABLE start AS TABLE items")
    for at in count(1):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start.folder, folder)
        site = Site(folder, mode=mode, table=table, rename={"v": "value"} if not words else {})
        if table:
            sql("DROP TABLE items", "CREATE TABLE items AS TABLE start")
        if not killer(at, site, verb, *words):
            break
        seen.append(site.content())
        if (site.kept() / "raw/2024-01-02/1").exists():
            shutil.rmtree(folder / "landing")
        site.command(verb, *words)
        ends.append(site.content())
    new = site.content()
    assert old != new
    assert len(ends) > 10
    assert ends == [new] * len(ends)
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    assert (seen[0], seen[-1]) == (old, new)


def test_the_next_period_finishes_what_a_kill_left(tmp_path, killer):
    site = Site(tmp_path, mode="history")
    site.run(1, "id\n1\n")
    site.write("landing/items.csv", "id\n2\n")
    assert any(
        killer(at, site, "run", "--period", "2024-01-02")
        and (site.kept() / "archive/2024-01-02.parquet").exists()
        for at in range(5, 15)
    )
    assert site.rows("id") == [(1,)]
    site.run(3, "id\n2\n3\n")
    assert site.rows("_delivery", "id") == [(1, 1), (2, 1), (2, 2), (3, 3)]


ON_AIRFLOW = """
import json, sys, pendulum
from pathlib import Path
from airflow.sdk import DAG
before = set(sys.modules)
import declared
loaded = set(sys.modules) - before
from airflow.utils.db import initdb
initdb()
found = {"loaded": sorted(loaded), "dags": {d.dag_id: d.description for d in declared.dags}}
dag = declared.dags[-1]
for day, text in enumerate(sys.argv[1:], 1):
    if text:
        Path("pipelines/landing/student.csv").write_text(text)
    run = dag.test(logical_date=pendulum.datetime(2024, 1, day))
    found[day] = {"run": run.state} | {ti.task_id: ti.state for ti in run.get_task_instances()}
Path("found.json").write_text(json.dumps(found))
"""


def test_the_example_on_airflow(tmp_path, postgres, monkeypatch):
    shutil.copytree(
        ROOT / "pipelines", tmp_path / "pipelines", ignore=shutil.ignore_patterns("ready")
    )
    site, file = Site(tmp_path), tmp_path / "pipelines/university.yaml"
    site.write("pipelines/bad.yaml", "pipeline: bad\ndatasets: {a: {form: 1}}\n")
    file.write_text(
        file.read_text().replace("parquet: ready/programme", "connection: db, table: t")
    )
    site.write(
        "dags/declared.py",
        "# An Airflow DAG file\nfrom sidecheck.pipelines import pipeline_dags\n"
        f"dags = pipeline_dags({str(file.parent)!r}, project={str(tmp_path)!r})\n",
    )
    header = "student_id,student_name,major\n"
    first = pd.read_csv(tmp_path / "pipelines/landing/student.csv").drop_duplicates("student_id")
    DataContract("student", first.rename(columns={"student_name": "first_name"})).save(tmp_path)
    settings = {k: v for k, v in os.environ.items() if not k.startswith("AIRFLOW")} | {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_DB": postgres.replace("postgresql+psycopg", "postgres"),
        "PYTHONPATH": str(tmp_path / "dags"),
    }
    days = ["", f"new,{header}x,1,Student A,Art\nx,2,Student B,Art\n", f"{header},Student A,Art\n"]
    command = [sys.executable, "-c", ON_AIRFLOW, *days]
    ended = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-6000:] + ended.stderr[-3000:]
    found = json.loads((tmp_path / "found.json").read_text())
    assert {"pandas", "numpy", "pyarrow", "duckdb", "sqlalchemy"}.isdisjoint(found["loaded"])
    assert list(found["dags"]) == ["broken_bad.yaml", "university"]
    assert 'line 2: unknown setting "form"' in found["dags"]["broken_bad.yaml"]
    shown = ["run", "student.gate", "programme.publish", "enrollment_summary.publish"]
    assert [[found[day][task] for task in shown] for day in "123"] == [
        ["success", "success", "success", "success"],
        ["success", "success", "skipped", "success"],
        ["failed", "failed", "skipped", "upstream_failed"],
    ]
    assert found["2"]["student.watch"] == "failed"
    summary = pd.read_parquet(tmp_path / "pipelines/ready/enrollment_summary")
    assert summary[["programme", "students"]].to_numpy().tolist() == [["Bachelor", 2]]
    monkeypatch.setenv("SIDECHECK_CONN_DB", postgres)
    assert sql("SELECT title FROM t ORDER BY 1") == [("Bachelor",), ("Master",)]
    assert lineage.delivered(Store(tmp_path), "enrollment_summary")[0].origin.dag == "university"
