import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant import limits
from calibrant.errors import LimitExceededError
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.json_depth import measure_json_depth
from calibrant.parsing.schema import Answer
from tests.support.http import assert_problem_response

STRUCTURAL_TEXT = st.text('[]{}"\\é\x02a')
JSON_VALUES = st.recursive(
    st.none() | st.integers() | STRUCTURAL_TEXT,
    lambda values: st.lists(values) | st.dictionaries(STRUCTURAL_TEXT, values),
)


def compute_reference_depth(value):
    if not isinstance(value, list | dict):
        return 0
    children = value.values() if isinstance(value, dict) else value
    return 1 + max(map(compute_reference_depth, children), default=0)


def build_nested_answer(depth):
    metadata = b"[" * (depth - 1) + b"]" * (depth - 1)
    return b'{"confidence": 0.9, "correct": true, "metadata": %s}' % metadata


@given(JSON_VALUES, st.booleans())
def test_depth_matches_the_decoded_value(value, ensure_ascii):
    document = json.dumps(value, ensure_ascii=ensure_ascii).encode()
    assert measure_json_depth(document) == compute_reference_depth(value)


def test_depth_carries_over_long_strings():
    assert measure_json_depth(b'[["%s", [[]]]]' % (b"]" * 200_000)) == 4


def test_depth_limit_is_exact(dataset):
    dataset.update_settings()
    assert dataset.request(
        "POST", "/decisions", build_nested_answer(limits.MAX_JSON_DEPTH)
    ).is_success
    response = dataset.request("POST", "/decisions", build_nested_answer(limits.MAX_JSON_DEPTH + 1))
    assert_problem_response(response, 413, "too_large")


@pytest.mark.parametrize("depth", [2_000, 100_000])
@pytest.mark.parametrize(
    ("method", "path", "template"),
    [
        ("POST", "/decisions", b"%s"),
        ("POST", "/decisions/batch", b'{"answers": [%s]}'),
        ("PUT", "/answers", b'{"answers": [%s]}'),
        ("POST", "/labels", b'{"labels": [%s]}'),
        ("POST", "/calibrators", b"%s"),
        ("PUT", "", b"%s"),
    ],
)
def test_every_json_route_rejects_deep_nesting(dataset, method, path, template, depth):
    dataset.update_settings()
    response = dataset.request(method, path, template % build_nested_answer(depth))
    assert_problem_response(response, 413, "too_large")


@pytest.mark.parametrize(
    "sibling",
    [b'{"probabilities": {"]}": 1}}', b'{"steps": [{"name": "}", "logits": [1, 2]}]}'],
    ids=["flat", "steps"],
)
def test_depth_limit_is_exact_in_a_large_batch(sibling):
    def build_batch(depth):
        return b"[%s]" % b",".join([*[sibling] * 2_000, build_nested_answer(depth - 1)])

    assert len(decode_json(build_batch(limits.MAX_JSON_DEPTH), list[Answer])) == 2_001
    with pytest.raises(LimitExceededError):
        decode_json(build_batch(limits.MAX_JSON_DEPTH + 1), list[Answer])
