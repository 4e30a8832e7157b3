"""The guarantees of a policy, and those that it made for one decision."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from calibrant.core.policies.recall import DEFAULT_MIN_RECALL
from calibrant.core.policies.settings import REST_GROUP, PolicySettings
from calibrant.core.policies.summary import has_sides
from calibrant.core.policies.threshold import RuleThreshold, Threshold
from calibrant.formatting import format_exact_percent

# Not a `type` alias, which would add an OpenAPI component.
GuaranteeKind = Literal["accuracy", "precision", "overall_accuracy", "recall"]


class Guarantee(NamedTuple):
    """The field names are stored keys, and their order is a stored format."""

    kind: GuaranteeKind
    target: float
    group: str | None = None
    option: str | None = None  # the prediction; for `recall`, the positive option
    fallback_accuracy: float = 1.0
    is_default: bool = False  # whether it is the recall that protects a rare option by default

    @property
    def key(self) -> tuple[GuaranteeKind, str | None, str | None]:
        """Identifies the guarantee across changes of its target."""
        return self.kind, self.group, self.option

    @property
    def is_selective(self) -> bool:
        """Whether its population is actions."""
        return self.kind in ("accuracy", "precision")

    def implies(self, other: Guarantee) -> bool:
        return (
            self.key == other.key
            and self.target >= other.target
            and self.fallback_accuracy <= other.fallback_accuracy
        )


class Promise(NamedTuple):
    """What the dataset's policy guaranteed for one decision. The field order is a stored format."""

    is_action: bool  # under that policy, whatever the request's target and any breach
    group: str | None
    option: str | None  # the prediction, if each of two options has its own rules
    guarantees: tuple[Guarantee, ...]


def list_guarantees(threshold: Threshold) -> dict[Guarantee, bool]:
    """Return each guarantee, and whether `threshold` certifies it."""
    if not threshold.rules:
        return {Guarantee("accuracy", threshold.target_accuracy): threshold.threshold is not None}
    guarantees: dict[Guarantee, bool] = {}
    for rule in threshold.rules:
        guarantee = _build_rule_guarantee(threshold, rule)
        guarantees[guarantee] = guarantees.get(guarantee, False) or rule.threshold is not None
    if recall := threshold.recall:
        guarantee = Guarantee(
            "recall", recall.min_recall, None, recall.positive_option, is_default=recall.is_default
        )
        guarantees[guarantee] = recall.threshold is not None
    return guarantees


def iter_promises(threshold: Threshold) -> Iterator[Promise]:
    """Yield for each rule the promise for a deferral, then that for an action."""
    certified = [g for g, is_certified in list_guarantees(threshold).items() if is_certified]
    recall = [guarantee for guarantee in certified if guarantee.kind == "recall"]
    for rule in threshold.rules:
        own = _build_rule_guarantee(threshold, rule)
        for is_action in (False, True):
            is_covered = own in certified and (is_action or not own.is_selective)
            guarantees = (own, *recall) if is_covered else tuple(recall)
            yield Promise(is_action, rule.group, _get_side(threshold, rule), guarantees)


def resolve_guarantee(
    guarantee: Guarantee, settings: PolicySettings, target_accuracy: float
) -> Guarantee | None:
    """Return `guarantee` at the target that `settings` give it, or None if they withdrew it."""
    if guarantee.kind == "recall":
        min_recall = settings.min_recall
        if min_recall is None and guarantee.is_default:
            min_recall = DEFAULT_MIN_RECALL
        return guarantee._replace(target=min_recall) if min_recall else None
    group_targets: dict[str | None, float | None] = {
        REST_GROUP if settings.groups else None: None,
        **{group.name: group.target_accuracy for group in settings.groups},
    }
    lacks_sides = settings.min_recall == 0 and not settings.min_precision
    if (
        guarantee.group not in group_targets
        or guarantee.is_selective != (settings.objective == "accuracy")
        or (guarantee.option is not None and lacks_sides)
    ):
        return None
    target = group_targets[guarantee.group]
    if guarantee.kind == "precision" and settings.min_precision:
        target = max(settings.min_precision, target or 0)
    return guarantee._replace(
        target=target or target_accuracy, fallback_accuracy=settings.fallback_accuracy
    )


def describe_guarantee(guarantee: Guarantee, quote: Callable[[str], str] = repr) -> str:
    """Return text such as "90% recall of 'fraud'" or "99.5% accuracy in group 'risky'"."""
    text = f"{format_exact_percent(guarantee.target)} {guarantee.kind.replace('_', ' ')}"
    if guarantee.option is not None:
        subject = "predictions of " if guarantee.kind == "accuracy" else ""
        text += f" of {subject}{quote(guarantee.option)}"
    return text if guarantee.group is None else f"{text} in group {quote(guarantee.group)}"


def _build_rule_guarantee(threshold: Threshold, rule: RuleThreshold) -> Guarantee:
    if threshold.objective == "overall_accuracy":
        return Guarantee(
            "overall_accuracy", rule.target_accuracy, rule.group, None, threshold.fallback_accuracy
        )
    option = _get_side(threshold, rule)
    # The last group has a rule for each option, and the positive one comes first.
    is_positive = option is not None and rule.options == threshold.rules[-2].options
    kind: GuaranteeKind = "precision" if is_positive else "accuracy"
    return Guarantee(kind, rule.target_accuracy, rule.group, option)


def _get_side(threshold: Threshold, rule: RuleThreshold) -> str | None:
    return rule.options[0] if rule.options and has_sides(threshold) else None
