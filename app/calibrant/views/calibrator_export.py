"""A calibrator as a JSON document. It is a stored format, described in docs/local.md."""

import io
import json
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Self

import msgspec
import numpy as np

from calibrant.core.answers import StepShape
from calibrant.core.calibration.methods import Method, load_model
from calibrant.core.evaluation.selective_metrics import OptionOutcomes
from calibrant.core.policies.evidence import PolicyEvidence
from calibrant.core.policies.rules import OptionPair
from calibrant.core.policies.settings import PolicySettings
from calibrant.core.risk_control.alpha_spending import Look
from calibrant.core.risk_control.threshold_statistics import ThresholdStatistics
from calibrant.errors import InvalidInputError
from calibrant.runtime.calibrator import Calibrator
from calibrant.runtime.settings import PARSING_SETTINGS, Settings
from calibrant.views.calibrators import CalibratorView

FORMAT_NAME = "calibrant.calibrator"
# Increment it for any change that would make an earlier release decide differently.
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class CalibratorExport:
    """Everything that `calibrant.load_calibrator` needs to decide as the service does."""

    format: str = FORMAT_NAME
    format_version: int = FORMAT_VERSION
    checksum: str = ""  # set by `to_json`
    suspended: bool  # whether a breach makes it defer every answer
    settings: dict[str, Any]  # those that affect parsing
    shape: list[StepShape]
    options_by_step: list[list[str] | None]
    calibrator: CalibratorView  # Its threshold is the one that is served.
    confidence_histogram: list[int]
    statistics: dict[str, Any]  # the named arrays of `ThresholdStatistics.to_bytes`
    looks: list[Look]
    # With `statistics`, these give the thresholds for other targets.
    policy: PolicySettings = field(default_factory=PolicySettings)
    pair: OptionPair | None = None
    outcomes: bytes | None = None  # `OptionOutcomes.to_bytes`, in base64

    @classmethod
    def from_calibrator(
        cls, calibrator: Calibrator, view: CalibratorView, settings: Settings
    ) -> Self:
        evidence = calibrator.evidence
        with np.load(io.BytesIO(evidence.statistics.to_bytes())) as archive:
            statistics = {name: array.tolist() for name, array in archive.items()}
        return cls(
            suspended=view.breached and settings.on_breach == "defer",
            settings=settings.model_dump(mode="json", include={*PARSING_SETTINGS}),
            shape=list(calibrator.shape),
            options_by_step=calibrator.options_by_step,
            calibrator=view,
            confidence_histogram=calibrator.confidence_histogram,
            statistics=statistics,
            looks=list(evidence.statistics.looks),
            policy=evidence.settings,
            pair=evidence.pair,
            outcomes=evidence.outcomes.to_bytes() if evidence.outcomes else None,
        )

    def build_calibrator(self) -> Calibrator:
        view, archive = self.calibrator, io.BytesIO()
        np.savez(archive, allow_pickle=False, **self.statistics)
        statistics = ThresholdStatistics.from_bytes(archive.getvalue())
        statistics = replace(statistics, looks=tuple(self.looks))
        evidence = PolicyEvidence(statistics, self.policy, self.pair)
        if self.outcomes:
            outcomes = OptionOutcomes.from_bytes(self.outcomes)
            evidence = PolicyEvidence.from_outcomes(statistics, outcomes, self.pair, self.policy)
        method: Method = msgspec.convert(view.method, Method)
        return Calibrator(
            version=view.version,
            revision=view.revision,
            method=method,
            model=load_model(method, view.parameters),
            shape=tuple(self.shape),
            options_by_step=self.options_by_step,
            confidence_histogram=self.confidence_histogram,
            evidence=evidence,
        )

    def build_settings(self) -> Settings:
        threshold = self.calibrator.threshold
        return Settings(
            **self.settings,
            target_accuracy=threshold.target_accuracy,
            assurance=threshold.assurance,
        )

    def to_json(self) -> bytes:
        document = replace(self, format_version=FORMAT_VERSION)
        checksum = _compute_checksum(msgspec.json.encode(document))
        return msgspec.json.encode(replace(document, checksum=checksum)) + b"\n"

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        """Decode an intact export, or raise `InvalidInputError` with the code `invalid_export`."""
        try:
            document = json.loads(data)  # It accepts a BOM, and UTF-16 from a shell redirection.
        except (ValueError, RecursionError) as error:
            raise build_export_error(f"is truncated, or is not JSON ({error})") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
            raise build_export_error(f"is not an export: its `format` is not {FORMAT_NAME!r}")
        if isinstance(document.get("format_version"), float):  # A tool rewrote integers as floats.
            document = json.loads(data, parse_float=_parse_integral_float)
        version = document.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InvalidInputError(
                "invalid_export",
                f"The calibrator file has `format_version` {version}, but this release reads up to "
                f"{FORMAT_VERSION}. Upgrade calibrant.",
            )
        if document.get("checksum") != _compute_checksum(data):
            raise build_export_error("was edited or corrupted: its `checksum` does not match")
        try:
            return msgspec.convert(document, cls)
        except msgspec.ValidationError as error:
            raise build_export_error(f"is invalid ({error})") from None


def build_export_error(problem: str) -> InvalidInputError:
    message = f"The calibrator file {problem}. Export or save the calibrator again."
    return InvalidInputError("invalid_export", message)


def _parse_integral_float(text: str) -> float | int:
    """Return an `int` for a value such as 1.0, if it converts back to the same float."""
    value = float(text)
    is_integer = value.is_integer() and abs(value) <= 2**53 and repr(value) != "-0.0"
    return int(value) if is_integer else value


def _compute_checksum(data: bytes) -> str:
    """Hash the values, so that whitespace, key order and the notation of numbers may change."""
    document = json.loads(data, parse_int=float) | {"checksum": ""}
    return sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
