"""The result of a batch, and the decisions that stand in for the service's during an outage."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from calibrant.errors import CalibrantError
from calibrant.parsing.schema import Answer
from calibrant.runtime.decision import Decision, build_unscored_deferral
from calibrant.views.decision_sequence import Decisions
lazy from calibrant.parsing.files import ColumnReport


class BatchBody(Struct):
    decisions: list[Decision]
    columns: dict[str, Any] | None = None  # `ColumnReport` is slow to import, and JSON has none.


class BatchDecisions(Decisions):
    """`column_report` says how the service read a table. It is None for JSON or a split table."""

    def __init__(self, decisions: Sequence[Decision], column_report: ColumnReport | None) -> None:
        super().__init__(decisions)
        self.column_report = column_report


def has_policy_change(decisions: Sequence[Decision]) -> bool:
    """Return whether `decisions` have several calibrators, or one rule has several thresholds.

    Under one policy, thresholds differ only between groups and between predictions.
    """
    if len({decision.calibrator for decision in decisions}) > 1:
        return True
    thresholds = {
        (decision.group, decision.prediction, decision.threshold)
        for decision in decisions
        if decision.confidence is not None  # An unreadable response matches no rule.
    }
    return len(thresholds) > len({(group, prediction) for group, prediction, _ in thresholds})


def log_outage(error: CalibrantError) -> None:
    logging.getLogger("calibrant.client").warning("Deferring during an outage: %s", error)


def build_outage_decisions(answers: Iterable[Answer]) -> list[Decision]:
    return [
        build_unscored_deferral(answer, row, "service_unavailable")
        for row, answer in enumerate(answers)
    ]
