"""A pool of unlabelled answers, and the queue that chooses which of them to label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from calibrant.core.arrays import FloatArray
from calibrant.core.labelling.planning import QueuePlan
from calibrant.core.policies.streams.allocation import find_next_test
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.policies.streams.rule_progress import RecallTest
from calibrant.core.policies.streams.thresholds import build_recall_threshold
from calibrant.core.risk_control.sequential.stream import UNLABELLED
from calibrant.formatting import format_count, format_exact_percent, format_percent
from calibrant.parsing.files import ColumnReport
from calibrant.runtime.labelling.pool import Pool
from calibrant.runtime.settings import Settings

FORECAST_LABEL_COUNT = 100

_STOP_MESSAGES = {
    "complete": "There is nothing left to certify.",
    "futile": "More labels are unlikely to raise that: the next answers have too many errors.",
    "exhausted": "The pool has too few answers to certify more. Add answers to it to continue.",
}


@dataclass(frozen=True)
class PoolView:
    """`options` lists the labels to choose from, as far as the answers or the settings show."""

    answers: int
    labelled: int
    options: list[str]


@dataclass(frozen=True)
class PoolStored:
    """`stored` counts the rows received, and `total` the pool's answers. `restarted` is true if
    the pool differs so much that the certified coverage no longer applies. No label is lost.
    """

    stored: int
    total: int
    labelled: int
    restarted: bool
    columns: ColumnReport | None


@dataclass(frozen=True)
class QueueItem:
    id: str
    prediction: str | None
    url: str | None  # from the dataset's `item_url`

    @classmethod
    def from_pool(cls, pool: Pool, position: int, settings: Settings) -> Self:
        answer_id = pool.ids[position]
        return cls(
            answer_id, pool.name_prediction(position, settings), settings.build_item_url(answer_id)
        )


@dataclass(frozen=True)
class QueuePoint:
    """The certified coverage at a total number of labels."""

    labelled: int
    coverage: float


@dataclass(frozen=True)
class Queue:
    """What to label next, and the coverage that a fit would now certify. `forecast` is the expected
    coverage after 100 more labels. `history` lists each increase.
    """

    status: Literal["labelling", "done"]
    message: str
    target_accuracy: float
    assurance: float
    labelled: int
    skipped: int  # unlabelled items that were listed before a labelled one
    coverage: float
    forecast: QueuePoint
    history: list[QueuePoint]
    items: list[QueueItem]

    @classmethod
    def from_plan(
        cls,
        pool: Pool,
        plan: QueuePlan,
        settings: Settings,
        positions: Sequence[int],
        labelled_at: FloatArray,
        skipped_count: int = 0,
    ) -> Self:
        """`labelled_at` orders the labels by arrival; shape (n,)."""
        times = np.sort(labelled_at[plan.outcomes != UNLABELLED])
        milestones = plan.list_milestones(times.searchsorted(labelled_at, "right"))
        forecast = plan.forecast_coverage(FORECAST_LABEL_COUNT)
        return cls(
            status="done" if plan.stop_reason else "labelling",
            message=_describe_plan(plan, forecast, skipped_count),
            target_accuracy=settings.target_accuracy,
            assurance=settings.assurance,
            labelled=len(times),
            skipped=skipped_count,
            coverage=plan.best.coverage,
            forecast=QueuePoint(len(times) + FORECAST_LABEL_COUNT, forecast),
            history=[QueuePoint(*milestone) for milestone in milestones],
            items=[QueueItem.from_pool(pool, position, settings) for position in positions],
        )


def _describe_coverage(policy: PolicyProgress) -> str:
    answers_text = f"{format_percent(policy.coverage, 0)} of answers" if policy.coverage else None
    if policy.has_rules:
        return f"The labels certify {answers_text or 'no answers'} under this dataset's policy."
    accuracy_text = format_exact_percent(policy.target.accuracy)
    if answers_text:
        return f"The labels certify {answers_text} as at least {accuracy_text} right."
    return f"The labels certify no answers as {accuracy_text} right."


def _describe_plan(plan: QueuePlan, forecast: float, skipped_count: int) -> str:
    if obstacle := plan.best.obstacle:
        return obstacle
    coverage, sentences = plan.best.coverage, [_describe_coverage(plan.best)]
    cuts = plan.rounds[plan.best_index].cuts
    if recall := build_recall_threshold(plan.best, cuts, label_count=0):
        sentences.append(recall.message)
    if reason := plan.stop_reason:
        return " ".join([*sentences, _STOP_MESSAGES[reason]])
    if plan.active_index is None:
        purpose = "learn a better ranking" if plan.training_size else "calibrate shortlists"
        sentences.append(f"The next labels are a random sample, to {purpose}.")
    elif isinstance(test := find_next_test(plan.progress[plan.active_index]), RecallTest):
        sentences.append(
            "Recall is tested on a random sample of all answers. Its next step takes about "
            f"{format_count(test.count_labels_needed(), 'more label')}."
        )
    elif forecast < coverage + 0.005:
        further_count = test.count_labels_needed()
        sentences.append(
            f"The next step takes at least {format_count(further_count, 'more label')}."
        )
    else:
        sentences.append(
            f"Expect about {format_percent(forecast, 0)} after {FORECAST_LABEL_COUNT} more."
        )
    if skipped_count:
        sentences.append(
            f"The test may be waiting for {format_count(skipped_count, 'skipped item')}. Send "
            "`undecidable` for an item that cannot be labelled."
        )
    return " ".join(sentences)
