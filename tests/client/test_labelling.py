import asyncio

import pytest

from calibrant import AsyncClient, Client, InvalidInputError
from tests.support.http import simulate_two_option_answers

POOL = simulate_two_option_answers(1000, error_rate=0)
LABELS = {answer["id"]: answer["label"] for answer in POOL}


def test_failed_function_loses_no_label(python_client, dataset_name):
    python_client.put_dataset(dataset_name, target_accuracy=0.85)
    python_client.replace_pool(dataset_name, POOL)
    called_ids = []

    def get_label(item):
        called_ids.append(item.id)
        if len(called_ids) == 14:
            raise TimeoutError
        return LABELS[item.id]

    with pytest.raises(TimeoutError):
        python_client.label_and_fit(dataset_name, get_label, budget=100)
    assert python_client.get_pool(dataset_name).labelled == 13
    calibrator = python_client.label_and_fit(dataset_name, get_label, budget=17)
    assert calibrator.answers == len(set(called_ids)) == len(called_ids) - 1 == 30
    assert calibrator.threshold.coverage == python_client.get_queue(dataset_name).coverage > 0


def test_coroutine_function_requires_the_async_client(server, dataset_name):
    async def get_label(item):
        return {"correct": item.prediction == LABELS[item.id]}

    async def label_pool():
        async with AsyncClient(server.url) as client:
            return await client.label_and_fit(dataset_name, get_label, budget=30)

    with Client(server.url) as client:
        client.put_dataset(dataset_name, target_accuracy=0.85)
        client.replace_pool(dataset_name, POOL)
        with pytest.raises(TypeError, match="AsyncClient"):
            client.label_and_fit(dataset_name, get_label, budget=1)
        with pytest.raises(InvalidInputError, match="returned None"):
            client.label_and_fit(dataset_name, lambda item: None, budget=1)
    assert asyncio.run(label_pool()).answers == 30


def test_error_in_a_split_file_names_its_line(python_client, fitted_name, tmp_path, monkeypatch):
    monkeypatch.setattr("calibrant.limits.MAX_LABELS_PER_REQUEST", 2)
    path = tmp_path / "labels.csv"
    path.write_text("id,label\nf1,a\nf2,\nf3,a\nf4,A\n")
    with pytest.raises(InvalidInputError) as raised:
        python_client.add_labels(fitted_name, path)
    assert (raised.value.row, raised.value.faults[0].line) == (3, 5)
