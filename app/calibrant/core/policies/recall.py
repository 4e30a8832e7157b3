"""Recall for two options: the share of true positives that is not acted on as negative."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Self

import numpy as np

from calibrant.core.arrays import BoolArray
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.rules import OptionPair, Sample
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.threshold import RecallThreshold
from calibrant.core.risk_control.marginal import MarginalTest
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import ThresholdStatus
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics
from calibrant.formatting import format_exact_percent

DEFAULT_MIN_RECALL = 0.9
RARE_OPTION_SHARE = 0.1  # of the labels; the default applies below it


def select_pair(
    options: Sequence[str], outcomes: OptionOutcomes, positive_option: str | None
) -> OptionPair:
    """Order two `options`. Without a `positive_option`, the rarer label is the positive one."""
    pair = OptionPair(*options)
    is_reversed = (
        positive_option == pair.negative
        if positive_option in options
        else compute_positive_share(outcomes, pair) > 0.5
    )
    return OptionPair(pair.negative, pair.positive) if is_reversed else pair


def find_positives(outcomes: OptionOutcomes, pair: OptionPair) -> BoolArray:
    """Return a mask of the true positives. An incorrect answer's label is the other option."""
    predictions = outcomes.predictions
    is_flagged, is_cleared = (predictions.find_rows([option]) for option in pair)
    return np.where(outcomes.correct, is_flagged, is_cleared)


def compute_positive_share(outcomes: OptionOutcomes, pair: OptionPair) -> float:
    """Return the weighted share of positives among the answers that predict either option."""
    weight = outcomes.weight * outcomes.predictions.find_rows(pair)
    total = weight.sum()
    return float(weight[find_positives(outcomes, pair)].sum() / total) if total else 0.5


def find_protected_pair(
    pair: OptionPair, outcomes: OptionOutcomes, settings: PolicySettings
) -> OptionPair | None:
    """Return the pair whose positive option has a minimum recall, if one does."""
    if settings.min_recall is not None:
        return pair if settings.min_recall else None
    rarer_first = select_pair(pair, outcomes, positive_option=None)
    is_rare = compute_positive_share(outcomes, rarer_first) < RARE_OPTION_SHARE
    return rarer_first if is_rare else None


def describe_recall(
    pair: OptionPair,
    min_recall: float,
    status: ThresholdStatus,
    positive_counts: tuple[int, int] = (0, 0),
    *,
    is_default: bool,
) -> str:
    """`positive_counts` are those required and those labelled, if there are too few."""
    recall_text = f"{format_exact_percent(min_recall)} recall of {pair.positive!r}"
    origin = " That is the default for a rare option: see `min_recall`." if is_default else ""
    if status == "ok":
        return f"It keeps at least {recall_text}.{origin}"
    cause = (
        f"too many positives have the highest confidence in it for {recall_text}"
        if status == "out_of_reach"
        else f"there are too few positives to show {recall_text}. It takes about "
        f"{positive_counts[0]:,}, and the labels have {positive_counts[1]:,}"
    )
    return f"No answer is acted on as {pair.negative!r}: {cause}.{origin}"


@dataclass(frozen=True, slots=True, eq=False)
class RecallEvidence:
    pair: OptionPair
    min_recall: float | None  # None for the default
    test: MarginalTest  # Its population is the true positives.
    positive_count: int
    row_count: int

    @classmethod
    def from_sample(cls, sample: Sample, pair: OptionPair, min_recall: float | None) -> Self:
        outcomes = sample.outcomes
        is_positive = find_positives(outcomes, pair)
        statistics = ThresholdStatistics.from_answers(
            outcomes.confidence,
            outcomes.correct,
            outcomes.weight,
            outcomes.trials._replace(is_trial=outcomes.trials.is_trial & is_positive),
            sample.is_eligible & outcomes.predictions.find_rows([pair.negative]),
        )
        test = sample.build_marginal_test(statistics, is_positive)
        return cls(pair, min_recall, test, int(is_positive.sum()), len(is_positive))

    def find_cut(self, assurance: float, multiple: int = 1) -> float | None:
        """Return the lowest threshold; with a `multiple`, a forecast for that many more rows."""
        target = self._build_target(assurance)
        index = self.test.find_lowest_candidate(target, multiple)
        return None if index is None else float(self.test.statistics.cuts[index])

    def find_threshold(self, assurance: float) -> RecallThreshold:
        target, is_default = self._build_target(assurance), self.min_recall is None
        build_result = partial(
            RecallThreshold, *self.pair, target.accuracy, is_default, self.positive_count
        )
        describe = partial(describe_recall, self.pair, target.accuracy, is_default=is_default)
        if (cut := self.find_cut(assurance)) is not None:
            return build_result("ok", describe("ok"), cut)
        if (required_count := self.test.estimate_required_size(target)) is None:
            return build_result("out_of_reach", describe("out_of_reach"))
        return build_result(
            "too_few_answers",
            describe("too_few_answers", (required_count, self.positive_count)),
            answers_needed=ceil(required_count * self.row_count / max(self.positive_count, 1)),
        )

    def _build_target(self, assurance: float) -> RiskTarget:
        return RiskTarget(self.min_recall or DEFAULT_MIN_RECALL, assurance)
