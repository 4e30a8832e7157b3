"""The report of a fit: the new calibrator, what changed, and how to undo it."""

from dataclasses import replace

from calibrant.cli.fitting.request import FitOutcome
from calibrant.cli.output import print_line, print_metrics
from calibrant.cli.policy_tables import print_breakdown, print_threshold
from calibrant.cli.revision_state import RevisionState, print_setting_changes, print_transition
from calibrant.formatting import format_count
lazy from calibrant.views.calibrators import CalibratorView


def print_fit_report(outcome: FitOutcome, before: RevisionState, upload_summary: str) -> None:
    """`upload_summary` says what happened to the upload, and is empty if none was named."""
    calibrator = outcome.calibrator
    _print_calibrator(calibrator)
    print_line()
    if not outcome.is_applied:
        subject = "The answers and the active calibrator are unchanged"
        print_line(f"{subject if outcome.saved_settings else 'Nothing changed'}.")
    if upload_summary:
        print_line(upload_summary)
    print_setting_changes(before, outcome.saved_settings)
    print_line(_format_active_calibrator(outcome, before))

    fitted = replace(
        before,
        upload=outcome.upload or before.upload,
        calibrator=calibrator.version,
        settings=before.settings | outcome.requested_settings | _get_risk_target(calibrator),
    )
    if outcome.is_applied:
        after = fitted if calibrator.active else replace(fitted, calibrator=before.calibrator)
        print_transition("To undo:", after, before)
    elif not (outcome.failure or calibrator.breached):
        print_transition(f"To use calibrator {calibrator.version}:", before, fitted)


def _get_risk_target(calibrator: CalibratorView) -> dict[str, float]:
    threshold = calibrator.threshold
    return {"target_accuracy": threshold.target_accuracy, "assurance": threshold.assurance}


def _print_calibrator(calibrator: CalibratorView) -> None:
    sample = format_count(calibrator.answers, "answer")
    if calibrator.audits:
        sample += f", including {format_count(calibrator.audits, 'audit')}"
    state = "" if calibrator.active else " It is not in use."
    print_line(f"Fitted calibrator {calibrator.version} ({calibrator.method}) on {sample}.{state}")
    print_metrics({"raw": calibrator.report.raw, "calibrated": calibrator.report.calibrated})
    for warning in calibrator.warnings:
        print_line(f"Warning: {warning.message}")
    print_threshold(calibrator)
    print_breakdown(calibrator.acting)


def _format_active_calibrator(outcome: FitOutcome, before: RevisionState) -> str:
    calibrator, reason = outcome.calibrator, outcome.calibrator.not_activated
    if calibrator.active:
        suffix = f", replacing calibrator {before.calibrator}" if before.calibrator else ""
        return f"Calibrator {calibrator.version} is in use{suffix}."
    if outcome.is_applied and reason:
        return reason.message
    if reason and reason.code == "superseded":  # `before` is out of date.
        return f"Calibrator {calibrator.version} is not in use."
    if before.calibrator is None:
        return "No calibrator is in use, so every answer is deferred."
    return f"Calibrator {before.calibrator} stays in use."
