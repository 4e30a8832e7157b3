import pytest

from calibrant.runtime.fit_request import FitRequest
from calibrant.services.fitting.pipeline import fit_and_store
from calibrant.storage import lookup
from calibrant.storage.database import Database
from tests.conftest import create_test_client
from tests.services.samples import decide_and_label, fit_temperature, stage_upload
from tests.support.http import DatasetClient, assert_success, simulate_two_option_answers

ANSWERS = simulate_two_option_answers(2000)


def get_state(dataset):
    active_uploads = [u["number"] for u in dataset.get("/uploads")["uploads"] if u["active"]]
    return dataset.get(), active_uploads


def test_growing_sample_never_lowers_coverage(fitted_dataset):
    coverages, codes = [fitted_dataset.get("/threshold")["coverage"]], set()
    for seed in range(1, 5):
        total = fitted_dataset.upload(simulate_two_option_answers(30, seed=seed), "POST")["total"]
        refit = fit_temperature(fitted_dataset)
        assert refit["answers"] == total
        codes.add(None if refit["active"] else refit["not_activated"]["code"])
        coverages.append(fitted_dataset.get("/threshold")["coverage"])
    assert coverages == sorted(coverages)
    assert codes - {None} == {"active_is_better"}


def test_audit_that_replaces_an_uploaded_answer_does_not_lower_coverage(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    before = fitted_dataset.get("/threshold")
    answers = simulate_two_option_answers(5, seed=1)
    decide_and_label(fitted_dataset, [answers[0] | {"id": ANSWERS[0]["id"]}, *answers[1:]])
    assert fit_temperature(fitted_dataset)["answers"] == 2004
    assert fitted_dataset.get("/threshold")["coverage"] >= before["coverage"]


def test_better_active_calibrator_stays_but_the_upload_and_settings_apply(fitted_dataset):
    number = stage_upload(fitted_dataset, simulate_two_option_answers(3, seed=1), "POST")
    refit = fit_temperature(fitted_dataset, upload=number, settings={"audit_rate": 0.5})
    assert refit["not_activated"]["code"] == "active_is_better"
    view, active_uploads = get_state(fitted_dataset)
    assert (view["audit_rate"], view["revisions"][0]["calibrator"]) == (0.5, 1)
    assert active_uploads == [number]


@pytest.mark.parametrize("source", ["new", "corrected"])
def test_labels_that_count_against_the_threshold_replace_it(fitted_dataset, source):
    before = fitted_dataset.get("/threshold")
    added = simulate_two_option_answers(300, seed=1, error_rate=0.2)
    if source == "corrected":
        added = [answer | {"label": "a"} for answer in ANSWERS[:100]] + added[:1]
    fitted_dataset.upload(added, "POST")
    refit = fit_temperature(fitted_dataset)
    assert refit["active"]
    assert (refit["threshold"]["coverage"] or 0) < before["coverage"]


def test_missed_min_coverage_changes_nothing(fitted_dataset):
    before = get_state(fitted_dataset)
    number = stage_upload(fitted_dataset, simulate_two_option_answers(1000, seed=1))
    options = {"upload": number, "settings": {"target_accuracy": 0.97}}
    rejected = fit_temperature(fitted_dataset, min_coverage=0.99, **options)
    assert rejected["not_activated"]["code"] == "below_min_coverage"
    assert get_state(fitted_dataset) == before

    coverage = rejected["threshold"]["coverage"]
    assert fit_temperature(fitted_dataset, min_coverage=coverage, **options)["active"]
    view, active_uploads = get_state(fitted_dataset)
    assert (view["target_accuracy"], active_uploads) == (0.97, [number])


def test_fit_that_ends_after_a_rollback_does_not_undo_it(create_database):
    database_url = create_database()
    with create_test_client(database_url) as client:
        dataset, database = DatasetClient(client, "tickets"), Database(database_url)
        fit_temperature(dataset, ANSWERS[:500])
        fit_temperature(dataset, ANSWERS[500:1000])
        request = FitRequest(method="temperature", upload=stage_upload(dataset, ANSWERS[1000:]))
        with database.begin_read() as connection:
            dataset_row = lookup.get_dataset(connection, "tickets")
            requested_revision = lookup.get_revision(connection, dataset_row, "default")
        assert_success(dataset.request("POST", "/calibrators/1/activate"))
        before = get_state(dataset)
        fit = fit_and_store(database, "tickets", "default", request, requested_revision)
        database.close()
        assert (fit.active, fit.not_activated.code) == (False, "superseded")
        assert get_state(dataset) == before
