"""The mapping from a table's columns to the fields of an answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from calibrant import limits
from calibrant.errors import InvalidInputError, build_input_error, build_limit_error
from calibrant.parsing.tables.cells import UNDECODABLE_BYTE, parse_name_or_empty, quote_text
from calibrant.parsing.tables.headers import (
    get_vector_form,
    parse_option_header,
    parse_option_headers,
)

SCALAR_FORMS = ("confidence", "score", "margin")
LABEL_ROLES = ("label", "correct", "weight")  # read only from labelled tables
NON_OUTPUT_ROLES = ("id", "prediction", *LABEL_ROLES)

_MAX_LISTED_COLUMNS = 30


@dataclass
class ColumnMapping:
    """Columns are zero-based indices. A role is the name of the answer field that a column fills.

    The classifier's output is in exactly one of: a role in `SCALAR_FORMS`, `options_by_column`
    (one column per option), `ranked_columns` (a top-k list) and the role of another `form` (a
    vector of all options' values in each cell).
    """

    headers: list[str]
    form: str = ""  # the answer field that receives the classifier's output
    columns_by_role: dict[str, int] = field(default_factory=dict)
    options_by_column: dict[int, str] = field(default_factory=dict)
    ranked_columns: list[tuple[int, int]] = field(default_factory=list)  # (option, value) pairs
    named_columns: dict[str, int] = field(default_factory=dict)  # the segment and the features
    unassigned_columns: list[int] = field(default_factory=list)  # not named by any parameter
    has_ambiguous_form: bool = False  # The header could mean a confidence or a binary score.

    @property
    def value_columns(self) -> list[int]:
        """The columns that contain the numbers of the classifier's output."""
        if self.form in self.columns_by_role:
            return [self.columns_by_role[self.form]]
        return [*self.options_by_column, *(column for _, column in self.ranked_columns)]

    def get_role_columns(self, *roles: str) -> list[int]:
        """Return the columns of `roles` in order, omitting roles that have no column."""
        return [self.columns_by_role[role] for role in roles if role in self.columns_by_role]

    def get_field_header(self, field: str | None) -> str | None:
        """Return the header of the column that fills `field`, if exactly one column does."""
        column = (self.columns_by_role | self.named_columns).get(field or "")
        return None if column is None else self.format_header(column)

    def set_option_columns(
        self, columns: Sequence[int], explicit_form: str | None, *, strip_affixes: bool = True
    ) -> None:
        """Map one option to each column. Affixes are stripped only if every header has one."""
        if len(columns) > limits.MAX_OPTIONS_PER_STEP:
            raise build_limit_error(
                f"The table exceeds the limit of {limits.MAX_OPTIONS_PER_STEP:,} option columns; "
                f"got {len(columns):,}."
            )
        headers = [self.headers[column] for column in columns]
        form, matches = "probabilities", list(filter(None, parse_option_headers(headers)))
        if strip_affixes and len(matches) == len(headers):
            form, headers = matches[0].form, [match.option for match in matches]
        self.form = explicit_form or form
        self.options_by_column = dict(zip(columns, map(parse_name_or_empty, headers), strict=True))

    def set_vector_column(self, column: int, explicit_form: str | None) -> None:
        self.form = explicit_form or get_vector_form(self.headers[column]) or "probabilities"
        self.columns_by_role[self.form] = column

    def set_ranked_columns(self, pairs: list[tuple[int, int]], explicit_form: str | None) -> None:
        self.ranked_columns = pairs
        match = parse_option_header(self.headers[self.value_columns[0]])
        self.form = explicit_form or (match.form if match else "probabilities")

    def describe_columns(self) -> dict[int, str]:
        """Return the field that each mapped column fills, in column order."""
        fields = {
            column: role for role, column in (self.columns_by_role | self.named_columns).items()
        }
        for column, option in self.options_by_column.items():
            fields[column] = f"{self.form}[{option}]"
        for rank, (option_column, value_column) in enumerate(self.ranked_columns, start=1):
            fields[option_column] = f"option {rank}"
            fields[value_column] = f"{self.form}[option {rank}]"
        return dict(sorted(fields.items()))

    def format_header(self, column: int) -> str:
        """Return the header, with the column's number if the header is empty or duplicated."""
        header = self.headers[column]
        text = UNDECODABLE_BYTE.sub("\N{REPLACEMENT CHARACTER}", header[: limits.MAX_TEXT_LENGTH])
        if header and self.headers.count(header) == 1:
            return text
        return f"{text} (column {column + 1})".strip()

    def format_header_list(self, columns: Iterable[int] | None = None) -> str:
        """Return the quoted headers of `columns` (default: all), truncated for an error message."""
        listed_columns = islice(columns or range(len(self.headers)), _MAX_LISTED_COLUMNS)
        return ", ".join(quote_text(self.format_header(column)) for column in listed_columns)

    def build_ambiguous_form_error(self, column: int, row: int | None = None) -> InvalidInputError:
        return build_input_error(
            f"The column {self.format_header(column)!r} could be the prediction's confidence or "
            "the probability of the positive class. Set the `confidence_column` or `score_column` "
            "parameter to its name.",
            row=row,
            parameters=("confidence_column", "score_column"),
        )
