"""Labelling a pool with a function and fitting, in the caller's process."""

from collections.abc import Callable, MutableMapping
from typing import Any

import msgspec
import numpy as np

from calibrant import limits
from calibrant.core.answers import Answers
from calibrant.core.arrays import IntArray
from calibrant.core.labelling.planning import QueuePlan
from calibrant.core.risk_control.sequential.stream import UNLABELLED
from calibrant.errors import ConflictError, build_input_error, build_limit_error
from calibrant.inputs import AnswerReader, encode_json, read_answers
from calibrant.inputs.label_functions import BATCH_SIZE, build_label, validate_budget
from calibrant.local.calibrator import LocalCalibrator
from calibrant.local.fitting import build_export, limit_blas_threads
from calibrant.local.reading import parse_column_parameters, parse_parameters
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.ground_truth import Label, decode_answer, decode_labelled_answer
from calibrant.parsing.json_decoding import decode_json
from calibrant.runtime.labelling.chunks import iter_pool_chunks
from calibrant.runtime.labelling.fitting import fit_queue
from calibrant.runtime.labelling.grading import LabelledAnswer, grade_pool_answers
from calibrant.runtime.labelling.pool import Pool, order_ids
from calibrant.runtime.named_fields import check_queue_features
from calibrant.runtime.settings import Settings
from calibrant.views.queue import QueueItem

_SALT = b""  # It is fixed, so that a repeated call asks for the same items and fits the same way.


def label_and_fit(
    answers: Any,
    function: Callable[[QueueItem], Any],
    *,
    budget: int,
    label_cache: MutableMapping[str, Any] | None = None,
    ids: Any = None,
    file_format: str | None = None,
    **keywords: Any,
) -> LocalCalibrator:
    """Call `function` on the answers that the queue chooses, at most `budget` times, then fit.

    `answers` are an unlabelled random sample of the traffic, each with an id. `function` takes an
    item, with `id` and `prediction`, and returns its true option or a mapping such as
    `{"correct": False}`. `keywords` are settings, such as `target_accuracy`, and table parameters.

    Each result is written to `label_cache` by id, and an id that it already has costs no call. An
    exception from labelling or fitting has the attribute `label_cache`, from which to resume.
    """
    validate_budget(budget)
    names = keywords.keys() & Settings.model_fields.keys()
    settings = parse_parameters(Settings, {name: keywords.pop(name) for name in names})
    settings.check_policy()
    with read_answers(
        answers,
        labelled=False,
        parsing=settings.build_parsing_settings(),
        ids=ids,
        columns=parse_column_parameters(keywords),
        file_format=file_format,
    ) as reader:
        queue = _MemoryQueue(_encode_pool_answers(reader, settings), settings)
    label_cache = {} if label_cache is None else label_cache
    try:
        _label_queue(queue, function, budget, label_cache)
        return queue.fit_calibrator()
    except BaseException as error:
        vars(error)["label_cache"] = label_cache
        error.add_note(
            f"This exception's `label_cache` has the {len(label_cache):,} labels so far. Pass it "
            "as `label_cache` to resume."
        )
        raise


class _MemoryQueue:
    """Holds in memory what the service stores for a pool."""

    def __init__(self, answers_by_id: dict[str, str], settings: Settings) -> None:
        ids = order_ids(list(answers_by_id), _SALT)
        self._settings, self._answers = settings, [answers_by_id[i] for i in ids]
        self._labels: dict[int, str] = {}  # by position
        self._outcomes = np.full(len(ids), UNLABELLED, np.int8)
        self._pool = Pool.from_answers(ids, self._read_answers(np.arange(len(ids)), False))

    def select_items(self) -> dict[int, QueueItem]:
        """Return the next items by position, or none if more labels would certify no more."""
        while (plan := self._plan_queue()).is_round_due:
            answers = self._read_answers(np.arange(len(self._answers)), False)
            training_set = self._read_answers(plan.training_positions, True)
            with limit_blas_threads():
                self._pool = self._pool.add_round(answers, training_set)
        positions = [] if plan.stop_reason else plan.select_positions(BATCH_SIZE)
        return {i: QueueItem.from_pool(self._pool, i, self._settings) for i in positions}

    def add_label(self, position: int, value: object) -> None:
        label = decode_json(encode_json(build_label(self._pool.ids[position], value)), Label)
        label.validate_fields(0)
        item = LabelledAnswer(self._answers[position], label.truth, 0)
        (grade,) = grade_pool_answers([item], self._settings.build_parsing_settings())
        self._labels[position], self._outcomes[position] = grade.label, grade.outcome

    def fit_calibrator(self) -> LocalCalibrator:
        if not self._labels:
            raise ConflictError(
                "nothing_to_fit",
                f"A pool of {len(self._answers):,} answers is too small to certify a "
                f"`target_accuracy` of {self._settings.target_accuracy}. Pass more answers.",
            )
        with limit_blas_threads():
            method, result = fit_queue(self._pool, self._plan_queue(), self._read_answers)
        result = check_queue_features(result, self._settings)
        sample = self._read_answers(np.flatnonzero(self._outcomes != UNLABELLED), True)
        return LocalCalibrator(build_export(sample, result, method, self._settings, self._pool))

    def _plan_queue(self) -> QueuePlan:
        return self._pool.plan_queue(self._outcomes, self._settings)

    def _read_answers(self, positions: IntArray, labelled: bool) -> Answers:
        answer_type = self._settings.answer_type
        rows = [
            decode_labelled_answer(self._answers[i], self._labels[i], answer_type)
            if labelled
            else decode_answer(self._answers[i], answer_type)
            for i in positions.tolist()
        ]
        return parse_answers(rows, labelled=labelled)


def _encode_pool_answers(reader: AnswerReader, settings: Settings) -> dict[str, str]:
    answers_by_id: dict[str, str] = {}
    for chunk in iter_pool_chunks(reader, settings):
        answers_by_id |= {str(row.id): msgspec.json.encode(row).decode() for row in chunk.rows}
        if len(answers_by_id) > limits.MAX_ANSWERS_PER_REVISION:
            message = f"A pool is limited to {limits.MAX_ANSWERS_PER_REVISION:,} answers."
            raise build_limit_error(message)
    if not answers_by_id:
        raise build_input_error("A pool needs at least one answer; got 0.", field="answers")
    return answers_by_id


def _label_queue(
    queue: _MemoryQueue,
    function: Callable[[QueueItem], Any],
    budget: int,
    label_cache: MutableMapping[str, Any],
) -> None:
    while items := queue.select_items():
        for position, item in items.items():
            if item.id in label_cache:
                queue.add_label(position, label_cache[item.id])
                continue
            if budget < 1:
                return
            value, budget = function(item), budget - 1
            queue.add_label(position, value)  # An invalid value must not be cached.
            label_cache[item.id] = value
