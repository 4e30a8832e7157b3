"""Detection of a file's format and compression from its first bytes."""

import json
import re
import zlib
from contextlib import suppress

from calibrant.parsing.signatures import GZIP_SIGNATURE, PARQUET_START, WORKBOOK_SIGNATURES

MEDIA_TYPE_BY_FORMAT = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
}
PREFIX_BYTES = 256 * 1024

_GZIP_WINDOW_BITS = 16 + zlib.MAX_WBITS
_JSON_DOCUMENT_START = re.compile(r'\s*(?:\[\s*[{\]]|\{\s*"(?:answers|labels)"|\{[ \t]*[\r\n])')
_JSON_LINES_START = re.compile(r"(?:\s*(?://|#).*\n)*+\s*\{")  # The reader reports comments.


def is_gzipped(prefix: bytes) -> bool:
    return prefix.startswith(GZIP_SIGNATURE)


def detect_format(prefix: bytes) -> str:
    """Return the key of `MEDIA_TYPE_BY_FORMAT` for a file that starts with `prefix`."""
    if is_gzipped(prefix):
        with suppress(zlib.error):  # The reader reports corrupt gzip data.
            prefix = zlib.decompressobj(_GZIP_WINDOW_BITS).decompress(prefix, PREFIX_BYTES)
    if prefix.startswith(WORKBOOK_SIGNATURES):
        return "xlsx"
    if PARQUET_START.match(prefix):
        return "parquet"
    text = prefix.decode(json.detect_encoding(prefix), errors="replace")
    if _JSON_DOCUMENT_START.match(text):
        return "json"
    return "jsonl" if _JSON_LINES_START.match(text) else "csv"
