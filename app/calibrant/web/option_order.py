"""The orders in which the table of options can be sorted."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from calibrant.core.evaluation.selective_metrics import OptionActing

type OptionOrder = Literal["option", "right", "wrong", "accuracy", "acted", "acting_accuracy"]

_SORT_KEYS: dict[OptionOrder, Callable[[OptionActing], Any]] = {
    "option": lambda row: row.option.casefold(),
    "right": lambda row: row.errors - row.answers,
    "wrong": lambda row: -row.errors,
    "accuracy": lambda row: (row.base_accuracy, -row.errors),
    "acted": lambda row: -row.acted,
    "acting_accuracy": lambda row: (row.accuracy is None, row.accuracy),
}


def sort_options(rows: Iterable[OptionActing], order: OptionOrder) -> list[OptionActing]:
    """Counts descend; names and accuracies ascend."""
    return sorted(rows, key=_SORT_KEYS[order])
