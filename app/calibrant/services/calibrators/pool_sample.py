"""A queue's labels as a weighted sample of the whole pool, for comparing revisions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from calibrant.core.answers import Answers
from calibrant.errors import ConflictError
from calibrant.parsing.schema import Answer
from calibrant.runtime.labelling.fitting import find_sampled_labels
from calibrant.services.labels.pool_state import PoolLabels, StoredPool, find_pool
from calibrant.services.uploads.outcomes import Outcomes
from calibrant.storage.rows import DatasetRow


class PoolSample(NamedTuple):
    outcomes: Outcomes
    stored: StoredPool

    def read_answers(self, connection: Connection, answer_type: type[Answer]) -> Answers:
        positions = self.outcomes.positions
        answers = self.stored.read_answers(connection, answer_type, positions, labelled=True)
        return replace(answers, weight=self.outcomes.weight)


def find_pool_sample(
    connection: Connection, dataset: DatasetRow, revision_name: str, audit_count: int
) -> PoolSample | None:
    """Return None unless the queue has more labels than `audit_count`. If it has, the labelled
    audits may be those that it chose, so they are no random sample.
    """
    if (stored := find_pool(connection, dataset.id, revision_name)) is None:
        return None
    labels = PoolLabels.from_storage(connection, stored)
    if len(labels.requests) - len(labels.pending_positions) <= audit_count:
        return None
    inclusion = find_sampled_labels(stored.pool, labels.outcomes)
    if not inclusion.is_covered.all():
        raise ConflictError(
            "nothing_to_compare",
            f"The labels of revision {revision_name!r} were chosen by its queue, and omit its "
            "least confident answers, so its overall accuracy is unknown. Upload a random sample "
            "of labelled answers, or compare the coverage that each revision's queue certifies.",
        )
    positions, weight = inclusion.positions, inclusion.weights
    answers = stored.read_answers(connection, Answer, positions, labelled=True)
    ids = [stored.pool.ids[position] for position in positions.tolist()]
    upload_ids = np.zeros_like(positions)
    outcomes = Outcomes(ids, answers.confidence, answers.correct, weight, upload_ids, positions, 0)
    return PoolSample(outcomes, stored)
