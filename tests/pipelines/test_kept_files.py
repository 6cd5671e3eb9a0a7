"""Pipeline folders over time: pruned, and written by an earlier release."""

import tarfile
from datetime import datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pipeline_site import FILES, Site, sql
from sidecheck.cli import app


def prune(site, *words):
    command = ["prune", "--keep-days", "30", "--project", str(site.folder), *words]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0, result.output
    return result.output


def raw_periods(site):
    return sorted(path.parts[-4] for path in site.kept().glob("raw/*/*/files/*"))


def test_raw_deliveries_are_pruned_when_asked(tmp_path):
    site = Site(tmp_path, mode="append", transform={"sql": "t.sql"})
    site.write("t.sql", "FROM items")
    for day in (1, 2, 3):
        site.run(day, f"id,v\n{day},a\n")
    site.run(4, "id,v\n,a\n", exits=1)
    prune(site)
    assert "would remove 2 raw deliveries" in prune(site, "--raw", "--dry-run")
    assert len(raw_periods(site)) == 4
    assert "2024-01-01 to 2024-01-02 can no longer be rebuilt" in prune(site, "--raw")
    assert raw_periods(site) == ["2024-01-03", "2024-01-04"]  # the newest, and the one that is owed
    assert "pruned" in site.run(1)
    site.write("t.sql", "SELECT id * 10 AS id, v FROM items")
    assert "left as published: 2024-01-01 and 2024-01-02" in site.command("rebuild")
    assert site.rows("id") == [(1,), (2,), (30,)]
    (tmp_path / "landing/items.csv").unlink()
    site.write("landing/late.csv", "id,v\n9,a\n")
    assert "would be lost" in site.run(1, None, "--fetch-again", exits=2)


def test_a_pruned_dataset_can_still_be_given_text(tmp_path):
    site = Site(tmp_path, mode="append")
    site.run(1, "id,v\n1,1\n")
    site.run(2, "id,v\n2,2\n")
    prune(site, "--raw")
    site.run(3, "id,v\n3,03\n", exits=1)
    Site(tmp_path, FILES | {"types": {"v": "text"}}, "append").command("rebuild")
    assert site.rows("v") == [("03",), ("1",), ("2",)]


@pytest.fixture
def old(tmp_path, monkeypatch):
    """Two days of id;sold;price;phone, with rows such as 1;14.03.2023;1,5;+491."""
    site = Site(tmp_path)
    with tarfile.open(Path(__file__).with_name("written_by_0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("SIDECHECK_CONN_DB", f"sqlite:///{tmp_path}/shop.db")
    return site


def test_a_folder_of_the_first_release_goes_on(old):
    assert old.run(3).count("skipped") == 4
    sql("ALTER TABLE changes ADD note text DEFAULT 'mine'")
    old.run(4, "id;sold;price;phone\n", exits=1)
    old.run(4, "id;sold;price;phone\n3;16.03.2023;4,5;493\n", "--fetch-again")
    assert old.rows("_period", "sold", "price")[::4] == [
        ("2024-01-01", datetime(2023, 3, 14), 1.5),
        ("2024-01-04", datetime(2023, 3, 16), 4.5),
    ]
    assert old.rows("id", "year", "twice", name="latest") == [(3, 2023, 9.0)]
    assert old.rows("price", name="total") == [(12.5,)]
    changes = sql("SELECT id, _change, note FROM changes WHERE _delivery = 3 ORDER BY id")
    assert changes == [(2, "deleted", "mine"), (3, "updated", "mine")]


def test_what_the_first_release_changed_is_mended_by_a_rebuild(old):
    assert "types: {phone: text}" in old.run(
        3, "id;sold;price;phone\n4;17.03.2023;4;+494\n", exits=1
    )
    file = old.folder / "p.yaml"
    file.write_text(file.read_text().replace('.csv"}', '.csv", types: {phone: text}}'))
    old.command("rebuild")
    assert old.rows("phone") == [("+491",), ("+492",), ("+492",), ("+493",), ("+494",)]
    assert sql("SELECT phone FROM changes WHERE id = 1") == [("+491",), ("+491",)]
