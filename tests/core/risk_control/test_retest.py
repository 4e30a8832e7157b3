import numpy as np
import pytest
from scipy.stats import binomtest

from calibrant.core.risk_control.retest import RETEST_LEVEL, is_target_contradicted


@pytest.mark.parametrize("weight", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("action_count", [1, 2, 30, 300])
def test_contradiction_matches_the_exact_binomial_test(action_count, weight):
    for error_count in range(min(action_count, 20) + 1):
        correct = np.arange(action_count) >= error_count
        expected = binomtest(error_count, action_count, 0.02, "greater").pvalue <= RETEST_LEVEL
        assert is_target_contradicted(correct, np.full(action_count, weight), 0.98) == expected


def test_no_actions_do_not_contradict_the_target():
    assert not is_target_contradicted(np.empty(0, bool), np.empty(0), 0.98)


@pytest.mark.parametrize(("error_weight", "expected"), [(0.1, False), (1, False), (3, True)])
def test_errors_count_in_proportion_to_their_weight(error_weight, expected):
    correct = np.arange(1000) >= 20
    assert is_target_contradicted(correct, np.where(correct, 1.0, error_weight), 0.98) == expected
