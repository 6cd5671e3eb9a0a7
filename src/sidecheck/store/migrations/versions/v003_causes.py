"""Rules with ids, findings as records on the timelines, decisions as revisions, ledgers and views.

`migrations.store_2` then converts the rows, and drops the columns that it has read them from.
"""

import sqlalchemy as sa
from alembic import op

revision = "v003"
down_revision = "v002"

_IS_NEWEST = """NOT EXISTS (
    SELECT 1 FROM sidecheck_reports AS later
    WHERE later.contract = r.contract AND later.start = r.start AND later.id > r.id
)"""
_BATCHES = f"""
CREATE VIEW sidecheck_batches AS
SELECT r.contract, r.period, r.start AS period_start, r.every, r.status, r."rows", r.version,
    r.recorded_at AS checked_at
FROM sidecheck_reports AS r
WHERE {_IS_NEWEST}
"""
_SERIES = f"""
CREATE VIEW sidecheck_series AS
SELECT r.contract, r.period, k."check" AS check_name, k."column" AS column_name, k.signal,
    nullif(trim(coalesce(k.label, '') || ' ' || k.terms), '') AS segment, p.value, p.low, p.high
FROM sidecheck_reports AS r
JOIN sidecheck_points AS p ON p.report = r.id
JOIN sidecheck_series_keys AS k ON k.id = p.series
WHERE {_IS_NEWEST}
"""
_INCIDENTS = """
CREATE VIEW sidecheck_incidents AS
SELECT id, contract, CASE WHEN snoozed_until > {now} THEN 'snoozed' ELSE state END AS state,
    status, cause, column_name, headline AS message, owner, first_period, last_period, opened_at
FROM sidecheck_timelines
"""


def _rename(old: str, new: str) -> None:
    op.drop_index(f"ix_{old}_contract", old)
    op.rename_table(old, new)
    op.create_index(f"ix_{new}_contract", new, ["contract"])


def _views() -> None:
    """Two of them take the names of tables."""
    _rename("sidecheck_series", "sidecheck_series_keys")
    _rename("sidecheck_incidents", "sidecheck_timelines")
    owner = sa.ForeignKey("sidecheck_reports.id", ondelete="CASCADE")
    op.create_table(
        "sidecheck_points",
        sa.Column("report", sa.Integer, owner, primary_key=True),
        sa.Column("series", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Double) for name in ("value", "low", "high")),
        sqlite_with_rowid=False,
    )
    texts = "state", "cause", "column_name", "headline", "owner", "first_period", "last_period"
    for name in texts:
        op.add_column("sidecheck_timelines", sa.Column(name, sa.Text))
    for name in ("opened_at", "snoozed_until"):
        op.add_column("sidecheck_timelines", sa.Column(name, sa.DateTime))
    is_stale = sa.Column("is_stale", sa.Boolean, nullable=False, server_default=sa.true())
    op.add_column("sidecheck_timelines", is_stale)
    op.create_index("ix_sidecheck_timelines_is_stale", "sidecheck_timelines", ["is_stale"])
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    now = "datetime('now')" if is_sqlite else "(now() AT TIME ZONE 'UTC')"
    for view in (_BATCHES, _SERIES, _INCIDENTS.format(now=now)):
        op.execute(view)


def upgrade() -> None:
    op.add_column(
        "sidecheck_series", sa.Column("terms", sa.Text, nullable=False, server_default="")
    )
    for name in ("incident", "message", "detail", "digest"):
        op.drop_column("sidecheck_findings", name)
    op.alter_column("sidecheck_events", "digests", new_column_name="findings")
    op.add_column("sidecheck_events", sa.Column("rows", sa.BigInteger))
    op.alter_column("sidecheck_decisions", "amendment", new_column_name="revision")
    op.add_column("sidecheck_decisions", sa.Column("summary", sa.Text))
    op.create_table(
        "sidecheck_earlier_files",
        sa.Column(
            "decision", sa.Integer, sa.ForeignKey("sidecheck_decisions.id"), primary_key=True
        ),
        sa.Column("contract", sa.Text, nullable=False, index=True),
        sa.Column("text", sa.LargeBinary, nullable=False),
        sa.Column("baseline", sa.LargeBinary),
    )
    op.create_table(
        "sidecheck_ledger",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("contract", sa.Text, nullable=False, index=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("scope", "fit", "kind", "key")),
        sa.Column("start", sa.DateTime),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("totals", sa.JSON, nullable=False),
        sa.Column("disputed_by", sa.Text),
        sa.Column("after", sa.Integer, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    for name in ("fit", "columns", "census", "files"):
        op.add_column("sidecheck_looks", sa.Column(name, sa.Text))
    related = sa.Column("related", sa.JSON, nullable=False, server_default="[]")
    op.add_column("sidecheck_looks", related)
    fields = sa.Column("incidents", sa.JSON, nullable=False, server_default="[]")
    op.add_column("sidecheck_messages", fields)
    worsened = sa.Column("worsened", sa.Integer, nullable=False, server_default="0")
    op.add_column("sidecheck_told", worsened)
    op.execute("UPDATE sidecheck_told SET news = 'held' WHERE news = 'ended' AND page IS NOT NULL")
    _views()
