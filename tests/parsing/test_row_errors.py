import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.parsing.helpers import CSV, JSON, JSON_LINES

VALID_ROW = {"confidence": 0.5, "correct": True}
INVALID_ROWS = [
    {"confidence": "high", "correct": True},
    {"confidence": 7, "correct": True},
    {"confidence": 0.5, "correct": "maybe"},
    {"confidence": 0.5, "correct": None},
]


def encode_rows(rows, media_type):
    if media_type == CSV:
        lines = (f"{row['confidence']},{row['correct'] or ''}\n" for row in rows)
        return "confidence,correct\n" + "".join(lines)
    return json.dumps(rows) if media_type == JSON else "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize("media_type", [CSV, JSON, JSON_LINES])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.dictionaries(st.integers(0, 29), st.sampled_from(INVALID_ROWS), min_size=1, max_size=14))
def test_error_lists_the_first_ten_invalid_rows(file_reader, media_type, invalid_rows):
    rows = [invalid_rows.get(index, VALID_ROW) for index in range(30)]
    error = file_reader.capture_error(encode_rows(rows, media_type), media_type)
    assert [fault.row for fault in error.faults] == sorted(invalid_rows)[:10]


def test_detail_states_a_repeated_message_once(file_reader):
    assert file_reader.capture_error("conf,correct\n,1\n1,1\n,0").detail == (
        "At line 2, column 'conf': The confidence is missing. Also at line 4, column 'conf'."
    )
