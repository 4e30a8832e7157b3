"""Conversion of decoded `Answer` rows to `Answers` arrays. Every input format ends here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter, countOf

import numpy as np

from calibrant.core.answers import FLAT_STEP_NAME, Answers, AnswerShape, OutputKind, Step, StepShape
from calibrant.errors import CalibrantError, InvalidInputError, build_input_error, relocate_error
from calibrant.parsing.binary_options import BinaryOptions
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.json_decoding import offset_error_row
from calibrant.parsing.labels import parse_labels
from calibrant.parsing.named_fields import add_named_fields
from calibrant.parsing.schema import (
    ANSWER_OUTPUT_FIELDS,
    STEP_OUTPUT_FIELDS,
    Answer,
    ClassifierOutput,
)
from calibrant.parsing.settings import DEFAULT_PARSING, ParsingSettings
from calibrant.parsing.steps import parse_lone_mapping, parse_step
from calibrant.parsing.vendors import normalize_responses

type _Getter = Callable[[ClassifierOutput], object]

KIND_BY_FIELD = {
    "probabilities": OutputKind.DISTRIBUTION,
    "logprobs": OutputKind.DISTRIBUTION,
    "logits": OutputKind.DISTRIBUTION,
    "confidence": OutputKind.CONFIDENCE,
    "score": OutputKind.SCORE,
    "margin": OutputKind.MARGIN,
}
_FLAT_DISTRIBUTION = (StepShape(FLAT_STEP_NAME, OutputKind.DISTRIBUTION),)
_STEP_INPUT_FIELDS = (*ANSWER_OUTPUT_FIELDS, "prediction")  # of an unlabelled answer


def parse_answers(
    rows: Sequence[Answer],
    parsing: ParsingSettings = DEFAULT_PARSING,
    *,
    labelled: bool,
    shape: AnswerShape | None = None,
    first_row: int = 0,
) -> Answers:
    """Validate one or more answers and return them as arrays.

    Every row must match `shape`, which defaults to the first row's. `rows` is normalized in place
    (ids become strings, lists become mappings, vendor responses become probabilities, the names of
    binary classes become booleans), so a stored row can be parsed again without `parsing`. Only
    rows of `parsing.answer_type` have a segment and features. Row indices in errors start at
    `first_row`.
    """
    response_row_indices = normalize_responses(
        rows, parsing.responses, parsing.options, parsing.positive_option, shape, first_row
    )
    try:
        step = None if labelled or len(rows) > 1 else _parse_lone_distribution(rows[0], shape)
        if step:
            answers = Answers.from_unlabelled_steps((step,))
        else:
            answers = _parse_plain_answers(rows, labelled, parsing, shape)
        if rows[0].attribute_by_name:
            add_named_fields(answers, rows)
        return answers
    except CalibrantError as error:
        fault = error.faults[0]
        if fault.row in response_row_indices and (fault.field or "").endswith(ANSWER_OUTPUT_FIELDS):
            fault = replace(fault, field="response")  # The caller did not send the derived field.
        raise offset_error_row(relocate_error(error, fault), first_row) from None


def get_answer_shape(row: Answer) -> AnswerShape:
    (field,) = _find_output_fields([row], ANSWER_OUTPUT_FIELDS, "")
    if row.steps is None:
        return (StepShape(FLAT_STEP_NAME, KIND_BY_FIELD[field]),)
    step_shapes = []
    for index, step in enumerate(row.steps):
        (field,) = _find_output_fields([step], STEP_OUTPUT_FIELDS, f"steps[{index}].")
        step_shapes.append(StepShape(step.name, KIND_BY_FIELD[field]))
    return tuple(step_shapes)


def describe_shape(shape: AnswerShape) -> str:
    if len(shape) == 1 and shape[0].name == FLAT_STEP_NAME:
        return f"`{shape[0].kind}`"
    return "`steps` " + ", ".join(f"{name!r} ({kind})" for name, kind in shape)


def _parse_lone_distribution(row: Answer, shape: AnswerShape | None) -> Step | None:
    """Return the step of a row whose only output is a mapping, or None for the general checks."""
    field = "probabilities" if row.probabilities else "logprobs" if row.logprobs else "logits"
    get_mapping, get_other_values, all_none = _build_getters(_STEP_INPUT_FIELDS, field)
    mapping = get_mapping(row)
    if (
        type(mapping) is not dict
        or get_other_values(row) != all_none
        or shape != _FLAT_DISTRIBUTION
    ):
        return None
    _normalize_ids([row])
    return parse_lone_mapping(mapping, field, shape[0])


def _normalize_ids(rows: Sequence[Answer]) -> None:
    for row_index, row in enumerate(rows):
        if row.id is not None and (type(row.id) is not str or "\0" in row.id):
            row.id = normalize_identifier(row.id, row=row_index, field="id")


def _parse_plain_answers(
    rows: Sequence[Answer], labelled: bool, parsing: ParsingSettings, shape: AnswerShape | None
) -> Answers:
    answer_fields = _find_output_fields(rows, ANSWER_OUTPUT_FIELDS, "", shape)
    shape = shape or get_answer_shape(rows[0])
    _normalize_ids(rows)

    outputs_by_step: Sequence[Sequence[ClassifierOutput]]
    if answer_fields[0] == "steps" or len(shape) > 1 or shape[0].name != FLAT_STEP_NAME:
        outputs_by_step = _group_outputs_by_step(rows, answer_fields, shape)
        prefixes = [f"steps[{index}]." for index in range(len(shape))]
        fields_by_step = [
            _find_output_fields(outputs, STEP_OUTPUT_FIELDS, prefix)
            for outputs, prefix in zip(outputs_by_step, prefixes, strict=True)
        ]
    else:
        outputs_by_step, prefixes, fields_by_step = [rows], [""], [answer_fields]

    steps = []
    for index, step_shape in enumerate(shape):
        fields, prefix = fields_by_step[index], prefixes[index]
        for field in dict.fromkeys(fields):
            if KIND_BY_FIELD.get(field) is not step_shape.kind:
                raise build_shape_error(shape, fields.index(field), prefix + field)
        if parsing.positive_option and step_shape.kind.is_binary:
            binary_options = BinaryOptions.from_settings(parsing.positive_option, parsing.options)
            binary_options.normalize_classes(rows, labelled=labelled)
        step_options = parsing.options if index == len(shape) - 1 else None
        steps.append(parse_step(outputs_by_step[index], fields, step_shape, step_options, prefix))

    if not labelled:
        return Answers.from_unlabelled_steps(tuple(steps))
    weights = np.array([row.weight for row in rows], dtype=np.float64)
    return Answers(tuple(steps), weights, parse_labels(rows, steps, outputs_by_step))


def _find_output_fields(
    outputs: Sequence[ClassifierOutput],
    allowed_fields: tuple[str, ...],
    field_prefix: str,
    shape: AnswerShape | None = None,
) -> list[str]:
    """Return, for each output, the one field of `allowed_fields` that is set."""
    expected_field = str(shape[0].kind) if shape else allowed_fields[0]
    # Fast path: nearly always, every output uses the expected field, or that of the first output.
    if _is_only_field(expected_field, outputs, allowed_fields):
        return [expected_field] * len(outputs)
    first_field = _find_output_field(outputs[0], allowed_fields, field_prefix, 0, expected_field)
    if _is_only_field(first_field, outputs, allowed_fields):
        return [first_field] * len(outputs)
    return [
        _find_output_field(output, allowed_fields, field_prefix, row, first_field)
        for row, output in enumerate(outputs)
    ]


def _is_only_field(
    field: str, outputs: Sequence[ClassifierOutput], allowed_fields: tuple[str, ...]
) -> bool:
    """Return whether every output sets `field`, and no other of `allowed_fields`."""
    get_value, get_other_values, all_none = _build_getters(allowed_fields, field)
    unset_count = countOf(map(get_other_values, outputs), all_none)
    return unset_count == len(outputs) and None not in map(get_value, outputs)


@cache
def _build_getters(
    allowed_fields: tuple[str, ...], field: str
) -> tuple[_Getter, _Getter, tuple[None, ...]]:
    """Return getters for `field` and for the other fields, and the latter's result if unset."""
    other_fields = [name for name in allowed_fields if name != field]
    return attrgetter(field), attrgetter(*other_fields), (None,) * len(other_fields)


def _find_output_field(
    output: ClassifierOutput,
    allowed_fields: tuple[str, ...],
    field_prefix: str,
    row: int,
    expected_field: str,
) -> str:
    """Return the one field that is set. If none is, the error points to `expected_field`."""
    present_fields = [field for field in allowed_fields if getattr(output, field) is not None]
    if len(present_fields) != 1:
        raise build_input_error(
            f"Set exactly one of {', '.join(allowed_fields)}; "
            f"got {' and '.join(present_fields) or 'none with a value'}.",
            row=row,
            field=field_prefix + (present_fields[-1] if present_fields else expected_field),
        )
    return present_fields[0]


def _group_outputs_by_step(
    rows: Sequence[Answer], answer_fields: Sequence[str], shape: AnswerShape
) -> list[Sequence[ClassifierOutput]]:
    """Return the outputs as [step][row], and copy each row's `prediction` to its last step."""
    step_names = [name for name, _ in shape]
    if len(set(step_names)) < len(step_names):
        message = f"Step names must be unique; got {step_names}."
        raise build_input_error(message, row=0, field="steps")
    for index, name in enumerate(step_names):
        normalize_identifier(name, row=0, field=f"steps[{index}].name")
    outputs_by_row = []
    for row_index, row in enumerate(rows):
        if row.steps is None or [step.name for step in row.steps] != step_names:
            raise build_shape_error(shape, row_index, answer_fields[row_index])
        if row.prediction is not None:
            last_step = row.steps[-1]
            if last_step.prediction not in (None, row.prediction):
                message = "`prediction` contradicts the `prediction` of the last step."
                raise build_input_error(message, row=row_index, field="prediction")
            last_step.prediction = row.prediction
        outputs_by_row.append(row.steps)
    return list(zip(*outputs_by_row, strict=True))


def build_shape_error(expected_shape: AnswerShape, row: int, field: str) -> InvalidInputError:
    return build_input_error(
        f"The answers of this revision have the shape {describe_shape(expected_shape)}. "
        "Send that shape, or start a new revision.",
        row=row,
        field=field,
    )
