"""Convert a dbt test to rules that give the same verdict.

The first of these that fits is used: a native rule, which can say where the failing rows lie; a
query that `macros` writes; or the test's own SQL.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp, tokenize
from sqlglot.dialects import DuckDB
from sqlglot.errors import SqlglotError

from sidecheck.errors import SidecheckError
from sidecheck.interop.dbt.macros import (
    MACROS,
    NativeRule,
    OtherTable,
    TestedRows,
    Translation,
    bracketed,
)
from sidecheck.interop.dbt.manifest import DbtModel, Test
from sidecheck.interop.importers.rules import NoEquivalent
from sidecheck.measures import Kind, query_text

_JINJA = re.compile(r"\{[{%#]|^\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*$")
_CALL = re.compile(
    r"""\{\{-?\s*(?:ref|source)\s*\(((?:\s*(?:'[^']*'|"[^"]*")\s*,?)+)\s*\)\s*-?\}\}"""
)
_WITHOUT_OUTPUT = re.compile(r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)
_COMPILE = "Run dbt compile first"
_OTHER_TABLE = ("to", "compare_model")  # the arguments that name a second table
_RESERVED = {*DuckDB.Generator.RESERVED_KEYWORDS, "user"}


@dataclass(frozen=True)
class Converter:
    """Converts the tests of one table."""

    model: DbtModel
    columns: Mapping[str, Kind | None]  # the columns that Sidecheck reads without converting them
    dialect: str
    models: Mapping[str, DbtModel]  # by id
    names: Mapping[str, str]  # contracts' names, by their model's id
    flaw: Callable[[str], str | None]  # says why a query cannot run, or None if it can

    def _other(self, id_: str) -> OtherTable:
        if id_ not in self.names:
            raise NoEquivalent(f"{id_.rpartition('.')[2]} has no contract")
        name = self.names[id_]
        identifier = exp.to_identifier(name, quoted=name.lower() in _RESERVED or None)
        return OtherTable(name, identifier.sql(self.dialect))

    def _translation(self, test: Test) -> tuple[TestedRows, Translation]:
        arguments = {key: value for key, value in test.arguments.items() if value != []}
        conditions = [test.where]
        if (test.kind or "").startswith("dbt_expectations."):
            conditions.append(arguments.pop("row_condition", None))
        texts = [own for key, own in arguments.items() if key not in _OTHER_TABLE]
        if any(map(_has_jinja, [*texts, *conditions])):
            raise NoEquivalent(f"its arguments hold Jinja. {_COMPILE}")
        others = [id_ for id_ in test.uses if id_ != self.model.id]
        if test.kind == "dbt.relationships" and others:  # not every manifest has that argument
            arguments["to"] = None
        for key in arguments.keys() & _OTHER_TABLE:
            arguments[key] = self._other(others[0] if others else self.model.id)
        table = self._other(self.model.id).table
        on = TestedRows(table, tuple(filter(None, conditions)), self.dialect, self.columns)
        try:
            return on, MACROS[test.kind or ""](on, **arguments)
        except (TypeError, ValueError, KeyError, SqlglotError):  # such as an unknown argument
            raise NoEquivalent(f"its arguments are not understood. {_COMPILE}") from None

    def _rendered(self, test: Test) -> str | None:
        """A singular test's SQL, if its only Jinja is ref(), source() and config(). Otherwise None."""

        def relation(call: re.Match[str]) -> str:
            given = tuple(re.findall(r"""['"]([^'"]+)['"]""", call[1]))
            used = [self.models[id_] for id_ in test.uses if id_ in self.models]
            found = [model for model in used if model.reference == given]
            if len(found) != 1:
                return call[0]
            parts = filter(None, (found[0].database, found[0].schema, found[0].table))
            return ".".join(
                exp.to_identifier(part, quoted=True).sql(self.dialect) for part in parts
            )

        sql = _CALL.sub(relation, _WITHOUT_OUTPUT.sub("", test.raw))
        return None if not test.raw or _JINJA.search(sql) else sql

    def _on_contracts(self, sql: str, test: Test) -> str:
        """The SQL with contracts' names in place of the tables that dbt has written out."""

        def contract_of(mention: query_text.Mention) -> str:
            for model in map(self.models.__getitem__, test.reads):
                if _is_named(model, mention.parts):
                    other = self._other(model.id)
                    is_the_same = mention.alias and other.contract == mention.parts[-1]
                    return str(mention.alias) if is_the_same else other.table
            raise NoEquivalent(f"it reads {mention.name}, which is no ref() or source()")

        sql = query_text.without_ending(sql, self.dialect)
        renamed = query_text.with_tables(sql, self.dialect, contract_of)
        before, after = (query_text.mentions(own, self.dialect) for own in (sql, renamed))
        if not before:
            raise NoEquivalent("it reads no rows, since dbt answers it while compiling")
        if len(before) != len(after):
            raise NoEquivalent("one of its CTEs has the name of a contract that it reads")
        return _without_blank_lines(renamed, self.dialect)

    def _own_sql(self, test: Test) -> str:
        sql = self._rendered(test)
        if sql is None and test.is_of_one_run:
            raise NoEquivalent("its SQL holds a time or a result of the run that compiled it")
        if sql is None and not test.compiled:
            raise NoEquivalent(f"the manifest does not hold its SQL. {_COMPILE}")
        try:
            return self._on_contracts(sql or test.compiled or "", test)
        except SidecheckError as error:
            raise NoEquivalent(str(error)) from None

    def _queries(self, test: Test, sql: str) -> list[NativeRule]:
        rules = []
        if test.limit is not None:
            sql = f"select * from {bracketed(sql)} as found limit {test.limit}"
        for severity, condition in _levels(test):
            settings: dict[str, Any] = {"name": test.name, "sql": sql, "dialect": self.dialect}
            if (most := _most_rows(test, condition)) is not None:
                settings["max"] = most
            else:
                failures = f"select {test.fail_calc} as failures from {bracketed(sql)} as found"
                settings["sql"] = f"select * from ({failures}) as total where failures {condition}"
            if flaw := self.flaw(settings["sql"]):
                raise NoEquivalent(f"it cannot run ({flaw.rstrip('.')})")
            rules.append(NativeRule("query", None, settings | {"severity": severity}))
        return rules

    def _as_known(self, test: Test) -> list[NativeRule]:
        on, translation = self._translation(test)
        levels = list(_levels(test))
        counts_any_row = [_most_rows(test, condition) for _, condition in levels] == [0]
        is_plain = test.limit != 0 and (on.where is None or on.is_plain(on.where))
        if translation.rule is None or not counts_any_row or not is_plain:
            return self._queries(test, translation.query)
        settings = translation.rule.settings | {"severity": levels[0][0]}
        return [
            translation.rule._replace(settings=settings | ({"where": on.where} if on.where else {}))
        ]

    def rules(self, test: Test) -> list[NativeRule]:
        """Raises NoEquivalent, with the reason, for a test that cannot be carried over."""
        if test.kind not in MACROS:
            return self._queries(test, self._own_sql(test))
        try:
            return self._as_known(test)
        except NoEquivalent:
            if not test.compiled:
                raise
        return self._queries(test, self._own_sql(test))


def _has_jinja(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_jinja, value))
    return isinstance(value, str) and _JINJA.search(value) is not None


def _without_blank_lines(sql: str, dialect: str) -> str:
    """The SQL without the blank lines that Jinja leaves, unless that would change a string."""
    tidy = "\n".join(line.rstrip() for line in sql.splitlines() if line.strip())
    before, after = ([token.text for token in tokenize(own, dialect)] for own in (sql, tidy))
    return tidy if before == after else sql


def _is_named(model: DbtModel, parts: tuple[str, ...]) -> bool:
    """Whether the parts name this model: by schema and table, and by database if both have one."""
    own = [part.casefold() for part in (model.database, model.schema, model.table) if part]
    given = [part.casefold() for part in parts]
    return len(given) > 1 and own[-len(given) :] == given[-len(own) :]


def _most_rows(test: Test, condition: str) -> int | None:
    """The most rows that a test may return, or None if its condition is not such a limit."""
    found = re.fullmatch(r"(>=?|!=|<>)\s*(\d+)", condition)
    if not found or "".join(test.fail_calc.lower().split()) != "count(*)":
        return None
    sign, number = found[1], int(found[2])
    if sign == ">=":
        return number - 1 if number else None
    return number if sign == ">" or not number else None


def _levels(test: Test) -> Iterator[tuple[str, str]]:
    """Each severity with its condition. A warning that only comes with an error is left out."""
    if test.only_warns:
        yield "notice", test.warn_if
        return
    yield "fail", test.error_if
    warning, error = _most_rows(test, test.warn_if), _most_rows(test, test.error_if)
    is_covered = warning is not None and error is not None and warning >= error
    if not is_covered and test.warn_if != test.error_if:
        yield "notice", test.warn_if
