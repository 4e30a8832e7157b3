"""The response to a decision request."""

import math
from typing import Literal

from msgspec import Struct

from calibrant.parsing.schema import Answer
lazy from calibrant.parsing.identifiers import normalize_identifier

Reason = Literal[
    "meets_threshold",
    "below_threshold",
    "no_threshold",
    "no_calibrator",
    "unknown_option",
    "never_act",
    "missing_feature",
    "breached",
    "unreadable_response",
    "service_unavailable",  # only from the Python client, with `defer_on_outage`
]


class StepDetail(Struct):
    name: str
    probabilities: dict[str, float]


class Decision(Struct, omit_defaults=True, gc=False):
    """The decision is `act` if `confidence` is at least `threshold`, unless `reason` gives another
    cause to defer. Binary answers add the calibrated `score`. `detail=true` adds `steps`, and for
    a single-step answer `probabilities`. The settings `groups` and `shortlist_coverage` add `group`
    and `candidates`. An `unreadable_response` adds its `cause`.
    """

    id: str | None
    prediction: str | None
    raw_confidence: float
    confidence: float | None
    decision: Literal["act", "defer"]
    reason: Reason
    threshold: float | None
    calibrator: int | None
    audit: bool
    recorded: bool
    score: float | None = None
    probabilities: dict[str, float] | None = None
    steps: list[StepDetail] | None = None
    group: str | None = None
    candidates: list[str] | None = None
    cause: str | None = None

    @property
    def is_record_lost(self) -> bool:
        """Whether it should have been recorded, and was not."""
        return self.id is not None and not (self.recorded or self.cause)

    def set_steps(self, steps: list[StepDetail]) -> None:
        """Set `steps` and `probabilities`, unless the prediction is unnamed."""
        if self.prediction is not None:
            self.steps = steps
            self.probabilities = steps[0].probabilities if len(steps) == 1 else None


class DecisionList(Struct):
    decisions: list[Decision]


def build_unscored_deferral(
    answer: Answer,
    row: int,
    reason: Literal["unreadable_response", "service_unavailable"],
    calibrator: int | None = None,
    cause: str | None = None,
) -> Decision:
    """Return a deferral without a prediction. `row` locates the error for an invalid id."""
    return Decision(
        id=None if answer.id is None else normalize_identifier(answer.id, row=row, field="id"),
        prediction=None,
        raw_confidence=0.0 if reason == "unreadable_response" else math.nan,
        confidence=None,
        decision="defer",
        reason=reason,
        threshold=None,
        calibrator=calibrator,
        audit=False,
        recorded=False,
        cause=cause,
    )
