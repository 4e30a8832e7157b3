"""A calibrator that decides in the caller's process."""

import os
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from calibrant.atomic_files import expand_path, open_destination
from calibrant.core.calibration.fitting import CurvePart
from calibrant.core.evaluation.report import Report
from calibrant.core.evaluation.selective_metrics import Acting
from calibrant.core.fit_warnings import Notice
from calibrant.core.policies.policy import Policy
from calibrant.inputs import encode_answer, read_answers
from calibrant.limits import MAX_CACHED_QUERIES
from calibrant.local.reading import (
    convert_scalar_outputs,
    parse_column_parameters,
    parse_labelled_answers,
    parse_parameters,
)
from calibrant.local.summary import format_summary, render_summary
from calibrant.parsing.json_decoding import decode_json
from calibrant.runtime.decision import Decision
from calibrant.runtime.engine import DecisionEngine
from calibrant.runtime.matrix import DecisionColumns
from calibrant.runtime.settings import TargetQuery
from calibrant.runtime.unreadable import complete_decisions, decide_readable_rows
from calibrant.views.calibrator_export import CalibratorExport, build_export_error
from calibrant.views.calibrators import Evaluation, ThresholdView
from calibrant.views.decision_sequence import Decisions
from calibrant.views.evaluations import build_evaluation


class LocalCalibrator:
    """The result of `load_calibrator` or `fit_calibrator`. It is thread-safe and picklable.

    It records nothing and samples no audits, so it cannot detect a breach, and it does not learn
    of one that the service detects later. `audit` and `recorded` are always false.

    Where a method takes `target_accuracy` and `assurance`, they override those of `threshold`.
    """

    def __init__(self, export: CalibratorExport) -> None:
        self._export, self._view = export, export.calibrator
        self._calibrator, self._settings = export.build_calibrator(), export.build_settings()
        self._parsing = self._settings.build_parsing_settings(self._calibrator.feature_names)
        self._get_engine = lru_cache(MAX_CACHED_QUERIES, typed=True)(self._build_engine)

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        """Load the bytes of an export, or raise `InvalidInputError`."""
        export = CalibratorExport.from_json(data)
        try:
            return cls(export)
        except (LookupError, TypeError, ValueError) as error:
            raise build_export_error("has values that this release cannot use") from error

    @property
    def version(self) -> int:
        """The version in the service, or 1 for a local fit."""
        return self._view.version

    @property
    def method(self) -> str:
        return self._view.method

    @property
    def answers(self) -> int:
        """The number of labelled answers in the fit."""
        return self._view.answers

    @property
    def threshold(self) -> ThresholdView:
        """The default threshold and its coverage, or the reason that there is none."""
        return self._view.threshold

    @property
    def report(self) -> Report:
        return self._view.report

    @property
    def curve(self) -> list[CurvePart]:
        return self._view.curve

    @property
    def acting(self) -> Acting:
        return self._view.acting

    @property
    def warnings(self) -> list[Notice]:
        return self._view.warnings

    @property
    def suspended(self) -> bool:
        """Whether it was exported during a breach, and so defers every answer."""
        return self._export.suspended

    def get_threshold(
        self, *, target_accuracy: float | None = None, assurance: float | None = None
    ) -> ThresholdView:
        overrides = {"target_accuracy": target_accuracy, "assurance": assurance}
        target = parse_parameters(TargetQuery, overrides).resolve_target(self._settings)
        if target == self._settings.risk_target:
            return self.threshold  # Never recomputed: a later release may select differently.
        threshold = self._calibrator.evidence.find_threshold(target)
        return ThresholdView.from_threshold(threshold, self.version)

    def decide(
        self,
        answer: object,
        *,
        detail: bool = False,
        target_accuracy: float | None = None,
        assurance: float | None = None,
    ) -> Decision:
        """Decide one answer. `detail` adds each option's calibrated probability."""
        engine = self._get_engine(target_accuracy, assurance, detail)
        row = decode_json(encode_answer(answer), self._parsing.answer_type)
        return complete_decisions(*decide_readable_rows(engine, [row], 0))[0]

    def decide_batch(
        self,
        answers: Any,
        *,
        ids: Any = None,
        detail: bool = False,
        target_accuracy: float | None = None,
        assurance: float | None = None,
        file_format: str | None = None,
        **column_parameters: Any,
    ) -> Decisions:
        """Decide an iterable of answers, a DataFrame, a file, or a matrix as in `decide_matrix`."""
        engine = self._get_engine(target_accuracy, assurance, detail)
        is_matrix = isinstance(answers, np.ndarray) and answers.dtype.kind in "fiu" and answers.size
        if is_matrix and ids is None and not column_parameters:
            return Decisions(engine.decide_matrix(answers))
        decisions: list[Decision] = []
        with read_answers(
            convert_scalar_outputs(answers, self._calibrator.shape),
            labelled=False,
            parsing=self._parsing,
            ids=ids,
            columns=parse_column_parameters(column_parameters),
            file_format=file_format,
        ) as reader:
            for rows in reader.iter_chunks():
                decisions += complete_decisions(*decide_readable_rows(engine, rows, len(decisions)))
        return Decisions(decisions)

    def decide_matrix(self, matrix: ArrayLike, *, detail: bool = False) -> DecisionColumns:
        """Decide (n, k) probabilities, or (n,) scores, margins or confidences, into arrays."""
        return self._get_engine(None, None, detail).decide_matrix(matrix)

    def evaluate(
        self,
        answers: Any,
        *,
        labels: Any = None,
        target_accuracy: float | None = None,
        assurance: float | None = None,
        file_format: str | None = None,
        **column_parameters: Any,
    ) -> Evaluation:
        """Measure coverage and accuracy on labelled answers that the fit did not use."""
        threshold = self.get_threshold(target_accuracy=target_accuracy, assurance=assurance)
        calibrator, settings = self._calibrator, self._settings
        with read_answers(
            convert_scalar_outputs(answers, calibrator.shape),
            labelled=True,
            parsing=self._parsing,
            labels=labels,
            columns=parse_column_parameters(column_parameters),
            file_format=file_format,
        ) as reader:
            parsed = parse_labelled_answers(
                reader, self._parsing, calibrator.shape, unique_ids=False
            )
            return build_evaluation(calibrator, threshold, parsed, settings.options, reader.columns)

    def to_json(self) -> bytes:
        return self._export.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an export for `load_calibrator`. An existing file is replaced atomically."""
        with open_destination(path) as file:
            file.write(self.to_json())

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<LocalCalibrator: {format_summary(self._export)}>"

    def _repr_html_(self) -> str:
        return render_summary(self._export)

    def _build_engine(
        self, target_accuracy: float | None, assurance: float | None, detail: bool
    ) -> DecisionEngine:
        threshold = self.get_threshold(target_accuracy=target_accuracy, assurance=assurance)
        return DecisionEngine(
            self._calibrator,
            Policy(threshold),
            parsing=self._parsing,
            is_suspended=self.suspended,
            detail=detail,
        )


def load_calibrator(path: str | os.PathLike[str]) -> LocalCalibrator:
    """Load an export. The result decides as the service did, but neither audits nor sees a breach.

    Raises `InvalidInputError` if the file is corrupt, edited, or in a newer format.
    """
    return LocalCalibrator.from_json(expand_path(path).read_bytes())
