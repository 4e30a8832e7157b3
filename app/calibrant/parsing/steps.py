"""Conversion of one step of n answers to a `Step` of arrays.

In every function, `fields[i]` is the field that holds the values of row i, and `field_prefix`
(such as "steps[0].") precedes it in errors. A position is an index within one row's options.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import count
from operator import iadd

import numpy as np

from calibrant import limits
from calibrant.core.answers import (
    UNKNOWN_LABEL,
    UNNAMED_OPTION,
    LazyLogProbabilities,
    LogProbabilities,
    OutputKind,
    Step,
    StepShape,
    evaluate_logs,
)
from calibrant.core.arrays import (
    FloatArray,
    IntArray,
    RowLayout,
    find_first_true_in_rows,
    get_constant_array,
    get_uniform_layout,
    pack_floats,
)
from calibrant.core.option_names import are_names_normalized, normalize_keys
from calibrant.errors import CalibrantError, build_input_error, build_limit_error
from calibrant.parsing.distributions import (
    Distributions,
    InvalidRowError,
    convert_confidences,
    convert_logits,
    convert_logprobs,
    convert_margins,
    convert_probabilities,
    convert_scores,
)
from calibrant.parsing.identifiers import normalize_identifier
from calibrant.parsing.schema import ClassifierOutput

_DISTRIBUTION_CONVERTERS = {
    "probabilities": convert_probabilities,
    "logprobs": convert_logprobs,
    "logits": convert_logits,
}
_SCALAR_CONVERTERS = {
    OutputKind.CONFIDENCE: convert_confidences,
    OutputKind.SCORE: convert_scores,
    OutputKind.MARGIN: convert_margins,
}


_BINARY_VOCABULARY, _UNNAMED_VOCABULARY = ("0", "1"), (UNNAMED_OPTION,)
_MAX_CACHED_WIDTH = 256
_NEAR_TIE_RATIO = 1 - 1e-9  # Probabilities with a smaller ratio have distinct logarithms.


@dataclass(slots=True)
class _Options:
    vocabulary: Sequence[str]
    layout: RowLayout
    indices: IntArray  # ragged, into `vocabulary`


def parse_step(
    outputs: Sequence[ClassifierOutput],
    fields: Sequence[str],
    shape: StepShape,
    options: Sequence[str] | None,
    field_prefix: str,
) -> Step:
    """Validate `outputs` and return them as a `Step` whose labels are all `UNKNOWN_LABEL`."""
    row_values = list(map(getattr, outputs, fields, strict=False))
    prediction_by_row = _read_predictions(outputs, shape.kind, field_prefix)
    if shape.kind is not OutputKind.DISTRIBUTION:
        values = np.array(row_values, np.float64)
        return parse_scalar_step(values, shape, prediction_by_row, field_prefix)
    if list in set(map(type, row_values)):
        row_values = _convert_lists_to_mappings(outputs, fields, options, field_prefix)
    _check_option_counts(row_values, fields, field_prefix)
    listed = _encode_options(row_values)
    if not are_names_normalized(listed.vocabulary):
        row_values = list(map(normalize_keys, row_values))
        listed = _encode_options(row_values)
        for output, field, values in zip(outputs, fields, row_values, strict=True):
            setattr(output, field, values)
    _check_option_names(listed.vocabulary, row_values, fields, field_prefix)
    try:
        distributions = _convert_mappings(row_values, fields, listed.layout)
    except InvalidRowError as error:
        raise error.to_input_error(field_prefix + fields[error.row]) from None
    return _build_step(shape, listed, distributions, prediction_by_row, field_prefix)


def parse_scalar_step(
    values: FloatArray, shape: StepShape, prediction_by_row: dict[int, str], field_prefix: str
) -> Step:
    """Validate (n,) confidences, scores or margins, and return them as a `Step`."""
    try:
        distributions = _SCALAR_CONVERTERS[shape.kind](values)
    except InvalidRowError as error:
        raise error.to_input_error(field_prefix + shape.kind) from None
    if shape.kind.is_binary:
        listed = _repeat_options(_BINARY_VOCABULARY, len(values))
        return _build_step(shape, listed, distributions, prediction_by_row, field_prefix, values)
    if prediction_by_row:
        rows = range(len(values))
        listed = _encode_options([(prediction_by_row.get(row, UNNAMED_OPTION),) for row in rows])
    else:
        listed = _repeat_options(_UNNAMED_VOCABULARY, len(values))
    return _build_step(shape, listed, distributions, {}, field_prefix)


def parse_distribution_matrix(
    matrix: FloatArray, field: str, shape: StepShape, options: Sequence[str] | None
) -> Step:
    """Validate (n, k) values of `field`, and return the `Step` of their rows as lists."""
    first_row = ClassifierOutput()
    setattr(first_row, field, matrix[0].tolist())
    (mapping,) = _convert_lists_to_mappings([first_row], [field], options, "")
    listed = _validate_shared_options(tuple(mapping), field, len(matrix))
    return _build_uniform_step(shape, listed, field, matrix.ravel())


def parse_lone_mapping(mapping: dict[str, float], field: str, shape: StepShape) -> Step | None:
    """Return what `parse_step` would for one row, without checking repeated option names again.

    Return None if the names are invalid, need normalizing, or are too many to cache.
    """
    try:
        listed = len(mapping) <= _MAX_CACHED_WIDTH and _get_lone_options(tuple(mapping))
    except CalibrantError:
        return None
    if not listed:
        return None
    values = np.fromiter(mapping.values(), np.float64, len(mapping))
    return _build_uniform_step(shape, listed, field, values)


@lru_cache(maxsize=128)
def _get_lone_options(names: tuple[str, ...]) -> _Options | None:
    """An invalid name raises an error, which is not cached, so each key's size is bounded."""
    listed = _validate_shared_options(names, "", 1)
    return listed if are_names_normalized(names) else None


def _validate_shared_options(names: tuple[str, ...], field: str, row_count: int) -> _Options:
    _check_option_counts([names], [field], "")
    _check_option_names(names, [names], [field], "")
    return _repeat_options(names, row_count)


def _build_uniform_step(
    shape: StepShape, options: _Options, field: str, values: FloatArray
) -> Step:
    try:
        distributions = _DISTRIBUTION_CONVERTERS[field](values, options.layout)
    except InvalidRowError as error:
        raise error.to_input_error(field) from None
    return _build_step(shape, options, distributions, {}, "")


def _build_step(
    shape: StepShape,
    options: _Options,
    distributions: Distributions,
    prediction_by_row: dict[int, str],
    field_prefix: str,
    scores: FloatArray | None = None,
) -> Step:
    layout, confidence, logs = options.layout, distributions.probabilities, distributions.logs
    row_count = len(layout.starts)
    if layout.shared_width == 1:
        predicted: IntArray = np.zeros(row_count, np.int64)
    else:
        predicted, logs = _find_predictions(distributions, layout)
    if prediction_by_row:
        _override_predictions(predicted, prediction_by_row, options, field_prefix)
    if layout.shared_width != 1:
        confidence = confidence[layout.get_flat_indices(predicted)]
    label = get_constant_array(UNKNOWN_LABEL, row_count)
    return Step(
        shape.name,
        shape.kind,
        options.vocabulary,
        layout,
        options.indices,
        logs,
        predicted,
        confidence,
        label,
        scores,
    )


def find_option_positions(
    name_by_row: dict[int, str],
    vocabulary: dict[str, int],
    option_indices: IntArray,
    offsets: IntArray,
) -> IntArray:
    """Return the (n,) position of `name_by_row[i]` in row i; -1 if it is unlisted or missing."""
    target_indices = np.full(len(offsets) - 1, -1)
    target_indices[list(name_by_row)] = [vocabulary.get(name, -1) for name in name_by_row.values()]
    is_target = option_indices == target_indices.repeat(np.diff(offsets))
    return find_first_true_in_rows(is_target, offsets)


def _read_predictions(
    outputs: Sequence[ClassifierOutput], kind: OutputKind, field_prefix: str
) -> dict[int, str]:
    """Return the explicit `prediction` of each row that has one, by row index."""
    field, is_binary = field_prefix + "prediction", kind.is_binary
    return {
        row: normalize_identifier(output.prediction, row=row, field=field, binary=is_binary)
        for row, output in enumerate(outputs)
        if output.prediction is not None
    }


def _override_predictions(
    predicted: IntArray,
    prediction_by_row: dict[int, str],
    options: _Options,
    field_prefix: str,
) -> None:
    """Write the positions of the explicit predictions into `predicted`."""
    rows = np.array(list(prediction_by_row))
    vocabulary, offsets = dict(zip(options.vocabulary, count())), options.layout.offsets
    positions = find_option_positions(prediction_by_row, vocabulary, options.indices, offsets)[rows]
    if positions.min() < 0:
        row = int(rows[positions.argmin()])
        message = f"The prediction {prediction_by_row[row]!r} is not among this answer's options."
        raise build_input_error(message, row=row, field=field_prefix + "prediction")
    predicted[rows] = positions


def _find_predictions(
    distributions: Distributions, layout: RowLayout
) -> tuple[IntArray, LazyLogProbabilities]:
    """Return the (n,) position of each row's first maximum log-probability, and the logs.

    A batch's logs are evaluated only if the probabilities of some row are nearly tied.
    """
    if len(layout.starts) > 1:
        probabilities = distributions.probabilities
        lower_bounds = layout.compute_row_max(probabilities) * _NEAR_TIE_RATIO
        max_indices = (probabilities >= layout.repeat_rows(lower_bounds)).nonzero()[0]
        if len(max_indices) == len(layout.starts):
            return max_indices - layout.starts, distributions.logs
    logs = evaluate_logs(distributions.logs)
    return layout.find_first_max(logs.listed), logs


def _convert_lists_to_mappings(
    outputs: Sequence[ClassifierOutput],
    fields: Sequence[str],
    options: Sequence[str] | None,
    field_prefix: str,
) -> list[dict[str, float]]:
    """Key each list of values by `options`, or else by "0", "1", ..., and return every mapping.

    `outputs` is updated in place, so that a stored answer is unaffected by a change of `options`.
    """
    mappings = []
    index_names: list[str] = []
    for row, (output, field) in enumerate(zip(outputs, fields, strict=True)):
        values = getattr(output, field)
        if isinstance(values, list):
            if options and len(values) != len(options):
                message = f"Got {len(values)} values, but the dataset has {len(options)} `options`."
                raise build_input_error(message, row=row, field=field_prefix + field)
            # One name beyond the limit is enough for `_check_option_counts` to reject the row.
            name_count = min(len(values), limits.MAX_OPTIONS_PER_STEP + 1)
            index_names += map(str, range(len(index_names), name_count))
            values = dict(zip(options or index_names, values, strict=False))
            setattr(output, field, values)
        mappings.append(values)
    return mappings


def _check_option_counts(
    mappings: Sequence[Collection[str]], fields: Sequence[str], field_prefix: str
) -> None:
    """Require between 1 and `MAX_OPTIONS_PER_STEP` options in each row."""
    widths = list(map(len, mappings))
    if 0 in widths:
        row = widths.index(0)
        message = "Expected at least one option; got 0."
        raise build_input_error(message, row=row, field=field_prefix + fields[row])
    if (max_width := max(widths)) > limits.MAX_OPTIONS_PER_STEP:
        row = widths.index(max_width)
        message = (
            f"The answer exceeds the limit of {limits.MAX_OPTIONS_PER_STEP:,} options per step. "
            "Send only the most probable options."
        )
        raise build_limit_error(message, row=row, field=field_prefix + fields[row])


def _encode_options(names_by_row: Sequence[Collection[str]]) -> _Options:
    """No row may list a name twice."""
    first_row, row_count = list(names_by_row[0]), len(names_by_row)
    names = first_row if row_count == 1 else _concatenate_lists(names_by_row)
    # Fast path: most classifiers list the same options in the same order in every row.
    if len(names) == len(first_row) * row_count and names == first_row * row_count:
        return _repeat_options(first_row, row_count)
    layout = RowLayout.from_widths(np.array(list(map(len, names_by_row))))
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    indices = np.fromiter(map(vocabulary.__getitem__, names), np.int32, len(names))
    return _Options(list(vocabulary), layout, indices)


def _repeat_options(names: Sequence[str], row_count: int) -> _Options:
    """Return the options of `row_count` rows that each list `names`."""
    return _Options(names, *get_uniform_layout(row_count, len(names)))


def _check_option_names(
    vocabulary: Sequence[str],
    mappings: Sequence[Collection[str]],
    fields: Sequence[str],
    field_prefix: str,
) -> None:
    if len(longest_name := max(vocabulary, key=len)) > limits.MAX_TEXT_LENGTH:
        row = next(row for row, mapping in enumerate(mappings) if longest_name in mapping)
        message = (
            f"An option name exceeds the limit of {limits.MAX_TEXT_LENGTH} characters; "
            f"got {len(longest_name):,}."
        )
        raise build_limit_error(message, row=row, field=field_prefix + fields[row])
    if UNNAMED_OPTION in vocabulary or "\0" in "".join(vocabulary):
        invalid_name = next(name for name in vocabulary if name == UNNAMED_OPTION or "\0" in name)
        row = next(row for row, mapping in enumerate(mappings) if invalid_name in mapping)
        message = "An option name must not be empty or contain a NUL character."
        raise build_input_error(message, row=row, field=field_prefix + fields[row])


def _concatenate_lists[T](parts: Iterable[Iterable[T]]) -> list[T]:
    """Extending a list copies a dictionary's keys or values without creating an iterator."""
    return reduce(iadd, parts, [])


def _convert_mappings(
    mappings: Sequence[dict[str, float]], fields: Sequence[str], layout: RowLayout
) -> Distributions:
    """Convert each row by its field. A batch may mix probabilities, logprobs and logits."""
    values = pack_floats(_concatenate_lists(map(dict.values, mappings)))
    if len(distinct_fields := set(fields)) == 1:
        return _DISTRIBUTION_CONVERTERS[fields[0]](values, layout)

    probabilities = np.empty_like(values)
    logs = LogProbabilities(np.empty_like(values), np.empty(len(fields)))
    for field in sorted(distinct_fields):
        row_mask = np.array(fields) == field
        value_mask = row_mask.repeat(layout.widths)
        try:
            subset = _DISTRIBUTION_CONVERTERS[field](
                values[value_mask], RowLayout.from_widths(layout.widths[row_mask])
            )
        except InvalidRowError as error:
            raise InvalidRowError(int(row_mask.nonzero()[0][error.row]), str(error)) from None
        probabilities[value_mask] = subset.probabilities
        logs.listed[value_mask], logs.remainder[row_mask] = evaluate_logs(subset.logs)
    return Distributions(probabilities, logs)
