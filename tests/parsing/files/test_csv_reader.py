import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

CONFIDENCES = [0.25, 0.5, 0.75]
reuse_fixture = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40
)


def list_confidences(rows):
    return [row["confidence"] for row in rows]


@reuse_fixture
@given(st.lists(st.text('"a ,', max_size=4), min_size=3, max_size=3), st.booleans())
def test_unquoted_tsv_keeps_every_row(file_reader, texts, is_text_first):
    rows = [["text", "conf", "correct"]]
    rows += [[text, str(value), "1"] for text, value in zip(texts, CONFIDENCES, strict=True)]
    body = "".join("\t".join(row if is_text_first else row[::-1]) + "\n" for row in rows)
    assert list_confidences(file_reader.read_rows(body)) == CONFIDENCES


@reuse_fixture
@given(st.lists(st.text('"a ,;\n', max_size=5), min_size=3, max_size=3), st.sampled_from(",;\t "))
def test_quoted_file_round_trips(file_reader, texts, delimiter):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("text", "conf", "correct"), *zip(texts, CONFIDENCES, "111", strict=True)])
    assert list_confidences(file_reader.read_rows(file.getvalue())) == CONFIDENCES


def test_quoted_cell_whose_lines_resemble_rows_requires_the_quotes_parameter(file_reader):
    body = 'text,conf,correct\n"help,0.25,1\nthanks,0.5,0\na 27",0.75,1\n'
    error = file_reader.capture_error(body)
    assert (error.faults[0].line, error.parameters) == (2, ("quotes",))
    assert list_confidences(file_reader.read_rows(body, quotes="literal")) == CONFIDENCES
    assert list_confidences(file_reader.read_rows(body, quotes="csv")) == [0.75]


@pytest.mark.parametrize(
    "body",
    [
        '"conf" "correct"\n"1" 0.25 TRUE\n"2" 0.5 FALSE\n"3" 0.75 TRUE\n',
        '"conf","correct"\n"x",0.25,TRUE\n"y",0.5,FALSE\n"z",0.75,TRUE\n',
        "conf\tcorrect\n4\t0.25\tTRUE\n9\t0.5\tFALSE\n7\t0.75\tTRUE\n",
    ],
)
def test_row_names_without_a_header_cell_are_ignored(file_reader, body):
    assert list_confidences(file_reader.read_rows(body)) == CONFIDENCES


@pytest.mark.parametrize(
    "body", ["conf,correct\n0,8,1\n1,0,1\n", "id\tconf\tcorrect\n1\t0.8\t1\t0\n2\t0.9\t0\t1\n"]
)
def test_surplus_cell_is_not_taken_for_a_row_name(file_reader, body):
    assert "more cells than the header" in file_reader.capture_error(body).detail


def test_sentence_of_header_words_does_not_select_the_space_delimiter(file_reader):
    body = "The label and prediction with confidence and id\nconf,correct\n0.25,1\n"
    assert list_confidences(file_reader.read_rows(body)) == [0.25]


@pytest.mark.parametrize(
    "cell", ["#NV", "#¡VALOR!", "#ИМЯ?", "#N/D", "#DEEL/0!", "Err:508", "####"]
)
def test_localized_spreadsheet_error_is_rejected(file_reader, cell):
    assert "spreadsheet error" in file_reader.capture_error(f"pred,label,conf\na,{cell},1").detail


@pytest.mark.parametrize("cell", ["#SALE", "#billing", "#12", "#help!"])
def test_hashtag_is_a_name(file_reader, cell):
    assert file_reader.read_rows(f"pred,label,conf\na,{cell},1")[0]["label"] == cell
