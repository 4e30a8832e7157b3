"""Vectorized validation of classifier outputs, and conversion to probability distributions.

For n rows, `values` is either (n,) or ragged, with the rows of `layout`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from calibrant.core.answers import LazyLogProbabilities, LogProbabilities
from calibrant.core.arrays import (
    BoolArray,
    FloatArray,
    RowLayout,
    RowValues,
    expand_rows,
    find_first_true_in_rows,
    find_max,
    find_min,
    get_constant_array,
    interleave_columns,
)
from calibrant.errors import InvalidInputError, build_input_error

MAX_PROBABILITY = 1.0001
# A row's sum may exceed 1 by the smaller of these two rounding tolerances.
MAX_ROUNDING_ERROR_PER_OPTION = 0.005
MAX_TOTAL_ROUNDING_ERROR = 0.05
MIN_REMAINDER = 1e-5  # With two or more options, a smaller remainder is rounding error.
MAX_SENTINEL_LOGPROB = -9000.0  # Vendors encode log(0) as -9999 or lower.
MAX_ABSOLUTE_MARGIN = 1e15


class InvalidRowError(Exception):
    """Invalid values in `row`. The caller adds the name of the field."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row

    def to_input_error(self, field: str) -> InvalidInputError:
        return build_input_error(str(self), row=self.row, field=field)


@dataclass(slots=True)
class Distributions:
    probabilities: FloatArray  # ragged
    logs: LazyLogProbabilities


def convert_probabilities(values: FloatArray, layout: RowLayout) -> Distributions:
    if not (find_min(values) >= 0 and find_max(values) <= MAX_PROBABILITY):
        _reject_values(
            ~((values >= 0) & (values <= MAX_PROBABILITY)),
            values,
            layout,
            "A probability must be between 0 and 1; got {:g}. If the values are `logits` or "
            "`logprobs`, send them in that field.",
        )
    return _build_distributions(values, None, layout)


@np.errstate(over="ignore")
def convert_logprobs(values: FloatArray, layout: RowLayout) -> Distributions:
    probabilities = np.exp(values)
    if not probabilities.max() <= MAX_PROBABILITY:
        _reject_values(
            ~(probabilities <= MAX_PROBABILITY),
            values,
            layout,
            "A log-probability must be at most 0; got {:g}. If the values are `logits` or "
            "`probabilities`, send them in that field.",
        )
    log_probs = np.where(values > MAX_SENTINEL_LOGPROB, values, -np.inf)
    return _build_distributions(probabilities, log_probs, layout)


@np.errstate(over="ignore")
def convert_logits(values: FloatArray, layout: RowLayout) -> Distributions:
    """Return the softmax of each row, with no remainder."""
    _reject_values(~np.isfinite(values), values, layout, "A logit must be finite; got {:g}.")
    _reject_rows(
        layout.widths == 1,
        lambda _: "`logits` requires at least 2 values; got 1. Use `margin` for a binary model.",
    )
    shifted = values - layout.repeat_rows(layout.compute_row_max(values))
    exponentials = np.exp(shifted)
    row_sums = expand_rows(layout.compute_row_sum(exponentials))
    log_probs = np.where(
        shifted > MAX_SENTINEL_LOGPROB, shifted - layout.repeat_rows(np.log(row_sums)), -np.inf
    )
    probabilities = exponentials / layout.repeat_rows(row_sums)
    return Distributions(probabilities, _build_complete_logs(log_probs, len(layout.starts)))


def convert_confidences(values: FloatArray) -> Distributions:
    """Return one option per row, with a remainder of 1 - confidence."""
    values = _validate_unit_interval(values, "`confidence` must be between 0 and 1; got {:g}.")
    return Distributions(values, partial(_compute_confidence_logs, values))


def convert_scores(values: FloatArray) -> Distributions:
    """Return the rows [1 - score, score]."""
    values = _validate_unit_interval(
        values, "`score` must be between 0 and 1; got {:g}. Use `margin` for unbounded values."
    )
    probabilities = interleave_columns(1.0 - values, values)
    return Distributions(probabilities, partial(_compute_score_logs, values))


def convert_margins(values: FloatArray) -> Distributions:
    """Return the rows [sigmoid(-margin), sigmoid(margin)]."""
    _reject_rows(
        ~(np.abs(values) <= MAX_ABSOLUTE_MARGIN),
        lambda row: f"`margin` must be within ±{MAX_ABSOLUTE_MARGIN:g}; got {values[row]:g}.",
    )
    log_probs = interleave_columns(-np.logaddexp(0, values), -np.logaddexp(0, -values))
    return Distributions(np.exp(log_probs), _build_complete_logs(log_probs, len(values)))


def _build_distributions(
    probabilities: FloatArray, log_probs: FloatArray | None, layout: RowLayout
) -> Distributions:
    """Renormalize rows whose sum exceeds 1 by rounding error.

    A row that sums to less than 1 is never scaled up: the missing mass is its remainder.
    `log_probs` is None unless the classifier provided them.
    """
    row_sums = layout.compute_row_sum(probabilities)
    compute_logs = partial(_compute_normalized_logs, probabilities, log_probs, row_sums, layout)
    if find_min(row_sums) == 0:
        _reject_rows(
            expand_rows(layout.compute_row_max(compute_logs().listed)) == -np.inf,
            lambda _: "Every option has probability 0, so there is no prediction to calibrate.",
        )
    max_sum = find_max(row_sums)
    if max_sum > 1 + MAX_ROUNDING_ERROR_PER_OPTION:
        tolerances = np.minimum(
            MAX_ROUNDING_ERROR_PER_OPTION * layout.widths, MAX_TOTAL_ROUNDING_ERROR
        )
        _reject_rows(
            row_sums > 1 + 1e-9 + tolerances,
            lambda row: (
                f"The probabilities sum to {expand_rows(row_sums)[row]:.6g}, which exceeds 1 by "
                "more than rounding error. If they are independent scores, send the score of the "
                "predicted option as `confidence`."
            ),
        )
    if max_sum > 1:
        probabilities = probabilities / layout.repeat_rows(_get_divisors(row_sums))
    return Distributions(probabilities, compute_logs)


def _compute_normalized_logs(
    probabilities: FloatArray, log_probs: FloatArray | None, row_sums: RowValues, layout: RowLayout
) -> LogProbabilities:
    """Return the logs of the renormalized `probabilities`, and of the remainders."""
    if log_probs is None:
        log_probs = _compute_logs(probabilities)
    if find_max(row_sums) > 1:
        log_probs = log_probs - layout.repeat_rows(np.log(expand_rows(_get_divisors(row_sums))))
        if find_max(log_probs) > 0:
            log_probs = np.minimum(log_probs, 0.0)
    if layout.min_width > 1 and 1 - find_min(row_sums) < MIN_REMAINDER:
        return _build_complete_logs(log_probs, len(layout.starts))
    remainders = expand_rows(1.0 - row_sums)
    remainders[remainders < MIN_REMAINDER] = 0
    if layout.min_width == 1:
        has_one_option = layout.widths == 1
        only_log_probs = log_probs[layout.starts[has_one_option]]
        remainders[has_one_option] = -np.expm1(np.minimum(only_log_probs, 0))
    return LogProbabilities(log_probs, _compute_logs(remainders))


def _get_divisors(row_sums: RowValues) -> RowValues:
    """Return max(row sum, 1), which renormalizes each row."""
    return row_sums if find_min(row_sums) >= 1 else np.maximum(row_sums, 1.0)


def _compute_logs(values: FloatArray) -> FloatArray:
    """Return log(values), with -inf for 0. Silencing that warning costs more than a short `log`."""
    if find_min(values) > 0:
        return np.log(values)
    with np.errstate(divide="ignore"):
        return np.log(values)


@np.errstate(divide="ignore")
def _compute_confidence_logs(confidences: FloatArray) -> LogProbabilities:
    return LogProbabilities(np.log(confidences), np.log1p(-confidences))


def _compute_score_logs(scores: FloatArray) -> LogProbabilities:
    positive, negative = _compute_confidence_logs(scores)
    return _build_complete_logs(interleave_columns(negative, positive), len(scores))


def _build_complete_logs(log_probs: FloatArray, row_count: int) -> LogProbabilities:
    """Return the logs of rows that have no remainder."""
    return LogProbabilities(log_probs, get_constant_array(-np.inf, row_count))


def _validate_unit_interval(values: FloatArray, message_template: str) -> FloatArray:
    """Return `values` clipped to 1, after rejecting any outside [0, MAX_PROBABILITY]."""
    if find_min(values) >= 0 and find_max(values) <= 1:
        return values
    is_in_range = (values >= 0) & (values <= MAX_PROBABILITY)
    _reject_rows(~is_in_range, lambda row: message_template.format(values[row]))
    return np.minimum(values, 1.0)


def _reject_rows(is_invalid: BoolArray, format_message: Callable[[int], str]) -> None:
    """Raise an error for the first true element of the (n,) mask, if there is one."""
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InvalidRowError(row, format_message(row))


def _reject_values(
    is_invalid: BoolArray, values: FloatArray, layout: RowLayout, message_template: str
) -> None:
    """Raise an error for the first true element of the ragged mask, if there is one."""
    if is_invalid.any():
        _reject_rows(
            find_first_true_in_rows(is_invalid, layout.offsets) >= 0,
            lambda _: message_template.format(values[is_invalid][0]),
        )
