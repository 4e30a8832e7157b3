"""Group the rows that are copies of one observation, such as an input that was logged twice.

Copies are not independent. They must share a cross-fitting fold and count as one trial. Identical
rows are not always copies: a classifier with ten confidence values produces them by chance.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import bdtrc

from calibrant.core.answers import Answers, OutputKind
from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.sampling.hashing import (
    HashArray,
    combine_hashes,
    count_earlier_occurrences,
    hash_answers,
)
from calibrant.core.sampling.resolution import find_quantized_scores

# A score that occurs more often is a point mass of the classifier, such as a saturated softmax.
MAX_SCALAR_COPIES = 10
# A file is replicated if its groups of identical rows have a common factor, but for a few strays.
MIN_GROUPS_FOR_REPLICATION = 8
MAX_REPLICATION_FACTOR = 10  # Larger factors of quantized scores indicate a designed sample.
MIN_DIVISIBLE_FRACTION, REPLICATION_TEST_LEVEL = 0.75, 0.015
# Predictions are free text if at least this fraction and this number of rows have a unique one.
MIN_FREE_TEXT_FRACTION, MIN_FREE_TEXT_ANSWERS = 0.9, 50


class Clusters(NamedTuple):
    """Arrays of shape (n,). Every row of a cluster has the same two hashes."""

    fold_hashes: HashArray  # unchanged when other rows are added
    thinning_hashes: HashArray
    representatives: IntArray  # the index of the first row of each row's cluster

    @property
    def is_representative(self) -> BoolArray:
        return self.representatives == np.arange(len(self.representatives))


def find_clusters(answers: Answers) -> Clusters:
    # Reordering an answer's options can change a sum's last bit, so the hash uses float32.
    hashes = hash_answers(answers, np.float32)
    _, first_rows, group_indices, group_sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    cluster_numbers: IntArray = np.zeros(len(answers), np.int64)
    cluster_counts = cluster_numbers
    if len(first_rows) < len(answers):
        copy_counts = _estimate_copy_counts(answers.take(first_rows), group_sizes)
        cluster_numbers = count_earlier_occurrences(hashes) // copy_counts[group_indices]
        cluster_counts = ((group_sizes - 1) // copy_counts)[group_indices]
    fold_hashes = combine_hashes(hashes, cluster_numbers)
    _, representatives, cluster_indices = np.unique(
        fold_hashes, return_index=True, return_inverse=True
    )
    # Without the count, a classifier with few distinct outputs would always have the same errors
    # thinned away, in every sample.
    thinning_hashes = combine_hashes(fold_hashes, cluster_counts)
    return Clusters(fold_hashes, thinning_hashes, representatives[cluster_indices])


def is_free_text(option_counts: IntArray, answer_count: int) -> bool:
    """Return whether nearly all answers name an option that no other answer names."""
    min_unique_count = max(MIN_FREE_TEXT_FRACTION * answer_count, MIN_FREE_TEXT_ANSWERS)
    return bool((option_counts == 1).sum() >= min_unique_count)


def _estimate_copy_counts(groups: Answers, group_sizes: IntArray) -> IntArray:
    """Return the rows per observation in each group of identical rows. `groups` has one of each."""
    if len(groups) < MIN_GROUPS_FOR_REPLICATION:
        return np.ones_like(group_sizes)
    last_step = groups.steps[-1]
    scores = groups.confidence if last_step.score is None else last_step.score
    is_identifying = ~find_quantized_scores(scores)
    if last_step.kind is OutputKind.CONFIDENCE:
        is_identifying |= is_free_text(np.bincount(last_step.options), len(groups))
    replication_factor = int(np.gcd.reduce(group_sizes))
    if replication_factor <= MAX_REPLICATION_FACTOR:
        replication_factor = _estimate_replication_factor(group_sizes)
    elif is_identifying.mean() < 0.5:
        replication_factor = 1
    is_identifying &= group_sizes <= MAX_SCALAR_COPIES * replication_factor
    is_identifying |= _count_precise_probabilities(groups) >= 3
    return np.where(is_identifying, group_sizes, replication_factor)


def _estimate_replication_factor(group_sizes: IntArray) -> int:
    """Return 2 for a file pasted twice. By chance, a factor f divides 1 / f of the sizes."""
    group_count = len(group_sizes)
    for factor in range(MAX_REPLICATION_FACTOR, 1, -1):
        divisible_count = np.count_nonzero(group_sizes % factor == 0)
        p_value = bdtrc(divisible_count - 1, group_count, 1 / factor)
        if (
            divisible_count >= MIN_DIVISIBLE_FRACTION * group_count
            and p_value <= REPLICATION_TEST_LEVEL
        ):
            return factor
    return 1


def _count_precise_probabilities(answers: Answers) -> IntArray:
    """Return each answer's count of probabilities that have more than four significant digits."""
    counts = np.zeros(len(answers), np.int64)
    for step in answers.steps:
        probabilities = np.exp(step.log_probs)
        with np.errstate(divide="ignore"):
            scaled = probabilities * 10 ** (3 - np.floor(np.log10(probabilities)).clip(-300))
        is_precise = np.abs(scaled - scaled.round()) > 1e-6
        counts += np.add.reduceat(is_precise, step.offsets[:-1], dtype=np.int64)
    return counts
