from dataclasses import replace

import numpy as np
import pytest

from calibrant.core.risk_control.sequential.forecast import forecast_coverage
from calibrant.core.risk_control.sequential.progress import Progress
from calibrant.core.risk_control.sequential.stream import (
    CORRECT,
    INCORRECT,
    UNLABELLED,
    LabelStream,
)
from calibrant.core.risk_control.target import RiskTarget

TARGET = RiskTarget(0.9, 0.9)
BIN_COUNT = 10
INCREASING_ERROR_RATES = np.linspace(0, 0.55, BIN_COUNT) ** 2


def simulate_stream(rng, error_rates, size=1500):
    """Return a completely labelled stream. `error_rates` has one entry for each bin."""
    bins = rng.integers(BIN_COUNT, size=size)
    outcomes = np.where(rng.random(size) < error_rates[bins], INCORRECT, CORRECT)
    coverage = np.arange(1, BIN_COUNT + 1) / BIN_COUNT
    return LabelStream(bins, outcomes, np.zeros_like(bins), coverage, np.empty(0), size, 0)


def compute_progress(stream, is_labelled=True):
    outcomes = np.where(is_labelled, stream.outcomes, UNLABELLED)
    return Progress.from_stream(replace(stream, outcomes=outcomes), TARGET)


def label_on_request(stream, is_labelled, label_count):
    for _ in range(label_count // 10):
        progress = compute_progress(stream, is_labelled)
        if progress.find_stop_reason() is None:
            is_labelled[progress.select_positions(10)] = True
    return compute_progress(stream, is_labelled)


def passes_reference_test(stream, candidate, boundary):
    trial_count = error_count = 0
    for bin_index, outcome in zip(stream.bins, stream.outcomes, strict=True):
        if bin_index > candidate:
            continue
        if outcome == UNLABELLED:
            return False
        trial_count, error_count = trial_count + 1, error_count + int(outcome == INCORRECT)
        if error_count < len(boundary) and trial_count >= boundary[error_count]:
            return True
    return False


@pytest.mark.parametrize("seed", range(5))
def test_certified_candidate_matches_a_scalar_reference(seed):
    rng = np.random.default_rng(seed)
    progress = compute_progress(
        simulate_stream(rng, INCREASING_ERROR_RATES), rng.random(1500) < 0.995
    )
    expected = progress.start
    while expected < BIN_COUNT and passes_reference_test(
        progress.stream, expected, progress.boundary
    ):
        expected += 1
    assert progress.next_candidate == expected


@pytest.mark.parametrize(
    "error_rates", [[0.1001] * 10, [0.3003] + [0] * 2 + [0.1001] * 7, [0] * 4 + [0.5001] * 6]
)
def test_violation_rate_with_every_label_is_at_most_delta(error_rates):
    rng, error_rates, draw_count = np.random.default_rng(0), np.array(error_rates), 400
    is_invalid = error_rates.cumsum() / np.arange(1, BIN_COUNT + 1) > 0.1
    runs = [compute_progress(simulate_stream(rng, error_rates)) for _ in range(draw_count)]
    violation_rate = np.mean([is_invalid[run.start : run.next_candidate].any() for run in runs])
    assert 0 < violation_rate <= 0.1 + 2 * np.sqrt(0.09 / draw_count)


@pytest.mark.parametrize("seed", range(5))
def test_coverage_never_falls_and_is_bounded_by_that_of_all_labels(seed):
    """So neither the order of the labels nor the stopping time can add a violation."""
    rng = np.random.default_rng(seed)
    stream = simulate_stream(rng, INCREASING_ERROR_RATES)
    # Correct answers arrive earlier, as when labellers postpone the difficult ones.
    arrival = np.arange(1500) + rng.exponential(np.where(stream.outcomes == CORRECT, 20, 200))
    coverages = [compute_progress(stream, arrival < end).coverage for end in range(0, 4000, 50)]
    assert coverages == sorted(coverages)
    assert coverages[-1] == compute_progress(stream).coverage > 0


def test_labels_of_only_the_correct_answers_certify_nothing():
    stream = simulate_stream(np.random.default_rng(0), np.full(BIN_COUNT, 0.3))
    assert compute_progress(stream, stream.outcomes == CORRECT).coverage == 0


def test_skipped_answer_blocks_the_test_and_is_requested_first():
    stream = simulate_stream(np.random.default_rng(0), np.zeros(BIN_COUNT))
    skipped = np.flatnonzero(stream.bins == 0)[0]
    progress = compute_progress(stream, np.arange(1500) != skipped)
    assert (progress.coverage, progress.select_positions(5).tolist()) == (0, [skipped])


@pytest.mark.parametrize(
    ("error_rate", "size", "expected"),
    [(0, 1500, "complete"), (0.5, 1500, "futile"), (0, 20, "exhausted")],
)
def test_stop_reason(error_rate, size, expected):
    stream = simulate_stream(np.random.default_rng(0), np.full(BIN_COUNT, error_rate), size)
    assert label_on_request(stream, np.zeros(size, bool), 200).find_stop_reason() == expected


@pytest.mark.parametrize(("label_count", "min_bias"), [(60, -0.15), (300, -0.03)])
def test_forecast_is_not_optimistic(label_count, min_bias):
    rng, errors = np.random.default_rng(0), []
    for _ in range(25):
        stream, is_labelled = simulate_stream(rng, INCREASING_ERROR_RATES), np.zeros(1500, bool)
        forecast = forecast_coverage(label_on_request(stream, is_labelled, label_count), 100)
        errors.append(forecast - label_on_request(stream, is_labelled, 100).coverage)
    assert min_bias < np.mean(errors) < 0.02
