import io

import openpyxl
import pandas as pd

from tests.support.http import assert_success

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def request_preview(server, content, content_type, **parameters):
    headers = {"Content-Type": content_type}
    response = server.client.post(
        "/upload/preview", content=content, headers=headers, params=parameters
    )
    assert_success(response)
    return response.json()


def test_preview_has_rows_even_if_columns_cannot_be_mapped(server):
    content = "a;b\n" + "0.9;yes\n" * 9
    preview = request_preview(server, content, "text/csv")
    assert [column["cells"] for column in preview["columns"]] == [["0.9"] * 5, ["yes"] * 5]
    assert preview["errors"]
    preview = request_preview(
        server, content, "text/csv", confidence_column="a", correct_column="b"
    )
    assert [column["field"] for column in preview["columns"]] == ["confidence", "correct"]
    assert preview["errors"] == []


def test_preview_lists_sheets_if_the_choice_is_ambiguous(server):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for sheet in (workbook.active, workbook.create_sheet("Second")):
        sheet.append(["confidence", "correct"])
        sheet.append([0.5, True])
    workbook.save(buffer)
    preview = request_preview(server, buffer.getvalue(), XLSX_TYPE)
    assert (preview["sheets"], preview["parameters"]) == (["Sheet", "Second"], ["sheet"])
    assert (
        request_preview(server, buffer.getvalue(), XLSX_TYPE, sheet="Second")["column_count"] == 2
    )


def test_preview_reads_parquet_and_json_answers(server):
    content = pd.DataFrame({"confidence": [0.25], "correct": [True]}).to_parquet()
    preview = request_preview(server, content, "application/vnd.apache.parquet")
    assert preview["columns"][0] == {
        "header": "confidence",
        "field": "confidence",
        "cells": ["0.25"],
    }
    line = '{"probabilities":{"a":1.0},"label":"a"}'
    assert request_preview(server, line, "application/x-ndjson")["answers"] == [line]
