"""Users' text stays text, in a page and in a spreadsheet."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from recorded import Parsed
from sidecheck.reports import Finding, Reading
from sidecheck.views import markup, report_page


@given(st.text("<>&\"'/ab =;{}#"))
def test_text_stays_text_in_html(text):
    parsed = Parsed(markup.tag("p", text, markup.join([text], text), title=text))
    assert (parsed.tags, parsed.text) == (["p"], text * 2)


@given(st.text('=+-@ \t\r\n;,"a'), st.sampled_from(",;\t"))
@example('a;"+1', ";")
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_at(text, separator):
    written = (
        markup.DisplayTable([text, text], [[text, markup.Shown("", text)]])
        .csv()
        .decode("utf-8-sig")
    )
    for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator):
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)


def test_numbers_stay_numbers_in_csv():
    table = markup.DisplayTable(["n", "é"], [[markup.amount(-1234.5678), "-1+1"]])
    assert table.csv().decode("utf-8-sig") == "n,é\r\n-1234.5678,'-1+1\r\n"
    assert "-1,235" in table.html()


@pytest.mark.parametrize("url", ["javascript:void(0)", " data:text/html,x", "", None])
def test_only_web_addresses_become_links(url):
    assert markup.outward("task", url) is None


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("מחיר כולל: 4% <b>", "<bdi>מחיר כולל</bdi>: 4% &lt;b&gt;"),
        ("السعر 2 is 5", "<bdi>السعر</bdi> 2 is 5"),
        ("a\u202eb<", "a<bdi>\u202eb&lt;</bdi>"),
    ],
)
def test_right_to_left_text_moves_nothing_beside_it(text, html):
    assert markup.tag("p", text) == f"<p>{html}</p>"


@pytest.mark.parametrize(
    ("reading", "spelled"),
    [
        (Reading("x", 0.99996, 0.99, 1.01), ("0.99996", "0.99 to 1.01")),
        (Reading("x", 100.004, None, 100), ("100.004", "at most 100")),
        (Reading("x", 0.0101, None, 0.01, "share"), ("1.01%", "at most 1%")),
        (Reading("x", 1234.567, 1000, 2000), ("1,235", "1,000 to 2,000")),
    ],
)
def test_a_value_has_the_digits_that_tell_it_from_its_band(reading, spelled):
    assert markup.spelled(reading) == spelled


def test_a_file_name_says_what_it_is_of_and_is_no_path():
    assert markup.file_name("../sales.orders", None, "a/b 2024-01-01T06:00") == (
        "sales.orders-a-b-2024-01-01T0600"
    )


def test_a_long_list_holds_the_rest_behind_its_count():
    parsed = Parsed(markup.folded([*"abcd", "<i>"], 3))
    assert (parsed.text, parsed.tags) == ("a, b and 3 morec, d, <i>", ["details", "summary"])


def test_a_row_of_short_cells_is_stacked_if_a_phone_cannot_hold_it():
    step = "2024-03-01 06:00 UTC", "acknowledged", "ann", "Looking into it"
    assert "wordy" in markup.DisplayTable("abcd", [step]).html()
    assert "wordy" not in markup.DisplayTable("ab", [step[:2]]).html()


def test_a_notices_row_has_the_range_that_its_sentence_is_about():
    failing = Reading("rows", 120, 50, 150)
    usual = failing._replace(low=90, high=110)
    notice = Finding("rows", None, "notice", "", readings=(failing,), seen=(usual,))
    assert report_page.rules([notice]).rows[0][-1] == "90 to 110"
