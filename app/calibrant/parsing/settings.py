"""The dataset settings that determine how answers are parsed."""

from __future__ import annotations  # Evaluating a field's type would trigger its lazy import.

from collections.abc import Sequence
from dataclasses import dataclass

from calibrant.parsing.binary_options import BinaryOptions
from calibrant.parsing.schema import Answer, build_answer_type
lazy from calibrant.parsing.vendors import ResponseSettings


@dataclass(frozen=True, slots=True)
class ParsingSettings:
    """The default parses a stored answer, which is already normalized."""

    options: Sequence[str] | None = None
    responses: ResponseSettings | None = None
    segment_field: str | None = None
    feature_fields: tuple[str, ...] = ()
    positive_option: str | None = None

    @property
    def answer_type(self) -> type[Answer]:
        """The type to decode answers as. Any other type drops the segment and the features."""
        return build_answer_type(self.segment_field, self.feature_fields)

    @property
    def binary_options(self) -> BinaryOptions | None:
        positive = self.positive_option
        return BinaryOptions.from_settings(positive, self.options) if positive else None


DEFAULT_PARSING = ParsingSettings()
