"""The general JSON reader is the reference."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.parsing.files import decode_answers, uniform_json
from calibrant.parsing.files.uniform_json import decode_uniform_answers
from calibrant.parsing.schema import Answer

STYLES = [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}]
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**18), 10**18)
ROWS = [{"logits": {"a1": index / 7, "b": -1e-30, "e": index}} for index in range(5)]


@pytest.fixture(autouse=True, scope="module")
def accept_small_documents():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(uniform_json, "MIN_DOCUMENT_BYTES", 0)
        yield


def assert_equal_to_general_reader(uniform, document):
    values, expected = uniform.values.tolist(), decode_answers(document)
    if uniform.options:
        values = [dict(zip(uniform.options, row, strict=True)) for row in values]
    # `repr` includes the order of the options, and the sign of a zero.
    assert repr([Answer(**{uniform.field: value}) for value in values]) == repr(expected)


@st.composite
def generate_uniform_rows(draw):
    names = draw(st.lists(st.text('ab1e.%"\\é', min_size=1), min_size=1, max_size=4, unique=True))
    field, values = draw(
        st.sampled_from(
            [
                ("logprobs", st.fixed_dictionaries(dict.fromkeys(names, NUMBERS)).map(sort_keys)),
                ("probabilities", st.lists(NUMBERS, min_size=len(names), max_size=len(names))),
                ("margin", NUMBERS),
            ]
        )
    )
    return [{field: value} for value in draw(st.lists(values, min_size=3, max_size=6))]


def sort_keys(mapping):
    return dict(sorted(mapping.items()))


@given(generate_uniform_rows(), st.sampled_from(STYLES), st.booleans(), st.booleans())
def test_uniform_document_is_decoded(rows, style, has_envelope, ensure_ascii):
    value = {"answers": rows} if has_envelope else rows
    document = json.dumps(value, ensure_ascii=ensure_ascii, **style).encode() + b"\r\n"
    assert_equal_to_general_reader(decode_uniform_answers(document), document)


@pytest.mark.parametrize("row_index", [0, 2, -1])
@pytest.mark.parametrize(
    "other_row",
    [
        {"logits": {"a2": 0, "b": 0, "e": 0}},
        {"logits": {"b": 0, "a1": 0, "e": 0}},
        {"logits": {"a1": 0, "b": 0}},
        {"logits": {"a1": 0, "b": "0", "e": 0}},
        {"logits": {"a1": 0, "b": None, "e": 0}},
        {"logits": {"a1": 0, "b": np.nan, "e": 0}},
        {"logits": {"a1": 0, "b": 10**40, "e": 0}},
        {"logprobs": {"a1": 0, "b": 0, "e": 0}},
        {"logits": {"a1": 0, "b": 0, "e": 0}, "id": "x"},
        {"logits": {"a1": 0, "b": 0, "e": 0}, "id": 1},
        {"logits": {"a1": 0, "b": 0, "e": 0}, "language": "en"},
        {"language": "en", "logits": {"a1": 0, "b": 0, "e": 0}},
        {"prediction": "b", "logits": {"a1": 0, "b": 0, "e": 0}},
    ],
)
def test_one_different_answer_is_left_to_the_general_reader(other_row, row_index):
    rows = list(ROWS)
    rows[row_index] = other_row
    assert decode_uniform_answers(json.dumps(rows).encode()) is None


@pytest.mark.parametrize(
    "row",
    [
        '{"id": 1, "score": 0}',
        '{"score": 0, "ignored": 1}',
        '{"weight": 1}',
        '{"logits": {"a": 0, "a": 1}}',
        '{"logits": {"a 0, b": 1}}',
        '{"logits": {"a 0}": 1}}',
        '{"logits": {"e\\u0301": 0, "b": 1}}',
        '{"logits": {}}',
        '{"steps": [{"name": "a", "confidence": 0}]}',
    ],
)
def test_other_repeated_answers_are_left_to_the_general_reader(row):
    assert decode_uniform_answers(f"[{', '.join([row] * 5)}]".encode()) is None


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("rows", [ROWS, [{"logits": [1.5, 2]}] * 5, [{"score": 0.25}] * 5])
def test_edited_document_is_never_misread(rows, style):
    rng, accepted_count = random.Random(0), 0
    for _ in range(1_500):
        document = bytearray(json.dumps({"answers": rows}, **style).encode())
        for _ in range(rng.randint(1, 2)):
            start, replacement = rng.randrange(len(document)), rng.choice(b'019.e-+,:"{}[] \n\0a')
            document[start : start + rng.randint(0, 2)] = [replacement] * rng.randint(0, 1)
        if (uniform := decode_uniform_answers(bytes(document))) is not None:
            assert_equal_to_general_reader(uniform, bytes(document))
            accepted_count += 1
    assert accepted_count > 20
