"""Mapping of the columns that the caller names in query parameters."""

from collections.abc import Iterable
from itertools import batched

from calibrant.errors import build_input_error
from calibrant.parsing.tables.cells import quote_text
from calibrant.parsing.tables.column_mapping import NON_OUTPUT_ROLES, SCALAR_FORMS, ColumnMapping
from calibrant.parsing.tables.column_names import ColumnNames, split_names
from calibrant.parsing.tables.grid import ColumnChunk
from calibrant.parsing.tables.headers import normalize_name
from calibrant.parsing.tables.vectors import has_vectors


def map_explicit_columns(
    mapping: ColumnMapping,
    names: ColumnNames,
    named_fields: Iterable[str],
    first_chunk: ColumnChunk,
) -> dict[int, str]:
    """Add the columns in `names` and `named_fields` to `mapping`. Return the rest, by column."""
    unassigned = dict(enumerate(mapping.headers))

    def pop_column(name: str, parameter: str) -> int:
        matches = _find_matching_columns(unassigned, name)
        if len(matches) != 1:
            subject = "More than one column" if matches else "No unassigned column"
            raise build_input_error(
                f"{subject} is named {quote_text(name)}. The header row has "
                f"{mapping.format_header_list()}. Correct the `{parameter}` parameter.",
                field=parameter,
                parameters=(parameter,),
            )
        del unassigned[matches[0]]
        return matches[0]

    def pop_columns(parameter: str) -> list[int]:
        return [pop_column(name, parameter) for name in split_names(getattr(names, parameter))]

    pop_columns("ignore_columns")
    for role in (*NON_OUTPUT_ROLES, *SCALAR_FORMS):
        if name := getattr(names, f"{role}_column"):
            mapping.columns_by_role[role] = pop_column(name, f"{role}_column")
    option_columns = pop_columns("option_columns")
    top_columns = pop_columns("top_columns")
    for name in named_fields:  # Like a JSON field, such a column may be absent.
        if len(matches := _find_matching_columns(unassigned, name)) > 1:
            raise build_input_error(f"More than one column is named {name!r}. Remove one.")
        for column in matches:
            mapping.named_columns[name] = column
            del unassigned[column]

    scalar_forms = [form for form in SCALAR_FORMS if form in mapping.columns_by_role]
    output_parameters = [f"{form}_column" for form in scalar_forms]
    output_parameters += [
        name for name in ("option_columns", "top_columns") if getattr(names, name)
    ]
    if len(output_parameters) > 1:
        raise build_input_error(
            "A table has one type of classifier output. Set only one of "
            f"{', '.join(f'`{parameter}`' for parameter in output_parameters)}.",
            parameters=tuple(output_parameters),
        )
    if len(top_columns) % 2:
        raise build_input_error(
            "Set the `top_columns` parameter to pairs of an option column and its value column; "
            f"got an odd number of names ({len(top_columns)}).",
            field="top_columns",
            parameters=("top_columns",),
        )
    if scalar_forms:
        mapping.form = scalar_forms[0]
    elif len(option_columns) == 1 and has_vectors(first_chunk[option_columns[0]]):
        mapping.set_vector_column(option_columns[0], names.numbers)
    elif option_columns:
        mapping.set_option_columns(option_columns, names.numbers)
    elif top_columns:
        mapping.set_ranked_columns(list(batched(top_columns, 2, strict=True)), names.numbers)
    return unassigned


def _find_matching_columns(headers: dict[int, str], name: str) -> list[int]:
    """Return the exact matches for `name`, or else the matches after normalization."""
    exact_matches = [column for column, header in headers.items() if header == name.strip()]
    key = normalize_name(name)
    return exact_matches or [
        column for column, header in headers.items() if normalize_name(header) == key
    ]
