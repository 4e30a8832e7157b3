"""Checking that a calibration set has the fields that the settings name."""

from dataclasses import replace

import numpy as np

from calibrant.core.answers import NO_SEGMENT, Answers
from calibrant.core.calibration.fitting import FitResult
from calibrant.core.fit_warnings import Notice
from calibrant.errors import InvalidInputError, build_input_error
from calibrant.parsing.named_fields import check_segment_count
from calibrant.runtime.settings import Settings


def check_named_fields(answers: Answers, settings: Settings) -> list[Notice]:
    """Raise an error if no answer has a named field. Return a warning if some lack a segment."""
    names = settings.feature_fields or []
    for name, values in zip(names, answers.select_features(names), strict=True):
        if np.isnan(values).all():
            raise _build_absent_field_error(name, "feature_fields")
    if not (field := settings.segment_field):
        return []
    if answers.segments is None or not answers.segments.names:
        raise _build_absent_field_error(field, "segment_field")
    check_segment_count(answers.segments.names, field)
    if not (missing_count := np.count_nonzero(answers.segments.indices == NO_SEGMENT)):
        return []
    message = (
        f"{field!r} is missing in {missing_count:,} of {len(answers):,} labelled answers, which "
        "match no group that lists `segments`. If they precede `segment_field`, upload them again."
    )
    return [Notice("answers_lack_segment", message)]


def check_queue_features(result: FitResult, settings: Settings) -> FitResult:
    """Add a warning if the ranking that a queue certified ignores `feature_fields`."""
    if not settings.feature_fields or "features" in result.parameters:
        return result
    message = (
        "The queue certified a ranking that ignores `feature_fields`. Only a learned ranking uses "
        "them, and only if every answer in the pool has them. A fit on a random sample always does."
    )
    return replace(result, warnings=[*result.warnings, Notice("features_ignored", message)])


def _build_absent_field_error(name: str, setting: str) -> InvalidInputError:
    return build_input_error(
        f"`{setting}` names {name!r}, but no labelled answer has that field. Check its spelling. "
        "A field is stored only if a setting names it when the answers arrive, so upload them "
        "again if the setting is newer.",
        field=setting,
    )
