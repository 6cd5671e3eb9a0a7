"""Rules with ids, findings as records on the timelines, decisions as revisions, and ledgers.

`migrations.store_2` then converts the rows, and drops the columns that it has read them from.
"""

import sqlalchemy as sa
from alembic import op

revision = "v003"
down_revision = "v002"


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
    for name in ("fit", "columns", "census"):
        op.add_column("sidecheck_looks", sa.Column(name, sa.Text))
    fields = sa.Column("incidents", sa.JSON, nullable=False, server_default="[]")
    op.add_column("sidecheck_messages", fields)
    worsened = sa.Column("worsened", sa.Integer, nullable=False, server_default="0")
    op.add_column("sidecheck_told", worsened)
    op.execute("UPDATE sidecheck_told SET news = 'held' WHERE news = 'ended' AND page IS NOT NULL")
