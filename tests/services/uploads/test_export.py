import pandas as pd
import pytest

from tests.services.samples import label_queue_items
from tests.services.uploads.helpers import export_answers, record_audits
from tests.support.http import (
    CONFIDENT_ANSWER,
    assert_problem_response,
    assert_success,
    simulate_two_option_answers,
)

UPLOADED = simulate_two_option_answers(20)


@pytest.mark.parametrize("method", ["PUT", "POST"])
def test_export_with_audits_can_be_uploaded_without_counting_twice(dataset, method):
    dataset.upload(UPLOADED)
    traffic = record_audits(dataset, 7, seed=1)
    dataset.decide({"id": "unlabelled", **CONFIDENT_ANSWER})
    assert export_answers(dataset) == UPLOADED
    exported = export_answers(dataset, include="audits")
    assert exported[:20] == UPLOADED
    for row, answer in zip(exported[20:], traffic, strict=True):
        assert row == answer | {"audit": True, "decided_at": row["decided_at"]}
    assert dataset.upload(exported, method)["total"] == 27
    assert len(export_answers(dataset, include="audits")) == 27
    assert dataset.fit(method="temperature", since="2000-01-01")["answers"] == 27


def test_id_that_was_uploaded_and_decided_is_exported_once(dataset):
    dataset.upload(UPLOADED)
    dataset.decide({"id": UPLOADED[0]["id"], **CONFIDENT_ANSWER})
    dataset.submit_labels([{"id": UPLOADED[0]["id"], "label": "c"}])
    exported = export_answers(dataset, include="audits")
    assert exported[:-1] == UPLOADED[1:]
    assert exported[-1]["label"] == "c"
    assert dataset.upload(exported)["total"] == 20


def test_audits_are_exported_with_the_weight_that_a_fit_gives_them(dataset):
    dataset.upload([answer | {"weight": 50} for answer in UPLOADED])
    record_audits(dataset, 2, seed=1)
    assert {row["weight"] for row in export_answers(dataset, include="audits")} == {50}


def test_answers_that_the_queue_chose_are_exported_once_and_cannot_be_uploaded(dataset):
    pool = simulate_two_option_answers(1000, seed=3)
    assert_success(dataset.request("PUT", "/pool", {"answers": pool}))
    dataset.decide_batch(pool[::2])
    label_queue_items(dataset, pool, 20)
    exported, answers_by_id = export_answers(dataset, include="audits"), {a["id"]: a for a in pool}
    assert len(exported) == 20
    assert all(
        row.items() >= (answers_by_id[row["id"]] | {"weight": 0}).items() for row in exported
    )
    for response in (
        dataset.request("PUT", "/answers", {"answers": exported}),
        dataset.client.put(
            f"/v1/datasets/{dataset.name}/answers",
            content=pd.json_normalize(exported).to_csv(index=False),
            headers={"Content-Type": "text/csv"},
        ),
    ):
        assert "not a random sample" in assert_problem_response(response, 422)["detail"]
