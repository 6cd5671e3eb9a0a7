"""The settings that let a rule count nulls, repeats and letters as another tool does."""

import re

import pandas as pd
import pytest

from batches import as_batch  # noqa: F401
from sidecheck import DataContract

FRAME = pd.DataFrame(
    {"a": [1, 2, 2, 2, None, None, None, None], "b": [1, 5, 5, 6, 7, 7, None, None], "c": range(8)}
)
RULES = [
    ("range: {max: 1}", 3, 8),
    ("range: {max: 1, share_of: values}", 3, 4),
    ("sql: {expect: a < b, share_of: values}", 1, 4),
    ("key: {columns: [a, b]}", 1, 8),
    ("key: {columns: [a, b], share_of: values, count_first: true}", 2, 4),
    ("key: {columns: [a, b], share_of: values, skip_nulls: all}", 2, 6),
    ("key: {columns: [a, b], share_of: values, skip_nulls: never}", 3, 8),
    ("key: {columns: [a], skip_nulls: never, count_first: true}", 7, 8),
]


@pytest.mark.parametrize("as_batch", ["csv", "postgres"], indirect=True)
def test_rows_at_fault_and_their_share(as_batch, tmp_path):  # noqa: F811
    (tmp_path / "contracts").mkdir()
    batch = as_batch(FRAME)
    for rule, count, size in RULES:
        section = "columns:\n  a:" if rule.startswith("range") else "table:"
        (tmp_path / "contracts/t.yaml").write_text(f"name: t\n{section}\n    {rule}\n")
        (found,) = DataContract.load(tmp_path, "t").validate(batch, "2024", record=False).failures
        assert (found.count, found.readings[0].value) == (count, count / size), rule
        assert len(found.examples) == min(count, 5)


@pytest.mark.parametrize("as_batch", ["csv", "postgres"], indirect=True)
def test_a_unicode_pattern_matches_what_python_does(as_batch):  # noqa: F811
    values = ["José", "東京", "٣٤", "34", "a\u00a0b", "a-b", "5€", "a_b", r"\d", "a]"]
    batch = as_batch(pd.DataFrame({"v": values}))
    for regex in (r"\w{1,40}", r"\d+", r"[\w-]+", r"\w\s\w", r"[^\W\d]+", r"\D\S+", r"\\d"):
        contract = DataContract("t", batch).pin("pattern", "v", regex=regex, unicode=True)
        findings = contract.validate(batch, "2024", record=False).findings
        (count,) = [found.count for found in findings if found.check == "pattern"]
        assert count == sum(not re.fullmatch(regex, value) for value in values), regex
