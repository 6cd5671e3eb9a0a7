"""Rewrite a user's SQL to use our column aliases, and to tolerate float rounding in comparisons."""

from collections.abc import Mapping
from datetime import UTC

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from sidecheck.engines import rewrites
from sidecheck.engines.comparisons import compare_times, parse_time
from sidecheck.engines.table import Field, Table
from sidecheck.errors import SidecheckError, first_line

Fields = Mapping[str, Field]  # by alias
_BEYOND_THE_BATCH = (exp.Query, exp.Table, exp.Window, exp.Placeholder)
_BEYOND_THE_ROW = (*_BEYOND_THE_BATCH, exp.AggFunc, exp.Star)
_TYPES = {"integer": "BIGINT", "decimal": "DOUBLE"}
_SIGNS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_TRUE_OF_EQUALS = (exp.EQ, exp.LTE, exp.GTE, exp.NullSafeEQ)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Paren, exp.Neg, exp.Abs)
_TOTALS = (exp.Sum, exp.Avg, exp.Median)
_OF_NUMBERS: tuple[type[exp.Expr], ...] = (*_ARITHMETIC, *_SIGNS, *_TOTALS, exp.Div)
_OF_LISTS = (
    *(exp.Length, exp.ArraySize, exp.ArrayMin, exp.ArrayMax),
    *(exp.ArrayContains, exp.ArrayContainsAll),
)
# For each float type: its relative rounding error, and the limit below which integers are exact.
_DOUBLE = (1e-15, 2**53)
_SINGLE = (2**-23, 2**24)
_TINY = 1e-290  # PostgreSQL refuses a product that rounds to 0


def _parse(sql: str) -> exp.Expr:
    return sqlglot.parse_one(sql, dialect="duckdb", into=exp.Condition)


def _sql(node: exp.Expr) -> str:
    return f"({node.sql('duckdb', comments=False)})"


def _size(node: exp.Expr) -> str:
    """SQL for the sum of the terms' magnitudes.

    The error in a - b depends on a and b, not the result.
    """
    if isinstance(node, exp.Add | exp.Sub):
        return f"({_size(node.left)} + {_size(node.right)})"
    if isinstance(node, exp.Mul):
        return f"({_size(node.left)} * {_size(node.right)})"
    if isinstance(node, exp.Div):
        return f"({_size(node.left)} / abs({_sql(node.right)}))"
    if isinstance(node, exp.Paren | exp.Neg | exp.Abs):
        return _size(node.this)
    return f"abs(CAST({_sql(node)} AS DOUBLE))"


def _allow_rounding(node: exp.Expr, fields: Fields) -> exp.Expr:
    single = any(fields[column.name].single for column in node.find_all(exp.Column))
    error, exact_below = _SINGLE if single else _DOUBLE
    left, right = (f"CAST({_sql(side)} AS DOUBLE)" for side in (node.this, node.expression))
    size = f"({_size(node.this)} + {_size(node.expression)})"
    near = f"abs({left} - {right}) < greatest({size}, {_TINY}) * {error:e}"
    exact = f"{left} = floor({left}) AND {right} = floor({right}) AND abs({left}) < {exact_below}"
    verdict = isinstance(node, _TRUE_OF_EQUALS)
    return _parse(f"CASE WHEN {near} AND NOT ({exact}) THEN {verdict} ELSE {_sql(node)} END")


def _widen(node: exp.Expr) -> None:
    """Cast the terms of integer arithmetic to a wide decimal, so that it cannot overflow."""
    if isinstance(node, _ARITHMETIC):
        for term in list(node.iter_expressions()):
            _widen(term)
    elif isinstance(node.parent, _ARITHMETIC):
        node.replace(exp.cast(node, "DECIMAL(38, 0)"))


def _time(node: exp.Expr, fields: Fields) -> tuple[str, str | int] | None:
    """A time column or literal as (SQL, extra nanoseconds), or None for any other node."""
    if isinstance(node, exp.Column) and fields[node.name].kind == "timestamp":
        return node.name, fields[node.name].nanos or 0
    if isinstance(node, exp.Cast) and node.to.this.name.startswith("TIMESTAMP"):
        node = node.this
    try:
        return parse_time(node.name) if node.is_string else None
    except ValueError:
        return None


def _typed_comparison(node: exp.Expr, fields: Fields, exact: bool) -> exp.Expr:
    """Rewrite a comparison to suit its types: nanoseconds, integer overflow or float rounding."""
    sides = (node.this, node.expression)
    left, right = (_time(side, fields) for side in sides)
    if left and right and node.find(exp.Column):
        return exp.paren(_parse(compare_times(left, _SIGNS[type(node)], right)))
    if all(side.is_type(*exp.DataType.INTEGER_TYPES) for side in sides):
        for side in sides:
            _widen(side)
        return node
    numeric = all(side.is_type(*exp.DataType.NUMERIC_TYPES) for side in sides)
    terms = [term for term in node.walk() if isinstance(term, exp.Column | exp.Div | exp.Func)]
    if numeric and not exact and any(term.is_type(*exp.DataType.REAL_TYPES) for term in terms):
        return _allow_rounding(node, fields)
    return node


def _spell_out(node: exp.Expr, fields: Fields) -> exp.Expr:
    """BETWEEN and IN as single comparisons."""
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        return exp.paren(exp.and_(node.this >= node.args["low"], node.this <= node.args["high"]))
    if isinstance(node, exp.In) and node.expressions:
        kinds = {fields[column.name].kind for column in node.this.find_all(exp.Column)}
        if kinds & {"decimal", "timestamp"}:
            return exp.paren(exp.or_(*map(node.this.eq, node.expressions), copy=False, wrap=False))
    return node


def _lacks_a_type(column: exp.Column, field: Field, table: Table) -> bool:
    """Whether a column is text only because it is empty, and is used here as a number."""
    parent = column.parent or column
    if field.kind != "text" or not isinstance(parent, _OF_NUMBERS):
        return False
    if any(side.is_string for side in parent.iter_expressions()):
        return False
    return not table.run(f"SELECT 1 FROM {table.whole} WHERE {field.alias} IS NOT NULL LIMIT 1")


def _read(expression: str, kind: str) -> exp.Expr:
    try:
        return _parse(expression)
    except sqlglot.errors.SqlglotError as error:
        raise SidecheckError(f"it is not a SQL {kind}: {first_line(error)}") from None


def bind(expression: str, table: Table, exact: bool = False) -> str:
    """A user's condition as SQL on the table's aliases. It must be a test of a single row."""
    tree = _read(expression, "condition")
    if not isinstance(tree, exp.Condition) or tree.find(*_BEYOND_THE_ROW):
        raise SidecheckError("a row rule can use the row's own columns only, and no query")
    root = _on_aliases(tree, table, exact)
    if not table.engine.is_local and root.find(exp.Div):
        _annotate(root, {field.alias: field for field in table.fields.values()})
        rewrites.infinite_quotients(root)
    return _sql(root.this)


def bind_aggregate(expression: str, table: Table, windows: list[str], group: str) -> str:
    """A user's aggregate as SQL on the table's aliases.

    It may use only the batch's own rows. Any window columns that it needs, partitioned by `group`,
    are added to `windows`.
    """
    tree = _read(expression, "aggregate")
    stars = [star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    is_one_value = isinstance(tree, exp.Condition | exp.Filter | exp.WithinGroup)
    if stars or not is_one_value or tree.find(*_BEYOND_THE_BATCH, exp.Columns):
        raise SidecheckError("a metric can use the batch's own columns only, and no query")
    if not tree.find(exp.AggFunc, exp.Anonymous):
        raise SidecheckError("it is no aggregate, such as sum(price) or count(*)")
    root = _on_aliases(tree, table, exact=False)
    for column in list(root.find_all(exp.Column)):
        if column.is_type("BIGINT") and isinstance(column.parent, _ARITHMETIC):
            # an 8-bit column would overflow
            column.replace(exp.Cast(this=column.copy(), to=column.type))
    for total in list(root.find_all(*_TOTALS)):
        is_narrow = isinstance(total, exp.Sum) and "wide sums" in _lacks(table)
        value = total.this.expressions[0] if isinstance(total.this, exp.Distinct) else total.this
        if is_narrow and value.is_type(*exp.DataType.INTEGER_TYPES):
            value.replace(exp.cast(value, "DECIMAL(38, 0)"))
        if total.this.is_type("BOOLEAN") or isinstance(total.this, exp.Null):  # as DuckDB allows
            total.set("this", exp.cast(total.this, "INT"))
    for ratio in list(root.find_all(exp.Div)):  # a zero in one group must not fail the others
        ratio.set("expression", exp.Nullif(this=ratio.expression, expression=exp.Literal.number(0)))
    if not table.engine.is_local:
        # not every engine casts a boolean to a double
        if isinstance(root.this, exp.LogicalOr | exp.LogicalAnd):
            root.set("this", exp.cast(root.this, "INT"))
        rewrites.plain_aggregates(root)
    if "quantiles" in _lacks(table):
        rewrites.quantiles_by_rank(root, windows, group)
    return _sql(root.this)


def _lacks(table: Table) -> frozenset[str]:
    return table.engine.server.lacks if table.engine.server else frozenset()


def _bind_list(column: exp.Column, field: Field) -> bool:
    """Bind a list column as a list if a list function takes it. Elsewhere it is text."""
    parent = column.parent
    if not field.items or not isinstance(parent, _OF_LISTS):
        return False
    items = exp.Var(this=field.items)
    if isinstance(parent, exp.Length):
        parent.replace(exp.Anonymous(this="array_length", expressions=[items]))
    else:
        column.replace(items)
    return True


def _annotate(root: exp.Expr, fields: Fields) -> None:
    """Work out each node's type afresh."""
    for node in root.walk():
        field = fields.get(node.name) if isinstance(node, exp.Column) else None
        node.type = exp.DataType.build(_TYPES.get(field.kind, field.kind)) if field else None
    # A cast has a type already, so sqlglot would not look inside it.
    for part in (root, *(cast.this for cast in root.find_all(exp.Cast))):
        annotate_types(part, dialect="duckdb", overwrite_types=False)


def _on_aliases(tree: exp.Expr, table: Table, exact: bool) -> exp.Expr:
    """Bind the tree to the table's aliases.

    It is put in parentheses, so that its root can be replaced.
    """
    root, fields = exp.paren(tree), {}
    for call in list(root.find_all(exp.Anonymous)):
        if call.name.lower() in ("list_has_all", "array_has_all") and len(call.expressions) == 2:
            whole, part = call.expressions
            call.replace(exp.paren(exp.ArrayContainsAll(this=whole, expression=part), copy=False))
    folded = {name.casefold(): name for name in table.fields}
    for column in list(root.find_all(exp.Column)):
        name = ".".join(part.name for part in column.parts)
        field = table[name if name in table.fields else folded.get(name.casefold(), name)]
        fields[field.alias] = field
        if not _bind_list(column, field):
            column.replace(exp.column(field.alias))
    is_zoned = any(field.zone for field in fields.values())  # such a column's values are in UTC
    rewrites.fixed_present(root, table.now.astimezone(UTC) if is_zoned else table.now)
    for node in reversed(list(root.find_all(exp.Between, exp.In))):
        node.replace(_spell_out(node, fields))
    for column in list(root.find_all(exp.Column)):
        if _lacks_a_type(column, fields[column.name], table):
            column.replace(exp.null())
    _annotate(root, fields)
    if not table.engine.is_local:
        for function in reversed(list(root.find_all(exp.Func))):
            if plain := rewrites.plain_function(function):
                function.replace(plain)
                _annotate(root, fields)
    if "intervals" in _lacks(table):
        rewrites.durations_as_seconds(root)
    for comparison in reversed(list(root.find_all(*_SIGNS))):
        comparison.replace(_typed_comparison(comparison, fields, exact))
    for cast in list(root.find_all(exp.Cast)):
        if cast.to.is_type(*exp.DataType.TEXT_TYPES) and isinstance(cast.this, exp.Column):
            cast.replace(_parse(fields[cast.this.name].text))  # 7.0 is "7", as in other rules
    return root
