"""A declared pipeline in a folder, driven from the command line."""

import json
import os

import sqlalchemy as sa
from pyarrow import parquet
from typer.testing import CliRunner

from sidecheck.cli import app

FILES = {"files": "landing/*.csv"}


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
        (self.folder / name).write_text(text, newline="")

    def command(self, verb, *words, exits=0):
        file = str(self.folder / "p.yaml")
        result = CliRunner().invoke(
            app, ["pipeline", verb, file, *map(str, words), "--project", str(self.folder)]
        )
        assert exits in (result.exit_code, None), result.output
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


def total(mode="replace", inputs=("items",)):
    source = {"datasets": list(inputs), "sql": "total.sql"}
    return {"total": {"from": source, "to": {"parquet": "ready/total", "mode": mode}}}
