"""What a caller's labelling function returns, as a label."""

from collections.abc import Mapping
from typing import Any

from calibrant.errors import build_input_error

BATCH_SIZE = 10  # items to take from the queue at once; a small batch wastes few labels


def validate_budget(budget: int) -> None:
    if budget < 1:
        raise build_input_error(f"`budget` must be at least 1; got {budget}.", field="budget")


def build_label(answer_id: str, value: object) -> dict[str, Any]:
    """`value` is the true option, or a mapping with the fields of a label."""
    if value is None:
        raise build_input_error(
            f"The function returned None for the id {answer_id!r}. Return the true option, "
            "{'correct': False} or {'undecidable': True}.",
            field="label",
        )
    return {**(value if isinstance(value, Mapping) else {"label": value}), "id": answer_id}
