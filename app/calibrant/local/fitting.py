"""Fitting a calibrator in the caller's process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import UTC, datetime
from threading import Lock
from typing import Any

from threadpoolctl import threadpool_limits

from calibrant.core.answers import Answers
from calibrant.core.calibration.fitting import FitResult, fit_calibration
from calibrant.core.calibration.methods import (
    Interpolation,
    Method,
    UnsupportedMethodError,
    load_model,
)
from calibrant.core.monitoring.drift import compute_histogram
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.sampling.design import SamplingDesign
from calibrant.errors import build_input_error
from calibrant.inputs import read_answers
from calibrant.local.calibrator import LocalCalibrator
from calibrant.local.reading import (
    parse_column_parameters,
    parse_labelled_answers,
    parse_parameters,
)
from calibrant.runtime.calibrator import Calibrator, build_fit_evidence
from calibrant.runtime.fit_request import FitRequest
from calibrant.runtime.labelling.pool import Pool
from calibrant.runtime.max_weight import resolve_max_weight
from calibrant.runtime.named_fields import check_named_fields
from calibrant.runtime.policy_validation import check_policy_against_calibrators
from calibrant.runtime.settings import DEFAULT_REVISION, Settings
from calibrant.views.calibrator_export import CalibratorExport
from calibrant.views.calibrators import CalibratorView, ThresholdView

_POLICY_KEYWORDS = Settings.model_fields.keys() & {field.name for field in fields(PolicySettings)}
_thread_limit_lock = Lock()  # The BLAS thread limit is process-wide.


def fit_calibrator(
    answers: Any,
    *,
    labels: Any = None,
    target_accuracy: float | None = None,
    assurance: float | None = None,
    method: Method = "auto",
    interpolation: Interpolation = "linear",
    options: Sequence[str | int] | None = None,
    max_weight: float | None = None,
    responses: Mapping[str, Any] | None = None,
    segment_field: str | None = None,
    feature_fields: Sequence[str] | None = None,
    file_format: str | None = None,
    **keywords: Any,
) -> LocalCalibrator:
    """Fit a calibrator as the service does for a new dataset. None selects a setting's default.

    `answers` must be a random sample of the traffic: an iterable of answers, a DataFrame, a file,
    or a NumPy matrix of probabilities with `labels`, whose columns `options` names. `keywords`
    are policy settings, such as `groups`, and table parameters, such as `label_column`.

    The result neither audits nor sees a breach. Each call is tested as a first look: refitting a
    growing sample until a threshold appears weakens the guarantee, which the service prevents.
    """
    request = parse_parameters(FitRequest, {"method": method, "interpolation": interpolation})
    settings = parse_parameters(
        Settings,
        {
            "target_accuracy": target_accuracy,
            "assurance": assurance,
            "options": options,
            "max_weight": max_weight,
            "responses": responses,
            "segment_field": segment_field,
            "feature_fields": feature_fields,
        }
        | {name: keywords.pop(name) for name in keywords.keys() & _POLICY_KEYWORDS},
    )
    settings.check_policy()
    parsing = settings.build_parsing_settings()
    with read_answers(
        answers,
        labelled=True,
        parsing=parsing,
        labels=labels,
        columns=parse_column_parameters(keywords),
        file_format=file_format,
    ) as reader:
        sample = parse_labelled_answers(reader, parsing, shape=None, unique_ids=True)
    warnings = check_named_fields(sample, settings)
    weight_bound = resolve_max_weight(sample.weight, settings.max_weight)
    design = SamplingDesign.from_weights(sample.weight, weight_bound)
    try:
        with limit_blas_threads():
            result = fit_calibration(sample, request.method, request.interpolation, design)
    except UnsupportedMethodError as error:
        raise build_input_error(str(error), field="method") from None
    result = replace(result, warnings=[*warnings, *result.warnings])
    return LocalCalibrator(build_export(sample, result, request.method, settings))


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """The thread count changes the order of BLAS sums, and `calibrant serve` uses one thread."""
    with _thread_limit_lock, threadpool_limits(1, user_api="blas"):
        yield


def build_export(
    sample: Answers, result: FitResult, method: Method, settings: Settings, pool: Pool | None = None
) -> CalibratorExport:
    """If `sample` has the labels of a queue, its `pool` represents the traffic instead."""
    evidence = build_fit_evidence(sample, result, settings, result.threshold_statistics.looks)
    check_policy_against_calibrators([evidence], [[step.vocabulary for step in sample.steps]])
    calibrator = Calibrator(
        version=1,
        revision=DEFAULT_REVISION,
        method=method,
        model=load_model(method, result.parameters),
        shape=sample.shape,
        options_by_step=[step.find_shared_options() for step in sample.steps],
        confidence_histogram=compute_histogram(sample.confidence).tolist(),
        evidence=evidence,
    )
    if pool:
        calibrator = replace(
            calibrator,
            options_by_step=pool.options_by_step,
            confidence_histogram=pool.confidence_histogram,
        )
    threshold = evidence.find_threshold(settings.risk_target)
    acting, policy_warnings = evidence.measure_threshold(threshold, result.option_outcomes)
    view = CalibratorView(
        version=calibrator.version,
        revision=calibrator.revision,
        method=method,
        active=True,
        breached=False,
        answers=len(sample),
        audits=0,
        look=1,
        created_at=datetime.now(UTC),
        threshold=ThresholdView.from_threshold(threshold, calibrator.version),
        warnings=[*result.warnings, *policy_warnings],
        source="queue" if evidence.statistics.stream else "answers",
        parameters=result.parameters,
        report=result.report,
        curve=result.curve,
        acting=acting,
    )
    return CalibratorExport.from_calibrator(calibrator, view, settings)
