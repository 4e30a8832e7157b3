"""The interface of a fitted calibration model, and builders for its results."""

from typing import Any, Protocol

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import BoolArray, FloatArray, interleave_columns
from calibrant.core.fit_warnings import Notice

type Parameters = dict[str, Any]


class UnsupportedMethodError(ValueError):
    """The method cannot be fitted to these answers. The message is shown to the user."""


class CalibrationModel(Protocol):
    def apply(self, answers: Answers, *, detail: bool = False) -> CalibratedAnswers:
        """Calibrate `answers`. Each answer's result is bit-identical in any batch.

        With `detail`, the result includes every option's probability if the method estimates it.
        """

    def to_parameters(self) -> Parameters:
        """Return the JSON object that `load` accepts. Its keys are stored, and must not change."""

    def build_warnings(self, answers: Answers) -> list[Notice]:
        """Return warnings about this model, given the `answers` that it was fitted on."""


def get_outcomes(answers: Answers) -> BoolArray:
    """Return the regression target: label == "1" for binary answers, or else correctness."""
    return np.equal(answers.steps[0].label, 1) if answers.is_binary else answers.correct


def build_from_outcome_probability(
    answers: Answers, probability: FloatArray, detail: bool
) -> CalibratedAnswers:
    """Build the result from the probability of the `get_outcomes` target; shape (n,)."""
    if answers.is_binary:
        return _build_binary_result(answers, 1.0 - probability, probability, detail)
    return CalibratedAnswers(probability, answers.steps[-1].predicted)


def build_from_option_probabilities(
    answers: Answers, step_probabilities: tuple[FloatArray, ...], detail: bool
) -> CalibratedAnswers:
    """Build the result from one ragged array of option probabilities per step."""
    if answers.is_binary:
        probabilities = step_probabilities[0]
        return _build_binary_result(answers, probabilities[::2], probabilities[1::2], detail)
    confidence = np.ones(len(answers))
    for step, probabilities in zip(answers.steps, step_probabilities, strict=True):
        confidence *= probabilities[step.layout.get_flat_indices(step.predicted)]
    return CalibratedAnswers(
        confidence, answers.steps[-1].predicted, None, step_probabilities if detail else None
    )


def _build_binary_result(
    answers: Answers, negative: FloatArray, positive: FloatArray, detail: bool
) -> CalibratedAnswers:
    """Predict the more probable class. A tie keeps the classifier's prediction."""
    predicted = np.where(negative == positive, answers.steps[0].predicted, positive > negative)
    probabilities = (interleave_columns(negative, positive),) if detail else None
    return CalibratedAnswers(np.maximum(negative, positive), predicted, positive, probabilities)
