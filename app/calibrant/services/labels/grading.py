"""Grading a recorded decision against a label that arrives later."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from calibrant.errors import CalibrantError
from calibrant.parsing.binary_options import BinaryOptions
from calibrant.parsing.ground_truth import (
    Grade,
    GroundTruth,
    LabelledPrediction,
    decode_ground_truth,
    grade_predictions,
)
from calibrant.parsing.schema import Answer, ClassifierOutput, StepOutput
from calibrant.runtime.decision import Decision
from calibrant.storage.rows import DecisionRow, NewDecisionRow


class LabelledDecision(NamedTuple):
    decision: DecisionRow | NewDecisionRow
    truth: GroundTruth
    row_index: int  # in the request, for error messages


_decode_decision = msgspec.json.Decoder(Decision).decode


def grade_decisions(
    items: Sequence[LabelledDecision], binary_options: BinaryOptions | None = None
) -> list[Grade]:
    """`binary_options` apply to the binary decisions that were made without `positive_option`."""
    return grade_predictions(
        [
            LabelledPrediction(
                _reconstruct_predictions(decision),
                decision.is_binary,
                truth,
                index,
                _decode_binary_options(decision) or binary_options,
            )
            for decision, truth, index in items
        ]
    )


def transfer_label(stored: DecisionRow, replacement: NewDecisionRow) -> NewDecisionRow:
    """Return `replacement` with the label of `stored`, regraded.

    A label given as `correct` is dropped if any prediction may have changed.
    """
    if stored.label is None:
        return replacement
    if stored.digest == replacement.digest and stored.reply == replacement.reply:
        return replacement._replace(label=stored.label, correct=stored.correct)
    truth, previous = decode_ground_truth(stored.label), _reconstruct_predictions(stored)
    outputs: Sequence[ClassifierOutput] = previous.steps or (previous,)
    is_unnamed = any(output.prediction is None for output in outputs)
    if stored.digest != replacement.digest and (
        is_unnamed or previous != _reconstruct_predictions(replacement)
    ):
        truth.correct = None
    try:
        (grade,) = grade_decisions([LabelledDecision(replacement, truth, 0)])
    except CalibrantError:
        return replacement
    return replacement._replace(label=grade.label, correct=grade.correct)


def _decode_binary_options(decision: DecisionRow | NewDecisionRow) -> BinaryOptions | None:
    """Return the names that a binary decision was served with, which its `chain` holds."""
    if decision.is_binary and decision.chain:
        return msgspec.json.decode(decision.chain, type=BinaryOptions)
    return None


def _reconstruct_predictions(decision: DecisionRow | NewDecisionRow) -> Answer:
    """Return an answer with the served predictions only. Its numbers can take megabytes."""
    if decision.chain is None or decision.is_binary:
        prediction = _decode_decision(decision.reply).prediction
        if binary_options := _decode_binary_options(decision):
            prediction = str(binary_options.index(prediction))
        return Answer(confidence=1, prediction=prediction)
    steps = [
        StepOutput(name=name, confidence=1, prediction=prediction)
        for name, prediction in msgspec.json.decode(decision.chain)
    ]
    return Answer(steps=steps)
