"""Hashes of answers. They replace random numbers, so a result never depends on the row order."""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from calibrant.core.answers import Answers
from calibrant.core.arrays import FloatArray, IntArray

type HashArray = NDArray[np.uint64]

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / golden ratio (Fibonacci hashing)


def hash_answers(answers: Answers, precision: type[np.floating[Any]]) -> HashArray:
    """Return a hash of each answer's numbers, rounded to `precision`, and of its label.

    It is independent of the answer's weight and of the order of its options.
    """

    def to_bits(values: NDArray[Any]) -> HashArray:
        return values.astype(precision).astype(np.float64).view(np.uint64)

    hashes = mix_bits(answers.correct.astype(np.uint64) + _HASH_MULTIPLIER)
    for step in answers.steps:
        checksums = [crc32(name.encode()) for name in step.vocabulary]
        option_hashes, starts = mix_bits(np.array(checksums, np.uint64)), step.offsets[:-1]
        values = step.log_probs if precision is np.float64 else np.exp(step.log_probs)
        entry_hashes = mix_bits(option_hashes[step.options] + to_bits(values))
        hashes = mix_bits(hashes + np.add.reduceat(entry_hashes, starts))
        listed_label = option_hashes[step.options[starts + np.maximum(step.label, 0)]]
        label = np.where(step.label < 0, to_bits(step.label), listed_label)
        for column in (label, option_hashes[step.predicted_option], to_bits(1 - step.confidence)):
            hashes = mix_bits(hashes + column)
        if step.score is not None:
            hashes = mix_bits(hashes + to_bits(step.score))
    return hashes


def hash_named_fields(answers: Answers) -> HashArray:
    """Return a hash of each answer's segment and features.

    `hash_answers` omits them: an input that was logged twice is one observation, even if a feature
    such as its latency differs.
    """
    hashes = np.zeros(len(answers), np.uint64)
    if segments := answers.segments:
        checksums = [*(crc32(name.encode()) for name in segments.names), 0]
        hashes = combine_hashes(hashes, np.array(checksums)[segments.indices])
    if features := answers.features:
        for values in answers.select_features(sorted(features.names)):
            hashes = mix_bits(hashes + _HASH_MULTIPLIER + values.view(np.uint64))
    return hashes


def combine_hashes(hashes: HashArray, counts: IntArray) -> HashArray:
    """Return a hash of each pair of a hash and a non-negative integer."""
    return mix_bits(hashes + mix_bits(counts.astype(np.uint64) + _HASH_MULTIPLIER))


def count_earlier_occurrences(hashes: HashArray) -> IntArray:
    """Return, for each entry, the number of equal entries before it."""
    order = hashes.argsort(kind="stable")
    sorted_hashes, occurrences = hashes[order], np.empty(len(hashes), np.int64)
    occurrences[order] = np.arange(len(hashes)) - sorted_hashes.searchsorted(sorted_hashes)
    return occurrences


def convert_to_uniform(hashes: HashArray) -> FloatArray:
    """Return a variate on [0, 1) from the high bits of each hash."""
    return (hashes >> np.uint64(11)) / 2.0**53


def mix_bits(values: HashArray) -> HashArray:
    """Diffuse each input bit over the 64-bit word by xorshift and multiplication modulo 2^64."""
    values = values.copy()
    for shift in (32, 29):
        values ^= values >> np.uint64(shift)
        values *= _HASH_MULTIPLIER
    return values
