"""Fold assignment by a hash of each row, so that adding rows moves no other row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrant.core.answers import Answers
from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.sampling.clusters import find_clusters
from calibrant.core.sampling.hashing import convert_to_uniform, hash_answers, hash_named_fields

FOLD_COUNT = 10
# Fewer folds save much time on a large sample, where holding out a third costs little accuracy.
LARGE_SAMPLE_FOLD_COUNT = 3
MIN_LARGE_SAMPLE_ANSWERS, MIN_LARGE_SAMPLE_PROBABILITIES = 20_000, 3_000_000


@dataclass(frozen=True, slots=True)
class Folds:
    """Answers in an order that depends only on their content, with each fold contiguous."""

    answers: Answers
    order: IntArray  # (n,) each row's index in the input
    fold_indices: IntArray  # (n,) ascending; copies of one observation share a fold
    is_copy: BoolArray  # (n,) false for one row of each observation
    cluster_weight: FloatArray  # (n,) the total weight of each row's observation
    thinning_draw: FloatArray  # (n,) uniform on [0, 1), and equal within an observation

    @classmethod
    def from_answers(cls, answers: Answers, trial_probability: FloatArray | None = None) -> Self:
        """`trial_probability`, of shape (n,), orders the rows that are otherwise identical."""
        tie_breakers = (
            [answers.weight] if trial_probability is None else [answers.weight, -trial_probability]
        )
        content_order = np.lexsort(
            (hash_named_fields(answers), *tie_breakers, hash_answers(answers, np.float64))
        )
        clusters = find_clusters(answers.take(content_order))
        weight_sums = np.bincount(clusters.representatives, answers.weight[content_order])

        observations = content_order[clusters.is_representative]
        n = len(observations)
        probability_count = sum(step.widths[observations].sum() for step in answers.steps)
        is_large = (
            n >= MIN_LARGE_SAMPLE_ANSWERS or probability_count >= MIN_LARGE_SAMPLE_PROBABILITIES
        )
        fold_count = LARGE_SAMPLE_FOLD_COUNT if is_large else FOLD_COUNT
        by_hash = clusters.fold_hashes.argsort(kind="stable")
        fold_draw = convert_to_uniform(clusters.fold_hashes[by_hash])
        return cls(
            answers=answers.take(content_order[by_hash]),
            order=content_order[by_hash],
            fold_indices=(fold_count * fold_draw).astype(int),
            is_copy=~clusters.is_representative[by_hash],
            cluster_weight=weight_sums[clusters.representatives[by_hash]].astype(np.float64),
            thinning_draw=convert_to_uniform(clusters.thinning_hashes[by_hash]),
        )

    def get_training_set(self, is_held_out: BoolArray | None = None) -> Answers:
        """Return one row of each observation, with the weight of all its copies."""
        is_excluded = self.is_copy if is_held_out is None else self.is_copy | is_held_out
        if not is_excluded.any():
            return self.answers
        rows = np.flatnonzero(~is_excluded)
        return replace(self.answers.take(rows), weight=self.cluster_weight[rows])

    def iter_splits(self) -> Iterator[tuple[IntArray, Answers]]:
        """Yield each nonempty fold's row indices, and the training set of the other folds."""
        for fold_index in np.unique(self.fold_indices):
            is_held_out = self.fold_indices == fold_index
            yield np.flatnonzero(is_held_out), self.get_training_set(is_held_out)
