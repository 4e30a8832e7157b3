import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calibrant.errors import CalibrantError
from calibrant.parsing.tables import grid
from tests.parsing.helpers import CSV

CLEAN_CSV = "id,prediction,label,confidence\nt1,café,café,0.83\nt2,3,other,0.5\nt3,3,3,1\n"
ROWS = [
    {"id": "t1", "prediction": "café", "label": "café", "confidence": 0.83},
    {"id": "t2", "prediction": "3", "label": "other", "confidence": 0.5},
    {"id": "t3", "prediction": "3", "label": "3", "confidence": 1},
]
FORMAT_VARIANTS = {
    "clean": CLEAN_CSV,
    "semicolons and decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN_CSV.replace("0.83", '"0,83"'),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "a BOM": CLEAN_CSV.encode("utf-8-sig"),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "spaces": CLEAN_CSV.replace(",", "   "),
    "spaces and decimal commas": CLEAN_CSV.replace(",", " ").replace(".", ","),
    "aligned columns": pd.DataFrame(ROWS).to_string(),
    "UTF-16 with tabs": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "CR line endings": CLEAN_CSV.replace("\n", "\r"),
    "title rows": 'Results, "May" run\nRows,3\n\n' + CLEAN_CSV,
    "a separator line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "empty rows": CLEAN_CSV.replace("\n", "\n,,,\n \n"),
    "a trailing separator": CLEAN_CSV.replace("\n", ",\n"),
    "extra whitespace": CLEAN_CSV.replace(",", " , ").replace("\n", "\N{NO-BREAK SPACE}\n"),
    "header case": CLEAN_CSV.replace("label,confidence", "LABEL,Confidence"),
    "percent signs": CLEAN_CSV.replace("0.83", "83%").replace("0.5", "50 %"),
    "percent in the header": CLEAN_CSV.replace("nce", "nce (%)")
    .replace("0.83", "83")
    .replace("0.5", "50")
    .replace(",1\n", ",100\n"),
    "class numbers as floats": CLEAN_CSV.replace("3,3,1", "3,3.0,1.0").replace("t3,3.0", "t3,3"),
    "a decomposed accent": CLEAN_CSV.replace("é,0", "e\N{COMBINING ACUTE ACCENT},0"),
    "a pandas index": pd.DataFrame(ROWS).to_csv(),
    "a long text column": pd.DataFrame(ROWS).assign(text='a,"b"\n' + "c" * 140_000).to_csv(),
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_format_variant_matches_the_clean_file(file_reader, variant):
    assert file_reader.read_rows(FORMAT_VARIANTS[variant]) == ROWS


def test_common_boolean_spellings_are_parsed(file_reader):
    true_cells = ["TRUE", "yes", "1", "1.0", "Y", "WAHR"]
    false_cells = ["False", "No", "0", "0.0", "n", "faux"]
    table = "confidence,correct\n" + "".join(f"0.5,{cell}\n" for cell in true_cells + false_cells)
    assert [row["correct"] for row in file_reader.read_rows(table)] == [True] * 6 + [False] * 6


def test_header_options_use_the_spelling_of_the_labels(file_reader):
    (row,) = file_reader.read_rows("LABEL,CARD LOST,OTHER\ncard_lost,0.7,0.2", options=None)
    assert row["probabilities"] == {"card_lost": 0.7, "OTHER": 0.2}


def test_names_that_resemble_numbers_or_missing_values_are_preserved(file_reader):
    table = "id,pred,label,conf\n007,NA,NA,0.5\n1.10,None,None,0.5\n"
    assert [(row["id"], row["label"]) for row in file_reader.read_rows(table)] == [
        ("007", "NA"),
        ("1.10", "None"),
    ]


@pytest.mark.parametrize(
    ("table", "decimal", "margin"),
    [
        ("margin;label\n1,234;1\n0,5;1", None, 1.234),
        ("margin;label\n1.234;1\n0.5;1", None, 1.234),
        ("margin;label\n1.234,5;1", None, 1234.5),
        ("margin;label\n1,234;1", ",", 1.234),
        ("margin;label\n1,234;1", ".", 1234),
        ("margin,label\n1.234,1", None, 1.234),
        ("margin,label\n\N{MINUS SIGN}2e-3,1", None, -0.002),
    ],
)
def test_decimal_separator_is_explicit_or_inferred_from_other_cells(
    file_reader, table, decimal, margin
):
    assert file_reader.read_rows(table, decimal=decimal)[0]["margin"] == margin


@pytest.mark.parametrize(
    ("row", "column", "expected_phrase"),
    [
        ("t,a,a,about 0.8,1", "conf", "Expected a number; got 'about 0.8'"),
        ("t,a,a,,1", "conf", "missing"),
        ("t,a,a,nan,1", "conf", "Expected a number"),
        ("t,a,a,1e999,1", "conf", "Expected a number"),
        ("t,a,a,83,1", "conf", "between 0 and 1"),
        ("t,a,a,#DIV/0!,1", "conf", "#DIV/0!"),
        ("t,a,,0.8,1", "gold", "needs `label`"),
        ("t,a,NaN,0.8,1", "gold", "needs `label`"),
        ("t,a,#N/A,0.8,1", "gold", "#N/A"),
        ("t,a,A,0.8,1", "gold", "two spellings"),
        ('t,a,"a\nb",0.8,1', "gold", "line break"),
        ("1.23457E+15,a,a,0.8,1", "id", "rounded this id"),
        ("t,a,a,0.8,-1", "weight", "positive"),
        ('t,a,a,0.8,"1,200"', "weight", "decimal separator"),
        ("t,a,a,0,8,1", None, "more cells than the header"),
        ('t,"a,a,0.8,1\nu,a,a,0.8,1', None, "quote"),
    ],
)
def test_invalid_row_error_reports_line_column_and_cause(
    file_reader, monkeypatch, row, column, expected_phrase
):
    monkeypatch.setattr(grid, "MAX_CHUNK_ROWS", 2)
    valid_row = "t,a,a,0.5,1\n"
    error = file_reader.capture_error(
        f"Title\nid,pred,gold,conf,weight\n{valid_row}\n{valid_row * 2}{row}\n{valid_row}"
    )
    assert (error.status, error.faults[0].line, error.faults[0].column) == (422, 7, column)
    assert expected_phrase in error.detail


@pytest.mark.parametrize(
    ("table", "expected_phrase"),
    [
        ("0.7,1\nconfidence,correct\n0.8,1", "At line 1: The row appears to be an answer"),
        ("label,A,B\nA,0.7,0.2\nA,NaN,0.2", "At line 3, column 'A'"),
        ("label,A,B\nA,oops,0.2", "At line 2, column 'A'"),
        ("label,top1,p1,top2,p2\nA,A,0.7,B,", "column 'p2': The value of option 'B' is missing"),
        ("label,top1,p1,top2,p2\nA,A,0.7,A,0.1", "column 'top2'"),
        ("margin;label\n1.234;1", "decimal separator"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_unreadable_row_or_value_is_rejected(file_reader, table, expected_phrase):
    assert expected_phrase in file_reader.capture_error(table).detail


def test_wide_rows_produce_shorter_chunks(file_reader):
    options = ",".join(f"p{index}" for index in range(2000))
    table = f"label,{options}\n" + ("0" + ",0.0005" * 2000 + "\n") * 120
    chunk_sizes = [len(rows) for rows in file_reader.open_file(table, CSV).iter_chunks()]
    assert (sum(chunk_sizes), len(chunk_sizes)) == (120, 2)


CELLS = st.sampled_from(["", " ", "1", "0", "0.5", "0,5", "5%", "A", "B", "NA", '"', "\0", "#REF!"])
HEADERS = st.sampled_from(
    ["", "id", "label", "pred", "conf", "score", "correct", "weight", "A", "B", "p0", "p1", "top1"]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(HEADERS, min_size=2, max_size=4), st.data(), st.booleans())
def test_arbitrary_table_yields_one_answer_per_row_or_an_input_error(
    file_reader, header, data, labelled
):
    row_strategy = st.lists(CELLS, min_size=len(header), max_size=len(header))
    rows = data.draw(st.lists(row_strategy, max_size=3))
    table = "\n".join(";".join(cells) for cells in [header, *rows])
    try:
        answers = file_reader.read_rows(table, labelled=labelled, encoding="utf-8")
    except CalibrantError as error:
        assert error.status == 422
        return
    if '"' not in table and "".join(header):
        assert len(answers) == sum(bool("".join(cells).strip()) for cells in rows)


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("True,1\nFalse,0.0\nTRUE,no", None, ["True True", "False False", "True False"]),
        ("TRUE,yes\nFALSE,yes", ["0", "1"], ["1 1", "0 1"]),
        ("yes,1\nstop,0", None, ["yes 1", "stop 0"]),
    ],
    ids=["prediction spelling", "dataset spelling", "non-boolean options"],
)
def test_boolean_synonyms_are_one_option_in_a_binary_table(file_reader, rows, options, expected):
    table = "conf,pred,label\n" + "".join(f"0.8,{row}\n" for row in rows.splitlines())
    answers = file_reader.read_rows(table, options=options)
    assert [f"{row['prediction']} {row['label']}" for row in answers] == expected


@pytest.mark.parametrize("cell", ["x" * 10_000, "#" + "A" * 10_000 + "!"], ids=["text", "error"])
def test_long_cell_is_truncated_in_the_error(file_reader, cell):
    assert len(file_reader.capture_error(f"conf,correct\n{cell},1").detail) < 200
