"""How a policy does on labelled answers, overall and by group, segment and option."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.evaluation.confusion import compute_confusion
from calibrant.core.evaluation.metrics import compute_weighted_mean
from calibrant.core.evaluation.selective_metrics import Acting, OptionOutcomes
from calibrant.core.fit_warnings import Notice
from calibrant.core.policies.policy import Policy, Verdicts
from calibrant.core.policies.recall import find_positives
from calibrant.core.policies.rules import OptionPair
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.policies.threshold import Threshold
from calibrant.core.risk_control.retest import compute_shortfall_p_value, is_target_contradicted
from calibrant.formatting import format_exact_percent, format_percent

WARNING_LEVEL = 0.05  # the chance of any false warning among all options, or all segments
MAX_NAMES_PER_WARNING = 5


def judge_outcomes(
    threshold: Threshold, outcomes: OptionOutcomes, settings: PolicySettings
) -> Verdicts:
    verdicts = Policy(threshold).judge_answers(outcomes.confidence, outcomes.predictions)
    is_allowed = outcomes.find_eligible_rows(settings.allowed_options)
    return verdicts._replace(is_action=verdicts.is_action & is_allowed)


def measure_policy(
    threshold: Threshold, outcomes: OptionOutcomes, verdicts: Verdicts, pair: OptionPair | None
) -> Acting:
    is_action, weight = verdicts.is_action, outcomes.weight
    acting = outcomes.evaluate_actions(is_action)
    groups = list(dict.fromkeys(rule.group for rule in threshold.rules if rule.group))
    if groups and verdicts.rules:
        group_indices = [groups.index(rule.group or "") for rule in threshold.rules]
        indices = np.array([*group_indices, -1])[verdicts.rules.indices]
        acting = replace(acting, groups=outcomes.evaluate_subsets(groups, indices, is_action))
    if pair:
        is_flagged = outcomes.predictions.find_rows([pair.positive])
        is_positive = find_positives(outcomes, pair)
        confusion = compute_confusion(*pair, is_positive, is_flagged, is_action, weight)
        acting = replace(acting, confusion=confusion)
    if threshold.objective == "overall_accuracy":
        accuracy = np.where(is_action, outcomes.correct, threshold.fallback_accuracy)
        acting = replace(acting, overall_accuracy=compute_weighted_mean(accuracy, weight))
    if threshold.shortlist and outcomes.label_scores is not None and not is_action.all():
        is_listed = outcomes.label_scores[~is_action] >= threshold.shortlist.min_probability
        coverage = compute_weighted_mean(is_listed, weight[~is_action])
        acting = replace(acting, shortlist_coverage=coverage)
    return acting


def is_policy_contradicted(
    threshold: Threshold, outcomes: OptionOutcomes, verdicts: Verdicts, rows: BoolArray
) -> bool:
    """Return whether the answers in the mask `rows` count against any guarantee of `threshold`."""
    is_success = outcomes.correct | ~verdicts.is_action
    return any(
        is_target_contradicted(is_success[rows & mask], outcomes.weight[rows & mask], target)
        for mask, target in _iter_guarantees(threshold, outcomes, verdicts)
    )


def _iter_guarantees(
    threshold: Threshold, outcomes: OptionOutcomes, verdicts: Verdicts
) -> Iterator[tuple[BoolArray, float]]:
    """Yield a mask of answers, and the share of them that must not be incorrect actions."""
    if not verdicts.rules:
        yield verdicts.is_action, threshold.target_accuracy
        return
    for index, rule in enumerate(threshold.rules):
        if threshold.objective == "overall_accuracy":
            in_group = [i for i, other in enumerate(threshold.rules) if other.group == rule.group]
            yield np.isin(verdicts.rules.indices, in_group), rule.target_accuracy
        else:
            yield verdicts.is_action & (verdicts.rules.indices == index), rule.target_accuracy
    if recall := threshold.recall:
        pair = OptionPair(recall.positive_option, recall.negative_option)
        yield find_positives(outcomes, pair), recall.min_recall


def iter_subset_warnings(
    threshold: Threshold, outcomes: OptionOutcomes, verdicts: Verdicts
) -> Iterator[Notice]:
    """Warn of the options and segments whose actions are clearly below their lowest target."""
    yield from _iter_segment_warnings(threshold, outcomes)
    if threshold.objective != "accuracy":
        return
    targets = Policy(threshold).get_targets(verdicts)
    subsets = {"option": (outcomes.names, outcomes.option), "segment": outcomes.segments}
    rows = np.flatnonzero(verdicts.is_action & ~outcomes.trials.is_copy)
    for kind, subset in subsets.items():
        if subset and (
            texts := _describe_shortfalls(subset[0], subset[1], rows, targets, outcomes)
        ):
            omitted_count = len(texts[MAX_NAMES_PER_WARNING:])
            yield Notice(
                f"{kind}_below_target",
                f"The target holds on average, but not for every {kind}. The actions are clearly "
                f"less accurate for {', '.join(texts[:MAX_NAMES_PER_WARNING])}"
                f"{f' and {omitted_count} more' if omitted_count else ''}. Give these a guarantee "
                "of their own with the setting `groups`.",
            )


def _iter_segment_warnings(threshold: Threshold, outcomes: OptionOutcomes) -> Iterator[Notice]:
    """A misspelt segment would leave its answers to another group's target."""
    named = {name for rule in threshold.rules for name in rule.segments or ()}
    if outcomes.segments and (unseen := named.difference(outcomes.segments.names)):
        unseen_text, seen_text = (
            ", ".join(map(repr, sorted(names)[:MAX_NAMES_PER_WARNING]))
            for names in (unseen, outcomes.segments.names)
        )
        yield Notice(
            "unseen_segments",
            f"`groups` names segments that no labelled answer has, such as {unseen_text}. Check "
            f"their spelling: the answers have segments such as {seen_text}.",
        )


def _describe_shortfalls(
    names: Sequence[str],
    indices: IntArray,
    rows: IntArray,
    targets: FloatArray,
    outcomes: OptionOutcomes,
) -> list[str]:
    """Test each subset of `rows`, with a Bonferroni correction. The clearest come first."""
    rows = rows[indices[rows] >= 0]
    rows = rows[indices[rows].argsort(kind="stable")]
    distinct_indices, starts = np.unique(indices[rows], return_index=True)
    if len(distinct_indices) < 2:
        return []
    shortfalls = []
    for index, subset in zip(distinct_indices.tolist(), np.split(rows, starts[1:]), strict=True):
        correct, weight = outcomes.correct[subset], outcomes.weight[subset]
        target = float(targets[subset].min())
        p_value = compute_shortfall_p_value(correct, weight, target)
        if names[index] and p_value <= WARNING_LEVEL / len(distinct_indices):
            accuracy_text = format_percent(compute_weighted_mean(correct, weight))
            text = f"{names[index]!r} ({accuracy_text} against {format_exact_percent(target)})"
            shortfalls.append((p_value, text))
    return [text for _, text in sorted(shortfalls)]
