"""Conversion of a chunk of cells to answers, one column at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from calibrant.errors import CalibrantError, Fault, build_input_error, relocate_error
from calibrant.parsing.distributions import MAX_PROBABILITY
from calibrant.parsing.schema import MAX_WEIGHT, ZERO_WEIGHT_ADVICE, Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.tables import cells, named_cells, vectors
from calibrant.parsing.tables.column_mapping import SCALAR_FORMS, ColumnMapping
from calibrant.parsing.tables.grid import ColumnChunk
from calibrant.parsing.tables.option_names import OptionNormalizer

_NUMBER_SAMPLE_ROWS = 200


class AnswerBuilder:
    """`first_chunk` determines the option spellings and number formats of all chunks.

    The row of an error is an index into the chunk.
    """

    def __init__(
        self,
        mapping: ColumnMapping,
        first_chunk: ColumnChunk,
        parsing: ParsingSettings,
        *,
        explicit_decimal_separator: str | None,
        implied_decimal_separators: str,
    ) -> None:
        self._mapping, self._parsing = mapping, parsing
        self._normalizer = OptionNormalizer(parsing.options)
        if mapping.options_by_column:
            self._register_header_options(first_chunk)
        elif mapping.form == "confidence":
            names = self._get_distinct_cells(first_chunk, "prediction", "label")
            self._normalizer.register_boolean_synonyms(names)

        value_sample = _sample_cells(first_chunk, mapping.value_columns)
        other_sample = _sample_cells(first_chunk, mapping.get_role_columns("weight"))
        feature_columns = [
            c for name, c in mapping.named_columns.items() if name in parsing.feature_fields
        ]
        other_sample += _sample_cells(first_chunk, feature_columns)
        self._percent_columns = _find_percent_columns(mapping, value_sample)
        self._number_parser = cells.NumberParser(
            explicit_decimal_separator, implied_decimal_separators, value_sample + other_sample
        )

    def build_answers(self, chunk: ColumnChunk) -> list[Answer]:
        mapping, normalizer = self._mapping, self._normalizer
        fields: dict[str, Sequence[Any]] = {mapping.form: self._parse_outputs(chunk)}
        is_binary = mapping.form in ("score", "margin")
        parse_class = partial(named_cells.parse_class, binary_options=self._parsing.binary_options)
        cell_parsers: dict[str, Callable[[str], object]] = {
            "id": cells.parse_id,
            "prediction": parse_class if is_binary else normalizer.parse_prediction,
            "label": parse_class if is_binary else normalizer.parse_label,
            "correct": cells.parse_boolean,
        }
        for role, parse_cell in cell_parsers.items():
            if role in mapping.columns_by_role:
                fields[role] = self._parse_column(chunk, mapping.columns_by_role[role], parse_cell)
        if "weight" in mapping.columns_by_role:
            fields["weight"] = self._parse_weights(chunk)
        if mapping.has_ambiguous_form and is_binary and "prediction" in fields:
            self._check_scores_match_predictions(fields["score"], fields["prediction"])

        answer_type = self._parsing.answer_type
        for name, column in mapping.named_columns.items():
            with self._locate_cell_errors(column):
                fields[answer_type.attribute_by_name[name]] = (
                    named_cells.parse_feature_column(chunk[column], self._number_parser)
                    if name in answer_type.feature_fields
                    else cells.parse_column(named_cells.parse_segment, chunk[column])
                )

        answers = [answer_type() for _ in fields[mapping.form]]
        for field, values in fields.items():
            for answer, value in zip(answers, values, strict=True):
                setattr(answer, field, value)
        return answers

    def _get_distinct_cells(self, chunk: ColumnChunk, *roles: str) -> list[str]:
        columns = (chunk[column] for column in self._mapping.get_role_columns(*roles))
        return list(dict.fromkeys(chain.from_iterable(columns)))

    def _register_header_options(self, chunk: ColumnChunk) -> None:
        mapping = self._mapping
        mapping.options_by_column = self._normalizer.register_header_options(
            mapping.options_by_column, self._get_distinct_cells(chunk, "label", "prediction")
        )
        if len(set(mapping.options_by_column.values()) - {""}) < len(mapping.options_by_column):
            raise build_input_error("Each option column requires a unique, valid option name.")

    def _parse_outputs(self, chunk: ColumnChunk) -> Sequence[Any]:
        """Return each row's classifier output: a number, or a dict of numbers by option."""
        mapping = self._mapping
        if mapping.form in mapping.columns_by_role and mapping.form not in SCALAR_FORMS:
            with self._locate_cell_errors(column := mapping.value_columns[0]):
                return vectors.parse_vectors(chunk[column], self._normalizer.parse_prediction)
        is_probability = mapping.form in ("confidence", "score", "probabilities")
        values = [
            self._parse_numbers(chunk, column, is_probability=is_probability)
            for column in mapping.value_columns
        ]
        if mapping.form in SCALAR_FORMS:
            if None in values[0]:
                message = f"The {mapping.form} is missing."
                row = values[0].index(None)
                raise self._build_cell_error(message, row, mapping.value_columns[0])
            return values[0]
        if is_probability:
            self._check_probabilities(values)
        if mapping.ranked_columns:
            return self._build_ranked_outputs(chunk, values)
        # An empty cell is an option that the classifier did not list.
        options = mapping.options_by_column.values()
        return [
            {option: value for option, value in zip(options, row, strict=True) if value is not None}
            for row in zip(*values, strict=True)
        ]

    def _check_probabilities(self, values: list[list[float | None]]) -> None:
        # The shape is (rows, value columns). An empty cell becomes NaN, and passes the check.
        probabilities = np.array(values, dtype=np.float64).T
        invalid_indices = np.argwhere((probabilities < 0) | (probabilities > MAX_PROBABILITY))
        if len(invalid_indices):
            row, index = invalid_indices[0].tolist()
            raise self._build_cell_error(
                f"A probability must be between 0 and 1; got {probabilities[row, index]:g}. Write "
                "a percentage with its sign (83%), or set the `numbers` parameter to 'logits' or "
                "'logprobs'.",
                row,
                self._mapping.value_columns[index],
                parameters=("numbers",),
            )

    def _build_ranked_outputs(
        self, chunk: ColumnChunk, values_by_rank: list[list[float | None]]
    ) -> list[dict[str, float]]:
        outputs: list[dict[str, float]] = [{} for _ in values_by_rank[0]]
        ranks = zip(self._mapping.ranked_columns, values_by_rank, strict=True)
        for (option_column, value_column), values in ranks:
            options = self._parse_column(chunk, option_column, self._normalizer.parse_prediction)
            for row, (option, value) in enumerate(zip(options, values, strict=True)):
                if value is None:
                    if (option or "").lower() not in cells.MISSING_VALUES:
                        message = f"The value of option {option!r} is missing."
                        raise self._build_cell_error(message, row, value_column)
                elif option is None or option in outputs[row]:
                    message = "The option is missing, or occurs twice in the row."
                    raise self._build_cell_error(message, row, option_column)
                else:
                    outputs[row][option] = value
        return outputs

    def _parse_weights(self, chunk: ColumnChunk) -> list[float]:
        column = self._mapping.columns_by_role["weight"]
        values = self._parse_numbers(chunk, column, is_probability=False)
        weights = [1.0 if value is None else value for value in values]
        for row, weight in enumerate(weights):
            if not 1 / MAX_WEIGHT <= weight <= MAX_WEIGHT:
                message = (
                    f"A weight must be positive, between {1 / MAX_WEIGHT:g} and {MAX_WEIGHT:g}; "
                    f"got {weight:g}.{'' if weight else f' {ZERO_WEIGHT_ADVICE}'}"
                )
                raise self._build_cell_error(message, row, column)
        return weights

    def _check_scores_match_predictions(
        self, scores: Sequence[float], predictions: Sequence[str | None]
    ) -> None:
        """A prediction of 0 with a value above 0.5 suggests a confidence, not a binary score."""
        for row, (score, prediction) in enumerate(zip(scores, predictions, strict=True)):
            if prediction == "0" and score > 0.5:
                column = self._mapping.columns_by_role["score"]
                raise self._mapping.build_ambiguous_form_error(column, row)

    def _parse_numbers(
        self, chunk: ColumnChunk, column: int, *, is_probability: bool
    ) -> list[float | None]:
        is_percent = column in self._percent_columns
        with self._locate_cell_errors(column):
            return self._number_parser.parse_column(
                chunk[column], is_probability=is_probability, is_percent=is_percent
            )

    def _parse_column[T](
        self, chunk: ColumnChunk, column: int, parse_cell: Callable[[str], T]
    ) -> list[T]:
        with self._locate_cell_errors(column):
            return cells.parse_column(parse_cell, chunk[column])

    @contextmanager
    def _locate_cell_errors(self, column: int) -> Iterator[None]:
        try:
            yield
        except cells.InvalidCellError as error:
            raise self._build_cell_error(str(error), error.row, column, error.parameters) from None

    def _build_cell_error(
        self, message: str, row: int, column: int, parameters: tuple[str, ...] = ()
    ) -> CalibrantError:
        mapping = self._mapping
        roles = (
            role
            for role, index in (mapping.columns_by_role | mapping.named_columns).items()
            if index == column
        )
        fault = Fault(message, row, next(roles, mapping.form), column=mapping.format_header(column))
        return relocate_error(build_input_error(message, parameters=parameters), fault)


def _sample_cells(chunk: ColumnChunk, columns: Sequence[int]) -> list[str]:
    return [cell for column in columns for cell in chunk[column][:_NUMBER_SAMPLE_ROWS]]


def _find_percent_columns(mapping: ColumnMapping, value_sample: Sequence[str]) -> set[int]:
    """Return the value columns with `%` in their header, if any sampled value exceeds 1."""
    columns = {column for column in mapping.value_columns if "%" in mapping.headers[column]}
    if columns and any((cells.parse_decimal(cell) or 0) > 1 for cell in value_sample):
        return columns
    return set()
