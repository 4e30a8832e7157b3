"""Select the threshold for a risk target, or diagnose why there is none."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from scipy.special import betaincinv

from calibrant.core.arrays import BoolArray
from calibrant.core.risk_control.alpha_spending import append_look, compute_look_level
from calibrant.core.risk_control.fixed_sequence import (
    compute_binomial_cdf,
    compute_min_trials,
    run_fixed_sequence_test,
)
from calibrant.core.risk_control.sequential.progress import Progress
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics
from calibrant.formatting import format_exact_percent, format_percent

# Not a `type` alias, which would add an OpenAPI component.
ThresholdStatus = Literal["ok", "too_few_answers", "out_of_reach"]

UPPER_BOUND_LEVEL = 0.95  # confidence level of the upper bounds behind `out_of_reach`

# The coverage from which a candidate is relevant to the diagnosis. The lower limit applies if its
# error count is below the median at the target accuracy.
MIN_RELEVANT_COVERAGE = 0.1
MIN_FAVOURABLE_COVERAGE = 0.01

MAX_SAMPLE_SIZE = 2**40  # bounds the search for `answers_needed`
SAMPLE_SIZE_MULTIPLES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100)

# Values of `reachable_accuracy`, descending: those whose error rate has two significant digits.
_ERROR_RATE_GRID = np.outer([1e-6, 1e-5, 1e-4, 1e-3, 1e-2], np.arange(10, 100)).ravel()
ACCURACY_GRID = np.round(1 - _ERROR_RATE_GRID, 6)


@dataclass(frozen=True)
class ThresholdResult:
    """The confidence threshold for a target selective accuracy, or the reason there is none."""

    target_accuracy: float
    assurance: float
    status: ThresholdStatus
    message: str
    threshold: float | None = None
    coverage: float | None = None  # on the calibration set
    accuracy: float | None = None  # on the calibration set
    answers_needed: int | None = None  # in total, including those already labelled
    reachable_accuracy: float | None = None


def find_threshold(statistics: ThresholdStatistics, target: RiskTarget) -> ThresholdResult:
    index = find_threshold_index(statistics, target)
    if index is None and statistics.stream:
        return diagnose_stream(Progress.from_stream(statistics.stream, target), statistics.labels)
    if index is None:
        return _diagnose_missing_threshold(statistics, target)
    coverage = float(statistics.coverage[index])
    return ThresholdResult(
        *target,
        status="ok",
        message=describe_guarantee(coverage, target),
        threshold=float(statistics.cuts[index]),
        coverage=coverage,
        accuracy=float(statistics.accuracy[index]),
    )


def find_threshold_index(statistics: ThresholdStatistics, target: RiskTarget) -> int | None:
    """Return the index of the lowest candidate that passes the test and meets `target` empirically.

    An assurance of 0 skips the test, except on a stream, whose labels are no plain sample.
    """
    if statistics.stream:
        return Progress.from_stream(statistics.stream, target).certified_candidate
    level = compute_look_level(statistics.looks, target) if target.assurance > 0 else None
    return find_lowest_candidate(statistics, target.accuracy, level)


def compute_next_look_level(
    statistics: ThresholdStatistics, target: RiskTarget, row_count: int
) -> float:
    """Return the significance level of a refit after this sample has grown to `row_count` rows."""
    looks = statistics.looks or append_look((), statistics.labels, 0)
    return compute_look_level(append_look(looks, row_count, statistics.labels), target)


def find_lowest_candidate(
    statistics: ThresholdStatistics, accuracy: float, level: float | None
) -> int | None:
    """As `find_threshold_index`, at significance `level`. None skips the test."""
    indices = np.flatnonzero(statistics.accuracy >= accuracy)
    if level is not None:
        passed = run_fixed_sequence_test(
            statistics.trials, statistics.errors, accuracy, level, statistics.counts_with_copies
        )
        indices = indices[(passed.start <= indices) & (indices < passed.stop)]
    return int(indices[-1]) if len(indices) else None


def diagnose_stream(progress: Progress, label_count: int) -> ThresholdResult:
    target = progress.target
    accuracy_text = format_exact_percent(target.accuracy)
    if progress.find_stop_reason() == "futile":
        coverage_text = format_coverage(progress.stream.coverage[progress.start])
        message = (
            f"{accuracy_text} accuracy is out of reach so far: the most confident answers, "
            f"{coverage_text} of the total, have too many errors. The queue tells whether more "
            "labels can help."
        )
        return ThresholdResult(*target, "out_of_reach", message)
    further_count = progress.count_labels_needed()
    message = (
        f"There are too few labels to show {accuracy_text} accuracy: it takes at least "
        f"{further_count:,} more from the queue."
    )
    return ThresholdResult(
        *target, "too_few_answers", message, answers_needed=label_count + further_count
    )


def _diagnose_missing_threshold(
    statistics: ThresholdStatistics, target: RiskTarget
) -> ThresholdResult:
    """Return a result with the status `out_of_reach` or `too_few_answers`."""
    accuracy_text = format_exact_percent(target.accuracy)
    if statistics.coverage[-1] == 0:
        message = (
            f"{accuracy_text} accuracy is out of reach: no labelled answer predicts one of the "
            "dataset's `options`."
        )
        return ThresholdResult(*target, "out_of_reach", message)
    reachable_accuracy = _find_reachable_accuracy(statistics, target)
    suggestion = (
        f" The current answers support a target of {format_exact_percent(reachable_accuracy)}."
        if reachable_accuracy
        else ""
    )

    # A candidate with very few answers can never be ruled out, so one with low coverage is
    # relevant only if its error count favours the target.
    cdf = compute_binomial_cdf(statistics.errors, statistics.trials, target.accuracy)
    min_coverage = np.where(cdf <= 0.5, MIN_FAVOURABLE_COVERAGE, MIN_RELEVANT_COVERAGE)
    is_relevant = statistics.coverage >= min_coverage * statistics.coverage[-1]
    if _is_out_of_reach(statistics, is_relevant, target):
        coverage_text = format_coverage(statistics.coverage[is_relevant][0])
        message = (
            f"{accuracy_text} accuracy is out of reach: every threshold that acts on "
            f"{coverage_text} of answers or more has too high an error rate, and more labels "
            f"would not change that.{suggestion}"
        )
        return ThresholdResult(
            *target, "out_of_reach", message, reachable_accuracy=reachable_accuracy
        )

    required_size = _estimate_required_sample_size(statistics, is_relevant, target)
    guarantee = (
        f" with {format_exact_percent(target.assurance)} assurance" if target.assurance else ""
    )
    message = (
        f"There are too few labelled answers to show {accuracy_text} accuracy{guarantee}: it "
        f"would take about {required_size:,} in all, or {required_size - statistics.labels:,} "
        f"more.{suggestion}"
    )
    if (trial_count := int(statistics.trials[-1])) < 0.95 * statistics.labels:
        message += (
            f" Only {trial_count:,} of these {statistics.labels:,} answers are independent trials: "
            "repeated rows, weights below `max_weight`, predictions outside `options` and "
            "incompletely labelled audits count less."
        )
    return ThresholdResult(
        *target,
        status="too_few_answers",
        message=message,
        answers_needed=required_size,
        reachable_accuracy=reachable_accuracy,
    )


def _find_reachable_accuracy(statistics: ThresholdStatistics, target: RiskTarget) -> float | None:
    """Return the highest value of ACCURACY_GRID below `target.accuracy` that has a threshold.

    The highest of many targets that pass is biased upward, so it must pass at half the level too.
    """
    # Skip the accuracies at which no candidate would pass even if it were tested alone.
    lower_bounds = statistics.accuracy
    if target.assurance > 0:
        # Of the candidates with equal error counts, the last has the best Clopper-Pearson bound.
        is_last = np.diff(statistics.errors, append=-1) != 0
        errors, trials = statistics.errors[is_last], statistics.trials[is_last]
        quantiles = betaincinv(trials - errors, errors + 1, target.delta / 2)
        lower_bounds = np.nan_to_num(np.asarray(quantiles))
    is_feasible = (target.accuracy > ACCURACY_GRID) & (lower_bounds.max() >= ACCURACY_GRID)
    for accuracy in map(float, ACCURACY_GRID[is_feasible]):
        levels: list[float | None] = [None]
        if target.assurance > 0:
            level = compute_look_level(statistics.looks, target._replace(accuracy=accuracy))
            levels = [level / 2, level]
        if all(find_lowest_candidate(statistics, accuracy, v) is not None for v in levels):
            return accuracy
    return None


def _is_out_of_reach(
    statistics: ThresholdStatistics, is_relevant: BoolArray, target: RiskTarget
) -> bool:
    """Return whether each relevant candidate's upper confidence bound is below the target."""
    # A small sample may contain no answer from the most confident tenth of the traffic.
    if (1 - MIN_RELEVANT_COVERAGE) ** statistics.trials[-1] > 1 - UPPER_BOUND_LEVEL:
        return False
    errors, trials = statistics.errors[is_relevant], statistics.trials[is_relevant]
    fewer_errors_probability = compute_binomial_cdf(errors - 1, trials, target.accuracy)
    return bool((fewer_errors_probability >= UPPER_BOUND_LEVEL).all())


def _estimate_required_sample_size(
    statistics: ThresholdStatistics, is_relevant: BoolArray, target: RiskTarget
) -> int:
    """Return the sample size at which the best relevant candidate would pass or be ruled out.

    The refit at that size is a further look, and is tested at that look's level.
    """
    row_count, trial_count = statistics.labels, int(statistics.trials[-1])
    rows_per_trial = row_count / trial_count if trial_count else 1
    held_back_count = 0 if trial_count else row_count

    def passes_without_errors(sample_size: int) -> bool:
        level = compute_next_look_level(statistics, target, sample_size)
        future_trials = (sample_size - held_back_count) / rows_per_trial
        return future_trials >= compute_min_trials(target.accuracy, level)

    def find_error_free_size(min_size: int) -> int:
        """Search by doubling, then by bisection, because each level takes a millisecond."""
        lower, upper = min_size, min_size
        while upper < MAX_SAMPLE_SIZE and not passes_without_errors(upper):
            lower, upper = upper + 1, 2 * upper
        return lower + bisect_left(range(lower, upper), True, key=passes_without_errors)

    if statistics.errors[-1] == 0:
        return find_error_free_size(row_count + 1)
    # Half an error offsets the selection bias of taking the best of many candidates.
    errors, trials = statistics.errors[is_relevant] + 0.5, statistics.trials[is_relevant]
    best_index = compute_binomial_cdf(errors, trials, target.accuracy).argmin()
    for multiple in SAMPLE_SIZE_MULTIPLES:
        sample_size = multiple * row_count
        p_value = compute_binomial_cdf(
            multiple * errors[best_index], multiple * trials[best_index], target.accuracy
        )
        level = compute_next_look_level(statistics, target, sample_size)
        if p_value <= level or p_value >= UPPER_BOUND_LEVEL:
            break
    return find_error_free_size(sample_size)


def describe_guarantee(coverage: float, target: RiskTarget) -> str:
    return (
        f"This threshold acts on {format_coverage(coverage)} of answers, "
        f"at least {format_exact_percent(target.accuracy)} right{format_assurance(target)}."
    )


def format_assurance(target: RiskTarget) -> str:
    """Return the clause that follows a claim about accuracy."""
    if not target.assurance:
        return " among the labelled ones, with no assurance for others"
    return f", with {format_exact_percent(target.assurance)} assurance"


def format_coverage(coverage: float) -> str:
    """Return text such as "about 67%", "about 0.3%" or ">99%"."""
    text = format_percent(coverage, decimals=0 if coverage >= 0.01 else 1)
    return f"about {text}" if text[0].isdigit() else text
