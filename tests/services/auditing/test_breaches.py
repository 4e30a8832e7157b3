from datetime import UTC, datetime

import pytest

from tests.services.samples import (
    assign_new_ids,
    cause_breach,
    decide_and_label,
    fit_temperature,
    get_status,
    stage_upload,
)
from tests.support.http import CONFIDENT_ANSWER, assert_success, simulate_two_option_answers

ANSWERS = simulate_two_option_answers(2000)
REPEATED_FILES = {
    "same": ANSWERS,
    "reordered": ANSWERS[::-1],
    "new ids": assign_new_ids(ANSWERS),
    "trimmed": ANSWERS[:1500],
    "extended": ANSWERS + simulate_two_option_answers(500, seed=50),
}


@pytest.fixture
def audited(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    return fitted_dataset


def clear_breach(dataset):
    assert_success(dataset.request("DELETE", "/breach"))


def report_errors(dataset, start, count):
    """At the default target, five consecutive errors give `at_risk`, and seven a breach."""
    ids = range(start, start + count)
    decide_and_label(dataset, [{"id": f"e{i}", "label": "b", **CONFIDENT_ANSWER} for i in ids])


def test_repeated_file_keeps_a_breach_and_a_fresh_sample_ends_it(audited):
    cause_breach(audited)
    for name, answers in REPEATED_FILES.items():
        staged = fit_temperature(audited, upload=stage_upload(audited, answers))
        for refit in (staged, fit_temperature(audited, answers)):
            assert refit["breached"], name
            assert refit["not_activated"]["code"] == "sample_breached"
    assert audited.decide(CONFIDENT_ANSWER)["reason"] == "breached"
    assert fit_temperature(audited, simulate_two_option_answers(2000, seed=2))["active"]
    assert audited.decide(CONFIDENT_ANSWER)["decision"] == "act"


@pytest.mark.parametrize("name", [*REPEATED_FILES, "fresh"])
def test_only_a_fresh_sample_restarts_the_detector(audited, name):
    report_errors(audited, 0, 5)
    assert get_status(audited) == "at_risk"
    answers = REPEATED_FILES.get(name) or simulate_two_option_answers(2000, seed=2)
    version = fit_temperature(audited, answers)["version"]
    assert_success(audited.request("POST", f"/calibrators/{version}/activate"))
    report_errors(audited, 5, 5)
    assert get_status(audited) == ("at_risk" if name == "fresh" else "breached")


def test_moving_since_does_not_restart_the_detector(dataset):
    dataset.update_settings(audit_rate=1)
    decide_and_label(dataset, ANSWERS[:100])
    since = datetime.now(UTC).isoformat()
    decide_and_label(dataset, ANSWERS[100:])
    fit_temperature(dataset)
    dataset.decide_batch(errors := [{"id": i, "label": "b", **CONFIDENT_ANSWER} for i in range(4)])
    assert fit_temperature(dataset, since=since)["active"]
    dataset.submit_labels([{"id": error["id"], "label": "b"} for error in errors])
    report_errors(dataset, 0, 4)
    assert get_status(dataset) == "breached"


def test_repeated_file_does_not_discard_the_audits_since_a_breach(audited):
    cause_breach(audited)
    decide_and_label(audited, simulate_two_option_answers(300, seed=2))
    audit_count = fit_temperature(audited)["audits"]
    audited.upload(ANSWERS)
    decide_and_label(audited, simulate_two_option_answers(20, seed=3))
    refit = fit_temperature(audited)
    assert (refit["answers"], refit["breached"]) == (audit_count + 20, False)


def test_clearing_restores_earlier_answers_and_excludes_each_incident(audited):
    healthy_count = 0
    for seed in (1, 2):
        decide_and_label(audited, simulate_two_option_answers(400, seed=seed))
        healthy_count += 400
        cause_breach(audited, seed=10 + seed)
        clear_breach(audited)
        monitor = audited.get("/monitor")
        assert (monitor["status"], monitor["accuracy"] > 0.97) == ("ok", True)
        side = audited.get("/comparison", before="default", after="default")["before"]
        refit = fit_temperature(audited, since="2000-01-01")
        assert (refit["answers"] - refit["audits"], refit["breached"]) == (2000, False)
        # The change point is estimated, and errs early.
        assert healthy_count - 60 * seed < refit["audits"] <= healthy_count
        assert (side["answers"], side["breached"]) == (refit["answers"], False)


def test_breach_can_be_cleared_after_a_refit_by_activating_its_calibrator(audited):
    cause_breach(audited)
    assert fit_temperature(audited)["answers"] < 100
    assert_success(audited.request("POST", "/calibrators/1/activate"))
    clear_breach(audited)
    assert get_status(audited) == "ok"
    assert fit_temperature(audited)["answers"] == 2000
    assert audited.decide(CONFIDENT_ANSWER)["decision"] == "act"
