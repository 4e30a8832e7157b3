import json

import pytest

from calibrant import fit_calibrator
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer
from tests.parsing.vendors.responses import build_openai_row
from tests.services.decisions.test_micro_batcher import decide_concurrently
from tests.support.http import (
    assert_problem_response,
    get_problem_location,
    simulate_two_option_answers,
)

REFUSAL = {"format": "openai", "response": {"choices": [{"message": {"refusal": "No."}}]}}
READABLE = build_openai_row({"a": 0.9999, "b": 0.0001})
OPTIONS = ["a", "b"]


@pytest.fixture
def dataset_with_options(fitted_dataset):
    fitted_dataset.update_settings(options=OPTIONS, audit_rate=1)
    return fitted_dataset


def send_json_lines(dataset, method, path, lines):
    return dataset.client.request(
        method,
        f"/v1/datasets/{dataset.name}{path}",
        content="\n".join(map(json.dumps, lines)),
        headers={"Content-Type": "application/x-ndjson"},
    )


def test_unreadable_row_is_deferred_alone_and_not_recorded(dataset_with_options):
    dataset = dataset_with_options
    rows = [REFUSAL | {"id": 1}, READABLE | {"id": 2}, REFUSAL]
    first, second, third = dataset.decide_batch(rows)
    assert first == dataset.decide(rows[0]) == third | {"id": "1"}
    assert (first["decision"], first["reason"]) == ("defer", "unreadable_response")
    assert (first["recorded"], first["audit"], first["prediction"]) == (False, False, None)
    assert "refused" in first["cause"]
    assert second == dataset.decide(rows[1])
    assert [record["id"] for record in dataset.get("/decisions")["decisions"]] == ["2"]

    queued_rows = [decode_json(json.dumps(row), Answer) for row in rows]
    reasons = [decision.reason for decision in decide_concurrently(dataset, queued_rows)]
    assert reasons == ["unreadable_response", "meets_threshold", "unreadable_response"]


@pytest.mark.parametrize(
    ("invalid_row", "field"),
    [
        ({"probabilities": {"a": 2}}, "probabilities"),
        ({"format": "openai", "response": {"choices": [{"text": "a"}]}}, "response"),
    ],
)
def test_invalid_row_after_an_unreadable_one_keeps_its_index(
    dataset_with_options, invalid_row, field
):
    body = {"answers": [REFUSAL, READABLE, invalid_row]}
    response = dataset_with_options.request("POST", "/decisions/batch", body)
    assert get_problem_location(response) == (2, field)


def test_batch_output_file_is_decided_by_custom_id(dataset_with_options):
    responses = {
        "t1": {"status_code": 200, "body": READABLE["response"]},
        "t2": {"status_code": 500, "body": {"error": {"message": "Try again."}}},
        "t3": None,
    }
    lines = [
        {"id": f"batch_req_{custom_id}", "custom_id": custom_id, "response": response}
        for custom_id, response in responses.items()
    ]
    response = send_json_lines(dataset_with_options, "POST", "/decisions/batch", lines)
    assert [(row["id"], row["reason"]) for row in response.json()["decisions"]] == [
        ("t1", "meets_threshold"),
        ("t2", "unreadable_response"),
        ("t3", "unreadable_response"),
    ]


def test_upload_lists_the_first_ten_unreadable_rows(dataset_with_options):
    lines = [row | {"label": "a"} for row in [READABLE, REFUSAL] * 12]
    response = send_json_lines(dataset_with_options, "PUT", "/answers", lines)
    problem = assert_problem_response(response, 422)
    assert [error["line"] for error in problem["errors"]] == list(range(2, 22, 2))
    assert "refused" in problem["detail"]


def test_local_calibrator_defers_unreadable_rows():
    answers = simulate_two_option_answers(100)
    calibrator = fit_calibrator(answers, options=OPTIONS, method="temperature")
    decisions = calibrator.decide_batch([REFUSAL, READABLE], detail=True)
    assert decisions[0] == calibrator.decide(REFUSAL)
    assert decisions[0].reason == "unreadable_response"
    assert decisions[1] == calibrator.decide(READABLE, detail=True)
