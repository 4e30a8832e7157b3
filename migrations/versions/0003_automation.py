"""Stored monitor statuses, leases, the webhook outbox, and the inputs of automatic refits."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID_TYPE = sa.BigInteger().with_variant(sa.Integer, "sqlite")

NEW_COLUMNS = {
    "revisions": {
        "rolled_back_at": sa.Double,
        "change_count": sa.BigInteger,
        "status": sa.Text,
        "status_change_count": sa.BigInteger,
        "status_stamp": sa.Text,
        "status_expires_at": sa.Double,
        "notified_status": sa.Text,
        "notifications": sa.JSON(none_as_null=True),
    },
    "calibrators": {"since": sa.Double},
}


def upgrade():
    for table, columns in NEW_COLUMNS.items():
        for name, column_type in columns.items():
            op.add_column(table, sa.Column(name, column_type))
    # The first status of an existing revision is not a change, so it must produce no event.
    op.execute("UPDATE revisions SET notified_status = 'unknown'")
    op.create_table(
        "leases",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("worker_id", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "webhook_subscriptions",
        sa.Column("url_digest", sa.Text, primary_key=True),
        sa.Column("worker_id", sa.Text, primary_key=True),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", ID_TYPE, primary_key=True),
        sa.Column("url_digest", sa.Text, nullable=False),
        sa.Column("event_id", sa.Text, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("attempt_count", sa.Integer, nullable=False),
        sa.Column("next_attempt_at", sa.Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("webhook_deliveries_in_order", "webhook_deliveries", ["url_digest", "id"])
