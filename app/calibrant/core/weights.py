"""Kish's effective sample size: the count of equally weighted answers with the same variance."""

import numpy as np

from calibrant.core.arrays import FloatArray, divide_or_zero


def compute_effective_size(
    weight_sum: FloatArray | np.float64, squared_weight_sum: FloatArray | np.float64
) -> FloatArray:
    """Return each group's effective sample size from its sums of w and w^2; 0 if it is empty."""
    return divide_or_zero(weight_sum**2, squared_weight_sum)


def scale_to_effective_size(weight: FloatArray) -> FloatArray:
    """Return `weight`, of shape (n,), rescaled to sum to its effective sample size."""
    return weight * float(weight.sum() / (weight @ weight))


def compute_audit_weight(upload_weight: FloatArray) -> float:
    """Return the weight of a plain random draw from the traffic beside weighted answers.

    At sum(w^2) / sum(w), each such draw adds 1 to the effective sample size.
    """
    if len(upload_weight) == 0 or upload_weight.min() == upload_weight.max():
        return float(upload_weight.max(initial=0) or 1)
    return float(upload_weight @ upload_weight / upload_weight.sum())
