"""Each guarantee's counts, estimate and warning, over a window of audits."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.evaluation.intervals import (
    TAIL_PROBABILITY,
    Interval,
    compute_anytime_interval,
)
from calibrant.core.monitoring.change_detection import detect_change
from calibrant.core.monitoring.guarantees import Guarantee, describe_guarantee
from calibrant.core.monitoring.losses import LossSeries
from calibrant.services.auditing.promises import build_outcomes
from calibrant.services.auditing.sampling import select_sample
from calibrant.storage.rows import MonitoredAuditRow
from calibrant.views.monitoring import GuaranteeHealth, GuaranteeStatus

# The detector gives an unlabelled audit the best outcome. Below this response rate, even twice the
# allowed error rate would take very long to detect.
_MIN_RESPONSE_RATE = 0.75
_RESPONSE_WINDOW_SIZE = 1_000
_MIN_UNLABELLED_AUDITS = 30  # Fewer are an ordinary backlog.


class Estimate(NamedTuple):
    sample_size: int = 0
    value: float | None = None
    interval: Interval | None = None


class ActionSummary(NamedTuple):
    audit_count: int
    labelled_count: int
    accuracy: Estimate
    is_monitored: bool


class AuditWindow:
    def __init__(self, audits: Sequence[MonitoredAuditRow], reset_seq: int) -> None:
        """The detectors read only the `audits` after `reset_seq`."""
        self._audits, self._outcomes = audits, build_outcomes(audits)
        self._is_watched = np.array([audit.seq > reset_seq for audit in audits], bool)
        self._acted = np.array([audit.acted for audit in audits], bool)
        self._was_serving = self._acted | np.array([not a.all_deferred for a in audits], bool)

    def assess_guarantee(
        self, guarantee: Guarantee, *, is_certified: bool, is_breached: bool
    ) -> GuaranteeHealth:
        series = self._outcomes.build_series(guarantee)
        is_served = self._acted if guarantee.is_selective else self._was_serving
        served = series.select(is_served[series.rows])
        is_monitored = _is_monitored(guarantee, served)
        estimate = self._estimate_guarantee(guarantee, served, is_monitored=is_monitored)
        status: GuaranteeStatus = "no_data" if estimate.value is None else "ok"
        if is_breached:
            status = "breached"
        elif not is_certified:
            status = "not_acting"
        elif self._is_at_risk(guarantee, series):
            status = "at_risk"
        elif not is_monitored:
            status = "unmonitored"
        return GuaranteeHealth(
            **guarantee._asdict(),
            description=describe_guarantee(guarantee),
            status=status,
            monitored=is_monitored,
            audits=len(served.rows),
            labelled=int(served.is_labelled.sum()),
            errors=int(served.is_error.sum()),
            sample_size=estimate.sample_size,
            estimate=estimate.value,
            interval=estimate.interval,
        )

    def summarize_actions(self, guarantees: Sequence[Guarantee]) -> ActionSummary:
        """Pool the actions that any of `guarantees` covers."""
        outcomes, is_covered = self._outcomes, np.zeros(len(self._audits), bool)
        for guarantee in guarantees:
            if guarantee.kind != "recall":
                is_covered[outcomes.build_series(guarantee).rows] = True
        rows = np.flatnonzero(is_covered & outcomes.is_action & self._acted)
        is_labelled = outcomes.is_labelled[rows]
        is_sampled = self._select_sample(rows, np.ones(len(rows), bool))
        return ActionSummary(
            len(rows),
            int(is_labelled.sum()),
            _estimate_rate(~outcomes.is_incorrect[rows[is_sampled]]),
            is_monitored=not _is_response_too_low(is_labelled),
        )

    def _estimate_guarantee(
        self, guarantee: Guarantee, series: LossSeries, *, is_monitored: bool
    ) -> Estimate:
        if guarantee.kind == "recall":
            if not is_monitored:
                return Estimate()
            is_sampled = self._select_sample(series.rows, series.is_exposed)
            return _estimate_rate(~series.is_error[is_sampled & series.is_trial])
        actions = series.select(series.is_exposed)
        is_correct = ~actions.is_error[self._select_sample(actions.rows, actions.is_exposed)]
        if guarantee.is_selective:
            return _estimate_rate(is_correct)
        return _estimate_overall_accuracy(
            is_correct, series.is_exposed, guarantee.fallback_accuracy
        )

    def _is_at_risk(self, guarantee: Guarantee, series: LossSeries) -> bool:
        masks = [series.is_trial]
        if guarantee.is_selective and not series.is_labelled.all():
            # Labels that are mostly "correct" are not just complaints, so they can raise a warning
            # even when the response rate is too low for an estimate.
            is_mostly_correct = 2 * series.is_error.sum() < series.is_labelled.sum()
            masks.append(
                series.is_labelled
                if is_mostly_correct
                else self._select_sample(series.rows, series.is_exposed)
            )
        is_watched = self._is_watched[series.rows]
        return any(
            detect_change(series.losses[mask & is_watched], guarantee.target).at_risk
            for mask in masks
        )

    def _select_sample(self, rows: IntArray, is_action: BoolArray) -> BoolArray:
        """Return a mask of the labelled `rows` that form a random sample."""
        is_labelled = self._outcomes.is_labelled[rows]
        if is_labelled.all() or not is_labelled.any():
            return is_labelled
        audits = [self._audits[row] for row in rows.tolist()]
        is_sampled = is_labelled & select_sample(audits, np.zeros(len(rows), np.int64), is_action)
        is_large_enough = bool(2 * is_sampled.sum() >= is_labelled.sum())  # to describe the traffic
        return is_sampled & is_large_enough


def _is_monitored(guarantee: Guarantee, series: LossSeries) -> bool:
    if _is_response_too_low(series.is_labelled[series.is_exposed]):
        return False
    if guarantee.kind != "recall":
        return True
    # Each unlabelled flagged or deferred audit counts as a detected positive, and dilutes the real
    # ones. Those after the last label are a backlog, which hides no earlier miss.
    is_up_to_last_label = np.logical_or.accumulate(series.is_labelled[::-1])[::-1]
    return not _is_response_too_low(series.is_labelled[series.is_trial & is_up_to_last_label])


def _is_response_too_low(is_labelled: BoolArray) -> bool:
    recent = is_labelled[-_RESPONSE_WINDOW_SIZE:]
    limit = max(_MIN_UNLABELLED_AUDITS, (1 - _MIN_RESPONSE_RATE) * len(recent))
    return int((~recent).sum()) >= limit


def _estimate_rate(is_success: BoolArray) -> Estimate:
    count, total = int(is_success.sum()), len(is_success)
    if not total:
        return Estimate()
    return Estimate(total, count / total, compute_anytime_interval(count, total))


def _estimate_overall_accuracy(
    is_correct: BoolArray, is_action: BoolArray, fallback_accuracy: float
) -> Estimate:
    """Combine the accuracy of actions with their share, each bounded at half of the error level."""
    if not len(is_action) or (is_action.any() and not len(is_correct)):
        return Estimate()

    def combine_rates(share: float, accuracy: float) -> float:
        return share * accuracy + (1 - share) * fallback_accuracy

    intervals = [
        compute_anytime_interval(int(mask.sum()), len(mask), 1 - TAIL_PROBABILITY)
        for mask in (is_action, is_correct)
    ]
    bounds = [combine_rates(share, accuracy) for share, accuracy in product(*intervals)]
    accuracy = int(is_correct.sum()) / max(len(is_correct), 1)
    value = combine_rates(float(is_action.mean()), accuracy)
    return Estimate(len(is_correct), value, (min(bounds), max(bounds)))
