"""Translate our SQL for engines other than DuckDB."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp

from sidecheck.errors import SidecheckError

Templates = Mapping[str, str]


def _name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        is_of_text = node.name.lower() == "hash" and len(node.expressions) == 2
        return "hash text" if is_of_text else node.name.lower()
    if isinstance(node, exp.Cast):
        return f"cast {node.to.this.name.lower()}"
    if isinstance(node, exp.TimestampTrunc | exp.DateTrunc):
        return f"trunc {node.text('unit').lower()}"
    if isinstance(node, exp.Trim) and node.expression:
        return "trim characters"
    if isinstance(node, exp.Round) and node.args.get("decimals"):
        return "round places"
    if isinstance(node, exp.UnixToTime) and node.args.get("scale") == exp.UnixToTime.MICROS:
        return "time of micros"
    return node.key


def _as_ordered_set(node: exp.Expr, dialect: str) -> exp.Expr:
    """A quantile in standard SQL. For Spark, sqlglot would write an approximate one."""
    fraction = node.expression or node.args["quantile"]
    order = node.this
    if isinstance(fraction, exp.Order):
        fraction, order = fraction.this, fraction.expressions[0]
    name = "percentile_cont" if isinstance(node, exp.PercentileCont) else "percentile_disc"
    within = f"WITHIN GROUP (ORDER BY {order.sql(dialect)})"
    return exp.Var(this=f"{name}({fraction.sql(dialect)}) {within}")


def translate(query: str, dialect: str, templates: Templates) -> str:
    """Each template replaces a function that sqlglot would pass on with another meaning.

    A function that sqlglot does not know is refused: it could be one that acts on the server.
    """
    tree = sqlglot.parse_one(query, dialect="duckdb")
    for node in reversed(list(tree.find_all(exp.Func))):
        if template := templates.get(_name(node)):
            parts = node.expressions if isinstance(node, exp.Anonymous) else node.iter_expressions()
            written = template.format(*(part.sql(dialect) for part in parts))
            node.replace(exp.Var(this=f"({written})"))
        elif isinstance(node, exp.PercentileCont | exp.PercentileDisc | exp.Quantile):
            node.replace(_as_ordered_set(node, dialect))
        elif isinstance(node, exp.Anonymous):
            raise SidecheckError(f"the function {node.name.lower()} is not available on {dialect}")
    return tree.sql(dialect, copy=False)
