import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.parsing.tables.cells import parse_id
from calibrant.parsing.tables.escaping import escape_cell, unescape_cell

CONVERTIBLE_IDS = ["007", "123456789012", "1e5", "3.0", "1-2", "2027-01-07T10:00Z", "SEPT2", "TRUE"]


@pytest.mark.parametrize("text", [*CONVERTIBLE_IDS, "=1+1", "+1", "-1", "@a", "'a", " a", "5 pm"])
def test_convertible_text_gets_an_apostrophe(text):
    assert escape_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["t7", "0", "42", "may", "a-b 50%", "550e8400-e29b", "café"])
def test_other_text_is_unchanged(text):
    assert escape_cell(text) == text


@given(st.text(min_size=1, max_size=20) | st.text("%25;=' \n0.", min_size=1, max_size=8))
def test_reader_restores_any_text(text):
    cell = escape_cell(text)
    assert unescape_cell(parse_id(cell)) == text
    assert cell[0] not in "=+-@" and ";" not in cell
