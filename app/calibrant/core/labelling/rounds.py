"""A round: one fixed ranking of the pool, whose thresholds are tested with a share of delta.

The first round ranks by raw confidence, or by a calibrator fitted on other labels. If it ends short
of what a learned ranking could cover, a later round tests one that is learned on the design set.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrant.core.answers import Answers, CalibratedAnswers
from calibrant.core.arrays import BoolArray, FloatArray, IntArray, StringArray
from calibrant.core.calibration.methods import CalibrationModel, get_feature_names
from calibrant.core.labelling.pool import PoolOrder, grade_outcomes
from calibrant.core.risk_control.sequential.stream import NO_TRIAL, LabelStream, compute_checksums

CANDIDATE_COUNT = 200
# A raw candidate lies this far below a confidence, so that rounding cannot split their tie.
RAW_TIE_TOLERANCE = 1e-12


@dataclass(frozen=True, slots=True, eq=False)
class Round:
    """The field names are stored keys. Arrays of shape (n,) follow the pool's order."""

    cuts: FloatArray  # (c,) the candidate thresholds, descending, on the ranking's own scale
    design_coverage: FloatArray  # (c,)
    expected_accuracy: FloatArray  # (c,); empty if the ranking is raw confidence
    initial_size: int  # of the stream
    training_size: int  # the number of design answers that the ranking was learned from
    bins: IntArray  # (n,) as in `LabelStream`
    option_checksums: IntArray  # (n,)
    is_flipped: BoolArray  # (n,) whether the model reverses a binary prediction
    is_excluded: BoolArray  # (n,) whether it trained the model elsewhere, or lacks a feature
    segment_checksums: IntArray  # (n,)
    option_pair: StringArray  # as in `LabelStream`, like the design fields
    design_bins: IntArray
    design_option_checksums: IntArray
    design_segment_checksums: IntArray

    @classmethod
    def from_ranking(
        cls,
        answers: Answers,
        order: PoolOrder,
        model: CalibrationModel | None,
        *,
        training_size: int = 0,
        is_excluded: BoolArray | None = None,
    ) -> Self:
        """Take the candidates at the design set's quantiles. No `model` means raw confidence."""
        design = answers.take(np.flatnonzero(order.is_design))
        scores = np.sort(apply_ranking(design, model).confidence)[::-1]
        indices = np.ceil(np.linspace(0, len(scores), CANDIDATE_COUNT + 1)[1:]).astype(int) - 1
        cuts = np.unique(scores[indices])[::-1] - (0 if model else RAW_TIE_TOLERANCE)
        cuts[-1] = 0
        counts = (-scores).searchsorted(-cuts, "right")
        is_distinct = np.diff(counts, append=-1) != 0
        cuts, counts = cuts[is_distinct], counts[is_distinct]
        empty = np.empty(0, np.int64)
        candidates = cls(
            cuts=cuts,
            design_coverage=counts / len(scores),
            expected_accuracy=scores.cumsum()[counts - 1] / counts if model else np.empty(0),
            initial_size=int((~order.is_design).sum()),
            training_size=training_size,
            bins=empty,
            option_checksums=empty,
            is_flipped=empty > 0,
            is_excluded=empty > 0,
            segment_checksums=empty,
            option_pair=empty.astype(str),
            design_bins=empty,
            design_option_checksums=empty,
            design_segment_checksums=empty,
        )
        return candidates.rank_answers(answers, order, model, is_excluded)

    def rank_answers(
        self,
        answers: Answers,
        order: PoolOrder,
        model: CalibrationModel | None,
        is_excluded: BoolArray | None,
    ) -> Self:
        """Return this round for another list of answers, with the same candidates."""
        step, ranked = answers.steps[-1], apply_ranking(answers, model)
        scores, predicted = ranked.confidence, ranked.predicted
        options = step.options[step.offsets[:-1] + predicted]
        lacks_feature = answers.find_missing_features(get_feature_names(model))
        segment_checksums: IntArray = np.zeros(len(answers), np.uint32)
        if segments := answers.segments:  # NO_SEGMENT indexes the last entry.
            segment_checksums = compute_checksums([*segments.names, ""])[segments.indices]
        names = sorted(step.vocabulary[index] for index in np.unique(options).tolist())
        round_ = replace(
            self,
            segment_checksums=segment_checksums,
            option_pair=np.array(names if len(names) == 2 else [], str),
            bins=(-self.cuts).searchsorted(-scores).astype(np.int16),
            option_checksums=compute_checksums(step.vocabulary)[options],
            is_flipped=predicted != step.predicted,
            is_excluded=lacks_feature if is_excluded is None else is_excluded | lacks_feature,
        )
        # The design fields select each rule's start. They change only when segments first arrive.
        gains_segments = segment_checksums.any() and not self.design_segment_checksums.any()
        if len(self.design_bins) and not gains_segments:
            return round_
        return replace(
            round_,
            design_bins=round_.bins[order.is_design],
            design_option_checksums=round_.option_checksums[order.is_design],
            design_segment_checksums=segment_checksums[order.is_design],
        )

    def build_stream(self, order: PoolOrder, raw_outcomes: IntArray, index: int) -> LabelStream:
        """Return the stream of the round at `index`. It has every position of the pool."""
        outcomes = order.resolve_copies(grade_outcomes(raw_outcomes, self.is_flipped))
        is_withheld = order.is_design | self.is_excluded
        outcomes[is_withheld] = NO_TRIAL
        return LabelStream(
            self.bins,
            outcomes,
            self.option_checksums,
            self.design_coverage,
            self.expected_accuracy,
            self.initial_size,
            index,
            segment_checksums=self.segment_checksums,
            is_independent=~is_withheld & (order.originals == np.arange(len(outcomes))),
            design_bins=self.design_bins,
            design_option_checksums=self.design_option_checksums,
            design_segment_checksums=self.design_segment_checksums,
            option_pair=self.option_pair,
        )


def apply_ranking(answers: Answers, model: CalibrationModel | None) -> CalibratedAnswers:
    """Without a `model`, return the raw confidence, of the likelier side if answers are binary."""
    if model:
        return model.apply(answers)
    confidence, predicted = answers.confidence, answers.steps[-1].predicted
    is_flipped = answers.is_binary & (confidence < 0.5)
    return CalibratedAnswers(
        np.where(is_flipped, 1 - confidence, confidence),
        np.where(is_flipped, 1 - predicted, predicted),
    )
