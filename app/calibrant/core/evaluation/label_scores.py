"""The scores by which a shortlist selects options, and the score of each answer's label."""

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import FloatArray

PREDICTION_SCORE = 1.0  # A shortlist always holds the prediction.
UNLISTED_SCORE = -1.0  # No shortlist can hold this label.


def compute_option_scores(answers: Answers, calibrated: CalibratedAnswers) -> FloatArray:
    """Return the probability of each last-step option and its earlier steps; ragged.

    It is the raw probability, which no label has influenced. Only a binary answer uses the
    calibrated one, since calibration can flip its prediction.
    """
    *earlier_steps, step = answers.steps
    if answers.is_binary:
        scores = (1 - calibrated.confidence).repeat(step.widths)
    else:
        scores = np.minimum(np.exp(step.log_probs), PREDICTION_SCORE)
        for earlier_step in earlier_steps:
            scores *= earlier_step.confidence.repeat(step.widths)
    scores[step.layout.get_flat_indices(calibrated.predicted)] = PREDICTION_SCORE
    return scores


def compute_label_scores(answers: Answers, calibrated: CalibratedAnswers) -> FloatArray:
    """Return the option score of each label, or UNLISTED_SCORE; shape (n,)."""
    *earlier_steps, step = answers.steps
    is_listed = step.label >= 0
    for earlier_step in earlier_steps:
        is_listed &= earlier_step.label == earlier_step.predicted
    positions = step.layout.get_flat_indices(np.maximum(step.label, 0))
    scores: FloatArray = np.where(
        is_listed, compute_option_scores(answers, calibrated)[positions], UNLISTED_SCORE
    )
    scores[calibrated.compute_correctness(answers)] = PREDICTION_SCORE
    return scores
