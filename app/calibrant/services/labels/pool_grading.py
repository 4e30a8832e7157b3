"""Storing labels for pool answers, and carrying them over to a changed pool."""

import time
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import Connection

from calibrant.errors import CalibrantError
from calibrant.parsing.ground_truth import GroundTruth, decode_ground_truth, extract_predictions
from calibrant.parsing.settings import ParsingSettings
from calibrant.runtime.labelling.grading import LabelledAnswer, grade_pool_answers
from calibrant.services.labels.pool_state import StoredPool
from calibrant.storage.queries import pool_labels
from calibrant.storage.rows import PoolLabelRow


def store_pool_labels(
    connection: Connection,
    stored: StoredPool,
    items_by_id: Mapping[str, LabelledAnswer],
    parsing: ParsingSettings,
) -> None:
    revision_id, now = stored.row.revision_id, time.time()
    grades = grade_pool_answers(list(items_by_id.values()), parsing)
    earlier = pool_labels.find_labels(connection, revision_id, list(items_by_id))
    rows = []
    for (answer_id, item), grade in zip(items_by_id.items(), grades, strict=True):
        row = earlier.get(answer_id) or PoolLabelRow(answer_id, None, None)
        rows.append(
            row._replace(
                position=stored.position_by_id.get(answer_id),
                labelled_at=row.labelled_at or now,
                answer=item.answer,
                **grade._asdict(),
            )
        )
    pool_labels.upsert_labels(connection, revision_id, rows)


def transfer_pool_label(
    row: PoolLabelRow, answer: str, parsing: ParsingSettings
) -> PoolLabelRow | None:
    """Return the labelled `row` graded for another answer with its id, or None if it cannot be.

    `correct` describes one prediction, so it is dropped if the prediction may have changed.
    """
    if row.answer == answer and row.outcome is not None:
        return row
    truth = decode_ground_truth(row.label or "")
    if row.answer not in (None, answer):
        (old, _), (new, _) = extract_predictions([row.answer or "", answer])
        if old != new or (new.steps[-1] if new.steps else new).prediction is None:
            truth = GroundTruth(label=truth.label, steps=truth.steps, undecidable=truth.undecidable)
    if truth != GroundTruth():
        with suppress(CalibrantError):
            (grade,) = grade_pool_answers([LabelledAnswer(answer, truth, 0)], parsing)
            return row._replace(answer=answer, **grade._asdict())
    return None
