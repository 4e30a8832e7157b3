import pytest

from calibrant.core.risk_control.target import RiskTarget


@pytest.mark.parametrize(("assurance", "expected"), [(0.9, 0.1), (0.5, 0.5), (0.2, 0.5), (0, 0.5)])
def test_delta_is_one_minus_assurance_and_at_most_one_half(assurance, expected):
    assert RiskTarget(0.98, assurance).delta == pytest.approx(expected)
