"""Correct for audit nonresponse: select labelled audits that are a random sample of the traffic.

Audits are sampled at random, but people choose which to label. Selection uses only whether an
audit has a label, never the label's value. docs/monitoring.md shows which biases it corrects, and
which no method can.
"""

import numpy as np
lazy from scipy.special import xlogy

from calibrant.core.arrays import BoolArray, FloatArray, IntArray, divide_or_zero

# Smaller cohorts have too few audits to reveal a response pattern, so they are pooled.
MIN_UNPOOLED_COHORT_SIZE = 100
# A smaller cohort may contain no action by chance, so it is never classed as deferring everything.
MIN_DEFERRING_COHORT_SIZE = 10
# The number of audited actions, on each side of an audit, in its local response rate.
RESPONSE_WINDOW_SIZE = 40
# An unlabelled day with fewer audits may just have had none of the kind that people label.
MIN_IDLE_DAY_AUDITS = 40
CONFIDENCE_BIN_COUNT = 10  # quantile bins of raw confidence

# The log-likelihood ratios above which strata are split. A uniform response rate exceeds the first
# in about 1 of 2,000 cohorts. After one split, missing a further difference is the costlier error.
FIRST_SPLIT_LOG_RATIO = 8.0
FURTHER_SPLIT_LOG_RATIO = 2.0


def select_representative_audits(
    cohort: IntArray,
    day: IntArray,
    acted: BoolArray,
    raw_confidence: FloatArray,
    labelled: BoolArray,
    draw: FloatArray,
) -> BoolArray:
    """Return a mask of the audits, labelled or skipped, that may join a calibration set.

    Each array has shape (n,), and covers all of a revision's audits in decision order. A cohort is
    the audits that one calibrator served in one regime: acting, or deferring everything. `draw`
    is uniform on [0, 1), fixed for each audit, and independent of the audit sampling.
    """
    is_selected = np.zeros(len(labelled), dtype=bool)
    for rows in _pool_cohorts(cohort, acted):
        has_response = _find_sufficient_action_response(acted[rows], labelled[rows])
        rows = rows[has_response & _find_labelling_period(day[rows], labelled[rows])]
        if len(rows):
            retention = _compute_retention_rates(acted[rows], raw_confidence[rows], labelled[rows])
            is_selected[rows] = draw[rows] < retention
    return is_selected


def is_response_sufficient(
    raw_confidence: FloatArray, labelled: BoolArray, target_accuracy: float
) -> bool:
    """Return whether these audits could certify a threshold if the unlabelled ones are errors.

    Nothing shows whether a skipped audit was an error, so that is the only safe assumption. It
    leaves no threshold once the more confident half has as many skips as the target allows errors.
    """
    if labelled.all():
        return True
    return bool(labelled[raw_confidence >= np.median(raw_confidence)].mean() > target_accuracy)


def _pool_cohorts(cohort: IntArray, acted: BoolArray) -> list[IntArray]:
    """Return the row indices of each large cohort, and of the two pools of small cohorts.

    One pool has the acting cohorts, and the other those that deferred everything.
    """
    _, cohort_index, sizes = np.unique(cohort, return_inverse=True, return_counts=True)
    is_acting = (np.bincount(cohort_index, acted) > 0) | (sizes < MIN_DEFERRING_COHORT_SIZE)
    is_large = sizes[cohort_index] >= MIN_UNPOOLED_COHORT_SIZE
    group = np.where(is_large, cohort_index, -1 - is_acting[cohort_index])
    order = group.argsort(kind="stable")
    return np.split(order, np.diff(group[order]).nonzero()[0] + 1)


def _find_sufficient_action_response(acted: BoolArray, labelled: BoolArray) -> BoolArray:
    """Return a mask of the audits with labels on half of the preceding, or following, actions.

    At a lower response rate, the labels may be complaints about errors. An audit's own label is
    excluded, so that its selection is independent of it. With no actions, every audit passes.
    """
    cumulative_labels = np.concatenate(([0], labelled[acted].cumsum()))
    action_count = len(cumulative_labels) - 1
    following_start = acted.cumsum()
    following_end = np.minimum(following_start + RESPONSE_WINDOW_SIZE, action_count)
    preceding_end = following_start - acted
    preceding_start = np.maximum(preceding_end - RESPONSE_WINDOW_SIZE, 0)
    preceding_labels = cumulative_labels[preceding_end] - cumulative_labels[preceding_start]
    following_labels = cumulative_labels[following_end] - cumulative_labels[following_start]
    window_size = np.minimum(action_count - acted.astype(np.int64), RESPONSE_WINDOW_SIZE)
    is_sufficient: BoolArray = 2 * np.maximum(preceding_labels, following_labels) >= window_size
    return is_sufficient


def _find_labelling_period(day: IntArray, labelled: BoolArray) -> BoolArray:
    """Return a mask of the audits from the first labelled one to the last, except on idle days."""
    _, day_index, audit_counts = np.unique(day, return_inverse=True, return_counts=True)
    is_idle_day = (np.bincount(day_index, labelled) == 0) & (audit_counts >= MIN_IDLE_DAY_AUDITS)
    is_from_first_label = np.logical_or.accumulate(labelled)
    is_up_to_last_label = np.logical_or.accumulate(labelled[::-1])[::-1]
    is_in_period: BoolArray = is_from_first_label & is_up_to_last_label & ~is_idle_day[day_index]
    return is_in_period


def _compute_retention_rates(
    acted: BoolArray, raw_confidence: FloatArray, labelled: BoolArray
) -> FloatArray:
    """Return each audit's retention probability, which thins all strata to one response rate.

    The strata are confidence bins within deferred audits, then within acted ones.
    """
    quantiles = np.arange(1, CONFIDENCE_BIN_COUNT) / CONFIDENCE_BIN_COUNT
    edges = np.quantile(raw_confidence, quantiles, method="lower")
    stratum = acted * CONFIDENCE_BIN_COUNT + edges.searchsorted(raw_confidence)
    _, stratum_index, audit_counts = np.unique(stratum, return_inverse=True, return_counts=True)
    label_counts = np.bincount(stratum_index, labelled).astype(np.float64)
    rates = _fit_response_rates(
        label_counts, audit_counts.astype(np.float64), FIRST_SPLIT_LOG_RATIO
    )
    return divide_or_zero(np.full_like(rates, rates.min()), rates)[stratum_index]


def _fit_response_rates(
    label_counts: FloatArray, audit_counts: FloatArray, min_log_ratio: float
) -> FloatArray:
    """Return a piecewise-constant response rate over ordered strata, by binary segmentation."""
    total_labels, total_audits = label_counts.sum(keepdims=True), audit_counts.sum(keepdims=True)
    left_labels, left_audits = label_counts.cumsum()[:-1], audit_counts.cumsum()[:-1]
    log_ratios = (
        _compute_log_likelihood(left_labels, left_audits)
        + _compute_log_likelihood(total_labels - left_labels, total_audits - left_audits)
        - _compute_log_likelihood(total_labels, total_audits)
    )
    if log_ratios.max(initial=0) <= min_log_ratio:
        return np.full(len(label_counts), total_labels / total_audits)
    split_index = int(log_ratios.argmax()) + 1
    segment_rates = [
        _fit_response_rates(label_counts[segment], audit_counts[segment], FURTHER_SPLIT_LOG_RATIO)
        for segment in (slice(split_index), slice(split_index, None))
    ]
    return np.concatenate(segment_rates)


def _compute_log_likelihood(label_counts: FloatArray, audit_counts: FloatArray) -> FloatArray:
    """Return the Bernoulli log-likelihood at the observed response rate."""
    rate = label_counts / audit_counts
    log_likelihood = xlogy(label_counts, rate) + xlogy(audit_counts - label_counts, 1 - rate)
    return np.asarray(log_likelihood, dtype=np.float64)
