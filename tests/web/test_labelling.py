import pytest

from tests.support.http import assert_problem_response, assert_success
from tests.web.scenarios import create_pool, create_unmonitored_dataset


@pytest.fixture
def claim_ids(client, dataset_name):
    def claim_ids_as(labeller_number, source="queue"):
        query = {"source": source, "labeller": f"{labeller_number:032x}"}
        response = client.post(f"/datasets/{dataset_name}/label/claims", params=query)
        return [item["id"] for item in assert_success(response)["items"]]

    return claim_ids_as


def test_labellers_get_consecutive_disjoint_items(dataset, claim_ids):
    create_pool(dataset)
    first_ids, second_ids, third_ids = map(claim_ids, range(3))
    queue_ids = [item["id"] for item in dataset.get("/queue", limit=16)["items"]]
    assert first_ids + second_ids + third_ids == queue_ids[:15]
    assert claim_ids(1) == second_ids
    dataset.submit_labels([{"id": first_ids[0], "correct": True}])
    assert claim_ids(0) == [*first_ids[1:], queue_ids[15]]


def test_expired_claim_passes_to_another_labeller(dataset, claim_ids, monkeypatch):
    create_pool(dataset)
    monkeypatch.setattr("calibrant.services.queue.claims.CLAIM_DURATION_SECONDS", -1)
    assert claim_ids(0) == claim_ids(1) != []


def test_audits_are_claimed_newest_first(dataset, claim_ids):
    create_unmonitored_dataset(dataset)
    expected_ids = [f"live-{index}" for index in range(299, 289, -1)]
    assert claim_ids(0, "audits") + claim_ids(1, "audits") == expected_ids


def test_claim_without_pool_is_a_conflict(client, dataset):
    dataset.update_settings(target_accuracy=0.9)
    url = f"/datasets/{dataset.name}/label/claims?source=queue&labeller={'0' * 32}"
    assert_problem_response(client.post(url), 409, "no_pool")
