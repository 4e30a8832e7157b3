"""A comparison of two revisions."""

from dataclasses import dataclass
from typing import Literal

from calibrant.core.evaluation.intervals import Interval
from calibrant.core.evaluation.report import Metrics
from calibrant.views.calibrators import ThresholdView


@dataclass(frozen=True)
class Side:
    """One revision in a comparison. Every figure is measured on the compared answers."""

    revision: str
    answers: int
    accuracy: float
    raw: Metrics
    calibrator: int | None = None
    calibrated: Metrics | None = None
    threshold: ThresholdView | None = None
    coverage: float | None = None  # 0 while a breach stops the calibrator from acting
    breached: bool = False


Verdict = Literal["better", "worse", "no_clear_difference"]


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict  # on accuracy
    may_switch: bool
    message: str
    before: Side
    after: Side
    shared_ids: int
    paired: bool
    accuracy_difference: float
    accuracy_difference_interval: Interval
    coverage_difference: float | None
    fixed: int
    broken: int
    fixed_ids: list[str]
    broken_ids: list[str]
