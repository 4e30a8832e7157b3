"""Running each guarantee's change detector around newly labelled audits.

The detector stores no statistic. Each label that can raise it reruns it over a window of audits in
decision order. Labels can therefore arrive in any order and be corrected, and the cost of one label
does not grow with the history.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from calibrant.core.monitoring.change_detection import (
    WINDOW_SIZE,
    bound_change_point,
    detect_change,
)
from calibrant.core.monitoring.guarantees import Guarantee, resolve_guarantee
from calibrant.runtime.settings import Settings
from calibrant.services.auditing.promises import build_outcomes
from calibrant.storage.queries import audits
from calibrant.storage.queries.audits import AuditFilter
from calibrant.storage.rows import DecisionRow, MonitoredAuditRow

MAX_SCANNED_AUDITS = 50_000  # on each side of a label, to find the audits of one guarantee


class Alarm(NamedTuple):
    guarantee: Guarantee
    trigger: MonitoredAuditRow
    after_seq: int  # the last decision that surely preceded the change


def find_adverse_seqs(
    labelled: Sequence[DecisionRow], settings: Settings
) -> dict[Guarantee, list[int]]:
    """Return, by current guarantee, the audits whose label is worse for it than no label."""
    outcomes, policy_settings = build_outcomes(labelled), settings.build_policy_settings()
    promised = {guarantee for promise in outcomes.promises for guarantee in promise.guarantees}
    seqs_by_guarantee = {}
    for guarantee in {
        resolve_guarantee(guarantee, policy_settings, settings.target_accuracy)
        for guarantee in promised
    }:
        if guarantee is None:
            continue
        series = outcomes.build_series(guarantee)
        # Until its label arrived, a flagged or deferred negative counted as a detected positive.
        rows = series.rows[series.is_error | ~(series.is_trial | series.is_exposed)]
        if len(rows):
            seqs_by_guarantee[guarantee] = sorted(labelled[row].seq for row in rows.tolist())
    return seqs_by_guarantee


def find_alarm(
    connection: Connection, audit_filter: AuditFilter, guarantee: Guarantee, seqs: Sequence[int]
) -> Alarm | None:
    """Return where the detector first reaches the breach level near the ascending `seqs`."""
    for window in _iter_windows(connection, audit_filter, guarantee, seqs):
        series = build_outcomes(window).build_series(guarantee)
        rows, losses = series.rows[series.is_trial], series.losses[series.is_trial]
        if (index := detect_change(losses, guarantee.target).breach_index) is not None:
            start = bound_change_point(losses[: index + 1], guarantee.target)
            after_seq = window[rows[start - 1]].seq if start else audit_filter.after_seq
            return Alarm(guarantee, window[rows[index]], after_seq)
    return None


def _iter_windows(
    connection: Connection, audit_filter: AuditFilter, guarantee: Guarantee, seqs: Sequence[int]
) -> Iterator[list[MonitoredAuditRow]]:
    """Yield windows that together extend a full distance to each side of every one of `seqs`."""
    revision_id, scanned_seq = audit_filter.revision_id, audit_filter.after_seq
    for seq in seqs:
        if seq <= scanned_seq:
            continue
        start_seq = audits.find_earlier_seq(connection, revision_id, seq, MAX_SCANNED_AUDITS)
        middle_seq = audits.find_later_seq(connection, revision_id, seq, MAX_SCANNED_AUDITS)
        end_seq = audits.find_later_seq(connection, revision_id, middle_seq, MAX_SCANNED_AUDITS)
        earlier = audit_filter._replace(
            after_seq=max(start_seq, audit_filter.after_seq), max_seq=seq
        )
        later = audit_filter._replace(after_seq=seq, max_seq=end_seq)
        following = audits.list_first_audits(connection, later, 2 * WINDOW_SIZE, guarantee)
        yield audits.list_latest_audits(connection, earlier, WINDOW_SIZE, guarantee) + following
        is_truncated = len(following) == 2 * WINDOW_SIZE
        scanned_seq = min(following[WINDOW_SIZE].seq, middle_seq) if is_truncated else middle_seq
