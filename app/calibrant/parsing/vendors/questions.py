"""Responses that answer named questions: OpenAI's Decisions API and TypeSafe.

Both have a `confidence`, which is ignored: it is not the probability of the choice.
"""

from collections.abc import Mapping, Sequence

from msgspec import Raw, Struct

from calibrant.errors import build_input_error
from calibrant.parsing.json_decoding import decode_json_fragment
from calibrant.parsing.schema import Answer
from calibrant.parsing.vendors.classifiers import sum_scores_by_option
from calibrant.parsing.vendors.errors import NoAnswerError
from calibrant.parsing.vendors.settings import ResponseSettings


class _Question(Struct):
    """A question in TypeSafe's schema."""

    type: str | None = None
    choice: str | None = None
    probabilities: dict[str, float] | None = None
    noul: float | None = None  # P(yes), for TypeSafe's binary question type
    probability: float | None = None  # P(yes) for OpenAI, and in Vercel's AI SDK


class _TypeSafeResponse(Struct):
    answers: dict[str, Raw]  # Only the selected question must have a supported type.


class _DecisionProbability(Struct):
    value: str | bool | int
    probability: float
    label: str | None = None  # the name of a score's level


class DecisionQuestion(Struct):
    type: str
    name: str | None = None
    choice: str | bool | None = None
    probabilities: list[_DecisionProbability] | None = None
    probability: float | None = None


def apply_typesafe_response(row: Answer, response: Raw, settings: ResponseSettings) -> None:
    questions = decode_json_fragment(response, _TypeSafeResponse).answers
    question = decode_json_fragment(_select_question(questions, settings), _Question)
    _apply_question(row, question, settings)


def apply_decision_questions(
    row: Answer,
    questions: Sequence[DecisionQuestion],
    settings: ResponseSettings,
    options: Sequence[str] | None,
) -> None:
    """A score's options are its levels' labels, unless the dataset lists the levels' numbers."""
    source = _select_question({q.name or str(i): q for i, q in enumerate(questions)}, settings)
    question = _Question(source.type, probability=source.probability)
    if entries := source.probabilities:
        values = [_format_value(entry.value) for entry in entries]
        names = values
        if set(values).isdisjoint(settings.tokens or options or ()):
            names = [entry.label or value for entry, value in zip(entries, values, strict=True)]
        question.probabilities = {n: e.probability for n, e in zip(names, entries, strict=True)}
        if len(question.probabilities) < len(entries):
            raise build_input_error("Two of the question's choices or levels have the same text.")
        question.choice = None if source.choice is None else _format_value(source.choice)
        if row.label is not None and (label := _format_value(row.label)) in values:
            row.label = label if label in names else names[values.index(label)]
    _apply_question(row, question, settings)


def _format_value(value: str | float) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _select_question[T](question_by_name: Mapping[str, T], settings: ResponseSettings) -> T:
    if settings.question is None and len(question_by_name) != 1:
        raise build_input_error(
            f"The response contains {len(question_by_name)} questions. Select one with the "
            "dataset's `responses.question`, and use a separate dataset for each question."
        )
    name = settings.question or next(iter(question_by_name))
    if name not in question_by_name:
        raise build_input_error(
            f"The response has no question {name!r} (the dataset's `responses.question`)."
        )
    return question_by_name[name]


def _apply_question(row: Answer, question: _Question, settings: ResponseSettings) -> None:
    """Set `row.score` from a binary question, or else `row.probabilities` and `row.prediction`."""
    if question.type == "refusal":
        raise NoAnswerError("The model refused to answer the question.")
    if question.probabilities is None:
        row.score = question.probability if question.noul is None else question.noul
        if row.score is None:
            raise build_input_error(
                "The question has no probabilities. The supported types are choice, score, "
                "predicate and noul."
            )
        return
    row.probabilities = sum_scores_by_option(question.probabilities.items(), settings.tokens)
    if question.choice is not None and row.prediction is None:
        if question.choice not in question.probabilities:
            raise build_input_error("`choice` is not a key of the question's `probabilities`.")
        row.prediction = settings.tokens.get(question.choice, question.choice)
