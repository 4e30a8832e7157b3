import numpy as np
import pytest
from pytest import approx

from benchmarks.monitoring import LABELLING_PATTERNS, SimulatedTraffic, simulate_nonresponse
from calibrant.core.monitoring.nonresponse import (
    is_response_sufficient,
    select_representative_audits,
)


def simulate_traffic(audit_count=5000, seed=0):
    return SimulatedTraffic.simulate(np.random.default_rng(seed), audit_count)


@pytest.mark.parametrize("name", LABELLING_PATTERNS)
def test_labelling_pattern_biases_neither_the_sample_nor_the_detector(name):
    _, corrected = simulate_nonresponse(
        np.random.default_rng(0), LABELLING_PATTERNS[name], run_count=40
    )
    assert corrected.label_count == 0 or corrected.accuracy == approx(0.85, abs=0.01)
    assert corrected.breach_rate <= 1 / 40


@pytest.mark.parametrize("name", ["Every deferred, 70% of acted", "Every acted, 30% of deferred"])
def test_uneven_response_is_thinned_rather_than_discarded(name):
    naive, corrected = simulate_nonresponse(
        np.random.default_rng(0), LABELLING_PATTERNS[name], run_count=10
    )
    assert abs(naive.accuracy - 0.85) > 0.015
    assert corrected.label_count > 0.4 * naive.label_count


def test_uncorrected_complaints_cause_a_false_breach():
    naive, _ = simulate_nonresponse(
        np.random.default_rng(0), LABELLING_PATTERNS["Complaints only"], run_count=5
    )
    assert (naive.accuracy, naive.breach_rate) == (0, 1)


@pytest.mark.parametrize("is_acting", [True, False])
@pytest.mark.parametrize("audit_count", [0, 1, 2, 30, 81, 5000])
def test_full_response_keeps_every_label(audit_count, is_acting):
    labelled = np.ones(audit_count, dtype=bool)
    assert (
        simulate_traffic(audit_count).select_usable(labelled, is_acting=is_acting).sum()
        == audit_count
    )


@pytest.mark.parametrize("is_acting", [True, False])
@pytest.mark.parametrize("start", [0, 2000, 4200])
def test_audits_outside_the_labelling_period_do_not_reduce_the_sample(start, is_acting):
    labelled = np.isin(np.arange(5000), np.arange(start, start + 800))
    assert (simulate_traffic().select_usable(labelled, is_acting=is_acting) == labelled).all()


@pytest.mark.parametrize("label_count", [0, 1, 20, 800])
def test_random_labelling_without_actions_keeps_every_label(label_count):
    for seed in range(20):
        traffic = simulate_traffic(seed=seed)
        labelled = traffic.response_draw.argsort() < label_count
        assert (traffic.select_usable(labelled, is_acting=False) == labelled).all()


def test_idle_days_with_different_traffic_do_not_reduce_the_sample():
    traffic = simulate_traffic()
    day = np.arange(5000) // 500
    labelled = day % 3 == 0
    confidence = np.where(labelled, traffic.confidence, traffic.confidence / 2)
    is_selected = labelled & select_representative_audits(
        day * 0, day, day < 0, confidence, labelled, traffic.thinning_draw
    )
    assert (is_selected == labelled).all()


@pytest.mark.parametrize("cohort_size", [1, 10, 2000])
@pytest.mark.parametrize("name", ["Deferred only", "Acted only", "Complaints only"])
def test_biased_pattern_is_rejected_at_one_audit_per_day_for_any_cohort_size(name, cohort_size):
    traffic, day = simulate_traffic(2000), np.arange(2000)
    labelled = LABELLING_PATTERNS[name].select_labelled(traffic)
    cohort = day // cohort_size
    is_selected = labelled & select_representative_audits(
        cohort, day, traffic.above_threshold, traffic.confidence, labelled, traffic.thinning_draw
    )
    assert not is_selected.any()


def test_response_is_assessed_per_cohort():
    traffic = simulate_traffic()
    cohort = np.repeat([7, 3, 7], [1000, 3000, 1000])  # a rollback returns to an earlier cohort
    labelled = (cohort == 7) | ~traffic.above_threshold
    is_selected = labelled & select_representative_audits(
        cohort,
        cohort * 0,
        traffic.above_threshold,
        traffic.confidence,
        labelled,
        traffic.thinning_draw,
    )
    assert (is_selected == (cohort == 7)).all()


@pytest.mark.parametrize(
    ("skipped_indices", "expected"),
    [([], True), (range(500), True), (range(500, 509), True), (range(500, 510), False)],
)
def test_response_is_sufficient_while_confident_skips_are_below_the_allowed_error_rate(
    skipped_indices, expected
):
    labelled = ~np.isin(np.arange(1000), skipped_indices)
    assert is_response_sufficient(np.linspace(0.5, 1, 1000), labelled, 0.98) is expected


@pytest.mark.parametrize(("audit_count", "expected"), [(0, True), (1, False), (50, False)])
def test_response_without_labels_is_sufficient_only_without_audits(audit_count, expected):
    labelled = np.zeros(audit_count, bool)
    assert is_response_sufficient(np.full(audit_count, 0.9), labelled, 0.98) is expected
