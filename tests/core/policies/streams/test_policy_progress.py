from dataclasses import replace

import numpy as np
import pytest

from calibrant.core.policies.rules import OptionPair
from calibrant.core.policies.settings import Group, PolicySettings
from calibrant.core.policies.streams.allocation import select_positions
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.risk_control.sequential.stream import (
    UNLABELLED,
    LabelStream,
    compute_checksums,
)
from calibrant.core.risk_control.target import RiskTarget

TARGET, PAIR = RiskTarget(0.9, 0.9), OptionPair("a", "b")
BIN_COUNT, SIZE = 10, 1500
MAX_VIOLATION_RATE, RUN_COUNT = 0.15, 200


def simulate_stream(rng, error_rates, first_option_share=0.5):
    """Return a labelled stream. `error_rates` broadcasts to (option, bin)."""
    bins = rng.integers(BIN_COUNT, size=SIZE)
    options = (rng.random(SIZE) >= first_option_share).astype(int)
    rates = np.broadcast_to(error_rates, (2, BIN_COUNT))[options, bins]
    checksums, segments = compute_checksums(PAIR)[options], np.zeros(SIZE, np.uint32)
    return LabelStream(
        bins,
        (rng.random(SIZE) >= rates).astype(np.int8),
        checksums,
        np.arange(1, BIN_COUNT + 1) / BIN_COUNT,
        np.empty(0),
        SIZE,
        0,
        segment_checksums=segments,
        is_independent=np.ones(SIZE, bool),
        design_bins=rng.permutation(bins),
        design_option_checksums=checksums,
        design_segment_checksums=segments,
    )


def iter_progress(stream, settings, pair=None, batch_count=10):
    is_labelled = np.zeros(SIZE, bool)
    for _ in range(batch_count):
        outcomes = np.where(is_labelled, stream.outcomes, UNLABELLED)
        policy = PolicyProgress.from_stream(
            replace(stream, outcomes=outcomes), TARGET, settings, pair
        )
        yield policy
        is_labelled[select_positions(policy, 20)] = True


def measure_pass_rate(settings, error_rates, rule_index, candidate, pair=None):
    """Any pass on some of a stream's labels is also a pass on all of them."""
    rng = np.random.default_rng(0)
    streams = (simulate_stream(rng, error_rates) for _ in range(RUN_COUNT))
    policies = (PolicyProgress.from_stream(stream, TARGET, settings, pair) for stream in streams)
    return np.mean([candidate in p.rules[rule_index].passed_candidates for p in policies])


def test_group_at_its_target_rarely_passes():
    settings = PolicySettings(groups=(Group("first", options=("a",)),))
    assert measure_pass_rate(settings, [[0.1], [0]], 0, candidate=3) < MAX_VIOLATION_RATE


@pytest.mark.parametrize(("fallback_accuracy", "error_rate"), [(1, 0.2), (0.95, 0.15)])
def test_overall_accuracy_at_its_target_rarely_passes(fallback_accuracy, error_rate):
    settings = PolicySettings(objective="overall_accuracy", fallback_accuracy=fallback_accuracy)
    assert measure_pass_rate(settings, error_rate, 0, candidate=4) < MAX_VIOLATION_RATE
    assert measure_pass_rate(settings, error_rate / 2, 0, candidate=4) > 0.7


def test_recall_at_its_minimum_rarely_passes():
    settings, error_rates = PolicySettings(min_recall=0.98), [[0], [0.02 / 0.98]]
    assert measure_pass_rate(settings, error_rates, 1, 9, PAIR) < MAX_VIOLATION_RATE


def test_overall_accuracy_needs_no_label_of_a_deferred_answer():
    stream = simulate_stream(np.random.default_rng(0), 0)
    outcomes = np.where(stream.bins < 3, stream.outcomes, UNLABELLED)
    settings = PolicySettings(objective="overall_accuracy")
    policy = PolicyProgress.from_stream(replace(stream, outcomes=outcomes), TARGET, settings)
    assert policy.rules[0].certified_candidate >= 2


def test_labels_go_to_the_group_that_can_pass():
    stream = simulate_stream(np.random.default_rng(0), [[0.5], [0]], first_option_share=0.6)
    settings = PolicySettings(groups=(Group("first", options=("a",)),))
    *_, policy = iter_progress(stream, settings, batch_count=8)
    hopeless, rest = policy.rules
    assert (policy.stream.outcomes[hopeless.is_member] != UNLABELLED).sum() <= 20
    assert rest.certified_candidate >= 6


def test_recall_certifies_clearing_from_the_labelled_prefix():
    stream = simulate_stream(np.random.default_rng(0), 0, first_option_share=0.07)
    policies = list(iter_progress(stream, PolicySettings(), PAIR, batch_count=40))
    for policy in policies:
        assert policy.recall.prefix_counts[1] >= 25 or not policy.rules[1].action_count
    assert policies[-1].rules[1].certified_candidate == BIN_COUNT - 1


def test_balanced_options_get_no_minimum_recall():
    stream = simulate_stream(np.random.default_rng(0), 0.01)
    default, unprotected = (
        list(iter_progress(stream, PolicySettings(min_recall=value), PAIR))[-1]
        for value in (None, 0)
    )
    assert default.recall is None
    assert default.coverage == pytest.approx(unprotected.coverage, abs=0.15)
