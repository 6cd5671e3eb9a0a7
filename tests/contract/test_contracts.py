"""Fitting, the YAML, and people's edits to it."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shop
from shop import blamed, day, edit, failed, orders
from sidecheck import DataContract, SidecheckError, periods
from sidecheck.contract import Header
from sidecheck.contract.diff import compare
from sidecheck.contract.parser import parse
from sidecheck.detection import Series


def test_one_reference_batch_learns_from_its_slices(tmp_path):
    month, following = (pd.concat(map(orders, range(n, n + 14))) for n in (0, 14))
    fitted = DataContract("orders", month).save(tmp_path)
    assert sum(seen.is_slice for seen in fitted.baseline.history.entries) == 14
    assert fitted.validate(month, "2031", record=False).passed
    assert fitted.validate(following, day(14), record=False).passed
    assert fitted.validate(orders(15), day(15), record=False).passed
    assert blamed(fitted.validate(following.assign(rating=following.rating + 7), day(14))) == {
        "rating"
    }


def test_a_table_is_cut_by_its_time_column(tmp_path):
    table = pd.concat(orders(n, 80) for n in range(9))
    fitted = DataContract.fit("orders", table, time_column="ordered_at", every="day")
    history = fitted.baseline.history
    periods = (str(entry.period) for entry in history.entries)
    sizes = dict(zip(periods, history.past(Series("rows", None, "rows")), strict=True))
    assert sizes == {day(n): len(orders(n, 80)) for n in range(9)}


def test_a_compound_key_is_found(tmp_path):
    grid = pd.MultiIndex.from_product([list("ABCDE"), pd.date_range("2024", periods=60, freq="h")])
    frame = grid.to_frame(index=False, name=["station", "at"]).assign(value=lambda f: f.index / 7)
    fitted = DataContract("grid", frame).save(tmp_path)
    frame.loc[1, "at"] = frame["at"][0]
    assert failed(fitted.validate(frame, "2024")) == {("key", None)}


def test_reports_print_and_are_strict_json(tmp_path):
    batch = orders(21)
    batch.loc[0, ["store", "amount"]] = "<b>\x1b", float("inf")
    report = shop.contract(tmp_path).validate(batch, day(21))
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["passed"] is False
    assert f"order_no={batch.order_no[0]}" in repr(report)
    assert "\x1b" not in repr(report)
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<b>" not in report._repr_html_()


def test_a_new_order_is_a_notice(tmp_path):
    report = shop.contract(tmp_path).validate(orders(21).iloc[:, ::-1], day(21))
    assert report.passed
    assert "schema" in [notice.check for notice in report.notices]


def test_row_rules_count_exactly_and_cannot_leave_the_row(tmp_path):
    fitted = shop.contract(tmp_path).pin("sql", expect="shipped_at >= ordered_at")
    fitted.pin("sql", expect="rating > 0").pin("sql", expect="amonut > 0")
    fitted.pin("sql", expect="amount > (SELECT 1 FROM read_text('notes.txt'))")
    batch = orders(21)
    batch.loc[:2, "shipped_at"] = batch.ordered_at[:3] - pd.Timedelta(seconds=1)
    rules = [found for found in fitted.validate(batch, day(21)).findings if found.check == "sql"]
    assert [(found.status, found.count) for found in rules] == [
        ("failed", 3),
        ("passed", 0),
        ("not checked", None),
        ("not checked", None),
    ]
    assert 'Did you mean "amount"?' in rules[2].message


def test_rules_can_be_pinned_demoted_and_excluded_from_python(tmp_path):
    batch = orders(21).assign(weight=None, rating=None, buyer=None)
    fitted = shop.contract(tmp_path).pin("range", "amount", max=50, tolerate=0)
    fitted.demote("null_share", "weight").exclude("null_share", "rating").exclude(
        column="buyer"
    ).save()
    report = DataContract.load(tmp_path, "orders").validate(batch, day(21))
    assert [(f.check, f.count, f.pinned) for f in report.failures] == [
        ("range", (batch.amount > 50).sum(), True)
    ]
    assert ("null_share", "weight") in [notice.rule[:2] for notice in report.notices]
    assert fitted.demote(column="amount").validate(batch, day(21)).passed


def test_a_hand_written_contract_needs_no_baseline(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/t.yaml").write_text(
        "name: t\ncolumns:\n  country:\n    allowed_values: [NO, SE, 007]\n"
        "  2020:\n    null_share: {max: 0.3}\n"
    )
    contract = DataContract.load(tmp_path, "t")
    good = pd.DataFrame({"country": ["NO", "SE", "007", "NO"], "2020": [1, 2, 3, None]})
    assert contract.validate(good, "2024").status == "passed"
    assert blamed(contract.validate(good.assign(**{"country": "7", "2020": None}), "2024")) == {
        "country",
        "2020",
    }


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("    nul_share: off", 'unknown rule "nul_share". Did you mean "null_share"?'),
        ("    learned: [levle]", 'Did you mean "level"?'),
        ("    range: {mn: 0}", 'unknown setting "mn". Did you mean "min"?'),
        ("    range: {min: 5, max: 1}", "min is above max"),
        ("    range: 5", "takes off, notice, or settings in braces"),
        ("    range: {max: lots}", "max: Input should be a valid"),
        ("    type: intger", 'Did you mean "integer"?'),
        ("    pattern: '('", "not a regular expression"),
        ("    rows: off", 'belongs under "table"'),
        ("    role: measure", "duplicate key"),
        ("\trange: off", "tabs"),
        ("    range:\xa0off", "no-break space"),
        ("every: DAY", 'Did you mean "day"?'),
        ("sensitivty: low", 'Did you mean "sensitivity"?'),
        ("format: 99", "Upgrade Sidecheck"),
    ],
)
def test_a_mistake_gets_its_line_and_a_way_out(line, complaint):
    with pytest.raises(SidecheckError) as error:
        parse(f"name: t\ncolumns:\n  a:\n    role: measure\n{line}\n", "contracts/t.yaml")
    assert str(error.value).startswith("contracts/t.yaml, line 5: ")
    assert complaint in str(error.value)


def test_endless_or_huge_yaml_is_refused(tmp_path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10)]
    with pytest.raises(SidecheckError, match="expands to more than"):
        parse("\n".join(["a0: &a0 x", *levels]))
    shop.contract(tmp_path)
    edit(tmp_path, "table:", "#" * 2_000_000 + "\ntable:")
    with pytest.raises(SidecheckError, match="larger than the limit"):
        DataContract.load(tmp_path, "orders")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-8"])
def test_a_contract_saved_on_windows_reads_the_same(tmp_path, encoding):
    before = shop.contract(tmp_path).tune(owner="Büro").save()
    path = tmp_path / "contracts/orders.yaml"
    path.write_bytes(before.contract.text.replace("\n", "\r\n").encode(encoding))
    assert DataContract.load(tmp_path, "orders").version == before.version
    path.write_bytes(before.contract.text.encode("cp1252"))
    with pytest.raises(SidecheckError, match=r"line \d+: this is not UTF-8"):
        DataContract.load(tmp_path, "orders")


def test_bad_names_and_files_get_clear_errors(tmp_path):
    shop.contract(tmp_path)
    with pytest.raises(SidecheckError, match='Did you mean "orders"'):
        DataContract.load(tmp_path, "order")
    with pytest.raises(SidecheckError, match="cannot name a contract"):
        DataContract("../orders", orders(0))
    (tmp_path / "baselines/orders.json").write_text("<<<<<<< HEAD")
    with pytest.raises(SidecheckError, match=r"orders\.json is damaged"):
        DataContract.load(tmp_path, "orders")


@pytest.mark.parametrize("how", ["refit", "fit"])
def test_edits_and_comments_survive_every_refit(tmp_path, how):
    shop.contract(tmp_path)
    edit(tmp_path, "  amount:\n", "  # Gross, in euros\n  amount:\n    level: off  # too lively\n")
    edit(tmp_path, "    unique: true", "    # unique: true")
    edit(tmp_path, "Kiel, Munich]", "Kiel, Munich, Ulm]")
    edit(tmp_path, "  buyer:\n    role: identifier", "  buyer:\n    role: text")
    before = (tmp_path / "contracts/orders.yaml").read_text()
    for start in (21, 24):
        later = {day(n): orders(n) for n in range(start, start + 3)}
        if how == "fit":
            DataContract.fit("orders", later).save(tmp_path)
        else:
            contract = DataContract.load(tmp_path, "orders")
            for period, batch in later.items():
                contract.validate(batch, period)
            contract.refit()
    after = DataContract.load(tmp_path, "orders").contract
    assert after.text != before
    for kept in (
        "# Gross, in euros",
        "level: off  # too lively",
        "# unique: true",
        "Ulm]",
        "role: text",
    ):
        assert kept in after.text
    assert not {("level", "amount"), ("unique", "order_no")} & {rule.id[:2] for rule in after.rules}
    assert [rule.id[:2] for rule in after.rules if rule.pinned] == [("allowed_values", "store")]


def test_saving_never_loses_an_edit_made_meanwhile(tmp_path):
    loaded = shop.contract(tmp_path)
    edit(tmp_path, "table:", "owner: sales\ntable:")
    with pytest.raises(SidecheckError, match="has changed since it was loaded"):
        loaded.tune(sensitivity="low").save()


@pytest.mark.parametrize(
    ("old", "new", "breaking"),
    [
        ("{a: {range: {max: 5}}}", "{a: {range: {max: 9}}}", True),
        ("{a: {range: {max: 9}}}", "{a: {range: {max: 5}}}", False),
        ("{a: {type: integer}}", "{a: {type: text}}", True),
        ("{a: {allowed_values: [x]}}", "{a: {allowed_values: [x, y]}}", True),
        ("{a: {allowed_values: [x, y]}}", "{a: {allowed_values: [x]}}", False),
        ("{a: {unique: true}}", "{a: {unique: notice}}", True),
        ("{a: {unique: true}}", "{a: {}}", True),
        ("{a: {}}", "{a: {optional: true}}", True),
        ("{a: {}, b: {}}", "{a: {}}", True),
        ("{a: {}}", "{a: {}, b: {}}", False),
    ],
)
def test_a_change_breaks_consumers_if_it_takes_back_a_promise(old, new, breaking):
    (change,) = compare(*(parse(f"name: t\ncolumns: {columns}") for columns in (old, new)))
    assert change.breaking == breaking


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ("sensitivity: high", ""),
        ("", "sensitivity: low"),
        ("severity: critical", "severity: low"),
        ("", "holidays: DE"),
        ("closed: [2024-08-12]", "closed: [2024-08-12, 2024-08-13]"),
        ("due: 6h", "due: 1d"),
        ("", "revisit: 0"),
        ("parents: [raw]", ""),
        ("segments: [a]\ncolumns: {a: {}}", "columns: {a: {}}"),
        ("columns: {a: {}}", "columns: {a: {may_be_empty: true}}"),
        ("columns: {a: {forbidden_values: [x, y]}}", "columns: {a: {forbidden_values: [x]}}"),
        ("columns: {a: {bounds: {above: 5}}}", "columns: {a: {bounds: {above: 4}}}"),
        ("columns: {a: {unique: {within: table}}}", "columns: {a: {unique: {within: period}}}"),
        ("columns: {a: {learned: [null_share]}}", "columns: {a: {null_share: {max: 0.9}}}"),
        ("", "table: {history: off}"),
        ("table: {history: {tolerate: 0.1}}", "table: {history: {tolerate: 0.5}}"),
        (
            "table: {freshness: {column: a, within: 30h}}",
            "table: {freshness: {column: a, within: 2d}}",
        ),
        (
            "table: {query: {name: q, sql: from t}}",
            "table: {query: {name: q, sql: from t, max: 1}}",
        ),
    ],
)
def test_every_loosening_breaks_and_its_reverse_does_not(strict, loose):
    strict, loose = parse(f"name: t\n{strict}"), parse(f"name: t\n{loose}")
    assert [change.breaking for change in compare(strict, loose)] == [True]
    is_to_a_band = "learned" in strict.text  # which may be wider than the fixed limit was
    assert [change.breaking for change in compare(loose, strict)] == [is_to_a_band]


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("", "due: 6h", "due was not set, is 6h"),
        ("closed: [2024-08-12]", "", "closed was ['2024-08-12'], is not set"),
        (
            "",
            "source: {connection: w, table: t}",
            "source was not set, is {connection: w, table: t}",
        ),
        ("columns: {a: {}}", "columns: {a: {optional: true}}", "a: optional is true"),
        (
            "table: {rows: {min: 5}}",
            "table: {rows: notice}",
            "rows was {min: 5.0}, is {severity: notice}",
        ),
    ],
)
def test_a_change_is_spelled_as_in_the_file(old, new, text):
    (change,) = compare(*(parse(f"name: t\n{lines}") for lines in (old, new)))
    assert change.text == text


_NAMES = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=12
)
_CELLS = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=6),
    st.sampled_from(["no", "off", "1", "a: b", "#", "007", None]),
    st.booleans(),
]


@given(st.data(), st.lists(_NAMES, min_size=1, max_size=3, unique=True), st.integers(1, 30))
def test_any_frame_passes_the_contract_fitted_on_it_after_a_round_trip(
    tmp_path_factory, data, names, rows
):
    cells = {name: data.draw(st.sampled_from(_CELLS)) for name in names}
    frame = pd.DataFrame(
        {n: data.draw(st.lists(c, min_size=rows, max_size=rows)) for n, c in cells.items()}
    )
    project = tmp_path_factory.mktemp("any")
    saved = DataContract("t", frame).save(project)
    loaded = DataContract.load(project, "t")
    assert (loaded.contract.rules, loaded.version) == (saved.contract.rules, saved.version)
    report = loaded.validate(frame, "2024-01-01", record=False)
    assert report.failures == []
    assert not [found for found in report.findings if "could not" in found.message]
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("given_as", "every", "label"),
    [
        ("2024", None, "2024"),
        ("2024-02-08", "month", "2024-02"),
        ("2024-02-08T06:00:00+00:00", "day", "2024-02-08"),
        ("2024-02-08T00:00:00+01:00", "day", "2024-02-08"),
        ("2024-02-08T06:30:00+01:00", "hour", "2024-02-08T05:00"),
        ("2024-02-08T00:00:00+01:00", "hour", "2024-02-07T23:00"),
        (pd.Timestamp("2024-02-08"), None, "2024-02-08"),
    ],
)
def test_periods(given_as, every, label):
    assert str(periods.parse(given_as, every)) == label


@pytest.mark.parametrize("text", ["last week", "2024-13", "9999-12", ""])
def test_what_is_no_period_is_refused(text):
    with pytest.raises(SidecheckError, match="is not a period"):
        periods.parse(text)


def test_dates_in_names():
    names = ["a_2024-02-08.csv", "20240209.parquet", "2019-09_bme280.csv.gz", "sensor_21810.csv"]
    assert list(map(str, periods.in_names(names))) == [
        "2024-02-08",
        "2024-02-09",
        "2019-09",
        "None",
    ]
    assert str(periods.in_names(["03-04-2020.csv", "03-14-2020.csv"])[0]) == "2020-03-04"
    with pytest.raises(SidecheckError, match="day or its month first"):
        periods.in_names(["03-04-2020.csv"])


def test_fitting_around_a_few_hand_written_columns_gives_no_notice_of_order(tmp_path):
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/orders.yaml").write_text(
        "name: orders\ncolumns:\n  rating: {range: {max: 5}}"
    )
    report = shop.contract(tmp_path).validate(orders(21), day(21))
    assert (report.passed, report.notices) == (True, [])


@pytest.mark.parametrize(
    ("table", "schema"), [("t", None), ("s.t", "s"), ("db.s.t", "s"), ('"a.b".t', "a.b")]
)
def test_the_schema_of_a_source(table, schema):
    assert Header(name="t", source={"connection": "wh", "table": table}).schema_name == schema
