from contextlib import suppress
from typing import Any, Literal

from pydantic import Field

from sidecheck.checks.check import Case, Check, Examined, Settings
from sidecheck.errors import SidecheckError
from sidecheck.measures import Measure, Profile, measure, query_text
from sidecheck.reports import Reading, say

Dialect = Literal["duckdb", "postgres", "mysql", "sqlite", "clickhouse", "snowflake", "bigquery"]


class QuerySettings(Settings):
    name: str = Field(min_length=1, description="by which findings know it")
    sql: str = Field(description="a SELECT, in which contracts' names stand for their tables")
    dialect: Dialect = Field("duckdb", description="the SQL that it is written in")
    max: int = Field(0, ge=0, description="rows that it may return")

    @property
    def contracts(self) -> list[str]:
        with suppress(SidecheckError):  # running the query will report the error
            return [mention.name for mention in query_text.mentions(self.sql, self.dialect)]
        return []

    @property
    def returned(self) -> Measure:
        return measure.returned(self.sql, self.dialect)


def _examine(case: Case[QuerySettings], profile: Profile) -> Examined:
    rule, wanted = case.settings, case.settings.returned
    count = profile.get(wanted)
    # The query sees the whole log, so a pass in any later period shows that the fault is fixed.
    facts: dict[str, Any] = {"of_table": case.setup.is_log}
    if wanted in profile.errors:
        says = say("rule.error", rule=f"The query {rule.name}", error=profile.errors[wanted])
        return [case.finding("not checked", says, **facts)]
    if count is None:
        return [case.finding("not checked", say("query.no batch", name=rule.name), waiting=True)]
    readings = (Reading("rows returned", count, None, rule.max),)
    facts |= {"readings": readings}
    says = say(
        "query.limited" if rule.max else "query.rows", name=rule.name, count=count, most=rule.max
    )
    if count > rule.max:
        return [case.finding("failed", says, seen=readings, count=count, **facts)]
    return [case.finding("passed", says, **facts)]


CHECK = Check(
    "query",
    "consistency",
    "A hand-written query over the tables of any contracts returns no rows.",
    "table",
    QuerySettings,
    _examine,
    lambda case: [case.settings.returned],
    many=True,
    terms=lambda settings: settings.name,
    needs_values=False,
    relates=True,
    reads_tables=True,
    query=lambda settings: settings.returned,
)
