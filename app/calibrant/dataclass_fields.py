"""Reading a dataclass's fields."""

from dataclasses import fields
from typing import Any


def get_field_values(instance: Any) -> dict[str, Any]:
    """A shallow `dataclasses.asdict`."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}
