import pytest

from calibrant.web.filters import FILTERS, MISSING_VALUE


@pytest.mark.parametrize(
    ("proportion", "decimals", "expected"),
    [
        (0, 0, "0%"),
        (0.002, 0, "<1%"),
        (0.515, 1, "51.5%"),
        (0.996, 0, ">99%"),
        (0.9996, 1, ">99.9%"),
        (1, 1, "100.0%"),
    ],
)
def test_percent_is_never_rounded_to_0_or_100(proportion, decimals, expected):
    assert FILTERS["format_percent"](proportion, decimals) == expected


@pytest.mark.parametrize(
    ("confidence", "expected"),
    [(0, "0.000"), (0.9512, "0.951"), (0.9999873, "0.999987"), (1, "1.000")],
)
def test_confidence_keeps_two_digits_after_leading_nines(confidence, expected):
    assert FILTERS["format_confidence"](confidence) == expected


@pytest.mark.parametrize(("proportion", "expected"), [(0.57, "57%"), (0.99995, "99.995%")])
def test_exact_percent_keeps_all_digits(proportion, expected):
    assert FILTERS["format_exact_percent"](proportion) == expected


@pytest.mark.parametrize(
    "filter_name", ["format_confidence", "format_decimal", "format_interval", "format_percent"]
)
def test_none_is_formatted_as_missing_value(filter_name):
    assert FILTERS[filter_name](None) == MISSING_VALUE


def test_message_is_escaped_and_backticks_become_code_elements():
    html = FILTERS["format_message"]("Fit `<b>` & <i>")
    assert html == "Fit <code>&lt;b&gt;</code> &amp; &lt;i&gt;"
