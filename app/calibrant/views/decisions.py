"""Recorded decisions."""

from datetime import datetime

from msgspec import Struct

from calibrant.parsing.ground_truth import StepLabel
from calibrant.parsing.schema import Identifier
from calibrant.runtime.decision import Decision


class RecordedDecision(Decision, kw_only=True):
    revision: str
    decided_at: datetime
    label: Identifier | bool | None
    correct: bool | None
    step_labels: list[StepLabel] | None = None
    undecidable: bool = False


class RecordPage(Struct):
    """Decisions, in `order`. Send `next` as the `after` parameter until it is null."""

    decisions: list[RecordedDecision]
    next: int | None
