"""A quick, seeded run of the scenarios in benchmarks/promise.py."""

from dataclasses import replace

import pytest
from scipy.stats import binom

from benchmarks.support.fitting import fit_default, fit_raw_confidence
from benchmarks.support.scenarios import SCENARIOS, Simulation
from calibrant.core.calibration.methods import fit_model
from tests.core.risk_control.samples import build_statistics


def compute_max_violation_rate(delta, run_count):
    """Return the violation rate that a valid procedure exceeds with probability 0.001."""
    return binom.ppf(0.999, run_count, delta) / run_count


@pytest.mark.parametrize("name", [name for name in SCENARIOS if not SCENARIOS[name].has_options])
def test_guarantee_holds_on_raw_confidence(name):
    simulation = Simulation(SCENARIOS[name], 2000)
    rate_at_90, rate_at_99 = simulation.estimate_violation_rates(
        fit_raw_confidence, 770, (0.9, 0.99), 300
    )
    assert rate_at_90 <= compute_max_violation_rate(0.1, 300)
    assert rate_at_99 <= compute_max_violation_rate(0.01, 300)


def test_empirical_threshold_violates_the_guarantee():
    simulation = Simulation(SCENARIOS["steadily falling"], 2000)
    assert simulation.estimate_violation_rates(fit_raw_confidence, 770, (0.0,), 300) > 0.4


def fit_without_cross_fitting(sample, traffic):
    model = fit_model(sample, "auto")
    statistics = build_statistics(model.apply(sample).confidence, sample.correct, sample.weight)
    return statistics, model.apply(traffic)


@pytest.mark.parametrize(
    ("fit", "guarantee_holds"), [(fit_default, True), (fit_without_cross_fitting, False)]
)
def test_guarantee_requires_cross_fitting_with_hundreds_of_options(fit, guarantee_holds):
    # With constant confidence, any ranking that the fit learns is noise.
    simulation = Simulation(
        replace(SCENARIOS["300 options, just under"], distinct_value_count=1), 2000
    )
    assert (
        simulation.estimate_violation_rates(fit, 770, (0.9,), 40)
        <= compute_max_violation_rate(0.1, 40)
    ) == guarantee_holds
