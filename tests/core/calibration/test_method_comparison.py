import pytest

from calibrant.core.calibration.fitting import fit_calibration
from tests.core.calibration.shapes import generate_rows
from tests.support.answers import build_answers


def test_comparison_metrics_match_report_of_each_method():
    answers = build_answers(generate_rows("full distribution"))
    parameters = fit_calibration(answers).parameters
    comparison = {metrics.pop("method"): metrics for metrics in parameters["tried"]}
    assert list(comparison) == [parameters["chosen"], "temperature", "platt", "isotonic", "smooth"]
    for method, metrics in comparison.items():
        report = fit_calibration(answers, "auto" if method == "blend" else method).report.calibrated
        assert metrics == pytest.approx({name: getattr(report, name) for name in metrics})
    assert f"{comparison['blend']['brier']:.4f}" in parameters["why"]


def test_summary_recommends_baseline_with_lower_brier_score():
    anticorrelated_rows = [{"confidence": i / 100, "correct": i < 50} for i in range(1, 100)]
    summary = fit_calibration(build_answers(anticorrelated_rows)).parameters["why"]
    assert "fit `platt` by name" in summary
