import numpy as np
import pytest

import calibrant
from tests.services.queue.test_queue import label_queue, list_item_ids, upload_pool
from tests.support.http import assert_success

OPTIONS = ["card", "fraud", "refund"]
GROUPS = {"segment_field": "language", "groups": {"german": {"segments": ["de"]}}}


def simulate_tickets(size=1500):
    """German answers are right half of the time. Others are right if they are confident."""
    rng, answers = np.random.default_rng(0), []
    for index in range(size):
        prediction, runner_up, last = rng.permutation(OPTIONS).tolist()
        confidence, language = rng.uniform(0.5, 1), "de" if index % 4 == 0 else "en"
        is_wrong = (language == "de" or confidence < 0.65) and rng.random() < 0.5
        rest = 1 - confidence
        probabilities = {prediction: confidence, runner_up: 0.9 * rest, last: 0.1 * rest}
        label = runner_up if is_wrong else prediction
        answers.append(
            {
                "id": f"t{index}",
                "probabilities": probabilities,
                "label": label,
                "language": language,
            }
        )
    return answers


TICKETS = simulate_tickets()


def fit_and_compare(dataset, queue):
    """Return the fit's threshold, after checking that every route has the queue's coverage."""
    calibrator = assert_success(dataset.request("POST", "/calibrators", {}))
    coverages = [
        calibrator["threshold"]["coverage"],
        calibrator["acting"]["coverage"],
        dataset.get("/threshold")["coverage"],
        dataset.get("/plan")["coverage"],
        queue["history"][-1]["coverage"],
    ]
    assert coverages == pytest.approx([queue["coverage"]] * 5)
    actions = [decision["decision"] == "act" for decision in dataset.decide_batch(TICKETS)]
    assert np.mean(actions) == pytest.approx(queue["coverage"])
    return calibrator["threshold"]


def test_hopeless_group_and_never_act_do_not_stop_the_rest(dataset):
    dataset.update_settings(target_accuracy=0.9, never_act=["fraud"], **GROUPS)
    upload_pool(dataset, TICKETS)
    assert "fraud" not in {item["prediction"] for item in dataset.get("/queue")["items"]}
    threshold = fit_and_compare(dataset, label_queue(dataset, TICKETS, 7))
    german, rest = threshold["rules"]
    assert (german["threshold"], rest["status"]) == (None, "ok")
    assert rest["coverage"] > 0.3


def test_policy_changed_during_labelling_keeps_the_labels(dataset):
    dataset.update_settings(target_accuracy=0.9, segment_field="language")
    upload_pool(dataset, TICKETS)
    label_queue(dataset, TICKETS, 3)
    dataset.update_settings(joint_assurance=True, **GROUPS)
    queue = label_queue(dataset, TICKETS, 4)
    assert queue["labelled"] == 140
    assert fit_and_compare(dataset, queue)["assurance_scope"] == "joint"


@pytest.mark.parametrize("fallback_accuracy", [1.0, 0.97])
def test_overall_accuracy(dataset, fallback_accuracy):
    dataset.update_settings(
        target_accuracy=0.9, objective="overall_accuracy", fallback_accuracy=fallback_accuracy
    )
    upload_pool(dataset, TICKETS)
    assert fit_and_compare(dataset, label_queue(dataset, TICKETS, 3))["status"] == "ok"


def test_groups_wait_for_a_pool_with_segments(dataset):
    dataset.update_settings(target_accuracy=0.9)
    upload_pool(dataset, TICKETS)
    label_queue(dataset, TICKETS, 1)
    dataset.update_settings(**GROUPS)
    queue = dataset.get("/queue")
    assert (queue["status"], queue["items"]) == ("done", [])
    assert "segment_field" in queue["message"]
    assert upload_pool(dataset, TICKETS)["labelled"] == 20
    assert list_item_ids(dataset)


def test_local_calibrator_keeps_rules_and_shortlists_when_saved(tmp_path):
    labels = {answer["id"]: answer["label"] for answer in TICKETS}
    fitted = calibrant.label_and_fit(
        TICKETS,
        lambda item: labels[item.id],
        budget=200,
        target_accuracy=0.9,
        shortlist_coverage=0.8,
        **GROUPS,
    )
    fitted.save(tmp_path / "tickets.json")
    loaded = calibrant.load_calibrator(tmp_path / "tickets.json")
    assert loaded.get_threshold(target_accuracy=0.9).rules == fitted.threshold.rules
    assert loaded.get_threshold(target_accuracy=0.9).shortlist.status == "ok"
    decisions = [d for d in loaded.decide_batch(TICKETS) if d.decision == "defer"]
    assert np.mean([labels[d.id] in d.candidates for d in decisions]) > 0.6
    assert np.mean([len(d.candidates) for d in decisions]) <= 2


@pytest.mark.parametrize("false_alarm_rate", [0.0, 0.15, 0.6])
def test_rare_positives_are_not_cleared_in_silence(false_alarm_rate):
    rng = np.random.default_rng(1)
    is_positive, variates = rng.random(3000) < 0.02, rng.random(3000)
    scores = np.where(variates < false_alarm_rate, 0.5 + variates / 10, (1 - variates) / 5)
    scores[is_positive & (rng.random(3000) < 0.5)] = 0.99
    answers = [{"id": str(i), "score": score} for i, score in enumerate(scores.tolist())]
    local = calibrant.label_and_fit(
        answers,
        lambda item: "fraud" if is_positive[int(item.id)] else "ok",
        budget=150,
        target_accuracy=0.9,
        options=["ok", "fraud"],
        positive_option="fraud",
    )
    recall = local.threshold.recall
    assert (recall.positive_option, recall.status) == ("fraud", "too_few_answers")
    assert "ok" not in {d.prediction for d in local.decide_batch(answers) if d.decision == "act"}


def test_learned_round_ranks_by_the_features():
    answers = [
        {**answer, "agrees": answer["probabilities"][answer["label"]] >= 0.5}
        for answer in simulate_tickets(4000)
    ]
    labels = {answer["id"]: answer["label"] for answer in answers}
    local = calibrant.label_and_fit(
        answers,
        lambda item: labels[item.id],
        budget=700,
        target_accuracy=0.95,
        feature_fields=["agrees"],
        never_act=["fraud"],
    )
    assert local.threshold.coverage > 0.4
    assert (
        local.decide(
            TICKETS[1] | {"probabilities": {"card": 0.9, "fraud": 0, "refund": 0.1}}
        ).reason
        == "missing_feature"
    )
