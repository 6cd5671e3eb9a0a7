"""The only use of sqlglot: SQL that people write, and SQL for engines other than DuckDB."""

import sqlglot
from sqlglot import exp

from sidecheck.engines.table import Table
from sidecheck.errors import SidecheckError, first_line

_BEYOND_THE_ROW = (exp.Query, exp.Table, exp.AggFunc, exp.Window, exp.Star, exp.Placeholder)


def bind(expression: str, table: Table) -> str:
    """Check that a hand-written rule is a test of one row, and point it at our aliases."""
    try:
        tree = sqlglot.parse_one(expression, dialect="duckdb", into=exp.Condition)
    except sqlglot.errors.SqlglotError as error:
        raise SidecheckError(f"it is not a SQL condition: {first_line(error)}") from None
    if not isinstance(tree, exp.Condition) or tree.find(*_BEYOND_THE_ROW):
        raise SidecheckError("a row rule can use the row's own columns only, and no query")
    folded = {name.casefold(): name for name in table.fields}

    def to_alias(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        name = ".".join(part.name for part in node.parts)
        known = name if name in table.fields else folded.get(name.casefold(), name)
        return exp.column(table[known].alias)

    return tree.transform(to_alias).sql("duckdb", comments=False)
