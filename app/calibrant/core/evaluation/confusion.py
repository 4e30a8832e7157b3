"""The confusion matrix of a classifier with two options, with deferral as a third outcome."""

from dataclasses import dataclass

from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.core.evaluation.metrics import compute_weighted_mean


@dataclass(frozen=True, slots=True)
class ConfusionRow:
    """The answers with one label: acted on as positive, acted on as negative, or deferred."""

    flagged: int
    cleared: int
    deferred: int


@dataclass(frozen=True, slots=True)
class Confusion:
    """`precision` is the share of flagged answers that is positive, and `recall` the share of
    positives that is not cleared. `majority_accuracy` is that of always giving the commoner label.
    """

    positive_option: str
    negative_option: str
    positives: ConfusionRow
    negatives: ConfusionRow
    precision: float | None
    recall: float | None
    majority_accuracy: float


def compute_confusion(
    positive_option: str,
    negative_option: str,
    is_positive: BoolArray,
    predicts_positive: BoolArray,
    is_action: BoolArray,
    weight: FloatArray,
) -> Confusion:
    """Each array has shape (n,). The counts are of rows, and the rates are weighted."""
    is_flagged, is_cleared = is_action & predicts_positive, is_action & ~predicts_positive

    def count_row(mask: BoolArray) -> ConfusionRow:
        return ConfusionRow(*(int((mask & m).sum()) for m in (is_flagged, is_cleared, ~is_action)))

    def compute_rate(values: BoolArray, mask: BoolArray) -> float | None:
        return compute_weighted_mean(values[mask], weight[mask]) if mask.any() else None

    positive_share = compute_weighted_mean(is_positive, weight)
    return Confusion(
        positive_option,
        negative_option,
        count_row(is_positive),
        count_row(~is_positive),
        precision=compute_rate(is_positive, is_flagged),
        recall=compute_rate(~is_cleared, is_positive),
        majority_accuracy=max(positive_share, 1 - positive_share),
    )
