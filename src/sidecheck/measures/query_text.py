"""Find the tables that a user's query names, and replace them with others.

The text is spliced and never regenerated, so that the database gets the query as its author wrote
it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from sidecheck.errors import SidecheckError, first_line

if TYPE_CHECKING:
    from sqlglot import exp

_ONLY_READS = "a query is one SELECT, which changes and locks nothing"


class Mention(NamedTuple):
    """A place at which a query names a table."""

    parts: tuple[str, ...]
    start: int
    end: int
    alias: str | None  # the name's last part as written, or None if the query gives an alias

    @property
    def name(self) -> str:
        return ".".join(self.parts)


def parse(sql: str, dialect: str) -> "exp.Expr":
    """Parse a query, and refuse any statement that could write or lock."""
    import sqlglot
    from sqlglot import exp

    try:
        trees = sqlglot.parse(sql, dialect=dialect)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise SidecheckError(f"it is not a SQL query: {first_line(error)}") from None
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise SidecheckError(_ONLY_READS)
    if statements[0].find(exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command):
        raise SidecheckError(_ONLY_READS)
    return statements[0]


def _is_a_cte(table: "exp.Table") -> bool:
    """Whether the name refers to a CTE. A CTE sees only earlier ones, unless they are recursive."""
    node: exp.Expr = table
    while node.parent:
        known = getattr(node.parent, "ctes", []) if node.arg_key != "with_" else []
        if node.key == "cte":
            known = node.parent.expressions[
                : None if node.parent.args.get("recursive") else node.index
            ]
        if any(cte.alias.casefold() == table.name.casefold() for cte in known):
            return not table.db
        node = node.parent
    return False


@lru_cache(maxsize=1024)
def mentions(sql: str, dialect: str) -> tuple[Mention, ...]:
    """The tables that a query names, in order. Functions that read outside data are refused."""
    from sqlglot import exp

    found = []
    for table in parse(sql, dialect).find_all(exp.Table):
        if isinstance(table.this, exp.GenerateSeries) or _is_a_cte(table):
            continue
        if not all(isinstance(part, exp.Identifier) and part.meta for part in table.parts):
            raise SidecheckError(f"{table.sql(dialect)} is no table's name")
        last = table.parts[-1].meta
        start, end = table.parts[0].meta["start"], last["end"] + 1
        alias = None if table.alias else sql[last["start"] : end]
        found.append(Mention(tuple(part.name for part in table.parts), start, end, alias))
    return tuple(sorted(found, key=lambda mention: mention.start))


def with_tables(sql: str, dialect: str, replacement: Callable[[Mention], str]) -> str:
    """The query with its tables replaced.

    Each old name stays as an alias, so references still work.
    """
    for mention in reversed(mentions(sql, dialect)):
        table = replacement(mention)
        if mention.alias and table != mention.alias:
            table += f" AS {mention.alias}"
        sql = sql[: mention.start] + table + sql[mention.end :]
    return sql


def without_ending(sql: str, dialect: str) -> str:
    """The query without its final semicolon, so that it can be used as a subquery."""
    import sqlglot

    parse(sql, dialect)
    ends = [
        token.start
        for token in sqlglot.tokenize(sql, dialect)
        if token.token_type.name == "SEMICOLON"
    ]
    return sql[: min(ends, default=None)].strip()
