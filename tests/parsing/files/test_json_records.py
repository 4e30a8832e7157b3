import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calibrant.errors import CalibrantError
from calibrant.inputs import read_answers
from calibrant.inputs.formats import detect_format
from calibrant.parsing.files import json_reader
from tests.parsing.helpers import JSON, JSON_LINES, serialize_rows

VALUES = {"a": 0.7, "b": 0.3}
DISTRIBUTION = {"probabilities": VALUES, "label": "b"}
CONFIDENCE = {"confidence": 0.7, "prediction": "a", "label": "b"}


@pytest.mark.parametrize(
    ("record", "query", "expected"),
    [
        ({"truth": "b", "probs": VALUES}, {}, DISTRIBUTION),
        ({"truth": "b", "probabilities": VALUES}, {}, DISTRIBUTION),
        ({"label": "b", "out": {"scores": VALUES}}, {}, DISTRIBUTION),
        ({"label": "b", "p_a": 0.7, "p_b": 0.3}, {}, DISTRIBUTION),
        ({"label": "b", "y": VALUES}, {"option_columns": "y"}, DISTRIBUTION),
        ({"label": "b", "y_prob": [0.7, 0.3]}, {"options": ["a", "b"]}, DISTRIBUTION),
        ({"label": "b", "confidence": 0.7, "pred": "a"}, {}, CONFIDENCE),
        ({"gold": "b", "out": {"pred": "a", "conf": 0.7}, "user": {"id": 1}}, {}, CONFIDENCE),
        ({"gold": "b", "prediction": {"label": "a", "score": 0.7}}, {}, CONFIDENCE),
        (
            {"x": {"y": "b"}, "out": {"label": "a", "score": 0.7}},
            {"label_column": "x.y", "prediction_column": "out.label"},
            CONFIDENCE,
        ),
        ({"conf": 0.7, "is_correct": False}, {}, {"confidence": 0.7, "correct": False}),
        (DISTRIBUTION | {"pred": "b", "gold": "a"}, {}, DISTRIBUTION),
    ],
)
def test_other_keys_use_the_column_mapping(file_reader, monkeypatch, record, query, expected):
    monkeypatch.setattr(json_reader, "MAX_CHUNK_ROWS", 2)
    query = query | ({"confidence_column": "out.score"} if "prediction_column" in query else {})
    for body, media_type in (
        (json.dumps([record] * 3), JSON),
        (f"{json.dumps(record)}\n" * 3, JSON_LINES),
    ):
        assert file_reader.read_rows(body, media_type, **query) == [expected] * 3


@pytest.mark.parametrize(("key", "query"), [("gold", {}), ("human", {"label_column": "human"})])
def test_label_of_a_vendor_response_may_have_another_key(file_reader, key, query):
    response = [{"label": option, "score": value} for option, value in VALUES.items()]
    body = json.dumps({key: "b", "format": "huggingface", "response": response})
    assert file_reader.read_rows(body, JSON_LINES, **query) == [DISTRIBUTION]


def test_in_memory_records_use_the_column_mapping():
    with read_answers(iter([{"truth": "b", "probs": VALUES}] * 2), labelled=True) as reader:
        assert list(map(serialize_rows, reader.iter_chunks())) == [[DISTRIBUTION] * 2]


def test_option_key_that_first_occurs_in_a_later_chunk_is_rejected(file_reader, monkeypatch):
    monkeypatch.setattr(json_reader, "MAX_CHUNK_ROWS", 1)
    record = {"gold": "a", "p_a": 0.2, "p_b": 0.1}
    error = file_reader.capture_error(json.dumps([record, record | {"p_c": 0.7}]), JSON)
    assert "'p_c' is absent" in error.detail


def test_error_names_the_line_and_the_path(file_reader):
    body = '{"ok": 1, "out": {"conf": 0.5}}\n\n{"ok": 1, "out": {"conf": "high"}}'
    error = file_reader.capture_error(body, JSON_LINES, correct_column="ok")
    assert error.detail.startswith("At line 3, column 'out.conf'")


@pytest.mark.parametrize(
    ("body", "expected_format", "expected_phrase"),
    [
        ('# run 4\n{"confidence": 1}', "jsonl", "comments"),
        ('{\n  "macro": {"f1": 0.9}\n}', "json", "single JSON object (keys: 'macro')"),
        ('{\n  "confidence": 1\n}\n{\n  "confidence": 1\n}', "json", "several JSON values"),
    ],
)
def test_other_json_is_rejected_with_its_cause(file_reader, body, expected_format, expected_phrase):
    assert detect_format(body.encode()) == expected_format
    media_type = JSON if expected_format == "json" else JSON_LINES
    assert expected_phrase in file_reader.capture_error(body, media_type).detail


KEYS = st.sampled_from(["gold", "pred", "conf", "probs", "score", "out", "a", "b", "id", "steps"])
JSON_VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 0.5, "a", "b", "", "[0.5, 0.5]", "{'a': 1}", "\ud800"]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(KEYS, values, max_size=2),
    max_leaves=3,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(KEYS, JSON_VALUES, max_size=4), max_size=3), st.booleans())
def test_arbitrary_records_yield_one_answer_each_or_an_input_error(file_reader, records, labelled):
    try:
        result = len(file_reader.read_rows(json.dumps(records), JSON, labelled=labelled))
    except CalibrantError as error:
        result = error.status
    assert result in (len(records), 422)
