import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import seed as set_seed
from hypothesis import strategies as st
from scipy.stats import beta

from calibrant.core.risk_control.forecast import build_plan
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from tests.core.risk_control.samples import (
    attach_looks,
    build_ranked_statistics,
    build_statistics,
    build_trials,
)

TARGET = RiskTarget(0.98, 0.9)


def simulate_answers(size, seed):
    rng = np.random.default_rng(seed)
    confidence = (1 - 0.5 * rng.random(size) ** 6).round(2 + seed % 4)
    return confidence, rng.random(size) < confidence


def test_142_correct_answers_are_one_too_few_for_98_percent_at_a_first_look():
    result = find_threshold(attach_looks(build_ranked_statistics([True] * 142)), TARGET)
    assert (result.status, result.threshold) == ("too_few_answers", None)
    assert (result.answers_needed, result.reachable_accuracy) == (143, 0.975)
    assert "143 in all, or 1 more" in result.message


def test_113_correct_answers_are_too_few_for_98_percent_in_a_single_test():
    assert find_threshold(build_ranked_statistics([True] * 113), TARGET).status == "too_few_answers"


@pytest.mark.parametrize("row_count", [1, 20])
@pytest.mark.parametrize("accuracy", [0.9, 0.98, 0.999])
@pytest.mark.parametrize("assurance", [0.8, 0.9, 0.99])
def test_answers_needed_is_exactly_sufficient_without_errors(row_count, accuracy, assurance):
    def find_threshold_at_sizes(*sizes):
        statistics = attach_looks(build_ranked_statistics([True] * sizes[-1]), *sizes[:-1])
        return find_threshold(statistics, RiskTarget(accuracy, assurance))

    required_size = find_threshold_at_sizes(row_count).answers_needed
    assert find_threshold_at_sizes(row_count, required_size).status == "ok"
    assert find_threshold_at_sizes(row_count, required_size - 1).status == "too_few_answers"


def test_later_look_rejects_a_sample_that_passes_at_a_first_look():
    statistics = build_statistics(np.full(800, 0.9), np.arange(800) >= 10)
    assert find_threshold(attach_looks(statistics), TARGET).status == "ok"
    assert find_threshold(attach_looks(statistics, 770), TARGET).status == "too_few_answers"


def test_reachable_accuracy_is_the_highest_target_that_passes_at_half_the_level():
    statistics = build_statistics(np.full(500, 0.9), np.arange(500) >= 25)
    lower_bound = beta.ppf(TARGET.delta / 2, 475, 26)  # Clopper-Pearson
    expected = np.floor(1000 * lower_bound) / 1000
    assert find_threshold(statistics, TARGET).reachable_accuracy == expected


def test_adopted_reachable_accuracy_exceeds_the_true_accuracy_in_at_most_delta_of_samples():
    rng, miss_count = np.random.default_rng(0), 0
    for _ in range(200):
        statistics = attach_looks(build_ranked_statistics(rng.random(300) < 0.9))
        miss_count += (find_threshold(statistics, TARGET).reachable_accuracy or 0) > 0.9
    assert miss_count <= 200 * TARGET.delta


def test_sample_without_trials_needs_a_whole_new_sample():
    statistics = build_ranked_statistics([True] * 500, trials=build_trials([False] * 500))
    result = find_threshold(attach_looks(statistics), TARGET)
    assert (result.status, result.reachable_accuracy) == ("too_few_answers", None)
    assert result.answers_needed >= 500 + 114


@pytest.mark.parametrize("assurance", [0, 0.9])
def test_sample_without_eligible_answers_is_out_of_reach(assurance):
    statistics = build_ranked_statistics([True] * 500, is_eligible=np.zeros(500, bool))
    result = find_threshold(statistics, RiskTarget(0.98, assurance))
    assert (result.status, result.reachable_accuracy) == ("out_of_reach", None)


@pytest.mark.parametrize(("imputed_count", "has_threshold"), [(1, True), (10, False)])
def test_imputed_errors_count_against_the_threshold(imputed_count, has_threshold):
    trials = build_trials([True] * 300, imputed_errors=[1] * imputed_count)
    result = find_threshold(build_ranked_statistics([True] * 300, trials=trials), TARGET)
    assert (result.threshold is not None) == has_threshold


@pytest.mark.parametrize(("copy_count", "has_threshold"), [(0, True), (14, False)])
def test_repeated_errors_count_against_the_threshold(copy_count, has_threshold):
    indices = np.arange(1000 + copy_count)
    trials = build_trials(indices >= 0, is_copy=indices >= 1000)
    correct = (indices >= 5) & (indices < 1000)
    statistics = build_statistics(np.full(len(indices), 0.9), correct, trials=trials)
    assert statistics.accuracy[0] > TARGET.accuracy
    assert (find_threshold(statistics, TARGET).threshold is not None) == has_threshold


@pytest.mark.parametrize(
    "confidence", [np.linspace(0.99, 0.5, 114), np.full(114, 0.5)], ids=["distinct", "tied"]
)
def test_114_correct_answers_are_sufficient_for_98_percent_in_a_single_test(confidence):
    result = find_threshold(build_statistics(confidence, [True] * 114), TARGET)
    assert (result.status, result.threshold, result.coverage, result.accuracy) == ("ok", 0.5, 1, 1)
    assert result.message == (
        "This threshold acts on about 100% of answers, at least 98% right, with 90% assurance."
    )


@pytest.mark.parametrize(
    ("correct_count", "expected"),
    [(2, "<0.1%"), (30, "about 0.3%"), (6_680, "about 67%"), (9_990, ">99%")],
)
def test_message_never_rounds_partial_coverage_to_0_or_100_percent(correct_count, expected):
    statistics = build_ranked_statistics(np.arange(10_000) < correct_count)
    result = find_threshold(statistics, RiskTarget(0.99999, 0))
    assert f"acts on {expected} of answers" in result.message


def test_target_far_above_the_accuracy_is_out_of_reach():
    result = find_threshold(build_ranked_statistics(np.arange(770) % 10 != 5), TARGET)
    assert (result.status, result.threshold, result.answers_needed) == ("out_of_reach", None, None)
    assert 0.85 < result.reachable_accuracy < 0.9


def test_answers_needed_is_sufficient_for_a_target_just_below_the_accuracy():
    def find_threshold_at_size(size, *earlier_sizes):
        statistics = build_statistics(np.full(size, 0.9), np.arange(size) % 70 > 0)
        return find_threshold(attach_looks(statistics, *earlier_sizes), TARGET)

    result = find_threshold_at_size(770)
    assert result.status == "too_few_answers"
    assert find_threshold_at_size(result.answers_needed, 770).status == "ok"


def test_error_free_half_of_a_small_sample_keeps_the_target_reachable():
    result = find_threshold(build_ranked_statistics([True] * 50 + [False] * 50), TARGET)
    assert result.status == "too_few_answers" and result.answers_needed >= 228


def test_error_free_candidate_at_5_percent_coverage_keeps_the_target_reachable():
    result = find_threshold(build_ranked_statistics([True] * 100 + [False] * 1900), TARGET)
    assert result.status == "too_few_answers"


def test_error_free_candidate_below_1_percent_coverage_is_ignored():
    correct = [True] * 100 + [index % 30 > 0 for index in range(10**5)]
    assert find_threshold(build_ranked_statistics(correct), TARGET).status == "out_of_reach"


def test_all_incorrect_answers_give_no_reachable_accuracy():
    result = find_threshold(build_ranked_statistics([False] * 50), RiskTarget(0.5, 0.9))
    assert (result.status, result.reachable_accuracy) == ("out_of_reach", None)


@pytest.mark.parametrize(("size", "expected"), [(2, "too_few_answers"), (29, "out_of_reach")])
def test_out_of_reach_requires_a_minimum_sample_size(size, expected):
    statistics = build_statistics(np.linspace(0.5, 0.7, size), np.arange(size) == 0)
    assert find_threshold(statistics, TARGET).status == expected


@pytest.mark.parametrize("seed", range(8))
def test_zero_assurance_gives_the_empirical_threshold(seed):
    confidence, correct = simulate_answers(300, seed)
    weight = np.random.default_rng(seed).uniform(1, 1 + seed % 2, 300)
    expected = min(
        threshold
        for threshold in confidence
        if np.average(correct, weights=weight * (confidence >= threshold)) >= 0.97
    )
    result = find_threshold(build_statistics(confidence, correct, weight), RiskTarget(0.97, 0))
    assert result.threshold == expected


def test_empirical_threshold_may_meet_the_target_exactly():
    statistics = build_ranked_statistics([False] + [True] * 49)
    assert find_threshold(statistics, RiskTarget(0.98, 0)).coverage == 1


@pytest.mark.parametrize("seed", range(8))
def test_coverage_and_accuracy_describe_the_answers_at_or_above_the_threshold(seed):
    confidence, correct = simulate_answers(2000, seed)
    result = find_threshold(build_statistics(confidence, correct), RiskTarget(0.97, 0.9))
    acted = confidence >= result.threshold
    assert (result.coverage, result.accuracy) == (acted.mean(), correct[acted].mean())


def test_threshold_never_splits_a_tie():
    statistics = build_statistics([0.9] * 200 + [0.8] * 200, [True] * 380 + [False] * 20)
    result = find_threshold(statistics, TARGET)
    assert (result.threshold, result.coverage) == (0.9, 0.5)


def test_errors_count_in_proportion_to_their_weight():
    correct = np.arange(20_000) % 100 > 0
    assert find_threshold(build_ranked_statistics(correct), TARGET).coverage == 1
    weighted_statistics = build_ranked_statistics(correct, np.where(correct, 1, 4))
    assert find_threshold(weighted_statistics, TARGET).status != "ok"


def test_too_few_answers_message_reports_the_trial_count_under_unequal_weights():
    result = find_threshold(build_ranked_statistics([True] * 200, [1e6] + [1] * 199), TARGET)
    assert result.status == "too_few_answers"
    assert "Only 1 of these 200 answers" in result.message


OPEN_UNIT_INTERVAL = st.floats(0, 1, exclude_min=True, exclude_max=True)
PROPORTIONS = OPEN_UNIT_INTERVAL | st.sampled_from([0.5, 0.9, 0.98])
TARGETS = st.builds(RiskTarget, PROPORTIONS, st.just(0.0) | PROPORTIONS)
MOSTLY_TRUE = st.sampled_from([True, True, False])
# (confidence, correct, weight, is_trial, is_original, is_eligible, repeat count)
REPEATED_ANSWERS = st.tuples(
    st.floats(0, 1),
    st.booleans(),
    st.just(1.0) | st.floats(5e-324, 1e308),
    MOSTLY_TRUE,
    MOSTLY_TRUE,
    MOSTLY_TRUE,
    st.integers(1, 300),
)


@st.composite
def generate_statistics(draw):
    rows = draw(st.lists(REPEATED_ANSWERS, min_size=1, max_size=8))
    *columns, repeat_counts = zip(*rows, strict=True)
    confidence, correct, weight, is_trial, is_original, is_eligible = (
        np.repeat(column, repeat_counts) for column in columns
    )
    trials = build_trials(is_trial, ~is_original, draw(st.lists(st.floats(0, 1), max_size=3)))
    statistics = build_statistics(confidence, correct, weight, trials, is_eligible)
    earlier_row_counts = draw(st.none() | st.lists(st.integers(1, len(correct)), max_size=3))
    if earlier_row_counts is None:
        return statistics
    return attach_looks(statistics, *sorted(earlier_row_counts))


@set_seed(0)
@given(generate_statistics(), TARGETS)
def test_threshold_result_is_finite_and_consistent_for_any_input(statistics, target):
    result = find_threshold(statistics, target)
    json.dumps(asdict(result), allow_nan=False)
    assert {type(value) for value in asdict(result).values()} <= {str, int, float, type(None)}
    assert (result.threshold is not None) == (result.status == "ok")
    assert (result.answers_needed is not None) == (result.status == "too_few_answers")
    if result.status == "ok":
        assert result.accuracy >= target.accuracy
    if result.answers_needed is not None:
        assert result.answers_needed > statistics.labels
    if result.reachable_accuracy is not None:
        assert result.reachable_accuracy < target.accuracy
        reachable_target = RiskTarget(result.reachable_accuracy, target.assurance)
        assert find_threshold(statistics, reachable_target).status == "ok"


@settings(max_examples=settings().max_examples // 10)
@set_seed(0)
@given(generate_statistics(), TARGETS)
def test_plan_is_finite_for_any_input(statistics, target):
    plan = build_plan(statistics, target)
    json.dumps(asdict(plan), allow_nan=False)
    assert all(0 <= forecast.coverage <= 1 for forecast in plan.forecasts)
