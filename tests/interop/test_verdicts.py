"""Random rules on small random frames: an import, and its export, give the tool's own verdicts.

Each rule has columns of its own, named after it, so that one run of a tool judges them all.
"""

import json
import random
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
import yaml

from batches import as_batch  # noqa: F401
from other_tools import (
    datacontract,
    gx_results,
    odcs_schema,
    pandera_errors,
    sidecheck,
    write_suite,
)
from sidecheck import DataContract

pytestmark = pytest.mark.filterwarnings("ignore:::pyspark")  # both libraries import it

DAYS = ["2024-02-01 00:00:00", "2024-02-01 12:30:00", "2024-02-02 00:00:00"]
VALUES = {
    "number": ([1, 2, 2.5, 3, 4], "float64"),
    "text": (["a", "ab", "b1", "12", "é", "٣", "ab\n", "a b", ""], "str"),
    "time": (DAYS, "datetime64[us]"),
}
REGEXES = ["a", "^a", "b$", "^a|b$", "^[ab]+$", "(?i)^A", r"^\w+$", r"^\d+$", r"^[^\W\d]*$", r"\s"]
SIZES = [1, 3, 4, 5, 10, 20]


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Trial:
    def __init__(self, seed):
        self.rng, self.rows = random.Random(seed), SIZES[seed % len(SIZES)]
        self.columns = {}

    def column(self, kind, beside=None):
        """Few of the values, and often nulls, so that rules hold about as often as they fail."""
        values, dtype = VALUES[kind]
        values = self.rng.sample(values, self.rng.choice([1, 2, len(values)]))
        nulls = self.rng.choice([0, 0.2, 0.6, 1])
        drawn = [self.rng.choice(values) for _ in range(self.rows)]
        name = f"{beside}_b" if beside else f"rule{len(self.columns):03}"
        column = pd.Series([None if self.rng.random() < nulls else v for v in drawn], dtype=dtype)
        self.columns[name] = column
        return name

    def pair(self):
        first = self.column("number")
        return [first, self.column("number", beside=first)]

    def some(self, kind):
        return self.rng.sample(VALUES[kind][0], 2)

    @property
    def frame(self):
        return pd.DataFrame(self.columns)


def rules_in(texts):
    return {rule for text in texts for rule in re.findall(r"rule\d{3}", str(text))}


def compare(file, frame, failing):
    """Imports the file, and holds each rule's verdict against the tool's."""
    skipped = sidecheck("import", file, "--name", "orders").stderr.splitlines()[1:]
    assert [line for line in skipped if ": dtype: " not in line] == []
    report = DataContract.load(".", "orders").validate(frame, "2024-02-01", record=False)
    unchecked = rules_in(f.message for f in report.unchecked)
    # A least value or a mean fails where there are no values, and is then not checked here.
    assert all(frame[rule].isna().all() for rule in unchecked & failing), report.unchecked
    ours = rules_in(f.message.partition(", where")[0] for f in report.failures) | unchecked
    assert ours == failing, frame[sorted(ours ^ failing)].to_dict("list")
    assert 0 < len(failing) < len(rules_in(frame))


def exported(to, file, *more):
    Path(file).write_text(sidecheck("export", "orders", "--to", to, *more).stdout)


def expectations(trial):
    pick = trial.rng.choice

    def of(kind, name, **given):
        return f"column_{name}", {"column": trial.column(kind), **given}

    def pair(name, **given):
        columns = dict(zip(("column_A", "column_B"), trial.pair(), strict=True))
        ignore = pick([None, "both_values_are_missing", "either_value_is_missing", "neither"])
        given |= {"ignore_row_if": ignore} if ignore else {}
        return f"column_pair_values_{name}", columns | given

    def several(name, **given):
        ignore = pick([None, "all_values_are_missing", "any_value_is_missing", "never"])
        given |= {"ignore_row_if": ignore} if ignore else {}
        return name, {"column_list": trial.pair(), **given}

    strict = {"strict_min": pick([True, False]), "strict_max": pick([True, False])}
    by_row = [
        of("number", "values_to_be_between", min_value=1, max_value=3, **strict),
        of("time", "values_to_be_between", min_value=DAYS[1], **strict),
        of("number", "values_to_be_in_set", value_set=trial.some("number")),
        of("text", "values_to_be_in_set", value_set=[*trial.some("text"), None]),
        of("text", "values_to_not_be_in_set", value_set=trial.some("text")),
        of("time", "values_to_not_be_in_set", value_set=trial.some("time")),
        of("text", "values_to_match_regex", regex=pick(REGEXES)),
        of("text", "values_to_match_regex_list", regex_list=trial.rng.sample(REGEXES[:5], 2)),
        of("text", "value_lengths_to_be_between", min_value=1, max_value=2),
        of("number", "values_to_not_be_null"),
        of("text", "values_to_be_null"),
        of("number", "values_to_be_unique"),
        pair("a_to_be_greater_than_b", or_equal=pick([True, False])),
        pair("to_be_equal"),
        several("multicolumn_sum_to_equal", sum_total=pick([3, 5])),
        several("compound_columns_to_be_unique"),
    ]
    for name, given in by_row:
        yield name, given | {"mostly": pick([1, 1, 0.8, 2 / 3, 0.5])}
    yield of("text", "distinct_values_to_be_in_set", value_set=trial.some("text"))
    yield of("number", "min_to_be_between", min_value=2)
    yield of("number", "mean_to_be_between", min_value=2, max_value=3)
    yield of("number", "proportion_of_non_null_values_to_be_between", min_value=0.8)


def failing_in_gx(suite, frame):
    results = gx_results(suite, frame)
    return rules_in(found.expectation_config.kwargs for found in results if not found.success)


@pytest.mark.parametrize("seed", range(6))
def test_great_expectations(seed):
    trial = Trial(seed)
    suite = write_suite(*(one for _ in range(3) for one in expectations(trial)))
    failing = failing_in_gx(suite, trial.frame)
    compare("suite.json", trial.frame, failing)
    exported("gx", "again.json")
    again = json.loads(Path("again.json").read_text())
    kept = rules_in(e for e in again["expectations"] if "table" not in e["type"])
    # A least value is exported as a range, which holds where there are no values.
    kept -= rules_in(e for e in suite["expectations"] if "_min_" in e["type"])
    assert failing_in_gx(again, trial.frame) & kept == failing & kept


def pandera_columns(trial):
    pick = trial.rng.choice
    checks = [
        ("number", f"in_range(1, 3, {pick([True, False])}, {pick([True, False])}"),
        ("number", "gt(1"),
        ("number", "eq(2"),
        ("number", f"isin({trial.some('number')}"),
        ("text", f"isin({trial.some('text')}"),
        ("text", f"notin({trial.some('text')}"),
        ("text", f"str_matches({pick(REGEXES)!r}"),
        ("text", f"str_contains({pick(REGEXES)!r}"),
        ("text", "str_endswith('b'"),
        ("text", "str_length(1, 2"),
        ("time", f"le(pd.Timestamp({DAYS[1]!r})"),
        ("time", f"isin(list(pd.to_datetime({trial.some('time')}))"),
    ]
    for kind, check in checks:
        options = f"checks=pa.Check.{check}, ignore_na={pick([True, True, False])})"
        yield trial.column(kind), f"{VALUES[kind][1]!r}, {options}, nullable={pick([1, 1, 0]) > 0}"
    yield trial.column("number"), "unique=True, nullable=True"
    yield trial.column("text"), "unique=True"


def failing_in_pandera(file, frame):
    errors = pandera_errors(runpy.run_path(file)["schema"], frame)
    assert "CHECK_ERROR" not in {error.reason_code.name for error in errors}
    on_table = [error for error in errors if hasattr(error.schema, "columns")]
    on_columns = [error.schema.name for error in errors if error not in on_table]
    return rules_in([*on_columns, *(e.schema.unique or e.check.statistics for e in on_table)])


@pytest.mark.parametrize("seed", range(6))
def test_pandera(seed):
    trial = Trial(seed)
    columns = dict(one for _ in range(4) for one in pandera_columns(trial))
    key = trial.pair()
    columns |= dict.fromkeys(key, "nullable=True")
    listed = "".join(f"{name!r}: pa.Column({options}),\n" for name, options in columns.items())
    Path("schema.py").write_text(
        "import pandas as pd\nimport pandera.pandas as pa\n"
        f"schema = pa.DataFrameSchema({{{listed}}}, unique={key})"
    )
    failing = failing_in_pandera("schema.py", trial.frame)
    compare("schema.py", trial.frame, failing)
    exported("pandera", "again.py")
    assert failing_in_pandera("again.py", trial.frame) == failing


def odcs_properties(trial):
    pick = trial.rng.choice

    def of(kind, **given):
        logical = {"text": "string", "time": "timestamp"}.get(kind, kind)
        return {"name": trial.column(kind), "logicalType": logical, **given}

    def quality(kind, metric, **arguments):
        limit = pick([{"mustBeLessThan": 20}, {"mustBeBetween": [0, 40]}, {"mustBe": 0}])
        rule = {"type": "library", "metric": metric, "unit": "percent", **limit}
        return of(kind, quality=[rule | ({"arguments": arguments} if arguments else {})])

    fault = "SELECT count(*) FROM {object} WHERE {property} > 2 AND {property} <> 4"
    yield of("number", required=pick([True, False]), unique=True)
    yield of("number", logicalTypeOptions={"minimum": 2, "maximum": 3})
    yield of("number", logicalTypeOptions={"exclusiveMaximum": 3})
    yield of("text", logicalTypeOptions={"minLength": 1, "maxLength": 2})
    yield of("text", logicalTypeOptions={"pattern": pick(REGEXES)})
    yield of("number", quality=[{"type": "sql", "query": fault, "mustBe": 0}])
    yield of("text", quality=[{"metric": "duplicateValues", "mustBe": 0}])
    yield quality("number", "nullValues")
    yield quality("text", "invalidValues", validValues=trial.some("text"))
    yield quality("time", "invalidValues", validValues=trial.some("time"))
    yield quality("text", "invalidValues", pattern=pick(REGEXES))
    missing = {"metric": "missingValues", "arguments": {"missingValues": ["", "a"]}, "mustBe": 0}
    yield of("text", quality=[missing])


def failing_in_datacontract(file):
    output = ["--output", "result.json", "--output-format", "json"]
    datacontract("test", file, "--json-schema", odcs_schema(), *output)
    checks = json.loads(Path("result.json").read_text())["checks"]
    assert [check for check in checks if "rror" in f"{check['result']} {check.get('reason')}"] == []
    return rules_in(check for check in checks if check["result"] == "failed")


@pytest.mark.parametrize("seed", [3, 4])
def test_datacontract(seed):
    trial = Trial(seed)
    properties = [one for _ in range(5) for one in odcs_properties(trial)]
    key = trial.pair()  # one only, since the tool files all of a table's under one name
    properties += [{"name": name, "logicalType": "number"} for name in key]
    quality = [{"metric": "duplicateValues", "arguments": {"properties": key}, "mustBe": 0}]
    document = {
        **{"apiVersion": "v3.1.0", "kind": "DataContract", "id": "orders", "version": "1"},
        "status": "active",
        "servers": [{"server": "s", "type": "local", "format": "parquet", "path": "a.parquet"}],
        "schema": [{"name": "orders", "properties": properties, "quality": quality}],
    }
    Path("odcs.yaml").write_text(yaml.safe_dump(document))
    trial.frame.to_parquet("a.parquet")
    failing = failing_in_datacontract("odcs.yaml")
    compare("odcs.yaml", trial.frame, failing)
    exported("odcs", "again.yaml", "--data", "a.parquet")
    assert failing_in_datacontract("again.yaml") == failing


@pytest.mark.parametrize("as_batch", ["csv", "sqlite", "postgres"], indirect=True)
def test_a_comparison_with_a_column_of_nulls_on_other_engines(as_batch):  # noqa: F811
    pair = {"column_A": "a", "column_B": "b"}
    write_suite(
        ("column_pair_values_a_to_be_greater_than_b", pair),
        ("column_pair_values_to_be_equal", pair | {"ignore_row_if": "either_value_is_missing"}),
        ("multicolumn_sum_to_equal", {"column_list": ["a", "b"], "sum_total": 3, "mostly": 0.5}),
    )
    sidecheck("import", "suite.json")
    batch = as_batch(pd.DataFrame({"a": [float("nan")] * 3, "b": [1, 2, None], "c": "x"}))
    report = DataContract.load(".", "orders").validate(batch, "2024", record=False)
    found = [(f.status, f.count) for f in report.findings if f.check == "sql"]
    assert found == [("failed", 2), ("passed", 0), ("failed", 2)], report.unchecked


@pytest.mark.parametrize(
    ("records", "status"),
    [
        ('{"id": 1}\n{"id": 2}\n', "passed"),
        ('{"id": 1, "note": "long"}\n{"id": 2}\n', "failed"),
        ('{"note": "a"}\n', "failed"),
    ],
)
def test_a_property_that_is_not_required_may_be_absent_from_json(records, status):
    properties = [
        {"name": "id", "logicalType": "integer", "required": True},
        {"name": "note", "logicalType": "string", "logicalTypeOptions": {"maxLength": 2}},
    ]
    document = {"apiVersion": "v3.1.0", "schema": [{"name": "orders", "properties": properties}]}
    Path("odcs.yaml").write_text(yaml.safe_dump(document))
    sidecheck("import", "odcs.yaml")
    Path("a.jsonl").write_text(records)
    contract = DataContract.load(".", "orders")
    assert contract.validate("a.jsonl", "2024", record=False).status == status


def test_floats_are_compared_as_great_expectations_compares_them():
    frame = pd.DataFrame({"a": [0.1, 0.15], "b": [0.2, 0.15]})
    suite = write_suite(("multicolumn_sum_to_equal", {"column_list": ["a", "b"], "sum_total": 0.3}))
    sidecheck("import", "suite.json")
    (ours,) = DataContract.load(".", "orders").validate(frame, "2024", record=False).failures
    assert ours.count == gx_results(suite, frame)[0].result["unexpected_count"] == 1
