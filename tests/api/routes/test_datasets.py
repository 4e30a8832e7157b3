import pytest

from tests.support.http import (
    CONFIDENT_ANSWER,
    DatasetClient,
    assert_problem_response,
    assert_success,
    get_problem_location,
    simulate_two_option_answers,
)


def test_new_dataset_has_default_settings(dataset):
    created = dataset.update_settings()
    defaults = {"target_accuracy": 0.98, "assurance": 0.9, "options": None, "audit_rate": 0.05}
    assert created.items() >= (defaults | {"on_breach": "defer", "retention_days": 30}).items()
    assert created in assert_success(dataset.client.get("/v1/datasets"))["datasets"]


def test_update_preserves_omitted_settings(dataset):
    dataset.update_settings(target_accuracy=0.9, options=["a", 7])
    dataset.update_settings(assurance=0)
    settings = dataset.get()
    assert (settings["target_accuracy"], settings["assurance"]) == (0.9, 0)
    assert settings["options"] == ["a", "7"]
    assert dataset.update_settings(options=None)["options"] is None


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b'{"target_acuracy": 0.9}', "target_acuracy"),
        (b'{"target_accuracy": 98}', "target_accuracy"),
        (b'{"target_accuracy": NaN}', "target_accuracy"),
        (b'{"audit_rate": true}', "audit_rate"),
        (b'{"assurance": 1}', "assurance"),
        (b'{"assurance": null}', "assurance"),
        (b'{"options": ["a", "a"]}', "options"),
        (b'{"options": ["\\u0000"]}', "options.0"),
        (b"\xff", None),
    ],
)
def test_invalid_settings_are_rejected_and_create_no_dataset(dataset, body, field):
    assert get_problem_location(dataset.request("PUT", "", body)) == (None, field)
    assert_problem_response(dataset.request("GET"), 404, "unknown_dataset")


@pytest.mark.parametrize("name", ["a b", "-a", "a%00", "a%0A", "x" * 101])
def test_invalid_dataset_name_is_rejected(client, name):
    response = DatasetClient(client, name).request("PUT", "", {})
    assert get_problem_location(response) == (None, "name")


def test_recreated_dataset_is_empty(fitted_dataset):
    fitted_dataset.decide({"id": "t1", **CONFIDENT_ANSWER})
    assert_success(fitted_dataset.request("DELETE"))
    assert_problem_response(fitted_dataset.request("POST", "/decisions", CONFIDENT_ANSWER), 404)
    assert fitted_dataset.update_settings()["revisions"] == []
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["reason"] == "no_calibrator"
    assert (
        fitted_dataset.get("/decisions")["decisions"]
        == fitted_dataset.get("/calibrators")["calibrators"]
        == []
    )


def test_deleting_revision_keeps_other_revisions_and_version_counter(fitted_dataset):
    revision = "openai/gpt-4o 'v2' é"
    assert fitted_dataset.fit(simulate_two_option_answers(50), revision)["version"] == 2
    assert_success(fitted_dataset.request("DELETE", f"/revisions/{revision}"))
    revisions = fitted_dataset.get("/revisions")["revisions"]
    assert [view["revision"] for view in revisions] == ["default"]
    assert_problem_response(fitted_dataset.request("GET", "/calibrators/2"), 404)
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["decision"] == "act"
    assert fitted_dataset.fit()["version"] == 3
