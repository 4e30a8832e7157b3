"""The array representation of classifier outputs (answers).

An answer is a sequence of steps. A step holds log-probabilities over the listed options (classes),
and the remaining probability mass of the unlisted ones. A flat answer has one step. A bare
confidence is one listed option and its remainder.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from calibrant.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    ObjectArray,
    RowLayout,
    get_constant_array,
)

FLAT_STEP_NAME = "answer"  # the name of a flat answer's only step
UNNAMED_OPTION = ""  # the option of a bare confidence submitted without a prediction

UNLISTED_LABEL = -1  # the label is known, and is none of the listed options
UNKNOWN_LABEL = -2  # no label was provided
NO_SEGMENT = -1  # the segment index of an answer without a segment


class OutputKind(StrEnum):
    DISTRIBUTION = "probabilities"  # also represents logprobs and logits
    CONFIDENCE = "confidence"
    SCORE = "score"
    MARGIN = "margin"

    @property
    def is_binary(self) -> bool:
        return self in _BINARY_KINDS


_BINARY_KINDS = (OutputKind.SCORE, OutputKind.MARGIN)


class StepShape(NamedTuple):
    name: str
    kind: OutputKind


type AnswerShape = tuple[StepShape, ...]


class LogProbabilities(NamedTuple):
    listed: FloatArray  # ragged; -inf for a zero probability or a sentinel value
    remainder: FloatArray  # (n,); -inf where the listed options have all the mass


# Logarithms are most of the cost of parsing an array, and several methods never read them.
type LazyLogProbabilities = LogProbabilities | Callable[[], LogProbabilities]


def evaluate_logs(logs: LazyLogProbabilities) -> LogProbabilities:
    return logs() if callable(logs) else logs


@dataclass(slots=True)
class Step:
    """One step of n answers, as ragged rows. A binary row always lists "0", then "1"."""

    name: str
    kind: OutputKind
    vocabulary: Sequence[str]  # local to this batch: match options across batches by name
    layout: RowLayout
    options: IntArray  # ragged indices into the vocabulary
    logs: LazyLogProbabilities  # read through `log_probs` and `log_remainder`
    predicted: IntArray  # (n,) index within the row
    confidence: FloatArray  # (n,) the prediction's probability, with no round trip through logs
    label: IntArray  # (n,) index within the row, UNLISTED_LABEL or UNKNOWN_LABEL
    score: FloatArray | None = None  # (n,) the score or margin as submitted, for binary steps
    unlisted_labels: ObjectArray | None = None  # (n,) the name of each UNLISTED_LABEL, else None

    @property
    def offsets(self) -> IntArray:
        return self.layout.offsets

    @property
    def widths(self) -> IntArray:
        return self.layout.widths

    @property
    def log_probs(self) -> FloatArray:
        self.logs = logs = evaluate_logs(self.logs)
        return logs.listed

    @property
    def log_remainder(self) -> FloatArray:
        self.logs = logs = evaluate_logs(self.logs)
        return logs.remainder

    @property
    def predicted_option(self) -> IntArray:
        """Each prediction's index in the vocabulary."""
        return self.options[self.layout.get_flat_indices(self.predicted)]

    def list_predictions(self) -> list[str | None]:
        """Return each answer's predicted option, or None if it names none."""
        return [self.vocabulary[index] or None for index in self.predicted_option.tolist()]

    def get_unlisted_labels(self) -> ObjectArray:
        names = self.unlisted_labels
        return np.full(len(self.label), None) if names is None else names

    def take(self, rows: IntArray) -> Step:
        """Return the answers at the indices `rows`, like `numpy.take`."""
        layout = RowLayout.from_widths(self.widths[rows])
        shifts = (self.offsets[rows] - layout.starts).repeat(layout.widths)
        flat_indices = np.arange(len(shifts)) + shifts
        return replace(
            self,
            layout=layout,
            options=self.options[flat_indices],
            logs=LogProbabilities(self.log_probs[flat_indices], self.log_remainder[rows]),
            predicted=self.predicted[rows],
            confidence=self.confidence[rows],
            label=self.label[rows],
            score=None if self.score is None else self.score[rows],
            unlisted_labels=None if self.unlisted_labels is None else self.unlisted_labels[rows],
        )

    def find_shared_options(self) -> list[str] | None:
        """Return the sorted options if every answer lists the same set; otherwise None."""
        if self.kind is not OutputKind.DISTRIBUTION:
            return None
        counts = np.bincount(self.options)
        listed_options = counts.nonzero()[0]
        if (counts[listed_options] != len(self.predicted)).any():
            return None
        return sorted(self.vocabulary[option] for option in listed_options.tolist())


class Segments(NamedTuple):
    """The segment of each of n answers, such as its language."""

    names: Sequence[str]  # local to this batch, and may include names that no answer has
    indices: IntArray  # (n,) index into `names`, or NO_SEGMENT
    field: str = ""  # the `segment_field` that they were read from

    def take(self, rows: IntArray) -> Segments:
        return self._replace(indices=self.indices[rows])


class Predictions(NamedTuple):
    """What a policy knows of n answers, besides their confidence."""

    options: Sequence[str]
    option_indices: IntArray  # (n,) into `options`
    segments: Segments | None

    def find_rows(self, options: Collection[str]) -> BoolArray:
        """Return a mask of the answers that predict one of `options`."""
        is_listed: BoolArray = np.array([name in options for name in self.options], bool)
        return is_listed[self.option_indices]


class Features(NamedTuple):
    """The values of k user-defined features for n answers."""

    names: Sequence[str]  # local to this batch: match features across batches by name
    values: FloatArray  # (k, n); NaN for a missing value

    def take(self, rows: IntArray) -> Features:
        return Features(self.names, self.values[:, rows])


@dataclass(slots=True)
class Answers:
    """A batch of n answers with the same shape.

    In a correct answer, `label` equals `predicted` at every step. An incorrect answer may have
    UNKNOWN_LABEL at every step (if it is known only to be incorrect), or at all but the last.
    """

    steps: tuple[Step, ...]
    weight: FloatArray  # (n,) positive
    correct: BoolArray  # (n,) all false where the answers are unlabelled
    segments: Segments | None = None  # None is equivalent to NO_SEGMENT in every row
    features: Features | None = None  # None is equivalent to NaN for every feature

    @classmethod
    def from_unlabelled_steps(cls, steps: tuple[Step, ...]) -> Answers:
        """`weight` and `correct` are shared and read-only, as is a parsed step's `label`."""
        row_count = len(steps[0].predicted)
        return cls(steps, get_constant_array(1.0, row_count), get_constant_array(False, row_count))

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def shape(self) -> AnswerShape:
        return tuple(StepShape(step.name, step.kind) for step in self.steps)

    @property
    def is_binary(self) -> bool:
        return self.steps[0].score is not None

    @property
    def confidence(self) -> FloatArray:
        """Raw confidence: the product over steps of the prediction's probability."""
        confidence = self.steps[0].confidence
        for step in self.steps[1:]:
            confidence = confidence * step.confidence
        return confidence

    def take(self, rows: IntArray) -> Answers:
        return Answers(
            tuple(step.take(rows) for step in self.steps),
            self.weight[rows],
            self.correct[rows],
            self.segments and self.segments.take(rows),
            self.features and self.features.take(rows),
        )

    def find_missing_features(self, names: Sequence[str]) -> BoolArray:
        """Return a mask, of shape (n,), of the answers that lack any of the features `names`."""
        is_missing: BoolArray = np.isnan(self.select_features(names)).any(axis=0)
        return is_missing

    def name_binary_options(self, names: Sequence[str] | None) -> Answers:
        """Return binary answers with `names` in place of "0" and "1". Models need the latter."""
        if names is None or not self.is_binary:
            return self
        return replace(self, steps=(replace(self.steps[0], vocabulary=tuple(names)),))

    def select_features(self, names: Sequence[str]) -> FloatArray:
        """Return the features `names`, of shape (len(names), n), with NaN where one is missing."""
        selected = np.full((len(names), len(self)), np.nan)
        for name, values in zip(*self.features or ((), ()), strict=True):
            if name in names:
                selected[names.index(name)] = values
        return selected


@dataclass(slots=True)
class CalibratedAnswers:
    """A calibrator's output for n answers."""

    confidence: FloatArray  # (n,)
    predicted: IntArray  # (n,) index within the last step's row; differs from raw only if binary
    score: FloatArray | None = None  # (n,) P("1"), for binary answers
    probabilities: tuple[FloatArray, ...] | None = None  # on request; ragged like `Step.options`

    def get_predictions(self, answers: Answers) -> Predictions:
        step = answers.steps[-1]
        option_indices = step.options[step.layout.get_flat_indices(self.predicted)]
        return Predictions(step.vocabulary, option_indices, answers.segments)

    def compute_correctness(self, answers: Answers) -> BoolArray:
        """Return a mask, of shape (n,), of the calibrated predictions that are correct."""
        if answers.is_binary:
            return np.equal(self.predicted, answers.steps[0].label)
        return answers.correct


def concatenate_answers(batches: Sequence[Answers]) -> Answers:
    """Concatenate batches with the same shape, merging their vocabularies."""
    if len(batches) == 1:
        return batches[0]
    by_step = zip(*(batch.steps for batch in batches), strict=True)
    return Answers(
        tuple(_concatenate_steps(steps) for steps in by_step),
        np.concatenate([batch.weight for batch in batches]),
        np.concatenate([batch.correct for batch in batches]),
        _concatenate_segments(batches),
        _concatenate_features(batches),
    )


def _concatenate_segments(batches: Sequence[Answers]) -> Segments | None:
    if not (fields := [batch.segments.field for batch in batches if batch.segments]):
        return None
    index_by_name: dict[str, int] = {}
    indices = []
    for batch in batches:
        segments = batch.segments or Segments((), np.full(len(batch), NO_SEGMENT))
        merged = [index_by_name.setdefault(name, len(index_by_name)) for name in segments.names]
        indices.append(np.array([*merged, NO_SEGMENT], np.int32)[segments.indices])
    return Segments(list(index_by_name), np.concatenate(indices), fields[0])


def _concatenate_features(batches: Sequence[Answers]) -> Features | None:
    names = sorted({name for batch in batches if batch.features for name in batch.features.names})
    if not names:
        return None
    return Features(names, np.hstack([batch.select_features(names) for batch in batches]))


def _concatenate_steps(batches: Sequence[Step]) -> Step:
    vocabulary: dict[str, int] = {}
    options = []
    for batch in batches:
        merged_indices = [vocabulary.setdefault(name, len(vocabulary)) for name in batch.vocabulary]
        options.append(np.array(merged_indices, np.int32)[batch.options])
    scores = [batch.score for batch in batches if batch.score is not None]
    return replace(
        batches[0],
        vocabulary=list(vocabulary),
        layout=RowLayout.from_widths(np.concatenate([batch.widths for batch in batches])),
        options=np.concatenate(options),
        logs=LogProbabilities(
            np.concatenate([batch.log_probs for batch in batches]),
            np.concatenate([batch.log_remainder for batch in batches]),
        ),
        predicted=np.concatenate([batch.predicted for batch in batches]),
        confidence=np.concatenate([batch.confidence for batch in batches]),
        label=np.concatenate([batch.label for batch in batches]),
        score=np.concatenate(scores) if scores else None,
        unlisted_labels=_concatenate_unlisted_labels(batches),
    )


def _concatenate_unlisted_labels(batches: Sequence[Step]) -> ObjectArray | None:
    if all(batch.unlisted_labels is None for batch in batches):
        return None
    return np.concatenate([batch.get_unlisted_labels() for batch in batches])
