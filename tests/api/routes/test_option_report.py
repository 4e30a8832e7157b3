import pytest

from calibrant.runtime.settings import TargetQuery
from calibrant.services.calibrators.explanation import explain_calibrator
from calibrant.services.calibrators.registry import get_calibrator
from tests.web.scenarios import simulate_answers


def find_raw_thresholds(client, dataset):
    context = client.app.api.state.context
    view = get_calibrator(context.database, dataset.name, 1, TargetQuery())
    explanation = explain_calibrator(context.database, context.snapshots, dataset.name, view)
    return explanation.raw_thresholds


@pytest.mark.parametrize(
    "output", [{"prediction": "a", "confidence": 0.6}, {"probabilities": {"a": 0.6, "b": 0.3}}]
)
def test_option_counts_errors_and_listed_and_unlisted_labels(dataset, output):
    rows = [output | {"label": label} for label in "aaaaaaabcccdde"] + [output | {"correct": False}]
    [option] = dataset.fit(rows, method="platt")["acting"]["options"]
    assert (option["acted"], option["errors"]) == (0, 8)
    assert option["base_accuracy"] == pytest.approx(7 / 15)
    confusions = [(row["label"], row["answers"]) for row in option["confused_with"]]
    assert confusions == [("c", 3), ("d", 2), ("b", 1)]


def build_binary_answer(row):
    is_positive = int(row["id"]) % 2 == 0
    score = 0.5 + (0.5 if is_positive else -0.5) * row["confidence"]
    return {"score": score, "label": is_positive == row["correct"]}


@pytest.mark.parametrize(("field", "expected_count"), [("confidence", 3), ("score", 2)])
def test_decision_changes_at_each_raw_threshold(client, dataset, field, expected_count):
    rows = simulate_answers(1000)
    dataset.update_settings(target_accuracy=0.95)
    dataset.fit(list(map(build_binary_answer, rows)) if field == "score" else rows)
    raw_thresholds = find_raw_thresholds(client, dataset)
    assert len(raw_thresholds) == expected_count
    for raw in raw_thresholds:
        offset = -1e-4 if raw.is_maximum else 1e-4
        prediction = {"prediction": raw.option} if field == "confidence" else {}
        answers = [{field: raw.value + sign * offset, **prediction} for sign in (0, -1)]
        assert [row["decision"] for row in dataset.decide_batch(answers)] == ["act", "defer"]


def test_no_raw_threshold_exists_if_other_probabilities_matter(client, dataset):
    dataset.update_settings(target_accuracy=0.5, assurance=0.0)
    rows = [{"probabilities": {"a": 0.6, "b": 0.3, "c": 0.1}, "label": label} for label in "aaab"]
    assert dataset.fit(rows, method="temperature")["threshold"]["status"] == "ok"
    assert find_raw_thresholds(client, dataset) is None
