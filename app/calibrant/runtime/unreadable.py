"""Deferral of the rows whose vendor response has no usable answer.

Such a row has no prediction, so it is not calibrated, recorded, audited or monitored.
"""

from collections.abc import Sequence
from dataclasses import replace

from calibrant.errors import CalibrantError, relocate_error
from calibrant.parsing.schema import Answer
from calibrant.parsing.vendors import UnreadableRowsError
from calibrant.runtime.decision import Decision, build_unscored_deferral
from calibrant.runtime.engine import DecisionBatch, DecisionEngine


def decide_readable_rows(
    engine: DecisionEngine, rows: Sequence[Answer], first_row: int
) -> tuple[DecisionBatch | None, dict[int, Decision]]:
    """Return the batch of the readable rows, if any, and the other rows' deferrals by index."""
    try:
        return engine.decide_rows(rows, first_row), {}
    except UnreadableRowsError as error:
        cause_by_index = error.cause_by_index
    deferrals = {
        index: build_unscored_deferral(
            rows[index], first_row + index, "unreadable_response", engine.version, cause
        )
        for index, cause in cause_by_index.items()
    }
    # The first call converted the other rows in place, so their responses are not parsed again.
    readable_indices = [index for index in range(len(rows)) if index not in deferrals]
    if not readable_indices:
        return None, deferrals
    try:
        return engine.decide_rows([rows[index] for index in readable_indices]), deferrals
    except CalibrantError as error:
        faults = [
            replace(fault, row=first_row + readable_indices[fault.row or 0])
            for fault in error.faults
        ]
        raise relocate_error(error, *faults) from None


def complete_decisions(
    batch: DecisionBatch | None, deferrals: dict[int, Decision]
) -> list[Decision]:
    """Add any detail to the result of `decide_readable_rows`, and return it in row order."""
    decisions = []
    if batch:
        batch.add_detail()
        decisions = batch.decisions
    if not deferrals:
        return decisions
    remaining, row_count = iter(decisions), len(decisions) + len(deferrals)
    return [deferrals.get(index) or next(remaining) for index in range(row_count)]
