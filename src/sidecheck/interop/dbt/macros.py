"""Translate the common tests of dbt, dbt-utils and dbt-expectations.

Each function takes its macro's own arguments. It gives a query that returns as many rows as the
macro's does, and where Sidecheck has a rule with the same verdict, that rule too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from sidecheck.interop.dbt.manifest import FRESHNESS
from sidecheck.interop.importers.rules import NoEquivalent
from sidecheck.measures import Kind
from sidecheck.measures.profile import NUMBERS

# SQL made only of these nodes means the same in Sidecheck as in any database. Arithmetic does not:
# a database's decimals are exact, and it may use integer division.
_PLAIN = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Neg, exp.Paren),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Between),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE),
)
_LONGEST_DELAY = 9999  # the largest number that a contract accepts in a delay


class NativeRule(NamedTuple):
    check: str
    column: str | None
    settings: dict[str, Any]


class Translation(NamedTuple):
    query: str
    rule: NativeRule | None = None


class OtherTable(NamedTuple):
    """The second table of a test."""

    contract: str
    table: str  # its name in a query


def bracketed(sql: str) -> str:
    return f"({sql}\n)" if "--" in sql else f"({sql})"


def _all_of(conditions: Sequence[str | None]) -> str:
    given = [condition for condition in conditions if condition]
    return given[0] if len(given) == 1 else " and ".join(map(bracketed, given))


@dataclass(frozen=True)
class TestedRows:
    """The rows that a test is about."""

    table: str  # the contract's name, as it is written in a query
    conditions: tuple[str, ...]  # SQL conditions that select the rows
    dialect: str
    columns: Mapping[str, Kind | None]  # the columns that Sidecheck reads without converting them

    @property
    def where(self) -> str | None:
        return _all_of(self.conditions) or None

    def select(self, outputs: str, *conditions: str | None) -> str:
        test = _all_of([*self.conditions, *conditions])
        where = f" where {test}" + "\n" * ("--" in test) if test else ""
        return f"select {outputs} from {self.table}{where}"

    def parsed(self, sql: object, dialect: str | None = None) -> exp.Expr | None:
        try:
            return sqlglot.parse_one(str(sql), dialect=dialect or self.dialect)
        except sqlglot.errors.SqlglotError:
            return None

    def name_in(self, sql: str) -> str | None:
        """The column's name if the SQL is just a column, else None."""
        node = self.parsed(sql)
        return node.name if isinstance(node, exp.Column) and not node.table else None

    def column(self, sql: str) -> str | None:
        """The table's own spelling of the column that the SQL names, or None."""
        name = self.name_in(sql) or ""
        alike = [own for own in self.columns if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def is_plain(self, condition: str) -> bool:
        tree = self.parsed(condition)
        if tree is None or not all(isinstance(node, _PLAIN) for node in tree.walk()):
            return False
        names = (column.sql(self.dialect) for column in tree.find_all(exp.Column))
        as_ours = self.parsed(condition, "duckdb")
        return all(map(self.column, names)) and as_ours is not None and as_ours.sql() == tree.sql()

    def rule(self, check: str, sql: str, /, **settings: Any) -> NativeRule | None:
        """A rule on the column that `sql` names, or None if it is not a plain column."""
        column = self.column(sql)
        return NativeRule(check, column, settings) if column else None

    def labels(self, column: str, literals: Sequence[str]) -> list[Any] | None:
        """The values as a contract lists them, if each is a constant of the column's own kind."""
        kind, values = self.columns.get(self.column(column) or ""), list[Any]()
        for node in map(self.parsed, literals):
            text = node.name if node and node.is_string else node.sql() if node else ""
            if kind == "text" and node and node.is_string:
                values.append(text)
            elif kind == "boolean" and text.lower() in ("true", "false"):
                values.append(text.lower() == "true")
            elif kind == "integer" and text.removeprefix("-").isdecimal():
                values.append(int(text))
            else:
                return None
        return values

    def ago(self, count: int, unit: str) -> str:
        """SQL for a time this long ago, in the database's dialect."""
        return sqlglot.transpile(
            f"current_timestamp - interval '{count}' {unit}", "duckdb", self.dialect
        )[0]


def _literals(values: Any, quote: bool) -> list[str]:
    """The values as SQL.

    Like the macros, this quotes without escaping, since a value may be escaped already.
    """
    if not isinstance(values, list) or not values:
        raise NoEquivalent("its values are not a list")
    return [f"'{value}'" if quote else str(value) for value in values]


def _between(value: str, low: Any, high: Any, strictly: bool) -> str:
    equal = "" if strictly else "="
    tests = [
        f"{value} {sign}{equal} {end}" for sign, end in ((">", low), ("<", high)) if end is not None
    ]
    if not tests:
        raise NoEquivalent("the manifest does not give its limits")
    return " and ".join(tests)


def _in_each_row(on: TestedRows, condition: str) -> Translation:
    """A test that must hold for each row. A row for which the condition is null passes."""
    rule = NativeRule("sql", None, {"expect": condition, "exact": True})
    return Translation(
        on.select("*", f"not {bracketed(condition)}"), rule if on.is_plain(condition) else None
    )


def _in_total(on: TestedRows, aggregate: str, condition: str) -> Translation:
    """A test of an aggregate, which `condition` refers to as `measured`."""
    total = on.select(f"{aggregate} as measured")
    return Translation(f"select * from ({total}) as total where not ({condition})")


def _not_null(on: TestedRows, column_name: str) -> Translation:
    return Translation(
        on.select("*", f"{column_name} is null"), on.rule("null_share", column_name, max=0)
    )


def _key(on: TestedRows, columns: Sequence[str], skip_nulls: str) -> Translation:
    filled = [f"{column} is not null" for column in columns]
    counted = {"any": " and ".join(filled), "all": " or ".join(filled), "never": None}[skip_nulls]
    listed, names = ", ".join(columns), list(map(on.column, columns))
    groups = on.select(f"{listed}, count(*) as n_records", counted)
    query = f"{groups} group by {listed} having count(*) > 1"
    # with a `where`, Sidecheck would test the key only within each period
    if on.where or not all(names):
        return Translation(query)
    if len(names) == 1 and skip_nulls != "never":
        return Translation(query, NativeRule("unique", names[0], {}))
    return Translation(query, NativeRule("key", None, {"columns": names, "skip_nulls": skip_nulls}))


def _unique(on: TestedRows, column_name: str) -> Translation:
    return _key(on, [column_name], "any")


def _quoted(on: TestedRows, columns: Sequence[str], quote: bool) -> list[str]:
    return [
        exp.to_identifier(name, quoted=True).sql(on.dialect) if quote else name for name in columns
    ]


def _unique_combination(
    on: TestedRows, combination_of_columns: list[str], quote_columns: bool = False
) -> Translation:
    return _key(on, _quoted(on, combination_of_columns, quote_columns), "never")


def _compound_unique(
    on: TestedRows,
    column_list: list[str],
    quote_columns: bool = False,
    ignore_row_if: str = "all_values_are_missing",
) -> Translation:
    skip_nulls = {"all_values_are_missing": "all", "any_value_is_missing": "any"}[ignore_row_if]
    return _key(on, _quoted(on, column_list, quote_columns), skip_nulls)


def _listed_values(
    check: str, on: TestedRows, column_name: str, values: Any, quote: bool = True
) -> Translation:
    """accepted_values or its opposite. dbt counts the offending values, and not their rows."""
    literals, sign = _literals(values, quote), "not in" if check == "allowed_values" else "in"
    at_fault = f"{column_name} {sign} ({', '.join(literals)})"
    found = on.select(f"{column_name} as value_field, count(*) as n_records", at_fault)
    labels = on.labels(column_name, literals)
    rule = on.rule(check, column_name, values=labels) if labels else None
    return Translation(f"{found} group by {column_name}", rule)


def _in_set(
    on: TestedRows, column_name: str, value_set: Any, quote_values: bool = True
) -> Translation:
    """A test that values are in a set. Unlike in accepted_values, a null fails."""
    listed = ", ".join(_literals(value_set, quote_values))
    return _in_each_row(on, f"{column_name} is not null and {column_name} in ({listed})")


def _not_in_set(
    on: TestedRows, column_name: str, value_set: Any, quote_values: bool = True
) -> Translation:
    listed = ", ".join(_literals(value_set, quote_values))
    return _in_each_row(on, f"{column_name} not in ({listed})")


def _relationships(
    on: TestedRows,
    column_name: str,
    to: OtherTable,
    field: str,
    from_condition: str | None = None,
    to_condition: str | None = None,
) -> Translation:
    children = on.select(
        f"{column_name} as from_field", f"{column_name} is not null", from_condition
    )
    parents = TestedRows(to.table, (), on.dialect, {}).select(f"{field} as to_field", to_condition)
    match = f"select 1 from ({parents}) as parent where to_field = from_field"
    query, key = (
        f"select * from ({children}) as child where not exists ({match})",
        on.name_in(field),
    )
    if from_condition or to_condition or not key:
        return Translation(query)
    return Translation(query, on.rule("references", column_name, contract=to.contract, column=key))


def _values_between(
    on: TestedRows,
    column_name: str,
    min_value: Any = None,
    max_value: Any = None,
    strictly: bool = False,
) -> Translation:
    translation = _in_each_row(on, _between(column_name, min_value, max_value, strictly))
    names = ("above", "below") if strictly else ("min", "max")
    ends = {
        name: end
        for name, end in zip(names, (min_value, max_value), strict=True)
        if end is not None
    }
    are_numbers = all(type(end) in (int, float) for end in ends.values())
    if are_numbers and on.columns.get(on.column(column_name) or "") in NUMBERS:
        return translation._replace(rule=on.rule("bounds", column_name, **ends))
    return translation


def _accepted_range(
    on: TestedRows,
    column_name: str,
    min_value: Any = None,
    max_value: Any = None,
    inclusive: bool = True,
) -> Translation:
    return _values_between(on, column_name, min_value, max_value, not inclusive)


def _expression_is_true(on: TestedRows, expression: str, column_name: str = "") -> Translation:
    return _in_each_row(on, f"{column_name} {expression}".strip())


def _not_empty_string(
    on: TestedRows, column_name: str, trim_whitespace: bool = True
) -> Translation:
    return _in_each_row(
        on, f"trim({column_name}) <> ''" if trim_whitespace else f"{column_name} <> ''"
    )


def _lengths_between(
    on: TestedRows,
    column_name: str,
    min_value: Any = None,
    max_value: Any = None,
    strictly: bool = False,
) -> Translation:
    return _in_each_row(on, _between(f"length({column_name})", min_value, max_value, strictly))


def _greater(on: TestedRows, column_A: str, column_B: str, or_equal: bool = False) -> Translation:
    return _in_each_row(on, f"{column_A} {'>=' if or_equal else '>'} {column_B}")


def _aggregate_between(
    function: str,
    on: TestedRows,
    column_name: str = "*",
    min_value: Any = None,
    max_value: Any = None,
    strictly: bool = False,
) -> Translation:
    return _in_total(
        on, f"{function}({column_name})", _between("measured", min_value, max_value, strictly)
    )


def _not_null_proportion(
    on: TestedRows, column_name: str, at_least: Any, at_most: Any = 1
) -> Translation:
    share = f"count({column_name}) * 1.0 / nullif(count(*), 0)"
    return _in_total(on, share, _between("measured", at_least, at_most, strictly=False))


def _equal_rowcount(on: TestedRows, compare_model: OtherTable) -> Translation:
    """A test of equal row counts. The output is named diff_count, which the test's `fail_calc` sums."""
    difference = f"abs(({on.select('count(*)')}) - (select count(*) from {compare_model.table}))"
    return Translation(
        f"select * from (select {difference} as diff_count) as total where diff_count > 0"
    )


def _recency(on: TestedRows, field: str, datepart: str, interval: int) -> Translation:
    return _in_total(on, f"max({field})", f"measured >= {on.ago(interval, datepart)}")


def _source_freshness(
    on: TestedRows,
    count: int,
    period: str,
    loaded_at_field: str | None,
    loaded_at_query: str | None,
) -> Translation:
    """A source's freshness test. A source without any time is stale."""
    if loaded_at_query or not loaded_at_field:
        raise NoEquivalent("it has no loaded_at_field, and dbt asks its own query or the catalog")
    is_fresh = f"measured is not null and measured >= {on.ago(count, period)}"
    translation, column = (
        _in_total(on, f"max({loaded_at_field})", is_fresh),
        on.column(loaded_at_field),
    )
    if on.where or on.columns.get(column or "") != "timestamp" or not 0 < count <= _LONGEST_DELAY:
        return translation
    return translation._replace(
        rule=NativeRule("freshness", None, {"column": column, "within": f"{count}{period[0]}"})
    )


_EXPECT = "dbt_expectations.expect_"
MACROS: dict[str, Callable[..., Translation]] = {
    FRESHNESS: _source_freshness,
    "dbt.not_null": _not_null,
    "dbt.unique": _unique,
    "dbt.accepted_values": partial(_listed_values, "allowed_values"),
    "dbt.relationships": _relationships,
    "dbt_utils.accepted_range": _accepted_range,
    "dbt_utils.at_least_one": lambda on, column_name: _in_total(
        on, f"count({column_name})", "measured > 0"
    ),
    "dbt_utils.equal_rowcount": _equal_rowcount,
    "dbt_utils.expression_is_true": _expression_is_true,
    "dbt_utils.not_accepted_values": partial(_listed_values, "forbidden_values"),
    "dbt_utils.not_constant": lambda on, column_name: _in_total(
        on, f"count(distinct {column_name})", "measured <> 1"
    ),
    "dbt_utils.not_empty_string": _not_empty_string,
    "dbt_utils.not_null_proportion": _not_null_proportion,
    "dbt_utils.recency": _recency,
    "dbt_utils.relationships_where": _relationships,
    "dbt_utils.unique_combination_of_columns": _unique_combination,
    _EXPECT + "column_max_to_be_between": partial(_aggregate_between, "max"),
    _EXPECT + "column_mean_to_be_between": partial(_aggregate_between, "avg"),
    _EXPECT + "column_min_to_be_between": partial(_aggregate_between, "min"),
    _EXPECT + "column_sum_to_be_between": partial(_aggregate_between, "sum"),
    _EXPECT + "column_pair_values_A_to_be_greater_than_B": _greater,
    _EXPECT + "column_value_lengths_to_be_between": _lengths_between,
    _EXPECT + "column_values_to_be_between": _values_between,
    _EXPECT + "column_values_to_be_in_set": _in_set,
    _EXPECT + "column_values_to_be_unique": _unique,
    _EXPECT + "column_values_to_not_be_in_set": _not_in_set,
    _EXPECT + "column_values_to_not_be_null": _not_null,
    _EXPECT + "compound_columns_to_be_unique": _compound_unique,
    _EXPECT + "table_row_count_to_be_between": partial(_aggregate_between, "count"),
}
