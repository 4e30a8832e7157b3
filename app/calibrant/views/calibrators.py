"""Calibrators, with their thresholds, plans and evaluations."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from calibrant.core.calibration.fitting import CurvePart
from calibrant.core.evaluation.report import Metrics, Report
from calibrant.core.evaluation.selective_metrics import (
    Acting,
)
from calibrant.core.fit_warnings import Notice
from calibrant.core.policies.threshold import Threshold
from calibrant.core.risk_control.forecast import Plan
from calibrant.dataclass_fields import get_field_values
from calibrant.parsing.files import ColumnReport


@dataclass(frozen=True, kw_only=True)
class ThresholdView(Threshold):
    calibrator: int

    @classmethod
    def from_threshold(cls, threshold: Threshold, version: int) -> Self:
        return cls(**get_field_values(threshold), calibrator=version)


@dataclass(frozen=True, kw_only=True)
class PlanView(Plan):
    calibrator: int


@dataclass(frozen=True)
class CalibratorSummary:
    version: int
    revision: str
    method: str
    active: bool
    breached: bool
    answers: int
    audits: int  # the answers that came from audits
    look: int  # 1, or more if earlier fits tested mostly the same answers
    created_at: datetime
    threshold: ThresholdView
    warnings: list[Notice]
    # What certifies the threshold: a random sample, or labels that the queue chose.
    source: Literal["answers", "queue"] = field(default="answers", kw_only=True)


@dataclass(frozen=True)
class CalibratorView(CalibratorSummary):
    parameters: dict[str, Any]
    report: Report
    curve: list[CurvePart]
    acting: Acting  # selective metrics at the threshold, overall and by predicted option
    not_activated: Notice | None = None  # In a fit's response: why it did not go into use.


@dataclass(frozen=True, kw_only=True)
class Evaluation(Acting):
    calibrator: int
    revision: str
    threshold: ThresholdView
    raw: Metrics
    calibrated: Metrics
    columns: ColumnReport | None
