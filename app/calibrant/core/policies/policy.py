"""Applying a policy's thresholds to calibrated answers."""

from typing import NamedTuple

import numpy as np

from calibrant.core.answers import Predictions
from calibrant.core.arrays import BoolArray, FloatArray, IntArray, ObjectArray
from calibrant.core.policies.global_threshold import GlobalThresholdPolicy
from calibrant.core.policies.groups import Router
from calibrant.core.policies.threshold import Threshold


class RuleAssignment(NamedTuple):
    """Each array has shape (n,)."""

    indices: IntArray  # into `Threshold.rules`, or NO_RULE
    thresholds: FloatArray  # NaN where no confidence is enough
    is_never_act: BoolArray


class Verdicts(NamedTuple):
    is_action: BoolArray  # (n,)
    rules: RuleAssignment | None = None  # None if the policy has one threshold


class Policy:
    def __init__(self, threshold: Threshold | None) -> None:
        """Without a `threshold`, it defers every answer."""
        self.threshold = threshold
        self.lowest_threshold = threshold.threshold if threshold else None
        self.shortlist = threshold.shortlist if threshold else None
        self._global_policy = GlobalThresholdPolicy(self.lowest_threshold)
        self._never_act = frozenset(threshold.never_act if threshold else ())
        rules = threshold.rules if threshold else ()
        self._router = Router(rules) if rules else None
        # NO_RULE indexes the last entry of each array.
        self._thresholds = np.array([*(rule.threshold for rule in rules), None], np.float64)
        self._targets = np.array([*(rule.target_accuracy for rule in rules), None], np.float64)
        self._groups = np.array([*(rule.group for rule in rules), None], object)

    def judge_answers(self, confidence: FloatArray, predictions: Predictions) -> Verdicts:
        if self._router is None:
            return Verdicts(self._global_policy.select_actions(confidence))
        indices = self._router.assign_rules(predictions)
        is_never_act = predictions.find_rows(self._never_act)
        thresholds = np.where(is_never_act, np.nan, self._thresholds[indices])
        return Verdicts(confidence >= thresholds, RuleAssignment(indices, thresholds, is_never_act))

    def describe_rules(self, rules: RuleAssignment) -> tuple[ObjectArray, ObjectArray | None]:
        """Return each answer's threshold or None, and its group if the dataset has groups."""
        thresholds = rules.thresholds.astype(object)
        thresholds[np.isnan(rules.thresholds)] = None
        return thresholds, self._groups[rules.indices] if self._groups[0] else None

    def get_targets(self, verdicts: Verdicts) -> FloatArray:
        """Return the target accuracy of each answer's rule, or NaN if it has none; shape (n,)."""
        if verdicts.rules:
            return self._targets[verdicts.rules.indices]
        target = self.threshold.target_accuracy if self.threshold else np.nan
        return np.full(len(verdicts.is_action), target)
