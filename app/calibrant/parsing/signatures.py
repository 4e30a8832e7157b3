"""The first bytes of binary file formats."""

import re

GZIP_SIGNATURE = b"\x1f\x8b"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP (xlsx) and OLE2 (xls)
# A CSV header may start with the same letters as Parquet, but has no control characters.
PARQUET_START = re.compile(rb"PAR[1E].{0,1024}?[\x00-\x08]", re.DOTALL)
SIGNATURE_BYTES = 2048

_UNSUPPORTED_FORMATS = {
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an Arrow or Feather table": rb"ARROW1\x00|FEA1.{0,1024}?\x00",
    "an HDF5 file": rb"\x89HDF",
    "a SQLite database": rb"SQLite format 3\x00",
    "an Avro file": rb"Obj\x01",
    "an R data file": rb"(?:RD[XA]\d\n)?X\n\x00",
    "an SPSS or Stata data file": rb"\$FL[23]@|<stata_dta>",
    "a PDF document": rb"%PDF-",
    "a bzip2, xz, Zstandard or 7z archive": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf",
    "UTF-32 text": rb"\xff\xfe\x00\x00|\x00\x00\xfe\xff",
}


def describe_binary_format(prefix: bytes) -> str | None:
    """Return the end of the sentence "The file is ...", or None if `prefix` may start text."""
    if prefix.startswith(WORKBOOK_SIGNATURES):
        return "a workbook or an archive, not text. Send a workbook with the xlsx Content-Type."
    if PARQUET_START.match(prefix):
        return "Parquet, not text. Send it with the Content-Type application/vnd.apache.parquet."
    for name, signature in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, prefix, re.DOTALL):
            return f"{name}, which is unsupported. Save it as Parquet, or as CSV or JSON in UTF-8."
    return None
