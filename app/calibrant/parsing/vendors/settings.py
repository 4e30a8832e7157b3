"""A dataset's `responses` setting."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from calibrant import limits

_BoundedText = Annotated[
    str,
    StringConstraints(
        strict=True, min_length=1, max_length=limits.MAX_TEXT_LENGTH, pattern=r"^[^\x00]*$"
    ),
]


class ResponseSettings(BaseModel):
    """How to extract the answer from a vendor's `response`. Plain answers ignore these settings."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tokens: dict[_BoundedText, _BoundedText] = Field(
        default_factory=dict,
        max_length=limits.MAX_OPTIONS_PER_STEP,
        description="Maps each code that the model generates to an option, such as `A` to "
        "`refund`. By default, the codes are the dataset's `options`.",
    )
    after: _BoundedText | None = Field(
        default=None,
        description="The answer follows the last occurrence of this text, such as `Answer:`. "
        "By default, the answer is at the start of the output.",
    )
    json_field: _BoundedText | None = Field(
        default=None, description="For JSON output, the field that contains the answer."
    )
    steps: list[_BoundedText] = Field(
        default_factory=list,
        max_length=limits.MAX_STEPS,
        description="The step name of each part of a code, such as `group` and `intent` for `C-F`.",
    )
    separator: _BoundedText = Field(
        default="-", description="The delimiter between the parts of a code."
    )
    question: _BoundedText | None = Field(
        default=None,
        description="The question to read from a Decisions API or TypeSafe response.",
    )

    @model_validator(mode="after")
    def _check_unique_step_names(self) -> Self:
        if len(set(self.steps)) < len(self.steps):
            raise ValueError(f"the names in `steps` must be unique; got {self.steps}")
        return self
