import numpy as np
import pytest

from tests.conftest import create_test_client
from tests.support.http import (
    DatasetClient,
    assert_problem_response,
    assert_success,
    extract_labels,
    get_problem_location,
    simulate_two_option_answers,
)

ANSWERS = simulate_two_option_answers(1500)
CORRECT_ANSWERS = simulate_two_option_answers(900, error_rate=0)


def upload_pool(dataset, answers, method="PUT", **query):
    return assert_success(dataset.request(method, "/pool", {"answers": answers}, **query))


def create_pool(dataset, answers, target_accuracy=0.9):
    dataset.update_settings(target_accuracy=target_accuracy)
    upload_pool(dataset, answers)


def list_item_ids(dataset, limit=20):
    return [item["id"] for item in dataset.get("/queue", limit=limit)["items"]]


def submit_labels(dataset, answers, answer_ids):
    dataset.submit_labels(extract_labels([row for row in answers if row["id"] in answer_ids]))


def label_queue(dataset, answers, batch_count, limit=20):
    """Return the queue's state after up to `batch_count` batches."""
    for _ in range(batch_count):
        if answer_ids := list_item_ids(dataset, limit):
            submit_labels(dataset, answers, answer_ids)
    return dataset.get("/queue", limit=0)


def test_skipped_undecidable_and_corrected_labels(dataset):
    create_pool(dataset, CORRECT_ANSWERS)
    assert dataset.get("/pool") == {"answers": 900, "labelled": 0, "options": ["a", "b"]}
    first_id, *other_ids = list_item_ids(dataset, 45)
    assert list_item_ids(dataset, 45) == [first_id, *other_ids]

    submit_labels(dataset, CORRECT_ANSWERS, other_ids)
    queue = dataset.get("/queue")
    assert (queue["coverage"], queue["skipped"], queue["items"][0]["id"]) == (0, 1, first_id)
    submit_labels(dataset, CORRECT_ANSWERS, [first_id])
    assert dataset.get("/queue")["coverage"] > 0.15
    dataset.submit_labels([{"id": first_id, "undecidable": True}])
    queue = dataset.get("/queue")
    assert (queue["coverage"], queue["skipped"], queue["labelled"]) == (0, 0, 45)

    queue = label_queue(dataset, CORRECT_ANSWERS, 15)
    assert (queue["status"], queue["coverage"], list_item_ids(dataset)) == ("done", 1, [])
    coverages = [point["coverage"] for point in queue["history"]]
    assert coverages == sorted(set(coverages))


def test_unrequested_correct_labels_certify_nothing(dataset):
    answers = simulate_two_option_answers(900, error_rate=0.5)
    create_pool(dataset, answers)
    correct_ids = {row["id"] for row in answers if row["probabilities"][row["label"]] > 0.5}
    submit_labels(dataset, answers, correct_ids)
    queue = dataset.get("/queue")
    assert (queue["labelled"], queue["coverage"]) == (len(correct_ids), 0)
    assert correct_ids.isdisjoint(item["id"] for item in queue["items"])


def test_changed_target_and_changed_pool_keep_the_labels(dataset):
    create_pool(dataset, CORRECT_ANSWERS[:600])
    coverage = label_queue(dataset, CORRECT_ANSWERS, 3)["coverage"]
    assert coverage > 0.2
    dataset.update_settings(target_accuracy=0.99)
    assert dataset.get("/queue", limit=0)["coverage"] == 0
    dataset.update_settings(target_accuracy=0.9)
    pending_ids = list_item_ids(dataset)

    stored = upload_pool(dataset, CORRECT_ANSWERS[500:], "POST")
    assert (stored["total"], stored["labelled"], stored["restarted"]) == (900, 60, False)
    queue = dataset.get("/queue")
    assert queue["coverage"] == pytest.approx(coverage, abs=0.06)
    assert [item["id"] for item in queue["items"]] == pending_ids
    assert not upload_pool(dataset, CORRECT_ANSWERS[::-1])["restarted"]
    assert dataset.get("/queue") == queue

    assert upload_pool(dataset, simulate_two_option_answers(300, seed=1))["restarted"]
    assert dataset.get("/queue")["coverage"] == 0


def test_queue_continues_after_a_restart(create_database):
    database_url = create_database()
    with create_test_client(database_url) as client:
        dataset = DatasetClient(client, "tickets")
        create_pool(dataset, ANSWERS)
        label_queue(dataset, ANSWERS, 2)
        expected = dataset.get("/queue")
    with create_test_client(database_url) as client:
        assert DatasetClient(client, "tickets").get("/queue") == expected


def test_fit_serves_the_certified_threshold_and_states_its_range(dataset):
    create_pool(dataset, CORRECT_ANSWERS)
    coverage = label_queue(dataset, CORRECT_ANSWERS, 1, limit=45)["coverage"]
    calibrator = dataset.fit()
    assert calibrator["threshold"]["coverage"] == coverage > 0
    assert calibrator["acting"]["coverage"] == pytest.approx(coverage)
    assert "labels_cover_range" in [warning["code"] for warning in calibrator["warnings"]]
    assert dataset.evaluate(CORRECT_ANSWERS)["coverage"] == pytest.approx(coverage, abs=0.04)
    response = dataset.request("GET", "/comparison", before="default", after="default")
    problem = assert_problem_response(response, 409, "nothing_to_compare")
    assert "chosen by its queue" in problem["detail"]


def test_comparison_weights_the_queue_labels(dataset):
    """The less confident half is always incorrect, and the queue rarely asks for it."""
    answers = [
        {"id": str(i), "confidence": value, "correct": value > 0.5}
        for i, value in enumerate(np.random.default_rng(0).random(3000).tolist())
    ]
    create_pool(dataset, answers)
    for _ in range(7):
        if answer_ids := list_item_ids(dataset, 50):
            labels = [{"id": i, "correct": answers[int(i)]["correct"]} for i in answer_ids]
            dataset.submit_labels(labels)
    calibrator = dataset.fit()
    side = dataset.get("/comparison", before="default", after="default")["after"]
    assert side["accuracy"] == pytest.approx(0.5, abs=0.2)
    assert side["coverage"] == calibrator["threshold"]["coverage"]


def test_learned_ranking_certifies_what_raw_confidence_cannot(dataset):
    """Every prediction of `a` is correct, and every prediction of `b` is incorrect."""
    answers = [row | {"label": "a"} for row in simulate_two_option_answers(2400)]
    for row in answers:
        row["probabilities"] = row["probabilities"] | {"c": 0}
    create_pool(dataset, answers, target_accuracy=0.8)
    coverage = label_queue(dataset, answers, 8, limit=50)["coverage"]
    calibrator, evaluation = dataset.fit(), dataset.evaluate(answers)
    assert (calibrator["method"], calibrator["threshold"]["coverage"]) == ("auto", coverage)
    assert calibrator["acting"]["coverage"] == pytest.approx(coverage)
    assert evaluation["coverage"] == pytest.approx(coverage, abs=0.03)
    assert coverage > 0.3


def test_label_column_of_a_pool_file_is_ignored(client, dataset):
    body = "id,prediction,confidence,label\nt1,a,0.9,a\nt2,b,0.8,\nt3,b,0.7,a\n"
    path = f"/v1/datasets/{dataset.name}/pool"
    stored = assert_success(client.put(path, content=body, headers={"content-type": "text/csv"}))
    assert (stored["total"], stored["labelled"]) == (3, 0)
    assert stored["columns"]["ignored"] == ["label"]


@pytest.mark.parametrize(
    ("row", "field"), [({}, "id"), ({"id": "t0"}, "id"), ({"id": "t1", "weight": 2}, "weight")]
)
def test_invalid_pool_is_rejected(dataset, row, field):
    dataset.update_settings()
    answers = [{"id": "t0", "confidence": 0.9}, {"confidence": 0.8} | row]
    assert get_problem_location(dataset.request("PUT", "/pool", {"answers": answers})) == (1, field)
    assert_problem_response(dataset.request("GET", "/queue"), 409, "no_pool")
