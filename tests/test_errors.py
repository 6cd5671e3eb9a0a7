"""No secret is printed or stored, however its source is spelled, and other text stays readable."""

import random
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from programs import free_port
from sidecheck.cli import app
from sidecheck.errors import SidecheckError, first_line, mask
from sidecheck.sources.sql import database_url, parse

MARK = "zqx"  # in every piece of every password
SIGNS = [*" @/#?:'\"\\&;%+!*,.()[]{}", "%40", "%2F", ": ", "", "é"]
SCHEMES = [
    *("postgresql://", "postgresql-psycopg://", "postgresql+psycopg3://", "postgress://"),
    *("postgresql:/", "postgresql:///", "postgresql//", "postgresql:", "postgresql:\\\\"),
    *("jdbc:postgresql://", " postgresql://", "://", "//", ""),
]


def passwords(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        pieces = [f"{MARK}{n}{rng.choice(SIGNS)}" for n in range(rng.randint(1, 4))]
        yield rng.choice(["", "", "12", "#", "@"]) + "".join(pieces)


def spellings(password, port):
    place = f"127.0.0.1:{port}"
    libpq = password.replace("\\", "\\\\").replace("'", "\\'")
    odbc = f"Server={place};PWD={{{password.replace('}', '}}')}}};UID=reader"
    return [
        *(f"{scheme}reader:{password}@{place}/shop" for scheme in SCHEMES),
        f"postgresql://reader:{quote(password, safe='')}@{place}/shop",
        f"postgresql://{place}/shop?user=reader&password={password}",
        f"host=127.0.0.1 port={port} password='{libpq}' dbname=shop",
        f"host=127.0.0.1 port={port} password = '{libpq}'",
        f"jdbc:sqlserver://{place};user=reader;password={password};encrypt=true",
        odbc,
        f"mssql+pyodbc:///?odbc_connect={quote(odbc)}",
    ]


def test_no_spelling_of_a_password_survives_in_a_message():
    for password in passwords(300, seed=0):
        for source in spellings(password, 5432):
            masked = mask(f"No file at {source}#orders.")
            assert MARK not in masked, source
            assert mask(masked) == masked


def test_no_piece_of_a_password_is_taken_for_the_place_to_connect_to():
    read = 0
    for password in passwords(500, seed=1):
        for text in spellings(password, 5432):
            try:
                source = parse(f"{text}#orders")
                url = source and source.url
            except SidecheckError:
                continue
            if url:
                read += 1
                assert url.host == "127.0.0.1" or "odbc_connect" in url.query, text
                assert MARK not in repr(source), text
    assert read > 1000


@pytest.mark.parametrize("password", ["one two", "a/b#c?d", "it's", "a%40b"])
def test_a_password_that_can_be_read_one_way_only_is_used(password):
    source = parse(f"postgresql://me@corp:{password}@db/shop#orders:@timestamp")
    assert (source.url.password, source.url.host) == (password.replace("%40", "@"), "db")
    assert (source.table, source.time_column) == ("orders", "@timestamp")


def test_an_unescaped_at_sign_is_refused_with_the_way_out():
    with pytest.raises(SidecheckError, match="%40"):
        database_url("postgresql://me:one@two/x@db/shop")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("pg://me:a b@db/shop#t: refused", "pg://me:***@db/shop#t: refused"),
        ("pg://me:ab@db/x#select '@'", "pg://me:***@db/x#select '@'"),
        ("pg://me:ab127.0.0.1/shop", "pg://me:***/shop"),
        ("pg://me:a b127.0.0.1/shop", "pg://me:***/shop"),
        ("No file at me:a b@db.", "No file at me:***@db."),
        ("me:ab@db", "me:***@db"),
        ("scott/tiger@db:1521/shop", "scott/***@db:1521/shop"),
        ("host=db password='one two' user=me", "host=db password=*** user=me"),
        ("Pwd=one two;User Id=me", "Pwd=***;User Id=me"),
        ("https://h/a.csv?X-Amz-Signature=ab&x=1", "https://h/a.csv?X-Amz-Signature=***&x=1"),
        ("https://h/a.csv?sv=1&sig=a%2Bb", "https://h/a.csv?sv=1&sig=***"),
        ("https://h/a.csv?api_key=ab", "https://h/a.csv?api_key=***"),
        ("https://ghp_ab@h/a.csv", "https://***@h/a.csv"),
        ("AccountName=a;AccountKey=ab/c==;x=1", "AccountName=a;AccountKey=***;x=1"),
        ("{'password': 'a b', 'user': 'me'}", "{'password': ***, 'user': 'me'}"),
    ],
)
def test_only_the_secret_is_masked(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "No file at /data/2024-02-08T14:00/ana@example.org/orders.csv.",
        "No file at exports/a:b@2x.csv.",
        r"No file at C:\Users\ana@corp\orders.csv.",
        "Cannot read sqlite:///C:/Users/ana@corp/shop.db#orders:at: there is no such file.",
        "Cannot read abfs://lake@account.dfs.core.windows.net/key=1/a.csv: not found",
        "Cannot read http://127.0.0.1:8080/a.csv: ask ana@example.org",
        "Cannot read s3://lake: ask ana@example.org",
        "Cannot read postgresql://me@db:5432/shop#orders:at: no role ana@corp",
        "Cannot read postgresql://[::1]:5432/shop#orders",
        'Cannot read postgresql://me:***@db/shop#orders: no role "ana@corp"',
        "rules.py:paid_orders failed at 14:00 for ana@example.org",
        "Cannot fetch https://example.org/rates?code=USD: timed out",
        'password: unknown rule "nul_share"',
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert mask(text) == text


def test_a_piece_of_a_password_that_a_library_quotes_is_masked():
    error = ValueError("Port could not be cast to integer value as 'one'")
    assert first_line(error, "ftp://me:One/two@files/a.csv").endswith("value as '***'")


def test_the_command_prints_and_stores_no_password(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/orders.yaml").write_text("name: orders\ntable:\n  rows: {min: 1}\n")
    (tmp_path / "a.csv").write_text("id\n1\n")
    rng, port = random.Random(2), free_port()
    for password in passwords(12, seed=2):
        source, store = rng.sample(spellings(password, port), 2)
        for words, environment in [
            (["orders", f"{source}#orders"], {}),
            ([f"{source}#orders", "orders"], {}),
            (["orders", "a.csv", *source.split(" ")], {}),
            (["orders", "a.csv"], {"SIDECHECK_STORE": store}),
        ]:
            arguments = ["validate", *words, "--period", "2024-02-08"]
            done = CliRunner().invoke(app, arguments, env=environment)
            assert done.exit_code == 2, done.output
            assert MARK not in done.output, words
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if MARK.encode() in path.read_bytes()] == []
