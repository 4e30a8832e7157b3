"""Softmax over ragged rows, and the floor that makes zero probabilities finite on the log scale."""

import math

import numpy as np

from calibrant.core.answers import Answers, LogProbabilities, Step
from calibrant.core.arrays import FloatArray, RowLayout, find_min

MAX_LOG_FLOOR = math.log(1e-6)


def compute_log_floor(answers: Answers) -> float:
    """Return the log-probability that replaces log(0).

    It is at most the smallest finite one in `answers`, so a zero never outranks a positive value.
    """
    return min(
        float(log_probs.min(where=log_probs > -np.inf, initial=MAX_LOG_FLOOR))
        for step in answers.steps
        for log_probs in (step.log_probs, step.log_remainder)
    )


def apply_log_floor(step: Step, log_floor: float) -> LogProbabilities:
    """Return the step's log-probabilities, with zeros at `log_floor`. They may not be copies.

    A zero remainder is floored only in a row with one option, which has no other competitor.
    """
    listed, remainder = step.log_probs, step.log_remainder
    if find_min(listed) == -np.inf:
        listed = np.where(listed > -np.inf, listed, log_floor)
    if step.layout.min_width == 1:
        remainder = np.where((remainder == -np.inf) & (step.widths == 1), log_floor, remainder)
    return LogProbabilities(listed, remainder)


def compute_softmax(
    listed_logits: FloatArray, remainder_logits: FloatArray, layout: RowLayout
) -> FloatArray:
    """Return the listed options' ragged probabilities. The normaliser includes the remainder."""
    row_max = np.maximum(layout.compute_row_max(listed_logits), remainder_logits)
    probabilities = listed_logits - layout.repeat_rows(row_max)
    np.exp(probabilities, out=probabilities)
    row_sum = layout.compute_row_sum(probabilities) + np.exp(remainder_logits - row_max)
    probabilities /= layout.repeat_rows(row_sum)
    return probabilities
