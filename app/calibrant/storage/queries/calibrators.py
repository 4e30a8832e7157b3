"""Queries on calibrators."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, LargeBinary, func, insert, null, select, update

from calibrant.storage.rows import (
    CalibratorSampleRow,
    CalibratorSummaryRow,
    DetectorStateRow,
    Query,
    fetch_first_row,
    fetch_rows,
    select_fields,
)
from calibrant.storage.tables import calibrators, revisions

_COLUMNS_BY_FIELD = dict(
    calibrators.c.items(),
    revision=revisions.c.name,
    active_version=revisions.c.active_version,
    interpolation=calibrators.c.parameters["interpolation"].as_string(),
)


def insert_calibrator(connection: Connection, **values: object) -> None:
    connection.execute(
        insert(calibrators), {"created_at": time.time(), "watched_after": 0} | values
    )


def find_calibrator[R: NamedTuple](
    connection: Connection, row_type: type[R], dataset_id: int, version: int
) -> R | None:
    query = _select_calibrators(row_type, dataset_id).where(calibrators.c.version == version)
    return fetch_first_row(connection, row_type, query)


def list_calibrators(connection: Connection, dataset_id: int) -> list[CalibratorSummaryRow]:
    query = _select_calibrators(CalibratorSummaryRow, dataset_id).order_by(calibrators.c.version)
    return fetch_rows(connection, CalibratorSummaryRow, query)


def list_detector_states(connection: Connection, revision_id: int) -> list[DetectorStateRow]:
    query = select_fields(calibrators, DetectorStateRow)
    return fetch_rows(
        connection, DetectorStateRow, query.where(calibrators.c.revision_id == revision_id)
    )


def list_sample_sketches(
    connection: Connection, revision_id: int, sketch_bytes: int
) -> list[CalibratorSampleRow]:
    """Return the calibrators, newest first, with no `looks` and a prefix of `fingerprints`."""
    substitutes: dict[str, ColumnElement[Any]] = {
        "looks": null(),
        "fingerprints": func.substr(calibrators.c.fingerprints, 1, sketch_bytes, type_=LargeBinary),
    }
    columns = [substitutes.get(name, calibrators.c[name]) for name in CalibratorSampleRow._fields]
    query = select(*columns).where(calibrators.c.revision_id == revision_id)
    return fetch_rows(connection, CalibratorSampleRow, query.order_by(calibrators.c.version.desc()))


def update_detector_states(
    connection: Connection, dataset_id: int, versions: Sequence[int], **values: object
) -> None:
    condition = (calibrators.c.dataset_id == dataset_id) & calibrators.c.version.in_(versions)
    connection.execute(update(calibrators).where(condition).values(values))


def _select_calibrators(row_type: type[NamedTuple], dataset_id: int) -> Query:
    return (
        select(*(_COLUMNS_BY_FIELD[name] for name in row_type._fields))
        .join_from(calibrators, revisions)
        .where(calibrators.c.dataset_id == dataset_id)
    )
