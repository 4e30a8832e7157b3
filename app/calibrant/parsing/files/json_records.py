"""Conversion of JSON records to answers, through the column mapping if they have other keys."""

import json
from collections.abc import Iterable, Iterator, MutableSequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec

from calibrant.errors import CalibrantError, build_input_error
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.json_depth import build_depth_error
from calibrant.parsing.schema import ANSWER_OUTPUT_FIELDS, RESERVED_FIELDS, Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.tables import ambiguity, cells
from calibrant.parsing.tables.column_inference import infer_record_mapping
from calibrant.parsing.tables.column_mapping import NON_OUTPUT_ROLES, ColumnMapping
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.parsing.tables.grid import ColumnChunk, LazyChunk, Record
from calibrant.parsing.tables.headers import get_role, get_vector_form, parse_option_header

_MAX_PATH_LENGTH = 5

_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def decode_records[Row](
    records: list[str], row_type: type[Row], *, are_delimited: bool = False
) -> list[Row]:
    """Decode records in the schema `row_type`. `are_delimited` means each is one JSON value."""
    if are_delimited:
        with suppress(CalibrantError, UnicodeError):  # Decoding each record finds the cause.
            return decode_json(f"[{','.join(records)}]", list[row_type])  # type: ignore[valid-type]
    return [decode_record(record, row_type, row) for row, record in enumerate(records)]


def decode_record[Row](record: str, row_type: type[Row], row: int) -> Row:
    try:
        return decode_json(record, row_type, row=row)
    except UnicodeEncodeError:
        decode_json(record.encode(errors="replace"), row_type, row=row)  # raises any other error
    try:  # msgspec validates only the strings that it uses.
        return decode_json(record.encode(errors="surrogateescape"), row_type, row=row)
    except CalibrantError:
        raise build_input_error(cells.ENCODING_MESSAGE, row=row, parameters=("encoding",)) from None


def list_keys(record: str) -> set[str]:
    """Return no keys for an invalid record, which `decode_records` reports."""
    try:
        return set(_decode_keys(record.encode(errors="replace")))
    except msgspec.DecodeError, RecursionError:
        return set()


def is_table(keys: set[str], names: ColumnNames, *, labelled: bool) -> bool:
    """Return whether records with `keys` need the column mapping to become answers."""
    has_response = "response" in keys and not keys.isdisjoint(("format", "custom_id"))
    if (has_response or "steps" in keys) and not names.selects_output():
        return False
    if names.selects_columns():
        return True
    aliased_roles = set(map(get_role, keys - RESERVED_FIELDS))
    return bool(keys - RESERVED_FIELDS) and (
        keys.isdisjoint(ANSWER_OUTPUT_FIELDS)
        or (labelled and keys.isdisjoint(("label", "correct")))
        or ("prediction" in aliased_roles and not keys & {"prediction", "correct", "probabilities"})
    )


def needs_renaming(keys: set[str], names: ColumnNames, *, labelled: bool) -> bool:
    """Return whether records that are no table have their id or label under another key."""
    aliased_roles = set(map(get_role, keys - RESERVED_FIELDS))
    return names.selects_columns() or (
        labelled
        and keys.isdisjoint(("label", "correct", "steps"))
        and not aliased_roles.isdisjoint(("label", "correct"))
    )


def has_other_keys(labelled_record: str) -> bool:
    """Return whether the record needs the column mapping, even without any parameter."""
    keys, names = list_keys(labelled_record), ColumnNames()
    return is_table(keys, names, labelled=True) or needs_renaming(keys, names, labelled=True)


def check_answer_keys(records: list[str], answers: list[Answer], parsing: ParsingSettings) -> None:
    """Apply the checks of a table's columns to labelled `answers`, decoded from `records`."""
    may_be_binary = answers[0].confidence is not None and len(parsing.options or ()) <= 2
    # The schema defines `confidence`, so only a large sample of both predictions contradicts it.
    if may_be_binary and len({answer.prediction for answer in answers}) == 2:
        ambiguity.check_confidence_column(
            "confidence", answers, is_ambiguous=False, min_rows=ambiguity.MIN_ROWS
        )
    other_keys = list_keys(records[0]) - RESERVED_FIELDS - answers[0].attribute_by_name.keys()
    if other_keys and ambiguity.are_labels_predictions(answers):
        headers, rows = ["label", *sorted(other_keys)], list(map(_load_record, records, count()))
        mapping = ColumnMapping(headers, columns_by_role={"label": 0})
        mapping.unassigned_columns = list(range(1, len(headers)))
        ambiguity.check_label_column(mapping, _build_chunk(headers, rows), answers)


class KeyRenamer:
    """Maps the ids and labels of records that no table can hold, such as vendors' responses."""

    def __init__(self, first_record: str, names: ColumnNames, *, labelled: bool) -> None:
        headers = list(_flatten_record(_load_record(first_record, 0)))
        mapping = infer_record_mapping(headers, names, (), labelled=labelled)
        self._keys_by_role = {
            role: headers[column]
            for role, column in mapping.columns_by_role.items()
            if role in NON_OUTPUT_ROLES
        }
        self._removed_keys = {*names.list_ignored_columns(), *self._keys_by_role.values()}

    def rename_keys(self, records: list[str]) -> list[str]:
        return [
            self._rename_record_keys(_load_record(record, row))
            for row, record in enumerate(records)
        ]

    def _rename_record_keys(self, fields: dict[str, Any]) -> str:
        values = _flatten_record(fields)
        fields = {key: value for key, value in fields.items() if key not in self._removed_keys}
        fields |= {role: values[key] for role, key in self._keys_by_role.items() if key in values}
        return json.dumps(fields)


@dataclass
class JsonGrid:
    """Records as a table, whose columns are the dotted paths of the first chunk's values."""

    record_chunks: Iterator[list[str]]
    names: ColumnNames
    encoding: str | None
    header_line = 1
    implied_decimal_separators = "."
    sheet = None

    def read_header(self) -> tuple[list[Record], list[str]]:
        self._row_count = 0
        self._first_rows = self._load_rows(next(self.record_chunks))
        paths = dict.fromkeys(path for row in self._first_rows for path in row)
        self._headers = list(paths) or [""]
        return [], self._headers

    def iter_chunks(self, width: int, line_numbers: MutableSequence[int]) -> Iterator[ColumnChunk]:
        """The source of `record_chunks` appends to `line_numbers`."""
        yield _build_chunk(self._headers, self._first_rows)
        for rows in map(self._load_rows, self.record_chunks):
            for path in sorted(set[str]().union(*rows).difference(self._headers)):
                if get_role(path) or parse_option_header(path):  # It would be ignored.
                    raise build_input_error(
                        f"The key {cells.quote_text(path)} is absent from the first records, "
                        "which determine the columns. Add it to the first record, as null."
                    )
            yield _build_chunk(self._headers, rows)

    def _load_rows(self, records: list[str]) -> list[dict[str, Any]]:
        first_row, self._row_count = self._row_count, self._row_count + len(records)
        return [
            _flatten_record(_load_record(record, row), self.names.option_columns)
            for row, record in enumerate(records, first_row)
        ]


def _build_chunk(headers: list[str], rows: list[dict[str, Any]]) -> ColumnChunk:
    return LazyChunk(
        len(headers), lambda column: cells.ValueColumn([row.get(headers[column]) for row in rows])
    )


def _load_record(record: str, row: int) -> dict[str, Any]:
    try:
        fields = json.loads(record)
    except RecursionError:
        raise build_depth_error(row) from None
    except ValueError as error:
        reason = getattr(error, "msg", "an integer is too long")
        raise build_input_error(f"The input is not valid JSON ({reason}).", row=row) from None
    if not isinstance(fields, dict):
        raise build_input_error("Expected a JSON object.", row=row)
    return fields


def _flatten_record(fields: dict[str, Any], vector_path: str | None = None) -> dict[str, Any]:
    """Return the values by dotted path. An object of values by option remains one value."""

    def iter_values(items: Iterable[tuple[str, Any]], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in items:
            path = prefix + key
            if (
                isinstance(value, dict)
                and path != vector_path
                and not get_vector_form(key)
                and path.count(".") < _MAX_PATH_LENGTH
            ):
                yield from iter_values(value.items(), f"{path}.")
            else:
                yield path, value

    return dict(iter_values(fields.items(), ""))
