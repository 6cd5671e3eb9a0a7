"""What a table's owner has added survives every run."""

import pytest

from pipeline_site import FILES, Site, sql


@pytest.fixture(params=["postgres", "sqlite"])
def database(request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/db"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres")
    monkeypatch.setenv("SIDECHECK_CONN_DB", url)
    return request.param


def indexes(database):
    if database == "sqlite":
        return sql("SELECT name FROM sqlite_master WHERE type = 'index'")
    return sql("SELECT indexname FROM pg_indexes WHERE tablename = 'items'")


@pytest.mark.parametrize(
    ("mode", "key"), [("replace", ["id"]), ("replace", []), ("append", []), ("history", ["id"])]
)
def test_indexes_and_columns_with_their_values(tmp_path, database, mode, key):
    site = Site(tmp_path, mode=mode, table=True, key=key)
    site.run(1, "id,v,w\n1,10,a\n2,20,b\n3,30,\n")
    sql(
        "CREATE INDEX mine ON items (v, w)",
        "ALTER TABLE items ADD note text",
        "UPDATE items SET note = 'checked' WHERE id = 1",
    )
    site.run(2, "id,v,w,new\n1,10,a,x\n2,20.5,b,y\n4,1.5,,z\n")
    assert {(2, 20.5, "y"), (4, 1.5, "z")} <= set(site.rows("id", "v", "new"))
    site.command("rebuild")
    assert [row for row in site.rows("id", "note") if row[1]] == [(1, "checked")]
    assert len(site.records()) == {"replace": 3, "append": 6, "history": 6}[mode]
    site.run(3, "id,v\n1,10\n")
    assert indexes(database) == [("mine",)]
    assert ("new" in site.records()[0]) == (mode != "replace")


def test_a_change_to_text_keeps_zeros_and_indexes(tmp_path, database):
    Site(tmp_path, table=True).run(1, "id,zip\n1,53111\n")
    sql("CREATE INDEX mine ON items (zip)")
    site = Site(tmp_path, FILES | {"types": {"zip": "text"}}, table=True)
    site.run(2, "id,zip\n1,01067\n")
    assert site.rows("zip") == [("01067",)]
    assert indexes(database) == [("mine",)]


def test_an_owners_column_is_not_written_over(tmp_path, database):
    site = Site(tmp_path, table=True)
    site.run(1, "id\n1\n")
    sql("ALTER TABLE items ADD note text DEFAULT 'mine'")
    assert '"note" of its own' in site.run(2, "id,note\n1,theirs\n", exits=1)
    assert site.rows("note") == [("mine",)]


@pytest.mark.parametrize("mode", ["append", "history"])
def test_a_batch_that_breaks_a_constraint_is_owed_and_jams_nothing(tmp_path, database, mode):
    site = Site(tmp_path, mode=mode, table=True)
    site.run(1, "id,v\n1,a\n")
    sql("CREATE UNIQUE INDEX mine ON items (v, _period)")
    site.run(2, "id,v\n1,b\n2,b\n", exits=2)
    assert "2024-01-02 is still owed" in site.run(3, exits=2)
    site.run(4, "id,v\n1,c\n", exits=None)
    assert site.rows("v") == [("a",), ("c",)]
    sql("DROP INDEX mine")
    site.run(5)
    assert site.rows("v", "_period").count(("b", "2024-01-02")) == 2


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_foreign_keys_checks_and_grants(tmp_path, database):
    site = Site(tmp_path, table=True)
    site.run(1, "id,v,w\n1,10,a\n2,20,b\n")
    sql(
        "ALTER TABLE items ADD PRIMARY KEY (id), ADD CONSTRAINT positive CHECK (v > 0)",
        "CREATE TABLE notes (id bigint REFERENCES items ON DELETE CASCADE)",
        "INSERT INTO notes VALUES (1)",
        "GRANT SELECT (v, w) ON items TO PUBLIC",
    )
    site.run(2, "id,v\n1,1.5\n3,2.5\n")
    assert site.rows("id", "v", "w") == [(1, 1.5, None), (3, 2.5, None)]
    assert sql("SELECT id FROM notes") == [(1,)]
    granted = (
        "SELECT column_name FROM information_schema.column_privileges WHERE grantee = 'PUBLIC'"
    )
    assert sorted(sql(f"{granted} AND table_name = 'items'")) == [("v",), ("w",)]
    assert "positive" in site.run(3, "id,v\n1,-1\n", exits=2)


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
@pytest.mark.parametrize("mode", ["append", "history"])
@pytest.mark.parametrize(
    "change", ["id TYPE numeric(9, 2)", "n TYPE numeric(9, 2)", "v TYPE bigint"]
)
def test_a_column_that_the_owner_has_retyped_gets_all_its_values_back(
    tmp_path, database, mode, change
):
    site = Site(tmp_path, mode=mode, table=True)
    site.run(1, "id,n,v\n1,10,1.25\n")
    sql(f"ALTER TABLE items ALTER {change}, ADD note text", "UPDATE items SET note = 'mine'")
    site.run(2, "id,n,v\n1,20,2.25\n")
    assert site.rows("id", "n", "v", "note") == [(1, 10, 1.25, "mine"), (1, 20, 2.25, None)]
