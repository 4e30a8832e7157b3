"""Groups of keyword arguments. A test checks that they cover the service's models."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict


class RevisionKeywords(TypedDict, total=False):
    revision: str | None


class TargetKeywords(RevisionKeywords, total=False):
    """The target overrides the dataset's settings for one call."""

    target_accuracy: float | None
    assurance: float | None


class DecisionKeywords(TargetKeywords, total=False):
    detail: bool
    dry_run: bool


class SettingKeywords(TypedDict, total=False):
    target_accuracy: float
    assurance: float
    options: Sequence[str] | Sequence[int] | None
    audit_rate: float
    on_breach: Literal["defer", "warn"]
    retention_days: int
    auto_refit: bool
    item_url: str | None
    max_weight: float | None
    responses: Mapping[str, Any]
    segment_field: str | None
    feature_fields: Sequence[str] | None
    positive_option: str | None
    never_act: Sequence[str] | None
    groups: Mapping[str, Mapping[str, Any]] | None
    joint_assurance: bool
    min_recall: float | None
    min_precision: float | None
    objective: Literal["accuracy", "overall_accuracy"]
    fallback_accuracy: float
    shortlist_coverage: float | None


class TableKeywords(TypedDict, total=False):
    """Overrides of the detected layout of a file or a DataFrame."""

    id_column: str | None
    label_column: str | None
    prediction_column: str | None
    correct_column: str | None
    confidence_column: str | None
    score_column: str | None
    margin_column: str | None
    weight_column: str | None
    option_columns: str | None
    top_columns: str | None
    ignore_columns: str | None
    numbers: Literal["probabilities", "logprobs", "logits"] | None
    sheet: str | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    quotes: Literal["csv", "literal"] | None


class LabelTableKeywords(TypedDict, total=False):
    id_column: str | None
    label_column: str | None
    correct_column: str | None
    sheet: str | None
    encoding: str | None
    quotes: Literal["csv", "literal"] | None


class UploadKeywords(RevisionKeywords, TableKeywords, total=False):
    pass


class EvaluationKeywords(TargetKeywords, TableKeywords, total=False):
    pass


class BatchKeywords(DecisionKeywords, TableKeywords, total=False):
    pass


class FitKeywords(SettingKeywords, TableKeywords, total=False):
    pass
