import pytest

from calibrant.core.risk_control.refit_schedule import compute_first_size, compute_next_size
from calibrant.core.risk_control.target import RiskTarget

TARGET = RiskTarget(0.98, 0.9)


def test_first_size_follows_the_target():
    assert compute_first_size(TARGET) == 149  # 0.98 ** 149 < 0.05
    assert compute_first_size(RiskTarget(0.8, 0.9)) == 100


@pytest.mark.parametrize(
    ("size", "answers_needed", "expected"),
    [(400, None, 800), (400, 500, 500), (400, 401, 420), (400, 9000, 800), (10, None, 149)],
)
def test_next_size_is_answers_needed_within_the_growth_limits(size, answers_needed, expected):
    assert compute_next_size(size, answers_needed, TARGET) == expected
