"""From answers to decisions. Single answers, batches, files and evaluations all use this engine."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from calibrant.core.answers import Answers, CalibratedAnswers, Predictions
from calibrant.core.arrays import BoolArray, FloatArray, IntArray
from calibrant.core.policies.known_options import KnownOptions
from calibrant.core.policies.policy import Policy, Verdicts
from calibrant.core.policies.shortlists import list_candidates
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.matrix import (
    NumericArray,
    UniformAnswers,
    parse_uniform_answers,
    validate_matrix,
)
from calibrant.parsing.schema import Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.decision import Decision, Reason, StepDetail
from calibrant.runtime.matrix import DecisionColumns, concatenate_columns

MATRIX_CHUNK_ENTRIES = 1 << 16  # keeps a chunk's intermediate arrays in the CPU cache
_UNKNOWN_OPTION_INDEX, _NO_THRESHOLD_INDEX, _NEVER_ACT_INDEX, _MISSING_FEATURE_INDEX = 2, 3, 4, 5


class ScoredAnswers(Struct, gc=False):
    calibrated: CalibratedAnswers
    predictions: Predictions
    is_unknown_option: BoolArray | None  # (n,); None if every listed option is known
    lacks_feature: BoolArray | None = None  # (n,), if the calibrator has features

    def apply_policy(self, policy: Policy) -> Verdicts:
        verdicts = policy.judge_answers(self.calibrated.confidence, self.predictions)
        if self.is_unknown_option is not None:
            verdicts.is_action[self.is_unknown_option] = False
        if self.lacks_feature is not None:
            verdicts.is_action[self.lacks_feature] = False
        return verdicts

    def select_actions(self, policy: Policy) -> BoolArray:
        return self.apply_policy(policy).is_action


class Scorer:
    """Applies a calibrator, and flags the predictions that it or the dataset does not know."""

    def __init__(self, calibrator: Calibrator, dataset_options: Sequence[str] | None) -> None:
        self._model, self._name_options = calibrator.model, calibrator.name_options
        self._feature_names = calibrator.feature_names
        self._known_options = KnownOptions.from_options(
            calibrator.shape, calibrator.options_by_step, dataset_options
        )

    def score_answers(self, answers: Answers, *, detail: bool = False) -> ScoredAnswers:
        calibrated = self._model.apply(answers, detail=detail)
        return ScoredAnswers(
            calibrated,
            calibrated.get_predictions(self._name_options(answers)),
            self._known_options.find_unknown_predictions(answers),
            answers.find_missing_features(self._feature_names) if self._feature_names else None,
        )


class DecisionBatch(Struct, gc=False):
    rows: Sequence[Answer]
    decisions: list[Decision]  # with `audit` and `recorded` false, and no detail
    answers: Answers
    scored: ScoredAnswers | None  # None without a calibrator
    is_action: BoolArray  # (n,)

    def add_detail(self) -> None:
        """Add each step's calibrated probabilities to the decisions, if they were computed."""
        if self.scored and (probabilities := self.scored.calibrated.probabilities) is not None:
            _add_step_probabilities(self.decisions, self.answers, probabilities)


class DecisionEngine:
    """Immutable. It defers everything without a calibrator, or if a breach has suspended it."""

    def __init__(
        self,
        calibrator: Calibrator | None,
        policy: Policy,
        *,
        parsing: ParsingSettings,
        is_suspended: bool = False,
        detail: bool = False,
    ) -> None:
        self._policy, self._is_suspended, self._detail = policy, is_suspended, detail
        self.parsing, self._binary_options = parsing, parsing.binary_options
        self._scorer = Scorer(calibrator, parsing.options) if calibrator else None
        self._shape = calibrator.shape if calibrator else None
        self.version = calibrator.version if calibrator else None
        # Indexed by `is_action`, or by one of the _*_INDEX constants.
        self._reasons: tuple[Reason, ...] = (
            self._get_deferral_reason(),
            "meets_threshold",
            "unknown_option",
            "no_threshold",
            "never_act",
            "missing_feature",
        )

    def decide_rows(self, rows: Sequence[Answer], first_row: int = 0) -> DecisionBatch:
        """Decide one or more `rows` of `parsing.answer_type`, which parsing normalizes in place.

        Errors number the rows from `first_row`.
        """
        answers = parse_answers(
            rows, self.parsing, labelled=False, shape=self._shape, first_row=first_row
        )
        scored, columns = self._decide_answers(answers)
        decisions = columns.build_decisions([row.id for row in rows])
        answers = answers.name_binary_options(self._binary_options)
        return DecisionBatch(rows, decisions, answers, scored, columns.is_action)

    def decide_uniform_rows(
        self, rows: UniformAnswers, first_row: int = 0
    ) -> tuple[Answers, DecisionColumns]:
        """Return the parsed `rows`, and decisions equal to those of `decide_rows`."""
        answers = parse_uniform_answers(
            rows, options=self.parsing.options, shape=self._shape, first_row=first_row
        )
        scored, columns = self._decide_answers(answers)
        if scored and (probabilities := scored.calibrated.probabilities) is not None:
            columns.probabilities = probabilities[0].reshape(len(rows), -1)
        return answers, columns

    def decide_matrix(self, matrix: ArrayLike) -> DecisionColumns:
        """Decide (n, k) probabilities, or (n,) scores, margins or confidences, in chunks.

        The results equal those of `decide_rows` for the rows `{"probabilities": [...]}`. The
        calibrator's shape determines the field of (n,) values. `matrix` is not modified.
        """
        values = validate_matrix(matrix)
        chunk_size = max(MATRIX_CHUNK_ENTRIES // max(values[0].size, 2), 1)
        chunks = (
            self._decide_matrix_chunk(values[start : start + chunk_size], start)
            for start in range(0, len(values), chunk_size)
        )
        return concatenate_columns(chunks, len(values))

    def _decide_matrix_chunk(self, chunk: NumericArray, first_row: int) -> DecisionColumns:
        rows = UniformAnswers.from_matrix(chunk, self._shape)
        _, columns = self.decide_uniform_rows(rows, first_row)
        return columns

    def _decide_answers(self, answers: Answers) -> tuple[ScoredAnswers | None, DecisionColumns]:
        step, raw_confidence, policy = answers.steps[-1], answers.confidence, self._policy
        scored = confidence = score = None
        if self._scorer:
            scored = self._scorer.score_answers(answers, detail=self._detail)
            confidence, score = scored.calibrated.confidence, scored.calibrated.score
            if answers.is_binary:  # Calibration can flip a binary prediction.
                is_unchanged = scored.calibrated.predicted == step.predicted
                raw_confidence = np.where(is_unchanged, raw_confidence, 1 - raw_confidence)
        answers = answers.name_binary_options(self._binary_options)
        verdicts = scored.apply_policy(policy) if scored else None
        if scored and verdicts and not self._is_suspended:
            is_action, reason_indices = verdicts.is_action, _select_reasons(scored, verdicts)
        else:
            is_action = np.zeros(len(answers), dtype=bool)
            reason_indices = is_action.astype(np.int8)
        columns = DecisionColumns(
            answers.steps[-1].vocabulary,
            self._reasons,
            policy.lowest_threshold,
            self.version,
            scored.predictions.option_indices if scored else step.predicted_option,
            raw_confidence,
            confidence,
            is_action,
            reason_indices,
            score,
        )
        if verdicts and verdicts.rules:
            columns.thresholds, columns.groups = policy.describe_rules(verdicts.rules)
        if scored and policy.shortlist:
            candidates = list_candidates(policy.shortlist, answers, scored.calibrated, ~is_action)
            columns.candidates = np.fromiter(candidates, object, len(candidates))
        return scored, columns

    def _get_deferral_reason(self) -> Reason:
        if self._scorer is None:
            return "no_calibrator"
        if self._is_suspended:
            return "breached"
        return "no_threshold" if self._policy.lowest_threshold is None else "below_threshold"


def _select_reasons(scored: ScoredAnswers, verdicts: Verdicts) -> IntArray:
    reason_indices = verdicts.is_action.astype(np.int8)
    if verdicts.rules:
        reason_indices[np.isnan(verdicts.rules.thresholds)] = _NO_THRESHOLD_INDEX
        reason_indices[verdicts.rules.is_never_act] = _NEVER_ACT_INDEX
    if scored.lacks_feature is not None:
        reason_indices[scored.lacks_feature] = _MISSING_FEATURE_INDEX
    if scored.is_unknown_option is not None:
        reason_indices[scored.is_unknown_option] = _UNKNOWN_OPTION_INDEX
    return reason_indices


def _add_step_probabilities(
    decisions: list[Decision], answers: Answers, probabilities: Sequence[FloatArray]
) -> None:
    details_by_step = []
    for step, values in zip(answers.steps, probabilities, strict=True):
        names = [step.vocabulary[index] for index in step.options.tolist()]
        pairs, bounds = list(zip(names, values.tolist(), strict=True)), step.offsets.tolist()
        details_by_step.append(
            [StepDetail(step.name, dict(pairs[start:end])) for start, end in pairwise(bounds)]
        )
    for decision, steps in zip(decisions, zip(*details_by_step, strict=True), strict=True):
        decision.set_steps(list(steps))
