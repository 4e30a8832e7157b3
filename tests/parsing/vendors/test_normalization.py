import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from calibrant.errors import CalibrantError
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.vendors import ResponseSettings
from tests.parsing.helpers import (
    capture_error,
    decode_rows,
    describe_answer,
    get_error_location,
    normalize_row,
    serialize_rows,
)
from tests.parsing.vendors.responses import build_chat_response, build_openai_row
from tests.support.answers import build_answers

TWO_STEP_SETTINGS = ResponseSettings(
    tokens={"C": "cards", "C-F": "lost", "C-G": "stolen", "L": "loans", "L-F": "rate"},
    steps=["group", "intent"],
)
LOST_CARD_POSITIONS = ({"C": 0.9, "L": 0.1}, {"-F": 0.8, "-G": 0.2})


@pytest.mark.parametrize(
    ("token", "label", "tokens", "expected_correct"),
    [
        ("A", "refund", {"A": "refund", "B": "other"}, True),
        ("A", "A", {"A": "refund", "B": "other"}, True),
        ("A", "B", {"A": "refund", "B": "other"}, False),
        ("1", 0, {"1": "0", "2": "1"}, True),
        ("Yes", "Yes", {}, True),
        ("true", True, {}, True),
        ("A", "refund", {}, False),
    ],
)
def test_label_may_be_an_option_or_its_code(token, label, tokens, expected_correct):
    row = build_openai_row(token, label=label)
    answers = build_answers([row], responses=ResponseSettings(tokens=tokens))
    assert answers.correct.tolist() == [expected_correct]


@pytest.mark.parametrize(
    "ground_truth",
    [
        {"label": "rate"},
        {"label": "L-F"},
        {"steps": [{"name": "group", "label": "loans"}, {"name": "intent", "label": "rate"}]},
    ],
)
def test_final_label_determines_the_label_of_every_step(ground_truth):
    answers = build_answers(
        [build_openai_row(*LOST_CARD_POSITIONS, **ground_truth)], responses=TWO_STEP_SETTINGS
    )
    assert [step.label.tolist() for step in answers.steps] == [[1], [-1]]


def test_normalized_row_round_trips_without_settings():
    rows = decode_rows([build_openai_row(*LOST_CARD_POSITIONS, label="C-F")])
    original = parse_answers(rows, ParsingSettings(responses=TWO_STEP_SETTINGS), labelled=True)
    restored = build_answers(serialize_rows(rows))
    assert original.correct[0]
    assert describe_answer(original) == describe_answer(restored)


def test_batch_may_mix_plain_answers_and_responses():
    rows = [{"probabilities": {"A": 0.25}}, build_openai_row({"A": 0.5})]
    assert build_answers(rows, labelled=False).confidence.tolist() == [0.25, 0.5]


def test_custom_id_is_the_id_only_in_a_batch_line():
    row = build_openai_row("A", custom_id="t1")
    assert "id" not in normalize_row(row)
    assert normalize_row(row | {"id": "batch_req_1"})["id"] == "t1"


def test_custom_id_of_a_plain_answer_is_not_stored():
    assert normalize_row({"id": "t1", "custom_id": {"text": "Hi"}, "score": 0.5}) == {
        "id": "t1",
        "score": 0.5,
    }


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"response": build_openai_row("A")["response"]}, "format"),
        (build_openai_row("A") | {"format": "anthropic"}, "format"),
        ({"format": "openai"}, "response"),
        ({"custom_id": "t1", "probs": [0.5, 0.5]}, "format"),
        (build_openai_row("A", confidence=0.5), "response"),
        (build_openai_row("A", label=1.5), "label"),
        (build_openai_row({"A": 0.9, "B": 0.9}), "response"),
        (
            {"format": "openai", "response": build_chat_response([{"token": "A", "logprob": "x"}])},
            "response.choices[0].logprobs.content[0].logprob",
        ),
    ],
)
def test_error_reports_row_and_field(row, field):
    error = capture_error(build_answers, [build_openai_row("A"), row], labelled=False, first_row=10)
    assert get_error_location(error) == (11, field)


@given(
    st.lists(st.sampled_from(["C", "-", "F", "-F", "", " ", '"', "İ", "Zebra", "{"]), max_size=5),
    st.sampled_from(
        [{}, {"options": ["C", "C-F"]}, {"steps": ["a", "b"]}, TWO_STEP_SETTINGS.model_dump()]
    ),
)
def test_generated_text_is_never_stored_or_quoted(tokens, settings):
    row = build_openai_row(*({token: 0.5} | {"Zebra": 0.25} for token in tokens))
    try:
        result = normalize_row(row, **settings)
    except CalibrantError as error:
        result = error.args
    assert "zebra" not in repr(result).lower()


@pytest.mark.parametrize(
    "fields", [{"token": {}}, {"tokens": {"A": 1}}, {"after": ""}, {"steps": ["a", "a"]}]
)
def test_invalid_settings_are_rejected(fields):
    with pytest.raises(ValidationError):
        ResponseSettings(**fields)
