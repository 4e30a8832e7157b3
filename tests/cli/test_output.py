import csv
import io

import pytest

from calibrant.cli.errors import RequestRejectedError
from calibrant.cli.output import print_csv, print_json, print_line, print_table


@pytest.mark.parametrize(
    ("value", "expected_cell"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        ("+1", "'+1"),
        ("-1+1", "'-1+1"),
        ("@home", "'@home"),
        (" =1", "' =1"),
        ("\t=1", "\\t=1"),
        ("a;=1", "a;'=1"),
        ('café, "late"', 'café, "late"'),
        ("a-b", "a-b"),
        ("-1", "-1"),
        (-0.5, "-0.5"),
        (True, "true"),
        (None, ""),
    ],
)
def test_csv_output_escapes_formulas(capsys, value, expected_cell):
    print_csv(["id"], [{"id": value}])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [["id"], [expected_cell]]


def test_output_escapes_terminal_control_sequences(capsys):
    text = "\x1b]0;title\x07\x9b2J\r\N{RIGHT-TO-LEFT OVERRIDE}é"
    print_line(text)
    print_table([[text]])
    print_csv(["id"], [{"id": text}])
    print_json({"id": text})
    lines = [*capsys.readouterr().out.split("\n"), RequestRejectedError(text).format_message()]
    assert all(line.isprintable() for line in lines)
    assert lines[0] == "\\x1b]0;title\\x07\\x9b2J\\r\\u202eé"
