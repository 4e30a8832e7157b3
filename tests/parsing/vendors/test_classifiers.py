import pytest

from calibrant.parsing.vendors import ResponseSettings
from tests.parsing.helpers import capture_error, get_error_location, normalize_row
from tests.support.answers import build_answers

LABEL_SCORES = [{"label": "refund", "score": 0.75}, {"label": "other", "score": 0.25}]
ZERO_SHOT_RESULT = {"sequence": "My parcel", "labels": ["refund", "other"], "scores": [0.75, 0.25]}
CHOICE_QUESTION = {
    "type": "choice",
    "choice": "a",
    "confidence": 0.55,
    "probabilities": {"a": 0.7, "b": 0.2, "c": 0.1},
}
QUESTIONS = {
    "team": CHOICE_QUESTION,
    "tied": {"type": "choice", "choice": "b", "probabilities": {"a": 0.5, "b": 0.5}},
    "angry": {"type": "noul", "noul": 0.04},
    "vercel": {"type": "boolean", "probability": 0.04},
    "risk": {"score": 1.4, "legend": {"0": "low"}, "probabilities": {"0": 0.1, "1": 0.9}},
    "where": {"type": "box", "choice": None, "box": [1, 2]},
}


def build_huggingface_row(response, **fields):
    return {"format": "huggingface", "response": response, **fields}


def build_typesafe_row(questions):
    return {"format": "typesafe", "response": {"model": "m", "answers": questions}}


@pytest.mark.parametrize(
    "response", [LABEL_SCORES, [LABEL_SCORES], ZERO_SHOT_RESULT, [ZERO_SHOT_RESULT]]
)
def test_pipeline_output_is_accepted_at_every_nesting_level(response):
    assert normalize_row(build_huggingface_row(response)) == {
        "probabilities": {"refund": 0.75, "other": 0.25}
    }


@pytest.mark.parametrize("response", [LABEL_SCORES[0], LABEL_SCORES[:1]])
def test_top_label_only_is_not_renormalized(response):
    assert normalize_row(build_huggingface_row(response)) == {"probabilities": {"refund": 0.75}}


def test_tokens_setting_renames_classifier_labels():
    row = build_huggingface_row([{"label": "LABEL_1", "score": 0.9}], label="LABEL_1")
    assert normalize_row(row, tokens={"LABEL_1": "spam"}) == {
        "probabilities": {"spam": 0.9},
        "label": "spam",
    }


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        ([LABEL_SCORES, LABEL_SCORES], "multiple inputs"),
        ([ZERO_SHOT_RESULT, ZERO_SHOT_RESULT], "multiple inputs"),
        ([LABEL_SCORES[1], LABEL_SCORES[1]], "multiple inputs"),
        ([LABEL_SCORES[0], LABEL_SCORES[1] | {"score": 0.99}], "multiple inputs"),
        (ZERO_SHOT_RESULT | {"scores": [0.9, 0.8]}, "independent scores"),
        (ZERO_SHOT_RESULT | {"scores": [4.6, -4.2]}, "`logits`"),
        (ZERO_SHOT_RESULT | {"scores": [1]}, "equal length"),
        ([], "at least one"),
    ],
)
def test_response_must_be_one_distribution_for_one_input(response, expected_message):
    error = capture_error(normalize_row, build_huggingface_row(response))
    assert get_error_location(error) == (0, "response")
    assert expected_message in error.detail


def test_typesafe_confidence_is_ignored():
    answers = build_answers([build_typesafe_row({"team": CHOICE_QUESTION})], labelled=False)
    assert answers.confidence.tolist() == [0.7]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("tied", {"probabilities": {"a": 0.5, "b": 0.5}, "prediction": "b"}),
        ("angry", {"score": 0.04}),
        ("vercel", {"score": 0.04}),
        ("risk", {"probabilities": {"0": 0.1, "1": 0.9}}),
    ],
)
def test_typesafe_question_is_selected_by_name(question, expected):
    assert normalize_row(build_typesafe_row(QUESTIONS), question=question) == expected


@pytest.mark.parametrize(
    ("question", "expected_message"),
    [(None, "6 questions"), ("mood", "no question 'mood'"), ("where", "no probabilities")],
)
def test_ambiguous_missing_or_unsupported_question_is_rejected(question, expected_message):
    error = capture_error(normalize_row, build_typesafe_row(QUESTIONS), question=question)
    assert get_error_location(error) == (0, "response")
    assert expected_message in error.detail


def build_one_label_rows(name, *, is_nested):
    results = [[{"label": name, "score": index / 20}] for index in range(20)]
    return [
        build_huggingface_row([result] if is_nested else result, label=index % 2)
        for index, result in enumerate(results)
    ]


@pytest.mark.parametrize(
    ("name", "is_nested", "tokens"),
    [("toxic", True, {}), ("LABEL_0", False, {}), ("toxic", False, {"toxic": "1"})],
)
def test_one_label_model_gives_binary_scores(name, is_nested, tokens):
    rows, settings = (
        build_one_label_rows(name, is_nested=is_nested),
        ResponseSettings(tokens=tokens),
    )
    answers = build_answers(rows, responses=settings)
    assert answers.steps[0].predicted.tolist() == [0] * 11 + [1] * 9
    live = build_answers(rows[-1:], labelled=False, responses=settings, shape=answers.shape)
    assert live.is_binary


def test_constant_top_label_asks_for_the_tokens_setting():
    error = capture_error(build_answers, build_one_label_rows("toxic", is_nested=False))
    assert '{"toxic": "1"}' in error.detail


def test_varying_top_labels_are_not_binary_scores():
    rows = [build_huggingface_row([[{"label": name, "score": 0.4}]], label="a") for name in "ab"]
    assert build_answers(rows).correct.tolist() == [True, False]


def test_one_label_that_is_the_positive_option_is_a_score():
    rows = build_one_label_rows("toxic", is_nested=False)
    assert build_answers(rows, positive_option="toxic").is_binary


def test_score_of_the_negative_option_is_not_read_as_that_of_the_positive_one():
    settings = {"options": ["clean", "toxic"], "positive_option": "toxic"}
    shape = build_answers([{"score": 0.5, "label": "toxic"}], **settings).shape
    rows = build_one_label_rows("clean", is_nested=True)[-1:]
    error = capture_error(build_answers, rows, labelled=False, shape=shape, **settings)
    assert "shape" in error.detail
