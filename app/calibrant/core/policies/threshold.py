"""The thresholds that a policy's tests selected. They alone determine every decision."""

from dataclasses import dataclass
from typing import Literal

from calibrant.core.policies.settings import Objective
from calibrant.core.risk_control.threshold import ThresholdResult, ThresholdStatus


@dataclass(frozen=True, kw_only=True)
class RuleThreshold(ThresholdResult):
    """The threshold of one group, or with two options, of one prediction within a group.

    An answer follows the first rule whose `options` and `segments` both match; null matches any.
    `coverage` and `answers_needed` count this rule's answers, which are `share` of all.
    """

    group: str | None  # None if the dataset has no groups
    options: tuple[str, ...] | None
    segments: tuple[str, ...] | None
    answers: int
    share: float


@dataclass(frozen=True, slots=True)
class RecallThreshold:
    """The lowest confidence at which an answer may be acted on as `negative_option`."""

    positive_option: str
    negative_option: str
    min_recall: float
    is_default: bool  # whether it applies because `positive_option` is rare
    positives: int
    status: ThresholdStatus
    message: str
    threshold: float | None = None
    answers_needed: int | None = None


@dataclass(frozen=True, slots=True)
class Shortlist:
    """A deferred answer lists its prediction, and the options with at least `min_probability`."""

    target_coverage: float
    status: ThresholdStatus
    message: str
    min_probability: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Threshold(ThresholdResult):
    """A policy's thresholds. With `rules`, `threshold` is the lowest of theirs, and `coverage` and
    `accuracy` are totals. `assurance_scope` is null if there is only one test.
    """

    objective: Objective = "accuracy"
    fallback_accuracy: float = 1.0
    assurance_scope: Literal["per_group", "joint"] | None = None
    never_act: tuple[str, ...] = ()
    rules: tuple[RuleThreshold, ...] = ()
    recall: RecallThreshold | None = None
    shortlist: Shortlist | None = None
