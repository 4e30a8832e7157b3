"""Shortlists for deferred answers: split-conformal sets of the most probable options.

This is the least ambiguous set-valued classifier (Sadinle, Lei and Wasserman, 2019). It is
calibrated on deferred answers only, because they are much harder than the rest.
"""

from math import ceil

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.evaluation.label_scores import UNLISTED_SCORE, compute_option_scores
from calibrant.core.policies.threshold import Shortlist
from calibrant.formatting import format_exact_percent, format_percent

_ALL_OPTIONS = "so shortlists hold every listed option."


def calibrate_shortlist(label_scores: FloatArray | None, coverage: float) -> Shortlist:
    """`label_scores` are those of a random sample of deferred answers; None if there is none."""
    coverage_text = format_exact_percent(coverage)
    if label_scores is None:
        message = (
            f"This calibrator has no random sample of deferred answers, {_ALL_OPTIONS} Refit it "
            "on a random sample."
        )
        return Shortlist(coverage, "too_few_answers", message)
    row_count = len(label_scores)
    rank = ceil((row_count + 1) * coverage - 1e-9)
    listed_count = int((label_scores > UNLISTED_SCORE).sum())
    if rank <= listed_count:
        message = f"Shortlists hold the label for {coverage_text} of deferred answers."
        return Shortlist(coverage, "ok", message, float(np.sort(label_scores)[-rank]))
    if listed_count < coverage * row_count:
        message = (
            f"Shortlists cannot reach {coverage_text}: the label is a listed option for only "
            f"{format_percent(listed_count / row_count)} of deferred answers, {_ALL_OPTIONS} Send "
            "the probabilities of more options, and a `label` instead of `correct`."
        )
        return Shortlist(coverage, "out_of_reach", message)
    message = (
        f"{row_count:,} deferred answers are too few to calibrate shortlists for {coverage_text}, "
        f"{_ALL_OPTIONS}"
    )
    return Shortlist(coverage, "too_few_answers", message)


def list_candidates(
    shortlist: Shortlist, answers: Answers, calibrated: CalibratedAnswers, is_deferred: BoolArray
) -> list[list[str] | None]:
    """Return each deferred answer's candidates, likeliest first, and None for the others."""
    step, scores = answers.steps[-1], compute_option_scores(answers, calibrated)
    rows = np.arange(len(answers)).repeat(step.widths)
    selected = np.flatnonzero(is_deferred[rows] & (scores >= shortlist.min_probability))
    selected = selected[np.argsort(-scores[selected], kind="stable")]
    candidates: dict[int, list[str]] = {}
    for row, option in zip(rows[selected].tolist(), step.options[selected].tolist(), strict=True):
        names = candidates.setdefault(row, [])
        if name := step.vocabulary[option]:
            names.append(name)
    return [candidates.get(row) for row in range(len(answers))]
