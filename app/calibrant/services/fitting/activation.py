"""Whether a finished fit goes into use."""

from typing import NamedTuple

from calibrant.core.fit_warnings import Notice
from calibrant.formatting import format_exact_percent, format_percent
from calibrant.runtime.fit_request import FitRequest
from calibrant.storage.rows import RevisionRow


class Activation(NamedTuple):
    adopts_inputs: bool  # whether the request's upload and settings take effect
    activates_calibrator: bool
    reason: Notice | None = None  # why it is not activated, although that was requested


def decide_activation(
    request: FitRequest,
    *,
    coverage: float,
    incumbent_coverage: float | None,
    is_breached: bool,
    requested: RevisionRow,
    current: RevisionRow,
) -> Activation:
    """`requested` and `current` are the revision when the request arrived, and now."""
    if not request.activate:
        return Activation(False, False)
    if is_breached:
        return _reject_fit(
            "sample_breached",
            "These are mostly the answers of a breached calibrator, so this one is breached too. "
            "Fit on answers labelled after the breach. If its cause is gone, activate the breached "
            "calibrator and clear the breach.",
        )
    was_refitted_on_newer_answers = (
        request.upload is None
        and current.replaced_at != requested.replaced_at
        and current.active_version != requested.active_version
    )
    if current.activation_count != requested.activation_count or was_refitted_on_newer_answers:
        return _reject_fit(
            "superseded",
            f"Calibrator {current.active_version} was activated after this fit was requested, and "
            "stays in use.",
        )
    best_coverage = max(coverage, incumbent_coverage or 0)
    if best_coverage < (request.min_coverage or 0):
        return _reject_fit(
            "below_min_coverage",
            f"Coverage would be {format_percent(best_coverage)}, below the minimum of "
            f"{format_exact_percent(request.min_coverage or 0)}.",
        )
    if coverage < best_coverage:
        message = (
            f"Calibrator {current.active_version} stays in use: it acts on "
            f"{format_percent(best_coverage)} of answers against {format_percent(coverage)} for "
            "this one, and the new labels do not count against it."
        )
        return Activation(True, False, Notice("active_is_better", message))
    return Activation(True, True)


def _reject_fit(code: str, message: str) -> Activation:
    return Activation(False, False, Notice(code, message))
