"""Selecting the thresholds of all rules, under one minimum recall."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.core.evaluation.intervals import Interval
from calibrant.core.policies.groups import Router
from calibrant.core.policies.recall import RecallEvidence
from calibrant.core.policies.rule_evidence import RuleEvidence
from calibrant.core.policies.rules import OptionPair, Sample, iter_rules, split_assurance
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.summary import summarize_rules
from calibrant.core.policies.threshold import RecallThreshold, RuleThreshold, Threshold
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import ThresholdResult
from calibrant.dataclass_fields import get_field_values


@dataclass(frozen=True, slots=True, eq=False)
class RuleSet:
    settings: PolicySettings
    rules: list[RuleEvidence]
    recall: RecallEvidence | None

    @classmethod
    def from_sample(
        cls,
        sample: Sample,
        settings: PolicySettings,
        pair: OptionPair | None,
        protected_pair: OptionPair | None,
    ) -> Self:
        """With a `pair`, each option has its own rules. `protected_pair` has a minimum recall."""
        rules = list(iter_rules(settings, pair))
        rule_indices = Router(rules).assign_rules(sample.outcomes.predictions)
        evidence = []
        for index, rule in enumerate(rules):
            group_indices = [i for i, other in enumerate(rules) if other.group == rule.group]
            masks = rule_indices == index, np.isin(rule_indices, group_indices)
            evidence.append(RuleEvidence.from_sample(sample, rule, *masks, settings))
        recall = protected_pair and RecallEvidence.from_sample(
            sample, protected_pair, settings.min_recall
        )
        return cls(settings, evidence, recall)

    def find_threshold(self, target: RiskTarget) -> Threshold:
        test_target = self._split_assurance(target)
        recall = self.recall.find_threshold(test_target.assurance) if self.recall else None
        cuts = self._find_cuts(test_target, recall.threshold if recall else None)
        results = [
            self._describe_rule(evidence, test_target, cut, recall)
            for evidence, cut in zip(self.rules, cuts, strict=True)
        ]
        return summarize_rules(
            target, self.settings, results, recall, has_several_tests=self._count_tests() > 1
        )

    def find_operating_point(self, target: RiskTarget) -> tuple[float | None, float]:
        """Return the lowest threshold and the total coverage, without any diagnosis."""
        target = self._split_assurance(target)
        cuts = self._find_cuts(
            target, self.recall.find_cut(target.assurance) if self.recall else None
        )
        served = [(e, cut) for e, cut in zip(self.rules, cuts, strict=True) if cut is not None]
        coverage = sum(evidence.share * evidence.measure_cut(cut)[0] for evidence, cut in served)
        return min((cut for _, cut in served), default=None), coverage

    def forecast_coverage(self, target: RiskTarget, multiple: int) -> tuple[float, Interval | None]:
        """Return the mean coverage, and the sum of the rules' ranges if the forecast has any."""
        test_target = self._split_assurance(target)
        recall_cut = self.recall.find_cut(test_target.assurance, multiple) if self.recall else None
        coverages = sum(
            evidence.share
            * evidence.forecast_coverage(
                test_target, multiple, self._get_floor(evidence, recall_cut)
            )
            for evidence in self.rules
        )
        present_coverage = self.find_operating_point(target)[1]  # A refit is never worse.
        mean, low, high = np.maximum(coverages, present_coverage).tolist()
        return mean, (low, high) if low < high else None

    def _count_tests(self) -> int:
        groups = {evidence.rule.group for evidence in self.rules}
        is_overall = self.settings.objective == "overall_accuracy"
        return len(groups if is_overall else self.rules) + bool(self.recall)

    def _split_assurance(self, target: RiskTarget) -> RiskTarget:
        return split_assurance(target, self.settings, self._count_tests())

    def _get_floor(self, evidence: RuleEvidence, recall_cut: float | None) -> float:
        if not self.recall or evidence.rule.options != (self.recall.pair.negative,):
            return -np.inf
        return np.inf if recall_cut is None else recall_cut

    def _find_cuts(self, target: RiskTarget, recall_cut: float | None) -> list[float | None]:
        """Raising a certified threshold to the recall's keeps both guarantees."""
        cuts: list[float | None] = []
        for evidence in self.rules:
            cut = evidence.find_cut(target, self._measure_blocked_fraction(evidence, recall_cut))
            floor = self._get_floor(evidence, recall_cut)
            cuts.append(None if cut is None or floor == np.inf else max(cut, floor))
        return cuts

    def _measure_blocked_fraction(self, evidence: RuleEvidence, recall_cut: float | None) -> float:
        """Return the share of `evidence`'s group that the minimum recall defers."""
        if not self.recall:
            return 0.0
        group = [other for other in self.rules if other.rule.group == evidence.rule.group]
        group_share = sum(other.share for other in group)
        allowed_share = sum(
            other.share * other.measure_cut(self._get_floor(other, recall_cut))[0]
            for other in group
        )
        return 1 - allowed_share / group_share if group_share else 0.0

    def _describe_rule(
        self,
        evidence: RuleEvidence,
        target: RiskTarget,
        cut: float | None,
        recall: RecallThreshold | None,
    ) -> RuleThreshold:
        if cut is not None:
            result = evidence.describe_cut(target, cut)
        elif (options := evidence.rule.options) and set(options).issubset(self.settings.never_act):
            message = "`never_act` lists that option."
            result = ThresholdResult(*evidence.resolve_target(target), "out_of_reach", message)
        elif recall and self._get_floor(evidence, recall.threshold) == np.inf:
            needed = recall.answers_needed and round(recall.answers_needed * evidence.share)
            result = ThresholdResult(
                *evidence.resolve_target(target),
                recall.status,
                recall.message,
                answers_needed=needed,
            )
        else:
            result = evidence.diagnose(target)
        return RuleThreshold(
            **get_field_values(result),
            group=evidence.rule.group if self.settings.groups else None,
            options=evidence.rule.options,
            segments=evidence.rule.segments,
            answers=evidence.statistics.labels if evidence.statistics else 0,
            share=evidence.share,
        )
