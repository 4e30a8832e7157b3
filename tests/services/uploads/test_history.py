import pytest

from tests.services.uploads.helpers import (
    count_stored_answers,
    expire_data,
    export_answers,
    list_uploads,
    record_audits,
    restore_upload,
)
from tests.support.http import assert_problem_response, assert_success, simulate_two_option_answers

FIRST, SECOND, THIRD = (simulate_two_option_answers(n, seed=n) for n in (30, 20, 10))


def fit_and_count(dataset, **fit_options):
    calibrator = dataset.fit(method="temperature", activate=False, **fit_options)
    return calibrator["answers"], calibrator["audits"]


def test_restore_brings_back_answers_and_audits(dataset):
    dataset.upload(FIRST)
    record_audits(dataset, 7, seed=1)
    result = dataset.upload(SECOND)
    assert (result["replaced"], result["audits_replaced"]) == (30, 7)
    assert (result["upload"], result["previous_upload"]) == (2, 1)
    assert fit_and_count(dataset) == (20, 0)
    restore_upload(dataset, 1)
    assert list_uploads(dataset) == [(1, 30, True), (2, 20, False)]
    assert export_answers(dataset) == FIRST
    assert export_answers(dataset, upload=2) == SECOND
    assert fit_and_count(dataset) == (37, 7)


def test_since_reaches_audits_that_precede_the_upload(dataset):
    dataset.upload(FIRST)
    record_audits(dataset, 7, seed=1)
    dataset.upload(SECOND)
    assert fit_and_count(dataset, since="2000-01-01") == (27, 7)


def test_repeated_upload_that_replaces_audits_can_be_undone(dataset):
    initial_row_count = count_stored_answers(dataset.client)
    dataset.upload(FIRST)
    record_audits(dataset, 7, seed=1)
    result = dataset.upload(FIRST)
    assert (result["upload"], result["previous_upload"], result["audits_replaced"]) == (2, 1, 7)
    assert dataset.upload(FIRST)["upload"] == dataset.upload(FIRST, activate=False)["upload"] == 2
    assert count_stored_answers(dataset.client) == initial_row_count + 30
    assert fit_and_count(dataset) == (30, 0)
    restore_upload(dataset, 1)
    assert fit_and_count(dataset) == (37, 7)
    restore_upload(dataset, 2)
    assert_success(dataset.request("DELETE", "/uploads/1"))
    assert count_stored_answers(dataset.client) == initial_row_count + 30
    assert export_answers(dataset) == FIRST


def test_addition_after_restore_extends_the_restored_upload(dataset):
    dataset.upload(FIRST)
    dataset.upload([FIRST[0] | {"label": "c"}, *SECOND], "POST")
    restore_upload(dataset, 1)
    assert dataset.upload(THIRD, "POST")["total"] == 40
    assert list_uploads(dataset) == [(1, 30, False), (2, 50, False), (3, 40, True)]
    assert export_answers(dataset) == FIRST + THIRD
    assert export_answers(dataset, upload=2) == [*FIRST[1:], FIRST[0] | {"label": "c"}, *SECOND]


def test_erased_ancestor_is_purged_only_with_its_last_descendant(dataset):
    initial_row_count = count_stored_answers(dataset.client)
    dataset.upload(FIRST)
    dataset.upload(SECOND, "POST")
    assert_success(dataset.request("DELETE", "/uploads/1"))
    assert count_stored_answers(dataset.client) == initial_row_count + 50
    assert list_uploads(dataset) == [(2, 50, True)]
    assert export_answers(dataset) == FIRST + SECOND
    assert_problem_response(dataset.request("POST", "/uploads/1/restore"), 404, "unknown_upload")
    assert_problem_response(dataset.request("DELETE", "/uploads/2"), 409, "upload_active")
    dataset.upload(THIRD)
    assert_success(dataset.request("DELETE", "/uploads/2"))
    assert count_stored_answers(dataset.client) == initial_row_count + 10
    assert dataset.upload(FIRST)["upload"] == 4


@pytest.mark.parametrize(
    ("restored_numbers", "expected_numbers"),
    [([], [4, 5, 6, 7, 8]), ([1], [1, 4, 5, 6, 7, 8]), ([2, 8], [2, 4, 5, 6, 7, 8])],
)
def test_uploads_expire_except_the_last_five(dataset, restored_numbers, expected_numbers):
    initial_row_count = count_stored_answers(dataset.client)
    dataset.update_settings(retention_days=2)
    for answer in FIRST[:8]:
        dataset.upload([answer])
    for number in restored_numbers:
        restore_upload(dataset, number)
    expire_data(dataset, elapsed_days=1.9)
    assert len(list_uploads(dataset)) == 8
    expire_data(dataset, elapsed_days=2.1)
    assert [number for number, *_ in list_uploads(dataset)] == expected_numbers
    assert count_stored_answers(dataset.client) == initial_row_count + len(expected_numbers)


def test_expiry_keeps_every_answer_of_a_chain_of_additions(dataset):
    for answer in FIRST[:8]:
        dataset.upload([answer], "POST")
    expire_data(dataset, elapsed_days=31)
    count_stored_answers(dataset.client)
    assert len(list_uploads(dataset)) == 5
    assert export_answers(dataset) == FIRST[:8]
