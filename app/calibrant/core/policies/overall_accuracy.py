"""Accuracy over all answers, for a cascade: a deferred answer is right at `fallback_accuracy`."""

from calibrant.core.risk_control.marginal import MarginalTest
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import ThresholdResult, format_assurance
from calibrant.formatting import format_exact_percent


def find_overall_cut(
    test: MarginalTest, target: RiskTarget, multiple: int = 1, blocked_fraction: float = 0
) -> float | None:
    index = test.find_lowest_candidate(target, multiple, blocked_fraction)
    return None if index is None else float(test.statistics.cuts[index])


def describe_overall_guarantee(target: RiskTarget, fallback_accuracy: float) -> str:
    return (
        f"At least {format_exact_percent(target.accuracy)} of all answers end up right"
        f"{format_assurance(target)}, if {format_exact_percent(fallback_accuracy)} of the "
        "deferred ones do."
    )


def describe_unreachable_target(target: RiskTarget, *, is_above_fallback: bool) -> ThresholdResult:
    cause = (
        "it is not below `fallback_accuracy`"
        if is_above_fallback
        else "even the most confident answers have too many errors"
    )
    message = f"{format_exact_percent(target.accuracy)} overall accuracy is out of reach: {cause}."
    return ThresholdResult(*target, "out_of_reach", message)


def diagnose_overall_accuracy(test: MarginalTest, target: RiskTarget) -> ThresholdResult:
    """Explain why `find_overall_cut` has no result."""
    if (required_size := test.estimate_required_size(target)) is None:
        is_above_fallback = test.deferral_error_rate >= 1 - target.accuracy
        return describe_unreachable_target(target, is_above_fallback=is_above_fallback)
    accuracy_text = f"{format_exact_percent(target.accuracy)} overall accuracy"
    message = (
        f"There are too few labelled answers to show {accuracy_text}: it would take about "
        f"{required_size:,} in all, or {required_size - test.statistics.labels:,} more."
    )
    return ThresholdResult(*target, "too_few_answers", message, answers_needed=required_size)
