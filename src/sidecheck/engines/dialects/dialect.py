"""What a dialect is made of, and how Sidecheck's SQL, which is DuckDB's, is translated into one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import sqlglot
from sqlglot import exp

from sidecheck.errors import SidecheckError
from sidecheck.measures import Kind

# How to write a function: SQL over {0}, {1}, ... or {all}, a callable, or None if it is unavailable.
Template = str | Callable[..., str] | None
VALUE = "sidecheck_value"  # stands for a column while an expression on it is translated


def aggregate_of(name: str, conversion: str) -> Template:
    """An aggregate of converted values. A DISTINCT stays outside the conversion."""

    def write(argument: str) -> str:
        value = argument.removeprefix("DISTINCT ")
        return f"{name}({argument.removesuffix(value)}{conversion.format(value)})"

    return write


@dataclass(frozen=True)
class TypeMapping:
    """How a column of one of the engine's types is measured. Its SQL is over the column, {0}."""

    kind: Kind
    value: str = "{0}"
    single: bool = False  # floats of single precision
    zoned: bool = False  # the type has a time zone, and `value` is in UTC
    is_date: bool = False
    seconds: str | None = None  # SQL for a duration in seconds
    items: str | None = None  # SQL for a list in the engine's own type
    exported: str | None = None  # SQL for writing rows to a file, if `value` would lose something
    json: str | None = None  # SQL for the column as the engine's JSON, if it may hold objects


@dataclass(frozen=True)
class Json:
    """SQL templates with which an engine looks into JSON."""

    entries: str  # turns a query for objects j into one for their keys k and values v, as JSON text
    child: str  # the value of key {1} in object {0}
    text: str  # a value as text without quotes, where JSON's null is null


@dataclass(frozen=True, eq=False)
class Dialect:
    title: str
    sqlglot: str
    # Templates for what sqlglot would refuse or mistranslate, by the names that `_name` gives.
    functions: Mapping[str, Template]
    # Keyed by a pattern for the start of the type's name. The first match counts.
    types: Mapping[str, TypeMapping] = field(default_factory=dict)
    instant: str = "'{0}'"  # a time in UTC, to compare a zoned column with
    view: str = "{name} AS ({query})"
    shared: str = "{name} AS ({query})"  # a CTE that is computed only once in a statement
    json: Json | None = None
    opening: str = "WITH"
    absent: str = "NOT EXISTS (SELECT 1 FROM {parent} AS p WHERE p.{key} = {value})"
    # Features that the engine lacks, and that Sidecheck works around. Users' SQL is rewritten
    # without "quantiles", "intervals" or "wide sums" of integers. Without "parallel distinct", one
    # count(DISTINCT) would keep a whole scan on one core. Without "full joins", two tables' rows
    # are matched by grouping them.
    lacks: frozenset[str] = frozenset()
    is_strict: bool = True  # refuse SQL that sqlglot cannot translate completely

    def type_of(self, name: str) -> TypeMapping:
        return next(own for start, own in self.types.items() if re.match(start, name, re.I))

    def quote(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.sqlglot)

    def literal(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.sqlglot)


# Functions that only Sidecheck's own SQL has, and one that it has in common with DuckDB.
_COMMON: dict[str, Template] = {"as_key": "{0}", "hash": "{0}"}
# Functions that sqlglot mistranslates for most engines.
_COMMON |= {"regexp with flags": None, "log10": "LOG10({0})"}


def _cast_name(cast: exp.Cast) -> str:
    target = cast.to.this.name.lower().removesuffix("ntz")
    if isinstance(cast.this, exp.Null):
        return "typed null"
    if target == "timestamp" and cast.this.is_string:
        return "time"
    if target == "text" and isinstance(cast.this, exp.Cast):
        return "text of time" if _cast_name(cast.this) == "cast timestamp" else "cast text"
    return f"{'try' if isinstance(cast, exp.TryCast) else 'cast'} {target}"


def _name(node: exp.Expr) -> str:
    """sqlglot's name for the node, or a finer one where engines differ in a special case."""
    match node:
        case exp.Anonymous():
            is_of_text = node.name.lower() == "hash" and len(node.expressions) == 2
            return "hash text" if is_of_text else node.name.lower()
        case exp.Cast():
            return _cast_name(node)
        case exp.TimestampTrunc() | exp.DateTrunc():
            return f"trunc {node.text('unit').lower()}"
        case exp.Trim() if node.expression and len(node.expression.name) != 1:
            return "trim several"
        case exp.Log() if not node.expression or node.this.name == "10":
            return "log10"
        case exp.Trim() if node.expression or node.args.get("position"):
            return "trim characters"
        case exp.Round() if node.args.get("decimals"):
            return "round places"
        case exp.UnixToTime() if node.args.get("scale") == exp.UnixToTime.MICROS:
            return "time of micros"
        case exp.RegexpReplace() if node.text("modifiers") == "g":
            return "replace all"
        case exp.RegexpLike() | exp.RegexpFullMatch() if len(list(node.iter_expressions())) > 2:
            return "regexp with flags"
        case exp.Window() if isinstance(node.this, exp.Max):
            return "max of partition"
        case exp.Literal() if node.is_number and "e" in node.name.lower():
            return "float"
        case exp.Literal() if node.is_int and int(node.name) >= 2**63:
            return "long integer"
    return node.key


def _arguments(node: exp.Expr, name: str, write: Callable[[exp.Expr], str]) -> list[str]:
    if isinstance(node, exp.Literal):
        return [node.name]
    if isinstance(node, exp.Anonymous):
        return list(map(write, node.expressions))
    if name == "log10":
        return [write(node.expression or node.this)]
    if name == "max of partition":
        return [write(node.this.this), ", ".join(map(write, node.args["partition_by"]))]
    if isinstance(node, exp.Binary):  # bracketed, since a template may put the operands anywhere
        return [f"({write(side)})" for side in node.iter_expressions()]
    return list(map(write, node.iter_expressions()))


def _without_needless_casts(node: exp.Expr, name: str) -> None:
    if name == "text of time" and isinstance(node.this.this, exp.Column):
        node.set("this", node.this.this)


@lru_cache(maxsize=64)  # a fit sends the same queries for each period
def translate(query: str, dialect: Dialect) -> str:
    """Translate DuckDB's SQL into a dialect.

    A function that sqlglot does not know is refused, since it could change something on the server.
    """
    level = sqlglot.ErrorLevel.RAISE if dialect.is_strict else sqlglot.ErrorLevel.IGNORE
    templates = {**_COMMON, **dialect.functions}

    def write(node: exp.Expr) -> str:
        return node.sql(dialect.sqlglot, copy=False, unsupported_level=level)

    tree, named = sqlglot.parse_one(query, dialect="duckdb"), []
    for node in tree.walk():
        name = _name(node)
        _without_needless_casts(node, name)
        if name in templates or isinstance(node, exp.Anonymous):
            named.append((node, name))
    for node, name in reversed(named):
        if (template := templates.get(name)) is None:
            raise SidecheckError(f"the function {name} is not available on {dialect.title}")
        arguments = _arguments(node, name, write)
        if isinstance(template, str):
            written = template.format(*arguments, all=", ".join(arguments))
        else:
            written = template(*arguments)
        is_windowed = isinstance(node.parent, exp.Window) and node.arg_key == "this"
        node.replace(exp.Var(this=written if is_windowed else f"({written})"))
    return write(tree)


def in_dialect(expression: str, value: str, dialect: Dialect) -> str:
    """Translate an expression over VALUE, and put in `value`, which is already in the dialect."""
    translated = translate(f"SELECT {expression}", dialect).removeprefix("SELECT ")
    return f"({translated.replace(VALUE, f'({value})')})"


# Quantiles in standard SQL, which sqlglot would make approximate for some engines.
ORDERED_SETS: dict[str, Template] = {
    "percentilecont": "percentile_cont({1}) WITHIN GROUP (ORDER BY {0})",
    "percentiledisc": "percentile_disc({1}) WITHIN GROUP (ORDER BY {0})",
}


def ignoring_nulls(function: str) -> Template:
    """GREATEST or LEAST as DuckDB has them, for an engine in which one null makes them null."""

    def write(*values: str) -> str:
        others = ", ".join(values)
        return f"{function}({', '.join(f'COALESCE({value}, {others})' for value in values)})"

    return write


def joined_without_nulls(separator: str, *texts: str) -> str:
    """CONCAT_WS as DuckDB has it, for an engine in which one null makes it null."""
    parts = " || ".join(f"COALESCE({separator} || {text}, '')" for text in texts)
    return f"SUBSTRING({parts}, LENGTH({separator}) + 1)"
