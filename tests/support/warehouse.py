"""A small shop's database on each kind of server, and the command line to point at it."""

import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from shop import START, day, orders
from sidecheck.cli import app
from sidecheck.store import Store, batches

KINDS = ["postgres", "mariadb", "sqlite", "duckdb"]


@dataclass
class Database:
    kind: str
    owner: str  # a URL that may write

    def sql(self, *statements):
        if self.kind == "duckdb":
            with duckdb.connect(self.owner.removeprefix("duckdb:///")) as db:
                list(map(db.execute, statements))
            return
        with sa.create_engine(self.owner, poolclass=sa.NullPool).begin() as db:
            for statement in statements:
                db.exec_driver_sql(statement, execution_options={"no_parameters": True})
            if self.kind == "postgres":  # else its counters of writes come a moment later
                db.exec_driver_sql("SELECT pg_stat_force_next_flush()")

    def insert(self, table, frame):
        def literal(value):
            return "NULL" if pd.isna(value) else repr(str(value))

        rows = (f"({', '.join(map(literal, row))})" for row in frame.itertuples(index=False))
        self.sql(f"INSERT INTO {table} VALUES {', '.join(rows)}")

    def add_orders(self, *days):
        self.insert("orders", pd.concat(map(orders_of, days)))

    def open_shop(self, days):
        time = "DATETIME" if self.kind == "mariadb" else "TIMESTAMP"
        self.sql(
            f"CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), created_at {time})",
            f"CREATE TABLE orders (order_no VARCHAR(20) PRIMARY KEY, shipped_at {time}, "
            f"ordered_at {time}, store VARCHAR(20), amount DECIMAL(10, 2), buyer INT)",
        )
        self.insert("customers", customers(300))
        self.add_orders(*range(days))


def customers(count):
    ids = pd.RangeIndex(1, count + 1)
    created = START + pd.to_timedelta(ids * 31 % 301, unit="h")
    return pd.DataFrame({"id": ids, "name": [f"Firm {n}" for n in ids], "created_at": created})


def orders_of(n):
    frame = orders(n, 80)
    buyers = frame.buyer.str.extract(r"(\d+)")[0].astype(int) % 300 + 1
    return frame[["order_no", "shipped_at", "ordered_at", "store", "amount"]].assign(buyer=buyers)


def _on_server(kind, url):
    """The owner's URL, and that of a role that may only read."""
    owner, role = Database(kind, url), f"r{uuid.uuid4().hex[:12]}"
    place = sa.make_url(url)
    if kind == "postgres":
        grant = f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {role}"
        owner.sql(f"CREATE ROLE {role} LOGIN", grant)
    else:
        user = f"{role}@'127.0.0.1'"
        owner.sql(
            f"CREATE USER {user} IDENTIFIED BY 'hunter22'",
            f"GRANT SELECT ON {place.database}.* TO {user}",
        )
    reader = place.set(drivername=place.get_backend_name(), username=role, password="hunter22")
    return owner, reader.render_as_string(hide_password=False)


@pytest.fixture
def database(request, tmp_path, monkeypatch):
    """Empty, as the connection `shop`. SQLite, unless the test is marked with `on`."""
    kind = getattr(request, "param", "sqlite")
    if kind in ("postgres", "mariadb"):
        found, reader = _on_server(kind, request.getfixturevalue(kind))
    else:
        reader = f"{kind}:///{tmp_path}/shop.{kind}"
        found = Database(kind, reader)
    monkeypatch.setenv("SIDECHECK_CONN_SHOP", reader)
    monkeypatch.chdir(tmp_path)
    return found


def on(*kinds):
    return pytest.mark.parametrize("database", kinds or KINDS, indirect=True)


def sidecheck(line, code=0):
    """In this process, so with one worker."""
    words = line.split()
    one = ["--workers", "1"] * (words[0] in ("run", "discover") and "--workers" not in words)
    result = CliRunner().invoke(app, [*words, *one])
    assert result.exit_code == code, result.output
    return result.output


def write_contract(name, text):
    Path("contracts").mkdir(exist_ok=True)
    Path(f"contracts/{name}.yaml").write_text(f"name: {name}\nevery: day\n{text}", encoding="utf-8")


def statuses(name):
    """Of the newest attempt at each period, by the day's number."""
    return {(a.period.start - START).days: a.status for a in batches.of(Store(), name)}


def recorded():
    with closing(sqlite3.connect(".sidecheck/reports.db")) as db:
        return db.execute("SELECT contract, period FROM sidecheck_reports ORDER BY id").fetchall()


def until(n):
    return f"--until {day(n)}"
