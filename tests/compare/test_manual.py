"""The commands of docs/compare.md run on PostgreSQL, and print what the page shows."""

import re
import shlex

import pandas as pd
from typer.testing import CliRunner

from programs import ROOT
from sidecheck.cli import app
from warehouse import on, orders_of, sidecheck, until, write_contract


@on("postgres")
def test_the_commands_of_the_page(database):
    database.open_shop(24)
    database.sql(
        "CREATE SCHEMA pr_42",
        "GRANT USAGE ON SCHEMA pr_42 TO PUBLIC",
        "CREATE TABLE pr_42.orders AS SELECT * FROM orders",
        "UPDATE pr_42.orders SET amount = amount * 1.19 WHERE ordered_at >= '2024-01-22'",
        "DELETE FROM pr_42.orders WHERE store = 'Kiel' AND ordered_at < '2024-01-03'",
        "CREATE VIEW pr_42.recent_orders AS SELECT * FROM orders WHERE ordered_at >= '2024-01-22'",
    )
    sidecheck(f"discover shop --schema public --match orders {until(20)}")
    write_contract("revenue", "parents: [orders]\nexposures: [{name: board, type: dashboard}]")
    rows = pd.concat(map(orders_of, range(2)))
    rows.to_csv("old.csv", index=False)
    rows.to_parquet("new.parquet")

    page, said = (ROOT / "docs/compare.md").read_text(), []
    for block in re.findall(r"```sh\n(.*?)```", page, re.S):
        for line in block.splitlines():
            command, _, code = line.partition("  # exits ")
            result = CliRunner().invoke(app, shlex.split(command)[1:])
            assert result.exit_code == int(code or 0), (line, result.output)
            said.append(result.output)
    assert f"```\n{said[0]}```" in page, said[0]
