"""The store's tables, as the migrations leave them. Times are UTC."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    true,
)

metadata = MetaData()

versions = Table(
    "sidecheck_contracts",
    metadata,
    Column("contract", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    Column("text", Text, nullable=False),
    Column("recorded_at", DateTime, nullable=False),
)
reports = Table(
    "sidecheck_reports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("contract", Text, nullable=False),
    Column("period", Text, nullable=False),
    Column("start", DateTime, nullable=False),
    Column("every", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("recorded_at", DateTime, nullable=False),
    Column("status", Text, nullable=False),
    Column("rows", BigInteger),
    Index("sidecheck_reports_batch", "contract", "start", "id"),
    sqlite_autoincrement=True,
)
# Separate from `reports`, so that listing reports reads no large rows. See `store.documents`.
documents = Table(
    "sidecheck_packed",
    metadata,
    Column("report", ForeignKey(reports.c.id, ondelete="CASCADE"), primary_key=True),
    Column("failed", JSON, nullable=False),
    Column("sampled", BigInteger),
    *(Column(name, LargeBinary, nullable=False) for name in ("lasting", "readings", "findings")),
    Column("profile", LargeBinary),
)

series = Table(
    "sidecheck_series_keys",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Text) for name in ("check", "column", "signal", "by", "label", "unit")),
    Column("terms", Text, nullable=False, server_default=""),
    Column("contract", Text, nullable=False, index=True),
)

# The readings that the view `sidecheck_series` shows. All are also in `documents`.
points = Table(
    "sidecheck_points",
    metadata,
    Column("report", ForeignKey(reports.c.id, ondelete="CASCADE"), primary_key=True),
    Column("series", Integer, primary_key=True),
    *(Column(name, Double) for name in ("value", "low", "high")),
    sqlite_with_rowid=False,
)

passes = Table(
    "sidecheck_passes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("contract", Text, nullable=False, index=True),
    Column("finding", Text, nullable=False),
)

# The sensitive columns whose values have been taken out of all that was on record.
withheld = Table(
    "sidecheck_withheld",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("contract", "column")),
)

# An index of the findings that did not pass. Their records are in `documents`.
findings = Table(
    "sidecheck_findings",
    metadata,
    Column("report", ForeignKey(reports.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("check", Text, nullable=False),
    Column("column", Text),
    Column("status", Text, nullable=False),
    Column("dimension", Text, nullable=False),
)
decisions = Table(
    "sidecheck_decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("contract", Text, nullable=False, index=True),
    Column("start", DateTime, nullable=False),
    Column("period", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("rules", JSON, nullable=False),
    Column("who", Text, nullable=False),
    Column("why", Text, nullable=False),
    Column("revision", JSON(none_as_null=True)),
    Column("recorded_at", DateTime, nullable=False),
    Column("others", JSON(none_as_null=True)),
    Column("column", Text),
    Column("until", DateTime),
    Column("undoes", Integer),
    Column("summary", Text),
)

# A contract's files as they were before a decision, so that an undo restores the exact text.
earlier_files = Table(
    "sidecheck_earlier_files",
    metadata,
    Column("decision", ForeignKey(decisions.c.id), primary_key=True),
    Column("contract", Text, nullable=False, index=True),
    Column("text", LargeBinary, nullable=False),
    Column("baseline", LargeBinary),
)
incidents = Table(
    "sidecheck_timelines",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("contract", Text, nullable=False, index=True),
    Column("status", Text, nullable=False),
    # The other columns summarise the events for the view `sidecheck_incidents`. No code reads them.
    *(Column(name, Text) for name in ("state", "cause", "column_name", "headline", "owner")),
    *(Column(name, Text) for name in ("first_period", "last_period")),
    *(Column(name, DateTime) for name in ("opened_at", "snoozed_until")),
    Column("is_stale", Boolean, nullable=False, server_default=true(), index=True),
)
# An incident's timeline. Rows are only ever added, and are kept when their reports are pruned.
events = Table(
    "sidecheck_events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("incident", ForeignKey(incidents.c.id), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("at", DateTime, nullable=False),
    Column("start", DateTime),
    Column("every", Text),
    *(Column(name, JSON, nullable=False) for name in ("rules", "findings")),
    Column("rows", BigInteger),
    Column("decision", ForeignKey(decisions.c.id)),
)
# One row: the last report that the timelines include.
followed = Table("sidecheck_followed", metadata, Column("report", Integer, nullable=False))
# What is left of a pruned batch: the readings that bands remember for years.
pruned = Table(
    "sidecheck_pruned",
    metadata,
    Column("contract", Text, primary_key=True),
    Column("start", DateTime, primary_key=True),
    Column("every", Text, nullable=False),
    Column("failed", JSON, nullable=False),
    Column("lasting", LargeBinary, nullable=False),
)
deliveries = Table(
    "sidecheck_deliveries",
    metadata,
    Column("report", ForeignKey(reports.c.id, ondelete="CASCADE"), primary_key=True),
    *(Column(name, Text) for name in ("dag", "run", "task", "url")),
    Column("files", JSON, nullable=False),
)
edges = Table(
    "sidecheck_edges",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("child", "dag", "parent")),
)
# What `run` last saw of each contract's source.
looks = Table(
    "sidecheck_looks",
    metadata,
    Column("contract", Text, primary_key=True),
    Column("at", DateTime, nullable=False),
    Column("through", DateTime),
    *(Column(name, Text) for name in ("marker", "context", "fit", "columns", "census", "files")),
    Column("related", JSON, nullable=False, server_default="[]"),
    Column("digests", JSON, nullable=False),
)
# What each log has held, period by period. `store.ledger` explains the entries.
ledger = Table(
    "sidecheck_ledger",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("contract", Text, nullable=False, index=True),
    *(Column(name, Text, nullable=False) for name in ("scope", "fit", "kind", "key")),
    Column("start", DateTime),
    Column("rows", BigInteger, nullable=False),
    Column("totals", JSON, nullable=False),
    Column("disputed_by", Text),
    Column("after", Integer, nullable=False),
    Column("at", DateTime, nullable=False),
)
# The outbox: a message is written here before it is sent.
messages = Table(
    "sidecheck_messages",
    metadata,
    Column("id", Integer, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("route", "tone", "title", "body", "link")),
    *(Column(name, JSON, nullable=False) for name in ("contracts", "opens", "closes")),
    Column("incidents", JSON, nullable=False, server_default="[]"),
    Column("queued_at", DateTime, nullable=False),
    Column("is_done", Boolean, nullable=False),  # no URL of its route is still waiting for it
    sqlite_autoincrement=True,
)
# The delivery state of each message at each URL of its route.
sends = Table(
    "sidecheck_sends",
    metadata,
    Column("message", ForeignKey(messages.c.id, ondelete="CASCADE"), primary_key=True),
    Column("target", Text, primary_key=True),  # a short hash, since the URL is a secret
    Column("state", Text, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("at", DateTime, nullable=False),
    Column("reason", Text),
)
# What each route was last told about each incident.
told = Table(
    "sidecheck_told",
    metadata,
    Column("incident", ForeignKey(incidents.c.id), primary_key=True),
    Column("route", Text, primary_key=True),
    Column("news", Text, nullable=False),
    Column("page", Text),  # the pager's deduplication key
    # how many times it had worsened by then
    Column("worsened", Integer, nullable=False, server_default="0"),
)
