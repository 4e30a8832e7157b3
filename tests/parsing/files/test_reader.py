import gzip
import tracemalloc

import pytest

from calibrant import limits
from calibrant.parsing.files import (
    json_reader,
)
from tests.parsing.files.samples import LINES
from tests.parsing.helpers import CSV, JSON, JSON_LINES, get_error_location


@pytest.mark.parametrize(
    ("body", "media_type"), [("[]", JSON), ('{"answers": [ ]}', ""), ("\n", JSON_LINES), ("", CSV)]
)
def test_empty_file_yields_no_chunks(file_reader, body, media_type):
    assert list(file_reader.open_file(body, media_type).iter_chunks()) == []


@pytest.mark.parametrize(
    ("prefix", "repeated_bytes", "media_type", "expected_status"),
    [
        (b"[", b"{},", JSON, 422),
        (b"[", b"0,", JSON, 422),
        (b'[{"logits": [', b"0,", JSON, 413),
        (b'[{"id": "', b"x", JSON, 413),
        (b"[", b"[", JSON, 413),
        (b"", b"x", JSON_LINES, 413),
        (b"confidence,correct\n", b"x", CSV, 413),
        (b"confidence,correct\n", b'"x\n",', CSV, 413),
    ],
)
def test_oversized_body_is_rejected_with_bounded_memory(
    file_reader, monkeypatch, prefix, repeated_bytes, media_type, expected_status
):
    monkeypatch.setattr(limits, "MAX_ANSWER_BYTES", 50_000)
    monkeypatch.setattr(json_reader, "MAX_CHUNK_CHARACTERS", 50_000)
    body = prefix + repeated_bytes * (30_000_000 // len(repeated_bytes))
    parameters = {"encoding": "utf-8"} if media_type == CSV else {}
    tracemalloc.start()
    try:
        assert file_reader.capture_error(body, media_type, **parameters).status == expected_status
        assert tracemalloc.get_traced_memory()[1] < len(body) / 2
    finally:
        tracemalloc.stop()


def test_answer_count_line_count_and_decompressed_size_are_limited(file_reader, monkeypatch):
    assert len(file_reader.read_rows(LINES, JSON_LINES, max_answers=100)) == 100
    assert file_reader.capture_error(LINES, JSON_LINES, max_answers=99).status == 413
    assert file_reader.capture_error("\n" * 1_100_000, JSON_LINES, max_answers=1).status == 413
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", len(LINES.encode()) - 1)
    error = file_reader.capture_error(gzip.compress(LINES.encode()), JSON_LINES)
    assert error.status == 413
    assert "decompressed" in error.detail


def test_unsupported_media_type_encoding_and_parameter_are_rejected(file_reader):
    assert "text/csv" in file_reader.capture_error("", "multipart/form-data; boundary=x").detail
    assert file_reader.capture_error("[]", JSON, content_encoding="br").status == 415
    assert "UTF-8" in file_reader.capture_error(LINES.encode("cp1252"), JSON_LINES).detail
    error = file_reader.capture_error(LINES, JSON_LINES, label_column="gold")
    assert get_error_location(error) == (None, "label_column")
    assert error.parameters == ("label_column",)
