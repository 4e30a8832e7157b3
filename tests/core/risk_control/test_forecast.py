from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import betabinom, binom

from calibrant.core.risk_control.alpha_spending import append_look, compute_look_level
from calibrant.core.risk_control.forecast import (
    build_plan,
    forecast_labels_needed,
    forecast_sample_coverage,
)
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from tests.core.risk_control.samples import (
    attach_looks,
    build_nested_looks,
    build_ranked_statistics,
    build_statistics,
    build_trials,
)

TARGET = RiskTarget(0.98, 0.9)


def simulate_statistics(size, rng, *earlier_sizes):
    confidence = 1 - 0.5 * rng.random(size) ** 6
    correct = rng.random(size) < confidence
    return attach_looks(build_statistics(confidence, correct), *earlier_sizes)


def build_plan_from_outcomes(correct):
    confidence, weight = np.linspace(0, 1, len(correct)), np.ones(len(correct))
    return build_plan(attach_looks(build_statistics(confidence, correct, weight)), TARGET)


def test_each_choice_matches_the_threshold_query():
    statistics = simulate_statistics(300, np.random.default_rng(0))
    plan = build_plan(statistics, RiskTarget(0.975, 0.85))
    choices = {(choice.target_accuracy, choice.assurance): choice for choice in plan.choices}
    assert choices[0.975, 0.85].coverage == plan.coverage > 0
    assert choices[0.99, 0.99].threshold is None
    for target, choice in choices.items():
        expected = find_threshold(statistics, RiskTarget(*target))
        assert (choice.threshold, choice.coverage) == (expected.threshold, expected.coverage or 0)


def test_plan_is_deterministic():
    statistics = simulate_statistics(300, np.random.default_rng(0))
    assert build_plan(statistics, TARGET) == build_plan(statistics, TARGET)


def test_forecasts_match_the_mean_coverage_of_larger_samples():
    rng = np.random.default_rng(0)
    plans = [build_plan(simulate_statistics(770, rng), TARGET) for _ in range(12)]
    for index, size in enumerate([1540, 3080]):
        results = [find_threshold(simulate_statistics(size, rng, 770), TARGET) for _ in range(100)]
        # A refit never replaces a threshold with one that covers less.
        expected = np.mean([max(r.coverage or 0, plan.coverage) for r in results for plan in plans])
        assert {plan.forecasts[index].answers for plan in plans} == {size}
        forecast = np.mean([plan.forecasts[index].coverage for plan in plans])
        assert forecast == pytest.approx(expected, abs=0.03)


def test_forecast_coverage_is_zero_for_an_unreachable_target():
    plan = build_plan_from_outcomes(np.arange(770) % 5 != 2)
    assert [forecast.coverage for forecast in plan.forecasts] == [0, 0]


def test_forecast_assumes_a_positive_error_rate_for_a_sample_without_errors():
    plan = build_plan_from_outcomes(np.ones(100, bool))
    assert plan.coverage == 0 < plan.forecasts[0].coverage < plan.forecasts[1].coverage < 1


def test_forecast_is_lower_after_earlier_looks_have_spent_delta():
    statistics = build_statistics(np.full(770, 0.9), np.arange(770) >= 11)
    single_look = attach_looks(statistics)
    many_looks = replace(statistics, looks=append_look(build_nested_looks(770, 20_000), 770, 770))
    fresh, spent = (build_plan(looks, TARGET).forecasts[1] for looks in (single_look, many_looks))
    assert spent.coverage < fresh.coverage


def test_forecast_uses_the_level_of_the_next_look():
    statistics = attach_looks(build_statistics(np.full(770, 0.9), np.arange(770) >= 11))
    level = compute_look_level(build_nested_looks(770, 3080), TARGET)
    max_errors = binom.ppf(level, 3080, 0.02) - 1
    error_counts = betabinom(3080, 11.5, 758.5)
    expected = error_counts.cdf(max_errors)
    assert expected < error_counts.cdf(binom.ppf(0.1, 3080, 0.02) - 1) - 0.12
    assert build_plan(statistics, TARGET).forecasts[1].coverage == pytest.approx(expected, abs=0.1)


def test_forecast_never_covers_less_than_the_present_threshold():
    plan = build_plan(simulate_statistics(770, np.random.default_rng(3)), TARGET)
    assert min(forecast.coverage for forecast in plan.forecasts) >= plan.coverage - 1e-12 > 0


def test_forecast_without_trials_has_zero_coverage():
    statistics = build_ranked_statistics([True] * 500, trials=build_trials([False] * 500))
    assert [forecast.coverage for forecast in build_plan(statistics, TARGET).forecasts] == [0, 0]


def test_coverage_range_contains_most_outcomes_of_larger_samples():
    rng, hits = np.random.default_rng(1), []
    for _ in range(30):
        statistics = simulate_statistics(770, rng)
        low, high = forecast_sample_coverage(statistics, TARGET, 4).coverage_range
        samples = [statistics, simulate_statistics(3080, rng, 770)]
        actual = max(find_threshold(sample, TARGET).coverage or 0 for sample in samples)
        hits.append(low <= actual <= high)
    assert np.mean(hits) >= 0.6


def test_label_range_brackets_the_size_that_gives_a_threshold():
    rng, results = np.random.default_rng(2), []
    while len(results) < 20:
        needed = forecast_labels_needed(simulate_statistics(100, rng), TARGET)
        if needed and needed.high:
            samples = (simulate_statistics(size, rng, 100) for size in (needed.low, needed.high))
            results.append([find_threshold(sample, TARGET).status == "ok" for sample in samples])
    low_rate, high_rate = np.mean(results, axis=0)
    assert low_rate <= 0.4
    assert high_rate >= 0.8


def test_plan_has_no_label_range_with_a_threshold_or_an_unreachable_target():
    assert build_plan_from_outcomes(np.ones(770, bool)).labels_needed is None
    assert build_plan_from_outcomes(np.arange(770) % 5 != 2).labels_needed is None
