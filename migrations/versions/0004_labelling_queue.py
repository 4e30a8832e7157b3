"""Pools of unlabelled answers, and their labels."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID_TYPE = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def define_revision_key():
    parent = sa.ForeignKey("revisions.id", ondelete="CASCADE")
    return sa.Column("revision_id", ID_TYPE, parent, primary_key=True)


def upgrade():
    op.add_column("uploads", sa.Column("is_pool", sa.Boolean))
    op.add_column("revisions", sa.Column("pool_size", sa.Integer))
    op.create_table(
        "pools",
        define_revision_key(),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "pool_labels",
        define_revision_key(),
        sa.Column("answer_id", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer),
        sa.Column("request_number", sa.Integer),
        sa.Column("outcome", sa.Integer),
        sa.Column("labelled_at", sa.Double),
        sa.Column("label", sa.Text),
        sa.Column("answer", sa.Text),
    )
    op.create_index("pool_labels_in_order", "pool_labels", ["revision_id", "position"])
