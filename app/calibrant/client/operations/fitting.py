"""Fitting and evaluating calibrators."""

from datetime import date
from typing import Any, Literal, Unpack

from calibrant.client.effects import Effects, operation
from calibrant.client.errors import FitWarning, warn_caller
from calibrant.client.operations.answers import AnswerOperations
from calibrant.client.operations.keywords import (
    EvaluationKeywords,
    FitKeywords,
    SettingKeywords,
    TableKeywords,
)
from calibrant.client.responses import decode_result
from calibrant.client.retries import Retry
from calibrant.client.transport import Payload, build_dataset_path
from calibrant.inputs import encode_json
lazy from calibrant.core.calibration.methods import Interpolation, Method
lazy from calibrant.views.calibrators import CalibratorView, Evaluation

_TABLE_KEYWORDS = TableKeywords.__optional_keys__


class FitOperations(AnswerOperations):
    @operation
    def fit(
        self,
        dataset: str,
        answers: Any,
        *,
        labels: Any = None,
        ids: Any = None,
        revision: str | None = None,
        add: bool = False,
        method: Method = "auto",
        interpolation: Interpolation = "linear",
        min_coverage: float | None = None,
        activate: bool = True,
        file_format: str | None = None,
        **keywords: Unpack[FitKeywords],
    ) -> Effects[CalibratorView]:
        """Upload labelled answers, and fit and activate a calibrator.

        `answers` is an iterable of answers, a DataFrame, a NumPy matrix, a path or a binary file,
        and must be a random sample of the traffic. `labels` and `ids` have one value per answer.
        The answers replace the revision's, unless `add` is set. `keywords` are dataset settings
        and table parameters.

        The answers, the settings and the calibrator take effect together or not at all. A
        `FitWarning` reports a calibrator that was not activated, or that has no threshold.
        """
        table = {name: value for name, value in keywords.items() if name in _TABLE_KEYWORDS}
        settings = {name: value for name, value in keywords.items() if name not in table}
        inputs = {"answers": answers, "labels": labels, "ids": ids, "file_format": file_format}
        stored = yield from self._upload_answers(
            "POST" if add else "PUT",
            dataset,
            inputs,
            activate=False,
            settings=settings,
            query={"revision": revision, **table},
        )
        return (
            yield from self._request_fit(
                dataset,
                revision,
                method=method,
                interpolation=interpolation,
                min_coverage=min_coverage,
                activate=activate,
                upload=stored.upload,
                settings=settings,
            )
        )

    @operation
    def refit(
        self,
        dataset: str,
        *,
        revision: str | None = None,
        upload: int | None = None,
        since: date | str | None = None,
        source: Literal["answers", "queue"] | None = None,
        method: Method = "auto",
        interpolation: Interpolation = "linear",
        min_coverage: float | None = None,
        activate: bool = True,
        **settings: Unpack[SettingKeywords],
    ) -> Effects[CalibratorView]:
        """As `fit`, on the stored answers (or those of `upload`) and the labelled audits."""
        return (
            yield from self._request_fit(
                dataset,
                revision,
                method=method,
                interpolation=interpolation,
                min_coverage=min_coverage,
                activate=activate,
                upload=upload,
                source=source,
                since=since.isoformat() if isinstance(since, date) else since,
                settings=settings,
            )
        )

    @operation
    def evaluate(
        self,
        dataset: str,
        answers: Any,
        *,
        labels: Any = None,
        calibrator: int | None = None,
        file_format: str | None = None,
        **query: Unpack[EvaluationKeywords],
    ) -> Effects[Evaluation]:
        """Evaluate the active calibrator, or version `calibrator`, on held-out labelled answers."""
        response = yield from self._send_answers(
            "POST",
            build_dataset_path(dataset, "/evaluations"),
            {**query, "calibrator": calibrator},
            {"answers": answers, "labels": labels, "file_format": file_format},
        )
        return decode_result(response, Evaluation)

    def _request_fit(
        self, dataset: str, revision: str | None, **fields: object
    ) -> Effects[CalibratorView]:
        with self._show_progress("Fitting"):
            response = yield from self._send(
                "POST",
                build_dataset_path(dataset, "/calibrators"),
                {"revision": revision},
                Payload(encode_json(fields)),
                retry=Retry.IF_NOT_STARTED,  # A job that died may have committed its calibrator.
                is_job=True,
            )
        calibrator = decode_result(response, CalibratorView)
        name = f"Calibrator {calibrator.version} of {dataset!r}"
        if calibrator.not_activated:
            warn_caller(f"{name} is not in use. {calibrator.not_activated.message}", FitWarning)
        elif calibrator.threshold.threshold is None:
            reason = calibrator.threshold.message
            warn_caller(f"{name} has no threshold, so it defers every answer. {reason}", FitWarning)
        return calibrator
