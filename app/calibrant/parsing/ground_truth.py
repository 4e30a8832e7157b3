"""Labels that arrive after their answers, and grading predictions against them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from calibrant import limits
from calibrant.core.answers import AnswerShape
from calibrant.errors import CalibrantError, build_input_error
from calibrant.parsing.answers import get_answer_shape, parse_answers
from calibrant.parsing.binary_options import BinaryOptions
from calibrant.parsing.boolean_words import find_binary_class
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.schema import (
    Answer,
    BoundedText,
    Identifier,
    QueryOnlyField,
    StepOutput,
)


class StepLabel(Struct):
    name: BoundedText
    label: Identifier


class GroundTruth(Struct, kw_only=True, omit_defaults=True):
    """The true `label`, whether the prediction was `correct`, or each step's label. If the case
    cannot be labelled, `undecidable` counts it as incorrect.
    """

    label: Identifier | bool | None = None
    correct: bool | None = None
    steps: Annotated[list[StepLabel], Meta(min_length=1, max_length=limits.MAX_STEPS)] | None = None
    undecidable: bool = False


class Label(GroundTruth, kw_only=True):
    """The ground truth for the decision or pool answer with this `id`."""

    id: Identifier
    revision: QueryOnlyField | None = None

    @property
    def truth(self) -> GroundTruth:
        return GroundTruth(**{name: getattr(self, name) for name in GroundTruth.__struct_fields__})

    @property
    def is_empty(self) -> bool:
        return not (self._has_outcome or self.undecidable)

    @property
    def _has_outcome(self) -> bool:
        return self.label is not None or self.correct is not None or self.steps is not None

    def validate_fields(self, row: int) -> None:
        if self.is_empty:
            message = "One of `label`, `correct`, `steps` or `undecidable` is required."
            raise build_input_error(message, row=row, field="label")
        if self.undecidable and self._has_outcome:
            message = "`undecidable` cannot be combined with `label`, `correct` or `steps`."
            raise build_input_error(message, row=row, field="undecidable")


class LabelList(Struct, forbid_unknown_fields=True):
    labels: Annotated[list[Label], Meta(max_length=limits.MAX_LABELS_PER_REQUEST)]


class LabelledPrediction(NamedTuple):
    prediction: Answer  # with the predicted option of each step, and a confidence of 1
    is_binary: bool
    truth: GroundTruth
    row_index: int  # in the request, for error messages
    binary_options: BinaryOptions | None = None  # the names that a binary label may use


class Grade(NamedTuple):
    """The values of the `label` and `correct` columns."""

    label: str
    correct: bool


decode_ground_truth = msgspec.json.Decoder(GroundTruth).decode


def decode_answer(encoded_answer: str, answer_type: type[Answer] = Answer) -> Answer:
    return msgspec.json.decode(encoded_answer, type=answer_type)


def grade_predictions(items: Sequence[LabelledPrediction]) -> list[Grade]:
    rows, encoded_labels = [], []
    for row, is_binary, truth, row_index, binary_options in items:
        if is_binary and binary_options and truth.label is not None and not truth.undecidable:
            is_positive = binary_options.parse_class(truth.label, row=row_index, field="label")
            truth = GroundTruth(label=is_positive, correct=truth.correct)
        normalized = _normalize_ground_truth(truth, row, row_index, is_binary=is_binary)
        rows.append(_attach_labels(row, normalized))
        if is_binary and binary_options and binary_options.is_one_negative:
            normalized.label = normalized.label == "1"  # A stored label may be graded again.
        encoded_labels.append(msgspec.json.encode(normalized).decode())

    correct = np.zeros(len(rows), dtype=bool)
    for indices in group_by_shape(rows).values():
        try:
            correct[indices] = parse_answers([rows[i] for i in indices], labelled=True).correct
        except CalibrantError as error:
            fault = error.faults[0]
            row_index = items[indices[fault.row or 0]].row_index
            raise build_input_error(fault.message, row=row_index, field=fault.field) from None
    return list(map(Grade, encoded_labels, correct.tolist(), strict=True))


def extract_predictions(encoded_answers: Sequence[str]) -> list[tuple[Answer, bool]]:
    """Return each stored answer's `LabelledPrediction.prediction`, and whether it is binary."""
    rows, predictions = list(map(decode_answer, encoded_answers)), {}
    for indices in group_by_shape(rows).values():
        answers = parse_answers([rows[index] for index in indices], labelled=False)
        names_by_step = [step.list_predictions() for step in answers.steps]
        for index, *names in zip(indices, *names_by_step, strict=True):
            prediction = Answer(confidence=1, prediction=names[-1])
            if rows[index].steps:
                steps = [
                    StepOutput(name=step.name, confidence=1, prediction=name)
                    for step, name in zip(answers.steps, names, strict=True)
                ]
                prediction = Answer(steps=steps)
            predictions[index] = prediction, answers.is_binary
    return [predictions[index] for index in range(len(rows))]


def clear_labels(row: Answer) -> Answer:
    """Remove the weight and labels of `row`: it is one draw, and is labelled separately."""
    row.weight = 1.0
    for output in (row, *(row.steps or ())):
        output.label = output.correct = None
    return row


def decode_labelled_answer(
    encoded_answer: str, encoded_label: str, answer_type: type[Answer]
) -> Answer:
    return _attach_labels(
        decode_answer(encoded_answer, answer_type), decode_ground_truth(encoded_label)
    )


def group_by_shape(rows: Iterable[Answer]) -> dict[AnswerShape, list[int]]:
    """Return row indices by shape. An unfitted revision accepts decisions of any shape."""
    indices_by_shape = defaultdict(list)
    for index, row in enumerate(rows):
        indices_by_shape[get_answer_shape(row)].append(index)
    return indices_by_shape


def _normalize_ground_truth(
    truth: GroundTruth, row: Answer, row_index: int, *, is_binary: bool
) -> GroundTruth:
    # A refit can flip a binary prediction, so an outcome is stored as the label that it implies.
    opposite = "1" if row.prediction == "0" else "0"
    if truth.undecidable:
        return GroundTruth(label=opposite if is_binary else None, undecidable=True)
    label, steps = truth.label, truth.steps
    if steps and row.steps is None:  # The same id, in a single-step revision.
        label, steps = steps[-1].label if label is None else label, None
    if steps and not {step.name for step in steps} <= {step.name for step in row.steps or ()}:
        names = ", ".join(repr(step.name) for step in row.steps or ())
        message = f"Unknown step name. This decision's steps are {names}."
        raise build_input_error(message, row=row_index, field="steps")
    if not is_binary:
        return GroundTruth(label=label, correct=truth.correct, steps=steps)
    prediction = row.prediction
    if label is None:
        return GroundTruth(label=prediction if truth.correct else opposite)
    label = normalize_identifier(label, row=row_index, field="label", binary=True)
    if prediction in ("0", "1") and (is_positive := find_binary_class(label)) is not None:
        label = str(int(is_positive))  # such as a spreadsheet's TRUE
    if truth.correct not in (None, label == prediction):
        message = f"`correct` contradicts the label {label!r} and the prediction {prediction!r}."
        raise build_input_error(message, row=row_index, field="correct")
    return GroundTruth(label=label)


def _attach_labels(row: Answer, truth: GroundTruth) -> Answer:
    row.label, row.correct = truth.label, truth.correct
    if truth.undecidable and truth.label is None:
        row.correct = False
    labels_by_step = {step.name: step.label for step in truth.steps or ()}
    for step in row.steps or ():
        step.label = labels_by_step.get(step.name)
    return row
