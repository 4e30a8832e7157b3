"""The stored summary of a calibration set, from which a threshold is found for any target."""

import io
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from calibrant.core.arrays import BoolArray, FloatArray, IntArray, divide_or_zero
from calibrant.core.risk_control.alpha_spending import Looks
from calibrant.core.risk_control.sequential.stream import INCORRECT, LabelStream
from calibrant.dataclass_fields import get_field_values

_STREAM_KEY_PREFIX = "stream_"

MAX_CANDIDATES = 5_000  # With more answers than this, candidates are 0.02% of the answers apart.


class Trials(NamedTuple):
    """Which of n answers the binomial tests count."""

    is_trial: BoolArray  # (n,)
    is_copy: BoolArray  # (n,) whether the row repeats an earlier row's observation
    imputed_errors: FloatArray  # the confidence of each unlabelled answer that counts as an error


@dataclass(frozen=True, slots=True, eq=False)
class ThresholdStatistics:
    """Cumulative totals over the answers at or above each candidate threshold.

    Each array has one entry per candidate. No candidate splits a tie. The field names are the
    keys of stored archives.
    """

    cuts: FloatArray  # the candidate thresholds, in descending order
    coverage: FloatArray  # the fraction of the total weight
    accuracy: FloatArray  # weighted selective accuracy
    trials: IntArray  # the number of trials in the binomial tests; copies count once
    errors: IntArray  # the number of those that are incorrect
    labels: int  # the size of the calibration set
    counts_with_copies: IntArray | None = None  # (2, candidates): trials and errors, if they differ
    looks: Looks = ()  # ending with this one; stored separately
    stream: LabelStream | None = None  # If set, it alone certifies the candidates.

    @classmethod
    def from_answers(
        cls,
        confidence: FloatArray,
        correct: BoolArray,
        weight: FloatArray,
        trials: Trials,
        is_eligible: BoolArray | None = None,
    ) -> Self:
        """Summarise n >= 1 answers in any order. Arrays have shape (n,); weights are positive.

        An answer outside `is_eligible` is deferred at every threshold.
        """
        order = np.lexsort((weight, correct, -confidence))
        confidence, correct = confidence[order], correct[order]
        weight = np.maximum(weight[order] / weight.max(), np.finfo(float).tiny)
        is_eligible = np.ones(len(order), bool) if is_eligible is None else is_eligible[order]
        tie_ends = _find_run_ends(confidence)
        tie_ends = tie_ends[select_evenly_spaced_indices(tie_ends + 1, MAX_CANDIDATES)]
        cuts = confidence[tie_ends]
        imputed_counts = np.sort(-trials.imputed_errors).searchsorted(-cuts, side="right")

        def count_trials_and_errors(is_counted: BoolArray) -> IntArray:
            is_counted = is_counted[order] & is_eligible
            counts = np.array([is_counted, is_counted & ~correct]).cumsum(axis=1)[:, tie_ends]
            return np.asarray(counts + imputed_counts)

        trial_counts, error_counts = count_trials_and_errors(trials.is_trial & ~trials.is_copy)
        acted_weight = (weight * is_eligible).cumsum()[tie_ends]
        correct_weight = (weight * (is_eligible & correct)).cumsum()[tie_ends]
        has_copies = trials.is_copy.any()
        return cls(
            cuts=cuts,
            coverage=acted_weight / weight.cumsum()[-1],
            accuracy=divide_or_zero(correct_weight, acted_weight),
            trials=trial_counts,
            errors=error_counts,
            labels=len(weight),
            counts_with_copies=count_trials_and_errors(trials.is_trial) if has_copies else None,
        )

    @classmethod
    def from_stream(cls, stream: LabelStream, cuts: FloatArray, label_count: int) -> Self:
        """Summarise a labelling queue's evidence. `cuts` has each candidate's threshold."""
        outcomes = [stream.outcomes[stream.find_labelled_trials(i)] for i in range(len(cuts))]
        trials = np.array([len(values) for values in outcomes])
        errors = np.array([(values == INCORRECT).sum() for values in outcomes])
        accuracy = (trials - errors) / np.maximum(trials, 1)
        return cls(cuts, stream.coverage, accuracy, trials, errors, label_count, stream=stream)

    def to_bytes(self) -> bytes:
        """Return a NumPy .npz archive with one array for each field but `looks`."""
        values = get_field_values(self)
        del values["looks"], values["stream"]
        if self.stream:
            stream_values = get_field_values(self.stream)
            values |= {_STREAM_KEY_PREFIX + name: v for name, v in stream_values.items()}
        archive = io.BytesIO()
        np.savez_compressed(archive, **{name: v for name, v in values.items() if v is not None})
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as archive:
            values = {key: array if array.ndim else array.item() for key, array in archive.items()}
        stream_values = {
            key.removeprefix(_STREAM_KEY_PREFIX): values.pop(key)
            for key in list(values)
            if key.startswith(_STREAM_KEY_PREFIX)
        }
        return cls(**values, stream=LabelStream(**stream_values) if stream_values else None)


def select_evenly_spaced_indices(cumulative_counts: IntArray, max_count: int) -> IntArray:
    """Split the total into `max_count` equal ranges; return the last index in each nonempty one."""
    return _find_run_ends(np.ceil(cumulative_counts * max_count / cumulative_counts[-1]))


def _find_run_ends(values: FloatArray) -> IntArray:
    """Return the last index of each run of equal `values`."""
    return np.flatnonzero(np.append(values[1:] != values[:-1], True))
