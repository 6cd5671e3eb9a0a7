"""The only use of sqlglot: SQL that people write, and SQL for engines other than DuckDB."""

from collections.abc import Mapping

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


Templates = Mapping[str, str]
SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)  # DuckDB's trim


def _name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    if isinstance(node, exp.Cast):
        return f"cast {node.to.this.name.lower()}"
    if isinstance(node, exp.TimestampTrunc | exp.DateTrunc):
        return f"trunc {node.text('unit').lower()}"
    if isinstance(node, exp.Trim) and node.expression:
        return "trim characters"
    return node.key


def translate(query: str, dialect: str, templates: Templates) -> str:
    """Each template replaces a function that sqlglot would pass on with another meaning.

    A function that sqlglot does not know is refused: it could be one that acts on the server.
    """
    tree = sqlglot.parse_one(query, dialect="duckdb")
    for node in reversed(list(tree.find_all(exp.Func, exp.WithinGroup))):
        if template := templates.get(_name(node)):
            parts = node.expressions if isinstance(node, exp.Anonymous) else node.iter_expressions()
            written = template.format(*(part.sql(dialect) for part in parts))
            node.replace(exp.Var(this=f"({written})"))
        elif isinstance(node, exp.Anonymous):
            raise SidecheckError(f"the function {node.name} is not available on {dialect}")
    return tree.sql(dialect, copy=False)
