"""Listing recorded decisions."""

from typing import Literal

import msgspec
from pydantic import Field

from calibrant import limits
from calibrant.parsing.ground_truth import decode_ground_truth
from calibrant.runtime.settings import RevisionQuery
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import decisions
from calibrant.storage.rows import DecisionRow, decode_timestamp
from calibrant.views.decisions import RecordedDecision, RecordPage


class RecordQuery(RevisionQuery):
    id: str | None = Field(default=None, pattern=r"^[^\x00]+$", max_length=limits.MAX_TEXT_LENGTH)
    awaiting_label: bool = Field(default=False, description="Only audits that have no label yet.")
    order: Literal["oldest", "newest"] = Field(default="oldest", description="Which come first.")
    after: int = Field(default=0, ge=0, lt=2**63, description="The previous page's `next`.")
    limit: int = Field(default=100, ge=1, le=limits.MAX_LABELS_PER_REQUEST)


def list_records(database: Database, name: str, query: RecordQuery) -> RecordPage:
    """Return one page, over all revisions unless `query` names one."""
    with database.begin_read() as connection:
        dataset = lookup.get_dataset(connection, name)
        revisions = lookup.get_revisions(connection, dataset, query.revision)
        revision_names = {revision.id: revision.name for revision in revisions}
        rows = decisions.list_decisions(
            connection,
            list(revision_names),
            answer_id=query.id,
            awaiting_label=query.awaiting_label,
            after_seq=query.after,
            limit=query.limit + 1,
            newest_first=query.order == "newest",
        )
    page, has_next_page = rows[: query.limit], len(rows) > query.limit
    return RecordPage(
        [_build_record(row, revision_names[row.revision_id]) for row in page],
        page[-1].seq if has_next_page else None,
    )


def _build_record(row: DecisionRow, revision_name: str) -> RecordedDecision:
    truth = decode_ground_truth(row.label or "{}")
    label = truth.steps[-1].label if truth.label is None and truth.steps else truth.label
    return RecordedDecision(
        **msgspec.json.decode(row.reply) | {"audit": row.audit},
        revision=revision_name,
        decided_at=decode_timestamp(row.decided_at),
        label=None if truth.undecidable else label,
        correct=row.correct,
        step_labels=truth.steps,
        undecidable=truth.undecidable,
    )
