"""A calibrator's evidence under a dataset's settings. It gives the thresholds for any target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from calibrant.core.answers import AnswerShape
from calibrant.core.evaluation.selective_metrics import Acting, OptionOutcomes
from calibrant.core.fit_warnings import Notice
from calibrant.core.policies.metrics import iter_subset_warnings, judge_outcomes, measure_policy
from calibrant.core.policies.obstacles import find_obstacle
from calibrant.core.policies.option_pairs import (
    get_listed_options,
    get_positive_option,
    is_option_pair,
)
from calibrant.core.policies.recall import find_protected_pair, select_pair
from calibrant.core.policies.rule_set import RuleSet
from calibrant.core.policies.rules import OptionPair, Sample
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.shortlists import calibrate_shortlist
from calibrant.core.policies.streams.allocation import forecast_coverage
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.policies.streams.rarity import find_stream_pair
from calibrant.core.policies.streams.thresholds import build_threshold, select_deferred_scores
from calibrant.core.policies.threshold import Threshold
from calibrant.core.risk_control import forecast
from calibrant.core.risk_control.forecast import Choice, Forecast, LabelRange, Plan
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import find_threshold
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics
from calibrant.dataclass_fields import get_field_values


@dataclass(frozen=True, slots=True, eq=False)
class PolicyEvidence:
    statistics: ThresholdStatistics  # of one threshold for all allowed predictions
    settings: PolicySettings = field(default_factory=PolicySettings)
    pair: OptionPair | None = None  # if the classifier has two options
    outcomes: OptionOutcomes | None = None  # kept only if a rule or a shortlist needs them
    rule_set: RuleSet | None = None
    obstacle: str | None = None  # why these answers cannot test the settings
    listed_options: Sequence[str] | None = None  # if every possible prediction is known

    @classmethod
    def from_calibrator(
        cls,
        statistics: ThresholdStatistics,
        load_outcomes: Callable[[], OptionOutcomes],
        shape: AnswerShape,
        fitted_options: Sequence[str] | None,
        settings: PolicySettings,
    ) -> Self:
        """`fitted_options` are those of the last step, if every labelled answer listed the same."""
        listed_options = get_listed_options(shape, fitted_options, settings)
        may_have_pair = len(shape) == 1 and (listed_options is None or len(listed_options) == 2)
        allowed_options = settings.allowed_options
        if not (
            may_have_pair or allowed_options or settings.has_rules or settings.shortlist_coverage
        ):
            return cls(statistics, settings, listed_options=listed_options)
        outcomes = _name_binary_options(load_outcomes(), settings)
        if allowed_options:
            restricted = outcomes.restrict_statistics(statistics, allowed_options)
            statistics = replace(restricted, looks=statistics.looks)
        options, pair = listed_options or outcomes.names, None
        if statistics.stream:
            pair = find_stream_pair(statistics.stream, shape, fitted_options, settings)
        elif is_option_pair(shape, options):
            pair = select_pair(options, outcomes, get_positive_option(shape, settings))
        evidence = cls.from_outcomes(statistics, outcomes, pair, settings)
        return replace(evidence, listed_options=listed_options)

    @classmethod
    def from_outcomes(
        cls,
        statistics: ThresholdStatistics,
        outcomes: OptionOutcomes,
        pair: OptionPair | None,
        settings: PolicySettings,
    ) -> Self:
        """`statistics` must already exclude the predictions outside `allowed_options`."""
        if statistics.stream:  # Its rules are tested for each target, in `_test_stream`.
            needs_outcomes = settings.has_rules or settings.shortlist_coverage
            return cls(statistics, settings, pair, outcomes if needs_outcomes else None)
        protected_pair = pair and find_protected_pair(pair, outcomes, settings)
        if not (settings.has_rules or protected_pair):
            return cls(
                statistics, settings, pair, outcomes if settings.shortlist_coverage else None
            )
        if obstacle := find_obstacle(settings, pair, has_segments=outcomes.segments is not None):
            return cls(statistics, settings, pair, outcomes, obstacle=obstacle)
        sample = Sample.from_outcomes(outcomes, settings, statistics.looks)
        sides = pair if protected_pair or settings.min_precision else None
        rule_set = RuleSet.from_sample(sample, settings, sides, protected_pair)
        return cls(statistics, settings, pair, outcomes, rule_set)

    def find_threshold(self, target: RiskTarget) -> Threshold:
        statistics, policy = self.statistics, self._test_stream(target)
        if self.obstacle:
            threshold = Threshold(*target, "too_few_answers", self.obstacle)
        elif self.rule_set:
            threshold = self.rule_set.find_threshold(target)
        elif policy and policy.has_rules:
            threshold = build_threshold(policy, statistics.cuts, statistics.labels)
        else:
            threshold = Threshold(**get_field_values(find_threshold(statistics, target)))
        if not (self.outcomes and (coverage := self.settings.shortlist_coverage)):
            return threshold
        label_scores = self.outcomes.label_scores
        if policy:
            label_scores = select_deferred_scores(policy)
        elif label_scores is not None:
            is_action = judge_outcomes(threshold, self.outcomes, self.settings).is_action
            is_trial = self.outcomes.trials.is_trial
            label_scores = label_scores[is_trial & ~is_action]
        return replace(threshold, shortlist=calibrate_shortlist(label_scores, coverage))

    def measure_threshold(
        self, threshold: Threshold, outcomes: OptionOutcomes
    ) -> tuple[Acting, list[Notice]]:
        """Return the metrics of `threshold` on the calibration set, and warnings about them."""
        outcomes = _name_binary_options(outcomes, self.settings)
        verdicts = judge_outcomes(threshold, outcomes, self.settings)
        acting = measure_policy(threshold, outcomes, verdicts, self.pair)
        if self.statistics.stream and not outcomes.trials.is_trial.all():
            # Unlabelled answers represent some of the deferred ones, and these need their labels.
            acting = replace(acting, confusion=None, shortlist_coverage=None)
        return acting, list(iter_subset_warnings(threshold, outcomes, verdicts))

    def build_plan(self, target: RiskTarget) -> Plan:
        label_count, rule_set = self.statistics.labels, self.rule_set
        if self.obstacle:
            return forecast.assemble_plan(
                target,
                label_count,
                lambda target: Choice(*target, None, 0.0),
                lambda multiple: Forecast(multiple * label_count, 0.0),
            )
        if (policy := self._test_stream(target)) and (policy.has_rules or self.pair):
            return forecast.assemble_plan(
                target,
                label_count,
                self._find_choice,
                lambda multiple: Forecast(
                    multiple * label_count, forecast_coverage(policy, (multiple - 1) * label_count)
                ),
            )
        if rule_set is None:
            return forecast.build_plan(self.statistics, target)
        return forecast.assemble_plan(
            target,
            label_count,
            lambda target: Choice(*target, *rule_set.find_operating_point(target)),
            lambda multiple: Forecast(
                multiple * label_count, *rule_set.forecast_coverage(target, multiple)
            ),
        )

    def forecast_labels_needed(self, target: RiskTarget) -> LabelRange | None:
        """Return the `labels_needed` of `build_plan`, without the rest of the plan."""
        if self.obstacle or self.rule_set:
            return None
        return forecast.forecast_labels_needed(self.statistics, target)

    def _find_choice(self, target: RiskTarget) -> Choice:
        threshold = self.find_threshold(target)
        return Choice(*target, threshold.threshold, threshold.coverage or 0.0)

    def _test_stream(self, target: RiskTarget) -> PolicyProgress | None:
        """Return None unless a queue's labels are the evidence, and a policy may apply to them."""
        stream = self.statistics.stream
        if stream is None or not (self.pair or self.outcomes):
            return None
        return PolicyProgress.from_stream(stream, target, self.settings, self.pair)


def _name_binary_options(outcomes: OptionOutcomes, settings: PolicySettings) -> OptionOutcomes:
    """A fit stores a score's classes as "0" and "1"."""
    if settings.binary_options is None:
        return outcomes
    new_names = dict(zip("01", settings.binary_options, strict=True))
    return outcomes.rename_options(new_names)
