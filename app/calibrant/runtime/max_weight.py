"""The bound on weights that a fit's guarantee relies on."""

from calibrant.core.arrays import FloatArray
from calibrant.errors import build_input_error


def resolve_max_weight(weight: FloatArray, max_weight: float | None) -> float:
    """A sample can miss a rare, heavy stratum, so its own largest weight is not a safe bound."""
    largest = float(weight.max(initial=0))
    if max_weight is None and (weight < largest).any():
        raise build_input_error(
            f"The answers have unequal weights, from {weight.min():g} to {largest:g}. Set the "
            "dataset's `max_weight` to the largest weight in the traffic, even if no labelled "
            "answer has it. If the `weight` column is no sample weight, upload the file again with "
            "`ignore_columns` set to its name.",
            field="max_weight",
            parameters=("max_weight", "ignore_columns"),
        )
    if max_weight is not None and largest > max_weight:
        raise build_input_error(
            f"An answer has weight {largest:g}, but the dataset's `max_weight` is {max_weight:g}.",
            field="max_weight",
            parameters=("max_weight",),
        )
    return max_weight or largest or 1
