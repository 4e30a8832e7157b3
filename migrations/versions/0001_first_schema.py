"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "compatibility",
        sa.Column("oldest_release", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("oldest_release"),
    )
    op.create_table(
        "datasets",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "revisions",
        sa.Column("id", ID, nullable=False),
        sa.Column("dataset_id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("shape", sa.JSON(), nullable=True),
        sa.Column("answers", sa.Integer(), nullable=False),
        sa.Column("active_version", sa.Integer(), nullable=True),
        sa.Column("audits_after", sa.BigInteger(), nullable=False),
        sa.Column("replaced_at", sa.Double(), nullable=True),
        sa.Column("changed_at", sa.Double(), nullable=True),
        sa.Column("recent_confidence", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("dataset_id", "name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "calibrators",
        sa.Column("dataset_id", ID, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("revision_id", ID, nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("answers", sa.Integer(), nullable=False),
        sa.Column("audits", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("sample_from", sa.Double(), nullable=False),
        sa.Column("served_after", sa.BigInteger(), nullable=False),
        sa.Column("breached_at", sa.Double(), nullable=True),
        sa.Column("watched_after", sa.BigInteger(), nullable=False),
        sa.Column("shape", sa.JSON(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("histogram", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("curve", sa.JSON(), nullable=False),
        sa.Column("evidence", sa.LargeBinary(), nullable=False),
        sa.Column("option_evidence", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("dataset_id", "version"),
    )
    op.create_index(op.f("ix_calibrators_revision_id"), "calibrators", ["revision_id"])
    op.create_table(
        "decisions",
        sa.Column("seq", ID, nullable=False),
        sa.Column("revision_id", ID, nullable=False),
        sa.Column("answer_id", sa.Text(), nullable=True),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("is_binary", sa.Boolean(), nullable=False),
        sa.Column("chain", sa.Text(), nullable=True),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.Column("calibrator", sa.Integer(), nullable=False),
        sa.Column("raw_confidence", sa.Double(), nullable=False),
        sa.Column("promised", sa.Double(), nullable=True),
        sa.Column("acted", sa.Boolean(), nullable=False),
        sa.Column("decided_at", sa.Double(), nullable=False),
        sa.Column("all_deferred", sa.Boolean(), nullable=False),
        sa.Column("audit", sa.Boolean(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("correct", sa.Boolean(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq"),
        sa.UniqueConstraint("answer_id", "revision_id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "decisions_audited",
        "decisions",
        ["revision_id", "audit", "seq"],
        sqlite_where=sa.text("audit = true"),
        postgresql_where=sa.text("audit = true"),
    )
    op.create_index(
        "decisions_awaiting_label",
        "decisions",
        ["revision_id", "audit", "correct", "seq"],
        sqlite_where=sa.text("audit = true AND correct IS NULL AND reply IS NOT NULL"),
        postgresql_where=sa.text("audit = true AND correct IS NULL AND reply IS NOT NULL"),
    )
    op.create_index("decisions_in_order", "decisions", ["revision_id", "seq"])
    op.create_index(
        "decisions_to_expire",
        "decisions",
        ["revision_id", "decided_at"],
        sqlite_where=sa.text("label IS NULL AND answer_id IS NOT NULL"),
        postgresql_where=sa.text("label IS NULL AND answer_id IS NOT NULL"),
    )
    op.create_index(
        "decisions_with_audit_labels",
        "decisions",
        ["revision_id", "calibrator", "audit"],
        sqlite_where=sa.text("audit = true AND correct IS NOT NULL"),
        postgresql_where=sa.text("audit = true AND correct IS NOT NULL"),
    )
    op.create_table(
        "traffic",
        sa.Column("revision_id", ID, nullable=False),
        sa.Column("hour", sa.Integer(), nullable=False),
        sa.Column("decisions", sa.BigInteger(), nullable=False),
        sa.Column("acted", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("revision_id", "hour"),
    )
    op.create_table(
        "uploads",
        sa.Column("id", ID, nullable=False),
        sa.Column("revision_id", ID, nullable=True),
        sa.Column("staging", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["revision_id"], ["revisions.id"], ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_uploads_revision_id"), "uploads", ["revision_id"])
    op.create_table(
        "answers",
        sa.Column("upload_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("answer_id", sa.Text(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["upload_id"], ["uploads.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("upload_id", "position"),
    )
    op.create_index(
        "answers_by_id",
        "answers",
        ["answer_id", "upload_id"],
        sqlite_where=sa.text("answer_id IS NOT NULL"),
        postgresql_where=sa.text("answer_id IS NOT NULL"),
    )
    op.create_table(
        "outcomes",
        sa.Column("upload_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("outcomes", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["upload_id"], ["uploads.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("upload_id", "position"),
    )
    op.execute("INSERT INTO compatibility (oldest_release) VALUES ('0.1.0')")
