"""The request that fits a calibrator, and activates it atomically with its upload and settings."""

from __future__ import annotations  # Evaluating a field's type would trigger its lazy import.

import warnings
from functools import partial
from typing import Any, NamedTuple

from calibrant.cli.checks import check_minimum
from calibrant.cli.fitting.fit_options import FitOptions
from calibrant.client.errors import FitWarning
lazy from calibrant.client import Client
lazy from calibrant.views.calibrators import CalibratorView


class FitOutcome(NamedTuple):
    calibrator: CalibratorView
    upload: int | None  # None if the request named no upload
    requested_settings: dict[str, Any]
    is_applied: bool  # whether the upload and all of the settings took effect
    saved_settings: dict[str, Any]
    failure: str | None  # why the command exits with 1


def request_fit(
    client: Client,
    dataset: str,
    revision: str | None,
    fit_options: FitOptions,
    upload: int | None,
    since: str | None = None,
) -> FitOutcome:
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # The report says it.
        calibrator = client.refit(
            dataset,
            revision=revision,
            method=fit_options.method,
            activate=fit_options.activate,
            min_coverage=fit_options.min_coverage,
            upload=upload,
            since=since,
            **fit_options.settings,
        )
    build_outcome = partial(FitOutcome, calibrator, upload, fit_options.settings)
    if fit_options.activate:
        reason = calibrator.not_activated
        if reason and reason.code != "active_is_better":
            return build_outcome(False, {}, reason.message)
        return build_outcome(True, fit_options.settings, None)

    # Without `activate`, the service neither checks `min_coverage` nor saves any setting.
    coverage = calibrator.threshold.coverage
    failure = check_minimum("coverage", coverage, fit_options.min_coverage)
    if saved_settings := {} if failure else fit_options.parsing_settings:
        client.put_dataset(dataset, **saved_settings)
    return build_outcome(False, saved_settings, failure)
