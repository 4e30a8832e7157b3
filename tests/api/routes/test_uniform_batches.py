"""A uniform batch, decoded as arrays, against the same batch through the general reader."""

import json

import numpy as np
import pytest

from calibrant.parsing.files.uniform_json import decode_uniform_answers
from tests.support.http import assert_success, get_problem_location, simulate_two_option_answers

ROW_COUNT = 1_000
SCORES = np.random.default_rng(0).beta(0.3, 0.3, ROW_COUNT).clip(1e-9, 1 - 1e-9).tolist()
MAPPINGS = [{"probabilities": {"a": score, "b": 1 - score}} for score in SCORES]


def post_to_both_readers(dataset, rows, **query):
    """Return the response, after checking that an ignored field in one row does not change it."""
    other_rows = [rows[0] | {"ignored": "text"}, *rows[1:]]
    assert decode_uniform_answers(json.dumps(rows).encode())
    assert decode_uniform_answers(json.dumps(other_rows).encode()) is None
    actual, expected = (
        dataset.request("POST", "/decisions/batch", body, **query) for body in (rows, other_rows)
    )
    assert (actual.status_code, actual.content) == (expected.status_code, expected.content)
    return actual


@pytest.mark.parametrize("detail", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        MAPPINGS,
        MAPPINGS * 12,
        [{"probabilities": [round(score, 1), round(1 - score, 1)]} for score in SCORES],
        [{"logprobs": {"b": np.log(score) - 1, "unknown": -1.0}} for score in SCORES],
        [{"logits": {"b": 9 * score, "a": 4}} for score in SCORES],
    ],
    ids=["mappings", "chunked", "tied-lists", "logprobs", "logits"],
)
def test_decisions_are_equal(fitted_dataset, rows, detail):
    fitted_dataset.update_settings(options=["a", "b"])
    assert_success(post_to_both_readers(fitted_dataset, rows, detail=detail))


def test_named_binary_options_are_equal(dataset):
    dataset.update_settings(options=["ham", "spam"], positive_option="spam", target_accuracy=0.8)
    dataset.fit([{"score": score, "label": score > 0.3} for score in SCORES], method="platt")
    response = post_to_both_readers(dataset, [{"score": score} for score in SCORES], detail=True)
    assert {decision["prediction"] for decision in response.json()["decisions"]} == {"ham", "spam"}


def test_segment_of_the_last_answer_is_read(dataset):
    dataset.update_settings(segment_field="language")
    response = dataset.request(
        "POST", "/decisions/batch", [*MAPPINGS, MAPPINGS[0] | {"language": ["en"]}]
    )
    assert get_problem_location(response) == (ROW_COUNT, "language")


@pytest.mark.parametrize(
    ("rows", "expected_row"),
    [
        ([*MAPPINGS, {"probabilities": {"a": 2, "b": 0}}], ROW_COUNT),
        ([*MAPPINGS * 12, {"probabilities": {"a": 0.9, "b": 0.9}}], 12 * ROW_COUNT),
        ([{"score": score} for score in SCORES], 0),
        ([{"logits": [score, 0, 0]} for score in SCORES], 0),
        ([{"logits": {"": score, "b": 0}} for score in SCORES], 0),
    ],
    ids=["range", "sum-in-a-later-chunk", "shape", "option-count", "option-name"],
)
def test_errors_are_equal(fitted_dataset, rows, expected_row):
    fitted_dataset.update_settings(options=["a", "b"])
    response = post_to_both_readers(fitted_dataset, rows)
    assert (response.status_code, response.json()["errors"][0]["row"]) == (422, expected_row)


def test_decisions_count_as_traffic_unless_in_a_dry_run(dataset):
    dataset.fit(simulate_two_option_answers(2000))
    decisions = dataset.decide_batch(MAPPINGS)
    dataset.decide_batch(MAPPINGS, dry_run=True)
    monitor = dataset.get("/monitor")
    assert monitor["decisions"] == ROW_COUNT
    assert monitor["acted"] == sum(decision["decision"] == "act" for decision in decisions) > 0
