import dataclasses
import io
import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from openai.types.chat import ChatCompletion

from calibrant.inputs import encode_answer, open_answers, read_answers
from calibrant.parsing.answers import parse_answers
from tests.parsing.helpers import capture_error, get_error_location, serialize_rows

COMPLETION = {
    "id": "completion-1",
    "object": "chat.completion",
    "created": 0,
    "model": "model",
    "choices": [
        {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": "A"},
            "logprobs": {
                "content": [
                    {
                        "token": "A",
                        "logprob": -0.5,
                        "top_logprobs": [{"token": "B", "logprob": -math.inf}],
                    }
                ]
            },
        }
    ],
}


@dataclasses.dataclass
class Ticket:
    id: object
    response: object


def read_rows(answers, **arguments):
    rows = []
    with read_answers(answers, labelled=False, **arguments) as reader:
        for chunk in reader.iter_chunks():
            parse_answers(chunk, labelled=False, first_row=len(rows))
            rows += serialize_rows(chunk)
    return rows


def test_import_loads_no_optional_or_slow_library():
    program = (
        f"import sys; sys.path[:0] = {sys.path!r}; import calibrant.inputs; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pandas", "polars", "pyarrow", "scipy", "pydantic"}.isdisjoint(modules)


def test_float32_is_identical_by_every_path():
    matrix = np.array([[0.1, 0.9], [0.7, 0.3]], np.float32)
    expected = [{"probabilities": {"0": float(a), "1": float(b)}} for a, b in matrix]
    for answers in (
        matrix,
        [{"probabilities": row} for row in matrix],
        [{"probabilities": {np.int64(0): a, np.int64(1): b}} for a, b in matrix],
        pd.DataFrame(matrix),
        pd.DataFrame(matrix).astype(object),
        pd.DataFrame({"probabilities": list(matrix)}),
        pl.DataFrame({"probabilities": matrix}),
    ):
        assert read_rows(answers) == expected


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, np.float32("nan"), object()])
@pytest.mark.parametrize("field", ["confidence", "weight", "id"])
def test_invalid_value_names_row_and_field(field, value):
    answers = [{"confidence": 0.5}, {"confidence": 0.5, field: value}]
    assert get_error_location(capture_error(read_rows, answers)) == (1, field)


def test_nan_in_an_ignored_field_is_accepted():
    assert read_rows([{"score": 0.5, "note": math.nan}]) == [{"score": 0.5}]


def test_negative_infinite_logprob_is_probability_zero():
    answer = json.loads(encode_answer({"logprobs": np.array([0, -np.inf])}))
    assert answer == {"logprobs": [0, -9999]}


def test_pandas_nan_is_a_missing_value_in_rows_and_frames():
    frame = pd.DataFrame({"id": [7, None], "score": [0.5, 0.25]})
    expected = [{"id": "7", "score": 0.5}, {"score": 0.25}]
    assert read_rows(frame) == read_rows(row for _, row in frame.iterrows()) == expected


def test_sdk_response_implies_its_format():
    completion = ChatCompletion.model_validate(COMPLETION)
    (expected,) = read_rows([{"id": 1, "format": "openai", "response": COMPLETION}])
    assert expected["probabilities"] == {"A": math.exp(-0.5), "B": 0}
    for answers in (
        [{"id": 1, "response": completion}],
        [Ticket(np.int64(1), completion)],
        pd.DataFrame([{"id": 1, "response": completion}]),
        pl.DataFrame({"id": [1], "response": pl.Series([completion], dtype=pl.Object)}),
    ):
        assert read_rows(answers) == [expected]
    assert read_rows([completion], ids=[1]) == [expected]


def test_frame_of_dicts_keeps_the_option_order_that_breaks_ties():
    answers = [{"probabilities": {"a": 0.5, "b": 0.5}}, {"probabilities": {"b": 0.5, "a": 0.5}}]
    rows = read_rows(pd.DataFrame(answers))
    assert [list(row["probabilities"]) for row in rows] == [["a", "b"], ["b", "a"]]


def test_frame_from_csv_equals_the_file(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text(",id,pred,conf,text\n0,12345678901234,3,0.5,a\n1,,4,1,\n")
    expected = read_rows(path)
    assert read_rows(pd.read_csv(path)) == read_rows(pl.read_csv(path)) == expected
    assert read_rows(pd.read_csv(path, index_col="id")) == expected
    assert read_rows(str(path)) == read_rows(io.BytesIO(path.read_bytes())) == expected


def test_container_in_a_frame_is_rejected_only_in_a_mapped_column():
    frame = pd.DataFrame({"score": 0.5, "extra": ["a", ["b"]], "bin": pd.cut([1, 2], 2)})
    assert read_rows(frame) == [{"score": 0.5}] * 2
    error = capture_error(read_rows, frame.rename(columns={"extra": "id"}))
    assert get_error_location(error) == (1, "id")


def test_labels_and_ids_match_by_position():
    labels, ids = pd.Series([1, 0], index=[1, 0]), np.array([2**60, 2])
    with open_answers(np.array([0.5, 0.25]), labels=labels, ids=ids) as body:
        assert (body.media_type, body.row_count) == ("application/json", 2)
        assert json.load(body.file)["answers"][0] == {"score": 0.5, "label": 1, "id": 2**60}


@pytest.mark.parametrize(
    ("answers", "ids", "expected_message"),
    [
        (np.zeros(2), [1], "one value per answer"),
        (pd.DataFrame({"score": [0.5]}), [1, 2], "one value per answer"),
        ([{"id": 1, "score": 0.5}], [2], "not both"),
        ("answers.csv", [1], "do not apply to a file"),
        (np.zeros((1, 1, 1)), None, "shape"),
        ({"score": 0.5}, None, "must be an iterable of answers"),
        ([0.5], None, "must be a mapping"),
        (io.StringIO(), None, "binary mode"),
    ],
)
def test_invalid_argument_is_explained(answers, ids, expected_message):
    assert expected_message in capture_error(read_rows, answers, ids=ids).detail
