import gzip
import io
from datetime import date

import pandas as pd
import pytest

from calibrant.inputs.formats import MEDIA_TYPE_BY_FORMAT
from tests.support.http import CONFIDENT_ANSWER, assert_problem_response, assert_success

FRAME = pd.DataFrame(
    {"id": ["t1", "t2", "t3"], "label": ["b", None, None], "correct": [None, None, True]}
)


def encode_frame(frame, file_format):
    buffer = io.BytesIO()
    if file_format == "jsonl":
        frame.to_json(buffer, orient="records", lines=True)
    else:
        getattr(frame, f"to_{file_format.replace('xlsx', 'excel')}")(buffer, index=False)
    return buffer.getvalue()


def post_file(dataset, content, file_format="csv", **query):
    headers = {"Content-Type": MEDIA_TYPE_BY_FORMAT[file_format]}
    path = f"/v1/datasets/{dataset.name}/labels"
    return dataset.client.post(path, content=content, headers=headers, params=query)


def list_outcomes(dataset):
    return [row["correct"] for row in dataset.get("/decisions")["decisions"]]


@pytest.fixture
def decided(dataset):
    dataset.update_settings()
    dataset.decide_batch([{"id": answer_id, **CONFIDENT_ANSWER} for answer_id in FRAME["id"]])
    return dataset


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "parquet", "jsonl"])
def test_blank_rows_stay_unlabelled(decided, file_format):
    response = post_file(decided, encode_frame(FRAME, file_format), file_format)
    assert assert_success(response) == {"matched": 2, "unknown": []}
    assert list_outcomes(decided) == [False, None, True]


def test_columns_can_be_named_in_a_compressed_file(decided):
    content = gzip.compress(b"ticket;intent;undecidable\nt1;a;\nt2;;yes\n")
    assert_success(post_file(decided, content, id_column="ticket", label_column="intent"))
    assert list_outcomes(decided) == [True, False, None]


def test_invalid_file_names_its_line_and_stores_nothing(decided):
    for content, expected_line, expected_text in [
        (b"id,label\nt1,a\nt2,\n\nt3,A\n", 5, "only in case"),
        (b"id,label\nt1,a\n1.23457E+17,a\n", 3, "rounded this id"),
        (b"id,label\nt1,a\n,a\n", 3, "no id"),
        (b"id,prediction\nt1,a\n", None, "`label` column"),
        (b"id,label,gold\nt1,,a\n", None, "'label', 'gold'"),
    ]:
        problem = assert_problem_response(post_file(decided, content), 422)
        assert expected_text in problem["detail"]
        assert problem["errors"][0].get("line") == expected_line
    workbook = encode_frame(pd.DataFrame({"id": [date(2027, 1, 2)], "label": ["a"]}), "xlsx")
    assert "date" in assert_problem_response(post_file(decided, workbook, "xlsx"), 422)["detail"]
    assert list_outcomes(decided) == [None] * 3


def test_binary_label_may_be_a_spreadsheet_boolean(dataset):
    dataset.update_settings()
    dataset.decide_batch([{"id": index, "score": 0.9} for index in range(2)])
    assert_success(post_file(dataset, b"id,label\n0,TRUE\n1,no\n"))
    assert list_outcomes(dataset) == [True, False]
