"""Detection of labelled answers whose numbers contradict the meaning of their fields.

Each answer is valid on its own, so a fit would report the contradiction as a poor classifier.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, islice

import numpy as np

from calibrant.core.answers import UNNAMED_OPTION, Answers, OutputKind
from calibrant.core.arrays import BoolArray, FloatArray
from calibrant.errors import build_input_error
from calibrant.parsing.schema import Answer

_MIN_ROWS = 10
_MAX_SAMPLED_ROWS = 20_000
_MAX_REVERSED_AUROC = 0.3
_MIN_REVERSED_Z_SCORE = 3.5  # Random scores are rejected with a probability below 0.0003.
# Thresholded scores have an AUROC of 1. The slack allows for a threshold per segment.
_MIN_PREDICTION_AUROC = 0.9
_MIN_CONFUSION_ROWS = 50
_MIN_RENAMING_GAIN = 0.25  # in accuracy
_MAX_QUOTED_NAMES, _MAX_QUOTED_LENGTH = 5, 40


class ConsistencyCheck:
    """Accumulates a file's chunks, because a sorted file's first chunk is not representative."""

    def __init__(self, dataset_options: Sequence[str] | None, positive_option: str | None) -> None:
        self._positive_option = positive_option
        self._dataset_options = set(dataset_options or ())
        self._kind: OutputKind | None = None
        # Pairs of values and outcomes, per chunk. The values should rank the true outcomes higher.
        self._label_pairs: list[tuple[FloatArray, BoolArray]] = []
        self._prediction_pairs: list[tuple[FloatArray, BoolArray]] = []
        self._classes, self._other_classes = set[int](), set[str]()  # among binary labels
        self._row_count = 0
        self._confusion = Counter[tuple[str, str]]()  # (prediction, label), of inaccurate chunks
        self._options: set[str] = set()
        self._unmatched_labels: list[str] | None = []  # None once any label is an option

    def add_chunk(self, rows: Sequence[Answer], answers: Answers) -> None:
        if len(answers.steps) > 1:
            return
        step = answers.steps[0]
        self._kind = step.kind
        self._row_count += len(rows)
        if step.score is not None:
            self._label_pairs.append((step.score, step.label == 1))
            self._classes.update(np.unique(step.label).tolist())
            self._other_classes.update(str(row.label) for row in compress(rows, step.label < 0))
            is_explicit = np.array([row.prediction is not None for row in rows])
            self._prediction_pairs.append(
                (step.score[is_explicit], step.predicted[is_explicit] == 1)
            )
            return
        self._label_pairs.append((step.confidence, answers.correct))
        if (step.label >= 0).any() or UNNAMED_OPTION in step.vocabulary:
            self._unmatched_labels = None
        elif self._unmatched_labels is not None:
            self._options.update(step.vocabulary)
            self._unmatched_labels += [str(row.label) for row in rows if row.label is not None]
        if step.kind is OutputKind.DISTRIBUTION and answers.correct.mean() < 0.5:
            labels = (str(row.label) for row in rows)
            self._confusion.update(zip(map(str, step.list_predictions()), labels, strict=True))

    def raise_on_contradiction(self, *, is_table: bool) -> None:
        """In a table, the meaning of a confidence is inferred, so its ranking is checked too."""
        if self._kind is None:
            return
        if self._kind.is_binary:
            self._check_classes(self._kind)
            self._check_predictions(self._kind)
        self._check_labels(self._kind)
        # The options of a list are inferred too: they are its indices.
        if is_table or all(prediction.isdigit() for prediction, _ in self._confusion):
            self._check_option_order()
        if self._kind.is_binary or is_table:
            self._check_ranking(self._kind)

    def _check_classes(self, kind: OutputKind) -> None:
        if self._other_classes and not self._classes >= {0, 1}:
            raise build_input_error(
                f"The classes of a `{kind}` are 1 and 0; got the labels "
                f"{_quote_names(self._other_classes)}. For two named options, set the dataset's "
                f"`positive_option` to the one that the {kind} is for. Send the confidence of a "
                "prediction as `confidence`.",
                field="label",
                parameters=("positive_option",),
            )

    def _check_labels(self, kind: OutputKind) -> None:
        labels = set(self._unmatched_labels or ())
        if (
            len(self._unmatched_labels or ()) >= _MIN_ROWS
            and labels.isdisjoint(self._options | self._dataset_options)
            and (len(labels) > 1 or kind is OutputKind.DISTRIBUTION)
        ):
            raise build_input_error(
                f"No label, such as {_quote_names(labels)}, matches an option, such as "
                f"{_quote_names(self._options)}. Use the same names for both. For a list of "
                "values, set the dataset's `options` to the labels, in the order of the list.",
                field="label",
                parameters=("options",),
            )

    def _check_option_order(self) -> None:
        """Reject predictions that are no better than chance, but accurate under other names."""
        if not _MIN_CONFUSION_ROWS <= self._confusion.total() == self._row_count:
            return
        prediction_counts, label_counts = Counter[str](), Counter[str]()
        modes: dict[str, tuple[str, int]] = {}  # the most frequent label of each prediction
        for (prediction, label), count in self._confusion.most_common():
            prediction_counts[prediction] += count
            label_counts[label] += count
            modes.setdefault(prediction, (label, count))
        correct_count = sum(self._confusion[label, label] for label in label_counts)
        chance_count = sum(count * label_counts[name] for name, count in prediction_counts.items())
        # A constant prediction is right in the largest class, and any mode in one row.
        gain = sum(count - 1 for _, count in modes.values()) - max(label_counts.values())
        if correct_count <= chance_count / self._row_count and (
            gain >= _MIN_RENAMING_GAIN * self._row_count
        ):
            prediction, label = next((p, label) for p, (label, _) in modes.items() if p != label)
            raise build_input_error(
                "The options appear to be named in another order or numbering than the labels: "
                f"the accuracy is no better than chance, and the prediction {prediction!r} mostly "
                f"has the label {label!r}. Correct the names. For a list of values, set the "
                "dataset's `options` to the labels, in the order of the list.",
                field="label",
                parameters=("options",),
            )

    def _check_predictions(self, kind: OutputKind) -> None:
        values, is_positive = _sample_pairs(self._prediction_pairs)
        if len(values) < _MIN_ROWS:
            return
        auroc, _ = _compute_auroc(values, is_positive)
        is_one_sided = values.min() >= (0.5 if kind is OutputKind.SCORE else 0)
        if 0 < is_positive.sum() < len(values) and (
            auroc < _MIN_PREDICTION_AUROC or (is_one_sided and auroc < 0.99)
        ):
            if auroc < 1 - _MIN_PREDICTION_AUROC and not is_one_sided:
                raise self._build_reversed_score_error(kind, "predictions", auroc)
            raise build_input_error(
                f"The {kind} contradicts the prediction: negative predictions have {kind}s as high "
                f"as positive ones. If it is the confidence of the predicted option, send it as "
                "`confidence`, or set the `confidence_column` parameter to its column.",
                field=kind.value,
                parameters=("confidence_column",),
            )

    def _check_ranking(self, kind: OutputKind) -> None:
        auroc, z_score = _compute_auroc(*_sample_pairs(self._label_pairs))
        if auroc > _MAX_REVERSED_AUROC or z_score > -_MIN_REVERSED_Z_SCORE:
            return
        if kind.is_binary:
            raise self._build_reversed_score_error(kind, "labels", auroc)
        cause = (
            "The confidence appears to be an uncertainty, or `correct` to mark the errors."
            if kind is OutputKind.CONFIDENCE
            else "The options appear to be named in another order or numbering than the labels."
        )
        raise build_input_error(
            f"The most confident answers are the least accurate (AUROC {auroc:.2f}; chance is "
            f"0.5). {cause} Correct the file, or select other columns.",
            field=kind.value,
        )

    def _build_reversed_score_error(
        self, kind: OutputKind, outcomes: str, auroc: float
    ) -> Exception:
        is_score = kind is OutputKind.SCORE
        remedy = f"Send {'1 minus the score' if is_score else 'the negated margin'} instead."
        if self._positive_option:
            remedy = f"Change `positive_option` from {self._positive_option!r} to the other option."
        return build_input_error(
            f"The {kind} appears to be the {'probability' if is_score else 'margin'} of the other "
            f"option: it is lower for positive {outcomes} than for negative ones (AUROC "
            f"{auroc:.2f}; chance is 0.5). {remedy}",
            field=kind.value,
            parameters=("positive_option",) if self._positive_option else (),
        )


def _sample_pairs(pairs: list[tuple[FloatArray, BoolArray]]) -> tuple[FloatArray, BoolArray]:
    values, outcomes = map(np.concatenate, zip(*pairs, strict=True))
    stride = len(values) // _MAX_SAMPLED_ROWS + 1
    return values[::stride], outcomes[::stride]


def _compute_auroc(values: FloatArray, outcomes: BoolArray) -> tuple[float, float]:
    """Return the AUROC, and the z-score of its Mann-Whitney test against 0.5."""
    positives, negatives = values[outcomes], np.sort(values[~outcomes])
    if not (pair_count := len(positives) * len(negatives)):
        return 0.5, 0.0
    ranks = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    auroc = float(ranks.sum()) / (2 * pair_count)
    return auroc, (auroc - 0.5) * math.sqrt(12 * pair_count / (len(values) + 1))


def _quote_names(names: Iterable[str]) -> str:
    listed_names = islice(sorted(names), _MAX_QUOTED_NAMES)
    return ", ".join(repr(name[:_MAX_QUOTED_LENGTH]) for name in listed_names)
