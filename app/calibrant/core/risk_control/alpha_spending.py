"""Significance levels for repeated looks at a growing sample (Lan and DeMets, 1983).

Every fit on a sample that mostly repeats an earlier one is a further chance to pass an invalid
threshold. The first look spends most of delta, and later looks spend the rest as the sample grows.
Looks share rows, so much of a later look's rejection region was already spent by earlier ones. Its
nominal level is raised accordingly, under a normal approximation of the test statistics.
"""

from functools import lru_cache
from math import prod, sqrt
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.special import ndtr, ndtri

from calibrant.core.arrays import FloatArray
from calibrant.core.risk_control.target import RiskTarget

# The spending function. A sample's information is the number of errors that the target allows in
# it. A small sample is usually followed by more labels, so it keeps more of delta in reserve.
MAX_INITIAL_SHARE = 0.93  # of delta
SUFFICIENT_INFORMATION = 15  # 750 rows at a target of 98%
INFORMATION_EXPONENT = 0.3
GROWTH_EXPONENT = 0.75  # After a further g-fold growth, g ** -0.75 of the reserve is unspent.

MAX_CORRELATION = 0.9  # A refit also changes the ranking, so no two looks are nearly identical.
MAX_RECENT_LOOKS = 6  # Ignoring the correlation with older looks only lowers the level.

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(64)
_MIN_Z, _MAX_Z = -6.0, 12.0


class Look(NamedTuple):
    """One test of a sample. The field order is a stored format."""

    row_count: int
    cumulative_row_count: int  # the distinct rows in this look and all earlier ones
    correlation: float  # with the previous look: shared rows / sqrt(product of the row counts)


type Looks = tuple[Look, ...]


def append_look(looks: Looks, row_count: int, shared_count: float) -> Looks:
    """Return `looks` and a look at `row_count` rows, of which `shared_count` were in the last."""
    if not looks:
        return (Look(row_count, row_count, 0.0),)
    previous = looks[-1]
    # Removing rows changes the sample as adding rows does.
    changed_count = max(round(max(row_count, previous.row_count) - shared_count), 1)
    correlation = shared_count / sqrt(row_count * previous.row_count)
    return (*looks, Look(row_count, previous.cumulative_row_count + changed_count, correlation))


def scale_looks(looks: Looks, fraction: float) -> Looks:
    """Return the looks at a subset that holds `fraction` of each sample's rows."""
    return tuple(
        Look(max(round(fraction * rows), 1), max(round(fraction * cumulative_rows), 1), correlation)
        for rows, cumulative_rows, correlation in looks
    )


def compute_look_level(looks: Looks, target: RiskTarget) -> float:
    """Return the significance level of the last of `looks`.

    With no `looks`, the sample is tested once only, at the whole of delta.
    """
    if not looks:
        return target.delta
    # A look with too few rows to pass even without errors has spent nothing.
    for first_index, look in enumerate(looks):
        level = target.delta * _compute_spent_share(look.row_count, look.row_count, target.accuracy)
        if first_index < len(looks) - 1 and target.accuracy**look.row_count <= level:
            return _solve_last_level(looks[first_index:], target)
    return level


def _compute_spent_share(row_count: int, first_row_count: int, accuracy: float) -> float:
    """Return the share of delta that is spent by the time a sample has `row_count` rows."""
    sufficient_count = SUFFICIENT_INFORMATION / (1 - accuracy)
    if row_count <= sufficient_count:
        return float(MAX_INITIAL_SHARE * (row_count / sufficient_count) ** INFORMATION_EXPONENT)
    growth = row_count / max(first_row_count, sufficient_count)
    return float(1 - (1 - MAX_INITIAL_SHARE) * growth**-GROWTH_EXPONENT)


@lru_cache(maxsize=1_024)
def _solve_last_level(looks: Looks, target: RiskTarget) -> float:
    """Find each boundary in turn, by recursive numerical integration (Armitage et al., 1969)."""
    first = looks[0]

    def compute_spent(look: Look) -> float:
        row_count = first.row_count + look.cumulative_row_count - first.cumulative_row_count
        return target.delta * _compute_spent_share(row_count, first.row_count, target.accuracy)

    # `mass` at `nodes` is the distribution of the z statistic where no look has passed so far.
    boundary = float(-ndtri(compute_spent(first)))
    nodes, node_weights = _build_quadrature(boundary)
    mass, previous_index = node_weights * _compute_normal_density(nodes), 0
    for index in range(max(len(looks) - MAX_RECENT_LOOKS, 1), len(looks)):
        steps = looks[previous_index + 1 : index + 1]
        correlation = prod(min(look.correlation, MAX_CORRELATION) for look in steps)
        means, deviation = correlation * nodes, sqrt(1 - correlation**2)
        increment = compute_spent(looks[index]) - compute_spent(looks[index - 1])
        boundary = _solve_boundary(mass, means, deviation, increment)
        nodes, node_weights = _build_quadrature(boundary)
        transition = _compute_normal_density((nodes[:, None] - means) / deviation) / deviation
        mass, previous_index = node_weights * (transition @ mass), index
    return float(ndtr(-boundary))


def _solve_boundary(
    mass: FloatArray, means: FloatArray, deviation: float, increment: float
) -> float:
    """Return the z above which a normal mixture has probability `increment`."""

    def compute_excess(boundary: float) -> float:
        return float(mass @ ndtr((means - boundary) / deviation)) - increment

    return brentq(compute_excess, _MIN_Z, _MAX_Z) if compute_excess(_MAX_Z) < 0 else _MAX_Z


def _build_quadrature(upper_bound: float) -> tuple[FloatArray, FloatArray]:
    half_width = (upper_bound - _MIN_Z) / 2
    return _MIN_Z + half_width * (_NODES + 1), half_width * _NODE_WEIGHTS


def _compute_normal_density(z: FloatArray) -> FloatArray:
    density: FloatArray = np.exp(-(z**2) / 2) / sqrt(2 * np.pi)
    return density
