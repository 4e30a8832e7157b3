import pytest

from tests.services.chains import build_chain_answer
from tests.support.http import CONFIDENT_ANSWER, get_problem_location


def test_labels_can_be_resent_and_corrected(fitted_dataset):
    fitted_dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    for label, correct in [("b", False), ("b", False), ("a", True)]:
        response = fitted_dataset.submit_labels(
            [{"id": "t", "label": label}, {"id": 9, "correct": True}]
        )
        assert response == {"matched": 1, "unknown": ["9"]}
        assert fitted_dataset.get_record("t")["correct"] is correct


def test_label_applies_to_every_revision_and_correct_requires_one(fitted_dataset):
    fitted_dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    fitted_dataset.decide({"id": "t", **build_chain_answer("g", "b")}, revision="v2")
    ambiguous = fitted_dataset.request(
        "POST", "/labels", {"labels": [{"id": "t", "correct": True}]}
    )
    assert get_problem_location(ambiguous) == (0, "correct")
    steps = [{"name": "group", "label": "g"}, {"name": "intent", "label": "b"}]
    for ground_truth in ({"label": "b"}, {"steps": steps}):
        fitted_dataset.submit_labels([{"id": "t", **ground_truth}])
        assert [d["correct"] for d in fitted_dataset.get("/decisions", id="t")["decisions"]] == [
            False,
            True,
        ]


@pytest.mark.parametrize(
    ("invalid_label", "field"),
    [
        ({"id": "chain"}, "label"),
        ({"id": "bare", "label": "a"}, "label"),
        ({"id": "chain", "label": "j", "correct": True}, "correct"),
        ({"id": "chain", "steps": [{"name": "gruop", "label": "g"}]}, "steps"),
    ],
)
def test_one_invalid_label_rejects_the_request(dataset, invalid_label, field):
    dataset.update_settings()
    for answer_id, answer in {
        "t": CONFIDENT_ANSWER,
        "bare": {"confidence": 1},
        "chain": build_chain_answer("g", "i"),
    }.items():
        dataset.decide({"id": answer_id, **answer})
    labels = [{"id": "t", "label": "a"}, invalid_label]
    assert get_problem_location(dataset.request("POST", "/labels", {"labels": labels})) == (
        1,
        field,
    )
    assert dataset.get_record("t")["label"] is None
