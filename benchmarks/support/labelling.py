"""Labelling a pool by its queue, in process, with labels that are already known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calibrant.core.answers import UNKNOWN_LABEL, Answers
from calibrant.core.arrays import BoolArray
from calibrant.core.labelling.planning import QueuePlan
from calibrant.core.labelling.rounds import apply_ranking
from calibrant.core.policies.policy import Policy
from calibrant.core.policies.streams.thresholds import build_threshold
from calibrant.core.risk_control.sequential.stream import UNLABELLED
from calibrant.runtime.labelling.pool import Pool
from calibrant.runtime.settings import Settings

BATCH_SIZE = 20


class QueueStep(NamedTuple):
    label_count: int
    pool: Pool
    plan: QueuePlan

    def apply_threshold(self, population: Answers) -> tuple[BoolArray, BoolArray]:
        """Return which answers the certified thresholds accept, and which are correct."""
        index, policy = self.plan.best_index, self.plan.best
        ranking = self.pool.rankings[index]
        ranked = apply_ranking(population, ranking.load_model() if ranking else None)
        threshold = build_threshold(policy, self.pool.rounds[index].cuts, self.label_count)
        verdicts = Policy(threshold).judge_answers(
            ranked.confidence, ranked.get_predictions(population)
        )
        return verdicts.is_action, ranked.compute_correctness(population)


def iter_queue_steps(
    answers: Answers, settings: Settings, budgets: Sequence[int], batch_size: int = BATCH_SIZE
) -> Iterator[QueueStep]:
    """Yield the state before each batch, and at the end. No batch crosses one of `budgets`.

    `answers` are labelled, and in random order.
    """
    unlabelled = replace(
        answers,
        correct=np.zeros_like(answers.correct),
        steps=tuple(
            replace(step, label=np.full_like(step.label, UNKNOWN_LABEL)) for step in answers.steps
        ),
    )
    pool = Pool.from_answers(list(map(str, range(len(answers)))), unlabelled)
    outcomes, label_count = np.full(len(answers), UNLABELLED), 0
    while True:
        plan = pool.plan_queue(outcomes.copy(), settings)
        if plan.is_round_due:
            pool = pool.add_round(unlabelled, answers.take(plan.training_positions))
            continue
        yield QueueStep(label_count, pool, plan)
        limit = compute_batch_limit(label_count, budgets, batch_size)
        if not limit or not (positions := plan.select_positions(limit)):
            return
        outcomes[positions] = answers.correct[positions]
        label_count += len(positions)


def compute_batch_limit(label_count: int, budgets: Sequence[int], batch_size: int) -> int:
    """Return 0 once every budget is spent."""
    remaining_counts = [budget - label_count for budget in budgets if budget > label_count]
    return min(batch_size, min(remaining_counts, default=0))
