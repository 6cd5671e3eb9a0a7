"""Tables for reports that are packed around series. `migrations.reports` then fills them."""

import sqlalchemy as sa
from alembic import op

revision = "v002"
down_revision = "v001"


def upgrade() -> None:
    owner = sa.ForeignKey("sidecheck_reports.id", ondelete="CASCADE")
    op.create_table(
        "sidecheck_packed",
        sa.Column("report", sa.Integer, owner, primary_key=True),
        sa.Column("failed", sa.JSON, nullable=False),
        sa.Column("sampled", sa.BigInteger),
        sa.Column("lasting", sa.LargeBinary, nullable=False),
        sa.Column("readings", sa.LargeBinary, nullable=False),
        sa.Column("findings", sa.LargeBinary, nullable=False),
        sa.Column("profile", sa.LargeBinary),
    )
    op.create_table(
        "sidecheck_series",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(
            sa.Column(name, sa.Text)
            for name in ("check", "column", "signal", "by", "label", "unit")
        ),
        sa.Column("contract", sa.Text, nullable=False, index=True),
    )
    op.create_table(
        "sidecheck_passes",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("contract", sa.Text, nullable=False, index=True),
        sa.Column("finding", sa.Text, nullable=False),
    )
    op.create_table(
        "sidecheck_withheld",
        sa.Column("contract", sa.Text, primary_key=True),
        sa.Column("column", sa.Text, primary_key=True),
    )
    op.add_column("sidecheck_decisions", sa.Column("amendment", sa.JSON))
