import random

import pytest

from tests.services.samples import decide_and_label, fit_temperature, get_status
from tests.support.http import (
    CONFIDENT_ANSWER,
    assert_problem_response,
    assert_success,
    extract_labels,
    simulate_two_option_answers,
)


@pytest.fixture
def audited(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    return fitted_dataset


def test_labelled_deferrals_bootstrap_an_empty_dataset(dataset):
    dataset.update_settings()
    assert get_status(dataset) == "no_data"
    decisions = decide_and_label(dataset, simulate_two_option_answers(2000))
    assert {(d["reason"], d["audit"]) for d in decisions} == {("no_calibrator", True)}
    assert dataset.fit()["answers"] == 2000
    assert dataset.decide(CONFIDENT_ANSWER)["decision"] == "act"


def test_healthy_traffic_is_ok_and_the_next_fit_includes_its_audits(audited):
    assert get_status(audited) == "no_data"
    answers = simulate_two_option_answers(1000, seed=1)
    pairs = zip(decide_and_label(audited, answers), answers, strict=True)
    outcomes = [d["prediction"] == a["label"] for d, a in pairs if d["decision"] == "act"]
    monitor = audited.get("/monitor")
    assert (monitor["status"], monitor["response_rate"]) == ("ok", 1)
    assert (
        monitor["accuracy"] == monitor["history"][-1]["accuracy"] == sum(outcomes) / len(outcomes)
    )
    assert monitor["accuracy_interval"][0] < monitor["accuracy"] < monitor["accuracy_interval"][1]
    assert audited.fit()["answers"] == 3000


def test_audited_upload_counts_once_and_a_new_upload_excludes_earlier_audits(audited):
    decide_and_label(
        audited, simulate_two_option_answers(2000)[:300] + simulate_two_option_answers(100, seed=1)
    )
    assert audited.fit()["answers"] == 2100
    assert audited.fit(simulate_two_option_answers(40, seed=2))["answers"] == 40
    assert audited.get_record("1-0")["label"] is not None


def test_drift_is_detected_without_labels_after_a_long_history(fitted_dataset):
    healthy = [
        {"probabilities": answer["probabilities"]}
        for answer in simulate_two_option_answers(5000, seed=1)
    ]
    for _ in range(6):
        fitted_dataset.decide_batch(healthy)
    assert get_status(fitted_dataset) == "ok"
    fitted_dataset.decide_batch([CONFIDENT_ANSWER] * 500)
    monitor = fitted_dataset.get("/monitor")
    assert (monitor["status"], monitor["accuracy"]) == ("drift", None)
    assert fitted_dataset.decide(CONFIDENT_ANSWER)["decision"] == "act"


def test_warning_precedes_the_breach_that_stops_actions(audited):
    observed = []
    for seed in range(1, 200):
        decide_and_label(audited, simulate_two_option_answers(10, seed=seed, error_rate=0.1))
        observed.append((get_status(audited), audited.decide(CONFIDENT_ANSWER)["reason"]))
        if observed[-1][0] == "breached":
            break
    assert ("at_risk", "meets_threshold") in observed
    assert observed[-1] == ("breached", "breached")


def test_breach_persists_until_cleared_and_old_audits_cannot_retrigger_it(audited):
    answers = simulate_two_option_answers(600, seed=1, error_rate=0.2)
    audited.decide_batch(answers)
    audited.submit_labels(random.Random(0).sample(extract_labels(answers[:500]), 500))
    audited.update_settings(audit_rate=0)
    assert_success(audited.request("POST", "/calibrators/1/activate"))
    decision = audited.decide({"id": "t", **CONFIDENT_ANSWER})
    assert (decision["reason"], decision["audit"]) == ("breached", True)
    metric = f'calibrant_breached{{dataset="{audited.name}",revision="default"}} 1.0'
    assert metric in audited.client.get("/metrics").text

    audited.update_settings(on_breach="warn")
    assert (audited.decide(CONFIDENT_ANSWER)["decision"], get_status(audited)) == (
        "act",
        "breached",
    )
    audited.update_settings(on_breach="defer")
    assert_success(audited.request("DELETE", "/breach"))
    audited.submit_labels(extract_labels(answers[500:]))
    assert (audited.decide(CONFIDENT_ANSWER)["decision"], get_status(audited)) == ("act", "ok")


def test_refit_after_a_breach_excludes_earlier_answers(audited):
    decide_and_label(audited, simulate_two_option_answers(1000, seed=1))
    decide_and_label(audited, simulate_two_option_answers(1000, seed=2, error_rate=0.1))
    refit = audited.fit(since="2000-01-01")
    assert 500 < refit["answers"] == refit["audits"] < 1000
    assert refit["threshold"]["status"] != "ok"
    assert "answers_before_breach" in [warning["code"] for warning in refit["warnings"]]


def test_actions_at_a_lower_query_target_are_not_monitored(audited):
    uncertain_answer = {"probabilities": {"a": 0.56, "b": 0.44}}
    answers = [{"id": index, "label": "ab"[index % 2], **uncertain_answer} for index in range(300)]
    decisions = decide_and_label(audited, answers, target_accuracy=0.6)
    assert {decision["decision"] for decision in decisions} == {"act"}
    assert get_status(audited) not in ("at_risk", "breached")


@pytest.mark.parametrize("labelling_pattern", ["deferred", "complaints", "both"])
def test_selective_labelling_biases_neither_monitor_nor_threshold(
    fitted_dataset, labelling_pattern
):
    fitted_dataset.update_settings(audit_rate=0.5)
    before, answers = fitted_dataset.get("/threshold"), simulate_two_option_answers(6000, seed=1)
    selected = [
        answer
        for answer, decision in zip(answers, fitted_dataset.decide_batch(answers), strict=True)
        if (labelling_pattern != "complaints" and decision["decision"] == "defer")
        or (labelling_pattern != "deferred" and decision["prediction"] != answer["label"])
    ]
    fitted_dataset.submit_labels(extract_labels(selected))
    monitor = fitted_dataset.get("/monitor")
    assert (monitor["status"], monitor["accuracy"]) == ("unmonitored", None)
    assert monitor["response_rate_acted"] < 0.05
    refit = fitted_dataset.fit(method="temperature")
    assert refit["threshold"] == before | {"calibrator": 2}
    assert "audits_left_out" in [warning["code"] for warning in refit["warnings"]]


def test_labels_outside_the_audit_sample_are_not_used(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=0)
    decide_and_label(fitted_dataset, simulate_two_option_answers(500, seed=1, error_rate=0.5))
    assert (get_status(fitted_dataset), fitted_dataset.fit()["answers"]) == ("ok", 2000)
    assert_problem_response(fitted_dataset.request("GET", "/monitor", revision="nowhere"), 404)


def test_replayed_answers_stay_excluded_after_a_breach(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=0.1)
    healthy = simulate_two_option_answers(2000, seed=1)
    decide_and_label(fitted_dataset, healthy)
    decide_and_label(fitted_dataset, simulate_two_option_answers(2000, seed=2, error_rate=0.25))
    before = fitted_dataset.fit(method="temperature", activate=False)
    replayed = fitted_dataset.decide_batch(healthy)
    assert {(d["recorded"], d["audit"]) for d in replayed} == {(True, True)}
    assert fitted_dataset.fit(method="temperature")["parameters"] == before["parameters"]


def test_replay_does_not_reorder_audits_by_label_state(audited):
    answers = simulate_two_option_answers(4000, seed=1, error_rate=0.016)
    pairs = zip(answers, audited.decide_batch(answers), strict=True)
    *complaints, last = [
        a for a, d in pairs if d["prediction"] != a["label"] and d["confidence"] > d["threshold"]
    ]
    audited.submit_labels(extract_labels(complaints))
    audited.decide_batch(answers, target_accuracy=0.9)
    audited.submit_labels(extract_labels([last]))
    assert (get_status(audited), audited.get("/monitor")["accuracy"]) == ("unmonitored", None)
    assert audited.fit(method="temperature")["audits"] == 0


def test_late_labels_breach_only_refits_on_the_same_upload(audited):
    changed = simulate_two_option_answers(500, seed=1, error_rate=0.2)
    audited.decide_batch(changed)
    audited.fit(method="platt")
    audited.fit(simulate_two_option_answers(2000, seed=2), method="temperature", activate=False)
    audited.submit_labels(extract_labels(changed))
    assert [c["breached"] for c in audited.get("/calibrators")["calibrators"]] == [
        True,
        True,
        False,
    ]
    assert audited.decide(CONFIDENT_ANSWER)["reason"] == "breached"


def test_frequent_refits_do_not_reset_the_detector(audited):
    audited.fit(simulate_two_option_answers(8000), method="platt")
    for seed in range(1, 12):
        decide_and_label(audited, simulate_two_option_answers(30, seed=seed, error_rate=0.15))
        if get_status(audited) == "breached":
            break
        audited.fit(method="platt")
    assert seed > 1
    assert get_status(audited) == "breached"


def test_low_response_rate_warns_without_an_accuracy_estimate(audited):
    answers = simulate_two_option_answers(3000, seed=1, error_rate=0.07)
    audited.decide_batch(answers)
    audited.submit_labels(extract_labels(answers[::5]))
    monitor = audited.get("/monitor")
    assert (monitor["status"], monitor["accuracy"]) == ("at_risk", None)
    assert "audited actions have a label" in monitor["message"]


def test_upload_supersedes_an_audit_and_audit_weights_are_ignored(audited):
    answers = simulate_two_option_answers(200, seed=1)
    decide_and_label(audited, [answer | {"weight": 1e6} for answer in answers])
    audited.upload([answer | {"label": "b"} for answer in answers[:150]], "POST")
    refit = audited.fit(method="temperature")
    assert (refit["answers"], refit["audits"]) == (2200, 50)
    assert "ids_counted_once" in [warning["code"] for warning in refit["warnings"]]
    raw = refit["report"]["raw"]
    assert raw["accuracy"] == pytest.approx(1 - raw["errors"] / raw["answers"])


def test_refit_without_a_threshold_is_not_acting(audited):
    errors = [{"id": i, "label": "b", **CONFIDENT_ANSWER} for i in range(8)]
    audited.decide_batch(errors + (later := simulate_two_option_answers(40, 1, error_rate=0)))
    audited.submit_labels(extract_labels(errors + later))
    refit = fit_temperature(audited)
    monitor = audited.get("/monitor")
    assert (monitor["status"], monitor["threshold"]) == ("not_acting", None)
    assert monitor["labels_needed"] == refit["threshold"]["answers_needed"] - refit["answers"] > 0


def test_half_labelled_audits_are_unmonitored_until_the_rest_are_labelled(audited):
    audited.decide_batch(answers := simulate_two_option_answers(600, seed=1))
    audited.submit_labels(extract_labels(answers[::2]))
    assert get_status(audited) == "unmonitored"
    audited.submit_labels(extract_labels(answers))
    assert get_status(audited) == "ok"


def test_undecidable_labels_count_as_errors(audited):
    audited.decide_batch([{"id": index, **CONFIDENT_ANSWER} for index in range(10)])
    audited.submit_labels([{"id": index, "undecidable": True} for index in range(10)])
    assert get_status(audited) == "breached"


def test_drift_does_not_hide_unlabelled_audits(audited):
    audited.decide_batch([{"id": index, **CONFIDENT_ANSWER} for index in range(100)])
    monitor = audited.get("/monitor")
    assert (monitor["status"], monitor["monitored"]) == ("drift", False)
    audited.submit_labels([{"id": index, "label": "a"} for index in range(0, 100, 2)])
    assert get_status(audited) == "unmonitored"
