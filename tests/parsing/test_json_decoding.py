import pytest

from calibrant.parsing.answers import parse_answers
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer, AnswerList
from tests.parsing.helpers import capture_error, get_error_location


def parse_as_second_row(row_json):
    body = b'{"answers": [{"confidence": 0.5}, %s]}' % row_json.encode()
    return parse_answers(decode_json(body, AnswerList).answers, labelled=False)


@pytest.mark.parametrize("value", ["NaN", "Infinity", "-Infinity", "1e999", "null", "true", '"1"'])
@pytest.mark.parametrize(
    ("field", "template"),
    [("probabilities", '{"a": %s}'), ("logits", "[1, %s]"), ("confidence", "%s")],
)
def test_non_finite_or_non_numeric_value_is_rejected_with_row_and_field(value, field, template):
    error = capture_error(parse_as_second_row, f'{{"{field}": {template % value}}}')
    assert (error.status, error.faults[0].row) == (422, 1)
    assert error.faults[0].field.startswith(field)


@pytest.mark.parametrize("field", ["revision", "target_accuracy", "assurance"])
def test_query_parameter_in_body_is_rejected(field):
    answer_error = capture_error(parse_as_second_row, f'{{"confidence": 0.5, "{field}": 0.9}}')
    envelope_error = capture_error(decode_json, f'{{"answers": [], "{field}": 0.9}}', AnswerList)
    assert get_error_location(answer_error) == (1, field)
    assert get_error_location(envelope_error) == (None, field)
    assert answer_error.parameters == envelope_error.parameters == (field,)
    assert "query string" in answer_error.detail
    assert "query string" in envelope_error.detail


@pytest.mark.parametrize("body", [b"", b"{", b'{"id": "\xff"}', b'{"id": "\\ud800"}', b"{} {}"])
def test_malformed_json_is_rejected(body):
    assert "not valid JSON" in capture_error(decode_json, body, Answer).detail


@pytest.mark.parametrize(
    "body", ['{"x": ' + "[" * 100_000, '{"id": "%s"}' % ("x" * 257)], ids=["depth", "id_length"]
)
def test_exceeding_a_limit_returns_413(body):
    assert capture_error(decode_json, body, Answer).status == 413


def test_long_unknown_field_name_is_truncated_in_error():
    assert len(capture_error(decode_json, '{"%s": 1}' % ("x" * 10_000), AnswerList).detail) < 500
