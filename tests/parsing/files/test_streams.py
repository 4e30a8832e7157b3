import gzip

import pytest

from tests.parsing.files.samples import LINES, ROWS
from tests.parsing.helpers import JSON_LINES


@pytest.mark.parametrize("content_encoding", ["gzip", ""])
def test_gzip_is_decompressed_with_or_without_content_encoding(file_reader, content_encoding):
    assert (
        file_reader.read_rows(
            gzip.compress(LINES.encode()), JSON_LINES, content_encoding=content_encoding
        )
        == ROWS
    )


@pytest.mark.parametrize(
    "body", [gzip.compress(LINES.encode())[:-9], b"{}"], ids=["truncated", "uncompressed"]
)
def test_corrupt_gzip_is_rejected(file_reader, body):
    assert "gzip" in file_reader.capture_error(body, JSON_LINES, content_encoding="gzip").detail


@pytest.mark.parametrize("padding", [gzip.compress(b""), b"\0"], ids=["members", "padding"])
def test_gzip_without_output_is_rejected_early(file_reader, padding):
    body = gzip.compress(LINES.encode()) + padding * 400_000 + b"corrupt"
    assert "small members" in file_reader.capture_error(body, JSON_LINES).detail


def test_multi_member_gzip_is_read_completely(file_reader):
    body = b"".join(gzip.compress(line.encode()) for line in LINES.splitlines(keepends=True))
    assert file_reader.read_rows(body, JSON_LINES) == ROWS
