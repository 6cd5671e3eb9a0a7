"""One peer's check of one file, run in the peers' own environment: peers.py TOOL FILE [REFERENCE].

It exits with 1 where a row rule fails.
"""

import json
import sys

from rules import NOT_NULL, PATTERNS, RANGES, UNIQUE, VALUES


def _schema(pa):
    checks = {name: pa.Check.in_range(*ends) for name, ends in RANGES.items()}
    checks |= {name: pa.Check.isin(values) for name, values in VALUES.items()}
    checks |= {name: pa.Check.str_matches(f"^{regex}$") for name, regex in PATTERNS.items()}
    columns = {
        name: pa.Column(
            checks=checks.get(name), nullable=name not in NOT_NULL, unique=name == UNIQUE
        )
        for name in [*NOT_NULL, *checks]
    }
    return pa.DataFrameSchema(columns)


def pandera_pandas(path):
    import pandas as pd
    import pandera.pandas as pa

    _schema(pa).validate(pd.read_parquet(path), lazy=True)


def pandera_polars(path):
    import pandera.polars as pa
    import polars as pl

    _schema(pa).validate(pl.read_parquet(path), lazy=True)


def great_expectations(path):
    import great_expectations as gx
    import pandas as pd
    from great_expectations import expectations as e

    context = gx.get_context(mode="ephemeral")
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("flights")
    whole = asset.add_batch_definition_whole_dataframe("whole")
    expectations = [
        *(e.ExpectColumnValuesToNotBeNull(column=name) for name in NOT_NULL),
        *(
            e.ExpectColumnValuesToBeBetween(column=name, min_value=low, max_value=high)
            for name, (low, high) in RANGES.items()
        ),
        *(e.ExpectColumnValuesToBeInSet(column=name, value_set=v) for name, v in VALUES.items()),
        *(e.ExpectColumnValuesToMatchRegex(column=n, regex=f"^{r}$") for n, r in PATTERNS.items()),
        e.ExpectColumnValuesToBeUnique(column=UNIQUE),
    ]
    batch = whole.get_batch({"dataframe": pd.read_parquet(path)})
    sys.exit(not batch.validate(gx.ExpectationSuite("flights", expectations=expectations)).success)


def soda(path):
    import duckdb
    from soda_core.contracts.contract_verification import ContractVerificationSession as Session
    from soda_core.contracts.contract_verification import ContractYamlSource
    from soda_duckdb import DuckDBDataSource

    checks = {name: [] for name in [*NOT_NULL, *RANGES]}
    for name in NOT_NULL:
        checks[name].append({"missing": {}})
    for name, (low, high) in RANGES.items():
        checks[name].append({"invalid": {"valid_min": low, "valid_max": high}})
    for name, values in VALUES.items():
        checks[name].append({"invalid": {"valid_values": values}})
    for name, regex in PATTERNS.items():
        checks[name].append({"invalid": {"valid_format": {"name": name, "regex": f"^{regex}$"}}})
    checks[UNIQUE].append({"duplicate": {}})
    columns = [{"name": name, "checks": own} for name, own in checks.items()]
    contract = json.dumps({"dataset": "files/main/flights", "columns": columns})
    db = duckdb.connect()
    db.execute(f"CREATE VIEW flights AS FROM '{path}'")
    source = DuckDBDataSource.from_existing_cursor(db, "files")
    result = Session.execute([ContractYamlSource.from_str(contract)], data_source_impls=[source])
    sys.exit(result.number_of_checks_passed != 28)


def pointblank(path):
    import pointblank as pb
    import polars as pl

    steps = pb.Validate(pl.read_parquet(path)).col_vals_not_null(NOT_NULL).rows_distinct(UNIQUE)
    for name, ends in RANGES.items():
        steps = steps.col_vals_between(name, *ends, na_pass=True)
    for name, values in VALUES.items():
        steps = steps.col_vals_in_set(name, values)
    for name, regex in PATTERNS.items():
        steps = steps.col_vals_regex(name, f"^{regex}$")
    sys.exit(not steps.interrogate(collect_extracts=False, collect_tbl_checked=False).all_passed())


def evidently(path, reference):
    import pandas as pd
    from evidently import Report
    from evidently.presets import DataDriftPreset, DataSummaryPreset

    report = Report([DataDriftPreset(), DataSummaryPreset()])
    report.run(pd.read_parquet(path), pd.read_parquet(reference))


if __name__ == "__main__":
    tools = (pandera_pandas, pandera_polars, great_expectations, soda, pointblank, evidently)
    {tool.__name__: tool for tool in tools}[sys.argv[1]](*sys.argv[2:])
