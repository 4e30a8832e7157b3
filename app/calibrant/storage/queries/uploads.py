"""Queries on numbered uploads. An upload holds its own rows and those of its ancestors."""

from collections.abc import Sequence

from sqlalchemy import CTE, Connection, literal, select, update

from calibrant.storage.bulk import split_into_batches
from calibrant.storage.rows import UploadRow, fetch_first_row, fetch_rows, select_fields
from calibrant.storage.tables import uploads

_SELECT_UPLOADS = select_fields(uploads, UploadRow).where(uploads.c.is_pool.is_(None))


def find_upload(connection: Connection, revision_id: int, **values: object) -> UploadRow | None:
    """Return the revision's latest upload that has these column values."""
    query = _SELECT_UPLOADS.filter_by(revision_id=revision_id, **values)
    return fetch_first_row(connection, UploadRow, query.order_by(uploads.c.id.desc()))


def list_uploads(connection: Connection, revision_id: int, **values: object) -> list[UploadRow]:
    """Return the revision's uploads that have these column values, numbered or not."""
    query = _SELECT_UPLOADS.filter_by(revision_id=revision_id, **values)
    return fetch_rows(connection, UploadRow, query)


def list_ancestry(connection: Connection, upload_id: int) -> list[UploadRow]:
    """Return the upload's ancestors, oldest first, and then the upload."""
    ancestry = build_ancestry_query(upload_id)
    query = _SELECT_UPLOADS.join(ancestry, ancestry.c.id == uploads.c.id)
    return fetch_rows(connection, UploadRow, query.order_by(ancestry.c.depth.desc()))


def build_ancestry_query(upload_id: int) -> CTE:
    """Select (id, parent_id, depth) of the upload, at depth 0, and of its ancestors."""
    columns = uploads.c.id, uploads.c.parent_id
    base = select(*columns, literal(0).label("depth")).where(uploads.c.id == upload_id)
    ancestry = base.cte("ancestry", recursive=True)
    parents = select(*columns, ancestry.c.depth + 1).where(uploads.c.id == ancestry.c.parent_id)
    return ancestry.union_all(parents)


def update_uploads(connection: Connection, upload_ids: Sequence[int], **values: object) -> None:
    for batch in split_into_batches(upload_ids):
        connection.execute(update(uploads).where(uploads.c.id.in_(batch)).values(values))


def erase_uploads(connection: Connection, revision_id: int, upload_ids: Sequence[int]) -> None:
    """Remove the uploads' numbers. Detach, for purging, all that no numbered upload builds on."""
    update_uploads(connection, upload_ids, number=None)
    rows = list_uploads(connection, revision_id)
    parent_ids_by_unused_id = {row.id: row.parent_id for row in rows}
    for row in rows:
        upload_id = row.id if row.number else None
        while upload_id in parent_ids_by_unused_id:
            upload_id = parent_ids_by_unused_id.pop(upload_id)
    update_uploads(connection, list(parent_ids_by_unused_id), revision_id=None)
