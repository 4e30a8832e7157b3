"""The settings `segment_field`, `feature_fields` and `positive_option`, through every route."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from calibrant import LocalCalibrator, fit_calibrator, limits
from tests.support.http import (
    CONFIDENT_ANSWER,
    assert_problem_response,
    assert_success,
    get_problem_location,
    simulate_two_option_answers,
)

SETTINGS = {"segment_field": "language", "feature_fields": ["second model", "agrees"]}
FIELDS = {"language": "de", "second model": 0.25, "agrees": True}


def export_answers(dataset, **query):
    response = dataset.request("GET", "/answers", **query)
    return [json.loads(line) for line in response.text.splitlines()]


def upload_file(dataset, content, media_type):
    path, headers = f"/v1/datasets/{dataset.name}/answers", {"content-type": media_type}
    return assert_success(dataset.client.put(path, content=content, headers=headers))


def simulate_scores(count):
    rng = np.random.default_rng(0)
    scores = rng.beta(0.2, 0.2, count).tolist()
    return [{"score": s, "label": "spam" if rng.random() < s else "ham"} for s in scores]


def test_only_named_fields_are_stored_and_survive_reimport(dataset):
    dataset.update_settings(**SETTINGS, audit_rate=1)
    answer = {**CONFIDENT_ANSWER, **FIELDS}
    dataset.upload([{**answer, "id": "uploaded", "label": "a", "text": "private"}])
    dataset.decide({**answer, "id": "single", "text": "private"})
    dataset.decide_batch([{**answer, "id": "batch", "text": "private"}])
    dataset.submit_labels([{"id": "single", "label": "a"}, {"id": "batch", "label": "b"}])

    exported = export_answers(dataset, include="audits")
    assert len(exported) == 3
    assert all(row.items() >= FIELDS.items() and "text" not in row for row in exported)
    dataset.upload(exported)
    assert all(row.items() >= FIELDS.items() for row in export_answers(dataset))


@pytest.mark.parametrize("file_format", ["csv", "parquet", "nested parquet"])
def test_named_columns_are_not_options(dataset, file_format):
    dataset.update_settings(**SETTINGS)
    frame = pd.DataFrame(
        {"label": "a", "language": ["de", None], "second model": [0.25, None], "agrees": True}
    )
    if file_format == "nested parquet":
        frame["probabilities"] = [{"a": 0.9, "b": 0.1}] * 2
    else:
        frame["a"], frame["b"] = 0.9, 0.1
    if file_format == "csv":
        stored = upload_file(dataset, frame.to_csv(index=False), "text/csv")
    else:
        frame.to_parquet(buffer := io.BytesIO())
        stored = upload_file(dataset, buffer.getvalue(), "application/vnd.apache.parquet")

    assert stored["columns"]["read"]["second model"] == "second model"
    base = {"probabilities": {"a": 0.9, "b": 0.1}, "label": "a"}
    assert export_answers(dataset) == [base | FIELDS, base | {"agrees": True}]


@pytest.mark.parametrize(
    ("field", "value", "status"),
    [
        ("language", 0.5, 422),
        ("language", ["de"], 422),
        ("language", "x" * (limits.MAX_TEXT_LENGTH + 1), 413),
        ("agrees", "yes", 422),
        ("second model", 10**400, 422),
    ],
    ids=["fraction", "list", "long", "string", "overflow"],
)
def test_invalid_value_is_located(dataset, field, value, status):
    dataset.update_settings(**SETTINGS)
    answers = [CONFIDENT_ANSWER, {**CONFIDENT_ANSWER, field: value}]
    response = dataset.request("POST", "/decisions/batch", answers)
    assert get_problem_location(response, status) == (1, field)


def test_too_many_segments_are_rejected(dataset):
    dataset.update_settings(segment_field="user")
    answers = [
        {"confidence": 0.9, "correct": True, "user": index}
        for index in range(limits.MAX_SEGMENTS + 1)
    ]
    assert (
        "'user'"
        in assert_problem_response(dataset.request("PUT", "/answers", answers), 413)["detail"]
    )


def test_fit_rejects_a_field_that_was_named_after_the_upload(dataset):
    answers = [answer | FIELDS for answer in simulate_two_option_answers(60)]
    dataset.upload(answers)
    dataset.update_settings(segment_field="language")
    problem = assert_problem_response(dataset.request("POST", "/calibrators", {}), 422)
    assert "upload them again" in problem["detail"]

    del answers[0]["language"]
    calibrator = dataset.fit(answers, method="temperature")
    assert [(s["name"], s["answers"]) for s in calibrator["acting"]["segments"]] == [("de", 59)]
    assert "answers_lack_segment" in [warning["code"] for warning in calibrator["warnings"]]


def test_positive_option_names_predictions_labels_and_policies(dataset):
    dataset.update_settings(
        positive_option="spam", options=["spam", "ham"], never_act=["spam"], target_accuracy=0.9
    )
    answers = simulate_scores(600)
    calibrator = dataset.fit(answers, method="platt")
    assert {row["option"] for row in calibrator["acting"]["options"]} == {"ham", "spam"}
    assert dataset.evaluate(answers)["confusion"]["positive_option"] == "spam"

    decisions = dataset.decide_batch([{"id": "1", "score": 0.999}, {"id": "2", "score": 0.001}])
    assert [(d["prediction"], d["reason"]) for d in decisions] == [
        ("spam", "never_act"),
        ("ham", "meets_threshold"),
    ]
    dataset.submit_labels([{"id": "1", "label": "spam"}, {"id": "2", "label": "spam"}])
    assert [dataset.get_record(answer_id)["correct"] for answer_id in "12"] == [True, False]
    response = dataset.request("POST", "/labels", {"labels": [{"id": "1", "label": "junk"}]})
    assert get_problem_location(response) == (0, "label")


def test_positive_option_alone_accepts_one_other_name(dataset):
    dataset.update_settings(positive_option="spam")
    upload_file(dataset, "score,label\n0.9,spam\n0.2,ham\n0.3,0\n", "text/csv")
    assert [row["label"] for row in export_answers(dataset)] == [True, False, False]
    assert dataset.decide({"score": 0.1})["prediction"] == "not_spam"
    for labels in (["spam", "Spam"], ["junk", "ham"]):
        answers = [{"score": 0.5, "label": label} for label in labels]
        assert get_problem_location(dataset.request("PUT", "/answers", answers)) == (1, "label")


def test_queue_uses_the_names_of_binary_classes(dataset):
    dataset.update_settings(positive_option="spam", options=["ham", "spam"], target_accuracy=0.8)
    pool = [{"id": index, "score": row["score"]} for index, row in enumerate(simulate_scores(300))]
    assert_success(dataset.request("PUT", "/pool", pool))
    items = dataset.get("/queue")["items"]
    assert {item["prediction"] for item in items} <= {"ham", "spam"}
    labels = [{"id": item["id"], "label": item["prediction"]} for item in items]
    assert dataset.submit_labels(labels)["matched"] == len(items) > 0


def test_features_decide_alike_in_the_service_and_in_process(dataset):
    rng = np.random.default_rng(0)
    rows = []
    for confidence in rng.uniform(0.7, 0.99, 600).tolist():
        correct = rng.random() < confidence
        agrees = rng.random() < (0.95 if correct else 0.03)
        rows.append({"confidence": confidence, "correct": correct, "agrees": agrees})
    settings = {"feature_fields": ["agrees"], "target_accuracy": 0.97}
    dataset.update_settings(**settings)
    (effect,) = dataset.fit(rows)["parameters"]["features"]
    assert effect["log_loss_reduction"] > 0.4

    dataset.update_settings(feature_fields=None)  # The active calibrator still needs its feature.
    answers = [{"confidence": 0.8, "agrees": value} for value in (True, False, None)]
    decisions = dataset.decide_batch(answers)
    expected_reasons = ["meets_threshold", "below_threshold", "missing_feature"]
    assert [decision["reason"] for decision in decisions] == expected_reasons
    assert dataset.evaluate([answer | {"correct": True} for answer in answers])["acted"] == 1

    exported = LocalCalibrator.from_json(dataset.request("GET", "/calibrators/1/export").content)
    for calibrator in (exported, fit_calibrator(pd.DataFrame(rows), **settings)):
        local = calibrator.decide_batch(pd.DataFrame(answers))
        assert [(d.reason, d.confidence) for d in local] == [
            (d["reason"], pytest.approx(d["confidence"])) for d in decisions
        ]

    # A refit without the feature replaces that calibrator, although it covers less.
    assert_success(dataset.request("POST", "/answers", [{"confidence": 0.995, "correct": True}]))
    assert dataset.fit()["active"]


@pytest.mark.parametrize("options", [None, ["spam", "ham"]])
def test_boolean_words_keep_their_class_under_a_positive_option(dataset, options):
    dataset.update_settings(positive_option="spam", options=options)
    labels = ["TRUE", "yes", "1.0", "FALSE", "no", "ham"]
    answers = [{"id": label, "score": 0.9, "label": label} for label in labels]
    expected = [True] * 3 + [False] * 3
    dataset.upload(answers)
    assert [row["label"] for row in export_answers(dataset)] == expected
    dataset.decide_batch(answers)
    dataset.submit_labels([{"id": label, "label": label} for label in labels])
    assert [dataset.get_record(label)["correct"] for label in labels] == expected


def test_yes_is_negative_if_the_positive_option_is_no(dataset):
    dataset.update_settings(positive_option="no")
    upload_file(dataset, "score,label\n0.9,no\n0.2,yes\n", "text/csv")
    assert [row["label"] for row in export_answers(dataset)] == [True, False]


def test_renaming_a_class_cannot_disable_never_act(dataset):
    dataset.update_settings(positive_option="spam", never_act=["spam"])
    dataset.fit(simulate_scores(200), method="platt")
    response = dataset.request("PUT", "", {"positive_option": "junk"})
    assert "'junk' and 'not_junk'" in assert_problem_response(response, 422)["detail"]
    dataset.update_settings(positive_option="junk", never_act=["junk"])
    assert dataset.decide({"score": 0.999})["reason"] == "never_act"


def test_groups_are_tested_only_on_the_current_segment_field(dataset):
    groups = {"german": {"segments": ["de", "ch"]}}
    dataset.update_settings(segment_field="language", groups=groups, target_accuracy=0.8)
    answers = [row | {"language": "de"} for row in simulate_two_option_answers(200)]
    warnings = dataset.fit(answers, method="temperature")["warnings"]
    assert "unseen_segments" in [warning["code"] for warning in warnings]
    response = dataset.request("PUT", "", {"groups": {"german": {"segments": ["DE"]}}})
    assert "spell 'de'" in assert_problem_response(response, 422)["detail"]
    for field, expected in [("country", "defer"), ("language", "act")]:
        dataset.update_settings(segment_field=field)
        assert dataset.decide({**CONFIDENT_ANSWER, field: "de"})["decision"] == expected
