"""Replacement of each row's vendor `response` with the fields of a plain answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

from msgspec import UNSET, Raw

from calibrant.core.answers import AnswerShape
from calibrant.errors import CalibrantError, build_input_error, relocate_error
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.json_decoding import decode_json_fragment
from calibrant.parsing.schema import (
    ANSWER_OUTPUT_FIELDS,
    STEP_OUTPUT_FIELDS,
    Answer,
    Identifier,
    StepOutput,
)
from calibrant.parsing.vendors import generations
from calibrant.parsing.vendors.alignment import Generation
from calibrant.parsing.vendors.classifiers import (
    LoneLabel,
    apply_huggingface_response,
    convert_one_label_outputs,
)
from calibrant.parsing.vendors.codebook import Codebook
from calibrant.parsing.vendors.errors import (
    FAILED_REQUEST_CAUSE,
    NoAnswerError,
    build_unreadable_rows_error,
)
from calibrant.parsing.vendors.extraction import StepDistribution, extract_distributions
from calibrant.parsing.vendors.questions import (
    DecisionQuestion,
    apply_decision_questions,
    apply_typesafe_response,
)
from calibrant.parsing.vendors.settings import ResponseSettings

_DECODERS: dict[str, Callable[[Raw], Generation | list[DecisionQuestion]]] = {
    "openai": generations.decode_openai_response,
    "ollama": generations.decode_ollama_response,
    "llama.cpp": generations.decode_llama_cpp_response,
    "gemini": generations.decode_gemini_response,
}
RESPONSE_FORMATS = (*_DECODERS, "huggingface", "typesafe")

_get_outputs = attrgetter(*ANSWER_OUTPUT_FIELDS)
_NO_OUTPUTS = (None,) * len(ANSWER_OUTPUT_FIELDS)


def normalize_responses(
    rows: Sequence[Answer],
    settings: ResponseSettings | None,
    options: Sequence[str] | None,
    positive_option: str | None,
    shape: AnswerShape | None,
    first_row: int,
) -> list[int]:
    """Convert vendor responses in place, and return the indices of the converted rows.

    `format`, `response` and `custom_id` are cleared in every row, so they are never stored.
    `UnreadableRowsError` is raised last, when all the other rows have been converted.
    """
    candidate_indices = [
        index
        for index, row in enumerate(rows)
        if row.format is not None or row.response or row.custom_id
    ]
    if not candidate_indices:
        return candidate_indices
    settings = settings or ResponseSettings()
    converter = _ResponseConverter(settings, options)
    converted_indices, cause_by_index = [], {}
    for index in candidate_indices:
        row = rows[index]
        # A plain answer may use these fields for the caller's data, which is ignored.
        if row.format in RESPONSE_FORMATS or _get_outputs(row) == _NO_OUTPUTS:
            try:
                converter.convert_row(row)
                converted_indices.append(index)
            except NoAnswerError as error:
                cause_by_index[index] = str(error)
            except CalibrantError as error:
                raise _locate_error(error, first_row + index) from None
        row.format, row.response, row.custom_id = None, UNSET, UNSET
    if converter.lone_labels:
        convert_one_label_outputs(converter.lone_labels, settings, options, positive_option, shape)
    if cause_by_index:
        raise build_unreadable_rows_error(cause_by_index, first_row)
    return converted_indices


def _is_batch_line(row: Answer) -> bool:
    """In any other row, `custom_id` is the caller's data, which is ignored."""
    return bool(row.response) and (row.format is None or str(row.id).startswith("batch_req_"))


def _unwrap_batch_line(row: Answer, custom_id: Raw) -> None:
    """Read a line of an OpenAI Batch output file, whose own `id` is not the caller's."""
    row.format = row.format or "openai"
    try:
        row.id = decode_json_fragment(custom_id, Identifier)  # type: ignore[arg-type]
    except CalibrantError as error:
        raise relocate_error(error, replace(error.faults[0], row=0, field="custom_id")) from None
    if row.response == Raw(b"null"):  # expired or cancelled
        raise NoAnswerError(FAILED_REQUEST_CAUSE)


def _locate_error(error: CalibrantError, row_index: int) -> CalibrantError:
    """Return a copy of `error` at `row_index`, with its field relative to the answer.

    The field of a fault without a row is relative to `response`. To name a field of the answer
    instead, `_ResponseConverter` raises the error with `row=0`.
    """
    fault = error.faults[0]
    response_field = f"response.{fault.field or ''}".rstrip(".")
    field = response_field if fault.row is None or not fault.field else fault.field
    return relocate_error(error, replace(fault, row=row_index, field=field))


class _ResponseConverter:
    """Converts the rows of one batch, which share a lazily built codebook."""

    def __init__(self, settings: ResponseSettings, options: Sequence[str] | None) -> None:
        self._settings, self._options = settings, options
        self.lone_labels: list[LoneLabel] = []

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self._settings, self._options)

    def convert_row(self, row: Answer) -> None:
        if row.custom_id and _is_batch_line(row):
            _unwrap_batch_line(row, row.custom_id)
        if row.format not in RESPONSE_FORMATS:
            message = f"`format` must be one of {', '.join(RESPONSE_FORMATS)}."
            raise build_input_error(message, row=0, field="format")
        if row.response is UNSET:
            raise build_input_error("`format` requires the vendor's unmodified `response`.")
        if _get_outputs(row) != _NO_OUTPUTS and (output_fields := _list_output_fields(row)):
            raise build_input_error(f"Set either `response` or `{output_fields[0]}`, not both.")

        if row.format == "huggingface":
            if lone_label := apply_huggingface_response(row, row.response, self._settings):
                self.lone_labels.append(lone_label)
        elif row.format == "typesafe":
            apply_typesafe_response(row, row.response, self._settings)
        elif isinstance(output := _DECODERS[row.format](row.response), Generation):
            self._apply_generation(row, output)
            return
        else:
            apply_decision_questions(row, output, self._settings, self._options)
        if self._settings.tokens and isinstance(row.label, str) and row.score is None:
            row.label = self._codebook.resolve_step_labels(row.label)[-1]

    def _apply_generation(self, row: Answer, generation: Generation) -> None:
        distributions = extract_distributions(generation, self._codebook, self._settings)
        labels: Sequence[str | None] = [None] * len(distributions)
        if row.label is not None:
            labels = self._resolve_step_labels(row.label)
            row.label = labels[-1]
        if self._settings.steps:
            self._populate_steps(row, distributions, labels)
        else:
            row.probabilities = distributions[0].probabilities

    def _resolve_step_labels(self, label: Identifier | bool) -> list[str | None]:
        value = str(label).lower() if isinstance(label, bool) else label
        return self._codebook.resolve_step_labels(normalize_identifier(value, row=0, field="label"))

    def _populate_steps(
        self, row: Answer, distributions: Sequence[StepDistribution], labels: Sequence[str | None]
    ) -> None:
        step_names = self._settings.steps
        row.steps = row.steps or [StepOutput(name=name) for name in step_names]
        if [step.name for step in row.steps] != step_names:
            message = (
                "The names in `steps` must match the dataset's `responses.steps`: "
                f"{', '.join(step_names)}."
            )
            raise build_input_error(message, row=0, field="steps")
        for step, distribution, label in zip(row.steps, distributions, labels, strict=True):
            step.probabilities = distribution.probabilities
            if step is not row.steps[-1]:
                # The next step's probabilities are conditional on the option generated here.
                step.prediction = distribution.generated_option
                step.label = label if step.label is None else step.label


def _list_output_fields(row: Answer) -> list[str]:
    """Return the fields of `row` and of its steps that contain classifier output.

    `steps` itself is excluded, because it may accompany a response to carry labels.
    """
    fields = [
        field
        for field in ANSWER_OUTPUT_FIELDS
        if field != "steps" and getattr(row, field) is not None
    ]
    for step in row.steps or ():
        fields += [field for field in STEP_OUTPUT_FIELDS if getattr(step, field) is not None]
    return fields
