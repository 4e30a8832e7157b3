import pytest

from tests.services.chains import build_chain_answer
from tests.services.uploads.helpers import export_answers
from tests.support.http import CONFIDENT_ANSWER, get_problem_location


@pytest.mark.parametrize(
    "answer",
    [
        CONFIDENT_ANSWER,
        {"confidence": 0.9},
        {"score": 0.9},
        {"margin": -2},
        build_chain_answer("g", "i"),
    ],
)
def test_undecidable_counts_as_incorrect(dataset, answer):
    dataset.update_settings(audit_rate=1)
    dataset.submit_labels([{"id": "early", "undecidable": True}])
    dataset.decide_batch([{"id": answer_id, **answer} for answer_id in ("early", "late")])
    dataset.submit_labels([{"id": "late", "undecidable": True}])
    for answer_id in ("early", "late"):
        record = dataset.get_record(answer_id)
        assert (record["label"], record["correct"], record["undecidable"]) == (None, False, True)
    assert dataset.get("/decisions", awaiting_label=True)["decisions"] == []
    exported = export_answers(dataset, include="audits")
    assert [row["undecidable"] for row in exported] == [True, True]
    dataset.upload(exported, revision="copy")
    for revision in ("default", "copy"):
        calibrator = dataset.fit(revision=revision, method="temperature")
        assert calibrator["answers"] == 2


def test_undecidable_contradicts_the_served_binary_prediction(dataset):
    dataset.fit(
        [{"score": 0.6 + i / 1000, "label": i % 20 == 0} for i in range(100)], method="platt"
    )
    assert dataset.decide({"id": "t", "score": 0.65})["prediction"] == "0"
    dataset.submit_labels([{"id": "t", "undecidable": True}])
    assert export_answers(dataset, include="audits")[-1]["label"] == "1"


def test_undecidable_excludes_other_fields_and_can_be_corrected(dataset):
    dataset.update_settings()
    dataset.decide({"id": "t", **CONFIDENT_ANSWER})
    body = {"labels": [{"id": "t", "undecidable": True, "label": "a"}]}
    assert get_problem_location(dataset.request("POST", "/labels", body)) == (0, "undecidable")
    dataset.submit_labels([{"id": "t", "undecidable": True}])
    dataset.submit_labels([{"id": "t", "label": "a"}])
    record = dataset.get_record("t")
    assert (record["correct"], record.get("undecidable", False)) == (True, False)
