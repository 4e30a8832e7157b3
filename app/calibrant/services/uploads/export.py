"""Exporting a revision's labelled answers as JSON Lines."""

from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from pydantic import Field

from calibrant.parsing.ground_truth import decode_ground_truth, decode_labelled_answer
from calibrant.parsing.schema import Answer
from calibrant.runtime.settings import RevisionQuery, UploadNumber
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.uploads.outcomes import read_outcomes
from calibrant.storage import lookup
from calibrant.storage.database import Database, translate_disk_full_errors
from calibrant.storage.queries import decisions, pool_labels, revisions
from calibrant.storage.rows import LabelledDecisionRow, PoolLabelRow, decode_timestamp

# Every reader rejects this weight, even after conversion to a table. It would ignore a flag.
_CHOSEN_WEIGHT = 0


class ExportQuery(RevisionQuery):
    upload: UploadNumber | None = Field(
        default=None, description="An upload to export instead of the active one."
    )
    include: Literal["audits"] | None = Field(
        default=None,
        description="`audits` appends every labelled decision and pool answer, with its numbers. "
        "Those with `audit: false` are not a random sample. Those that the queue chose have "
        "`weight: 0`, which an upload rejects.",
    )


def export_answers(runner: ProcessRunner, name: str, query: ExportQuery, path: Path) -> None:
    """Write to `path`, so that a slow client does not keep a transaction open."""
    runner.database.require_available()
    runner.run(_write_export, name, query, path)


def _write_export(database: Database, name: str, query: ExportQuery, path: Path) -> None:
    with database.begin_read() as connection, translate_disk_full_errors(), path.open("wb") as file:
        dataset = lookup.get_dataset(connection, name)
        if query.upload is None and not revisions.list_revisions(connection, dataset.id):
            return  # With no revisions, the revision's name cannot be a misspelling.
        revision = lookup.get_revision(connection, dataset, query.revision_name)
        upload_id = revision.active_upload_id
        if query.upload is not None:
            upload_id = lookup.get_upload(connection, revision, query.upload).id
        labelled = (
            decisions.list_labelled_decisions(connection, revision.id) if query.include else []
        )
        # An id appears once, as an upload requires. As in a fit, its latest row is used.
        outcomes = read_outcomes(connection, upload_id, labelled)
        for lines in outcomes.iter_uploaded_lines(connection):
            file.write("".join(f"{line}\n" for line in lines).encode())
        seqs = [labelled[index].seq for index in outcomes.positions[outcomes.is_audit].tolist()]
        pool_rows = pool_labels.list_labels(connection, revision.id) if query.include else []
        pool_rows_by_id = {row.answer_id: row for row in pool_rows if row.label and row.answer}
        is_chosen = [answer_id in pool_rows_by_id for answer_id in outcomes.ids]
        weights = np.where(is_chosen, _CHOSEN_WEIGHT, outcomes.weight)[outcomes.is_audit].tolist()
        rows = decisions.iter_labelled_decisions(connection, seqs)
        file.writelines(map(_encode_labelled_decision, rows, weights, strict=True))
        exported_ids = set(outcomes.ids)
        file.writelines(
            _encode_pool_answer(row) for i, row in pool_rows_by_id.items() if i not in exported_ids
        )


def _encode_pool_answer(row: PoolLabelRow) -> bytes:
    extra_fields: dict[str, object] = {"weight": _CHOSEN_WEIGHT, "audit": False}
    return _encode_labelled_answer(row.answer or "", row.label or "", extra_fields)


def _encode_labelled_decision(row: LabelledDecisionRow, weight: float) -> bytes:
    fields: dict[str, object] = {} if weight == 1 else {"weight": weight}
    # Without `correct`, the label was self-selected before the decision became an audit.
    fields["audit"] = row.audit and row.correct is not None
    fields["decided_at"] = decode_timestamp(row.decided_at)
    return _encode_labelled_answer(row.answer, row.label, fields)


def _encode_labelled_answer(answer: str, label: str, extra_fields: dict[str, object]) -> bytes:
    fields = msgspec.json.decode(answer)  # with any segment and features
    fields |= msgspec.to_builtins(decode_labelled_answer(answer, label, Answer))
    fields.pop("weight", None)  # Fits ignore a weight that was sent with a decision.
    if decode_ground_truth(label).undecidable:
        fields["undecidable"] = True
    return msgspec.json.encode(fields | extra_fields) + b"\n"
