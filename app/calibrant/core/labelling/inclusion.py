"""Which labels of a pool form a probability sample, and how densely they cover each confidence.

An answer's chance of a request depends only on its bin and its rule, so weighting by the inverse
of that chance estimates the whole traffic (Horvitz and Thompson 1952). Other labels may be
self-selected.
"""

from typing import NamedTuple

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.labelling.pool import PoolOrder
from calibrant.core.risk_control.sequential.boundary import MIN_TRIALS
from calibrant.core.risk_control.sequential.stream import UNLABELLED, count_leading

MIN_RUN_LENGTH = 10  # A shorter run of labelled answers could consist of complaints.
MIN_DENSITY = MIN_TRIALS


class Inclusion(NamedTuple):
    positions: IntArray  # of the sampled answers, ascending
    # (n,) the labels that the whole pool would get at each answer's rate; 0 if they are too few
    density: FloatArray

    @property
    def is_covered(self) -> BoolArray:
        """Which answers the sampled ones represent; shape (n,)."""
        return self.density > 0

    @property
    def weights(self) -> FloatArray:
        """The weight of each of `positions`."""
        return 1 / self.density[self.positions]


def find_inclusion(
    order: PoolOrder,
    bins: IntArray,
    outcomes: IntArray,
    count: int,
    strata: IntArray | None = None,
) -> Inclusion:
    """Take the unbroken runs of labels above each of `count` candidates in the stream, and below
    each in the design set. A run may also be within one of the `strata`, of shape (n,).
    """
    is_original = order.originals == np.arange(len(bins))
    stream, design = np.flatnonzero(is_original & ~order.is_design), order.find_design_positions()

    def measure_runs(is_member: BoolArray) -> IntArray:
        stream_bins = np.where(is_member[stream], bins[stream], count)
        design_bins = np.where(is_member[design], count - 1 - bins[design], count)
        stream_lengths = _measure_runs(stream_bins, outcomes[stream], count)
        return np.array([stream_lengths, _measure_runs(design_bins, outcomes[design], count)[::-1]])

    strata = np.zeros(len(bins), np.int64) if strata is None else strata
    shared_lengths = measure_runs(np.ones(len(bins), bool))
    lengths = np.zeros((2, len(bins)), np.int64)  # in the stream, and in the design set
    for stratum in np.unique(strata).tolist():
        is_member, bin_lengths = strata == stratum, shared_lengths
        if not is_member.all():
            bin_lengths = np.maximum(shared_lengths, measure_runs(is_member))
        is_member &= bins < count_leading(bin_lengths.sum(axis=0) >= MIN_DENSITY)
        lengths[:, is_member] = bin_lengths[:, bins[is_member]]
    positions = np.union1d(
        stream[np.arange(len(stream)) < lengths[0, stream]],
        design[np.arange(len(design)) < lengths[1, design]],
    )
    return Inclusion(positions, lengths.sum(axis=0).astype(np.float64))


def _measure_runs(bins: IntArray, outcomes: IntArray, count: int) -> IntArray:
    """Return, for each bin, the longest prefix in which it and all before it are labelled."""
    lengths = np.zeros(count, np.int64)
    for last_bin in range(count):
        indices = np.flatnonzero(bins <= last_bin)
        run_length = count_leading(outcomes[indices] != UNLABELLED)
        if run_length >= MIN_RUN_LENGTH:
            lengths[last_bin] = indices[run_length - 1] + 1
    return np.maximum.accumulate(lengths[::-1])[::-1]
