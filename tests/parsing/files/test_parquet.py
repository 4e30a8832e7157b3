import base64
import datetime
import gzip
import io
import math
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from calibrant import limits
from calibrant.parsing.tables.chunk_limits import MAX_CHUNK_ROWS
from tests.parsing.helpers import CSV, PARQUET

COLUMNS = {"confidence": [0.25, 0.5], "correct": [True, False]}
ROWS = [{"confidence": 0.25, "correct": True}, {"confidence": 0.5, "correct": False}]
MAP_TYPE = pa.map_(pa.string(), pa.float64())


def write_parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def repeat_columns(row_count):
    return {"confidence": [0.5] * row_count, "correct": [True] * row_count}


@pytest.mark.parametrize("media_type", [PARQUET, "application/x-parquet", "application/parquet"])
@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_result_and_column_report_equal_those_of_csv(file_reader, media_type, encode):
    frame = pd.DataFrame(
        {"uid": [7, 8], "gold": ["A", "B"], "a_prob": [1 / 3, None], "b_prob": [1e-9, 1.0]}
    )
    expected_rows = file_reader.read_rows(frame.to_csv(index=False))
    expected_columns = file_reader.columns.read
    assert file_reader.read_rows(encode(frame.to_parquet()), media_type) == expected_rows
    assert file_reader.columns.read == expected_columns


@pytest.mark.parametrize(
    "confidences",
    [
        pa.array([0.25, 0.5], pa.float32()),
        pa.array([0.25, 0.5]).cast(pa.float16()),
        [Decimal("0.250"), Decimal("0.500")],
        pa.array(["25%", "0.5"]).dictionary_encode(),
        [b"0.25", b"0.5"],
    ],
)
def test_numeric_types_are_equivalent(file_reader, confidences):
    body = write_parquet(COLUMNS | {"confidence": confidences}, row_group_size=1)
    assert file_reader.read_rows(body, PARQUET) == ROWS


@pytest.mark.parametrize(
    ("ids", "expected_id"),
    [
        ([2**53 + 1, None], str(2**53 + 1)),
        (pa.array([2**64 - 1, None], pa.uint64()), str(2**64 - 1)),
        ([1234567890123456.0, None], "1234567890123456"),
        ([Decimal("12.000"), None], "12"),
        (pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()), str(uuid.UUID(int=1))),
    ],
)
def test_ids_are_exact(file_reader, ids, expected_id):
    rows = file_reader.read_rows(write_parquet(COLUMNS | {"id": ids}), PARQUET)
    assert [row.get("id") for row in rows] == [expected_id, None]


def test_unused_columns_of_any_type_are_ignored(file_reader):
    unused = {
        "created": pa.array([2**62, None], pa.timestamp("ms", "UTC")),
        "tags": [["a"], []],
        "extra": pa.array([[("a", 1.0)], None], MAP_TYPE),
        "image": [b"\xff", b""],
        "empty": [None, None],
    }
    assert file_reader.read_rows(write_parquet(unused | COLUMNS), PARQUET) == ROWS
    assert file_reader.columns.ignored == list(unused)


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 9, 2), pd.Index(["5", "7"])])
def test_named_pandas_index_is_a_column(file_reader, index):
    body = pd.DataFrame(COLUMNS, index=index.rename("id")).to_parquet()
    assert [row["id"] for row in file_reader.read_rows(body, PARQUET)] == ["5", "7"]


def test_unnamed_pandas_index_is_not_an_option(file_reader):
    frame = pd.DataFrame({"a": 0.25, "b": 0.75, "label": "a"}, index=[1, 0, 0])
    rows = file_reader.read_rows(frame.to_parquet(), PARQUET)
    assert rows[0]["probabilities"] == {"a": 0.25, "b": 0.75}


def test_decimal_parameter_does_not_change_stored_numbers(file_reader):
    body = write_parquet({"a_logit": [1.234, -math.inf], "b_logit": [Decimal("1.234")] * 2})
    rows = file_reader.read_rows(body, PARQUET, labelled=False, decimal=",")
    assert [row["logits"] for row in rows] == [{"a": 1.234, "b": 1.234}, {"a": -9999, "b": 1.234}]


@pytest.mark.parametrize(
    ("column", "values", "expected_message"),
    [
        ("confidence", [0.5, None], "missing"),
        ("confidence", [0.5, math.nan], "got 'nan'"),
        ("confidence", [0.5, 1.5], "between 0 and 1"),
        ("correct", [True, None], ""),
        ("id", [1.0, 2.0**53], "rounded"),
        ("id", [None, datetime.date(2020, 1, 1)], "date"),
        ("id", [None, [1]], "nested or binary"),
    ],
)
def test_error_names_row_and_column(file_reader, column, values, expected_message):
    error = file_reader.capture_error(write_parquet(COLUMNS | {column: values}), PARQUET)
    assert error.detail.startswith("At row 1, ")
    assert expected_message in error.detail
    if expected_message:
        assert error.faults[0].column == column


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([{"a": 0.5}, {"b": 0.75}], {"b": 0.75}),
        (pa.array([[("a", 0.5)], [("b", 0.75)]], MAP_TYPE), {"b": 0.75}),
        ([[0.5, 0.5], [0.25, 0.75]], {"a": 0.25, "b": 0.75}),
    ],
    ids=["struct", "map", "list"],
)
def test_nested_output_column_is_a_json_field(file_reader, probabilities, expected):
    body = write_parquet({"probabilities": probabilities, "team": ["a", "b"], "uid": [1, 2]})
    rows = file_reader.read_rows(body, PARQUET, options=["a", "b"], label_column="team")
    assert rows[1] == {"id": "2", "label": "b", "probabilities": expected}


def test_polars_steps_with_categorical_names_span_row_groups(file_reader):
    step = {"name": "intent", "confidence": 0.5, "correct": True}
    step_type = pl.Struct({"name": pl.Categorical, "confidence": pl.Float64, "correct": pl.Boolean})
    file = io.BytesIO()
    frame = pl.DataFrame({"steps": [[step]] * 4}).cast({"steps": pl.List(step_type)})
    frame.write_parquet(file, row_group_size=2)
    rows = file_reader.read_rows(file.getvalue(), PARQUET, labelled=False)
    assert rows == [{"steps": [step]}] * 4


def test_nan_in_a_later_chunk_of_nested_values_names_its_row(file_reader):
    body = write_parquet({"logits": [[0.0, 1.0]] * MAX_CHUNK_ROWS + [[math.nan, 1.0]]})
    error = file_reader.capture_error(body, PARQUET, labelled=False)
    assert (error.faults[0].row, error.status) == (MAX_CHUNK_ROWS, 422)
    assert "finite" in error.detail


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda body: b"",
        lambda body: body[:-20],
        lambda body: body[:4] + bytes(40) + body[44:],
    ],
    ids=["empty", "truncated", "zeroed page"],
)
def test_unreadable_file_is_rejected(file_reader, corrupt):
    error = file_reader.capture_error(corrupt(write_parquet(COLUMNS)), PARQUET)
    assert (error.status, "not readable as Parquet" in error.detail) == (422, True)


class PlaintextKmsClient(encryption.KmsClient):
    def wrap_key(self, key_bytes, master_key_identifier):
        return base64.b64encode(key_bytes)


@pytest.mark.parametrize("plaintext_footer", [True, False])
def test_encrypted_file_is_rejected(file_reader, plaintext_footer):
    configuration = encryption.EncryptionConfiguration(
        "footer", column_keys={"column": ["confidence"]}, plaintext_footer=plaintext_footer
    )
    factory = encryption.CryptoFactory(lambda _: PlaintextKmsClient())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), configuration)
    body = write_parquet(COLUMNS, encryption_properties=properties)
    assert "encrypted" in file_reader.capture_error(body, PARQUET).detail


def test_table_without_columns_is_rejected(file_reader):
    assert "no columns" in file_reader.capture_error(write_parquet({}), PARQUET).detail


def test_parquet_sent_as_csv_names_the_media_type(file_reader):
    assert PARQUET in file_reader.capture_error(write_parquet(COLUMNS), CSV).detail


def test_row_limit_is_checked_before_decoding(file_reader):
    body = write_parquet(COLUMNS)
    error = file_reader.capture_error(body[:4] + bytes(40) + body[44:], PARQUET, max_answers=1)
    assert error.status == 413


def test_column_limit_counts_struct_fields(file_reader, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_COLUMNS", 3)
    body = write_parquet(COLUMNS | {"extra": [{"a": 1, "b": 2}] * 2})
    assert "3 columns; got 4" in file_reader.capture_error(body, PARQUET).detail


@pytest.mark.parametrize(
    "values",
    [
        ["x" * 20_000] * 100,
        pa.array(["x" * 20_000] * 100).cast(pa.json_()),
        [[{"text": "x" * 2_000}] * 10] * 100,
        pa.array([[("x" * 20_000, 1.0)]] * 100, MAP_TYPE),
        [[0] * 2_000] * 100,
    ],
    ids=["string", "json", "nested string", "map key", "run length"],
)
@pytest.mark.parametrize("store_schema", [True, False])
def test_expansion_is_checked_before_decoding(file_reader, monkeypatch, values, store_schema):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", limits.MIB)
    body = write_parquet(repeat_columns(100) | {"extra": values}, store_schema=store_schema)
    corrupt_body = body[:4] + bytes(20) + body[24:]  # Decoding the first column would give a 422.
    assert "limit of 1 MiB" in file_reader.capture_error(corrupt_body, PARQUET).detail


def test_prefix_encoding_is_read_within_the_size_limit(file_reader, monkeypatch):
    body = write_parquet(
        repeat_columns(100) | {"text": ["x" * 20_000] * 100},
        use_dictionary=False,
        column_encoding={"text": "DELTA_BYTE_ARRAY"},
    )
    assert len(file_reader.read_rows(body, PARQUET)) == 100
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", limits.MIB)
    assert file_reader.capture_error(body, PARQUET).status == 413


def test_oversized_row_is_rejected(file_reader):
    body = write_parquet(COLUMNS | {"text": ["", "x" * limits.MAX_ANSWER_BYTES]})
    error = file_reader.capture_error(body, PARQUET)
    assert (error.status, error.faults[0].row) == (413, 1)
