import pytest

from calibrant.cli.checks import check_minimum


@pytest.mark.parametrize(
    ("value", "minimum", "expected"),
    [
        (0.5, None, None),
        (0.9, 0.9, None),
        (None, 0, None),
        (None, 0.9, "No answer is acted on, but --min-accuracy requires 90%."),
        (0, 0.9, "Accuracy is 0.00%, but --min-accuracy requires 90%."),
        (0.99999, 1, "Accuracy is >99.99%, but --min-accuracy requires 100%."),
    ],
)
def test_check_fails_only_below_the_minimum(value, minimum, expected):
    assert check_minimum("accuracy", value, minimum) == expected
