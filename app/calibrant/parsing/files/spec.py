"""A file's format and compression, as declared by the request's headers and parameters."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from calibrant.errors import UnsupportedMediaTypeError
from calibrant.parsing.tables.column_names import ColumnNames


class FileFormat(Enum):
    JSON = auto()
    JSON_LINES = auto()
    CSV = auto()
    XLSX = auto()
    PARQUET = auto()


_FORMATS_BY_MEDIA_TYPE = {
    "application/json": FileFormat.JSON,
    "application/x-ndjson": FileFormat.JSON_LINES,
    "text/csv": FileFormat.CSV,
    "text/tab-separated-values": FileFormat.CSV,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": FileFormat.XLSX,
    "application/vnd.apache.parquet": FileFormat.PARQUET,
}
MEDIA_TYPES = tuple(_FORMATS_BY_MEDIA_TYPE)  # The aliases below are accepted, but not listed.
_FORMATS_BY_MEDIA_TYPE |= {
    "": FileFormat.JSON,
    "application/x-www-form-urlencoded": FileFormat.JSON,  # the default of `curl -d`
    "application/jsonl": FileFormat.JSON_LINES,
    "application/x-jsonl": FileFormat.JSON_LINES,
    "application/jsonlines": FileFormat.JSON_LINES,
    "application/x-jsonlines": FileFormat.JSON_LINES,
    "application/ndjson": FileFormat.JSON_LINES,
    "application/parquet": FileFormat.PARQUET,
    "application/x-parquet": FileFormat.PARQUET,
    "application/csv": FileFormat.CSV,
    "text/tsv": FileFormat.CSV,
    "application/vnd.ms-excel": FileFormat.CSV,  # sent for .csv files by browsers on Windows
}
_CHARSET = re.compile(r';\s*charset\s*=\s*"?([^\s";]+)', re.IGNORECASE)


@dataclass(frozen=True)
class FileSpec:
    content_type: str = ""
    content_encoding: str = ""
    columns: ColumnNames = field(default_factory=ColumnNames)

    @property
    def format(self) -> FileFormat:
        media_type = self.content_type.partition(";")[0].strip().lower()
        if media_type not in _FORMATS_BY_MEDIA_TYPE:
            raise UnsupportedMediaTypeError(
                "unsupported_media_type",
                f"Content-Type must be one of {', '.join(MEDIA_TYPES)}; got {media_type[:100]!r}. "
                "Send the file itself as the request body.",
            )
        return _FORMATS_BY_MEDIA_TYPE[media_type]

    @property
    def encoding(self) -> str | None:
        """The declared encoding: the `encoding` parameter, or else the Content-Type's charset."""
        charset = _CHARSET.search(self.content_type)
        return self.columns.encoding or (charset[1] if charset else None)

    @property
    def is_gzipped(self) -> bool:
        coding = self.content_encoding.strip().lower()
        if coding not in ("", "identity", "gzip", "x-gzip"):
            raise UnsupportedMediaTypeError(
                "unsupported_media_type",
                f"Content-Encoding must be gzip or omitted; got {coding[:100]!r}.",
            )
        return coding.endswith("gzip")


def is_plain_json(spec: FileSpec) -> bool:
    """Return whether `spec` declares an uncompressed JSON document with no table parameters."""
    return (
        spec.format is FileFormat.JSON
        and not spec.is_gzipped
        and (spec.encoding or "utf-8").lower() == "utf-8"
        and not spec.columns.get_explicit_parameters()
    )
