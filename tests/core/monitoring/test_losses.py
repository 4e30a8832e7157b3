import numpy as np
import pytest

from benchmarks.monitoring import (
    POLICY_SCENARIOS,
    draw_policy_audits,
    estimate_policy_false_alarm_rates,
    find_policy_breach,
    measure_policy_delay,
)


@pytest.mark.parametrize("name", POLICY_SCENARIOS)
def test_missing_labels_can_only_delay_a_breach(name):
    rng, scenario = np.random.default_rng(0), POLICY_SCENARIOS[name]
    for _ in range(10):
        probabilities = (scenario.at_target + scenario.changed) / 2
        indices, is_incorrect = draw_policy_audits(rng, probabilities, 10_000)
        audits = scenario.promises, indices, is_incorrect
        earliest = find_policy_breach(*audits, np.ones(len(indices), bool))
        assert np.isfinite(earliest)
        for is_labelled in (is_incorrect, indices == 0, rng.random(len(indices)) < 0.7):
            assert find_policy_breach(*audits, is_labelled) >= earliest


@pytest.mark.parametrize("name", POLICY_SCENARIOS)
def test_false_breaches_are_rare_with_every_guarantee_at_its_target(name):
    rates = estimate_policy_false_alarm_rates(np.random.default_rng(0), POLICY_SCENARIOS[name], 100)
    assert rates.max() <= 0.02


def test_dead_detector_breaches_within_nine_missed_positives():
    rng, scenario = np.random.default_rng(0), POLICY_SCENARIOS["Dead detector"]
    assert max(measure_policy_delay(rng, scenario)[1] for _ in range(20)) <= 9
