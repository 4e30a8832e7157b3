"""The part of a stream that each guarantee of a policy is tested on."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray, IntArray, divide_or_zero
from calibrant.core.policies.rules import OptionPair, Rule
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.risk_control.sequential.stream import (
    CORRECT,
    INCORRECT,
    NO_TRIAL,
    UNLABELLED,
    LabelStream,
    MarginalStream,
    compute_checksums,
)
from calibrant.dataclass_fields import get_field_values

# A mask or index array of shape (n + m,) covers a stream's answers, then its design fields.


class Subset(NamedTuple):
    stream: LabelStream
    positions: IntArray  # of its answers, in the whole stream
    design_share: float  # the fraction of the design set that its last candidate accepts


def find_predictions(
    stream: LabelStream, options: Collection[str], settings: PolicySettings
) -> BoolArray:
    """Return a mask, of shape (n + m,), of the answers that predict one of `options`."""
    if settings.binary_options:  # A stream names a score's classes "0" and "1".
        names = zip("01", settings.binary_options, strict=True)
        options = [digit for digit, name in names if name in options]
    checksums = np.r_[stream.option_checksums, stream.design_option_checksums]
    return np.isin(checksums, compute_checksums(options))


def find_eligible_answers(stream: LabelStream, settings: PolicySettings) -> BoolArray:
    """Return a mask, of shape (n + m,), of the answers that some threshold would act on."""
    is_eligible = ~find_predictions(stream, settings.never_act, settings)
    if settings.allowed_options is not None:
        is_eligible &= find_predictions(stream, settings.allowed_options, settings)
    return is_eligible


def assign_rules(stream: LabelStream, rules: Sequence[Rule], settings: PolicySettings) -> IntArray:
    """Return the index of the first rule that each answer matches, or -1; shape (n + m,)."""
    segments = np.r_[stream.segment_checksums, stream.design_segment_checksums]
    indices = np.full(len(segments), -1)
    for index, rule in enumerate(rules):
        is_match = indices < 0
        if rule.options is not None:
            is_match &= find_predictions(stream, rule.options, settings)
        if rule.segments is not None:
            is_match &= np.isin(segments, compute_checksums(rule.segments))
        indices[is_match] = index
    return indices


def select_subset(stream: LabelStream, is_member: BoolArray, is_eligible: BoolArray) -> Subset:
    """Return the members' stream, in their order. No candidate accepts an ineligible member."""
    size, count = len(stream.bins), stream.candidate_count
    positions = np.flatnonzero(is_member[:size])
    is_design_member = (is_member & is_eligible)[size:]
    design_counts = np.bincount(stream.design_bins[is_design_member], minlength=count)
    design_share = float(is_design_member.mean())
    subset = LabelStream(
        bins=np.where(is_eligible[positions], stream.bins[positions], count),
        outcomes=stream.outcomes[positions],
        option_checksums=stream.option_checksums[positions],
        design_coverage=design_counts.cumsum() / design_counts.sum()
        if design_share
        else stream.design_coverage,
        expected_accuracy=_reweight_expected_accuracy(stream, design_counts),
        initial_size=round(stream.initial_size * design_share),
        round_index=stream.round_index,
        is_independent=stream.is_independent[positions],
    )
    return Subset(subset, positions, design_share)


def count_deferrals_as_trials(subset: Subset, probability: float) -> Subset:
    """Return the stream that tests overall accuracy.

    A deferred answer is a correct trial with the given `probability`, and otherwise no trial. If
    that is 1 - f / alpha, the trials' error rate is at most alpha exactly when
    P(acted on and incorrect) + f * P(deferred) <= alpha.
    """
    stream, positions = subset.stream, subset.positions
    variates = np.random.default_rng(0).random(int(positions.max(initial=0)) + 1)[positions]
    is_trial = stream.is_independent & (variates < probability)
    marginal = MarginalStream(
        **get_field_values(stream), deferred_outcomes=np.where(is_trial, CORRECT, NO_TRIAL)
    )
    if len(stream.expected_accuracy):
        coverage = stream.design_coverage
        accepted_share = divide_or_zero(coverage, coverage + probability * (1 - coverage))
        expected_accuracy = 1 - (1 - stream.expected_accuracy) * accepted_share
        marginal = replace(marginal, expected_accuracy=expected_accuracy)
    return subset._replace(stream=marginal)


def find_true_positives(
    stream: LabelStream, pair: OptionPair, settings: PolicySettings
) -> BoolArray:
    """Return a mask, of shape (n,), of the trials that are labelled as `pair.positive`."""
    is_flagged, is_cleared = (
        find_predictions(stream, [option], settings)[: len(stream.bins)] for option in pair
    )
    is_positive: BoolArray = (is_flagged & (stream.outcomes == CORRECT)) | (
        is_cleared & (stream.outcomes == INCORRECT)
    )
    return is_positive


def select_recall_subset(
    stream: LabelStream, pair: OptionPair, settings: PolicySettings, is_eligible: BoolArray
) -> Subset:
    """Return a stream whose trials are the true positives. Clearing one is an error.

    Any unlabelled answer may be a positive, so the test reads only the labelled prefix.
    """
    is_clearable = is_eligible & find_predictions(stream, [pair.negative], settings)
    subset = select_subset(stream, np.ones_like(is_eligible), is_clearable)
    is_positive = find_true_positives(stream, pair, settings)
    other_outcomes = np.where(stream.outcomes == UNLABELLED, UNLABELLED, NO_TRIAL)
    accepted = replace(subset.stream, outcomes=np.where(is_positive, INCORRECT, other_outcomes))
    marginal = MarginalStream(
        **get_field_values(accepted),
        deferred_outcomes=np.where(is_positive & stream.is_independent, CORRECT, other_outcomes),
    )
    return subset._replace(stream=marginal)


def _reweight_expected_accuracy(stream: LabelStream, design_counts: IntArray) -> FloatArray:
    """Return the expected accuracy at each candidate, with `design_counts` answers in each bin."""
    if not len(stream.expected_accuracy):
        return stream.expected_accuracy
    correct_shares = np.diff(stream.expected_accuracy * stream.design_coverage, prepend=0)
    bin_accuracy = divide_or_zero(correct_shares, np.diff(stream.design_coverage, prepend=0))
    return divide_or_zero(
        (bin_accuracy * design_counts).cumsum(), design_counts.cumsum(dtype=float)
    )
