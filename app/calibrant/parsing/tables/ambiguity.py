"""Questions about an inferred column mapping that the table's values make doubtful."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from statistics import correlation

from calibrant.errors import build_input_error
from calibrant.parsing.schema import Answer
from calibrant.parsing.tables.cells import (
    MISSING_VALUES,
    is_binary_class,
    parse_decimal,
    parse_name_or_empty,
)
from calibrant.parsing.tables.column_mapping import ColumnMapping
from calibrant.parsing.tables.grid import ColumnChunk

MIN_ROWS = 100
_MIN_ROWS_PER_OPTION = 5
_MAX_SAMPLED_ROWS = 50
_MAX_PROBABILITY_SUM = 1.05


def check_option_columns(mapping: ColumnMapping, chunk: ColumnChunk) -> None:
    """Probabilities that sum to more than 1 are separate confidences, not a distribution."""
    columns = list(mapping.options_by_column)
    rows = islice(zip(*(chunk[column] for column in columns), strict=True), _MAX_SAMPLED_ROWS)
    values_by_row = [[parse_decimal(cell) or 0 for cell in row] for row in rows]
    excess_count = sum(max(row) <= 1 and sum(row) > _MAX_PROBABILITY_SUM for row in values_by_row)
    if 2 * excess_count > len(values_by_row):
        raise build_input_error(
            f"Each of {mapping.format_header_list(columns)} could be the confidence: they sum to "
            "more than 1, so they are not the probabilities of options. Set the "
            "`confidence_column`, `score_column` or `option_columns` parameter to choose.",
            parameters=("confidence_column", "score_column", "option_columns"),
        )


def check_confidence_column(
    header: str, answers: Sequence[Answer], *, is_ambiguous: bool, min_rows: int
) -> None:
    """With two options, the predicted one has a probability of 0.5 or more."""
    options = {answer.prediction for answer in answers} | {answer.label for answer in answers}
    options.discard(None)
    if len(options) != 2 or len(answers) < min_rows:
        return
    low_counts = Counter(
        row.prediction for row in answers if row.confidence is not None and row.confidence < 0.5
    )
    del low_counts[None]
    counts = Counter(answer.prediction for answer in answers)
    # A small sample may show only two of many options. A stated confidence has a few low values.
    bound = min if is_ambiguous else max
    if any(
        low_count >= bound(_MIN_ROWS_PER_OPTION, 0.8 * counts[option])
        for option, low_count in low_counts.items()
    ):
        first, second = sorted(map(str, options))
        raise build_input_error(
            f"The column {header!r} has values below 0.5, although there are only two options, so "
            f"it appears to be the probability of {first!r} or of {second!r}. Set the dataset's "
            "`positive_option` to that option"
            f"{'' if is_ambiguous else ' and `score_column` to the column'}. If it "
            "is the prediction's confidence, set the `confidence_column` parameter to its name.",
            parameters=(
                "positive_option",
                *(() if is_ambiguous else ("score_column",)),
                "confidence_column",
            ),
        )


def are_labels_predictions(answers: Sequence[Answer]) -> bool:
    """Return whether the label is the classifier's choice in each of many rows."""
    # Most files differ within the first rows, so the others are rarely read.
    return len(answers) >= MIN_ROWS and all(
        _is_relabelling(
            [row.label for row in rows], list(map(_get_prediction_key, rows)), min_size=min_size
        )
        for rows, min_size in ((answers[:MIN_ROWS], 1), (answers, 2))
    )


def check_label_column(
    mapping: ColumnMapping, chunk: ColumnChunk, answers: Sequence[Answer]
) -> None:
    """Some tools name their prediction `Label`, and leave the truth under its original name."""
    if are_labels_predictions(answers):
        evidence = f"equals the classifier's choice in each of {len(answers):,} rows"
        _reject_other_labels(mapping, chunk, evidence)


def check_score_label_column(mapping: ColumnMapping, chunk: ColumnChunk) -> None:
    """`Label, Score` can also be a prediction and its confidence, which no binary score fits."""
    if mapping.form != "score" or "prediction" in mapping.columns_by_role:
        return
    label_column, score_column = mapping.get_role_columns("label", "score")
    names = {name for name in _list_names(set(chunk[label_column])) if not is_binary_class(name)}
    scores = chunk[score_column]
    if len(names - MISSING_VALUES) > 2:
        _reject_other_labels(mapping, chunk, "has more than two options beside one score")
    elif len(scores) >= MIN_ROWS and all((parse_decimal(cell) or 0) >= 0.5 for cell in scores):
        _reject_other_labels(mapping, chunk, "has no score below 0.5")


def _reject_other_labels(mapping: ColumnMapping, chunk: ColumnChunk, evidence: str) -> None:
    label_column = mapping.columns_by_role["label"]
    labels = _list_names(chunk[label_column])
    label_names = set(labels)

    def could_be_label(column: int) -> bool:
        names = _list_names(chunk[column])
        distinct_names = set(names) - {""}
        is_similar = len(distinct_names) > 1 and (
            2 * sum(name in label_names for name in names) > len(names)
            or (len(distinct_names) == len(label_names) == 2 and _are_correlated(labels, names))
        )
        return is_similar and not _is_relabelling(labels, names, min_size=2)

    if candidates := list(filter(could_be_label, mapping.unassigned_columns)):
        raise build_input_error(
            f"The column {mapping.format_header(label_column)!r} {evidence}, so it appears to be "
            f"the prediction. The true label could be {mapping.format_header_list(candidates)}. "
            "Set the `label_column` parameter to choose.",
            parameters=("label_column",),
        )


def _are_correlated(first: Sequence[str], second: Sequence[str]) -> bool:
    """Return whether two binary columns have a correlation of two standard errors or more."""
    indicators = (list(map(max(names).__eq__, names)) for names in (first, second))
    return len(first) * correlation(*indicators) ** 2 >= 4


def _get_prediction_key(answer: Answer) -> Hashable:
    """Return a value that identifies the predicted option."""
    values = answer.probabilities or answer.logprobs or answer.logits
    if answer.prediction is not None:
        return answer.prediction
    if isinstance(values, dict):
        return max(values, key=values.__getitem__)
    if values:
        return values.index(max(values))
    return (answer.margin or 0) > 0 if answer.score is None else answer.score >= 0.5


def _is_relabelling(first: Sequence[Hashable], second: Sequence[Hashable], min_size: int) -> bool:
    """Return whether two columns of `min_size` distinct values or more determine each other."""
    pairs = set(zip(first, second, strict=True))
    return min_size <= len(pairs) == len(set(first)) == len(set(second))


def _list_names(column: Iterable[str]) -> list[str]:
    return [parse_name_or_empty(cell).casefold() for cell in column]
