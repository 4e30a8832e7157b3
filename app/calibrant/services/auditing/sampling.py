"""Selecting the labelled audits that form a random sample, for fits and for the monitor."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.monitoring.nonresponse import select_representative_audits
from calibrant.services.auditing.incidents import exclude_cleared_incidents, get_last_stale_seq
from calibrant.storage.queries import audits
from calibrant.storage.queries.traffic import SECONDS_PER_DAY
from calibrant.storage.rows import AuditRow, MonitoredAuditRow, RevisionRow


class AuditSample(NamedTuple):
    labelled: list[AuditRow]  # a random sample, if the unlabelled are missing at random
    unlabelled: list[AuditRow]  # sampled with them, but skipped
    unrepresentative_count: int  # labelled, but not selected


def read_audit_sample(
    connection: Connection, revision: RevisionRow, after_seq: int, since: float
) -> AuditSample:
    """Sample the audits after `after_seq` and `since`, except those that a breach invalidated."""
    after_seq = max(after_seq, get_last_stale_seq(revision))
    candidates = audits.list_candidate_audits(connection, revision.id, after_seq, since)
    candidates = exclude_cleared_incidents(candidates, revision)
    cohort = np.array([2 * audit.calibrator + audit.all_deferred for audit in candidates])
    acted = np.array([audit.acted for audit in candidates])
    sample = list(compress(candidates, select_sample(candidates, cohort, acted).tolist()))
    labelled = [audit for audit in sample if audit.correct is not None]
    return AuditSample(
        labelled,
        [audit for audit in sample if audit.correct is None],
        sum(audit.correct is not None for audit in candidates) - len(labelled),
    )


def select_sample(
    rows: Sequence[AuditRow | MonitoredAuditRow], cohort: IntArray, acted: BoolArray
) -> BoolArray:
    """Return a mask of the audits, labelled or skipped, that form a random sample."""
    if not rows:
        return np.zeros(0, bool)
    return select_representative_audits(
        cohort=cohort,
        day=np.array([audit.decided_at // SECONDS_PER_DAY for audit in rows], np.int64),
        acted=acted,
        raw_confidence=np.array([audit.raw_confidence for audit in rows]),
        labelled=np.array([audit.correct is not None for audit in rows]),
        draw=np.random.default_rng(0).random(len(rows)),
    )
