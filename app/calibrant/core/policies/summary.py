"""The totals and the message of a policy with several rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from calibrant.core.policies.overall_accuracy import describe_overall_guarantee
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.threshold import RecallThreshold, RuleThreshold, Threshold
from calibrant.core.risk_control.target import RiskTarget
from calibrant.core.risk_control.threshold import format_assurance, format_coverage
from calibrant.formatting import format_count, format_exact_percent

MAX_DESCRIBED_RULES = 3


def summarize_rules(
    target: RiskTarget,
    settings: PolicySettings,
    rules: Sequence[RuleThreshold],
    recall: RecallThreshold | None,
    *,
    has_several_tests: bool,
) -> Threshold:
    threshold = Threshold(
        *target,
        status="out_of_reach",
        message="",
        objective=settings.objective,
        fallback_accuracy=settings.fallback_accuracy,
        never_act=settings.never_act,
        rules=tuple(rules),
        recall=recall,
    )
    if has_several_tests:
        is_joint = settings.joint_assurance
        threshold = replace(threshold, assurance_scope="joint" if is_joint else "per_group")
    if cuts := [rule.threshold for rule in rules if rule.threshold is not None]:
        coverage = sum(rule.share * (rule.coverage or 0) for rule in rules)
        correct_share = sum(r.share * (r.coverage or 0) * (r.accuracy or 0) for r in rules)
        accuracy = min(correct_share / coverage, 1.0) if coverage else None
        threshold = replace(
            threshold, status="ok", threshold=min(cuts), coverage=coverage, accuracy=accuracy
        )
    elif any(rule.status == "too_few_answers" and rule.answers for rule in rules):
        answers_needed = _estimate_answers_needed(threshold)
        threshold = replace(threshold, status="too_few_answers", answers_needed=answers_needed)
    if len(rules) == 1:
        threshold = replace(threshold, reachable_accuracy=rules[0].reachable_accuracy)
    return replace(threshold, message=" ".join(_iter_sentences(threshold)))


def format_rule(rule: RuleThreshold, *, has_sides: bool) -> str:
    """Return text such as "group 'risky'" or "predictions of 'fraud' in group 'german'"."""
    side = f"predictions of {rule.options[0]!r}" if has_sides and rule.options else ""
    group = f"group {rule.group!r}" if rule.group else ""
    return " in ".join(filter(None, [side, group])) or "all answers"


def has_sides(threshold: Threshold) -> bool:
    """Return whether each of two options has its own rules."""
    return threshold.rules[-1].options is not None  # Otherwise the last rule matches anything.


def _estimate_answers_needed(threshold: Threshold) -> int:
    """Return the total size at which the first rule would have enough answers."""
    rules, is_overall = threshold.rules, threshold.objective == "overall_accuracy"
    row_count, sizes = sum(rule.answers for rule in rules), []
    for rule in rules:
        if rule.answers_needed and rule.answers:
            tested = (
                [other for other in rules if other.group == rule.group] if is_overall else [rule]
            )
            sizes.append(rule.answers_needed * row_count / sum(other.answers for other in tested))
    return max(ceil(min(sizes, default=0)), row_count + 1)


def _iter_sentences(threshold: Threshold) -> Iterator[str]:
    target = RiskTarget(threshold.target_accuracy, threshold.assurance)
    rules, recall = threshold.rules, threshold.recall
    if threshold.coverage is not None:
        yield f"This policy acts on {format_coverage(threshold.coverage)} of answers."
        yield _describe_guarantee(threshold, target)
        if recall and recall.status == "ok":
            yield recall.message
        if threshold.assurance_scope == "joint":
            yield "The assurance holds for all of its guarantees together."
        elif threshold.assurance_scope and threshold.assurance:
            yield "The assurance holds for each group and guarantee separately."
    elif len(rules) == 1:
        yield rules[0].message
        return
    if recall and recall.status != "ok":
        yield recall.message
    deferred_rules = [
        rule
        for rule in rules
        if rule.threshold is None
        and (rule.answers or rule.segments or (rule.options and rule.group))
        and not (recall and rule.message == recall.message)
    ]
    deferred_rules.sort(key=lambda rule: -rule.share)
    row_count = sum(rule.answers for rule in rules)
    for rule in deferred_rules[:MAX_DESCRIBED_RULES]:
        yield f"It defers {format_rule(rule, has_sides=has_sides(threshold))}. {rule.message}"
        if rule.answers_needed and rule.answers and threshold.objective == "accuracy":
            yield f"Only that rule's answers count: it has {rule.answers:,} of {row_count:,}."
    if omitted_count := len(deferred_rules[MAX_DESCRIBED_RULES:]):
        yield f"It defers the answers of {format_count(omitted_count, 'more rule')}."


def _describe_guarantee(threshold: Threshold, target: RiskTarget) -> str:
    accuracies = {rule.target_accuracy for rule in threshold.rules if rule.threshold is not None}
    target = target._replace(accuracy=min(accuracies))
    exceptions = " Some rules have a higher target." if len(accuracies) > 1 else ""
    if threshold.objective == "overall_accuracy":
        return describe_overall_guarantee(target, threshold.fallback_accuracy) + exceptions
    return (
        f"The actions are at least {format_exact_percent(target.accuracy)} right"
        f"{format_assurance(target)}.{exceptions}"
    )
