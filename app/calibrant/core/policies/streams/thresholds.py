"""The thresholds that a stream certifies under a policy, with their messages."""

from dataclasses import replace
from functools import partial

import numpy as np

from calibrant.core.arrays import FloatArray
from calibrant.core.policies.overall_accuracy import describe_unreachable_target
from calibrant.core.policies.recall import describe_recall
from calibrant.core.policies.rule_evidence import describe_rule_coverage
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.policies.streams.rule_progress import RuleProgress
from calibrant.core.policies.summary import summarize_rules
from calibrant.core.policies.threshold import RecallThreshold, RuleThreshold, Threshold
from calibrant.core.risk_control.sequential.stream import (
    CORRECT,
    NO_TRIAL,
    UNLABELLED,
    count_leading,
)
from calibrant.core.risk_control.threshold import ThresholdResult, diagnose_stream
from calibrant.dataclass_fields import get_field_values

UNLABELLED_SCORE = -2.0  # in `LabelStream.shortlist_scores`


def build_threshold(policy: PolicyProgress, cuts: FloatArray, label_count: int) -> Threshold:
    """`cuts` has each candidate's threshold, and `label_count` counts all of the pool's labels."""
    if policy.obstacle:
        return Threshold(*policy.target, "too_few_answers", policy.obstacle)
    recall = build_recall_threshold(policy, cuts, label_count)
    rules = [_build_rule_threshold(policy, rule, cuts, recall) for rule in policy.rules]
    threshold = summarize_rules(
        policy.target, policy.settings, rules, recall, has_several_tests=len(policy.tests) > 1
    )
    if threshold.threshold is not None:
        return replace(threshold, coverage=policy.coverage)
    if counts := [test.count_labels_needed() for test in policy.open_tests]:
        return replace(
            threshold, status="too_few_answers", answers_needed=label_count + min(counts)
        )
    return threshold


def build_recall_threshold(
    policy: PolicyProgress, cuts: FloatArray, label_count: int
) -> RecallThreshold | None:
    if not ((test := policy.recall) and (pair := policy.protected_pair)):
        return None
    min_recall, positive_count = test.progress.target.accuracy, test.prefix_counts[1]
    is_default = policy.settings.min_recall is None
    build_result = partial(RecallThreshold, *pair, min_recall, is_default, positive_count)
    describe = partial(describe_recall, pair, min_recall, is_default=is_default)
    if (candidate := test.progress.certified_candidate) is not None:
        return build_result("ok", describe("ok"), float(cuts[candidate]))
    if test.stop_reason == "futile":
        return build_result("out_of_reach", describe("out_of_reach"))
    return build_result(
        "too_few_answers",
        describe("too_few_answers", (test.count_positives_needed(), positive_count)),
        answers_needed=label_count + test.count_labels_needed(),
    )


def select_deferred_scores(policy: PolicyProgress) -> FloatArray:
    """Return the label scores of the design answers that `policy` defers, up to the first
    unlabelled one. They are a random sample of the deferred answers.
    """
    stream = policy.stream
    scores = stream.shortlist_scores[~policy.find_actions()[stream.shortlist_positions]]
    return scores[: count_leading(scores != UNLABELLED_SCORE)]


def _build_rule_threshold(
    policy: PolicyProgress, rule: RuleProgress, cuts: FloatArray, recall: RecallThreshold | None
) -> RuleThreshold:
    stream, member_count = policy.stream, int(rule.is_member.sum())
    label_count = int((stream.outcomes[rule.is_member] >= 0).sum())
    accuracy = rule.rule.target_accuracy or policy.target.accuracy
    target = rule.test.progress.target._replace(accuracy=accuracy)
    is_overall = policy.settings.objective == "overall_accuracy"
    if member_count and (candidate := rule.certified_candidate) is not None:
        outcomes = stream.outcomes[rule.is_member & (stream.bins <= candidate)]
        outcomes = outcomes[outcomes != NO_TRIAL]
        outcomes = outcomes[: count_leading(outcomes != UNLABELLED)]
        coverage = rule.action_count / member_count
        result = ThresholdResult(
            *target,
            "ok",
            describe_rule_coverage(coverage, target, is_overall=is_overall),
            float(cuts[candidate]),
            coverage,
            float(np.mean(outcomes == CORRECT)) if len(outcomes) else None,
        )
    elif is_overall and policy.settings.fallback_accuracy <= accuracy:
        result = describe_unreachable_target(target, is_above_fallback=True)
    elif not rule.action_counts[-1]:
        message = "The pool has no answer that this rule could act on."
        result = ThresholdResult(*target, "out_of_reach", message)
    elif rule.recall and recall and recall.status != "ok":
        result = ThresholdResult(*target, recall.status, recall.message)
    elif rule.limiting_test is rule.recall:
        message = "The minimum recall does not yet allow the first threshold that was tested."
        result = ThresholdResult(*target, "too_few_answers", message)
    else:
        result = replace(diagnose_stream(rule.test.progress, label_count), target_accuracy=accuracy)
    return RuleThreshold(
        **get_field_values(result),
        group=rule.rule.group if policy.settings.groups else None,
        options=rule.rule.options,
        segments=rule.rule.segments,
        answers=label_count,
        share=member_count / len(stream.bins),
    )
