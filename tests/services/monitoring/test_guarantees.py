"""Each guarantee's alarm, through HTTP."""

import numpy as np
import pytest

from tests.services.samples import decide_and_label, fit_temperature, get_status
from tests.support.http import (
    CONFIDENT_ANSWER,
    assert_problem_response,
    assert_success,
    extract_labels,
    simulate_two_option_answers,
)

GROUPS = {"risky": {"options": ["a"], "target_accuracy": 0.98}}


def simulate_detector_answers(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.random(count) < 0.02
    margins = rng.normal(np.where(labels, -1.0, -4.0))
    return [
        {"id": f"{seed}-{index}", "margin": margin, "label": int(label)}
        for index, (margin, label) in enumerate(zip(margins.tolist(), labels, strict=True))
    ]


def build_dead_answers(positive_count):
    """Return cleared answers of which every fiftieth is positive."""
    return [
        {"id": f"dead-{index}", "margin": -7.0, "label": int(index % 50 == 49)}
        for index in range(50 * positive_count)
    ]


def build_group_answers(count, error_period, prefix="g"):
    """Return confident predictions of `a`, of which every `error_period`th is incorrect."""
    return [
        {"id": f"{prefix}{i}", "label": "a" if i % error_period else "b", **CONFIDENT_ANSWER}
        for i in range(count)
    ]


def get_guarantees(dataset):
    return {(g["kind"], g["group"]): g for g in dataset.get("/monitor")["guarantees"]}


@pytest.fixture
def detector(dataset):
    dataset.update_settings(audit_rate=1)
    dataset.fit(simulate_detector_answers(3000, seed=0), method="platt")
    return dataset


@pytest.fixture
def grouped(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1, target_accuracy=0.8, groups=GROUPS)
    return fitted_dataset


def test_dead_detector_breaches_the_default_recall(detector):
    decide_and_label(detector, simulate_detector_answers(1000, seed=1))
    recall = get_guarantees(detector)["recall", None]
    assert (recall["status"], recall["audits"], recall["labelled"]) == ("ok", 1000, 1000)
    assert recall["estimate"] == 1 - recall["errors"] / recall["sample_size"] > 0.8

    decide_and_label(detector, build_dead_answers(9))
    detector.update_settings(min_recall=0)
    monitor = detector.get("/monitor")
    assert (monitor["status"], monitor["breach"]["target"]) == ("breached", 0.9)
    assert "90% recall of '1'" in monitor["message"]
    assert detector.get()["revisions"][0]["breach"] == monitor["breach"]
    assert detector.decide({"margin": -7.0})["reason"] == "breached"


@pytest.mark.parametrize("pattern", ["complaints", "actions"])
def test_selective_labels_leave_recall_unmonitored(detector, pattern):
    answers = simulate_detector_answers(3000, seed=1)
    for answer, dead in zip(answers[::200], build_dead_answers(15)[49::50], strict=True):
        answer.update(dead)  # 15 misses, which would breach if no other positive counted
    pairs = zip(answers, detector.decide_batch(answers), strict=True)
    acted = [(answer, d["prediction"]) for answer, d in pairs if d["decision"] == "act"]
    selected = [
        a for a, prediction in acted if pattern == "actions" or prediction != str(a["label"])
    ]
    detector.submit_labels(extract_labels(selected))
    recall = get_guarantees(detector)["recall", None]
    assert (recall["status"], recall["estimate"]) == ("unmonitored", None)
    assert (recall["errors"] >= 15, get_status(detector)) == (True, "unmonitored")


def test_late_labels_on_deferred_negatives_complete_a_recall_breach(detector):
    misses = build_dead_answers(12)
    deferred = [{"id": f"d{index}", "margin": -2.0, "label": 0} for index in range(240)]
    answers = [a for i in range(12) for a in misses[50 * i :][:50] + deferred[20 * i :][:20]]
    decisions = detector.decide_batch(answers)
    assert {d["decision"] for d in decisions if d["id"] in ("d0", "d239")} == {"defer"}
    detector.submit_labels(extract_labels(misses))
    assert get_status(detector) == "unmonitored"
    detector.submit_labels(extract_labels(deferred))
    assert detector.get("/monitor")["breach"]["kind"] == "recall"


def test_withdrawn_or_raised_recall_ignores_earlier_audits(detector):
    detector.update_settings(min_recall=0.7)
    detector.decide_batch(answers := build_dead_answers(20))
    for min_recall, half in ((0.9, answers[:500]), (0, answers[500:])):
        detector.update_settings(min_recall=min_recall)
        detector.submit_labels(extract_labels(half))
        assert detector.get("/monitor")["breach"] is None


def test_each_group_is_judged_at_its_own_target(grouped):
    rest_answer = {"probabilities": {"a": 0.001, "b": 0.999}}
    rest = [{"id": i, "label": "b" if i % 8 else "a", **rest_answer} for i in range(400)]
    decide_and_label(grouped, rest)
    assert get_guarantees(grouped)["accuracy", "rest"]["status"] == "ok"

    decide_and_label(grouped, build_group_answers(400, error_period=8))
    grouped.update_settings(groups={"risky": GROUPS["risky"] | {"target_accuracy": 0.85}})
    risky, rest = get_guarantees(grouped).values()
    assert (risky["status"], risky["target"], rest["status"]) == ("breached", 0.85, "ok")
    assert (risky["audits"], risky["errors"], risky["estimate"]) == (400, 50, 0.875)
    assert grouped.get("/monitor")["breach"]["description"] == "98% accuracy in group 'risky'"


def test_new_group_does_not_judge_earlier_audits(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1, target_accuracy=0.8)
    fitted_dataset.decide_batch(earlier := build_group_answers(400, error_period=8))
    fitted_dataset.update_settings(groups=GROUPS)
    fitted_dataset.submit_labels(extract_labels(earlier))
    decide_and_label(fitted_dataset, build_group_answers(50, error_period=50, prefix="later"))
    risky = get_guarantees(fitted_dataset)["accuracy", "risky"]
    assert (risky["status"], risky["audits"], risky["errors"]) == ("ok", 50, 1)


def test_corrected_labels_withdraw_a_warning(grouped):
    decide_and_label(grouped, answers := build_group_answers(5, error_period=1))
    assert "At risk: 98% accuracy in group 'risky'" in grouped.get("/monitor")["message"]
    grouped.submit_labels([{"id": answer["id"], "label": "a"} for answer in answers])
    monitor = grouped.get("/monitor")
    assert (monitor["status"], monitor["history"][-1]["accuracy"]) == ("ok", 1)


@pytest.mark.parametrize(("fallback_accuracy", "status"), [(1, "ok"), (0.96, "breached")])
def test_overall_accuracy_counts_deferrals_at_the_fallback(
    fitted_dataset, fallback_accuracy, status
):
    fitted_dataset.update_settings(
        audit_rate=1,
        target_accuracy=0.95,
        objective="overall_accuracy",
        fallback_accuracy=fallback_accuracy,
        never_act=["b"],
    )
    actions = build_group_answers(400, error_period=4)
    deferrals = [{"id": i, "probabilities": {"a": 0.1, "b": 0.9}} for i in range(1600)]
    fitted_dataset.decide_batch(
        [answer for i in range(400) for answer in (actions[i], *deferrals[4 * i :][:4])]
    )
    fitted_dataset.submit_labels(extract_labels(actions))
    overall = get_guarantees(fitted_dataset)["overall_accuracy", None]
    assert overall["estimate"] == pytest.approx(0.2 * 0.75 + 0.8 * fallback_accuracy)
    assert overall["interval"][0] < overall["estimate"] < overall["interval"][1]
    assert (overall["status"], overall["audits"], overall["errors"]) == (status, 2000, 100)
    if status == "breached":
        assert_problem_response(fitted_dataset.request("DELETE", "/labels", id="g0"), 409)


def test_plain_breach_keeps_its_target_and_counts_no_deferral_as_an_action(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    decide_and_label(fitted_dataset, build_group_answers(10, error_period=1))
    fitted_dataset.update_settings(target_accuracy=0.9)
    decide_and_label(fitted_dataset, build_group_answers(40, error_period=40, prefix="deferred"))
    monitor = fitted_dataset.get("/monitor")
    assert "the target of 98% accuracy was missed" in monitor["message"]
    assert (monitor["audited_actions"], monitor["audits"], monitor["accuracy"]) == (10, 50, 0)
    assert_success(fitted_dataset.request("DELETE", "/breach"))
    assert fitted_dataset.get("/monitor")["breach"] is None


def test_message_reports_an_estimate_below_the_target(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1, target_accuracy=0.8)
    decide_and_label(fitted_dataset, build_group_answers(17, error_period=3))
    monitor = fitted_dataset.get("/monitor")
    assert monitor["status"] == "ok"
    assert monitor["message"].startswith("Recent audits give 64.7%, which is below the target")


def test_message_explains_an_alarm_beside_an_estimate_above_the_target(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    decide_and_label(fitted_dataset, build_group_answers(600, error_period=600, prefix="healthy"))
    decide_and_label(fitted_dataset, build_group_answers(7, error_period=1))
    assert "98.7% averages all recent audits" in fitted_dataset.get("/monitor")["message"]


def test_counts_cover_the_lifetime_and_the_active_calibrator(fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1)
    decide_and_label(fitted_dataset, answers := simulate_two_option_answers(100, seed=1))
    fit_temperature(fitted_dataset, simulate_two_option_answers(2000, seed=2))
    monitor = fitted_dataset.get("/monitor")
    assert (monitor["decisions"], monitor["active"]["decisions"]) == (100, 0)
    assert "since its activation" in monitor["message"]

    replacements = [{"id": answer["id"], **CONFIDENT_ANSWER} for answer in answers[:10]]
    fitted_dataset.decide_batch([*replacements, *replacements[:3], CONFIDENT_ANSWER])
    assert_success(fitted_dataset.request("DELETE", "/labels", id=answers[-1]["id"]))
    monitor = fitted_dataset.get("/monitor")
    assert (monitor["decisions"], monitor["audits"], monitor["labelled"]) == (101, 100, 99)
    assert (monitor["active"]["decisions"], monitor["active"]["coverage"]) == (11, 1)
    assert monitor["window"]["audits"] == 10
