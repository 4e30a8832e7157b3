"""The most frequent true labels behind each option's incorrect predictions."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers

MAX_LABELS_PER_OPTION = 3

type ConfusedLabels = dict[str, list[ConfusedLabel]]  # by prediction, most frequent first


@dataclass(frozen=True, slots=True)
class ConfusedLabel:
    label: str
    answers: int


def count_confused_labels(answers: Answers, calibrated: CalibratedAnswers) -> ConfusedLabels:
    """Omit errors without a named label, and those where only an earlier step is incorrect."""
    step = answers.steps[-1]
    rows = np.flatnonzero(step.label != calibrated.predicted)
    vocabulary, starts = np.array(step.vocabulary, object), step.layout.starts[rows]
    predictions = vocabulary[step.options[starts + calibrated.predicted[rows]]]
    listed_labels = vocabulary[step.options[starts + np.maximum(step.label[rows], 0)]]
    labels = np.where(step.label[rows] >= 0, listed_labels, step.get_unlisted_labels()[rows])
    counts = Counter(pair for pair in zip(predictions, labels, strict=True) if all(pair))
    labels_by_prediction: ConfusedLabels = defaultdict(list)
    for (prediction, label), count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        if len(labels_by_prediction[prediction]) < MAX_LABELS_PER_OPTION:
            labels_by_prediction[prediction].append(ConfusedLabel(label, count))
    return dict(labels_by_prediction)
