"""The part of a pool that the queue works on. Its field names are stored keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from calibrant.core.answers import Answers, AnswerShape
from calibrant.core.arrays import BoolArray, IntArray
from calibrant.core.calibration.fitting import CurvePart, FitResult, fit_calibration
from calibrant.core.calibration.methods import CalibrationModel, Method, load_model
from calibrant.core.calibration.methods.base import Parameters
from calibrant.core.evaluation.report import Report
from calibrant.core.fit_warnings import Notice
from calibrant.core.labelling.planning import QueuePlan
from calibrant.core.labelling.pool import MAX_ORDERED_ANSWERS, PoolOrder, compute_order_keys
from calibrant.core.labelling.rounds import Round
from calibrant.core.monitoring.drift import compute_histogram, measure_drift
from calibrant.core.policies.streams.policy_progress import PolicyProgress
from calibrant.core.policies.streams.rarity import find_stream_pair
from calibrant.core.sampling.fingerprints import Fingerprints, compute_row_fingerprints
from calibrant.runtime.settings import Settings

# A calibrator that was fitted on more of the pool would leave too few answers to test it.
_MAX_EXCLUDED_FRACTION = 0.5


@dataclass(frozen=True)
class Ranking:
    """A calibrator fitted on a random sample. A round that ranks by it also serves it."""

    method: Method
    parameters: Parameters
    report: Report
    curve: list[CurvePart]
    warnings: list[Notice]
    option_outcomes: bytes
    fingerprints: bytes = b""  # of the answers that it was fitted on, if not the design set

    @classmethod
    def from_result(cls, method: Method, result: FitResult, fingerprints: bytes = b"") -> Self:
        details = result.report, result.curve, result.warnings, result.option_outcomes.to_bytes()
        return cls(method, result.parameters, *details, fingerprints)

    def load_model(self) -> CalibrationModel:
        return load_model(self.method, self.parameters)

    def find_fitted_answers(self, answer_ids: Sequence[str], answers: Answers) -> BoolArray:
        fitted = Fingerprints.from_bytes(self.fingerprints, 0)
        unlabelled = compute_row_fingerprints(answer_ids, answers.confidence, answers.correct)
        return fitted.find_members(unlabelled)


@dataclass(frozen=True, eq=False)
class Pool:
    """Methods that take `answers` expect them unlabelled, and in the order of `ids`."""

    ids: list[str]
    predictions: list[str | None]
    shape: AnswerShape
    options_by_step: list[list[str] | None]
    known_options: list[str]  # of the last step, for labellers to choose from
    confidence_histogram: list[int]
    order: PoolOrder
    rounds: list[Round]
    rankings: list[Ranking | None]  # by round; None for raw confidence

    @classmethod
    def from_answers(cls, ids: list[str], answers: Answers, ranking: Ranking | None = None) -> Self:
        order, is_excluded = PoolOrder.from_answers(answers), None
        if ranking:
            is_excluded = ranking.find_fitted_answers(ids, answers)
            if is_excluded.mean() > _MAX_EXCLUDED_FRACTION:
                ranking, is_excluded = None, None
        model = ranking.load_model() if ranking else None
        first_round = Round.from_ranking(answers, order, model, is_excluded=is_excluded)
        return cls._describe_answers(ids, answers, order, [first_round], [ranking])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return msgspec.msgpack.decode(data, type=cls, dec_hook=_decode_array)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=_encode_array)

    def is_same_traffic(self, answers: Answers) -> bool:
        drift = measure_drift(self.confidence_histogram, compute_histogram(answers.confidence))
        return answers.shape == self.shape and not drift.drifted

    def replace_answers(self, ids: list[str], answers: Answers) -> Self:
        """Return a pool of these answers that continues this one's tests."""
        role_by_id = dict(zip(self.ids, self.order.is_design.tolist(), strict=True))
        order = PoolOrder.from_answers(answers, np.array([role_by_id.get(i, -1) for i in ids], int))
        rounds = [
            round_.rank_answers(answers, order, None, None)
            if ranking is None
            else round_.rank_answers(
                answers, order, ranking.load_model(), ranking.find_fitted_answers(ids, answers)
            )
            for round_, ranking in zip(self.rounds, self.rankings, strict=True)
        ]
        return self._describe_answers(ids, answers, order, rounds, self.rankings)

    def add_round(self, answers: Answers, training_set: Answers) -> Self:
        """Learn a ranking from the labelled answers at the plan's `training_positions`."""
        if answers.features and answers.find_missing_features(answers.features.names).any():
            training_set = replace(training_set, features=None)  # Coverage is of the whole pool.
        ranking = Ranking.from_result("auto", fit_calibration(training_set))
        new_round = Round.from_ranking(
            answers, self.order, ranking.load_model(), training_size=len(training_set)
        )
        return replace(self, rounds=[*self.rounds, new_round], rankings=[*self.rankings, ranking])

    def name_prediction(self, position: int, settings: Settings) -> str | None:
        """Return the prediction at `position`. `positive_option` names a binary one."""
        prediction, names = (
            self.predictions[position],
            settings.build_parsing_settings().binary_options,
        )
        if prediction and names and self.shape[-1].kind.is_binary:
            return names[int(prediction)]
        return prediction

    def plan_queue(self, outcomes: IntArray, settings: Settings) -> QueuePlan:
        policy, progress = settings.build_policy_settings(self.shape), []
        for index, round_ in enumerate(self.rounds):
            stream = round_.build_stream(self.order, outcomes, index)
            pair = find_stream_pair(stream, self.shape, self.options_by_step[-1], policy)
            progress.append(PolicyProgress.from_stream(stream, settings.risk_target, policy, pair))
        return QueuePlan.from_progress(self.order, self.rounds, outcomes, progress)

    @classmethod
    def _describe_answers(
        cls,
        ids: list[str],
        answers: Answers,
        order: PoolOrder,
        rounds: list[Round],
        rankings: list[Ranking | None],
    ) -> Self:
        return cls(
            ids=ids,
            predictions=answers.steps[-1].list_predictions(),
            shape=answers.shape,
            options_by_step=[step.find_shared_options() for step in answers.steps],
            known_options=sorted(filter(None, answers.steps[-1].vocabulary)),
            confidence_histogram=compute_histogram(answers.confidence).tolist(),
            order=order,
            rounds=rounds,
            rankings=rankings,
        )


def order_ids(ids: Sequence[str], salt: bytes, leading_ids: Sequence[str] = ()) -> list[str]:
    """Return `leading_ids`, then a random sample of the other distinct `ids` in random order."""
    leading = set(leading_ids)
    others = [answer_id for answer_id in ids if answer_id not in leading]
    indices = compute_order_keys(others, salt).argsort()[: MAX_ORDERED_ANSWERS - len(leading)]
    return [*leading_ids, *(others[index] for index in indices.tolist())]


def _encode_array(array: np.ndarray[Any, Any]) -> tuple[str, bytes]:
    return array.dtype.str, array.tobytes()


def _decode_array(_array_type: type, value: tuple[str, bytes]) -> np.ndarray[Any, Any]:
    return np.frombuffer(value[1], value[0])
