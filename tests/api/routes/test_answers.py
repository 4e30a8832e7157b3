import pytest

from tests.services.uploads.helpers import export_answers
from tests.support.http import (
    assert_problem_response,
    assert_success,
    get_problem_location,
    simulate_two_option_answers,
)

JSON_LINES_HEADERS = {"content-type": "application/x-ndjson"}
VALID_ANSWER = b'{"id": "t0", "probabilities": {"a": 0.5}, "label": "a"}'


def get_upload_counts(result):
    return result["stored"], result["total"], result["replaced"]


def test_put_replaces_only_the_requested_revision(dataset):
    assert get_upload_counts(dataset.upload(simulate_two_option_answers(5))) == (5, 5, 0)
    dataset.upload(simulate_two_option_answers(4), revision="v2")
    assert get_upload_counts(dataset.upload(simulate_two_option_answers(3, seed=1))) == (3, 3, 5)
    assert export_answers(dataset) == simulate_two_option_answers(3, seed=1)
    assert export_answers(dataset, revision="v2") == simulate_two_option_answers(4)


def test_export_of_new_dataset_is_empty_and_unknown_revision_is_404(dataset):
    dataset.update_settings()
    assert dataset.request("GET", "/answers").content == b""
    dataset.upload(simulate_two_option_answers(1), revision="v2")
    assert_problem_response(dataset.request("GET", "/answers", revision="V2"), 404)


def test_post_appends_answers_idempotently(dataset):
    dataset.upload(simulate_two_option_answers(5))
    dataset.upload(simulate_two_option_answers(5), revision="v2")
    new_answers = [
        *simulate_two_option_answers(2, seed=1),
        simulate_two_option_answers(5)[0] | {"label": "c"},
    ]
    assert get_upload_counts(dataset.upload(new_answers, "POST")) == (3, 7, 1)
    assert get_upload_counts(dataset.upload(new_answers, "POST")) == (3, 7, 3)
    assert export_answers(dataset) == simulate_two_option_answers(5)[1:] + new_answers
    assert export_answers(dataset, revision="v2") == simulate_two_option_answers(5)


def test_post_requires_a_matching_answer_shape(dataset):
    dataset.upload(simulate_two_option_answers(5))
    body_of_other_kind = {"answers": [{"id": 1, "confidence": 0.9, "correct": True}]}
    response = dataset.request("POST", "/answers", body_of_other_kind)
    assert get_problem_location(response) == (0, "confidence")


def test_export_round_trips_and_omits_message_text(dataset):
    dataset.update_settings(options=["a", "b"])
    dataset.upload([{"id": 7, "logits": [1, 0], "label": "b", "weight": 2, "text": "private"}])
    dataset.update_settings(options=["b", "a"])
    assert export_answers(dataset) == [
        {"id": "7", "logits": {"a": 1, "b": 0}, "label": "b", "weight": 2}
    ]
    lines = dataset.request("GET", "/answers").content
    path = f"/v1/datasets/{dataset.name}/answers"
    assert_success(dataset.client.put(path, content=lines, headers=JSON_LINES_HEADERS))
    assert dataset.request("GET", "/answers").content == lines


@pytest.mark.parametrize(
    ("invalid_answer", "field"),
    [
        (b'{"probabilities": {"a": NaN}, "label": "a"}', "probabilities"),
        (b'{"probabilities": {"a": 1e999}, "label": "a"}', "probabilities"),
        (b'{"probabilities": {"a": null}, "label": "a"}', "probabilities"),
        (b'{"probabilities": {"a": true}, "label": "a"}', "probabilities"),
        (b'{"probabilities": {"a": 0.9, "b": 0.8}, "label": "a"}', "probabilities"),
        (b'{"probabilities": {"a": 0.9}}', "label"),
        (b'{"probabilities": {"a": 0.9}, "label": "a", "revision": "v2"}', "revision"),
        (b'{"probabilities": {"a": 0.9}, "label": "a", "id": "\\u0000"}', "id"),
        (VALID_ANSWER, "id"),
    ],
)
def test_invalid_row_is_located_and_nothing_is_stored(dataset, invalid_answer, field):
    body = b'{"answers": [%b, %b]}' % (VALID_ANSWER, invalid_answer)
    assert get_problem_location(dataset.request("PUT", "/answers", body)) == (1, field)
    assert_problem_response(dataset.request("GET"), 404)


def test_error_at_end_of_large_upload_keeps_existing_answers(dataset):
    dataset.upload(simulate_two_option_answers(5))
    answers = [
        *simulate_two_option_answers(12_000, seed=1),
        {"probabilities": {"a": 2}, "label": "a"},
    ]
    response = dataset.request("PUT", "/answers", {"answers": answers})
    assert get_problem_location(response) == (12_000, "probabilities")
    assert export_answers(dataset) == simulate_two_option_answers(5)


@pytest.mark.parametrize(
    "body", [{"answers": []}, {"answers": simulate_two_option_answers(1), "revision": "v2"}]
)
def test_empty_list_or_unknown_envelope_field_keeps_existing_answers(dataset, body):
    dataset.upload(simulate_two_option_answers(5))
    assert_problem_response(dataset.request("PUT", "/answers", body), 422)
    assert len(export_answers(dataset)) == 5
