import datetime
import gzip
import io
import zipfile

import pytest
from openpyxl import Workbook

from calibrant import limits
from tests.parsing.helpers import XLSX

TABLE = [["id", "Confidence", "correct"], [1, 0.83, True], [], [2.0, "41,5 %", "no"]]
SHEET_PART = "xl/worksheets/sheet2.xml"
ROWS = [
    {"id": "1", "confidence": 0.83, "correct": True},
    {"id": "2", "confidence": 0.415, "correct": False},
]


def build_workbook(hidden_sheets=(), **sheets):
    workbook, file = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden_sheets else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


def build_patched_workbook(part, old, new):
    file = io.BytesIO()
    source = zipfile.ZipFile(io.BytesIO(build_workbook(Data=TABLE)))
    with source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        assert old in source.read(part)
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content.replace(old, new, 1) if name == part else content)
    return file.getvalue()


def test_answer_sheet_is_detected_among_other_sheets(file_reader):
    notes = [["Notes", "on", "the", "run"], ["id"]]
    body = build_workbook(
        Notes=notes, Old=TABLE, Data=[["Title"], [], *TABLE], hidden_sheets=["Old"]
    )
    assert (
        file_reader.read_rows(body, XLSX)
        == file_reader.read_rows(gzip.compress(body), XLSX)
        == ROWS
    )
    assert (file_reader.columns.sheet, file_reader.columns.header_line) == ("Data", 3)


def test_two_answer_sheets_require_the_sheet_parameter(file_reader):
    body = build_workbook(May=TABLE[:2], June=TABLE)
    ambiguous_error = file_reader.capture_error(body, XLSX)
    unknown_error = file_reader.capture_error(body, XLSX, sheet="July")
    assert "'May', 'June'" in ambiguous_error.detail
    assert "no sheet 'July'" in unknown_error.detail
    assert ambiguous_error.parameters == unknown_error.parameters == ("sheet",)
    assert file_reader.read_rows(body, XLSX, sheet="June") == ROWS
    table_with_one_standard_header = [["label", "a", "b"], ["a", 0.7, 0.3]]
    assert (
        "'May', 'June'"
        in file_reader.capture_error(
            build_workbook(May=table_with_one_standard_header, June=table_with_one_standard_header),
            XLSX,
        ).detail
    )


@pytest.mark.parametrize(
    ("value", "expected_phrase"),
    [(datetime.date(2024, 3, 1), "date"), ("#N/A", "#N/A"), ("=1/2", "no stored value")],
)
def test_invalid_cell_error_reports_sheet_row_and_column(file_reader, value, expected_phrase):
    detail = file_reader.capture_error(build_workbook(Data=[*TABLE, [3, value, True]]), XLSX).detail
    assert detail.startswith("At row 5 of 'Data', column 'Confidence'")
    assert expected_phrase in detail


def test_uncalculated_formula_is_rejected_only_in_a_mapped_column(file_reader):
    header = ["label", "p_a", "p_b", "note"]
    error = file_reader.capture_error(build_workbook(Data=[header, ["a", 0.2, "=1-B2"]]), XLSX)
    assert (error.faults[0].line, error.faults[0].column) == (2, "p_b")
    body = build_workbook(Data=[header, ["a", 0.2, 0.8, "=B2"]])
    assert file_reader.read_rows(body, XLSX)[0]["probabilities"] == {"a": 0.2, "b": 0.8}


def test_escaped_control_character_is_decoded(file_reader):
    body = build_workbook(Data=[["pred", "label", "conf"], ["late", "late_x000D_", 0.9]])
    assert file_reader.read_rows(body, XLSX)[0]["label"] == "late"


def test_incorrect_dimensions_do_not_truncate_the_sheet(file_reader):
    assert (
        file_reader.read_rows(
            build_patched_workbook(SHEET_PART, b'ref="A1:C4"', b'ref="A1:B2"'), XLSX
        )
        == ROWS
    )


@pytest.mark.parametrize(
    ("part", "old", "repeated_bytes", "repeat_count"),
    [
        (SHEET_PART, b"</sheetData>", b" ", 3_000_000),
        (SHEET_PART, b"</row>", b"<c/>", 250_000),
        (SHEET_PART, b"</sheetData>", b'<row r="999999999"/>', 1),
        ("xl/styles.xml", b"</cellXfs>", b"<xf/>", 250_000),
    ],
)
def test_decompression_bomb_is_rejected(
    file_reader, monkeypatch, part, old, repeated_bytes, repeat_count
):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2 * limits.MIB)
    assert (
        file_reader.capture_error(
            build_patched_workbook(part, old, repeated_bytes * repeat_count + old), XLSX
        ).status
        == 413
    )


def test_corrupt_workbook_and_xml_entities_are_rejected(file_reader):
    body_with_entity = build_patched_workbook(
        SHEET_PART, b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "aaaa">]><worksheet'
    )
    for body in (b"confidence,correct", build_workbook(Data=TABLE)[:-30], body_with_entity):
        assert "not a readable xlsx" in file_reader.capture_error(body, XLSX).detail
