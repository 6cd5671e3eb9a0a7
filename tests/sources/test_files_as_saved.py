"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import io
import json
import subprocess
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from programs import shared_data
from sidecheck import DataContract, SidecheckError, periods
from sidecheck.engines import open_batch, profile
from sidecheck.engines.locations import RowSearch, locate
from sidecheck.measures import measure
from sidecheck.sources import ReadOptions

CLEAN = """id,zip,full name,price,day
1,01067,Zoë,1234.5,2024-03-04
2,20095,"Sá, Jo",-2.25,2024-03-14
3,80331,NA,,2024-03-15
"""
TYPES = {
    "id": "integer",
    "zip": "text",
    "full name": "text",
    "price": "decimal",
    "day": "timestamp",
}
VALUES = {
    "id": [1, 2, 3],
    "zip": ["01067", "20095", "80331"],
    "full name": ["Zoë", "Sá, Jo", "NA"],
    "price": [1234.5, -2.25, None],
    "day": [datetime(2024, 3, day) for day in (4, 14, 15)],
}
SEMICOLONS = CLEAN.replace(",", ";").replace('"Sá; Jo"', "Sá, Jo")


def dated(form):
    text = CLEAN
    for day in VALUES["day"]:
        text = text.replace(f"{day:%Y-%m-%d}", day.strftime(form))
    return text


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "a space after each comma": CLEAN.replace(",", ", ").replace("Sá,  Jo", "Sá, Jo"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped by points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "grouped by spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "grouped by commas": CLEAN.replace("1234.5", '"1,234.5"').replace("-2.", "\u22122."),
    "a word for missing": CLEAN.replace("NA,,", "NA,n/a,"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows code page": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "title": "Orders, March\n\n" + CLEAN,
    "title from a spreadsheet": "Orders, March;;;;\n;;;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS.replace(".", ","),
    "empty rows": CLEAN.replace("\n2", "\n\n  \n2") + ",,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "spaces in the header": CLEAN.replace("id,zip", " id ,zip "),
    **{
        f"dates as {form}": dated(form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%Y", '"%B %d, %Y"')
    },
    "times with AM": dated("%m/%d/%Y %I:%M %p"),
    "times with a zone": dated("%Y-%m-%dT02:00:00+02:00"),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="batch.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def read(path, types=None, period=None, **options):
    with open_batch(path, types, ReadOptions(**options), period=period) as table:
        assert not table.rejected
        assert not any(field.raw for field in table.fields.values())
        aliases = ", ".join(field.alias for field in table.fields.values())
        rows = table.run(f"SELECT {aliases} FROM {table.relation} ORDER BY pos")
        return {name: [row[n] for row in rows] for n, name in enumerate(table.fields)}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("types", [None, TYPES], ids=["at fitting", "with a contract"])
def test_every_form_gives_the_same_table(save, form, types):
    assert read(save(SAVED[form]), types) == VALUES


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(st.lists(st.text('ab ,;|\t"\n\\é#', min_size=1), min_size=2, max_size=2), max_size=6),
    st.lists(st.lists(st.text('ab "\n'), max_size=1), max_size=3),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from([None, {"one": "text", "two": "text", "n": "integer"}]),
)
def test_what_a_csv_writer_wrote_comes_back(save, rows, title, separator, quoting, types):
    text = io.StringIO()
    numbered = ([*row, n] for n, row in enumerate(rows))
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [*title[: len(rows) + 1], ["one", "two", "n"], *numbered]
    )
    one, two = ([row[n] for row in rows] for n in (0, 1))
    assert read(save(text.getvalue()), types) == {"one": one, "two": two, "n": [*range(len(rows))]}


def cities(word):
    return "n,city\n" + "1,Rome\n" * 200_000 + f"2,{word}\n" * 2001


@pytest.mark.parametrize(
    ("encoding", "mark", "word"),
    [("cp1252", "", "São Paulo"), ("utf-16-be", "\ufeff", "Łódź"), ("utf-32", "", "東京都")],
)
def test_long_files_in_other_encodings(save, encoding, mark, word):
    assert set(read(save((mark + cities(word)).encode(encoding)))["city"]) == {"Rome", word}


def column(cells):
    return "n,city\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["Müller", "Straße"],
        ["Besançon", "Orléans", "L’Haÿ-les-Roses"],  # noqa: RUF001
        ["Logroño", "Málaga", "Cádiz", "Gijón", "España"],
        ["Conceição"],
        ["Göteborg", "Tromsø", "Århus"],
        ["£12.50"],
        ["12.50 €"],
        ["5 µg/m³", "21 °C"],
        ["Macy’s"],  # noqa: RUF001
    ],
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_western_text_needs_no_setting(save, cells, encoding):
    assert read(save(column(cells).encode(encoding)))["city"] == cells


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1250", ["Wrocław", "Białystok"]),
        ("cp1250", ["Łódź"]),
        ("cp1250", ["Győr"]),
        ("iso8859-2", ["Częstochowa", "Gdańsk"]),
        ("cp1250", ["Třebíč", "Přerov"]),
        ("cp1250", ["Győr", "Hódmezővásárhely"]),
        ("cp1254", ["Eskişehir", "Muğla"]),
        ("cp1257", ["Panevėžys", "Klaipėda"]),
        ("cp1253", ["Αθήνα"]),
        ("cp850", ["Müller", "Köln"]),
    ],
)
def test_text_that_cp1252_would_garble_is_refused(save, encoding, cells):
    path = save(column(cells).encode(encoding))
    with pytest.raises(SidecheckError, match="Set its encoding"):
        read(path)
    assert read(path, encoding=encoding)["city"] == cells


def test_the_whole_file_decides_its_encoding(save):
    path = save(column(["Kraków", *["Rome"] * 100_000, "Wrocław", "Białystok"]).encode("cp1250"))
    with pytest.raises(SidecheckError, match="Set its encoding"):
        read(path)


def test_utf8_with_a_stray_byte_is_not_read_as_western(save):
    with pytest.raises(SidecheckError, match="Set its encoding"):
        read(save(column(["Málaga", "León"]).encode() + "2,Café\n".encode("cp1252")))


@pytest.mark.parametrize("shift", range(3))
def test_a_character_that_a_chunk_cuts_is_still_utf8(save, monkeypatch, shift):
    monkeypatch.setattr("sidecheck.sources.formats.encoding._CHUNK", 40 + shift)
    cells = ["東京都大田区", "大阪府堺市", "北海道札幌市", "沖縄県那覇市", "Zoë"]
    assert read(save(column(cells)))["city"] == cells


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Нижний Новгород"), ("cp932", "大阪府")])
def test_other_code_pages_need_the_setting(save, encoding, word):
    path = save(cities(word).encode(encoding))
    with pytest.raises(SidecheckError, match="Set its encoding"):
        read(path)
    assert read(path, encoding=encoding)["city"][-1] == word


def test_a_title_and_a_header_that_span_lines(save):
    path = save('"Orders\n\nof March"\n\n"net\nprice",n,k\n1.5,1,a\n2.5,2,b\n')
    assert read(path) == {"net\nprice": [1.5, 2.5], "n": [1, 2], "k": ["a", "b"]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"name": list("abc"), "": [1.5, 2.5, 3.5]}),
        pd.DataFrame({"name": list("abc")}),
        pd.DataFrame({"name": list("abc")}, index=list("xyz")),
        pd.DataFrame([["a", None, None], ["b", "c", 2], ["d", "e", 3]], columns=["name", "", ""]),
        pd.Series([1, 2, 3]),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_pandas_index_costs_no_row(save, frame, line_end):
    table = read(save(frame.to_csv(lineterminator=line_end)))
    assert table["unnamed 1"] == list(frame.index)


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("name,,\na,1,2\nb,3,4\n", None),
        ("Title,,\ncity,street,name\na,b,c\n", None),
        ("name\n1,a\n2,b\n", None),
        ("1,a\n2,b\nn,k\n3,c\n", {"n": "integer", "k": "text"}),
    ],
)
def test_a_line_that_may_be_no_title_needs_the_setting(save, text, types):
    with pytest.raises(SidecheckError, match=r"line 1 may be a title.*header: "):
        read(save(text), types)


def test_another_form_passes_with_a_notice(save, tmp_path):
    contract = DataContract("c", save(CLEAN)).save(tmp_path)
    other = SEMICOLONS.replace(".", ",").replace("full name", "FULL_NAME").encode("cp1252")
    report = contract.validate(save(other), "2024-03", record=False)
    assert report.passed
    (notice,) = (found.message for found in report.notices if found.check == "form")
    for change in ("a semicolon, was a comma", "cp1252, was utf-8", "a comma, was a point", "case"):
        assert change in notice


def test_the_contract_guides_codes_and_numbers(save):
    path = save("code,n,ok\n12,007,yes\n1e3,8,N\n")
    types = {"code": "text", "n": "integer", "ok": "boolean"}
    assert read(path, types) == {"code": ["12", "1e3"], "n": [7, 8], "ok": [True, False]}
    assert read(path)["n"] == ["007", "8"]
    assert read(save(f"id\n{10**19}\n{10**19 + 1}\n")) == {"id": [10**19, 10**19 + 1]}


def test_ambiguous_dates_need_a_setting_or_other_evidence(save):
    path, april = save("day,n\n03/04/2024,1\n"), [datetime(2024, 4, 3)]
    with pytest.raises(SidecheckError, match=r'"day".*March or in April.*dates: day first'):
        read(path)
    assert read(path, dates="day first")["day"] == april
    assert read(path, period=periods.parse("2024-04-03"))["day"] == april
    with pytest.raises(SidecheckError, match="dates: month first"):
        read(path, period=periods.parse("2024"))
    assert read(save("day,due\n03/04/2024,30/04/2024\n"))["day"] == april
    assert read(save("day,n\n04/04/2024,1\n"))["day"] == [datetime(2024, 4, 4)]


def test_ambiguous_numbers_need_a_setting_or_other_evidence(save):
    path = save("v;k\n1,234;a\n")
    with pytest.raises(SidecheckError, match=r'"v".*decimal: comma'):
        read(path)
    assert read(path, decimal="comma")["v"] == [1.234]
    assert read(path, {"v": "integer"})["v"] == [1234]
    assert read(save("v;w\n1.234;0,5\n"))["v"] == [1234]
    assert read(save("v;w\n1.234;5\n"))["v"] == [1.234]


def test_the_last_row_can_change_a_reading(save):
    path = save("a,b,c,d,e\n" + "1,1,01/02/2024,,1\n" * 30_000 + "1.5,01,13/02/2024,7,é\n")
    first_and_last = {name: [values[0], values[-1]] for name, values in read(path).items()}
    assert first_and_last == {
        "a": [1, 1.5],
        "b": ["1", "01"],
        "c": [datetime(2024, 2, 1), datetime(2024, 2, 13)],
        "d": [None, 7],
        "e": ["1", "é"],
    }
    assert read(save(("a,b\n" + "1,x\n" * 400_000 + "2,Zoë\n").encode("cp1252")))["b"][-1] == "Zoë"


def test_ragged_rows_and_unreadable_values_have_their_lines(save, tmp_path):
    good = "".join(f"{n},a\n" for n in range(30_000))
    contract = DataContract("c", save("n,note\n" + good)).save(tmp_path)
    path = save(f'Title\n\nn,note\n1\n2,"two\nlines"\n\n{good}3,a,b\noops,a\n4,"open\n5,a\n')
    found = {f.check: f for f in contract.validate(path, "2024-03", record=False).failures}
    assert "line 4 has 1 field of 2, line 30008 has 3 fields of 2" in found["form"].message
    assert "from line 30010 to 30011 has a stray quote" in found["form"].message
    assert [(row["line"], row["n"]) for row in found["type"].examples] == [(30_009, "oops")]


@pytest.mark.parametrize("cell", ['"a" b', '"a', '"a"b"'])
def test_a_stray_quote_swallows_no_row_unseen(save, cell):
    with open_batch(save(f"n,note\n1,x\n2,{cell}\n3,y\n")) as table:
        assert "line 3" in table.rejected[0]


def unreadable(source, column, **types):
    with open_batch(source, types) as table:
        return locate(table, [RowSearch(measure.unreadable(column), shown=[column])])[
            0
        ].examples, table.rejected


def test_files_of_one_batch_may_differ_in_form(save, tmp_path):
    save("n,k\n1,a\n2,b\n", "a.csv")
    save("K;N\n\nc;3\nd;x\ne\n".encode("utf-16"), "b.csv")
    assert unreadable(tmp_path, "n", n="integer", k="text") == (
        [{"file": "b.csv", "line": 4, "n": "x"}],
        ["line 5 has 1 field of 2 in b.csv"],
    )


def test_settings(save):
    assert read(save('a~b\n"x \\"y\\""~2\n'), separator="~", escape="\\") == {
        "a": ['x "y"'],
        "b": [2],
    }
    assert read(save("x,y\na,b\nŁódź,2\n".encode("cp1250")), header=2, encoding="cp1250")["a"] == [
        "Łódź"
    ]


def test_one_column(save):
    assert read(save('v\n1,5\n""\n\n2,25\n')) == {"v": [1.5, None, 2.25]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", CLEAN.partition("\n")[2], "Is the header missing"),
        ("a.csv", CLEAN.encode("utf-16-le"), "encoding"),
        ("a.csv", '"id,zip\n1,2\n', "line 1.*stray quote"),
        ("a.csv.gz", CLEAN, "gzip"),
        ("a.parquet", CLEAN, "Parquet|magic"),
        ("a.xlsx", CLEAN, "format"),
        ("a.json", '[{"id": 1', "Malformed JSON"),
    ],
)
def test_what_cannot_be_read_says_why(save, name, content, cause):
    with pytest.raises(SidecheckError, match=f"Cannot read .*{name}: .*({cause})"):
        read(save(content, name), TYPES)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_an_empty_file_fails_on_volume(save, tmp_path, name):
    contract = DataContract("c", save(CLEAN)).save(tmp_path)
    report = contract.validate(save("", name), "2024-03", record=False)
    assert [found.check for found in report.failures] == ["rows"]


def test_json(save):
    records = [dict(zip(VALUES, row, strict=True)) for row in zip(*VALUES.values(), strict=True)]
    lines = "\r\n\r\n".join(json.dumps(record, default=str) for record in records)
    assert read(save(lines.encode("utf-8-sig"), "a.jsonl")) == VALUES
    assert read(save(json.dumps(records, default=str, indent=1), "a.json")) == VALUES
    path = save('{"n": 1, "a/b": {"c": [1]}}\n\n{"n": 2\n[3]\n{"n": "x"}\n{"n": 4}', "b.jsonl")
    assert unreadable(path, "n", n="integer") == (
        [{"line": 5, "n": "x"}],
        ["line 3 is not a JSON object", "line 4 is not a JSON object"],
    )
    assert read(save('{"a/b": {"c": [1]}, "A/B": 1}', "c.jsonl")) == {
        "a/b.c": ["[1]"],
        "A/B": [1],
    }


def test_json_without_any_record_names_the_line(save):
    with pytest.raises(SidecheckError, match="line 1 is not a JSON object"):
        read(save("// orders\n[]", "a.json"))


def test_json_may_leave_out_a_column_that_may_be_empty(save):
    types, optional = {"n": "integer", "tip": "decimal", "tax": "decimal"}, ["n", "tip"]
    with open_batch(save('{"n": 1}\n{"n": 2}', "a.jsonl"), types, may_be_empty=optional) as table:
        columns = profile(table, []).columns
    assert {name: (c.kind, c.nulls) for name, c in columns.items()} == {
        "n": ("integer", 0),
        "tip": ("decimal", 2),
    }
    with open_batch(save("n,k\n1,a\n"), types, may_be_empty=optional) as table:
        assert list(table.fields) == ["n", "k"]


def test_excel(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Exported on Monday"])
    sheet = book.create_sheet("Orders")
    for row in ([], ["Orders"], list(VALUES), *zip(*VALUES.values(), strict=True)):
        sheet.append(row)
    other = book.create_sheet("Other")
    for row in ([], ["v", "note"], [1.234, "two\nlines"], [2.125, "a"], ["#DIV/0!", "b"]):
        other.append(row)
    book.save(path)
    assert read(path) == VALUES
    with open_batch(path, {"v": "decimal", "note": "text"}, ReadOptions(sheet="Other")) as table:
        assert table.run(f"SELECT min({table['v'].alias}) FROM batch") == [(1.234,)]
        examples = locate(table, [RowSearch(measure.unreadable("v"), shown=["v"])])[0].examples
    assert examples == [{"line": 5, "v": "#DIV/0!"}]
    with pytest.raises(SidecheckError, match='Did you mean "Orders"'):
        read(path, sheet="Order")


@pytest.mark.parametrize(
    ("archive", "time"),
    [
        ("covid_daily_reports", "Last.Update"),
        ("stuttgart_sds011", "timestamp"),
        ("flight_status_clean_and_dirty", "none"),
    ],
)
def test_real_files_are_read_as_pandas_reads_them(tmp_path, archive, time):
    subprocess.run(["tar", "xf", shared_data(f"raw/{archive}.tar.xz"), "-C", tmp_path], check=True)
    paths = sorted(tmp_path.rglob("*.csv"))
    for path in paths[:12] + paths[12::25]:
        ours = pd.DataFrame(read(path))
        theirs = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
        assert (len(ours), list(ours)) == (len(theirs), list(theirs))
        for name in theirs.filter(regex=f"^{time}$"):
            assert list(ours[name]) == list(pd.to_datetime(theirs[name]))
        for name in theirs.select_dtypes("number"):
            assert ours[name].astype(float).sum() == pytest.approx(theirs[name].sum())


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", b'n,v\r\n1,""\r\n2,\r\n3,"a\r\nb"\r\n4,+07\r\n', ["", None, "a\r\nb", "+07"]),
        ("a.csv", b'n, v\r\n1, ""\n2,\n\n3, "a,"",\rb"\n', ["", None, 'a,",\rb']),
        ("a.csv", b'v\n""\n1\n', ["", "1"]),
        ("a.json", b'{"v": 0.12345678901234567891}\n{"v": 1.5}', ["0.12345678901234567891", "1.5"]),
    ],
)
def test_text_can_be_read_verbatim(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    with open_batch(tmp_path / name, verbatim=True) as table:
        found = table.run(f"SELECT {table['v'].alias} FROM {table.relation} ORDER BY pos")
    assert [value for (value,) in found] == expected
