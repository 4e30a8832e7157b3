"""Ground truth from `label`, `correct` and the labels of steps, which must be consistent.

A correctness array has shape (n,), and holds `_CORRECT`, `_INCORRECT` or `_UNKNOWN`.
"""

from collections.abc import Sequence

import numpy as np

from calibrant.core.answers import UNKNOWN_LABEL, UNLISTED_LABEL, UNNAMED_OPTION, OutputKind, Step
from calibrant.core.arrays import BoolArray, IntArray
from calibrant.errors import build_input_error
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.schema import Answer, ClassifierOutput
from calibrant.parsing.steps import find_option_positions

# Booleans convert to the first two. `_UNKNOWN` is lowest, so a maximum prefers a known value.
_INCORRECT, _CORRECT, _UNKNOWN = 0, 1, -1


def parse_labels(
    rows: Sequence[Answer],
    steps: Sequence[Step],
    outputs_by_step: Sequence[Sequence[ClassifierOutput]],
) -> BoolArray:
    """Set `label` of each step in place, and return the (n,) mask of correct answers."""
    for step in steps:
        step.label = step.label.copy()  # It was a shared constant.
    if rows[0].steps is None:
        correctness = _grade_step(rows, steps[0], "")
    else:
        correctness_by_step = np.array(
            [_grade_step(outputs_by_step[i], step, f"steps[{i}].") for i, step in enumerate(steps)]
        )
        has_incorrect_step = (correctness_by_step == _INCORRECT).any(axis=0)
        correctness = np.where(has_incorrect_step, _INCORRECT, correctness_by_step.min(axis=0))
        # A top-level `label` applies to the last step, and decides the rows that remain unknown.
        label_correctness = _apply_labels(rows, steps[-1], "")
        correctness = np.where(label_correctness == _INCORRECT, _INCORRECT, correctness)
        correctness = _merge_correctness(correctness, _read_declared_correctness(rows), "correct")
        correctness = np.where(correctness == _UNKNOWN, label_correctness, correctness)

    _reject_rows(
        correctness == _UNKNOWN,
        "label",
        "A labelled answer needs `label` or `correct`, or a `label` in each of its `steps`.",
    )
    is_correct: BoolArray = correctness == _CORRECT
    for step in steps:
        step.label[is_correct] = step.predicted[is_correct]
    return is_correct


def _grade_step(outputs: Sequence[ClassifierOutput], step: Step, field_prefix: str) -> IntArray:
    """Return the correctness of `step`, and set `step.label` wherever it can be inferred."""
    declared = _read_declared_correctness(outputs)
    inferred = _apply_labels(outputs, step, field_prefix, declared)
    correctness = _merge_correctness(inferred, declared, field_prefix + "correct")
    is_correct = correctness == _CORRECT
    step.label[is_correct] = step.predicted[is_correct]
    is_unlabelled_error = (correctness == _INCORRECT) & (step.label == UNKNOWN_LABEL)
    if step.kind.is_binary:
        step.label[is_unlabelled_error] = 1 - step.predicted[is_unlabelled_error]
    elif step.kind is OutputKind.CONFIDENCE:
        step.label[is_unlabelled_error] = UNLISTED_LABEL
    return correctness


def _apply_labels(
    outputs: Sequence[ClassifierOutput],
    step: Step,
    field_prefix: str,
    declared: IntArray | None = None,
) -> IntArray:
    """Copy the `label` fields into `step.label`, and return the correctness that they imply."""
    field, is_binary = field_prefix + "label", step.kind.is_binary
    label_by_row = {
        row: normalize_identifier(output.label, row=row, field=field, binary=is_binary)
        for row, output in enumerate(outputs)
        if output.label is not None
    }
    has_label = np.zeros(len(outputs), dtype=bool)
    has_label[list(label_by_row)] = True
    vocabulary = {name: index for index, name in enumerate(step.vocabulary)}
    if step.kind is OutputKind.CONFIDENCE and UNNAMED_OPTION in vocabulary:
        lacks_prediction = step.options == vocabulary[UNNAMED_OPTION]
        declared = _read_declared_correctness(outputs) if declared is None else declared
        _reject_rows(
            has_label & lacks_prediction & (declared == _UNKNOWN),
            field,
            "With `confidence`, `label` also requires `prediction` or `correct`.",
        )
        has_label &= ~lacks_prediction
    label_positions = find_option_positions(label_by_row, vocabulary, step.options, step.offsets)
    _reject_rows(
        has_label & (step.label != UNKNOWN_LABEL) & (step.label != label_positions),
        field,
        "`label` contradicts the label of the last step.",
    )
    step.label[has_label] = label_positions[has_label]
    if unlisted_rows := np.flatnonzero(has_label & (label_positions < 0)).tolist():
        step.unlisted_labels = step.get_unlisted_labels()
        step.unlisted_labels[unlisted_rows] = [label_by_row[row] for row in unlisted_rows]
    return np.where(has_label, label_positions == step.predicted, _UNKNOWN)


def _read_declared_correctness(outputs: Sequence[ClassifierOutput]) -> IntArray:
    """Return the `correct` fields as a correctness array."""
    values = [_UNKNOWN if output.correct is None else output.correct for output in outputs]
    return np.array(values, np.int8)


def _merge_correctness(inferred: IntArray, declared: IntArray, field: str) -> IntArray:
    """Return whichever value is known in each row. Raise an error if the two conflict."""
    _reject_rows(
        (inferred != _UNKNOWN) & (declared != _UNKNOWN) & (inferred != declared),
        field,
        "`correct` contradicts the label and the prediction. Fix one of them, or omit `correct`.",
    )
    return np.maximum(inferred, declared)


def _reject_rows(is_invalid: BoolArray, field: str, message: str) -> None:
    if is_invalid.any():
        raise build_input_error(message, row=int(is_invalid.argmax()), field=field)
