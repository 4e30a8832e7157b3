import numpy as np
import pytest

from benchmarks.monitoring import estimate_false_alarm_rates, measure_alarm_delay
from calibrant.core.monitoring.change_detection import (
    BREACH_LEVEL,
    ODDS_RATIOS,
    WARNING_LEVEL,
    DetectionResult,
    bound_change_point,
    detect_change,
)


def iter_reference_statistics(is_error, alpha):
    """Yield the detector statistic after each action, by the Shiryaev-Roberts recursion."""
    odds = ODDS_RATIOS[:, 0] * alpha / (1 - alpha)
    alternative_rates, sums = odds / (1 + odds), np.zeros(len(odds))
    for action_is_error in is_error:
        if action_is_error:
            sums = (sums * alternative_rates + 1) / alpha
        else:
            sums = sums * (1 - alternative_rates) / (1 - alpha)
        yield sums.mean()


@pytest.mark.parametrize("target", [0.5, 0.9, 0.98])
@pytest.mark.parametrize("seed", range(3))
def test_detector_matches_the_recursion_at_every_action(target, seed):
    error_rate = (1 - target) * np.repeat([1, 1.9 if target < 0.9 else 8, 0.2], 200)
    is_error = np.random.default_rng(seed).random(600) < error_rate
    statistics = np.array(list(iter_reference_statistics(is_error, 1 - target)))
    breach_index = np.flatnonzero(statistics >= BREACH_LEVEL)[0]
    for last_index in range(600):
        expected = DetectionResult(
            breach_index if breach_index <= last_index else None,
            statistics[last_index] >= WARNING_LEVEL,
        )
        assert detect_change(is_error[: last_index + 1], target) == expected


@pytest.mark.parametrize("target", [1e-9, 0.5, 0.98, 0.9999999, 1])
@pytest.mark.parametrize("action_count", [0, 10_000])
def test_correct_actions_never_raise_an_alarm(target, action_count):
    assert detect_change(np.zeros(action_count, dtype=bool), target) == DetectionResult(None, False)


def test_consecutive_errors_cause_an_early_breach():
    is_error = np.ones(10_000, dtype=bool)
    assert detect_change(is_error, 0.98).breach_index < 10
    assert detect_change(is_error, 1) == DetectionResult(0, True)


def test_fractional_losses_match_the_recursion_and_breach_only_at_an_error():
    losses = np.random.default_rng(0).choice([0, 0.3, 1], 300, p=[0.4, 0.57, 0.03])
    odds_ratios, sums, statistics = ODDS_RATIOS[:, 0], 0, []
    for loss in losses:
        sums = sums * (1 + loss * (odds_ratios - 1)) / (1 + 0.05 * (odds_ratios - 1)) + loss / 0.05
        statistics.append(sums.mean())
    expected = np.flatnonzero((np.array(statistics) >= BREACH_LEVEL) & (losses == 1))[0]
    assert detect_change(losses, 0.95) == DetectionResult(expected, True)


def test_missing_labels_can_only_delay_a_breach():
    rng = np.random.default_rng(0)
    for _ in range(50):
        is_error = rng.random(3000) < 0.1
        is_labelled_error = is_error & (rng.random(3000) < 0.7)
        assert (
            detect_change(is_error, 0.98).breach_index
            <= detect_change(is_labelled_error, 0.98).breach_index
        )


def test_median_detection_delay_for_a_rise_from_1_to_6_percent():
    rng = np.random.default_rng(0)
    warning_delay, breach_delay = np.median(
        [measure_alarm_delay(rng, 0.98, 0.06) for _ in range(200)], axis=0
    )
    assert warning_delay <= 200
    assert breach_delay <= 400


@pytest.mark.parametrize("target", [0.9, 0.98, 0.999])
def test_false_breach_rate_at_the_target_is_below_1_percent(target):
    breach_rate, _ = estimate_false_alarm_rates(
        np.random.default_rng(0), target, 1 - target, run_count=1000
    )
    assert breach_rate < 0.01


def test_change_point_bound_is_shortly_before_the_change():
    rng, bounds = np.random.default_rng(0), []
    for _ in range(200):
        is_error = rng.random(2000) < np.repeat([0.01, 0.2], [1500, 500])
        breach_index = detect_change(is_error, 0.98).breach_index
        bounds.append(bound_change_point(is_error[: breach_index + 1], 0.98))
    assert np.mean(np.array(bounds) <= 1500) >= 0.97
    assert np.median(bounds) > 1300


@pytest.mark.parametrize("target", [1e-9, 0.98, 1])
def test_change_point_bound_is_zero_if_every_action_is_an_error(target):
    assert bound_change_point(np.ones(10, bool), target) == 0
