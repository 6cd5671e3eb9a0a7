"""Find the tables that a query reads, if its result depends on nothing but those tables."""

import re
from collections.abc import Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from sidecheck.sources.names import TableName

# SQL whose result can change while the tables do not, by the start of sqlglot's class name.
_VOLATILE = re.compile(
    "Current|Localtime|Systimestamp|Utc|HistoricalData|Version"  # the clock
    "|Rand|Uuid|Uniform|Normal$|Zipf|Shuffle|TableSample"  # randomness
    "|Session|Parameter$|Placeholder|NextValueFor|DynamicIdentifier"  # the session
    "|Anonymous.|Read|AI|ML|Predict|Generate(?!Series|DateArray|TimestampArray)|Command"
)
# Any other function without arguments gets its value from outside the rows.
_WITHOUT_ARGUMENTS = (
    *(exp.RowNumber, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist),
    *(exp.Count, exp.Array, exp.Pi),
)
# Functions that sqlglot takes for columns.
_WITHOUT_BRACKETS = re.compile(
    r"user|current_(role|schema)|utc_(date|time|timestamp)", re.IGNORECASE
)
_RELATIVE_TIME = re.compile(r"\s*(now|today|tomorrow|yesterday)\b", re.IGNORECASE)


def _is_volatile(node: exp.Expr, functions: Mapping[str, bool]) -> bool:
    if isinstance(node, exp.Anonymous):  # a function that sqlglot does not know
        return not (node.expressions and functions.get(node.name.lower()))
    if isinstance(node, exp.Column):
        return not node.table and bool(_WITHOUT_BRACKETS.fullmatch(node.this.sql()))
    if isinstance(node, exp.Literal):
        return bool(_RELATIVE_TIME.match(node.name))
    if isinstance(node, exp.Dot):  # a schema's function is user-defined, whatever its name
        return isinstance(node.expression, exp.Func)
    if isinstance(node, exp.Table):  # anything else is a table function
        return not isinstance(node.this, exp.Identifier | exp.GenerateSeries)
    if isinstance(node, exp.In):  # in ClickHouse and SQLite, IN may be followed by a table's name
        listed = [node.args["field"]] if node.args.get("field") else node.expressions
        return len(listed) == 1 and isinstance(listed[0], exp.Column)
    if _VOLATILE.match(type(node).__name__):
        return True
    has_arguments = any(True for _ in node.iter_expressions())
    return isinstance(node, exp.Func) and not (
        has_arguments or isinstance(node, _WITHOUT_ARGUMENTS)
    )


def tables_of(query: str, dialect: str, functions: Mapping[str, bool]) -> list[TableName] | None:
    """The tables that a query or a CREATE VIEW reads.

    It is None if the query's rows can change while those tables do not. `functions` comes from
    `Database.functions`.
    """
    called = re.findall(r"(\w+)\W?\s*\(", query.lower())
    if not all(functions.get(name, True) for name in called):
        return None
    try:
        tree = sqlglot.parse_one(query, dialect=dialect)
        tree = tree.expression if isinstance(tree, exp.Create) else tree
        if not isinstance(tree, exp.Query) or any(_is_volatile(n, functions) for n in tree.walk()):
            return None
        scopes = traverse_scope(normalize_identifiers(tree, dialect))
    except SqlglotError:
        return None
    found = []
    for scope in scopes:
        for table in scope.tables:
            is_a_cte = not table.db and table.name in scope.cte_sources
            if isinstance(table.this, exp.Identifier) and not is_a_cte:
                found.append(TableName(table.catalog or None, table.db or None, table.name))
    return found
