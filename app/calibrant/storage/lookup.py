"""Fetch the rows that a request names, or raise the error that says which one is missing."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from calibrant.errors import ConflictError, NotFoundError
from calibrant.storage.queries import calibrators, datasets, revisions, uploads
from calibrant.storage.rows import DatasetRow, RevisionRow, UploadRow

_MAX_LISTED_NAMES = 20


def get_dataset(connection: Connection, name: str, *, lock: bool = False) -> DatasetRow:
    if (dataset := datasets.find_dataset(connection, name, lock=lock)) is None:
        raise build_unknown_dataset_error(name)
    return dataset


def get_revision(connection: Connection, dataset: DatasetRow, name: str) -> RevisionRow:
    if (revision := revisions.find_revision(connection, dataset.id, name)) is None:
        raise build_unknown_revision_error(dataset.name, name)
    return revision


def get_revisions(
    connection: Connection, dataset: DatasetRow, name: str | None
) -> list[RevisionRow]:
    """Return the revision called `name`, or every revision if `name` is None."""
    if name is None:
        return revisions.list_revisions(connection, dataset.id)
    return [get_revision(connection, dataset, name)]


def get_calibrator[R: NamedTuple](
    connection: Connection, row_type: type[R], dataset: DatasetRow, version: int
) -> R:
    if (row := calibrators.find_calibrator(connection, row_type, dataset.id, version)) is None:
        raise NotFoundError(
            "unknown_calibrator",
            f"Dataset {dataset.name!r} has no calibrator {version}. List them at /calibrators.",
        )
    return row


def get_upload(connection: Connection, revision: RevisionRow, number: int) -> UploadRow:
    if (upload := uploads.find_upload(connection, revision.id, number=number)) is None:
        raise NotFoundError(
            "unknown_upload",
            f"Revision {revision.name!r} has no upload {number}. List them at /uploads.",
        )
    return upload


def require_calibrator_revision(requested: str | None, actual: str, version: int) -> None:
    if requested not in (None, actual):
        raise NotFoundError(
            "unknown_calibrator",
            f"Calibrator {version} belongs to revision {actual!r}, not {requested!r}.",
        )


def build_unknown_dataset_error(name: str) -> NotFoundError:
    return NotFoundError(
        "unknown_dataset",
        f"There is no dataset {name!r}. Uploading answers or settings creates one.",
    )


def build_unknown_revision_error(dataset_name: str, revision_name: str) -> NotFoundError:
    return NotFoundError(
        "unknown_revision",
        f"Dataset {dataset_name!r} has no revision {revision_name!r}. List them at /revisions.",
    )


def build_no_calibrator_error(
    revision_name: str, fitted_names: Collection[str] = ()
) -> ConflictError:
    detail = f"Revision {revision_name!r} has no active calibrator. Upload labelled answers and fit"
    if not fitted_names:
        return ConflictError("no_calibrator", f"{detail}.")
    detail += f", or set the `revision` parameter to one of: {format_names(fitted_names)}."
    return ConflictError("no_calibrator", detail, parameters=("revision",))


def format_names(names: Collection[str]) -> str:
    return ", ".join(map(repr, list(names)[-_MAX_LISTED_NAMES:]))
