"""Hugging Face responses, which list a score for each label."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Raw, Struct

from calibrant.core.answers import AnswerShape, OutputKind
from calibrant.errors import build_input_error
from calibrant.parsing.distributions import MAX_PROBABILITY, MAX_TOTAL_ROUNDING_ERROR
from calibrant.parsing.json_decoding import decode_json_fragment
from calibrant.parsing.schema import Answer
from calibrant.parsing.vendors.errors import FAILED_REQUEST_CAUSE, NoAnswerError
from calibrant.parsing.vendors.settings import ResponseSettings

_DEFAULT_LABEL = "LABEL_0"  # Transformers gives this name to the output of a one-label model.
_BINARY_LABELS = (0, 1, "0", "1")
_MIN_CONSTANT_LABEL_ROWS = 20
_MULTIPLE_INPUTS_MESSAGE = (
    "The response contains results for multiple inputs. Send each result as a separate answer."
)


class _HuggingFaceResult(Struct):
    """One label of text classification, or all labels of zero-shot classification."""

    label: str | None = None
    score: float | None = None
    labels: list[str] | None = None
    scores: list[float] | None = None
    error: str | list[str] | None = None


_PipelineOutput = _HuggingFaceResult | list[_HuggingFaceResult | list[_HuggingFaceResult]]


class LoneLabel(NamedTuple):
    """A response with one label: a model's top label, or the sigmoid of a one-label model."""

    row: Answer
    name: str
    score: float
    is_complete: bool  # whether the response has the form of a list of all the model's labels


def apply_huggingface_response(
    row: Answer, response: Raw, settings: ResponseSettings
) -> LoneLabel | None:
    """Set `row.probabilities` from a pipeline's output for one input."""
    body: _PipelineOutput = decode_json_fragment(response, _PipelineOutput)  # type: ignore[arg-type]
    results = body if isinstance(body, list) else [body]
    is_complete = False
    if len(results) == 1 and isinstance(results[0], list):
        results, is_complete = [*results[0]], True
    label_scores: list[tuple[str, float]] = []
    for result in results:
        if isinstance(result, list) or (result.labels and len(results) > 1):
            raise build_input_error(_MULTIPLE_INPUTS_MESSAGE)
        if result.label is not None and result.score is not None:
            label_scores.append((result.label, result.score))
        elif result.labels and result.scores and len(result.labels) == len(result.scores):
            label_scores += zip(result.labels, result.scores, strict=True)
            is_complete = True
        elif result.error:
            raise NoAnswerError(FAILED_REQUEST_CAUSE)
        else:
            raise build_input_error(
                "Expected `label` and `score`, or `labels` and `scores` of equal length."
            )
    if len(dict(label_scores)) < len(label_scores):  # A label is repeated.
        raise build_input_error(_MULTIPLE_INPUTS_MESSAGE)
    row.probabilities = sum_scores_by_option(label_scores, settings.tokens)
    if (total := sum(row.probabilities.values())) > 1 + MAX_TOTAL_ROUNDING_ERROR:
        raise build_input_error(
            f"The scores sum to {total:.6g}, which exceeds 1. If they are the top labels of "
            "multiple inputs, send each as a separate answer. If they are independent scores, "
            "send one as `confidence`."
        )
    if len(label_scores) != 1:
        return None
    name, score = label_scores[0]
    return LoneLabel(row, name, score, is_complete or name == _DEFAULT_LABEL)


def convert_one_label_outputs(
    outputs: Sequence[LoneLabel],
    settings: ResponseSettings,
    options: Sequence[str] | None,
    positive_option: str | None,
    shape: AnswerShape | None,
) -> None:
    """Replace `probabilities` with a binary `score` in the rows that come from a one-label model.

    `settings.tokens` can declare such a model, and a known `shape` implies it. Otherwise every row
    must have the same label, and a score or a ground truth that contradicts a top label.
    """
    name = outputs[0].name
    if shape is not None:
        is_binary = shape[0].kind is OutputKind.SCORE
    else:
        is_binary = (
            len(options or settings.tokens) <= 2
            and all(output.name == name for output in outputs)
            and any(
                output.score < 0.5 or (output.row.label in _BINARY_LABELS and not name.isdigit())
                for output in outputs
            )
        )
    for row, name, score, can_be_score in outputs:
        option = settings.tokens.get(name, name)
        if positive_option is not None and option in (positive_option, *(options or ())):
            can_be_score = option == positive_option  # Another option's score would be inverted.
        if settings.tokens == {name: "1"} or (is_binary and can_be_score):
            row.probabilities, row.score = None, score
        elif is_binary and row.label is not None and len(outputs) >= _MIN_CONSTANT_LABEL_ROWS:
            raise build_input_error(
                f"Every response has only the label {name!r}. For a one-label model, set the "
                f'dataset\'s `responses.tokens` to {{"{name}": "1"}}. Otherwise send all labels.',
                field="response",
            )


def sum_scores_by_option(
    label_scores: Iterable[tuple[str, float]], option_by_label: Mapping[str, str]
) -> dict[str, float]:
    """Return the total score of each option. An unmapped label is used as the option's name."""
    totals: dict[str, float] = defaultdict(float)
    for label, score in label_scores:
        if not 0 <= score <= MAX_PROBABILITY:
            raise build_input_error(
                f"A score must be between 0 and 1; got {score:g}. Disable raw scores in the "
                "classifier, or send them as `logits`."
            )
        totals[option_by_label.get(label, label)] += score
    return dict(totals)
