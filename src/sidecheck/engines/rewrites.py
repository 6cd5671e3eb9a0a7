"""Rewrite a user's SQL for engines that lack one of DuckDB's features, or treat it differently."""

from datetime import datetime, timedelta

import sqlglot
from sqlglot import exp

from sidecheck.errors import SidecheckError

_QUANTILES = (exp.PercentileCont, exp.PercentileDisc)
_TIMES = tuple(exp.DataType.TEMPORAL_TYPES)
# Applied to a duration, these give a duration.
_KEEP_DURATIONS = (exp.Paren, exp.Abs, exp.Neg, exp.Min, exp.Max, exp.Avg, exp.Sum, exp.Median)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_UNITS = ("microseconds", "milliseconds", "seconds", "minutes", "hours", "days", "weeks")
# For a part of a time, the function that gives it.
_PARTS = {
    **{part: part for part in ("year", "quarter", "month", "week", "day", "hour", "minute")},
    **{part: part for part in ("second", "epoch", "isodow", "dayofweek", "dayofyear")},
    **{"dow": "dayofweek", "doy": "dayofyear", "dayofweekiso": "isodow"},
}
_INFINITE = "1e150"  # MariaDB has no infinity, so numbers from here up count as infinite
_ONLY_SECONDS = (
    "on this engine, the time between two times can only be compared with an interval such as "
    "INTERVAL 2 DAY, or be given to epoch() or an aggregate"
)


def _parse(sql: str) -> exp.Expr:
    return sqlglot.parse_one(sql, dialect="duckdb")


def _sql(node: exp.Expr) -> str:
    return f"({node.sql('duckdb')})"


def is_now(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in ("now", "get_current_timestamp", "transaction_timestamp")
    return isinstance(node, exp.CurrentTimestamp | exp.Localtimestamp)


def fixed_present(root: exp.Expr, now: datetime) -> None:
    """Replace now() and current_date with literals, since each server has its own clock and zone."""
    for node in list(root.walk()):
        if is_now(node):
            node.replace(_parse(f"TIMESTAMP '{now:%Y-%m-%d %H:%M:%S}'"))
        elif isinstance(node, exp.CurrentDate):
            node.replace(_parse(f"DATE '{now:%Y-%m-%d}'"))


def _of_times(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Extract) and node.name.lower() in _PARTS:
        return f"{_PARTS[node.name.lower()]}({_sql(node.expression)})"
    if isinstance(node, exp.Anonymous) and node.name.lower() in ("date_part", "datepart"):
        part, time = node.expressions[0].name.lower(), node.expressions[-1]
        return f"{_PARTS[part]}({_sql(time)})" if part in _PARTS else None
    if isinstance(node, exp.WeekOfYear):
        return f"week({_sql(node.this)})"
    if not isinstance(node, exp.DateDiff):
        return None
    unit, start, end = node.text("unit").lower(), _sql(node.expression), _sql(node.this)
    if unit == "week":
        return f"date_diff('day', CAST({start} AS DATE), CAST({end} AS DATE)) // 7"
    if unit in ("year", "quarter", "month", "day", "hour", "minute", "second"):
        # Some engines count whole units, and others the boundaries that lie between.
        return f"date_diff('{unit}', date_trunc('{unit}', {start}), date_trunc('{unit}', {end}))"
    return None


def _of_halves(node: exp.Expr) -> str | None:
    """Spell out DuckDB's rounding of halves: round() goes away from zero, and a cast goes to even."""
    if not isinstance(node, exp.Round | exp.Cast) or not node.this.is_type("DOUBLE", "FLOAT"):
        return None
    value = _sql(node.this)
    if isinstance(node, exp.Round):
        places = node.args.get("decimals") or exp.Literal.number(0)
        scale = f"1e{places.to_py()}" if places.is_int else f"power(1e1, {_sql(places)})"
        return f"sign({value}) * floor(abs({value}) * {scale} + 5e-1) / {scale}"
    if not node.to.is_type(*exp.DataType.INTEGER_TYPES):
        return None
    is_half = f"{value} - floor({value}) = 5e-1"
    return (
        f"CAST(CASE WHEN {is_half} THEN 2 * round({value} / 2) ELSE round({value}) END AS BIGINT)"
    )


def _from_the_end(node: exp.Expr) -> str | None:
    """Spell out a negative position in a string function, which counts from the end."""
    if isinstance(node, exp.Left | exp.Right) and isinstance(node.expression, exp.Neg):
        text = _sql(node.this)
        return f"{node.key}({text}, greatest(length({text}) + {_sql(node.expression)}, 0))"
    if isinstance(node, exp.Substring) and isinstance(node.args.get("start"), exp.Neg):
        end = f"right({_sql(node.this)}, {_sql(node.args['start'].this)})"
        return f"left({end}, {_sql(node.args['length'])})" if node.args.get("length") else end
    return None


def plain_function(node: exp.Expr) -> exp.Expr | None:
    """An equivalent on which all engines agree, or None if they already agree on this function."""
    plain = _of_times(node) or _of_halves(node) or _from_the_end(node)
    if plain is None:
        return None
    found = _parse(plain)
    return exp.paren(found, copy=False) if isinstance(found, exp.Binary) else found


def infinite_quotients(root: exp.Expr) -> None:
    """Spell out DuckDB's division by zero, which gives infinity. Servers fail or give null."""
    for quotient in reversed(list(root.find_all(exp.Div))):
        if quotient.right.find(exp.Column) and quotient.left.is_type(*exp.DataType.NUMERIC_TYPES):
            top, bottom = _sql(quotient.left), _sql(quotient.right)
            plain = _parse(
                f"CASE WHEN {bottom} <> 0 THEN {top} / {bottom} WHEN {bottom} = 0 AND {top} < 0 "
                f"THEN -{_INFINITE} WHEN {bottom} = 0 AND {top} >= 0 THEN {_INFINITE} END"
            )
            plain.type = exp.DataType.build("DOUBLE")  # it may be the numerator of another quotient
            quotient.replace(plain)


def _as_function(quantile: exp.Expr) -> exp.Expr:
    """Any spelling of a quantile as quantile_cont(value, fraction), or as quantile_disc."""
    if isinstance(quantile, exp.Median):
        return exp.PercentileCont(this=quantile.this, expression=exp.Literal.number(0.5))
    if isinstance(quantile, exp.Quantile):
        return exp.PercentileDisc(this=quantile.this, expression=quantile.args["quantile"])
    if isinstance(quantile, exp.WithinGroup):
        fraction, order = quantile.this.this, quantile.expression
        kind = type(quantile.this)
    else:
        fraction, order = quantile.this.this, quantile.this
        kind = type(quantile)
    (ordered,) = order.expressions
    if ordered.args.get("desc"):
        if kind is exp.PercentileDisc:
            raise SidecheckError("a quantile of the values in falling order is not available here")
        fraction = exp.paren(1 - fraction)
    return kind(this=ordered.this, expression=fraction)  # type: ignore[no-any-return]


def _is_spelled_otherwise(node: exp.Expr) -> bool:
    if isinstance(node, exp.WithinGroup):
        return isinstance(node.this, _QUANTILES)
    if isinstance(node, _QUANTILES):
        return isinstance(node.this, exp.Order)
    return type(node) in (exp.Median, exp.Quantile)


def plain_aggregates(root: exp.Expr) -> None:
    """Normalise quantiles, and replace FILTER with CASE, whose nulls an aggregate skips."""
    for node in list(filter(_is_spelled_otherwise, root.walk())):
        node.replace(_as_function(node))
    for filtered in list(root.find_all(exp.Filter)):
        aggregate, test = filtered.this, filtered.expression.this
        value = aggregate.this
        if isinstance(value, exp.Distinct):
            value = value.expressions[0]
        # count() has no argument, and an unknown function has its name here
        if not isinstance(value, exp.Expr):
            value = exp.Star()
        kept = exp.Literal.number(1) if isinstance(value, exp.Star) else value.copy()
        only_those = exp.Case(ifs=[exp.If(this=test, true=kept)])
        if value.parent:
            value.replace(only_those)
        elif isinstance(aggregate, exp.Count):
            aggregate.set("this", only_those)
        else:
            continue
        filtered.replace(aggregate)


def quantiles_by_rank(root: exp.Expr, windows: list[str], group: str) -> None:
    """Compute quantiles from ranks, for engines that have none.

    The ranks are added to `windows`.
    """
    partition = "" if group == "''" else f"PARTITION BY {group}"
    for quantile in list(root.find_all(*_QUANTILES)):
        value = f"CAST({quantile.this.sql('duckdb')} AS DOUBLE)"
        fraction = f"CAST({quantile.expression.sql('duckdb')} AS DOUBLE)"
        rank, size = f"rank{len(windows)}", f"size{len(windows)}"
        windows.append(f"row_number() OVER ({partition} ORDER BY {value} NULLS LAST) AS {rank}")
        windows.append(f"count({value}) OVER ({partition}) AS {size}")
        if isinstance(quantile, exp.PercentileCont):
            distance = f"abs({rank} - 1 - {fraction} * ({size} - 1))"
            picked = f"sum(CASE WHEN {distance} < 1 THEN {value} * (1 - {distance}) END)"
        else:
            picked = f"min(CASE WHEN {rank} >= {fraction} * {size} THEN {value} END)"
        quantile.replace(_parse(picked))


def _seconds(interval: exp.Expr) -> exp.Expr:
    unit = interval.text("unit").lower().removesuffix("s") + "s"
    if not isinstance(interval, exp.Interval) or unit not in _UNITS:
        raise SidecheckError(_ONLY_SECONDS)
    return exp.Literal.number(timedelta(**{unit: float(interval.name)}).total_seconds())


def durations_as_seconds(root: exp.Expr) -> None:
    """Turn the difference of two times into seconds, for engines that have no interval type."""
    differences = [
        difference
        for difference in root.find_all(exp.Sub)
        if difference.left.is_type(*_TIMES) and difference.right.is_type(*_TIMES)
    ]
    for difference in differences:
        duration: exp.Expr = difference
        while isinstance(duration.parent, _KEEP_DURATIONS):
            duration = duration.parent
        user = duration.parent
        if isinstance(user, exp.TimeToUnix):
            user.replace(exp.paren(duration, copy=False))
        elif isinstance(user, _COMPARISONS):
            other = user.right if user.left is duration else user.left
            if not any(node is own for node in other.walk() for own in differences):
                other.replace(_seconds(other.unnest()))
        elif user is not None and not isinstance(user, exp.Is | exp.Filter):
            raise SidecheckError(_ONLY_SECONDS)
        for side in (difference.left, difference.right):
            side.replace(exp.TimeToUnix(this=side.copy()))
