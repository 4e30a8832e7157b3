"""Selecting one rule's threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.policies.overall_accuracy import (
    diagnose_overall_accuracy,
    find_overall_cut,
)
from calibrant.core.policies.rules import Rule, Sample
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.risk_control.forecast import forecast_sample_coverage
from calibrant.core.risk_control.marginal import MarginalTest
from calibrant.core.risk_control.refit_schedule import compute_first_size
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import (
    ThresholdResult,
    describe_guarantee,
    find_threshold,
    find_threshold_index,
    format_coverage,
)
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics


def describe_rule_coverage(coverage: float, target: RiskTarget, *, is_overall: bool) -> str:
    if is_overall:
        return f"This threshold acts on {format_coverage(coverage)} of answers."
    return describe_guarantee(coverage, target)


@dataclass(frozen=True, slots=True, eq=False)
class RuleEvidence:
    """Where a method takes a `floor`, the threshold may not be below it. Infinity defers all."""

    rule: Rule
    share: float  # of all answers, by weight
    statistics: ThresholdStatistics | None  # None if no labelled answer follows the rule
    overall_test: MarginalTest | None = None  # of the whole group, for `overall_accuracy`

    @classmethod
    def from_sample(
        cls,
        sample: Sample,
        rule: Rule,
        mask: BoolArray,
        group_mask: BoolArray,
        settings: PolicySettings,
    ) -> Self:
        overall_test = None
        if settings.objective == "overall_accuracy" and (
            group_statistics := sample.compute_statistics(group_mask)
        ):
            error_rate = 1 - settings.fallback_accuracy
            overall_test = sample.build_marginal_test(group_statistics, group_mask, error_rate)
        return cls(rule, sample.compute_share(mask), sample.compute_statistics(mask), overall_test)

    def resolve_target(self, target: RiskTarget) -> RiskTarget:
        return target._replace(accuracy=self.rule.target_accuracy or target.accuracy)

    def find_cut(self, target: RiskTarget, blocked_fraction: float) -> float | None:
        """`blocked_fraction` is the share of the group that the minimum recall defers."""
        target = self.resolve_target(target)
        if self.overall_test:
            return find_overall_cut(self.overall_test, target, 1, blocked_fraction)
        if not self.statistics or (index := find_threshold_index(self.statistics, target)) is None:
            return None
        return float(self.statistics.cuts[index])

    def measure_cut(self, cut: float) -> tuple[float, float | None]:
        """Return the coverage and the accuracy of the rule's answers at or above `cut`."""
        statistics = self.statistics
        if not statistics or not (count := int((statistics.cuts >= cut).sum())):
            return 0.0, None
        coverage = float(statistics.coverage[count - 1])
        return coverage, float(statistics.accuracy[count - 1]) if coverage else None

    def describe_cut(self, target: RiskTarget, cut: float) -> ThresholdResult:
        target, (coverage, accuracy) = self.resolve_target(target), self.measure_cut(cut)
        message = describe_rule_coverage(coverage, target, is_overall=bool(self.overall_test))
        return ThresholdResult(*target, "ok", message, cut, coverage, accuracy)

    def diagnose(self, target: RiskTarget) -> ThresholdResult:
        """Explain why `find_cut` has no result."""
        target = self.resolve_target(target)
        if self.overall_test:
            return diagnose_overall_accuracy(self.overall_test, target)
        if self.statistics:
            return find_threshold(self.statistics, target)
        size = compute_first_size(target)
        message = f"No labelled answer follows this rule. It takes at least {size:,}."
        if self.rule.segments:
            message += " Check that its `segments` are spelt as in the answers."
        return ThresholdResult(*target, "too_few_answers", message, answers_needed=size)

    def forecast_coverage(self, target: RiskTarget, multiple: int, floor: float) -> FloatArray:
        """Return this rule's mean, low and high coverage with `multiple` times as many labels."""
        target, coverages = self.resolve_target(target), np.zeros(3)
        if self.overall_test:
            cut = find_overall_cut(self.overall_test, target, multiple)
            coverages[:] = self.measure_cut(np.inf if cut is None else cut)[0]
        elif self.statistics:
            forecast = forecast_sample_coverage(self.statistics, target, multiple)
            coverages[0], coverages[1:] = (
                forecast.coverage,
                forecast.coverage_range or forecast.coverage,
            )
        return np.minimum(coverages, self.measure_cut(floor)[0])
