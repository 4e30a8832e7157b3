"""The rules that a policy's settings define, each with the labelled answers that test it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from calibrant.core.arrays import BoolArray
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.settings import REST_GROUP, Group, PolicySettings
from calibrant.core.risk_control.alpha_spending import Looks, scale_looks
from calibrant.core.risk_control.marginal import MarginalTest
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics, Trials


class OptionPair(NamedTuple):
    positive: str
    negative: str


class Rule(NamedTuple):
    group: str
    options: tuple[str, ...] | None
    segments: tuple[str, ...] | None
    target_accuracy: float | None  # None follows the dataset's target


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """A calibration set, of which each test reads a subset."""

    outcomes: OptionOutcomes
    is_eligible: BoolArray  # (n,) false where every threshold defers the prediction
    looks: Looks

    @classmethod
    def from_outcomes(
        cls, outcomes: OptionOutcomes, settings: PolicySettings, looks: Looks
    ) -> Self:
        is_allowed = outcomes.find_eligible_rows(settings.allowed_options)
        return cls(
            outcomes, is_allowed & ~outcomes.predictions.find_rows(settings.never_act), looks
        )

    def compute_share(self, mask: BoolArray) -> float:
        weight = self.outcomes.weight
        return float(weight[mask].sum() / weight.sum())

    def compute_statistics(self, mask: BoolArray) -> ThresholdStatistics | None:
        """Return the statistics of the answers in `mask`, or None if there are none.

        An unlabelled audit may belong to any subset, so it counts as an error in each.
        """
        if not mask.any():
            return None
        outcomes, (is_trial, is_copy, imputed_errors) = self.outcomes, self.outcomes.trials
        statistics = ThresholdStatistics.from_answers(
            outcomes.confidence[mask],
            outcomes.correct[mask],
            outcomes.weight[mask],
            Trials(is_trial[mask], is_copy[mask], imputed_errors),
            self.is_eligible[mask],
        )
        return replace(statistics, looks=scale_looks(self.looks, mask.mean()))

    def build_marginal_test(
        self, statistics: ThresholdStatistics, population: BoolArray, deferral_error_rate: float = 0
    ) -> MarginalTest:
        is_trial, is_copy, _ = self.outcomes.trials
        trial_counts = [(population & is_trial & ~is_copy).sum(), (population & is_trial).sum()]
        statistics = replace(
            statistics,
            labels=max(int(population.sum()), 1),
            looks=scale_looks(self.looks, population.mean()),
        )
        return MarginalTest(statistics, np.array(trial_counts), deferral_error_rate)


def split_assurance(target: RiskTarget, settings: PolicySettings, test_count: int) -> RiskTarget:
    """Return the target of each test. A joint assurance follows from the union bound."""
    if not (settings.joint_assurance and target.assurance):
        return target
    return target._replace(assurance=round(1 - target.delta / test_count, 12))


def iter_rules(settings: PolicySettings, pair: OptionPair | None) -> Iterator[Rule]:
    """Yield a rule per group, or with a `pair`, per group and option.

    Errors on a rare option would otherwise hide among the correct actions on the other.
    """
    matched_options = set[str]()  # in every segment, so no later rule can match them
    for group in (*settings.groups, Group(REST_GROUP)):
        if pair is None:
            yield Rule(group.name, group.options, group.segments, group.target_accuracy)
            continue
        for option in pair:
            if option in matched_options or option not in (group.options or pair):
                continue
            if group.segments is None:
                matched_options.add(option)
            target_accuracy = group.target_accuracy
            if option == pair.positive and settings.min_precision:
                target_accuracy = max(settings.min_precision, target_accuracy or 0)
            yield Rule(group.name, (option,), group.segments, target_accuracy)
