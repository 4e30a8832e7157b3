import pytest

from calibrant.formatting import format_count, format_exact_percent, format_percent


@pytest.mark.parametrize(
    ("proportion", "decimals", "expected"),
    [(0.514, 0, "51%"), (0.516, 0, "52%"), (0.5, 1, "50.0%"), (0.98766, 2, "98.77%")],
)
def test_percent_is_rounded_to_decimals(proportion, decimals, expected):
    assert format_percent(proportion, decimals) == expected


def test_percent_has_one_decimal_by_default():
    assert format_percent(2 / 3) == "66.7%"


@pytest.mark.parametrize(
    ("proportion", "decimals", "expected"),
    [
        (0, 0, "0%"),
        (0, 1, "0.0%"),
        (5e-324, 1, "<0.1%"),
        (0.002, 0, "<1%"),
        (0.005, 0, "<1%"),  # rounds half to even, which is 0
        (0.00004, 2, "<0.01%"),
        (0.0006, 1, "0.1%"),
    ],
)
def test_percent_is_zero_only_for_exactly_zero(proportion, decimals, expected):
    assert format_percent(proportion, decimals) == expected


@pytest.mark.parametrize(
    ("proportion", "decimals", "expected"),
    [
        (1, 0, "100%"),
        (1, 1, "100.0%"),
        (1 - 2**-53, 1, ">99.9%"),
        (0.996, 0, ">99%"),
        (0.99996, 2, ">99.99%"),
        (0.9994, 1, "99.9%"),
    ],
)
def test_percent_is_100_only_for_exactly_one(proportion, decimals, expected):
    assert format_percent(proportion, decimals) == expected


@pytest.mark.parametrize(
    ("proportion", "expected"),
    [(0, "0%"), (0.9, "90%"), (0.99995, "99.995%"), (0.9999999, "99.99999%"), (1, "100%")],
)
def test_exact_percent_keeps_all_significant_digits(proportion, expected):
    assert format_exact_percent(proportion) == expected


def test_exact_percent_omits_floating_point_error():
    assert format_exact_percent(0.57) == "57%"  # 100 * 0.57 == 56.99999999999999


@pytest.mark.parametrize(("count", "expected"), [(0, "0"), (999, "999"), (1234567, "1,234,567")])
def test_count_has_thousands_separators(count, expected):
    assert format_count(count) == expected


@pytest.mark.parametrize(
    ("count", "expected"), [(0, "0 answers"), (1, "1 answer"), (1001, "1,001 answers")]
)
def test_noun_is_singular_only_for_a_count_of_one(count, expected):
    assert format_count(count, "answer") == expected
