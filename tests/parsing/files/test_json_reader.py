import json

import pytest

from calibrant import limits
from calibrant.parsing.files import decode_answers, json_reader
from tests.parsing.files.samples import LINES, ROWS
from tests.parsing.helpers import JSON, JSON_LINES, get_error_location


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(json_reader, "MAX_CHUNK_CHARACTERS", 300)
    monkeypatch.setattr(limits, "MAX_ANSWER_BYTES", 200)


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", [ROWS, {"answers": ROWS}])
def test_windowed_reading_matches_whole_document_decoding(file_reader, document, indent):
    body = json.dumps(document, indent=indent) + "\n"
    assert file_reader.read_rows(body, JSON) == ROWS
    assert len(list(file_reader.open_file(body, JSON).iter_chunks())) > 10
    assert [row.id for row in decode_answers(body.encode())] == [row["id"] for row in ROWS]
    assert file_reader.columns is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\n \n"])
def test_json_lines_accepts_bom_crlf_and_blank_lines(file_reader, encoding, line_ending):
    assert (
        file_reader.read_rows(LINES.replace("\n", line_ending).encode(encoding), JSON_LINES) == ROWS
    )


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize(
    "invalid_row", ['{"confidence": NaN}', '{"confidence": 2}', '{"confidence": "x"}']
)
def test_error_in_later_chunk_reports_row_and_line(file_reader, invalid_row):
    document_error = file_reader.capture_error(json.dumps(ROWS)[:-1] + f", {invalid_row}]", JSON)
    lines_error = file_reader.capture_error(f"\n{LINES}{invalid_row}", JSON_LINES)
    assert (
        get_error_location(document_error) == get_error_location(lines_error) == (100, "confidence")
    )
    assert lines_error.detail.startswith("At line 102, `confidence`")


@pytest.mark.usefixtures("small_window")
@pytest.mark.parametrize(
    ("template", "expected_phrase"),
    [
        ('{"answers": [%s], "target": 1}', "unknown field `target`"),
        ('{"target": 1, "answers": [%s]}', "unknown field `target`"),
        ('{"answers": [%s], "answers": [{}]}', "one array"),
        ('{"answers": [%s], "answers": []}', "one array"),
        ('{"answers": [%s]', "not valid JSON"),
        ("[%s", "not valid JSON"),
        ("[%s,]", "not valid JSON"),
        ("[%s] []", "not valid JSON"),
    ],
)
def test_invalid_envelope_is_rejected(file_reader, template, expected_phrase):
    error = file_reader.capture_error(template % json.dumps(ROWS)[1:-1], JSON)
    assert error.status == 422
    assert expected_phrase in error.detail


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_document_accepts_bom_and_utf16(file_reader, encoding):
    assert (
        file_reader.read_rows(json.dumps(ROWS, ensure_ascii=False).encode(encoding), JSON) == ROWS
    )
