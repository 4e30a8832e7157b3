import bz2
import io
import pickle

import numpy as np
import pytest

from tests.parsing.helpers import CSV, JSON, JSON_LINES

TEMPLATES = {
    CSV: "pred,label,conf,note\nother,other,0.9,%(note)s\n%(word)s,other,0.5,x\n",
    JSON_LINES: '{"prediction": "other", "label": "other", "confidence": 0.9, "note": "%(note)s"}\n'
    '{"prediction": "%(word)s", "label": "other", "confidence": 0.5}',
}
TEMPLATES[JSON] = f"[{TEMPLATES[JSON_LINES].replace('\n', ',')}]"


def encode_file(media_type, encoding, word="other", note="x"):
    return (TEMPLATES[media_type] % {"word": word, "note": note}).encode(encoding)


@pytest.mark.parametrize("media_type", TEMPLATES)
@pytest.mark.parametrize(
    ("word", "encoding"),
    [("£9", "latin-1"), ("mokėjimas", "cp1257"), ("返金", "cp932"), ("reçu", "mac_roman")],
)
def test_legacy_encoding_must_be_declared(file_reader, media_type, word, encoding):
    body = encode_file(media_type, encoding, word)
    error = file_reader.capture_error(body, media_type)
    assert (error.row, error.parameters) == (1, ("encoding",))
    assert file_reader.read_rows(body, media_type, encoding=encoding)[1]["prediction"] == word
    rows = file_reader.read_rows(body, f'{media_type}; Charset="{encoding}"')
    assert rows[1]["prediction"] == word


@pytest.mark.parametrize("media_type", TEMPLATES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_overrides_the_declared_encoding(file_reader, media_type, encoding):
    body = encode_file(media_type, encoding, "reçu")
    assert file_reader.read_rows(body, media_type, encoding="cp1251")[1]["prediction"] == "reçu"


@pytest.mark.parametrize("media_type", TEMPLATES)
def test_undecodable_bytes_in_an_ignored_value_change_nothing(file_reader, media_type):
    expected = file_reader.read_rows(encode_file(media_type, "ascii"), media_type)
    body = encode_file(media_type, "cp1252", note="déjà")
    assert file_reader.read_rows(body, media_type) == expected


def test_undecodable_header_is_an_error_only_for_an_option(file_reader):
    file_reader.read_rows("Résumé\nconf,correct,durée\n0.9,1,12".encode("cp1252"))
    assert file_reader.columns.ignored == ["dur\N{REPLACEMENT CHARACTER}e"]
    body = "label,a,b,thé\na,0.1,0.2,0.7".encode("cp1252")
    for options in (None, ["a", "b", "thé"]):
        assert file_reader.capture_error(body, options=options).parameters == ("encoding",)


@pytest.mark.parametrize("encoding", ["klingon", "unicode_escape", "zip", "x-user-defined", "\0"])
def test_unsupported_encoding_is_rejected(file_reader, encoding):
    error = file_reader.capture_error("conf,correct\n0.9,1", encoding=encoding)
    assert error.parameters == ("encoding",)


def test_utf16_without_a_byte_order_mark_must_be_declared(file_reader):
    body = encode_file(CSV, "utf-16-le")
    assert file_reader.capture_error(body).parameters == ("encoding",)
    assert len(file_reader.read_rows(body, encoding="utf-16le")) == 2


@pytest.mark.parametrize("media_type", TEMPLATES)
def test_binary_format_is_named(file_reader, media_type):
    np.save(array_file := io.BytesIO(), np.eye(2))
    bodies = {
        "NumPy": array_file.getvalue(),
        "pickle": pickle.dumps([]),
        "bzip2": bz2.compress(b"a"),
    }
    for name, body in bodies.items():
        assert name in file_reader.capture_error(body, media_type).detail
