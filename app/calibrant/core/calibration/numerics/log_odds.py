"""Transforms to and on the log-odds scale that keep values finite and add no ties."""

from typing import NamedTuple, Self

import numpy as np

from calibrant.core.answers import Answers, OutputKind
from calibrant.core.arrays import FloatArray, find_max

SOFT_CLIP_LOG_ODDS = 10.0  # about 1 error in 22,000
MAX_LOG_ODDS = 36.0  # the largest integer whose `expit` does not round to 1


def get_raw_score(answers: Answers) -> FloatArray:
    """Return the score or margin of binary answers, or else the raw confidence; shape (n,)."""
    score = answers.steps[0].score
    return answers.confidence if score is None else score


class Pseudocounts(NamedTuple):
    """The smoothing terms in log((p + at_zero) / (1 - p + at_one)).

    They give p = 0 and p = 1 finite log-odds, just beyond those of the nearest training scores.
    """

    at_zero: float
    at_one: float

    @classmethod
    def fit(cls, answers: Answers, max_pseudocount: float) -> Self:
        """Use half of the smallest positive distance from a raw score to 0, and to 1."""
        scores = get_raw_score(answers)
        min_distances = (
            distances.min(where=distances > 0, initial=2 * max_pseudocount)
            for distances in (scores, 1 - scores)
        )
        return cls(*(max(float(distance) / 2, 1e-300) for distance in min_distances))

    @classmethod
    def load(cls, parameters: dict[str, float]) -> Self:
        return cls(parameters["at_zero"], parameters["at_one"])

    def to_parameters(self) -> dict[str, float]:
        return {"at_zero": self.at_zero, "at_one": self.at_one}

    def compute_log_odds(self, answers: Answers) -> FloatArray:
        """Return the raw scores' smoothed log-odds, or the margins unchanged; shape (n,)."""
        scores = get_raw_score(answers)
        if answers.steps[0].kind is OutputKind.MARGIN:
            return scores
        complements = 1.0 - scores + self.at_one
        if answers.is_binary:  # A submitted score may exceed 1 by rounding error.
            complements[complements <= 0] = self.at_one
        return np.log((scores + self.at_zero) / complements)


def estimate_compression_scale(log_odds: FloatArray) -> FloatArray:
    """Return 4 times the median absolute value along the last axis, or 4 if that median is 0."""
    median_magnitude = np.median(np.abs(log_odds), axis=-1)
    scale: FloatArray = 4 * np.where(median_magnitude > 1e-100, median_magnitude, 1)
    return scale


def compress_log_odds(log_odds: FloatArray, scale: FloatArray | float) -> FloatArray:
    """Limit the leverage of outliers: nearly linear within `scale`, and logarithmic beyond it."""
    return np.arcsinh(log_odds / scale)


def soft_clip_logits(log_odds: FloatArray) -> FloatArray:
    """Make magnitudes grow logarithmically above SOFT_CLIP_LOG_ODDS, up to MAX_LOG_ODDS.

    The resulting probabilities stay distinct in floating point, and never round to 0 or 1.
    """
    magnitude = abs(log_odds)
    if find_max(magnitude) <= SOFT_CLIP_LOG_ODDS:
        return log_odds
    linear_part = np.minimum(magnitude, SOFT_CLIP_LOG_ODDS)
    magnitude = np.minimum(linear_part + np.log1p(magnitude - linear_part), MAX_LOG_ODDS)
    clipped: FloatArray = np.copysign(magnitude, log_odds)
    return clipped
