import pytest

from calibrant.core.answers import UNKNOWN_LABEL, OutputKind
from calibrant.parsing.answers import describe_shape, get_answer_shape, parse_answers
from tests.parsing.helpers import capture_error, decode_rows, get_error_location, normalize_row
from tests.support.answers import build_answers

PROBABILITIES = {"a": 0.7, "b": 0.3}


def get_prediction(answers):
    step = answers.steps[-1]
    return step.vocabulary[step.predicted_option[0]]


def build_two_step_row(group_label=None, intent_label=None, **fields):
    group = {"name": "group", "probabilities": {"cards": 0.9, "loans": 0.1}, "label": group_label}
    intent = {"name": "intent", "probabilities": {"lost": 0.8, "late": 0.2}, "label": intent_label}
    return {"steps": [group, intent], **fields}


def test_prediction_is_argmax_with_ties_broken_by_position():
    tied_row = {"probabilities": {"c": 0.2, "b": 0.4, "a": 0.4}}
    assert get_prediction(build_answers([tied_row], labelled=False)) == "b"
    assert (
        get_prediction(build_answers([tied_row, {"probabilities": PROBABILITIES}], labelled=False))
        == "b"
    )


def test_confidence_is_probability_of_explicit_prediction():
    answers = build_answers([{"probabilities": PROBABILITIES, "prediction": "b", "label": "b"}])
    assert (get_prediction(answers), answers.confidence[0], answers.correct[0]) == ("b", 0.3, True)


def test_list_values_are_keyed_by_options_or_by_index():
    row = {"probabilities": [0.7, 0.3]}
    assert normalize_row(row, options=["a", "b"]) == {"probabilities": PROBABILITIES}
    assert normalize_row(row) == {"probabilities": {"0": 0.7, "1": 0.3}}
    error = capture_error(normalize_row, row, options=["a", "b", "c"])
    assert (error.status, get_error_location(error)) == (422, (0, "probabilities"))
    assert "has 3 `options`" in error.detail


def test_integer_identifiers_are_converted_to_strings():
    assert normalize_row({"id": 7.0, "confidence": 1})["id"] == "7"
    rows = [
        {"probabilities": [0.3, 0.7], "prediction": 1.0, "label": label} for label in (1, "1", 0)
    ]
    assert build_answers(rows).correct.tolist() == [True, True, False]


def test_unknown_fields_are_not_stored():
    row = {"confidence": 0.5, "text": "secret", "format": "markdown", "response": "secret"}
    assert normalize_row(row) == {"confidence": 0.5}


@pytest.mark.parametrize(
    ("row", "expected_correct"),
    [
        ({"score": 0.8, "label": True}, True),
        ({"score": 0.2, "label": False}, True),
        ({"score": 0.5, "label": 0}, True),
        ({"margin": -3, "label": "1"}, False),
        ({"margin": 3, "correct": False}, False),
        ({"confidence": 0.9, "correct": True}, True),
        ({"confidence": 0.9, "prediction": "a", "label": "b"}, False),
        ({"confidence": 0.9, "label": "b", "correct": True}, True),
        (build_two_step_row("cards", "lost"), True),
        (build_two_step_row("loans", "lost"), False),
        (build_two_step_row("cards", "late"), False),
        (build_two_step_row("loans"), False),
        (build_two_step_row(correct=True), True),
        (build_two_step_row(correct=False), False),
        (build_two_step_row(label="lost"), True),
        (build_two_step_row("cards", label="late"), False),
    ],
)
def test_answer_is_correct_only_if_every_step_is_correct(row, expected_correct):
    assert build_answers([row]).correct.tolist() == [expected_correct]


def test_label_of_incorrect_answer_is_inferred_only_for_binary_outputs():
    binary = build_answers([{"score": 0.8, "correct": False}])
    multiclass = build_answers([{"probabilities": PROBABILITIES, "correct": False}])
    assert binary.steps[0].label.tolist() == [0]
    assert multiclass.steps[0].label.tolist() == [UNKNOWN_LABEL]


def test_multi_step_answer_has_product_confidence_and_last_prediction():
    answers = build_answers([build_two_step_row("cards", "lost")])
    assert (get_prediction(answers), answers.confidence[0]) == ("lost", pytest.approx(0.72))


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"label": "a"}, "probabilities"),
        ({"probabilities": PROBABILITIES, "confidence": 0.7, "label": "a"}, "confidence"),
        ({"probabilities": PROBABILITIES}, "label"),
        ({"probabilities": PROBABILITIES, "label": "b", "correct": True}, "correct"),
        ({"probabilities": PROBABILITIES, "label": True}, "label"),
        ({"probabilities": PROBABILITIES, "label": 1.5}, "label"),
        ({"probabilities": PROBABILITIES, "label": "a", "prediction": "c"}, "prediction"),
        ({"probabilities": PROBABILITIES, "label": "a", "id": "a\0"}, "id"),
        ({"probabilities": PROBABILITIES, "label": "a", "weight": 0}, "weight"),
        ({"probabilities": {"a\0": 1}, "label": "a"}, "probabilities"),
        ({"probabilities": {"": 1}, "label": "a"}, "probabilities"),
        ({"confidence": 0.7, "label": "a"}, "label"),
        (build_two_step_row("cards"), "label"),
        (build_two_step_row(None, "lost"), "label"),
        (build_two_step_row("cards", "lost", correct=False), "correct"),
        (build_two_step_row("cards", "lost", label="late"), "label"),
        ({"steps": [{"name": "a", "confidence": 1}] * 2, "correct": True}, "steps"),
        ({"steps": [{"name": "\0", "confidence": 1}], "correct": True}, "steps[0].name"),
    ],
)
def test_validation_error_reports_row_and_field(row, field):
    assert get_error_location(capture_error(build_answers, [row])) == (0, field)


@pytest.mark.parametrize(
    "mismatched_row", [{"confidence": 0.5}, {"score": 0.5}, build_two_step_row()]
)
def test_mixed_shapes_are_rejected_with_row_offset_by_first_row(mismatched_row):
    rows = [{"probabilities": PROBABILITIES}, {"logits": PROBABILITIES}, mismatched_row]
    error = capture_error(build_answers, rows, labelled=False, first_row=100)
    assert error.faults[0].row == 102
    assert "shape `probabilities`" in error.detail


def test_answer_must_match_explicit_shape():
    shape = get_answer_shape(decode_rows([build_two_step_row()])[0])
    assert shape == (("group", OutputKind.DISTRIBUTION), ("intent", OutputKind.DISTRIBUTION))
    error = capture_error(
        parse_answers, decode_rows([{"probabilities": PROBABILITIES}]), labelled=False, shape=shape
    )
    assert describe_shape(shape) in error.detail


@pytest.mark.parametrize(
    "logits", [[0.0] * 10_001, {"x" * 257: 0, "y": 0}], ids=["option_count", "name_length"]
)
def test_exceeding_option_limits_returns_413(logits):
    assert capture_error(build_answers, [{"logits": logits}], labelled=False).status == 413
