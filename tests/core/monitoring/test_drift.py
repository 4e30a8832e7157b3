import numpy as np
import pytest
from pytest import approx
from scipy.stats import ks_2samp

from benchmarks.monitoring import (
    compute_bin_probabilities,
    estimate_false_drift_rate,
    measure_drift_delay,
)
from calibrant.core.monitoring.drift import (
    BIN_COUNT,
    compute_bin_indices,
    compute_histogram,
    measure_drift,
)

BASELINE, MORE_CONFIDENT = np.random.default_rng(0).beta([[5], [20]], 1, (2, 20_000))


def test_bins_span_the_unit_interval_and_separate_values_near_one():
    bins = compute_bin_indices(np.array([0, 0.5, *(1 - 10.0 ** -np.arange(1, 9)), 1]))
    assert (bins[0], bins[-1]) == (0, BIN_COUNT - 1)
    assert (np.diff(bins) > 0).all()


def test_distance_is_the_kolmogorov_smirnov_statistic_of_the_bins():
    drift = measure_drift(
        compute_histogram(BASELINE[:770]), compute_histogram(MORE_CONFIDENT[:300])
    )
    assert drift.distance == approx(
        ks_2samp(
            compute_bin_indices(BASELINE[:770]), compute_bin_indices(MORE_CONFIDENT[:300])
        ).statistic
    )
    assert (drift.drifted, drift.direction) == (True, "higher")
    assert (
        measure_drift(compute_histogram(MORE_CONFIDENT), compute_histogram(BASELINE)).direction
        == "lower"
    )


@pytest.mark.parametrize("sample_size", [0, 1, 29])
def test_sample_below_the_minimum_size_shows_no_drift(sample_size):
    small_histogram = compute_histogram(np.full(sample_size, 0.01))
    for drift in (
        measure_drift(compute_histogram(BASELINE), small_histogram),
        measure_drift(small_histogram, compute_histogram(BASELINE)),
    ):
        assert (drift.drifted, drift.distance) == (False, None)


def test_significant_distance_below_the_minimum_effect_size_is_not_drift():
    reference = compute_histogram(BASELINE) * 50
    assert not measure_drift(
        reference, reference * 10 + compute_histogram(MORE_CONFIDENT) * 25
    ).drifted


@pytest.mark.parametrize("reference_size", [100, 1_000_000])
def test_false_drift_rate_is_low_under_repeated_testing(reference_size):
    rng = np.random.default_rng(0)
    probabilities = compute_bin_probabilities(BASELINE)
    assert estimate_false_drift_rate(rng, probabilities, reference_size, run_count=60) <= 0.02


def test_distribution_shift_is_detected_within_100_answers():
    rng = np.random.default_rng(0)
    delays = [
        measure_drift_delay(
            rng, compute_histogram(BASELINE[:770]), compute_bin_probabilities(MORE_CONFIDENT)
        )
        for _ in range(50)
    ]
    assert max(delays) <= 100
