"""A calibrator's summary, as one line of text and as HTML for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

from calibrant.formatting import format_count, format_exact_percent, format_percent
from calibrant.local.plots import render_coverage_plot, render_reliability_plot
from calibrant.views.calibrator_export import CalibratorExport

MAX_LISTED_OPTIONS = 5

_SUSPENSION_MESSAGE = "It was exported during a breach, and defers every answer."


def format_summary(export: CalibratorExport) -> str:
    view, threshold = export.calibrator, export.calibrator.threshold
    if export.suspended:
        outcome = "defers everything (breached)"
    elif threshold.coverage is None:
        outcome = f"defers everything ({threshold.status})"
    else:
        outcome = f"coverage {format_percent(threshold.coverage)}"
    target = format_exact_percent(threshold.target_accuracy)
    return f"{view.method}, {format_count(view.answers, 'answer')}, target {target}, {outcome}"


def render_summary(export: CalibratorExport) -> str:
    view, report = export.calibrator, export.calibrator.report
    messages = [
        _SUSPENSION_MESSAGE if export.suspended else view.threshold.message,
        *(f"Warning: {warning.message}" for warning in view.warnings),
    ]
    metric_rows = [
        (name, format_percent(metrics.accuracy), f"{metrics.ece:.4f}", f"{metrics.brier:.4f}")
        for name, metrics in [("Raw", report.raw), ("Calibrated", report.calibrated)]
    ]
    option_rows = [
        (row.option, f"{row.acted:,}", format_percent(row.coverage), format_percent(row.accuracy))
        for row in view.acting.options[:MAX_LISTED_OPTIONS]
        if row.accuracy is not None
    ]
    parts = [
        f"<p><strong>Calibrator: {escape(format_summary(export))}</strong></p>",
        *(f"<p>{escape(message)}</p>" for message in messages),
        render_reliability_plot(report),
        render_coverage_plot(report, view.threshold),
        _render_table(["Confidence", "Accuracy", "ECE", "Brier score"], metric_rows),
        _render_table(["Least accurate options", "Acted on", "Coverage", "Accuracy"], option_rows),
        "<p><small>A local calibrator neither audits nor sees a breach.</small></p>",
    ]
    # These classes stop MathJax from typesetting an option name that contains `$`.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _render_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def render_row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(render_row("td", row) for row in rows)
    return f"<table>{render_row('th', headers)}{body}</table>" if rows else ""
