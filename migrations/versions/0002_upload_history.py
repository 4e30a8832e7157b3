"""Numbered uploads, sample fingerprints, breach incidents and pending labels."""

from hashlib import sha256

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID_TYPE = sa.BigInteger().with_variant(sa.Integer, "sqlite")
JSON_TYPE = sa.JSON(none_as_null=True)

NEW_COLUMNS = {
    "datasets": {"has_pending_labels": sa.Boolean},
    "revisions": {
        "active_upload_id": sa.BigInteger,
        "last_upload_number": sa.Integer,
        "activation_count": sa.Integer,
        "incidents": JSON_TYPE,
    },
    "uploads": {
        "number": sa.Integer,
        "parent_id": sa.BigInteger,
        "total": sa.Integer,
        "shape": JSON_TYPE,
        "digest": sa.Text,
        "audits_after": sa.BigInteger,
        "activated_at": sa.Double,
        "retired_at": sa.Double,
    },
    "calibrators": {"upload_id": sa.BigInteger, "looks": JSON_TYPE, "fingerprints": sa.LargeBinary},
}


def upgrade():
    for table, columns in NEW_COLUMNS.items():
        for name, column_type in columns.items():
            op.add_column(table, sa.Column(name, column_type))
    op.create_table(
        "pending_labels",
        sa.Column(
            "dataset_id",
            ID_TYPE,
            sa.ForeignKey("datasets.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("answer_id", sa.Text, primary_key=True),
        sa.Column("revision_name", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    connection, metadata = op.get_bind(), sa.MetaData()
    metadata.reflect(connection)
    for row in connection.execute(sa.select(metadata.tables["revisions"])).all():
        number_upload(connection, metadata.tables, row)
        record_incident(connection, metadata.tables, row)
        clear_related_calibrators(connection, metadata.tables, row)
    # Release 0.1.0 would read a revision's inactive uploads as part of its answers.
    op.execute("UPDATE compatibility SET oldest_release = '0.2.0'")


def number_upload(connection, tables, row):
    """Chain the revision's uploads in order of publication. The last becomes upload 1."""
    uploads, revisions, calibrators = (tables[n] for n in ("uploads", "revisions", "calibrators"))
    query = sa.select(uploads.c.id).where(uploads.c.revision_id == row.id)
    last_id = None
    for upload_id in connection.scalars(query.order_by(uploads.c.created_at, uploads.c.id)).all():
        connection.execute(
            uploads.update().where(uploads.c.id == upload_id).values(parent_id=last_id)
        )
        last_id = upload_id
    if last_id is None:
        return
    connection.execute(
        uploads.update()
        .where(uploads.c.id == last_id)
        .values(
            number=1,
            total=row.answers,
            shape=row.shape,
            digest=compute_digest(connection, tables["answers"], last_id),
            audits_after=row.audits_after,
            activated_at=uploads.c.created_at,
        )
    )
    connection.execute(
        revisions.update()
        .where(revisions.c.id == row.id)
        .values(active_upload_id=last_id, last_upload_number=1)
    )
    # A fit from the time of the last replacement on began with this upload's first rows.
    connection.execute(
        calibrators.update()
        .where(
            calibrators.c.revision_id == row.id,
            calibrators.c.sample_from == (row.replaced_at or 0),
        )
        .values(upload_id=last_id)
    )


def compute_digest(connection, answers, upload_id):
    """Hash the rows as an upload does, so that the same body is recognized afterwards."""
    query = sa.select(answers.c.answer).where(answers.c.upload_id == upload_id)
    options, digest = {"yield_per": 2_000}, sha256()
    for line in connection.scalars(query.order_by(answers.c.position), execution_options=options):
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()


def record_incident(connection, tables, row):
    """Format 0001 kept only the latest breach's time, and did not estimate when it began."""
    if row.changed_at is None:
        return
    revisions, calibrators, decisions = (
        tables[name] for name in ("revisions", "calibrators", "decisions")
    )
    last_seq = connection.scalar(
        sa.select(sa.func.max(decisions.c.seq)).where(
            decisions.c.revision_id == row.id, decisions.c.decided_at <= row.changed_at
        )
    )
    breached_at = connection.scalar(
        sa.select(sa.func.max(calibrators.c.breached_at)).where(calibrators.c.revision_id == row.id)
    )
    trigger_seq = min(last_seq or 0, row.audits_after)
    cleared_seq = connection.scalar(
        sa.select(sa.func.max(calibrators.c.watched_after)).where(
            is_cleared(calibrators, row), calibrators.c.watched_after >= trigger_seq
        )
    )
    incident = {
        "breached_at": breached_at or row.changed_at,
        "changed_at": row.changed_at,
        "after_seq": 0,
        "trigger_seq": trigger_seq,
        "cleared_seq": cleared_seq,
    }
    connection.execute(
        revisions.update()
        .where(revisions.c.id == row.id)
        .values(incidents=[incident], changed_at=None if cleared_seq else row.changed_at)
    )


def clear_related_calibrators(connection, tables, row):
    """Format 0001 cleared only the active calibrator. Refits would inherit the others' breach."""
    calibrators = tables["calibrators"]
    query = sa.select(calibrators.c.sample_from).where(is_cleared(calibrators, row))
    connection.execute(
        calibrators.update()
        .where(
            calibrators.c.revision_id == row.id,
            calibrators.c.sample_from.in_(connection.scalars(query).all()),
        )
        .values(breached_at=None)
    )


def is_cleared(calibrators, row):
    """Return the SQL condition that selects the revision's calibrators with a cleared breach."""
    return sa.and_(
        calibrators.c.revision_id == row.id,
        calibrators.c.breached_at.is_(None),
        calibrators.c.watched_after > 0,
    )
