"""A mixture Shiryaev-Roberts e-detector (Shin, Ramdas and Rinaldo) for a rise in the error rate.

Its input is a series of trials, each with a loss in [0, 1]. Each loss starts a process that bets on
a mean loss above 1 - target; for losses of 0 or 1, that is a likelihood ratio. The detector
statistic is the sum of these processes. While the target is met, no process grows in expectation,
and new ones add at most 1 per trial in expectation. So the statistic reaches a level A within n
trials with probability at most n / A. docs/monitoring.md has the proof and the measured rates.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import rel_entr

from calibrant.core.arrays import BoolArray, FloatArray

WINDOW_SIZE = 5_000  # trials to scan on each side of a new label
WARNING_LEVEL = 10_000
BREACH_LEVEL = 1_000_000  # false alarm probability of at most 0.5% in 5,000 trials, at any target

# The alternatives, mixed uniformly: factors by which the odds of an error may have risen.
ODDS_RATIOS = np.array([1.25, 1.5, 2, 3, 4, 6, 10])[:, np.newaxis]
CHANGE_POINT_LIKELIHOOD_RATIO = 1_000
MIN_ERROR_RATE = 1e-12  # keeps the statistic finite at a target of 1, where any error is a breach


@dataclass(frozen=True, slots=True)
class DetectionResult:
    breach_index: int | None  # of the first trial with a loss of 1 that reaches BREACH_LEVEL
    at_risk: bool  # whether the statistic is at least WARNING_LEVEL after the last trial


def detect_change(losses: FloatArray | BoolArray, target_accuracy: float) -> DetectionResult:
    """Run the e-detector over `losses`, of shape (n,), with the trials in decision order.

    Lowering a loss, inserting a loss of 0, or omitting a prefix can only lower the statistic.
    """
    indices = np.flatnonzero(losses)
    if len(indices) == 0:
        return DetectionResult(breach_index=None, at_risk=False)
    values = losses[indices].astype(np.float64)
    alpha = max(1 - target_accuracy, MIN_ERROR_RATE)

    # For an odds ratio r, every trial divides a process by 1 + alpha * (r - 1), and a loss x also
    # multiplies it by 1 + x * (r - 1). The statistic rises only at positive losses, so it is
    # evaluated only there: `log_growth` and `log_sums` have shape (odds ratios, positive losses).
    log_decay = np.log1p(alpha * (ODDS_RATIOS - 1))
    log_growth = np.log1p(values * (ODDS_RATIOS - 1)).cumsum(axis=1) - indices * log_decay
    log_sums = log_growth + np.logaddexp.accumulate(np.log(values) - log_growth, axis=1)
    log_initial_value = -np.log(alpha * len(ODDS_RATIOS))

    log_statistic = log_initial_value + np.logaddexp.reduce(log_sums, axis=0)
    breach_indices = indices[(log_statistic >= np.log(BREACH_LEVEL)) & (values == 1)]
    trials_since_loss = len(losses) - 1 - indices[-1]
    final_log_sums = log_sums[:, -1] - trials_since_loss * log_decay[:, 0]
    final_log_statistic = log_initial_value + np.logaddexp.reduce(final_log_sums)
    return DetectionResult(
        breach_index=int(breach_indices[0]) if len(breach_indices) else None,
        at_risk=bool(final_log_statistic >= np.log(WARNING_LEVEL)),
    )


def bound_change_point(losses: FloatArray | BoolArray, target_accuracy: float) -> int:
    """Return the earliest plausible index at which the error rate rose, in a run that is breached.

    It is the first index whose profile likelihood is within CHANGE_POINT_LIKELIHOOD_RATIO of the
    maximum. Erring early keeps audits of the changed traffic out of later fits.
    """
    alpha = max(1 - target_accuracy, MIN_ERROR_RATE)
    trial_counts = np.arange(len(losses), 0, -1)
    error_rates = np.maximum(losses[::-1].cumsum()[::-1] / trial_counts, alpha)
    divergence = rel_entr(error_rates, alpha) + rel_entr(1 - error_rates, 1 - alpha)
    log_ratios = trial_counts * divergence
    return int((log_ratios >= log_ratios.max() - np.log(CHANGE_POINT_LIKELIHOOD_RATIO)).argmax())
