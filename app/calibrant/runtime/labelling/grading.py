"""Grading the labels of pool answers."""

from collections.abc import Sequence
from typing import NamedTuple

from calibrant.core.labelling.pool import UNDECIDABLE
from calibrant.parsing.ground_truth import (
    GroundTruth,
    LabelledPrediction,
    extract_predictions,
    grade_predictions,
)
from calibrant.parsing.label_spelling import check_label_spelling
from calibrant.parsing.settings import DEFAULT_PARSING, ParsingSettings


class LabelledAnswer(NamedTuple):
    answer: str  # JSON, as stored
    truth: GroundTruth
    row_index: int  # in the request, for error messages


class PoolGrade(NamedTuple):
    label: str  # JSON, normalized
    outcome: int


def grade_pool_answers(
    items: Sequence[LabelledAnswer], parsing: ParsingSettings = DEFAULT_PARSING
) -> list[PoolGrade]:
    predictions = extract_predictions([item.answer for item in items])
    grades = grade_predictions(
        [
            LabelledPrediction(*prediction, item.truth, item.row_index, parsing.binary_options)
            for prediction, item in zip(predictions, items, strict=True)
        ]
    )
    for item, grade in zip(items, grades, strict=True):
        if not grade.correct:
            check_label_spelling(item.truth, item.answer, parsing.options or (), item.row_index)
    return [
        PoolGrade(grade.label, UNDECIDABLE if item.truth.undecidable else int(grade.correct))
        for item, grade in zip(items, grades, strict=True)
    ]
