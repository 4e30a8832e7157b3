from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.services.uploads.helpers import (
    count_stored_answers,
    export_answers,
    list_uploads,
    remove_ids,
    restore_upload,
)
from tests.support.http import simulate_two_option_answers

FIRST, SECOND, THIRD = (simulate_two_option_answers(n, seed=n) for n in (30, 20, 10))

with_and_without_ids = pytest.mark.parametrize("prepare", [list, remove_ids])


def add_answers(dataset, answers):
    result = dataset.upload(answers, "POST")
    return result["added"], result["replaced"], result["total"]


def test_identical_content_is_stored_once(dataset):
    initial_row_count = count_stored_answers(dataset.client)
    numbers = [dataset.upload(answers)["upload"] for answers in (FIRST, FIRST, SECOND, FIRST)]
    assert numbers == [1, 1, 2, 1]
    assert list_uploads(dataset) == [(1, 30, True), (2, 20, False)]
    assert count_stored_answers(dataset.client) == initial_row_count + 50


@pytest.mark.parametrize("method", ["PUT", "POST"])
def test_inactive_upload_leaves_the_answers_unchanged(dataset, method):
    dataset.upload(FIRST)
    result = dataset.upload(SECOND, method, activate=False)
    assert (result["upload"], result["active"]) == (2, False)
    assert export_answers(dataset) == FIRST
    restore_upload(dataset, 2)
    assert export_answers(dataset) == (SECOND if method == "PUT" else FIRST + SECOND)


@with_and_without_ids
def test_retried_addition_adds_nothing(dataset, prepare):
    first, second = prepare(FIRST), prepare(SECOND)
    assert add_answers(dataset, first) == (30, 0, 30)
    assert add_answers(dataset, first) == (0, 30, 30)
    assert add_answers(dataset, second) == (20, 0, 50)
    assert add_answers(dataset, second) == (0, 20, 50)
    assert len(list_uploads(dataset)) == 2
    assert add_answers(dataset, first) == (0, 30, 50)
    assert len(export_answers(dataset)) == 50


@with_and_without_ids
def test_undone_addition_can_be_repeated(dataset, prepare):
    dataset.upload(FIRST)
    add_answers(dataset, prepare(SECOND))
    restore_upload(dataset, 1)
    assert add_answers(dataset, prepare(SECOND)) == (20, 0, 50)
    assert list_uploads(dataset) == [(1, 30, False), (2, 50, True)]


def test_latest_label_of_an_id_wins(dataset):
    dataset.upload(FIRST)
    for label in "cdc":
        assert add_answers(dataset, [FIRST[0] | {"label": label}]) == (0, 1, 30)
        assert export_answers(dataset) == [*FIRST[1:], FIRST[0] | {"label": label}]
    dataset.upload(FIRST)
    assert export_answers(dataset) == FIRST
    restore_upload(dataset, 3)
    assert export_answers(dataset)[-1]["label"] == "d"


@with_and_without_ids
def test_concurrent_additions_and_their_retries_count_once(dataset, prepare):
    bodies = [prepare(answers) for answers in (FIRST, SECOND, THIRD)] * 2
    with ThreadPoolExecutor(len(bodies)) as pool:
        results = list(pool.map(lambda body: dataset.upload(body, "POST"), bodies))
    assert sum(result["added"] for result in results) == 60
    exported = export_answers(dataset)
    assert len(exported) == 60
    assert all(answer in exported for body in bodies for answer in body)
    assert dataset.fit(method="temperature")["answers"] == 60
