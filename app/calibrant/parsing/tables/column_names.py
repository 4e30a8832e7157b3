"""The query parameters that control how a table is read."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from calibrant import limits

_Name = Annotated[str, StringConstraints(min_length=1, max_length=limits.MAX_TEXT_LENGTH)]
# The HTTP parser accepts a URL of at most 64 KiB.
_NameList = Annotated[str, StringConstraints(min_length=1, max_length=10_000)]

Quotes = Literal["csv", "literal"]


class ColumnNames(BaseModel):
    """Parameters that override the automatic detection of a table's format."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id_column: _Name | None = Field(default=None, description="The column of answer ids.")
    label_column: _Name | None = Field(default=None, description="The column of true labels.")
    prediction_column: _Name | None = Field(
        default=None, description="The column of predicted options."
    )
    correct_column: _Name | None = Field(
        default=None, description="The column that marks each prediction correct or incorrect."
    )
    confidence_column: _Name | None = Field(default=None, description="The column of confidences.")
    score_column: _Name | None = Field(default=None, description="The column of P(positive).")
    margin_column: _Name | None = Field(default=None, description="The column of binary margins.")
    weight_column: _Name | None = Field(default=None, description="The column of weights.")
    option_columns: _NameList | None = Field(
        default=None,
        description="One column per option, separated by commas, or one column of lists.",
    )
    top_columns: _NameList | None = Field(
        default=None,
        description="Pairs of an option column and its value column, as in `top1,p1,top2,p2`.",
    )
    ignore_columns: _NameList | None = Field(
        default=None, description="Columns to ignore, separated by commas."
    )
    numbers: Literal["probabilities", "logprobs", "logits"] | None = Field(
        default=None, description="The type of value in option columns. Default: probabilities."
    )
    sheet: _Name | None = Field(
        default=None, description="The worksheet to read, if several contain answers."
    )
    encoding: _Name | None = Field(
        default=None, description="A text file's encoding, such as `cp1252`. Default: UTF-8."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal separator, if a number such as 1,234 is ambiguous."
    )
    quotes: Quotes | None = Field(
        default=None,
        description="Whether a quote in delimited text can start a multi-line cell (`csv`), or is "
        "ordinary text (`literal`).",
    )

    def get_explicit_parameters(self) -> dict[str, str]:
        """Return the parameters that are set, excluding any fields that a subclass adds."""
        return self.model_dump(include=set(ColumnNames.model_fields), exclude_none=True)

    def selects_columns(self) -> bool:
        """Return whether a parameter names a column, or the type of its values."""
        return any("_column" in name for name in self.get_explicit_parameters()) or bool(
            self.numbers
        )

    def selects_output(self) -> bool:
        """Return whether a parameter names the columns of the classifier's output."""
        scalar_columns = (self.confidence_column, self.score_column, self.margin_column)
        return any((*scalar_columns, self.option_columns, self.top_columns))

    def list_ignored_columns(self) -> list[str]:
        return split_names(self.ignore_columns)


class LabelColumnNames(BaseModel):
    """The parameters of `ColumnNames` that apply to a table of labels."""

    id_column: _Name | None = None
    label_column: _Name | None = None
    correct_column: _Name | None = None
    sheet: _Name | None = None
    encoding: _Name | None = None
    quotes: Quotes | None = None


def split_names(name_list: str | None) -> list[str]:
    return [name.strip() for name in name_list.split(",")] if name_list else []
