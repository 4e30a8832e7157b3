"""Reading a grid as labels. A row whose label cells are all blank is not labelled yet."""

from collections.abc import Callable, Iterator, MutableSequence

from calibrant.errors import CalibrantError, Fault, build_input_error, relocate_error
from calibrant.parsing.ground_truth import Label
from calibrant.parsing.tables.cells import (
    InvalidCellError,
    parse_boolean,
    parse_column,
    parse_id,
    parse_name,
    quote_text,
)
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.parsing.tables.escaping import unescape_cell
from calibrant.parsing.tables.grid import CellSource, ColumnChunk
from calibrant.parsing.tables.headers import get_role, normalize_name
from calibrant.parsing.tables.table import check_column_count


def iter_table_labels(
    grid: CellSource, names: ColumnNames, line_numbers: MutableSequence[int]
) -> Iterator[Label]:
    """Yield one label for each row, and append each row's line to `line_numbers`."""
    _, headers = grid.read_header()
    check_column_count(len(headers))
    columns, first_row = _map_columns(headers, names), 0

    def parse_field[T](
        chunk: ColumnChunk, field: str, parse_cell: Callable[[str], T | None]
    ) -> list[T | None]:
        if field not in columns:
            return [None] * len(chunk[columns["id"]])
        try:
            return parse_column(parse_cell, chunk[columns[field]])
        except InvalidCellError as error:
            fault = Fault(str(error), first_row + error.row, field, column=headers[columns[field]])
            cause = build_input_error(str(error), parameters=error.parameters)
            raise relocate_error(cause, fault) from None

    for chunk in grid.iter_chunks(len(headers), line_numbers):
        ids = parse_field(chunk, "id", parse_id)
        for answer_id, label, correct, undecidable in zip(
            ids,
            parse_field(chunk, "label", parse_name),
            parse_field(chunk, "correct", parse_boolean),
            parse_field(chunk, "undecidable", parse_boolean),
            strict=True,
        ):
            yield Label(
                id=unescape_cell(answer_id or ""),
                label=label and unescape_cell(label),
                correct=correct,
                undecidable=bool(undecidable),
            )
        first_row += len(ids)


def _map_columns(headers: list[str], names: ColumnNames) -> dict[str, int]:
    """Return the index of each field's column."""
    keys, parameters = list(map(normalize_name, headers)), names.get_explicit_parameters()
    if "revision" in keys:
        message = "Remove the `revision` column, and set the `revision` parameter."
        raise build_input_error(message, field="revision", parameters=("revision",))
    explicit_keys = {p: normalize_name(v) for p, v in parameters.items() if p.endswith("_column")}
    columns = {"undecidable": keys.index("undecidable")} if "undecidable" in keys else {}
    for field in ("id", "label", "correct"):
        explicit_key = explicit_keys.get(f"{field}_column")
        indices = [
            index
            for index, key in enumerate(keys)
            if (
                get_role(headers[index]) == field and key not in explicit_keys.values()
                if explicit_key is None
                else key == explicit_key
            )
        ]
        if len(indices) == 1:
            columns[field] = indices[0]
        elif indices or explicit_key is not None or field == "id":
            raise _build_column_error(field, [headers[index] for index in indices])
    if len(columns) == 1:
        raise _build_column_error("label", [])
    return columns


def _build_column_error(field: str, candidates: list[str]) -> CalibrantError:
    found = ", ".join(map(quote_text, candidates[:5])) or "none"
    return build_input_error(
        f"A table of labels needs one `{field}` column; found {found}. Set the `{field}_column` "
        "parameter to its header.",
        field=field,
        parameters=(f"{field}_column",),
    )
