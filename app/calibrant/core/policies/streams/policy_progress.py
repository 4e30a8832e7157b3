"""What a stream's labels certify under a policy: one sequential test for each guarantee."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.policies.obstacles import find_obstacle
from calibrant.core.policies.recall import DEFAULT_MIN_RECALL, RARE_OPTION_SHARE
from calibrant.core.policies.rules import OptionPair, iter_rules, split_assurance
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.streams import subsets
from calibrant.core.policies.streams.rarity import (
    compute_predicted_share,
    is_presumed_common,
    list_common_options,
)
from calibrant.core.policies.streams.rule_progress import RecallTest, RuleProgress, SubsetTest
from calibrant.core.risk_control.sequential.progress import StopReason
from calibrant.core.risk_control.sequential.stream import LabelStream
from calibrant.core.risk_control.target import RiskTarget


@dataclass(frozen=True, eq=False)
class PolicyProgress:
    stream: LabelStream  # No candidate accepts a prediction that the policy always defers.
    settings: PolicySettings
    target: RiskTarget
    rules: list[RuleProgress]
    protected_pair: OptionPair | None = None  # Its positive option has a minimum recall.
    recall: RecallTest | None = None
    obstacle: str | None = None  # why this stream cannot test the settings; then it has no rules

    @classmethod
    def from_stream(
        cls,
        stream: LabelStream,
        target: RiskTarget,
        settings: PolicySettings,
        pair: OptionPair | None = None,
    ) -> Self:
        has_segments = bool(stream.segment_checksums.any())
        if obstacle := find_obstacle(settings, pair, has_segments=has_segments):
            return cls(stream, settings, target, [], obstacle=obstacle)
        if settings.min_recall:
            return cls._test_rules(stream, target, settings, pair, protected_pair=pair)
        unprotected = cls._test_rules(
            stream, target, settings, pair if settings.min_precision else None
        )
        if pair is None or settings.min_recall is not None:
            return unprotected
        common_options = list_common_options(stream, pair, settings)
        if len(common_options) < 2 and unprotected.coverage:
            is_action = unprotected.find_actions()
            common_options = [
                option
                for option in pair
                if option in common_options
                or is_presumed_common(stream, option, settings, is_action)
            ]
        shares = {option: compute_predicted_share(stream, option, settings) for option in pair}
        # While nothing is certified, the usual requests may show that both options are common.
        can_wait = not unprotected.coverage and min(shares.values()) >= 2 * RARE_OPTION_SHARE
        if can_wait or len(common_options) == 2:
            return unprotected
        rarer_first = OptionPair(*sorted(pair, key=lambda o: (o in common_options, shares[o])))
        protected = cls._test_rules(stream, target, settings, pair, rarer_first)
        if common_options:
            return protected
        # Either option may be the rare one. The prefix that recall needs shows which.
        return replace(
            protected, rules=[replace(rule, recall=protected.recall) for rule in protected.rules]
        )

    @property
    def has_rules(self) -> bool:
        """Whether it tests more than one threshold on selective accuracy."""
        return self.settings.has_rules or self.recall is not None

    @property
    def tests(self) -> list[SubsetTest]:
        tests = [*(rule.test for rule in self.rules), self.recall]
        return list(dict.fromkeys(filter(None, tests)))

    @cached_property
    def limiting_tests(self) -> list[SubsetTest]:
        """Those of the rules that have answers to act on."""
        rules = [rule for rule in self.rules if rule.action_counts[-1]]
        return list(dict.fromkeys(rule.limiting_test for rule in rules))

    @property
    def open_tests(self) -> list[SubsetTest]:
        return [test for test in self.limiting_tests if test.stop_reason is None]

    @property
    def coverage(self) -> float:
        return sum(rule.action_count for rule in self.rules) / max(len(self.stream.bins), 1)

    @property
    def is_stalled(self) -> bool:
        tests = self.open_tests or self.limiting_tests
        return bool(tests) and all(test.progress.is_stalled for test in tests)

    def find_stop_reason(self) -> StopReason | None:
        """Return why more labels would certify no more, or None if they may under some rule."""
        reasons = {test.stop_reason for test in self.limiting_tests}
        if None in reasons:
            return None
        if "futile" in reasons:
            return "futile"
        return "complete" if reasons == {"complete"} else "exhausted"

    def find_actions(self) -> BoolArray:
        """Return a mask, of shape (n,), of the answers that the certified thresholds accept."""
        is_action = np.zeros(len(self.stream.bins), bool)
        for rule in self.rules:
            if (candidate := rule.certified_candidate) is not None:
                is_action |= rule.is_member & (self.stream.bins <= candidate)
        return is_action

    def assign_strata(self) -> IntArray:
        """Return each answer's rule, or -1 if no threshold accepts it; shape (n,)."""
        strata = np.full(len(self.stream.bins), -1)
        for index, rule in enumerate(self.rules):
            strata[rule.is_member & (self.stream.bins < self.stream.candidate_count)] = index
        return strata

    def list_read_positions(self) -> list[int]:
        """Return the position of the last trial of each pass, in any test."""
        passes = (test.positions[test.progress.pass_positions] for test in self.tests)
        return [position for positions in passes for position in positions.tolist()]

    @classmethod
    def _test_rules(
        cls,
        stream: LabelStream,
        target: RiskTarget,
        settings: PolicySettings,
        pair: OptionPair | None,
        protected_pair: OptionPair | None = None,
    ) -> Self:
        """With a `pair`, each option has its own rules."""
        rules, size = list(iter_rules(settings, pair)), len(stream.bins)
        if not (settings.has_rules or pair):
            stream = stream.restrict_options(settings.allowed_options)
            test = SubsetTest.from_subset(subsets.Subset(stream, np.arange(size), 1.0), target)
            counts = _count_actions(stream.bins, stream.candidate_count)
            rule_progress = RuleProgress(rules[0], np.ones(size, bool), counts, test)
            return cls(stream, settings, target, [rule_progress])

        is_eligible = subsets.find_eligible_answers(stream, settings)
        rule_indices = subsets.assign_rules(stream, rules, settings)
        is_overall = settings.objective == "overall_accuracy"
        test_keys = [rule.group if is_overall else rule for rule in rules]
        test_target = split_assurance(target, settings, len(set(test_keys)) + bool(protected_pair))
        recall = protected_pair and RecallTest.from_subset(
            subsets.select_recall_subset(stream, protected_pair, settings, is_eligible),
            test_target._replace(accuracy=settings.min_recall or DEFAULT_MIN_RECALL),
        )
        tests = {}
        for key, rule in dict(zip(test_keys, rules, strict=True)).items():
            is_member = np.isin(rule_indices, [i for i, k in enumerate(test_keys) if k == key])
            subset = subsets.select_subset(stream, is_member, is_eligible)
            rule_target = test_target._replace(accuracy=rule.target_accuracy or target.accuracy)
            tests[key] = (
                _test_overall_accuracy(subset, rule_target, settings, has_recall=bool(recall))
                if is_overall
                else SubsetTest.from_subset(subset, rule_target)
            )
        bins, progress = np.where(is_eligible[:size], stream.bins, stream.candidate_count), []
        for index, (key, rule) in enumerate(zip(test_keys, rules, strict=True)):
            is_member = rule_indices[:size] == index
            counts = _count_actions(bins[is_member], stream.candidate_count)
            clears = protected_pair and rule.options == (protected_pair.negative,)
            progress.append(
                RuleProgress(rule, is_member, counts, tests[key], recall if clears else None)
            )
        return cls(replace(stream, bins=bins), settings, target, progress, protected_pair, recall)


def _count_actions(bins: IntArray, candidate_count: int) -> IntArray:
    return np.bincount(bins, minlength=candidate_count + 1)[:-1].cumsum()


def _test_overall_accuracy(
    subset: subsets.Subset, target: RiskTarget, settings: PolicySettings, *, has_recall: bool
) -> SubsetTest:
    fallback_error_rate = 1 - settings.fallback_accuracy
    if settings.fallback_accuracy <= target.accuracy:  # A stream with no trials passes nothing.
        bins = np.full_like(subset.stream.bins, subset.stream.candidate_count)
        return SubsetTest.from_subset(
            subset._replace(stream=replace(subset.stream, bins=bins)), target
        )
    probability = 1 - fallback_error_rate / (1 - target.accuracy)
    if has_recall:  # It may defer more, so every answer is charged the fallback's error rate.
        target, probability = target._replace(accuracy=target.accuracy + fallback_error_rate), 1
    return SubsetTest.from_subset(subsets.count_deferrals_as_trials(subset, probability), target)
