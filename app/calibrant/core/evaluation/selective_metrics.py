"""Coverage and selective accuracy, overall and per predicted option, which can differ widely."""

import io
import json
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import starmap
from typing import Any, Self

import numpy as np

from calibrant.core.answers import UNNAMED_OPTION, Answers, CalibratedAnswers, Predictions, Segments
from calibrant.core.arrays import BoolArray, FloatArray, IntArray, divide_or_zero
from calibrant.core.evaluation.confused_labels import (
    ConfusedLabel,
    ConfusedLabels,
    count_confused_labels,
)
from calibrant.core.evaluation.confusion import Confusion
from calibrant.core.evaluation.intervals import Interval
from calibrant.core.evaluation.label_scores import compute_label_scores
from calibrant.core.evaluation.metrics import GroupTotals, compute_weighted_mean, sum_by_group
from calibrant.core.option_names import normalize_names
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics, Trials


@dataclass(frozen=True, slots=True)
class OptionActing:
    """Coverage and selective accuracy among the answers that predict one option.

    `errors`, `base_accuracy` and `confused_with` cover all of them, acted on or deferred.
    """

    option: str
    answers: int
    acted: int
    coverage: float
    accuracy: float | None
    accuracy_interval: Interval | None
    errors: int = 0
    base_accuracy: float | None = None
    confused_with: list[ConfusedLabel] = field(default_factory=list)  # the commonest true labels


@dataclass(frozen=True, slots=True)
class SubsetActing:
    """Coverage and selective accuracy within one group or segment."""

    name: str
    answers: int
    acted: int
    coverage: float
    accuracy: float | None
    accuracy_interval: Interval | None


@dataclass(frozen=True)
class Acting:
    """Selective classification metrics: coverage, and accuracy among the answers acted on."""

    answers: int
    acted: int
    coverage: float
    accuracy: float | None
    accuracy_interval: Interval | None
    options: list[OptionActing]  # least accurate first, then those never acted on
    segments: list[SubsetActing] = field(default_factory=list)  # in the same order
    groups: list[SubsetActing] = field(default_factory=list)
    confusion: Confusion | None = None  # for two options
    overall_accuracy: float | None = None  # for that objective
    shortlist_coverage: float | None = None  # of the deferred answers


@dataclass(frozen=True, slots=True)
class OptionOutcomes:
    """The per-answer data behind `Acting` and `ThresholdStatistics`, kept with a calibrator.

    The field names, and those of `trials`, are the keys of stored archives.
    """

    names: list[str]
    option: IntArray  # (n,) indices into `names`
    confidence: FloatArray
    correct: BoolArray
    weight: FloatArray
    trials: Trials
    label_scores: FloatArray | None = None  # for shortlists; None in format 0001
    segments: Segments | None = None
    confused_labels: ConfusedLabels = field(default_factory=dict)  # empty in format 0001

    @classmethod
    def from_answers(
        cls, answers: Answers, calibrated: CalibratedAnswers, trials: Trials | None = None
    ) -> Self:
        vocabulary, predicted, segments = calibrated.get_predictions(answers)
        weight = answers.weight / answers.weight.max()
        vocabulary_indices, option = np.unique(predicted, return_inverse=True)
        return cls(
            [vocabulary[index] for index in vocabulary_indices.tolist()],
            option.astype(np.min_scalar_type(len(vocabulary_indices))),
            calibrated.confidence,
            calibrated.compute_correctness(answers),
            weight,
            trials or _thin_by_weight(weight),
            compute_label_scores(answers, calibrated),
            segments if segments and (segments.indices >= 0).any() else None,
            count_confused_labels(answers, calibrated),
        )

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.names, self.option, self.segments)

    def to_bytes(self) -> bytes:
        buffer, optional = io.BytesIO(), dict[str, Any]()
        if self.label_scores is not None:
            optional["label_scores"] = self.label_scores
        if self.segments:
            optional["segment_names"] = json.dumps(self.segments.names).encode()
            optional["segment_field"] = self.segments.field.encode()
            optional["segment"] = self.segments.indices
        if self.confused_labels:
            optional["confused_labels"] = json.dumps(self.confused_labels, default=astuple).encode()
        np.savez_compressed(
            buffer,
            names=json.dumps(self.names).encode(),  # a string array would pad to the longest name
            option=self.option,
            confidence=self.confidence,
            correct=self.correct,
            weight=self.weight,
            **self.trials._asdict(),
            **optional,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)
        if "is_trial" in arrays:
            trials = Trials(*map(arrays.pop, Trials._fields))
        else:  # format 0001
            trials = _thin_by_weight(arrays["weight"])
        if "segment" in arrays:
            segment_names = json.loads(arrays.pop("segment_names").item())
            segment_field = arrays.pop("segment_field").item().decode()
            arrays["segments"] = Segments(segment_names, arrays.pop("segment"), segment_field)
        if "confused_labels" in arrays:
            arrays["confused_labels"] = {
                option: list(starmap(ConfusedLabel, pairs))
                for option, pairs in json.loads(arrays["confused_labels"].item()).items()
            }
        return cls(normalize_names(json.loads(arrays.pop("names").item())), trials=trials, **arrays)

    def find_eligible_rows(self, allowed_options: Collection[str] | None) -> BoolArray:
        """Return a mask of the answers that predict one of `allowed_options`; all if it is None."""
        names = self.names if allowed_options is None else allowed_options
        return self.predictions.find_rows(frozenset(names))

    def compute_threshold_statistics(
        self, allowed_options: Collection[str] | None = None
    ) -> ThresholdStatistics:
        is_eligible = self.find_eligible_rows(allowed_options)
        return ThresholdStatistics.from_answers(
            self.confidence, self.correct, self.weight, self.trials, is_eligible
        )

    def restrict_statistics(
        self, statistics: ThresholdStatistics, allowed_options: Collection[str]
    ) -> ThresholdStatistics:
        """Return the `statistics` of these answers for a rule that defers all other options."""
        if statistics.stream:
            stream = statistics.stream.restrict_options(allowed_options)
            return ThresholdStatistics.from_stream(stream, statistics.cuts, statistics.labels)
        if set(self.names).issubset(allowed_options):
            return statistics
        return self.compute_threshold_statistics(allowed_options)

    def evaluate_actions(self, acted: BoolArray) -> Acting:
        """Return the metrics of acting on the answers in the mask `acted`, of shape (n,)."""
        [total] = self.evaluate_subsets([""], np.zeros(len(acted), int), acted)
        segments = []
        if self.segments:
            segments = self.evaluate_subsets(self.segments.names, self.segments.indices, acted)
        return Acting(
            total.answers,
            total.acted,
            compute_weighted_mean(acted, self.weight),
            total.accuracy,
            total.accuracy_interval,
            self._evaluate_options(acted),
            _sort_by_accuracy([row for row in segments if row.answers]),
        )

    def _evaluate_options(self, acted: BoolArray) -> list[OptionActing]:
        names, option = self.names, self.option
        error_counts = np.bincount(option[~self.correct], minlength=len(names)).tolist()
        correct_weight = sum_by_group(option, self.weight * self.correct, len(names))
        accuracies = divide_or_zero(correct_weight, sum_by_group(option, self.weight, len(names)))
        index_by_name = {name: index for index, name in enumerate(names)}
        return [
            OptionActing(
                row.name,
                row.answers,
                row.acted,
                row.coverage,
                row.accuracy,
                row.accuracy_interval,
                errors=error_counts[index_by_name[row.name]],
                base_accuracy=float(accuracies[index_by_name[row.name]]),
                confused_with=self.confused_labels.get(row.name, []),
            )
            for row in _sort_by_accuracy(self.evaluate_subsets(names, option, acted))
            if row.name != UNNAMED_OPTION
        ]

    def rename_options(self, new_names: dict[str, str]) -> Self:
        def rename_option(name: str) -> str:
            return new_names.get(name, name)

        confused_labels = {
            rename_option(option): [replace(row, label=rename_option(row.label)) for row in rows]
            for option, rows in self.confused_labels.items()
        }
        names = list(map(rename_option, self.names))
        return replace(self, names=names, confused_labels=confused_labels)

    def evaluate_subsets(
        self, names: Sequence[str], indices: IntArray, acted: BoolArray
    ) -> list[SubsetActing]:
        """`indices`, of shape (n,), assigns each answer to one of `names`, or if negative, none."""
        is_member, subset_count = indices >= 0, len(names)
        acted = acted & is_member
        acted_totals = GroupTotals.from_answers(
            indices[acted], self.correct[acted], self.weight[acted], subset_count
        )
        total_weight = sum_by_group(indices[is_member], self.weight[is_member], subset_count)
        rows = zip(
            names,
            np.bincount(indices[is_member], minlength=subset_count).tolist(),
            acted_totals.count.tolist(),
            divide_or_zero(acted_totals.weight, total_weight).tolist(),
            acted_totals.estimate_accuracies(),
            strict=True,
        )
        return [
            SubsetActing(name, answer_count, acted_count, coverage, *estimate)
            for name, answer_count, acted_count, coverage, estimate in rows
        ]


def _sort_by_accuracy(rows: list[SubsetActing]) -> list[SubsetActing]:
    return sorted(rows, key=lambda row: (row.accuracy is None, row.accuracy, -row.acted, row.name))


def _thin_by_weight(relative_weight: FloatArray) -> Trials:
    """Return trials for answers that have no sampling design, as if they had no copies."""
    is_trial = np.random.default_rng(0).random(len(relative_weight)) < relative_weight
    return Trials(is_trial, np.zeros_like(is_trial), np.empty(0))
