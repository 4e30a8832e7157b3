import numpy as np
import pytest
from scipy.stats import binom

from calibrant.core.risk_control.target import RiskTarget
from tests.support.policies import build_evidence, build_outcomes

TARGET = RiskTarget(0.95, 0.9)


def simulate_outcomes(row_count, seed=0):
    """At a threshold t, the share of incorrect actions is (1 - t) ** 2."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.5, 1, row_count)
    return build_outcomes(["a"] * row_count, confidence, rng.random(row_count) < confidence)


def find_overall_threshold(outcomes, target=TARGET, **settings):
    evidence = build_evidence(outcomes, objective="overall_accuracy", **settings)
    return evidence.find_threshold(target)


@pytest.mark.parametrize("seed", range(5))
def test_threshold_accepts_the_most_errors_that_a_binomial_test_allows(seed):
    outcomes = simulate_outcomes(500, seed)
    allowed_count = (binom.cdf(np.arange(500), 500, 0.05) <= 0.1).sum() - 1
    # The test is randomised, so it may allow one more.
    rejected = np.sort(outcomes.confidence[~outcomes.correct])[::-1][allowed_count:][:2]
    expected = [outcomes.confidence[outcomes.confidence > value].min() for value in rejected]
    assert find_overall_threshold(outcomes).threshold in expected


def test_violation_rate_equals_delta():
    thresholds = [find_overall_threshold(simulate_outcomes(60, seed)) for seed in range(1_000)]
    error_rates = np.array([(1 - (result.threshold or 1)) ** 2 for result in thresholds])
    assert (error_rates > 0.05).mean() == pytest.approx(0.1, abs=0.03)


def test_imperfect_fallback_rarely_misses_the_target():
    thresholds = np.array(
        [
            find_overall_threshold(simulate_outcomes(500, seed), fallback_accuracy=0.98).threshold
            for seed in range(200)
        ]
    )
    error_rates = (1 - thresholds) ** 2 + 0.02 * (2 * thresholds - 1)
    assert 0 < (error_rates > 0.05).mean() <= 0.1


def test_too_few_labels_name_a_size_that_suffices():
    threshold = find_overall_threshold(simulate_outcomes(20))
    assert threshold.status == "too_few_answers"
    assert find_overall_threshold(simulate_outcomes(threshold.answers_needed)).status == "ok"


def test_target_above_the_fallback_is_out_of_reach():
    outcomes = simulate_outcomes(2_000)
    threshold = find_overall_threshold(outcomes, RiskTarget(0.99, 0.9), fallback_accuracy=0.98)
    assert threshold.status == "out_of_reach"
    assert "fallback_accuracy" in threshold.message
